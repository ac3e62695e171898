"""The kernels that merge clusters, for engine partitions, dynamic-shape frames and merges by hand.

GE's results depend on the order of each cluster's neighbour lists and on exact reachability. Kept literally, both
cost quadratic time. Three devices keep them near-linear; docs/architecture.md explains them at length.

- Of two merging clusters, the one with fewer links is rewired into the other. Lists are unordered; each entry has
  a sort key, and one stamp on a cluster sends its entry to the end of all its neighbours' lists.
- Levels never fall along a link, which bounds a search that runs from both ends and stops when either side ends.
- A precomputed tree of longest paths proves most long detours at once.
"""

from typing import Annotated, NamedTuple

import numpy as np

from toolkit.graph.arrays import NONE, Bools, Ints, record
from toolkit.jit import Longs, Table, inner_kernel, kernel
from toolkit.schedule.rules import PartitionRule

SUCCESSORS, PREDECESSORS = 0, 1
DATA, NET_OUTPUT, INPUT, STAGE, STATIC, DYNAMIC = range(6)
MERGE, SAFE_MERGE, PATH_MERGE, DRY_RUN = range(4)
_CLOCK, FLOOR, _MEETING_LEVEL, _ENDED_SIDE, _SEARCH, LINKS_FOLLOWED = range(6)
_LOW_BITS = 2**32 - 1


def _record(fields: str) -> np.dtype[np.void]:
    return record(**dict.fromkeys(fields.split(), np.int32))


# A cluster lives in the row of one of its nodes; `merged_into` leads there from the others. `leader` is the node
# that absorbed the rest, and heads the chain of members. `first` and `last` are the extreme positions, and
# `feeder` is a late predecessor from outside. The last three stay those of the row's own node: its interval in the
# tree of longest paths, and the node with the largest subtree that it reaches.
CLUSTER = _record(
    "merged_into leader last_member next_member members kind first last level moved_at feeder "
    "tree_start tree_size trunk"
)
# Row 2c + side is the list of cluster c's successors or predecessors.
LIST = _record("head length seen_in traced traced_in")
# Rows 2e and 2e + 1 are link e, as an entry of its source's and of its target's list.
ENTRY = _record("owner next previous key keyed_at next_in_bucket next_traced")
# One side of a search: its next entry, the place in its queue whose list that is in, and the length of the queue.
CURSOR = _record("entry reading queued")
Clusters = Annotated[np.recarray, CLUSTER]


class State(NamedTuple):
    clusters: Clusters
    lists: Annotated[np.recarray, LIST]
    entries: Annotated[np.recarray, ENTRY]
    buckets: Ints
    """A chained hash table of the links, by their two clusters."""
    queues: Table[Ints]
    """Per side, the clusters that a search has reached."""
    cursors: Annotated[np.recarray, CURSOR]
    sorted_items: Table[Longs]
    """Two rows of scratch space, for a key in the high bits and an item in the low."""
    counters: Longs


@inner_kernel
def _find(state: State, node: int) -> int:
    clusters = state.clusters
    while clusters[node].merged_into != node:
        clusters[node].merged_into = clusters[clusters[node].merged_into].merged_into
        node = clusters[node].merged_into
    return node


@inner_kernel
def _tick(state: State) -> int:
    state.counters[_CLOCK] += 1
    return state.counters[_CLOCK]


@inner_kernel
def _sort(items: Longs, count: int) -> None:
    """Shell sort: the lists are nearly always tiny, and numba's own sort allocates and takes seconds to compile."""
    gap = count
    while gap > 1:
        gap = gap // 3 + 1
        for position in range(gap, count):
            item = items[position]
            hole = position
            while hole >= gap and items[hole - gap] > item:
                items[hole] = items[hole - gap]
                hole -= gap
            items[hole] = item


@inner_kernel
def _bucket(state: State, source: int, target: int) -> int:
    """Links that lie close together get buckets that do too, so that a sweep finds them in the processor's cache."""
    spread = (np.int64(target - source) >> 3) * 40501
    return (spread + source + target) & (len(state.buckets) - 1)  # type: ignore[return-value]


