"""Profiling points: the nodes around which GE puts timestamps, and the marks that result."""

import difflib
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from toolkit.errors import did_you_mean
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Bools, Ints, filled, ints, rows
from toolkit.graph.attributes import ORIGINAL_NAMES, PARENT_INDEX
from toolkit.graph.data import GraphData
from toolkit.graph.names import NodeNames
from toolkit.notes import Note
from toolkit.pipeline.framework.build import Build, Marks
from toolkit.pipeline.framework.stage import AnyOptions, StageOptions, stage
from toolkit.pipeline.wait_order import wait_order
from toolkit.schedule.data import Events, Points
from toolkit.schedule.rules import EventRule, PointKind, PointRule

LOOP_COUNTERS = ("FlowCtrl_LoopCond_ASSIGNADD", "FlowCtrl_LoopCond_ASSIGN")
FIRST_LOG_ID = {
    PointKind.FP: 2,
    PointKind.BP: 3,
    PointKind.END: 4,
    PointKind.ALL_REDUCE: 10000,
    PointKind.GET_NEXT: 20000,
}
_MOST_NAMES_COMPARED = 2000  # difflib is slow
_GLOBAL_STEP = "ge_global_step"
_GET_NEXT = optypes.GET_NEXT | {"IteratorV2"}
_FIRST_INPUT = optypes.DATA | {"GetNext", "IteratorV2"}


class _Point(NamedTuple):
    node: int
    rule: int
    cause: int = NONE
    event: int = NONE


