"""The calls that look for a faster plan."""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Integral, Real
from threading import Event
from typing import Any

import pandas as pd

from toolkit.analysis.costs.pricing import Pricing
from toolkit.analysis.optimize import baselines, optimizer
from toolkit.analysis.optimize.attempt import Request
from toolkit.analysis.optimize.baselines import Bench, Candidate
from toolkit.analysis.optimize.budget import Budget
from toolkit.analysis.optimize.by_module.search import MOST_SCOPES, USUAL_SCOPES
from toolkit.analysis.optimize.sensitivity import dependence_on_preparation
from toolkit.api import timing
from toolkit.api.flow_plan import FlowPlan
from toolkit.api.graph import Graph
from toolkit.api.optimized_plan import OptimizedPlan
from toolkit.api.plan import Plan
from toolkit.api.planning import ONE_PLAN_NEEDED, plan_of_model
from toolkit.errors import OptionError, PlanError
from toolkit.files import PathLike
from toolkit.graph.arrays import NONE, Bools
from toolkit.options.values import MAX_AUTO_STREAMS
from toolkit.pipeline.patterns import hits_in_plan
from toolkit.progress import progress_bar
from toolkit.views.caveats import caveats
from toolkit.views.tables.mode_ranking import modes_left_out, ranking

_USUAL_SECONDS = 2


def _whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool) or not least <= int(value) <= most:
        bounds = f"from {least} " + ("up" if most == math.inf else f"to {most}")
        raise OptionError(f"`{name}` must be a whole number {bounds}; found {value!r:.80}.")
    return int(value)


def _most_scopes(by: Any, max_scopes: Any) -> int | None:
    """Return None for the search over single operators."""
    if not isinstance(by, str) or by not in ("operator", "module"):
        raise OptionError(f'`by` must be "operator" or "module"; found {by!r:.80}.')
    if by == "module":
        return USUAL_SCOPES if max_scopes is None else _whole("max_scopes", max_scopes, 0, MOST_SCOPES)
    if max_scopes is not None:
        raise OptionError('`max_scopes` limits the search over modules. Pass by="module" too.')
    return None


def _as_plan(plan: Plan | FlowPlan | Graph | PathLike) -> Plan:
    if isinstance(plan, FlowPlan):
        raise PlanError(ONE_PLAN_NEEDED)
    return plan if isinstance(plan, Plan) else plan_of_model(plan)


def _start(plan: Plan, pricing: Pricing, device: timing.Device | None) -> tuple[Bench, Candidate]:
    bench = Bench(plan.graph.planner, pricing, timing.as_device(device))
    return bench, bench.simulate(plan.given.given, plan.schedule)


def _pinned(plan: Plan, pin: str | Iterable[str]) -> Bools:
    patterns = list(pin) if isinstance(pin, Iterable) and not isinstance(pin, str) else [pin]
    if not all(isinstance(pattern, str) for pattern in patterns):
        raise OptionError(f"`pin` must be node names or globs; found {pin!r:.80}.")
    schedule = plan.schedule
    return hits_in_plan("pin", patterns, schedule, ~schedule.graph.is_input).winners(len(schedule.graph)) != NONE