@inner_kernel
def _link_between(state: State, cluster: int, side: int, neighbour: int) -> int:
    """Return the entry for `neighbour` in a list of `cluster`, or NONE."""
    source, target = (cluster, neighbour) if side == SUCCESSORS else (neighbour, cluster)
    entry = state.buckets[_bucket(state, source, target)]
    while entry != NONE and (state.entries[entry].owner != source or state.entries[entry + 1].owner != target):
        entry = state.entries[entry].next_in_bucket
    return NONE if entry == NONE else entry + side


@inner_kernel
def _list_entry(state: State, entry: int) -> None:
    entries = state.entries
    owners_list = state.lists[2 * entries[entry].owner + (entry & 1)]
    entries[entry].next = owners_list.head
    entries[entry].previous = NONE
    if owners_list.head != NONE:
        entries[owners_list.head].previous = entry
    owners_list.head = entry
    owners_list.length += 1


@inner_kernel
def _unlist_entry(state: State, entry: int) -> None:
    entries = state.entries
    owners_list = state.lists[2 * entries[entry].owner + (entry & 1)]
    before, after = entries[entry].previous, entries[entry].next
    if before == NONE:
        owners_list.head = after
    else:
        entries[before].next = after
    if after != NONE:
        entries[after].previous = before
    owners_list.length -= 1


@inner_kernel
def _hash_link(state: State, entry: int) -> None:
    """Enter the link of this entry in the hash table. Its two owners must be set."""
    entries = state.entries
    outward = entry & ~1
    bucket = _bucket(state, entries[outward].owner, entries[outward + 1].owner)
    entries[outward].next_in_bucket = state.buckets[bucket]
    state.buckets[bucket] = outward


@inner_kernel
def _unhash_link(state: State, entry: int) -> None:
    entries = state.entries
    outward = entry & ~1
    bucket = _bucket(state, entries[outward].owner, entries[outward + 1].owner)
    earlier = state.buckets[bucket]
    if earlier == outward:
        state.buckets[bucket] = entries[outward].next_in_bucket
        return
    while entries[earlier].next_in_bucket != outward:
        earlier = entries[earlier].next_in_bucket
    entries[earlier].next_in_bucket = entries[outward].next_in_bucket


@inner_kernel
def _remove_link(state: State, entry: int) -> None:
    _unlist_entry(state, entry)
    _unlist_entry(state, entry ^ 1)
    _unhash_link(state, entry)


@inner_kernel
def _key(state: State, entry: int) -> int:
    """An entry's place in its list: the time at which its neighbour was last absorbed, unless it was keyed since."""
    moved_at = state.clusters[state.entries[entry ^ 1].owner].moved_at
    return moved_at if moved_at > state.entries[entry].keyed_at else state.entries[entry].key


@inner_kernel
def _list_in_order(state: State, cluster: int, side: int, items: Longs) -> int:
    entry = state.lists[2 * cluster + side].head
    count = 0
    while entry != NONE:
        items[count] = (np.int64(_key(state, entry)) << 32) | entry
        entry = state.entries[entry].next
        count = count + 1
    _sort(items, count)
    return count


@inner_kernel
def _rewire(state: State, gone: int, kept: int, side: int, gone_absorbs: bool) -> None:
    """Move one list of `gone` to `kept`. The absorber's entries come first, and it keeps its place with neighbours."""
    entries = state.entries
    items = state.sorted_items[0]
    count = _list_in_order(state, gone, side, items)
    for position in range(count):
        entry = items[count - 1 - position if gone_absorbs else position] & _LOW_BITS
        twin = _link_between(state, kept, side, entries[entry ^ 1].owner)
        if twin != NONE:
            _remove_link(state, twin if gone_absorbs else entry)
            if not gone_absorbs:
                continue
        _unlist_entry(state, entry)
        _unhash_link(state, entry)
        now = _tick(state)
        entries[entry].key = -now if gone_absorbs else now
        entries[entry ^ 1].key = _key(state, entry ^ 1) if gone_absorbs else now
        entries[entry].keyed_at = entries[entry ^ 1].keyed_at = now
        entries[entry].owner = kept
        _list_entry(state, entry)
        _hash_link(state, entry)


