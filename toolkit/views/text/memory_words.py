"""A plan's feature map in words: its size, how far that holds, and how long a node's outputs live."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from toolkit.analysis.compare.difference import Difference
from toolkit.graph.arrays import NONE, rows
from toolkit.graph.gears import has_gears
from toolkit.graph.source import InputKind
from toolkit.pipeline.intake import is_assigned
from toolkit.pipeline.memory.buffers import Kind, buffers_of, find_buffers
from toolkit.pipeline.memory.feature_map import FeatureMap, why_no_size
from toolkit.pipeline.memory.lives import NEVER, lives_of
from toolkit.pipeline.memory.prediction import predicted_map
from toolkit.pipeline.memory.recorded import feature_map_of
from toolkit.schedule.data import Schedule
from toolkit.views.tables.memory_tables import changed_buffers
from toolkit.views.text_block import headed
from toolkit.words import counted, size_text

MOST_NODES_UNASKED = 10_000
HOW_TO_ASK = f"not worked out above {MOST_NODES_UNASKED:,} nodes; ask with `plan.memory`, or --view model_memory"
_BUFFERS_NAMED = 3
_NEVER_SHARED = {
    Kind.INPUT: "It is an input of the model, so no other buffer shares its memory.",
    Kind.OUTPUT: "It is an output of the model, so no other buffer shares its memory.",
    Kind.ATOMIC: "A cleaner node zeroes it in advance, so no other buffer shares its memory.",
    Kind.RESERVED: "Its operator forbids reuse, so no other buffer shares its memory.",
}


def is_at_hand(schedule: Schedule) -> bool:
    """Tell whether the plan is small, or its memory has been asked for already."""
    return len(schedule.graph) <= MOST_NODES_UNASKED or schedule.has_derived(find_buffers)


def size_words(layout: FeatureMap) -> str:
    """Give the size, or say why there is none."""
    if layout.total_bytes is not None:
        return f"{size_text(layout.total_bytes)} of feature map, {layout.source}"
    words = f"no size. {why_no_size(layout.schedule)}"
    parts = layout.model_bytes[1:][layout.model_bytes[1:] > 0]
    if len(parts):
        words += (
            f" The largest of {counted(len(parts), 'known-shape subgraph')} needs {size_text(parts.max())}, "
            f"{layout.source}."
        )
    return words


def change_words(before: FeatureMap, after: FeatureMap) -> str:
    """Give both sizes and their ratio."""
    if before.total_bytes is None or after.total_bytes is None:
        return " -> ".join(dict.fromkeys(map(size_words, (before, after))))
    if math.isnan(after.times(before)):
        return f"{size_words(before)} -> {size_words(after)}; these cannot be compared"
    sizes = f"{size_text(before.total_bytes)} -> {size_text(after.total_bytes)}"
    return f"{sizes} ({after.times(before):.2f}x), {after.source}"


def memory_cell(row: Mapping[Any, Any]) -> str:
    """Put the memory columns of a table of plans into a few words."""
    if pd.isna(row["memory_bytes"]):
        return ""
    ratio = "" if math.isnan(row["memory_ratio"]) else f" ({row['memory_ratio']:.2f}x)"
    return f"{'about ' if row['memory_is_estimate'] else ''}{size_text(row['memory_bytes'])}{ratio}"


def _causes(changes: pd.DataFrame, has_grown: bool) -> Iterator[str]:
    """Name the buffers that the larger of two plans pays most for, and those that only it never frees."""
    larger, smaller = ("after", "before") if has_grown else ("before", "after")
    paid = changes[changes["change_bytes"] > 0] if has_grown else changes[changes["change_bytes"] < 0][::-1]
    for row in paid.head(_BUFFERS_NAMED).to_dict("records"):
        change = f"{size_text(abs(row['change_bytes']))} {'more' if has_grown else 'less'}"
        block = f"{'now needs' if has_grown else 'needed'} a block of its own"
        if pd.notna(stream := row[f"stream_{larger}"]):  # a model's input has none
            block += f" on stream {stream}"
        keeper = row[f"kept_by_{larger}"]
        yield f"{change}: the buffer of {row['maker']!r} {block}" + (f", kept alive by {keeper!r}" if keeper else "")
    held = changes[changes[f"never_freed_{larger}"] & ~changes[f"never_freed_{smaller}"]]
    if len(held):
        largest = held.nlargest(1, "bytes").iloc[0]
        yield (
            f"{'now never' if has_grown else 'now'} freed: {size_text(held['bytes'].sum())} in "
            f"{counted(len(held), 'buffer')}, such as that of {largest['maker']!r}, which "
            f"{largest[f'kept_by_{larger}']!r} reads"
        )


def comparison_lines(difference: Difference) -> list[tuple[str, str]]:
    """Both sizes are predicted, because a file's own may come from a release that reused less."""
    if not (is_at_hand(difference.a) and is_at_hand(difference.b)):
        return [("memory", f"not worked out above {MOST_NODES_UNASKED:,} nodes; ask with `.memory_ratio`")]
    before, after = predicted_map(difference.a), predicted_map(difference.b)
    texts = [change_words(before, after)]
    ratio = after.times(before)
    if ratio != 1 and not math.isnan(ratio):
        texts += _causes(changed_buffers(difference), has_grown=ratio > 1)
    for side, schedule in (("first", difference.a), ("second", difference.b)):
        in_file = feature_map_of(schedule)
        if in_file.is_recorded and in_file.total_bytes not in (None, predicted_map(schedule).total_bytes):
            texts.append(f"the {side} plan's file has {size_words(in_file)}")
    return headed("memory", texts)