def optimize(
    plan: Plan | Graph | PathLike,
    costs: timing.CostsLike = None,
    *,
    by: str = "operator",
    max_scopes: int | None = None,
    max_streams: int | None = None,
    max_memory: float | None = None,
    seconds: float | None = None,
    trials: int | None = None,
    seed: int = 0,
    pin: str | Iterable[str] = (),
    stop: Event | None = None,
    device: timing.Device | None = None,
    steps: timing.Steps = None,
    overrides: timing.Numbers | None = None,
    scale: timing.Numbers | None = None,
    gear: timing.GearLike = None,
    input_shapes: timing.InputShapes | None = None,
) -> OptimizedPlan:
    """Search for the grouping with the shortest simulated step, and return the plan that GE builds from its labels.

    costs, device, steps, overrides, scale, gear, input_shapes: as for `Plan.simulate`.
    by: "operator" labels single operators, for a pass. "module" finds a few `edits` to the model's source: scopes that
        are the same in every layer, one wait per layer, and the sort mode.
    max_scopes: with ``by="module"``, the most scopes; 5 by default.
    max_streams: the most logical streams that each model may have. By default 4, or as many as the graph needs.
    max_memory: the most bytes of feature map. By default there is no limit, but of the plans within 1 % of the best
        time, the one with the least memory is returned if it saves a tenth or more. ``math.inf`` turns that off.
    seconds: how long the call may take. By default 2, and with ``by="module"`` as long as that search needs. An
        interrupt ends the search and returns the best plan so far.
    trials: in place of `seconds`, how many simulations to spend. The same trials and seed give the same plan.
    pin: names or globs. If some of these nodes share a stream in the given plan, they share one in the result too.
    stop: a `threading.Event`. Setting it from another thread acts as an interrupt.

    >>> import toolkit as tk
    >>> graph = tk.Graph.from_dict({"name": "g", "nodes": [{"name": name, "type": "Relu"} for name in "abc"]})
    >>> optimize(tk.plan(graph), {"a": 10, "b": 10, "c": 20}, max_streams=2, trials=100).report.makespan_us
    20.0
    """
    max_scopes = _most_scopes(by, max_scopes)
    if seconds is None:
        seconds = _USUAL_SECONDS if max_scopes is None else math.inf
    elif not isinstance(seconds, Real) or isinstance(seconds, bool) or not 0 <= seconds < math.inf:
        raise OptionError(f"`seconds` must be a number from 0 up; found {seconds!r:.80}.")
    if not isinstance(stop, Event | None):
        raise OptionError(f"`stop` must be a threading.Event; found {stop!r:.80}.")
    budget = Budget(float(seconds), None if trials is None else _whole("trials", trials, 1), stop)
    if max_streams is not None:
        max_streams = min(_whole("max_streams", max_streams, 1), 2**20)
    is_size = isinstance(max_memory, Real) and not isinstance(max_memory, bool) and float(max_memory) > 0
    if max_memory is not None and not is_size:
        raise OptionError(f"`max_memory` must be a number of bytes above 0, or math.inf; found {max_memory!r:.80}.")
    seed = _whole("seed", seed, 0)
    with budget.running():
        plan = _as_plan(plan)
        if max_scopes is not None and isinstance(plan, OptimizedPlan):
            plan = plan.without_edits()
        request = Request(max_streams, _pinned(plan, pin), seed, max_memory, max_scopes)
        pricing = timing.as_pricing(costs, steps, overrides, scale, gear, input_shapes)
        bench, start = _start(plan, pricing, device)
        return OptimizedPlan(plan.graph, optimizer.optimize(bench, start, request, budget), pricing, bench.device)


def rank_modes(
    plan: Plan | Graph | PathLike,
    costs: timing.CostsLike = None,
    *,
    streams: int | Iterable[int] = (2, 4, 8),
    device: timing.Device | None = None,
    steps: timing.Steps = None,
    overrides: timing.Numbers | None = None,
    scale: timing.Numbers | None = None,
    gear: timing.GearLike = None,
    input_shapes: timing.InputShapes | None = None,
) -> pd.DataFrame:
    """Rank the default, `cv` and GE's three ``:N`` modes by simulated time. The first row is the one to try.

    costs, device, steps, overrides, scale, gear, input_shapes: as for `Plan.simulate`.
    streams: the values of N. The plan's other options and the user's labels apply to every row.

    >>> import toolkit as tk
    >>> graph = tk.Graph.from_dict({"name": "g", "nodes": [{"name": name, "type": "Relu"} for name in "ab"]})
    >>> rank_modes(tk.plan(graph), {"a": 100, "b": 100}).loc[0, ["mode", "makespan_us"]].tolist()
    ['MainStream:2', np.float64(100.0)]
    """
    asked = streams if isinstance(streams, Iterable) else [streams]
    counts = sorted({_whole("streams", count, 1, MAX_AUTO_STREAMS) for count in asked})
    bench, start = _start(_as_plan(plan), timing.as_pricing(costs, steps, overrides, scale, gear, input_shapes), device)
    default = bench.default(start)
    settings = baselines.settings(bench, default, counts)
    table = ranking(default, progress_bar("Ranking", len(settings), iterable=(build() for build in settings)))
    challenger = table["options"][table["mode"] != "default"]
    doubts = dependence_on_preparation(bench, default, next(iter(challenger), default.given))
    if remarks := [*doubts, *modes_left_out(table, counts)]:
        first, *others = table["advice"]
        table["advice"] = pd.Series([" ".join([f"{first}.", *remarks]), *others], table.index, object)
    return table.assign(caveats=pd.Series(" ".join(caveats(default.run)), table.index, object))