@inner_kernel
def _absorb(state: State, absorber: int, other: int) -> int:
    """Merge two clusters, and return the row in which the result lives."""
    clusters = state.clusters
    lists = state.lists
    extra_links = 0
    for side in range(2):
        entry = _link_between(state, absorber, side, other)
        if entry != NONE:
            _remove_link(state, entry)
        extra_links += lists[2 * absorber + side].length - lists[2 * other + side].length
    kept, gone = (absorber, other) if extra_links >= 0 else (other, absorber)
    clusters[other].moved_at = _tick(state) if kept == other else clusters[other].moved_at
    for side in range(2):
        _rewire(state, gone, kept, side, gone == absorber)

    one, two, both = clusters[absorber], clusters[other], clusters[kept]
    clusters[one.last_member].next_member = two.leader
    both.leader = one.leader
    both.last_member = two.last_member
    both.kind = one.kind
    both.members = one.members + two.members
    both.first = min(one.first, two.first)
    both.last = max(one.last, two.last)
    both.level = state.counters[_MEETING_LEVEL]
    clusters[gone].merged_into = kept
    late, early = max(one.feeder, two.feeder), min(one.feeder, two.feeder)
    both.feeder = early if late != NONE and _find(state, late) == kept else late
    return kept


@inner_kernel
def _level(state: State, cluster: int) -> int:
    return max(state.clusters[cluster].level, state.counters[FLOOR])


@inner_kernel
def _start_side(state: State, side: int, end: int) -> None:
    state.queues[side, 0] = end
    cursor = state.cursors[side]
    cursor.entry = state.lists[2 * end + side].head
    cursor.reading = 0
    cursor.queued = 1


@inner_kernel
def _follow_next_link(state: State, side: int) -> int:
    """Return the cluster behind this side's next link, or NONE once it has read the lists of its whole queue."""
    cursor = state.cursors[side]
    while cursor.entry == NONE:
        if cursor.reading + 1 == cursor.queued:
            return NONE
        cursor.reading += 1
        cursor.entry = state.lists[2 * state.queues[side, cursor.reading] + side].head
    entry = cursor.entry
    cursor.entry = state.entries[entry].next
    state.counters[LINKS_FOLLOWED] += 1
    return state.entries[entry ^ 1].owner


@inner_kernel
def _enqueue_once(state: State, side: int, cluster: int, search: int) -> None:
    own_list = state.lists[2 * cluster + side]
    if own_list.seen_in != search:
        own_list.seen_in = search
        state.queues[side, state.cursors[side].queued] = cluster
        state.cursors[side].queued += 1


@inner_kernel
def _has_detour(state: State, upper: int, lower: int, find_all: bool) -> bool:
    """Tell whether a path from `upper` to `lower` passes through a third cluster.

    One side searches forwards from `upper`, the other backwards from `lower`, one link each in turn. Unless a detour
    ends the search early, one side runs out, and its queue then holds all that it can reach within the two levels.
    """
    search = state.counters[_SEARCH] = _tick(state)
    lowest_level = _level(state, upper)
    highest_level = _level(state, lower)
    _start_side(state, SUCCESSORS, upper)
    _start_side(state, PREDECESSORS, lower)
    has_detour = False
    side = PREDECESSORS
    while True:
        other_side = 1 - side
        reached = _follow_next_link(state, side)
        if reached == NONE:
            state.counters[_ENDED_SIDE] = side
            return has_detour
        if reached == state.queues[other_side, 0]:
            is_direct_link = state.cursors[side].reading == 0
            has_detour |= not is_direct_link
        elif reached != state.queues[side, 0] and lowest_level <= _level(state, reached) <= highest_level:
            sides_meet = state.lists[2 * reached + other_side].seen_in == search
            has_detour |= sides_meet
            _enqueue_once(state, side, reached, search)
        if has_detour and not find_all:
            return True
        side = other_side


