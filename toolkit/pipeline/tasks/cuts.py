"""Where a long stream is cut.

In GE: stream_allocator.cc, StreamAllocator::SplitNodesToNewStream.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, NoReturn

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph.arrays import NONE, Array, Bools, Groups, Ints, filled, ints, mask_of, rows, run_starts
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.pipeline.tasks.issue_order import StreamItems, stated_task_counts

_KEEP_THEIR_STREAM = {"LabelSet", "LabelGotoEx", "LabelSwitchByIndex"}
_GROUP_LABEL = "_continuous_stream_label"


class _Move(NamedTuple):
    """What goes to the new piece when an item does not fit."""

    first: int
    """A position on the stream."""
    tasks: int
    """What GE counts on the new piece, beyond the tasks of that item."""


class _ContinuousGroups:
    """The nodes that share a `_continuous_stream_label`, and so must share a physical stream."""

    def __init__(self, graph: GraphData, model: Ints, items: StreamItems) -> None:
        self.graph = graph
        self.model = model
        self.items = items
        self.label = Text.from_column(graph.attr(_GROUP_LABEL))
        self.members = rows(self.label.present & mask_of(items.node.compress(items.is_node), len(graph)))
        self.stated_tasks = stated_task_counts(graph) if len(self.members) else filled(0)

    def move(self, stream_items: Ints, position: int) -> _Move:
        """The members so far move along. GE charges each the tasks of the current one, unless it states its own."""
        item = stream_items[position]
        node = self.items.node[item]
        if self.items.event[item] != NONE or self.label.codes[node] == NONE:
            return _Move(position, 0)
        members = self.members[self.members <= node]
        members = members[
            (self.label.codes[members] == self.label.codes[node]) & (self.model[members] == self.model[node])
        ]
        on_stream = self.items.take(stream_items)
        places = rows((on_stream.node == members[0]) & (on_stream.event == NONE))
        if not len(places) or places[0] == 0:
            self._refuse(node, members[0], "begins that stream" if len(places) else "is on another stream")
        stated = self.stated_tasks[members]
        own_tasks = on_stream.tasks[on_stream.is_node & (on_stream.node == node)].sum()
        return _Move(int(places[0]), int(np.where(stated > 0, stated, own_tasks).sum()))

    def _refuse(self, node: int, first_member: int, cause: str) -> NoReturn:
        name = self.graph.nodes.name
        raise PlanError(
            f"{self.graph.place}: GE refuses this build. It must split a stream at {name[node]!r} and move all nodes "
            f"with the {_GROUP_LABEL} {self.label[node]!r} along, but the first of them, {name[first_member]!r}, "
            f"{cause}."
        )


def _cut_positions(before: Array, may_cut: Array, room: int, move: Callable[[int], _Move]) -> Ints:
    """Return the items of one stream that open a new piece. `before[i]` counts the tasks ahead of item i.

    An item opens one if the piece has tasks and would overflow with it.
    """
    cuts: list[int] = []
    uncounted = unseen = 0
    while True:
        fitting, after_a_task = before.searchsorted([uncounted + room, uncounted], side="right")
        choice = may_cut.searchsorted(max(fitting - 1, after_a_task, unseen))
        if choice == len(may_cut):
            return ints(cuts)
        item = may_cut[choice]
        moved = move(item)
        cuts.append(moved.first if not cuts or moved.first > cuts[-1] else item)
        uncounted = before[item] - moved.tasks
        unseen = item + 1


def find_cuts(
    graph: GraphData, model: Ints, items: StreamItems, by_stream: Groups, long: Bools, room: int
) -> tuple[Ints, Ints]:
    """Return the items that open a piece, ascending, and per item the one that opened its piece, or NONE."""
    holds = graph.has_subgraphs | graph.flag("subgraph_first_active") | graph.nodes.type.isin(_KEEP_THEIR_STREAM)
    is_own = items.event == NONE
    tasks = items.tasks
    # A node moves with the marks around it, so the first of them carries their tasks and alone can open a piece.
    opens = run_starts(items.node, is_own, items.stream) | ~is_own
    if not opens.all():
        tasks = filled(len(opens), 0)
        tasks[opens] = np.add.reduceat(items.tasks, rows(opens))
    may_cut = opens & ~(is_own & holds.take(items.node))
    groups = _ContinuousGroups(graph, model, items)
    opener = filled(len(opens))
    openers = [filled(0)]
    for number in rows(long).tolist():
        own = by_stream.of(number)
        before = np.concatenate([[0], np.cumsum(tasks.take(own), dtype=np.int64)])
        cuts = _cut_positions(before, np.flatnonzero(may_cut.take(own)), room, partial(groups.move, own))
        opener[own] = np.repeat(np.r_[NONE, own[cuts]], np.diff(np.r_[0, cuts, len(own)]))
        openers.append(own[cuts])
    return np.sort(np.concatenate(openers)), opener
