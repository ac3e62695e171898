"""A profile laid over a graph: each node's measured cost, and one measured step."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from toolkit.analysis.costs.device import LONGEST_US, nanoseconds
from toolkit.analysis.costs.model import Given
from toolkit.analysis.costs.profile_models import rows_of_graph
from toolkit.analysis.costs.profile_names import Owners, owners
from toolkit.analysis.costs.profile_steps import StepChoice, counted_steps, stated_steps, steps_that_count
from toolkit.errors import ProfileError
from toolkit.formats.profile.data import NO_TIME, ProfileData, Rows, is_work
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Array, Bools, Ints, arange, filled, first_by, ints, lookup, rows
from toolkit.graph.data import GraphData
from toolkit.graph.layout import outermost


class Measured(NamedTuple):
    """One step as it ran. Times are int64 nanoseconds from the step's first task; NONE for a node without a row."""

    start: Array
    finish: Array
    stream: Array
    """The runtime's stream id, which is not the plan's."""
    span_ns: int


def timed_rows(profile: ProfileData) -> Rows:
    """Return the first device's operators that have a duration, in the order in which they started."""
    tasks = profile.rows
    usable = rows(is_work(tasks) & (tasks.duration_us >= 0) & (tasks.duration_us <= LONGEST_US))
    if not len(usable):
        raise ProfileError(f"{profile.path}: it holds no operator durations. Load the op_summary CSV, or its folder.")
    usable = usable[tasks.device[usable] == tasks.device[usable[0]]]
    if (tasks.start_ns[usable] != NO_TIME).all():
        usable = usable[np.argsort(tasks.start_ns[usable], kind="stable")]
    return tasks.take(usable)


def _in_loop(graph: GraphData) -> Bools:
    is_body = lookup(graph.nodes.type.isin(optypes.WHILE), graph.graphs.parent, False)
    return (outermost(graph, is_body) != NONE)[graph.nodes.graph]


@dataclass(frozen=True, eq=False)
class Join:
    profile: ProfileData
    graph: GraphData
    steps: StepChoice
    """The steps that count; None for all."""
    rows: Rows
    """Those of this graph's model and of the steps that count, each with its step."""
    owner: Owners
    notes: tuple[str, ...]
    """What was left out of the profile, or could not be joined."""

    @classmethod
    def of(cls, profile: ProfileData, graph: GraphData, asked: StepChoice) -> Join:
        tasks = timed_rows(profile)
        is_own, model_notes = rows_of_graph(profile, graph, tasks)
        tasks = tasks.take(rows(is_own))
        tasks = tasks._replace(step=stated_steps(profile, tasks))
        owner = owners(graph, tasks)
        if (tasks.step == NONE).all():
            tasks = tasks._replace(step=counted_steps(owner, _in_loop(graph)))
        steps, step_notes = steps_that_count(profile, tasks, owner, asked)
        if steps is not None:
            kept = rows(np.isin(tasks.step, steps))
            tasks = tasks.take(kept)
            owner = owner._replace(node=owner.node[kept], part=owner.part[kept])
        return cls(profile, graph, steps, tasks, owner, (*model_notes, *step_notes, *owner.notes))

    @cached_property
    def joined(self) -> Ints:
        return rows(self.owner.node != NONE)

    @cached_property
    def costs(self) -> Given:
        """A kernel's median over its calls. In a loop, that times its calls per step."""
        count = len(self.graph)
        joined = self.joined
        tasks = self.rows
        calls = pd.DataFrame({name: getattr(tasks, name)[joined] for name in ("duration_us", "cube", "vector", "step")})
        kernels = calls.groupby([self.owner.node[joined], self.owner.part[joined]])
        typical = kernels[["duration_us", "cube", "vector"]].median()
        node = typical.index.get_level_values(0).to_numpy()
        duration = typical["duration_us"].to_numpy()
        if (in_loop := _in_loop(self.graph)[node]).any():
            duration = duration * np.where(in_loop, kernels.size() / kernels["step"].nunique(), 1)
        us = np.full(count, np.nan)
        cube = filled(count, 0)
        vector = filled(count, 0)
        us[self.owner.absorbed] = us[node] = 0
        np.add.at(us, node, duration)
        np.maximum.at(cube, node, ints(typical["cube"]))
        np.maximum.at(vector, node, ints(typical["vector"]))
        # The rows of a name that several graphs share went to the first node with that name.
        name = self.graph.nodes.name
        source = np.where(
            np.isnan(us), first_by(name.codes, arange(count), len(name.values))[name.codes], arange(count)
        )
        return Given(np.minimum(us[source], LONGEST_US), cube[source], vector[source])

    @property
    def time_share(self) -> float:
        """The share of the profile's time that went to nodes of the graph."""
        total = self.rows.duration_us.sum()
        return float(self.rows.duration_us[self.joined].sum() / total) if total else 1.0

    @cached_property
    def measured(self) -> Measured | None:
        """The step of median length among the most complete ones; None if the profile has no start times."""
        tasks = self.rows
        joined = self.joined[self.rows.start_ns[self.joined] != NO_TIME]
        if not len(joined):
            return None
        start = tasks.start_ns[joined]
        node = self.owner.node[joined]
        calls = pd.DataFrame({"start": start, "finish": start + nanoseconds(tasks.duration_us[joined]), "node": node})
        by_step = calls.groupby(tasks.step[joined])
        span = by_step["finish"].max() - by_step["start"].min()
        nodes = by_step["node"].nunique()
        span = span[10 * nodes >= 9 * nodes.max()].sort_values(kind="stable")
        step = int(span.index[(len(span) - 1) // 2])
        own = calls.assign(stream=tasks.stream[joined])[tasks.step[joined] == step]
        per_node = own.groupby("node").agg({"start": "min", "finish": "max", "stream": "first"})
        per_node[["start", "finish"]] -= own["start"].min()
        columns = per_node.reindex(range(len(self.graph)), fill_value=NONE).to_numpy(np.int64).T
        return Measured(columns[0], columns[1], columns[2], int(span[step]))