@inner_kernel
def _make_room(state: State) -> None:
    """After a search has run out, move that side's clusters past the level of the other end, where the two meet."""
    counters = state.counters
    side = counters[_ENDED_SIDE]
    meeting = counters[_MEETING_LEVEL] = _level(state, state.queues[1 - side, 0])
    # Ties widen later searches, but the members of a cycle can only share a level.
    shift = 0 if counters[FLOOR] >= 0 else 1 - 2 * side
    for position in range(1, state.cursors[side].queued):
        state.clusters[state.queues[side, position]].level = meeting + shift


@inner_kernel
def _has_known_detour(state: State, upper: int, lower: int) -> bool:
    """Tell whether the tree of longest paths leads from `upper` to a third cluster that feeds `lower`."""
    clusters = state.clusters
    feeder = state.clusters[lower].feeder
    if feeder == NONE or _find(state, feeder) == upper or _find(state, feeder) == lower:
        return False
    if state.counters[FLOOR] >= 0 and feeder > clusters[lower].first:
        return False  # with cycles about, the way there might pass through `lower` itself
    last = clusters[upper].last
    for ancestor in (last, clusters[last].trunk):
        if 0 <= clusters[feeder].tree_start - clusters[ancestor].tree_start < clusters[ancestor].tree_size:
            return True
    return False


@inner_kernel
def _is_safe(state: State, upper: int, lower: int) -> bool:
    """Tell whether a cluster and its successor have no detour between them, and if so prepare their merge."""
    if state.lists[2 * lower + PREDECESSORS].length == 1:
        state.counters[_MEETING_LEVEL] = _level(state, upper)
        return True
    if _has_known_detour(state, upper, lower) or _has_detour(state, upper, lower, False):
        return False
    _make_room(state)
    return True


@inner_kernel
def _trace(state: State, side: int) -> int:
    """List, in `queues[side]`, what that side's end reaches over traced links, breadth first and in list order.

    Going backwards, keep only what the forward trace has reached: the clusters on the paths.
    """
    entries = state.entries
    lists = state.lists
    items = state.sorted_items[0]
    search = state.counters[_SEARCH]
    queue = state.queues[side]
    reading = 0
    queued = 1
    while reading < queued:
        own = lists[2 * queue[reading] + side]
        entry = own.traced if own.traced_in == search else NONE
        count = 0
        reading = reading + 1
        while entry != NONE:
            items[count] = (np.int64(_key(state, entry)) << 32) | entry
            entry = entries[entry].next_traced
            count = count + 1
        _sort(items, count)
        for position in range(count):
            reached = entries[(items[position] & _LOW_BITS) ^ 1].owner
            is_new = reached != state.queues[1 - side, 0] and lists[2 * reached + side].seen_in != -search
            if is_new and (side == SUCCESSORS or lists[2 * reached].seen_in == -search):
                lists[2 * reached + side].seen_in = -search
                queue[queued] = reached
                queued += 1
    return queued - 1


@inner_kernel
def _clusters_between(state: State, absorber: int, other: int) -> int:
    """Prepare the merge of any two clusters. Count those between them, which `queues[PREDECESSORS, 1:]` lists."""
    entries = state.entries
    lists = state.lists
    queues = state.queues
    counters = state.counters
    upper, lower = (other, absorber) if _level(state, other) <= _level(state, absorber) else (absorber, other)
    has_detour = _has_detour(state, upper, lower, True)
    if (
        not has_detour
        and _level(state, upper) == _level(state, lower)
        and _link_between(state, upper, 0, lower) == NONE
    ):
        has_detour = _has_detour(state, lower, upper, True)
    _make_room(state)
    state.clusters[absorber].level = state.clusters[other].level = counters[_MEETING_LEVEL]
    if not has_detour:
        return 0
    # Only the links that the search has paid for are followed again, so they are chained up in both directions.
    side = counters[_ENDED_SIDE]
    search = counters[_SEARCH]
    for position in range(state.cursors[side].queued):
        entry = lists[2 * queues[side, position] + side].head
        while entry != NONE:
            reached = entries[entry ^ 1].owner
            if reached == queues[1 - side, 0] or lists[2 * reached + side].seen_in == search:
                for end in (np.int64(entry), np.int64(entry ^ 1)):
                    own = lists[2 * entries[end].owner + end % 2]
                    entries[end].next_traced = own.traced if own.traced_in == search else NONE
                    own.traced = end
                    own.traced_in = search
            entry = entries[entry].next
    _trace(state, SUCCESSORS)
    between = _trace(state, PREDECESSORS)
    for position in range(1, between + 1):
        state.clusters[queues[PREDECESSORS, position]].level = counters[_MEETING_LEVEL]
    return between


