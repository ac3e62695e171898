"""User stream labels, and the patterns by which options pick nodes."""

import fnmatch
import re
from bisect import bisect_left
from dataclasses import replace

import numpy as np

from toolkit.errors import OptionError, did_you_mean
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, filled, lookup, mask_of, rows
from toolkit.graph.attributes import STREAM_LABEL, USER_LABEL
from toolkit.graph.column import Column, Text, objects
from toolkit.graph.data import GraphData
from toolkit.graph.names import SEPARATOR, NodeNames
from toolkit.notes import Note
from toolkit.pipeline.framework.build import Build, Labels
from toolkit.pipeline.framework.stage import StageOptions, stage

_MOST_PATTERNS_NOTED = 20
_CONTROL_FLOW_TYPES = {optypes.STREAM_ACTIVE, optypes.STREAM_SWITCH, "StreamSwitchN", "StreamMerge"}


def glob_matches(graph: GraphData, pattern: str) -> Bools:
    """Mark the nodes whose name, or ``<graph>::<name>``, fits a glob."""
    name = graph.nodes.name
    # The names are sorted, so the text before the first wildcard selects a range of them.
    prefix = re.split(r"[*?\[]", pattern, maxsplit=1)[0]
    if prefix == pattern:
        return np.zeros(len(graph), np.bool_)
    first, end = bisect_left(name.values, prefix), bisect_left(name.values, prefix + "\U0010ffff")
    fits = re.compile(fnmatch.translate(pattern)).match
    by_code = np.zeros(len(name.values), np.bool_)
    by_code[first:end] = True if pattern == prefix + "*" else list(map(bool, map(fits, name.values[first:end])))
    matches = by_code[name.codes]
    if SEPARATOR in pattern:
        owners = objects(graph.graphs.name)[graph.nodes.graph]
        matches |= [bool(fits(text)) for text in owners + SEPARATOR + name.decode()]
    return matches


def match_patterns(
    option: str, patterns: list[str], names: NodeNames, loaded: NodeNames, globbed: Bools, by_type: bool = False
) -> Ints:
    """Return, per node, the pattern that decides it, or NONE. An exact name beats a glob, and a later glob an earlier.

    Globs only reach the nodes in `globbed`. `loaded` names the same model before the pipeline changed it.
    With `by_type`, a pattern that is an operator type counts as a glob for that type, even if a node has that name:
    frameworks name the first operator of a type after it.
    """
    graph = names.graph
    winner = filled(len(names.graph))
    exact = names.get_each(patterns)
    is_name = exact != NONE
    unknown = rows(~is_name)
    as_loaded = loaded.get_each([patterns[number] for number in unknown.tolist()])
    exact[unknown] = graph.nodes_from(lookup(loaded.graph.nodes.origin, as_loaded))
    is_name[unknown] = as_loaded != NONE
    types = set(graph.nodes.type.values[np.unique(graph.nodes.type.codes)]) if by_type else set()
    is_type = np.array([pattern in types for pattern in patterns], np.bool_)
    for number in rows(is_type | ~is_name).tolist():
        pattern = patterns[number]
        matches = graph.nodes.type.equals(pattern) if is_type[number] else glob_matches(graph, pattern)
        if not matches.any():
            hint = did_you_mean(pattern, [*names.shown, *types])
            raise OptionError(f"{graph.place}: the pattern {pattern!r} in `{option}` matches no node.{hint}")
        winner[matches & globbed] = number
        if exact[number] != NONE and matches[exact[number]]:
            winner[exact[number]] = number
    by_name = rows((exact != NONE) & ~is_type)
    winner[exact[by_name]] = by_name
    return winner


def control_flow_nodes(graph: GraphData) -> Bools:
    """Mark the nodes whose streams GE's own control flow switches on and off."""
    activated = {label for labels in graph.attr("_active_label_list").values for label in labels}
    by_type = graph.nodes.type.isin(_CONTROL_FLOW_TYPES)
    return by_type | graph.flag("_rts_label_node") | graph.attr(STREAM_LABEL).isin(activated)


def _idle_pattern_notes(patterns: list[str], winning: Ints) -> list[Note]:
    notes = []
    for number in rows(~mask_of(winning, len(patterns)))[:_MOST_PATTERNS_NOTED].tolist():
        message = (
            f"The pattern {patterns[number]!r} in `labels` moves no node. Inputs and GE's control-flow nodes keep "
            "their streams, and an exact name or a later pattern wins over it."
        )
        notes.append(Note("no effect", "labels", message))
    return notes


@stage("labels")
def set_user_labels(build: Build, options: StageOptions) -> Build:
    """Set `_user_stream_label` as the `labels` option asks.

    In GE the user sets this attribute, and stream_utils.cc, StreamUtils::TransUserStreamLabel reads it.
    """
    if not options.labels:
        return build
    graph = build.graph
    patterns = list(options.labels)
    globbed = ~graph.is_input & ~control_flow_nodes(graph) & (graph.nodes.origin != NONE)
    winner = match_patterns("labels", patterns, NodeNames(graph), build.input_names, globbed)
    labelled = rows(winner != NONE)
    texts = Text.of([label or None for label in options.labels.values()])
    column = graph.attr(USER_LABEL).assigned(labelled, Column(texts.codes[winner[labelled]], texts.values))
    notes = _idle_pattern_notes(patterns, winner[labelled[~graph.is_input[labelled]]])
    return replace(build, graph=graph.with_attrs({USER_LABEL: column})).noting(*notes)


def labels_in_force(graph: GraphData) -> Labels:
    """Let the user's label replace GE's, or join the two where the node allows inner parallelism."""
    inner, user = graph.attr(STREAM_LABEL), graph.attr(USER_LABEL)
    both = rows(user.present & inner.present & graph.flag("_enable_inner_parallel"))
    joined = user.take(both).decode() + "_" + inner.take(both).decode()
    user = user.assigned(both, Column(np.arange(len(both), dtype=np.int32), joined))
    labelled = rows(user.present)
    stream = Text.from_column(inner.assigned(labelled, user.take(labelled)))
    return Labels(stream, Text(np.where(user.present & ~graph.is_input, stream.codes, NONE), stream.values))
