"""Which of a call's options change nothing. The stages that read one are run again without it, and compared."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np

from toolkit.errors import ToolkitError
from toolkit.graph.arrays import sort_order
from toolkit.graph.column import Column
from toolkit.graph.data import Nodes
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.settings import Settings
from toolkit.pipeline.framework.stage import StageCache, StageRun
from toolkit.schedule.data import Decisions


def _same_columns(one: Column, other: Column) -> bool:
    if one.values is other.values or one.values.tolist() == other.values.tolist():
        return np.array_equal(one.codes, other.codes)
    return np.array_equal(one.present, other.present) and one.decode().tolist() == other.decode().tolist()


def _same_nodes(one: Nodes, other: Nodes) -> bool:
    """An attribute that no node has may still have a column."""
    columns = [field.name for field in fields(one) if field.name != "attrs"]
    columns.sort(key=lambda name: isinstance(getattr(one, name), Column))  # plain arrays compare fastest
    if not all(_same(getattr(one, name), getattr(other, name)) for name in columns):
        return False
    return all(_same(one.attr(name), other.attr(name)) for name in one.attrs.keys() | other.attrs.keys())


def _same(one: Any, other: Any) -> bool:
    """Compare two builds, or parts of them, by all that they decide. Their reasons do not count."""
    if one is other or isinstance(one, Decisions):
        return True
    if isinstance(one, Column) and isinstance(other, Column):
        return _same_columns(one, other)
    if type(one) is not type(other):
        return False
    if isinstance(one, np.ndarray):
        return np.array_equal(one, other, equal_nan=one.dtype.kind == "f")
    if isinstance(one, Nodes):
        return _same_nodes(one, other)
    if is_dataclass(one):
        return all(
            _same(getattr(one, field.name), getattr(other, field.name)) for field in fields(one) if field.compare
        )
    if isinstance(one, tuple):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other)


def _differ_only_in_link_order(one: Build, other: Build) -> bool:
    """The order of a port's consumers shows only in a later sort, or in the ids of events."""
    first, second = (edges.take(sort_order(*edges)) for edges in (one.graph.edges, other.graph.edges))
    return _same(first, second) and _same(replace(one, graph=replace(one.graph, edges=other.graph.edges)), other)


class IdleOptions:
    """``name in idle`` tells whether the call would give the same plan without that option. It works on demand."""

    def __init__(
        self, runs: Sequence[StageRun], settings: Settings, cache: StageCache, trials: Mapping[str, StageCache]
    ) -> None:
        """`trials` has a cache per option, so that these runs push no real plan's stages out of `cache`."""
        self._runs = runs
        self._settings = settings
        self._cache = cache
        self._trials = trials
        self._is_idle: dict[str, bool] = {}

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str) or name not in self._settings.given:
            return False
        if name not in self._is_idle:
            try:
                self._is_idle[name] = self._plans_alike_without(name)
            except ToolkitError:  # without the option, there is no plan
                self._is_idle[name] = False
        return self._is_idle[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return frozenset, ([name for name in self._settings.given if name in self],)

    def _plans_alike_without(self, name: str) -> bool:
        settings = self._settings.without(name)
        build = self._runs[0].before
        for real in self._runs:
            if real.holds_for(build, settings):
                build = real.after
                continue
            if real.called_user_code and name != "stream_passes":
                return False  # unknown: a note must not call the user's pass a second time
            trial = self._cache.find(real.stage, build, settings) or self._trials[name].run(real.stage, build, settings)
            if _same(trial.after, real.after):
                build = real.after
            elif real.stage.is_provisional or _differ_only_in_link_order(trial.after, real.after):
                build = trial.after
            else:
                return False
        return True