class _Search:
    def __init__(self, graph: GraphData, fused: Bools, stream: Ints, events: Events) -> None:
        self.graph = graph
        self.stream = stream
        self.events = events
        self.has_task = ~graph.flag("_no_task") & ~graph.nodes.type.isin({"PhonyConcat", "PhonySplit"})
        self.candidate = self.has_task & ~fused[graph.nodes.graph]
        self.notes: list[Note] = []

    def of_type(self, types: frozenset[str]) -> Ints:
        return rows(self.candidate & (self.graph.nodes.type.isin(types) | self.graph.attr("original_type").isin(types)))

    def named(self, option: str, name: str, which: int) -> _Point | None:
        """A name survives fusion among the original names of the fused operator."""
        graph = self.graph
        by_name = graph.nodes.name.equals(name)
        if not by_name.any() and (qualified := NodeNames(graph).get(name)) != NONE:
            by_name[qualified] = True
        matching = rows(self.candidate & (by_name | graph.attr(ORIGINAL_NAMES).where(lambda names: name in names)))
        if len(matching):
            return _Point(
                matching[which], PointRule.NAMED if by_name[matching[which]] else PointRule.NAMED_BEFORE_FUSION
            )
        if by_name.any():
            message = f"`{option}` names {name!r}, which has no task of its own, so GE sets no point there."
        else:
            message = f"`{option}` names {name!r}, but no operator has this name, so GE sets no such point."
        self.notes.append(Note("warning", option, message + self._nearest_names(name)))
        return None

    def _nearest_names(self, wanted: str) -> str:
        """Suggest operators that can be a point. Users often leave out the scope, or mistake the case."""
        names = self.graph.nodes.name.take(rows(self.candidate)).decode().tolist()
        if hint := did_you_mean(wanted, names):
            return hint
        by_last_part = {name.rpartition("/")[2].lower(): name for name in reversed(names)}
        wanted_part = wanted.rpartition("/")[2].lower()
        closest = difflib.get_close_matches(wanted_part, list(by_last_part)[:_MOST_NAMES_COMPARED], n=3)
        if closest:
            return f" Did you mean {' or '.join(repr(by_last_part[part]) for part in closest)}?"
        return " plan.nodes lists the names."

    def _readers(self, node: int) -> list[tuple[int, int]]:
        """Return each consumer of output 0 that has a task, with the input at which it reads."""
        edges = self.graph.edges.take(self.graph.edges.src == node)
        edges = edges.take((edges.port == 0) & self.has_task[edges.dst])
        return sorted(zip(edges.dst.tolist(), edges.slot.tolist(), strict=True))

    def _inner_readers(self, parent: int, port: int) -> list[int]:
        graph = self.graph
        readers = []
        for body in graph.subgraphs.of(parent).tolist():
            members = graph.members.of(body)
            inputs = members[graph.nodes.type.take(members).equals("Data")]
            at_port = inputs[graph.attr(PARENT_INDEX).take(inputs).where(lambda index: index == port)]
            if len(at_port):
                readers += [reader for reader, _ in self._readers(int(at_port[0]))]
        return readers

    def forward_start(self) -> _Point | None:
        """The earliest reader of the first input, looking into the bodies of its consumers."""
        inputs = self.of_type(_FIRST_INPUT)
        if not len(inputs):
            return None
        first_input = int(inputs[0])
        for reader, ports in groupby(self._readers(first_input), key=itemgetter(0)):
            if not self.graph.has_subgraphs[reader]:
                return _Point(reader, PointRule.FIRST_CONSUMER, first_input)
            inner = [node for _, port in ports for node in self._inner_readers(reader, port)]
            if inner:  # a body's nodes come before the next reader
                return _Point(min(inner), PointRule.FIRST_CONSUMER, first_input)
        return None

    def _gradient_producers(self, node: int) -> Ints:
        graph = self.graph
        counts_steps = graph.nodes.name.equals(_GLOBAL_STEP)
        holders = graph.graphs.parent[graph.nodes.graph[counts_steps]]
        counts_steps[holders[holders != NONE]] = True
        producers = graph.edges.src[graph.edges.dst == node]
        return producers[self.has_task[producers] & ~counts_steps[producers]]

    def _last_wait(self, node: int, among: Bools) -> _Point | None:
        events = self.events
        waits = rows(among & (events.receiver == node) & (events.rule != EventRule.SPLIT))
        if not len(waits):
            return None
        last = waits[wait_order(events.take(waits))[-1]]
        return _Point(node, PointRule.LAST_WAIT, events.sender[last], last)

    def backward_end(self, anchor: int) -> _Point | None:
        """The latest producer of the anchor on the anchor's stream, or of the output of a producer's first body.

        A Recv counts as a producer, and is later than any other.
        """
        graph = self.graph
        if wait := self._last_wait(anchor, self.events.to_stream == self.stream[anchor]):
            return wait
        producers = self._gradient_producers(anchor)
        plain = producers[~graph.has_subgraphs[producers] & (self.stream[producers] == self.stream[anchor])]
        latest = int(plain.max(initial=NONE))
        parents = producers[graph.has_subgraphs[producers]]
        output = graph.first_of_type(optypes.NET_OUTPUT)
        # What lies in a later parent's body is later, so the last parent that yields anything decides.
        pending = sorted(set(parents.tolist()))
        while pending and graph.members.of(graph.subgraphs.of(pending[-1])[0]).max(initial=NONE) > latest:
            end = output[graph.subgraphs.of(pending.pop())[0]]
            if end > latest and (wait := self._last_wait(end, self.events.sender != NONE)):
                return wait
            inner = self._gradient_producers(end) if end != NONE else filled(0)
            latest = max(latest, int(inner.max(initial=NONE)))
            pending += sorted(set(inner[graph.has_subgraphs[inner]].tolist()))
        return None if latest == NONE else _Point(latest, PointRule.LAST_PRODUCER, anchor)

    def ends(self, bp_is_named: bool) -> list[_Point]:
        graph = self.graph
        counters = rows(self.candidate & graph.nodes.name.isin(LOOP_COUNTERS))
        if len(counters):
            return [_Point(node, PointRule.LOOP_COUNTER) for node in counters.tolist()]
        outputs = graph.nodes.type.equals(optypes.NET_OUTPUT) & (graph.nodes.graph == 0)
        outputs = self.candidate & graph.nodes.name.equals("Node_Output") if bp_is_named else outputs
        return [_Point(node, PointRule.OUTPUT) for node in rows(outputs).tolist()]


def _missing_notes(graph: GraphData, points: Points, options: AnyOptions) -> list[Note]:
    kinds = set(points.kind.tolist())
    is_static = not graph.graphs.dynamic[0]
    notes = []
    for kind, option in ((PointKind.FP, "fp_point"), (PointKind.BP, "bp_point")):
        if kind not in kinds and not getattr(options, option):
            notes.append(
                Note("warning", option, f"GE finds no {kind.name.lower()} point here. Name one with `{option}`.")
            )
    if is_static and PointKind.END not in kinds:
        message = (
            "GE finds no end point, so it emits no marks (timestamps). If `bp_point` is set, GE accepts only an "
            "output that is called Node_Output."
        )
        notes.append(Note("warning", "bp_point", message))
    elif is_static and PointKind.BP not in kinds:
        message = (
            "Without a bp point GE emits no mark (timestamp) before any node. The fp point and the start of each "
            "all-reduce are then missing."
        )
        notes.append(Note("warning", "bp_point", message))
    return notes


