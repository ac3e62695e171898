"""User stream labels and core limits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, lookup, mask_of, rows
from toolkit.graph.attributes import CORE_LIMITS, LABEL_NODE, STREAM_LABEL, USER_LABEL
from toolkit.graph.column import Column, Text
from toolkit.graph.data import GraphData
from toolkit.graph.names import NodeNames
from toolkit.notes import Note
from toolkit.pipeline.framework.build import Build, Labels
from toolkit.pipeline.framework.stage import StageOptions, stage
from toolkit.pipeline.patterns import names_of, pattern_hits, search
from toolkit.schedule.preparation import Preparation

_MOST_PATTERNS_NOTED = 20
_CONTROL_FLOW_TYPES = {optypes.STREAM_ACTIVE, optypes.STREAM_SWITCH, "StreamSwitchN", "StreamMerge"}


def control_flow_nodes(graph: GraphData) -> Bools:
    """Mark the nodes whose streams GE's own control flow switches on and off."""
    activated = {label for labels in graph.attr("_active_label_list").values for label in labels}
    by_type = graph.nodes.type.isin(_CONTROL_FLOW_TYPES)
    return by_type | graph.flag(LABEL_NODE) | graph.attr(STREAM_LABEL).isin(activated)


def _idle_pattern_notes(patterns: Sequence[str], is_idle: Bools, is_prepared: bool) -> list[Note]:
    notes = []
    for number in rows(is_idle)[:_MOST_PATTERNS_NOTED].tolist():
        message = (
            f"The pattern {patterns[number]!r} in `labels` moves no node. Inputs and GE's control-flow nodes keep "
            "their streams, and an exact name or a later pattern wins over it."
        )
        if is_prepared:
            message += " GE removes some nodes first, and gives each node that it inserts the label of its reader."
        notes.append(Note("no effect", "labels", message))
    return notes


def _open_to_globs(graph: GraphData) -> Bools:
    return ~graph.is_input & ~control_flow_nodes(graph) & (graph.nodes.origin != NONE)


def _with_values(graph: GraphData, name: str, winner: Ints, values: Sequence[str | None]) -> GraphData:
    chosen = rows(winner != NONE)
    texts = Text.of(values)
    return graph.with_attrs(
        {name: graph.attr(name).assigned(chosen, Column(texts.codes[winner[chosen]], texts.values))}
    )


def _with_labels(graph: GraphData, winner: Ints, labels: Iterable[str | None]) -> GraphData:
    return _with_values(graph, USER_LABEL, winner, [label or None for label in labels])


def with_core_limits(graph: GraphData, limits: Mapping[str, tuple[int, int] | None], loaded: NodeNames) -> GraphData:
    """Set GE's two attributes, which hold their numbers as text."""
    if not limits:
        return graph
    hits = pattern_hits("core_limits", list(limits), names_of(graph, loaded), loaded, ~graph.is_input, by_type=True)
    winner = hits.winners(len(graph))
    for side, name in enumerate(CORE_LIMITS):
        graph = _with_values(graph, name, winner, [pair and str(pair[side]) for pair in limits.values()])
    return graph


class InputLabels(NamedTuple):
    graph: GraphData
    winner: Ints
    """Per node, the pattern that decides it, or NONE."""
    matches: Bools
    """Per pattern. One that fits no node of the input may still fit a node that GE makes."""


def with_input_labels(written: GraphData, labels: Mapping[str, str | None], loaded: NodeNames) -> InputLabels:
    result = search(list(labels), names_of(written, loaded), loaded.graph, _open_to_globs(written))
    winner = result.hits.winners(len(written))
    return InputLabels(_with_labels(written, winner, labels.values()), winner, result.matches)


def _label_nodes(build: Build, labels: Mapping[str, str | None]) -> Build:
    graph = build.graph
    patterns = list(labels)
    hits = pattern_hits("labels", patterns, NodeNames(graph), build.input_names, _open_to_globs(graph))
    winner = hits.winners(len(graph))
    if build.preparation is not None:
        # No pass can give an inserted node a label of its own, but one that runs before it is made leaves it with none.
        removes = lookup(np.array([label is None for label in labels.values()]), winner, False)
        winner[(build.preparation.inserted_rows(graph) != NONE) & ~removes] = NONE
    is_idle = ~mask_of(winner[(winner != NONE) & ~graph.is_input], len(patterns))
    notes = _idle_pattern_notes(patterns, is_idle, build.preparation is not None)
    return replace(build, graph=_with_labels(graph, winner, labels.values())).noting(*notes)


def _label_members(build: Build, preparation: Preparation, labels: Mapping[str, str | None]) -> Build:
    """Label the input's nodes, and let the prepared ones inherit from them."""
    written, winner, matches = with_input_labels(preparation.written, labels, build.input_names)
    preparation = replace(preparation, written=written)
    graph = preparation.with_scopes(build.graph, [USER_LABEL])
    readers = preparation.inserted.reader
    counts = lookup(~graph.is_input, preparation.nodes_in(graph), False)
    counts[readers[readers != NONE]] = True
    is_idle = matches & ~mask_of(winner[counts & (winner != NONE)], len(labels))
    notes = _idle_pattern_notes(list(labels), is_idle, is_prepared=True)
    build = replace(build, graph=graph, preparation=preparation).noting(*notes)
    return build if matches.all() else _label_nodes(build, dict(compress(labels.items(), ~matches)))


@stage("labels")
def set_user_labels(build: Build, options: StageOptions) -> Build:
    """Set `_user_stream_label` as the `labels` option asks.

    In GE the user sets this attribute, and stream_utils.cc, StreamUtils::TransUserStreamLabel reads it.
    """
    if not options.labels:
        return build
    if build.preparation is None:
        return _label_nodes(build, options.labels)
    return _label_members(build, build.preparation, options.labels)


def labels_in_force(graph: GraphData) -> Labels:
    """Let the user's label replace GE's, or join the two where the node allows inner parallelism."""
    inner, user = graph.attr(STREAM_LABEL), graph.attr(USER_LABEL)
    both = rows(user.present & inner.present & graph.flag("_enable_inner_parallel"))
    joined = user.take(both).decode() + "_" + inner.take(both).decode()
    user = user.assigned(both, Column(np.arange(len(both), dtype=np.int32), joined))
    labelled = rows(user.present)
    stream = Text.from_column(inner.assigned(labelled, user.take(labelled)))
    return Labels(stream, Text(np.where(user.present & ~graph.is_input, stream.codes, NONE), stream.values))
