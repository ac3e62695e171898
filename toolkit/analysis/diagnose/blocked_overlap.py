"""Stream labels and HCCL operators that were meant to run beside other work, and run alone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from toolkit.analysis.compare.idle_labels import why_without_effect, without_effect
from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.launches import launch_doubts
from toolkit.analysis.diagnose.problem import Problem, Remedy
from toolkit.analysis.diagnose.settings import labels_for, setting, unused_label
from toolkit.analysis.optimize.labelling import is_own_label
from toolkit.analysis.simulate.overlap import Overlap, simulated_overlap
from toolkit.analysis.simulate.simulation import Delay, Simulation
from toolkit.graph import engines
from toolkit.graph.arrays import NONE, Bools, Ints, filled, ints, lookup, positions_in, rows, run_starts
from toolkit.graph.flattening import dependencies, dependents
from toolkit.pipeline.notes import inert_options
from toolkit.schedule.rules import StreamRule
from toolkit.words import quoted

_MOST_HIDDEN = 0.2
"""With less of its time beside other work, something counts as running alone."""
_LEAST_SHARE = 0.05
_MOST_ROWS = 5
_MOST_MOVED = 32
_ALIKE = 0.8
"""Layers differ by noise, so of stretches this close to the worst, the first is named."""
_SEARCH = "`tk.optimize` searches for streams on which independent work overlaps."
_SEND_LESS = "To wait less, send less data, or split the work into parts, so that one computes while another is sent."


class _Stretches(NamedTuple):
    """The runs of operators of one label, such as one per layer. Each starts by waiting for something outside."""

    of_node: Ints
    label: Ints
    first: Ints
    overlap: Overlap


def _stretches(run: Simulation, label: Ints) -> _Stretches:
    node = run.tasks.node
    tasks = run.working[label[node[run.working]] != NONE]
    tasks = tasks[np.argsort(label[node[tasks]], kind="stable")]
    own = label[node[tasks]]
    awaited = lookup(label, lookup(node, run.delays.blocker[tasks]))
    starts = run_starts(own) | ((awaited != own) & (run.delays.kind[tasks] != Delay.CORES))
    of_node = filled(len(label))
    of_node[node[tasks]] = np.cumsum(starts) - 1
    return _Stretches(of_node, own[starts], node[tasks[starts]], simulated_overlap(run, of_node, int(starts.sum())))


def _runs_alone(overlap: Overlap) -> Bools:
    return overlap.hidden_ns < _MOST_HIDDEN * overlap.busy_ns


def _in_the_way(run: Simulation, blockers: Ints) -> Ints:
    """Return the blockers, and what follows each on its stream up to the first task that could have run earlier."""
    task = run.task_of_node[blockers]
    released = lookup(run.clock.finish, run.delays.blocker[task], 0)
    moved = [task]
    for _ in range(_MOST_MOVED):
        task = lookup(run.next_on_stream, task)
        task = np.where(lookup(run.inputs_done_ns, task) >= released, task, NONE)
        moved.append(task[task != NONE])
    return ints(np.unique(run.tasks.node[np.concatenate(moved)]))


def _blame(case: Case, overlap: Overlap, worst: int, awaited: str) -> str:
    blocker = case.typed(overlap.blocker[worst])
    stalled = case.typed(overlap.stalled[worst])
    return f"{blocker} waits for {awaited}. {stalled} could run meanwhile, but stands behind it on the same stream."


class _Partner(NamedTuple):
    """The work that could run beside some nodes."""

    node: int
    """Its longest operator; NONE if there is little such work."""
    share: float
    """How much of the nodes' time it could hide."""


def _partner(case: Case, nodes: Ints) -> _Partner:
    graph = case.schedule.graph
    is_related = dependents(graph, nodes) | dependencies(graph, nodes)
    others = rows(case.works & ~is_related & ~graph.nodes.engine.isin((engines.HCCL, engines.RTS)))
    share = min(case.costs.us[others].sum() / case.costs.us[nodes].sum(), 1)
    return _Partner(NONE, 0) if share < _MOST_HIDDEN else _Partner(case.costliest(others), share)


def _could_hide(case: Case, stretches: _Stretches, own: Ints) -> tuple[int, float]:
    """Return a label's partner, and the time that overlap could save. Its longest stretch stands for all."""
    overlap = stretches.overlap
    partner = _partner(case, rows(stretches.of_node == own[overlap.busy_ns[own].argmax()]))
    return partner.node, round(partner.share * (overlap.busy_ns - overlap.hidden_ns)[own].sum())