def find_points(
    graph: GraphData, fused: Bools, stream: Ints, events: Events, options: AnyOptions
) -> tuple[Points, list[Note]]:
    """Search a static model with its streams and events in place, and a dynamic one before it has either."""
    if graph.graphs.dynamic[0]:
        stream = filled(len(graph), 0)
        events = Events.none()
    search = _Search(graph, fused, stream, events)
    all_reduces = rows(search.candidate & graph.nodes.type.isin(optypes.ALL_REDUCE))
    get_nexts = search.of_type(_GET_NEXT)
    anchor = int(all_reduces[-1] if len(all_reduces) else graph.first_of_type(optypes.NET_OUTPUT)[0])
    fp = search.named("fp_point", options.fp_point, 0) if options.fp_point else search.forward_start()
    bp = search.named("bp_point", options.bp_point, -1) if options.bp_point else None
    if not options.bp_point and anchor != NONE:
        bp = search.backward_end(anchor)
    single = [
        (PointKind.FP, fp),
        (PointKind.BP, bp),
        *((PointKind.END, end) for end in search.ends(bool(options.bp_point))),
    ]
    table: list[Ints] = [
        ints([(kind, point.node, FIRST_LOG_ID[kind], *point[1:]) for kind, point in single if point]).reshape(-1, 6)
    ]
    for kind, nodes in ((PointKind.ALL_REDUCE, all_reduces), (PointKind.GET_NEXT, get_nexts)):
        numbered = np.tile(ints([kind, 0, FIRST_LOG_ID[kind], PointRule.BY_TYPE, NONE, NONE]), (len(nodes), 1))
        numbered[:, 1] = nodes
        numbered[:, 2] += 2 * np.arange(len(nodes), dtype=np.int32)
        table.append(numbered)
    points = Points(*map(ints, np.concatenate(table).T))
    wanted = options.profiling or options.fp_point or options.bp_point
    return points, search.notes + (_missing_notes(graph, points, options) if wanted else [])


def marks(graph: GraphData, is_dynamic: Bools, points: Points) -> Marks:
    """Return the marks that GE emits: a static model only emits them where its gates are open."""
    kind = points.kind
    node = points.node
    spans = np.isin(kind, (PointKind.ALL_REDUCE, PointKind.GET_NEXT))
    before, after = spans | (kind == PointKind.FP), kind != PointKind.FP
    if graph.graphs.dynamic[0]:
        # The points become attributes. A get-next's opens no gate, and only the old runtime reads the end's.
        emitted = np.where(is_dynamic[node], kind != PointKind.END, kind != PointKind.GET_NEXT)
        emitted &= (kind != PointKind.BP) | ~np.isin(
            node, node[spans & (is_dynamic[node] | (kind == PointKind.ALL_REDUCE))]
        )
        before, after = before & emitted, after & emitted
    else:
        has_end = PointKind.END in kind
        before, after = before & has_end & (PointKind.BP in kind), after & has_end
    chosen = np.concatenate([rows(before), rows(after)])
    is_after = np.arange(len(chosen)) >= before.sum()
    return Marks(node[chosen], is_after, ints(points.log_id[chosen] + (spans[chosen] & is_after)), points.event[chosen])


@stage("profiling", "fp_point", "bp_point")
def find_profiling_points(build: Build, options: StageOptions) -> Build:
    """Find the nodes around which GE takes timestamps.

    In GE: profiling_task_utils.cc, ProfilingTaskUtils::FindProfilingTaskIndex.
    """
    graph = build.graph
    points, notes = find_points(graph, build.fused, build.streams.of_node, build.events, options)
    emitted = marks(graph, graph.graphs.dynamic[build.model], points) if options.profiling else None
    if emitted is not None and not len(emitted.node):
        emitted = None
    return replace(build, points=points, marks=emitted).noting(*notes)