@inner_kernel
def _absorb_paths(state: State, absorber: int, other: int, between: int) -> bool:
    """Absorb `other` and the clusters between, unless one is a stage. A dynamic one makes the result dynamic."""
    clusters = state.clusters
    path = state.queues[PREDECESSORS]
    path[0] = other
    for position in range(between + 1):
        if clusters[path[position]].kind == STAGE:
            return False
    for position in range(between + 1):
        if clusters[path[position]].kind == DYNAMIC:
            clusters[absorber].kind = DYNAMIC
        absorber = _absorb(state, absorber, path[position])
    return True


@kernel
def link_up(state: State, kinds: Ints, src: Ints, dst: Ints) -> None:
    """Make a cluster of each node, and link them. Lists take the order of the edges; repeats are dropped."""
    for node in range(len(kinds)):
        own = state.clusters[node]
        own.merged_into = own.leader = own.last_member = own.first = own.last = own.level = own.trunk = node
        own.next_member = own.moved_at = own.feeder = NONE
        own.members = own.tree_size = 1
        own.kind = kinds[node]
    for row in range(len(state.lists)):
        empty = state.lists[row]
        empty.head = empty.traced = empty.traced_in = NONE
        empty.length = empty.seen_in = 0
    for link in range(len(src)):
        if _link_between(state, src[link], SUCCESSORS, dst[link]) == NONE:
            outward, inward = state.entries[2 * link], state.entries[2 * link + 1]
            outward.owner = src[link]
            inward.owner = dst[link]
            outward.key = inward.key = outward.keyed_at = inward.keyed_at = _tick(state)
            _list_entry(state, 2 * link)
            _list_entry(state, 2 * link + 1)
            _hash_link(state, 2 * link)


@kernel
def merge_by_engine(state: State, kind: Ints, user_label: Ints, rule: Ints, cause: Ints) -> None:
    """Visit the nodes by position, and try each one's predecessors, those with the fewest successors first.

    Equal user labels merge whatever else holds. Otherwise two clusters merge if they have the same `kind`, which
    stands for engine and stream label, and no detour. A cluster has the kind and label of its earliest node.
    """
    clusters = state.clusters
    items = state.sorted_items[1]
    counters = state.counters
    for node in range(len(kind)):
        entry = state.lists[2 * node + PREDECESSORS].head
        count = 0
        while entry != NONE:
            upper = state.entries[entry ^ 1].owner
            items[count] = (np.int64(state.lists[2 * upper].length) << 32) | clusters[upper].first
            entry = state.entries[entry].next
            count = count + 1
        _sort(items, count)
        for position in range(count):
            theirs = items[position] & _LOW_BITS
            upper, lower = _find(state, theirs), _find(state, node)
            ours = clusters[lower].first
            if user_label[ours] != NONE and user_label[ours] == user_label[theirs]:
                # With other predecessors this may close a cycle: no level below the two says anything then.
                if count > 1 or not _is_safe(state, upper, lower):
                    counters[FLOOR] = counters[_MEETING_LEVEL] = max(_level(state, upper), _level(state, lower), 0)
                outcome = PartitionRule.SAME_USER_LABEL.value
            elif kind[ours] != kind[theirs]:
                continue
            elif _is_safe(state, upper, lower):
                outcome = PartitionRule.SAME_ENGINE.value
            else:
                outcome = PartitionRule.WOULD_CYCLE.value
            if outcome > rule[node]:
                rule[node] = outcome
                cause[node] = theirs
            if outcome != PartitionRule.WOULD_CYCLE.value:
                _absorb(state, lower, upper)