def _why_alone(case: Case, partner: int, subject: str) -> str:
    if partner == NONE:
        return f"Nearly all other work either feeds {subject} or needs its result."
    return f"{case.typed(partner)} does not depend on {subject}, but runs at another time."


def _repair(case: Case, label: str, blocker: int) -> Remedy:
    return Remedy("the edit", f"Give {case.name(blocker)} the label {label!r} too.", label=label)


def _blocked_label(case: Case, label: str, stretches: _Stretches, blocked: Ints) -> Problem:
    overlap = stretches.overlap
    exposed_ns = (overlap.busy_ns - overlap.hidden_ns)[blocked]
    worst = blocked[(exposed_ns >= _ALIKE * exposed_ns.max()).argmax()]
    blocker = int(overlap.blocker[worst])
    places = f" in {len(blocked):,} places" if len(blocked) > 1 else ""
    return Problem(
        "blocked_overlap",
        f"The label {label!r} runs alone{places}, because {case.typed(blocker)} holds up independent work.",
        _blame(case, overlap, worst, "the label's result"),
        blocker,
        exposed_ns.sum(),
        (_repair(case, label, blocker),),
        doubts=case.doubts(),
    )


def _lone_label(case: Case, label: str, stretches: _Stretches, own: Ints) -> Problem:
    """Nothing queues behind an operator that waits for the label, so the cause lies elsewhere."""
    run = case.run
    overlap = stretches.overlap
    worst = own[overlap.busy_ns[own].argmax()]
    is_member = np.isin(stretches.of_node, own)
    problem = Problem("blocked_overlap", "", node=int(stretches.first[worst]), doubts=case.doubts())
    member_tasks = is_member[run.tasks.node]
    starved = rows((run.delays.kind == Delay.CORES) & (member_tasks != lookup(member_tasks, run.delays.blocker, False)))
    if len(starved):
        waited_ns = (run.clock.start - run.clock.ready)[starved]
        task = starved[waited_ns.argmax()]
        holder = int(run.tasks.node[run.delays.blocker[task]])
        return problem._replace(
            headline=f"The label {label!r} runs alone, because {case.typed(holder)} leaves too few cores free.",
            details=f"{case.typed(run.tasks.node[task])} is ready on another stream, and waits for cores.",
            node=holder,
            advice="Two kernels that each fill the chip cannot overlap. Label smaller operators, or remove the label. "
            "`core_limits` shows what sharing the cores would change.",
        )
    if (run.delays.kind[member_tasks & (run.tasks.ns > 0)] == Delay.HOST).mean() > 0.5:
        return problem._replace(
            headline=f"The label {label!r} runs alone, because each kernel ends before the host has launched the next.",
            advice="Make its operators static, or remove the label.",
            doubts=launch_doubts(case),
        )
    partner, cost_ns = _could_hide(case, stretches, own)
    return problem._replace(
        cost_ns=cost_ns,
        headline=f"The label {label!r} runs alone, because no other operator is ready to run beside it.",
        details=_why_alone(case, partner, "it"),
        node=problem.node if overlap.blocker[worst] == NONE else int(overlap.blocker[worst]),
        advice="Label operators that have independent work beside them instead." if partner == NONE else _SEARCH,
    )


def _idle_label(case: Case, label: str, stretches: _Stretches, own: Ints) -> Problem:
    node = int(stretches.first[own[0]])
    _, cost_ns = _could_hide(case, stretches, own)
    headline = f"The label {label!r} has no effect, because {why_without_effect(case.schedule, node)}."
    advice = "Remove that cause, or the label."
    doubts = case.doubts() if cost_ns else ()
    problem = Problem("blocked_overlap", headline, node=node, cost_ns=cost_ns, advice=advice, doubts=doubts)
    if case.schedule.streams.why.rule[node] != StreamRule.MULTI_STREAM_OFF:
        return problem
    remedies = setting(case, "Give the dynamic part several streams", dynamic_multi_stream=True)
    return problem._replace(remedies=tuple(remedies), advice="Make its operators static, or remove the label.")


