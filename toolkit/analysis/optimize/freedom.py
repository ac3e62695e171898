"""Which streams each node may take, and the labels that say a choice.

The search numbers its streams across all models. An *open* stream has a label; a *closed* one holds only nodes that
cannot be labelled and is GE's to make. Each model's open streams start with the user's labels.

The calls of static frames are made too late to be labelled, so they keep the AI Core's stream alive in the dynamic
part. That stream is put to use as a *bare* stream, which AI Core operators join by having no label.
"""

import numpy as np

from toolkit.analysis.compare.pairing import counterparts
from toolkit.analysis.optimize.baselines import Bench, Candidate
from toolkit.analysis.optimize.groups import groups
from toolkit.analysis.optimize.labelling import as_option, can_be_labelled, label_leaders, own_label
from toolkit.analysis.optimize.pieces import Choices
from toolkit.analysis.optimize.state import MAX_STREAMS
from toolkit.graph import engines
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    arange,
    filled,
    first_by,
    ints,
    last_by,
    lookup,
    mask_of,
    offsets,
    rank_in_run,
    rows,
    run_starts,
    sorted_classes,
)
from toolkit.graph.attributes import USER_LABEL
from toolkit.graph.column import Column, objects
from toolkit.pipeline.streams.dynamic import forced_to_main
from toolkit.schedule.data import Schedule


def _rank_within(owner: Array, key: Array, owner_count: int) -> tuple[Ints, Ints]:
    """Return the rank of each row's key among those of its owner, and the number of keys of each owner."""
    of_row, first = sorted_classes(owner, key)
    return rank_in_run(run_starts(owner[first]))[of_row], ints(np.bincount(owner[first], minlength=owner_count))


