"""Streams that never work at the same time, so that one would do."""

from collections.abc import Iterator

import numpy as np

from toolkit.analysis.diagnose.case import GUESSED_ENGINE, Case
from toolkit.analysis.diagnose.problem import Problem, Remedy
from toolkit.analysis.diagnose.settings import labels_for, one_stream, unsetting
from toolkit.analysis.optimize.labelling import is_own_label
from toolkit.analysis.simulate import queueing
from toolkit.analysis.simulate.intervals import Busy
from toolkit.analysis.simulate.simulation import Delay, Simulation
from toolkit.graph import engines
from toolkit.graph.arrays import NONE, Bools, Ints, arange, first_by, group_by, ints, lookup, mask_of, rows
from toolkit.options.support import TORCHAIR
from toolkit.words import quoted

_MOST_STREAMS = 100
"""Only the busiest are compared, as the work grows with the square of their number."""
_MOST_ROWS = 5
_GUESS = "These streams follow from guessed engines. A Build dump shows the real ones."


def _is_free_to_merge(case: Case) -> Bools:
    """Per stream. GE needs those of HCCL and control flow. One that holds up ready work is a `blocked_overlap`."""
    run = case.run
    schedule = case.schedule
    graph = schedule.graph
    is_needed = graph.nodes.engine.equals(engines.HCCL) | (schedule.label.present & ~schedule.user_label.present)
    is_needed |= schedule.user_label.where(is_own_label)  # a search has weighed these already
    is_needed |= ~schedule.is_dynamic & (graph.nodes.graph != schedule.model)
    is_needed |= case.unsized  # it may last long enough to overlap
    computes = (run.tasks.ns > 0) & ~graph.nodes.engine.equals(engines.RTS)[run.tasks.node]
    count = int(run.first_stream[-1])
    return mask_of(run.stream[computes], count) & ~mask_of(run.stream[is_needed[run.tasks.node]], count)


def _groups(run: Simulation, is_free: Bools) -> list[Ints]:
    """Deal each stream, busiest first, to the first group of its model that it never overlaps."""
    model = np.searchsorted(run.first_stream, arange(len(is_free)), side="right") - 1
    streams = rows(is_free & (np.bincount(model, is_free)[model] > 1))
    busy_ns = np.bincount(run.stream, run.tasks.ns, len(is_free))
    tasks_of = group_by(run.stream, len(is_free), run.working)
    groups: list[list[int]] = []
    busy: list[Busy] = []
    for stream in streams[np.argsort(-busy_ns[streams], kind="stable")][:_MOST_STREAMS].tolist():
        start = run.clock.start[tasks_of.of(stream)]
        finish = run.clock.finish[tasks_of.of(stream)]
        for number, group in enumerate(groups):
            if model[group[0]] == model[stream] and not busy[number].within(start, finish).any():
                group.append(stream)
                busy[number] = Busy.union(np.append(busy[number].start, start), np.append(busy[number].end, finish))
                break
        else:
            groups.append([stream])
            busy.append(Busy.union(start, finish))
    return [ints(group) for group in groups if len(group) > 1]


def _within_reach(streams: Ints, has_label: Bools) -> Ints:
    """Changing labels can join a label's stream to another, but not two of GE's own."""
    if not has_label.any():
        return streams
    return streams[has_label | (np.cumsum(~has_label) == 1)]


def _could_overlap(run: Simulation, streams: Ints) -> bool:
    """Tell whether work of these streams was ready in time, and queued behind a wait or lacked cores."""
    own = np.isin(run.stream, streams)
    if (own & (run.delays.kind == Delay.CORES)).any():
        return True
    waits = rows(own & (run.delays.kind == Delay.EVENT) & np.isin(lookup(run.stream, run.delays.blocker), streams))
    waits = waits[run.next_on_stream[waits] != NONE]
    return bool((run.inputs_done_ns[run.next_on_stream[waits]] < run.clock.finish[run.delays.blocker[waits]]).any())


def _saved_ns(run: Simulation, streams: Ints) -> int:
    merged = ints(np.where(np.isin(run.stream, streams), streams[0], run.stream))
    clock = queueing.Clock.of(run.tasks, run.first_stream[-1])
    return run.makespan_ns - int(queueing.run(run.tasks, merged, clock))


def _remedies(case: Case, streams: Ints, labels: list[str | None]) -> Iterator[Remedy]:
    run = case.run
    schedule = case.schedule
    in_model = schedule.model[run.tasks.node] == schedule.model[run.tasks.node[run.stream == streams[0]][0]]
    is_whole_model = np.isin(run.stream[in_model & (run.tasks.ns > 0)], streams).all()
    if not any(labels):
        if is_whole_model and schedule.is_dynamic[run.tasks.node[in_model]].any():
            yield from unsetting(case, "dynamic_multi_stream", False, "streams")
        elif is_whole_model:
            yield from unsetting(case, "multi_stream_mode", None, "streams")
            yield from one_stream(case, "streams")
        return
    kept = None if None in labels else labels[0]
    dropped = [label for label in labels if label and label != kept]
    if options := labels_for(case, rows(schedule.user_label.isin(dropped) & ~schedule.graph.is_input), kept):
        listed = quoted(dropped, 3)
        noun = "label" if len(dropped) == 1 else "labels"
        text = f"Use the label {kept!r} in place of {listed}." if kept else f"Remove the {noun} {listed}."
        needs_pass = case.target.front_end != TORCHAIR and not schedule.options.labels
        yield Remedy("using fewer labels", text, options, lowers="streams", needs_pass=needs_pass)


def _listed(names: list[str]) -> str:
    if len(names) <= 3:
        return f"{', '.join(names[:-1])} and {names[-1]}"
    return f"{', '.join(names[:2])} and {len(names) - 2:,} more"


def problems(case: Case) -> Iterator[Problem]:
    """Streams are reported only with a way to merge them."""
    schedule = case.schedule
    if schedule.streams.of_node.max(initial=0) == 0 or not case.can_time():
        return
    if len(np.unique(schedule.global_stream[case.works])) < 2:
        return
    run = case.run
    first_node = first_by(run.stream[run.working], run.tasks.node[run.working], int(run.first_stream[-1]))
    label_of_stream = schedule.user_label.take(first_node)
    for group in _groups(run, _is_free_to_merge(case))[:_MOST_ROWS]:
        streams = _within_reach(group, label_of_stream.present[group])
        labels = label_of_stream.take(streams).decode().tolist()
        if any(labels) and _could_overlap(run, streams):
            continue
        saved_ns = _saved_ns(run, streams)
        remedies = tuple(_remedies(case, streams, labels))
        if saved_ns < 0 or not remedies:
            continue
        names = run.stream_names(np.sort(streams))
        node = int(first_node[streams[-1]])
        is_guess = not any(labels) and schedule.engine_rule[node] in GUESSED_ENGINE
        yield Problem(
            "mergeable_streams",
            f"{len(streams)} streams never work at the same time: {_listed(names)}.",
            f"One stream would do, with no events between them. {case.typed(node)} starts the least busy one.",
            node,
            saved_ns,
            remedies,
            doubts=(_GUESS, *case.doubts()) if is_guess else case.doubts(),
        )