def memory_caveats(layout: FeatureMap) -> Iterator[str]:
    """Say why GE's size may differ from a predicted one."""
    schedule = layout.schedule
    if layout.is_recorded or not len(layout.block):
        return
    if layout.is_estimate:
        yield "This is an estimate, as GE's rules would take too long here. Compare it only with other estimates."
    if not is_assigned(schedule.input):
        yield "The graph is from before GE's build, so workspaces are missing, and GE may fuse and convert differently."
    if schedule.graph.source.kind == InputKind.TORCHAIR:
        yield "Weights that torchair passes as inputs are counted, like all inputs."
    if unsized := len(layout.buffers.unsized):
        yield f"The outputs of {counted(unsized, 'operator')} have no known size, and are left out."
    if has_gears(schedule.graph):
        yield "The gears share their memory, so the largest sets the size. That is approximate."
    elif len(schedule.graph.graphs.name) > 1:
        yield "The size of a graph with subgraphs is approximate."
    if schedule.options.memory_priority:
        yield "With `memory_priority`, GE tries more layouts and may need less."


def _life(schedule: Schedule, buffer: int) -> str:
    buffers = buffers_of(schedule)
    lives = lives_of(schedule)
    if not buffers.is_shared[buffer]:
        return _NEVER_SHARED[Kind(buffers.kind[buffer])]
    maker = buffers.maker[buffer]
    keeper = lives.keeper[buffer]
    end = lives.end[buffer]
    if keeper == NONE:
        return "Nothing reads it later, so it is free after its maker."
    reader, waiter = schedule.names.of(np.array([keeper, keeper if end == NEVER else end]))
    home, away = schedule.streams.of_node[[maker, keeper]].tolist()
    if end == NEVER:
        return (
            f"It is never freed: {reader!r} reads it on stream {away}, and stream {home} never waits for that stream "
            "afterwards. On one stream, or with a later edge back, GE could reuse it."
        )
    span = counted(int(end - maker), "node")
    if end == keeper:
        return f"It lives for {span}, until its last reader {reader!r}."
    return (
        f"It lives for {span}, until {waiter!r}. {reader!r} reads it on stream {away}, and only there does stream "
        f"{home} know that this is over."
    )


def buffer_row(layout: FeatureMap, buffer: int) -> tuple[str, str, str]:
    """Give a buffer's maker, size and life."""
    schedule = layout.schedule
    maker, last = schedule.names.shown[[layout.buffers.maker[buffer], layout.end[buffer]]]
    life = f"It lives until {last!r}." if layout.is_recorded else _life(schedule, buffer)
    return maker, size_text(layout.buffers.bytes[buffer]), life


def explain_memory(schedule: Schedule, node: int) -> list[str]:
    """Say how long each output and workspace of a node lives by GE's rules, and what keeps it alive."""
    if schedule.is_dynamic[node]:
        return []
    if not is_at_hand(schedule):
        return [f"Its memory is {HOW_TO_ASK}."]
    buffers = buffers_of(schedule)
    sentences = []
    for write in rows(buffers.writes.node == node).tolist():
        buffer = buffers.writes.buffer[write]
        size = size_text(buffers.bytes[buffer])
        what = f"{'Workspace' if buffers.is_workspace[buffer] else 'Output'} {buffers.writes.port[write]}"
        if buffers.maker[buffer] == node:
            takes = f"{what} takes {size}."
        else:
            takes = f"{what} lies in the buffer of {schedule.names.of(buffers.maker[[buffer]])[0]!r}, of {size}."
        sentences.append(f"{takes} {_life(schedule, buffer)}")
    return sentences