@kernel
def merge_by_shape(state: State, ranked: Ints, kind: int, along_paths: bool, is_reference: Bools) -> None:
    """Visit the clusters of one kind in rank order; each absorbs its predecessors of that kind, in list order.

    It takes a predecessor with all that lies between them, or else only if nothing does. In the static sweep, a
    lone reference to a variable is itself absorbed by its only predecessor.
    """
    clusters = state.clusters
    items = state.sorted_items[1]
    for node in ranked:
        lower = _find(state, node)
        if clusters[lower].kind != kind:
            continue
        count = _list_in_order(state, lower, PREDECESSORS, items)
        for position in range(count):
            items[position] = state.entries[(items[position] & _LOW_BITS) ^ 1].owner
        refers = kind == STATIC and is_reference[node] and clusters[lower].members == 1 and count == 1
        for position in range(count):
            upper, lower = _find(state, items[position]), _find(state, node)
            if refers:
                if clusters[upper].kind in (INPUT, STATIC, DYNAMIC) and _is_safe(state, upper, lower):
                    _absorb(state, upper, lower)
            elif upper != lower and clusters[upper].kind == kind:
                if _is_safe(state, upper, lower):
                    _absorb(state, lower, upper)
                elif along_paths:
                    _absorb_paths(state, lower, upper, _clusters_between(state, lower, upper))


@kernel
def merge_pairs(state: State, absorbers: Ints, others: Ints, how: int, between: Ints) -> None:
    """Let the cluster of each absorber take that of the other node, and count the clusters that lay between.

    MERGE does not look for any. SAFE_MERGE gives up if there are some, PATH_MERGE takes them too, and DRY_RUN only
    counts. The count is NONE where the two are one cluster already, or a stage would be absorbed.
    """
    for pair in range(len(absorbers)):
        absorber = _find(state, absorbers[pair])
        other = _find(state, others[pair])
        between[pair] = NONE
        if absorber == other or state.clusters[other].kind == STAGE:
            continue
        state.counters[_MEETING_LEVEL] = min(_level(state, absorber), _level(state, other))
        between[pair] = 0 if how == MERGE else _clusters_between(state, absorber, other)
        if how == PATH_MERGE:
            between[pair] = between[pair] if _absorb_paths(state, absorber, other, between[pair]) else NONE
        elif how != DRY_RUN and between[pair] == 0:
            _absorb(state, absorber, other)


@kernel
def rank_clusters(state: State, waiting: Ints, ranked: Ints) -> int:
    """List the clusters by Kahn's algorithm with one queue, and count them. Those on or after a cycle are left out."""
    queued = 0
    for node in range(len(waiting)):
        cluster = _find(state, node)
        if state.clusters[cluster].first == node:
            waiting[cluster] = state.lists[2 * cluster + PREDECESSORS].length
            if waiting[cluster] == 0:
                ranked[queued] = cluster
                queued += 1
    items = state.sorted_items[0]
    done = 0
    while done < queued:
        for position in range(_list_in_order(state, ranked[done], SUCCESSORS, items)):
            successor = state.entries[(items[position] & _LOW_BITS) ^ 1].owner
            waiting[successor] -= 1
            if waiting[successor] == 0:
                ranked[queued] = successor
                queued += 1
        done += 1
    return queued


@kernel
def list_neighbours(state: State, owners: Ints, side: int, neighbours: Ints) -> None:
    """Write out one list of each of these clusters, in order."""
    written = 0
    for cluster in owners:
        for position in range(_list_in_order(state, cluster, side, state.sorted_items[0])):
            neighbours[written] = state.entries[(state.sorted_items[0, position] & _LOW_BITS) ^ 1].owner
            written += 1
