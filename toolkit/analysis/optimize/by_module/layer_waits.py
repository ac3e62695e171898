"""Which operator of a layer should wait for which other. Each pair is tried in one layer, cut out of the model."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from toolkit.analysis.optimize.by_module.edits import Edit, Kind
from toolkit.analysis.optimize.by_module.scopes import (
    has_a_call_of_its_own,
    is_in_module,
    overlappable_ns,
    runs_side_by_side,
    work_by_module,
)
from toolkit.analysis.optimize.pieces import some_tasks
from toolkit.analysis.simulate import queueing
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.arrays import NONE, Bools, Ints, arange, ints, positions_in, rows
from toolkit.graph.flattening import bypassed
from toolkit.graph.modules.matching import operator_pattern
from toolkit.graph.modules.tree import ROOT
from toolkit.schedule.data import Schedule

_MOST_KINDS_OF_LAYER = 2
_LARGEST_LAYER = 2000
"""In tasks."""
_MOST_OPERATORS = 32
"""Of one layer, the longest operators that are paired."""


class Wait(NamedTuple):
    edit: Edit
    assignment: int
    """The one of those tried with which it pays."""
    saving_ns: int
    """In all layers together, if each saves as much as the one that was tried."""


def _layers(run: Simulation) -> list[int]:
    """Return a typical one of each main kind of layer. A model without layers counts as one."""
    tree = run.schedule.modules
    work = work_by_module(run)
    repeats = rows(tree.is_repeat & (work > 0))
    work_of_pattern = np.bincount(tree.pattern[repeats], work[repeats])
    layers: list[int] = []
    for pattern in np.argsort(-work_of_pattern, kind="stable")[: np.count_nonzero(work_of_pattern)].tolist():
        if len(layers) < _MOST_KINDS_OF_LAYER and not runs_side_by_side(run, pattern):
            alike = repeats[tree.pattern[repeats] == pattern]
            layers.append(int(alike[np.argsort(work[alike], kind="stable")[len(alike) // 2]]))
    return layers if 2 * work_of_pattern[tree.pattern[layers]].sum() > work[ROOT] else [*layers, ROOT]


def _last_operator(schedule: Schedule, kernel: int, layer: int) -> int:
    """A wait for an earlier one would cut the kernel."""
    tree = schedule.modules
    is_in_layer = (tree.of_node >= layer) & (tree.of_node < tree.end[layer])
    return int(rows((schedule.node_of_input == kernel) & is_in_layer).max(initial=schedule.input_of_node[kernel]))


def _pattern(schedule: Schedule, operator: int, layer: int) -> str:
    """Name an operator in every repeat of its layer."""
    tree = schedule.modules
    if layer == ROOT:
        return str(schedule.input_names.of(ints([operator]))[0])
    in_one = operator_pattern(schedule.input, operator, in_every_repeat=False)
    return str(tree.patterns[tree.pattern[layer]] + in_one.removeprefix(tree.path[layer]))


class _Layer:
    """The tasks of one module, on an idle device."""

    def __init__(self, run: Simulation, module: int) -> None:
        schedule = run.schedule
        whole = run.dependencies
        inside = is_in_module(schedule, module)[whole.node]
        self.origin, self._src, self._dst = bypassed(whole.producers, queueing.waiting_tasks(whole), inside)
        # A task outside stays only if it has too many links to bypass, and then just passes them on.
        self._whole = whole._replace(
            is_join=whole.is_join | ~inside,
            is_free=whole.is_free | ~inside,
            ns=whole.ns * inside,
            memory_ns=whole.memory_ns * inside,
            needs=ints(whole.needs * inside[:, None]),
        )
        self.nodes = whole.node[self.origin]

    def descendants(self) -> Bools:
        """Row t marks task t and all that depend on it."""
        reach = np.eye(len(self.origin), dtype=np.bool_)
        for src, dst in zip(self._src[::-1].tolist(), self._dst[::-1].tolist(), strict=True):
            reach[src] |= reach[dst]
        return reach

    def makespans(self, streams: Sequence[Ints], order: Ints, link: tuple[int, int] | None = None) -> list[int]:
        """Time the tasks in this order under each assignment of the whole model's tasks, with one more link."""
        src, dst = self._src, self._dst
        if link is not None:
            src = np.append(src, link[0])
            dst = np.append(dst, link[1])
        place = positions_in(order, len(order))
        origin = self.origin[order]
        launched = self._whole.launched[origin]
        launched = np.maximum(launched - launched[launched > 0].min(initial=launched.max()), 0)
        tasks = some_tasks(self._whole, origin, place[src], place[dst], launched)
        own = [stream[origin] for stream in streams]
        clock = queueing.Clock.of(tasks, max(int(stream.max()) for stream in own) + 1)
        return [int(queueing.run(tasks, stream, clock)) for stream in own]