class Freedom:
    """The freedom that labels have in a plan, within `room` streams for each model."""

    width: Ints
    """Per model, its open streams."""

    def __init__(self, bench: Bench, default: Candidate, given: Schedule, pinned: Bools, room: Ints) -> None:
        self.default = default
        self._schedule = default.schedule
        model = default.schedule.model
        count = default.schedule.streams.count
        self.is_open = can_be_labelled(default.schedule)
        self._start_narrow()
        # What the fewest labels leave of the room shows how many more there can be.
        ge_stream, used = self._narrow_streams(bench)
        self.fewest = np.minimum(used, count)
        self._default_fits = count <= room
        self.width = ints(np.maximum(self.width, np.minimum(self.width + room - used, MAX_STREAMS)) * (self.width > 0))
        left_alone = self._default_fits & ((used > room) | (self.width < 2))
        self.width[left_alone] = 0
        self.is_open &= ~left_alone[model]
        self._pin(given, pinned)
        self.choices = self._choices(np.where(left_alone[model], default.schedule.streams.of_node, ge_stream))
        self.leader = self._leaders()
        """Per task, the task whose stream it gets: a conversion has the label of its reader."""

    def _leaders(self) -> Ints:
        tasks = self.default.run.tasks
        own = arange(len(tasks.node))
        leading_node = self._schedule.derived(label_leaders)[tasks.node]
        can_move = self.is_open[tasks.node] & ~tasks.is_join
        last = last_by(leading_node[can_move], own[can_move], len(self.is_open))
        return ints(np.where(can_move, last[leading_node], own))

    @property
    def _first(self) -> Ints:
        """Each model's first stream, and then the first closed one."""
        return offsets(self.width)

    def _models_of(self, nodes: Bools) -> Bools:
        return mask_of(self._schedule.model[nodes], len(self._schedule.model_of_graph))

    def _start_narrow(self) -> None:
        """Give each model the fewest streams that hold its open nodes."""
        schedule = self._schedule
        graph = self._schedule.graph
        by_user = self.is_open & schedule.user_label.present
        engine = graph.nodes.engine
        unlabelled = schedule.is_dynamic & ~schedule.label.present & ~graph.is_input
        is_bare = (unlabelled & ~self.is_open).any() and (
            unlabelled & self.is_open & engine.equals(engines.AICORE)
        ).any()
        self._bare = ints(self._models_of(unlabelled) & is_bare)
        """Per model, 1 if its first stream is bare."""
        self._may_be_bare = unlabelled & is_bare & engine.isin({engines.AICORE, engines.GE_LOCAL, engines.HOST_CPU})
        owner = schedule.model[by_user]
        rank, self._user_count = _rank_within(owner, schedule.user_label.codes[by_user], len(self._bare))
        self._user_rank = filled(len(graph))
        self._user_rank[by_user] = self._bare[owner] + rank
        self._lowest_rank = self._bare[schedule.model] * ~self._may_be_bare
        self.width = self._bare + np.maximum(self._user_count, self._models_of(self.is_open & ~self._may_be_bare))

    def _options(self, stream: Ints) -> dict[str, object]:
        """Return the options that put each node on its stream. The user's patterns stay as they were written."""
        given = self.default.given
        schedule = self._schedule
        first = self._first
        owner = np.repeat(arange(len(self.width)), self.width)
        rank = rank_in_run(run_starts(owner))
        own = objects([own_label(number) for number in range(self.width.max(initial=0))])
        by_user = rows(self.is_open & (self._user_rank != NONE))
        texts = Column(np.where(rank < self._bare[owner], NONE, rank), own).assigned(
            first[schedule.model[by_user]] + self._user_rank[by_user], schedule.graph.attr(USER_LABEL).take(by_user)
        )
        stream = stream[schedule.derived(label_leaders)]
        added = as_option(schedule, texts.take(np.where(self._user_rank == NONE, stream, NONE)))
        return {**given, "labels": {**given.get("labels", {}), **added}}

    def _narrow_streams(self, bench: Bench) -> tuple[Ints, Ints]:
        """Return each node's stream, and each model's count of them, with the fewest streams."""
        schedule = self._schedule
        rank = ints(np.maximum(self._user_rank, self._lowest_rank))
        is_ruled_by_ge = ~self.is_open & (schedule.streams.of_node != NONE) & ~schedule.graph.is_input
        if not is_ruled_by_ge.any() and not len(schedule.streams.attached_node):
            return rank, ints(self.width)
        stream = ints(np.where(self.is_open, self._first[schedule.model] + rank, NONE))
        narrow = bench.planner.plan(self._options(stream))
        # Labels can change the order of the nodes, and only one of the two plans may have some StreamActive.
        twin = counterparts(schedule, narrow)
        has_other_nodes = len(narrow.graph) != len(twin) or (twin == NONE).any()
        return schedule.streams.of_node if has_other_nodes else narrow.streams.of_node[twin], narrow.streams.count

    def _anchored(self) -> Bools:
        """Mark the open nodes that own subgraphs or attached streams, or that GE forces to stream 0."""
        schedule = self._schedule
        anchored = schedule.graph.has_subgraphs | mask_of(schedule.streams.attached_node, len(schedule.graph))
        return self.is_open & (anchored | (schedule.is_dynamic & forced_to_main(schedule.graph)))

    def _first_unclaimed(self, rank: Array, anchored: Bools) -> Ints:
        """Return, per model, the first rank that neither a label of the user's nor anchored work has claimed."""
        schedule = self._schedule
        holds_work = schedule.graph.has_subgraphs | (self.default.run.task_of_node != NONE)
        last_anchored = last_by(schedule.model, np.where(anchored & holds_work, rank, NONE), len(self.width))
        return np.maximum(self._bare + self._user_count, last_anchored + 1)

    def _ranks_for_groups(self, models: Ints, unclaimed: Ints) -> Ints:
        """Deal each model's labelled streams out to its groups in turn, starting with the first unclaimed one."""
        bare, width = self._bare[models], self.width[models]
        turn = unclaimed[models] - bare + rank_in_run(run_starts(models))
        return (bare + turn % np.maximum(width - bare, 1)) % width

    def _pin(self, given: Schedule, pinned: Bools) -> None:
        """Pin labelled nodes to their streams, anchored ones to the first, and each group to one stream."""
        model = self._schedule.model
        anchored = self._anchored()
        rank = np.where(anchored & (self._user_rank == NONE), self._lowest_rank, self._user_rank)
        unclaimed = self._first_unclaimed(rank, anchored)

        # A group follows a member that is pinned already, and otherwise gets a stream of its own.
        group = groups(self._schedule, given, pinned)
        members = rows(self.is_open & (group != NONE))
        group_of_member, first_member = sorted_classes(model[members], group[members])
        model_of_group = model[members[first_member]]
        rank_of_group = last_by(group_of_member, rank[members], len(first_member))
        is_loose = rank_of_group == NONE
        rank_of_group[is_loose] = self._ranks_for_groups(model_of_group[is_loose], unclaimed)
        rank[members] = np.where(rank[members] == NONE, rank_of_group[group_of_member], rank[members])

        self._pinned_stream = ints(np.where(self.is_open & (rank != NONE), self._first[model] + rank, NONE))
        past_groups = last_by(model_of_group, rank_of_group, len(self.width)) + 1
        self._alike = self._first[:-1] + np.maximum(unclaimed, past_groups)

    def _choices(self, ge_stream: Array) -> Choices:
        """A task that cannot be labelled keeps the stream that GE gives it, which may be that of an open stream."""
        model = self._schedule.model
        nodes = self.default.run.tasks.node
        first_stream = self._first
        of_node, first = sorted_classes(model, np.maximum(ge_stream, 0))
        sharer = first_by(of_node[self.is_open], rows(self.is_open), len(first))
        shared = first_stream[model[first]] + lookup(np.maximum(self._user_rank, self._lowest_rank), sharer)
        fixed = np.where(sharer == NONE, first_stream[-1] + arange(len(first)), shared)[of_node]
        stream = np.where(self.is_open, self._pinned_stream, fixed)[nodes]
        owner = model[nodes]
        is_pinned = stream != NONE
        return Choices(
            low=ints(np.where(is_pinned, stream, first_stream[owner] + self._lowest_rank[nodes])),
            alike=ints(np.where(is_pinned, stream + 1, self._alike[owner])),
            high=ints(np.where(is_pinned, stream + 1, first_stream[owner + 1])),
        )

    def nearest(self, known: Ints) -> Ints:
        """Return the allowed assignment that is most like this one, of the same tasks to any streams."""
        tasks = self.default.run.tasks
        low, _, high = self.choices
        work = np.bincount(known, tasks.ns * (high - low > 1))
        heaviest_first = np.argsort(np.argsort(-work, kind="stable"))[known]
        rank, _ = _rank_within(self.default.schedule.model[tasks.node], heaviest_first, len(self.width))
        return ints(np.clip((high - 1 - rank % (high - low))[self.leader], low, high - 1))

    def _gains_nothing(self, stream: Ints) -> Bools:
        """Mark the models that run in series both here and by default."""
        run = self.default.run
        model = self.default.schedule.model
        owner = model[run.tasks.node[run.working]]
        counts = (_rank_within(owner, each[run.working], len(self.width))[1] for each in (stream, run.stream))
        return self._default_fits & (np.maximum(*counts) <= 1)

    def options_for(self, stream: Ints) -> dict[str, object]:
        """Return the options that give each task this stream."""
        tasks, model = self.default.run.tasks, self.default.schedule.model
        is_open = self.is_open & ~self._gains_nothing(stream)[model]
        on_stream = rows(~tasks.is_join)
        of_node = self._pinned_stream.copy()
        of_node[tasks.node[on_stream]] = stream[on_stream]
        leading = on_stream[self.leader[on_stream] == on_stream]
        of_node[self.default.schedule.derived(label_leaders)[tasks.node[leading]]] = stream[leading]
        of_node[~is_open] = NONE
        # The rest, and those that a bare stream cannot hold, take a label that is in use anyway.
        least = self._first[model] + self._lowest_rank
        placed = rows(of_node >= (self._first[:-1] + self._bare)[model])
        in_use = np.maximum(first_by(model[placed], of_node[placed], len(self.width))[model], least)
        return self._options(ints(np.where(is_open & (of_node < least), in_use, of_node)))