def _of_labels(case: Case) -> Iterator[Problem]:
    labels = case.schedule.user_label
    if not (labels.present & case.works).any():
        return
    stretches = _stretches(case.run, labels.codes)
    overlap = stretches.overlap
    is_blocked = _runs_alone(overlap) & (overlap.stalled != NONE)
    busy_ns, hidden_ns, blocked_ns = (
        np.bincount(stretches.label, ns) for ns in (overlap.busy_ns, overlap.hidden_ns, overlap.busy_ns * is_blocked)
    )
    # A search makes labels to steer GE, not all of which are meant to overlap.
    is_users = ~np.fromiter(map(is_own_label, labels.values[: len(busy_ns)]), np.bool_)
    is_alone = is_users & (hidden_ns < _MOST_HIDDEN * busy_ns)
    is_idle = without_effect(case.schedule, labels)
    suspects = rows(is_alone | (blocked_ns >= _LEAST_SHARE * case.run.makespan_ns))
    for code in suspects[np.lexsort((-busy_ns[suspects], -blocked_ns[suspects]))][:_MOST_ROWS].tolist():
        own = rows(stretches.label == code)
        if is_idle[stretches.first[own]].all():
            yield _idle_label(case, labels.values[code], stretches, own)
        elif not case.can_time(labels.codes == code):
            continue
        elif blocked_ns[code]:
            yield _blocked_label(case, labels.values[code], stretches, own[is_blocked[own]])
        else:
            yield _lone_label(case, labels.values[code], stretches, own)


def _hiding_collectives(case: Case, blockers: Ints) -> Iterator[Remedy]:
    if "hcom_parallel" not in inert_options(case.schedule):
        yield from setting(case, "Move what follows each all-reduce to another stream", hcom_parallel=True)
    moved = _in_the_way(case.run, blockers)
    if options := labels_for(case, moved, unused_label(case, "after_hccl")):
        text = f"Put {quoted(case.schedule.names.of(moved).tolist(), 2)} on another stream, with a stream label."
        yield Remedy("a stream label", text, options, needs_pass=True)


def _of_collectives(case: Case, has_blocked_label: bool) -> Iterator[Problem]:
    graph = case.schedule.graph
    nodes = rows(graph.nodes.engine.equals(engines.HCCL) & ~case.schedule.user_label.present & case.works)
    if not len(nodes):
        return
    overlap = simulated_overlap(case.run, positions_in(nodes, len(graph)), len(nodes))
    exposed_ns = overlap.busy_ns - overlap.hidden_ns
    for can_hide in (True, False):
        alone = rows(_runs_alone(overlap) & ((overlap.stalled != NONE) == can_hide))
        cost_ns = exposed_ns[alone].sum()
        if not case.matters(cost_ns, _LEAST_SHARE) or not case.can_time(nodes[alone]):
            continue
        worst = alone[exposed_ns[alone].argmax()]
        blocker = int(overlap.blocker[worst])
        longest = case.typed(nodes[worst])
        subject = f"{longest} runs" if len(alone) == 1 else f"{len(alone):,} HCCL operators run"
        headline = f"{subject} alone for {case.share(cost_ns)} of the step"
        problem = Problem("blocked_overlap", "", node=blocker, cost_ns=cost_ns, doubts=case.doubts(nodes[alone]))
        if can_hide:
            yield problem._replace(
                headline=f"{headline}, because {case.typed(blocker)} holds up independent work.",
                details=_blame(case, overlap, worst, longest),
                remedies=tuple(_hiding_collectives(case, overlap.blocker[alone])),
                advice="In the model, do the independent work before you use the result of the HCCL operator.",
            )
            continue
        partner = _partner(case, nodes[[worst]]).node
        if has_blocked_label and partner != NONE and case.schedule.user_label[partner]:
            continue  # that label is meant to hide it, and has a row of its own
        yield problem._replace(
            headline=f"{headline}, because no other operator is ready to run meanwhile.",
            details=_why_alone(case, partner, "it" if len(alone) == 1 else longest),
            node=int(nodes[worst]),
            advice=_SEND_LESS if partner == NONE else f"{_SEARCH} {_SEND_LESS}",
        )


def problems(case: Case) -> Iterator[Problem]:
    schedule = case.schedule
    has_suspects = schedule.user_label.present.any() or schedule.graph.nodes.engine.equals(engines.HCCL).any()
    if has_suspects and case.can_time():
        of_labels = list(_of_labels(case))
        yield from of_labels
        yield from _of_collectives(case, bool(of_labels))