def _waits_in(
    run: Simulation, module: int, streams: Sequence[Ints], is_over: Callable[[], bool]
) -> Iterator[tuple[int, int, int, int]]:
    """Yield the saving in this layer, the assignment, the waiting node and the awaited one."""
    schedule = run.schedule
    layer = _Layer(run, module)
    count = len(layer.origin)
    if not 2 < count <= _LARGEST_LAYER:
        return
    can_be_written = has_a_call_of_its_own(run)
    if module == ROOT:  # one repeat cannot wait for another without a change to the loop over them
        can_be_written &= (schedule.modules.enclosing(schedule.modules.is_repeat) == NONE)[schedule.module]
    work = (overlappable_ns(run) * can_be_written)[layer.nodes]
    operators = np.argsort(-work, kind="stable")[: min(np.count_nonzero(work), _MOST_OPERATORS)].tolist()
    reach = layer.descendants()
    position = arange(count)
    before = layer.makespans(streams, position)
    owner = schedule.graph.nodes.graph[layer.nodes]
    for waiter in operators:
        for awaited in operators:
            if reach[waiter, awaited] or reach[awaited, waiter] or owner[waiter] != owner[awaited] or is_over():
                continue
            # GE sorts again, which puts the waiting operator, and what depends on it, behind the awaited one.
            order = ints(
                np.argsort(np.where(reach[waiter], np.maximum(position, awaited + 0.5), position), kind="stable")
            )
            after = layer.makespans(streams, order, (awaited, waiter))
            for assignment, (slow, fast) in enumerate(zip(before, after, strict=True)):
                if fast < slow:
                    yield slow - fast, assignment, int(layer.nodes[waiter]), int(layer.nodes[awaited])


def promising_waits(
    run: Simulation, streams: Sequence[Ints], makespans_ns: Sequence[int], most: int, is_over: Callable[[], bool]
) -> list[Wait]:
    """Return the waits that promise the shortest step with one of these assignments, which take these times."""
    schedule = run.schedule
    tree = schedule.modules
    ranked = []
    for layer in _layers(run):
        repeats = int((tree.pattern == tree.pattern[layer]).sum())
        for saving_ns, assignment, waiter, awaited in _waits_in(run, layer, streams, is_over):
            # In PyTorch, an operator can only wait for one that stands above it in the source.
            needs_moving = schedule.input_of_node[awaited] > schedule.input_of_node[waiter]
            total_ns = saving_ns * repeats
            ranked.append(
                (makespans_ns[assignment] - total_ns, needs_moving, assignment, total_ns, layer, waiter, awaited)
            )
    waits = []
    for _, _, assignment, total_ns, layer, waiter, awaited in sorted(ranked)[:most]:
        first = int(schedule.input_of_node[waiter])
        last = _last_operator(schedule, awaited, layer)
        edit = Edit(Kind.WAIT, _pattern(schedule, first, layer), _pattern(schedule, last, layer))
        if edit.subject not in schedule.options.waits:
            waits.append(Wait(edit, assignment, total_ns))
    return waits
