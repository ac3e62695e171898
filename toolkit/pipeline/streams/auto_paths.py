"""Cutting graphs into paths, the first half of GE's automatic modes.

The *members* are the nodes that a mode places. They are numbered graph after graph, each graph's in list order.
"""

from typing import NamedTuple

import numpy as np

from toolkit.errors import PlanError
from toolkit.graph.arrays import NONE, Groups, Ints, filled, ints, positions_in
from toolkit.graph.data import GraphData
from toolkit.jit import inner_kernel, kernel

# Every member that feeds a region of other nodes searches all of it, so the work can be quadratic.
MAX_EDGES_FOLLOWED = 200_000_000


@kernel
def _find_successors(
    members: Ints, member_of: Ints, start: Ints, consumers: Ints, queue: Ints, seen_by: Ints, successors: Groups
) -> int:
    """Search breadth-first from each member, through other nodes only, and list the members met.

    Entries that `successors` has no room for are only counted. Return the count, or NONE past MAX_EDGES_FOLLOWED.
    """
    count = edges_followed = 0
    for member, origin in enumerate(members):
        queue[0] = origin
        seen_by[origin] = member
        head = 0
        tail = 1
        while head < tail:
            for row in range(start[queue[head]], start[queue[head] + 1]):
                node = consumers[row]
                edges_followed = edges_followed + 1
                if seen_by[node] == member:
                    continue
                seen_by[node] = member
                if member_of[node] == NONE:
                    queue[tail] = node
                    tail = tail + 1
                    continue
                if count < len(successors.items):
                    successors.items[count] = member_of[node]
                count += 1
            head += 1
        successors.start[member + 1] = count
        if edges_followed > MAX_EDGES_FOLLOWED:
            return NONE
    return count


def successors_of(graph: GraphData, members: Ints) -> Groups:
    """Return the members that each member feeds, directly or through other nodes, in GE's order."""
    member_of = positions_in(members, len(graph))
    (start, _, consumers) = graph.outgoing
    room = len(consumers)
    while True:
        successors = Groups(filled(len(members) + 1, 0), np.empty(room, np.int32))
        count = _find_successors(
            members, member_of, start, consumers, filled(len(graph)), filled(len(graph)), successors
        )
        if count == NONE:
            raise PlanError(
                f"{graph.place}: too many unlabelled nodes feed one large labelled region for `multi_stream_mode`, "
                f"which would follow more than {MAX_EDGES_FOLLOWED:,} edges. Label fewer nodes, or all of them."
            )
        if count <= room:
            return Groups(successors.start, successors.items[:count])
        room = count


@kernel
def _spread_levels(successors: Groups, unmet: Ints, queue: Ints, level: Ints) -> None:
    """Put each member one level below its deepest predecessor. Those on or behind a cycle keep `unmet` above 0."""
    head = tail = 0
    for member in range(len(unmet)):
        if unmet[member] == 0:
            queue[tail] = member
            tail = tail + 1
    while head < tail:
        member = queue[head]
        head = head + 1
        for row in range(successors.start[member], successors.start[member + 1]):
            successor = successors.items[row]
            level[successor] = max(level[successor], level[member] + 1)
            unmet[successor] -= 1
            if unmet[successor] == 0:
                queue[tail] = successor
                tail = tail + 1


def levels_of(successors: Groups) -> Ints:
    """Return each member's longest distance from a source; NONE on or behind a cycle."""
    count = len(successors.start) - 1
    unmet = ints(np.bincount(successors.items, minlength=count))
    level = filled(count, 0)
    _spread_levels(successors, unmet, filled(count), level)
    return ints(np.where(unmet > 0, NONE, level))


class _Matching(NamedTuple):
    choice: Ints
    """The successor that a member has chosen to follow it."""
    owner: Ints
    """The member that has chosen this one."""
    depth: Ints
    trail: Ints
    """The queue of the breadth-first search, then the stack of the depth-first one."""
    cursor: Ints


@inner_kernel
def _layer(first: int, end: int, successors: Groups, matching: _Matching) -> int:
    """Give out depths from the members without a choice. Return the first depth with a free successor, or NONE."""
    choice, owner, depth, queue, cursor = matching
    head = tail = 0
    for member in range(first, end):
        depth[member] = NONE
        cursor[member] = successors.start[member]
        if choice[member] == NONE:
            depth[member] = 0
            queue[tail] = member
            tail = tail + 1
    while head < tail:
        member = queue[head]
        head = head + 1
        for row in range(successors.start[member], successors.start[member + 1]):
            rival = owner[successors.items[row]]
            if rival == NONE:
                return depth[member]  # every member of this depth has been reached by now
            if depth[rival] == NONE:
                depth[rival] = depth[member] + 1
                queue[tail] = rival
                tail = tail + 1
    return NONE


@inner_kernel
def _augment(root: int, goal: int, successors: Groups, matching: _Matching) -> None:
    """Descend from `root` to a free successor at depth `goal`; each member on the way chooses the one it went by."""
    choice, owner, depth, stack, cursor = matching
    stack[0] = root
    top = 0
    while top >= 0:
        member = stack[top]
        if cursor[member] == successors.start[member + 1]:
            top -= 1
            continue
        rival = owner[successors.items[cursor[member]]]
        cursor[member] += 1
        if top == goal and rival == NONE:
            for height in range(top + 1):
                member = stack[height]
                choice[member] = successors.items[cursor[member] - 1]
                owner[choice[member]] = member
            return
        if top < goal and rival != NONE and depth[rival] == top + 1:
            top += 1
            stack[top] = rival
            depth[rival] = NONE  # entered, so closed for this round


@kernel
def _cover_with_paths(graph_start: Ints, successors: Groups, matching: _Matching, path: Ints) -> None:
    """Match each graph's members to successors by Hopcroft-Karp, and number the chains of choices by their heads."""
    for graph in range(len(graph_start) - 1):
        first, end = graph_start[graph], graph_start[graph + 1]
        goal = _layer(first, end, successors, matching)
        while goal != NONE:
            for root in range(first, end):
                if matching.depth[root] == 0:
                    _augment(root, goal, successors, matching)
            goal = _layer(first, end, successors, matching)
    count = 0
    for head in range(len(path)):
        if matching.owner[head] == NONE:
            member = head
            while member != NONE:
                path[member] = count
                member = matching.choice[member]
            count += 1


def paths_of(successors: Groups, graph_start: Ints) -> Ints:
    """Return each member's path. Of the many smallest covers by paths, this is the one that GE finds."""
    count = len(successors.start) - 1
    path = filled(count)
    _cover_with_paths(graph_start, successors, _Matching(*(filled(count) for _ in _Matching._fields)), path)
    return path
