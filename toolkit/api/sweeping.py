"""Planning every combination of some options."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from typing import Any

import pandas as pd

from toolkit.analysis.costs.device import is_duration
from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import timing
from toolkit.api.arguments import as_graph, given_options
from toolkit.api.graph import Graph
from toolkit.api.plan import Plan
from toolkit.api.planning import plan
from toolkit.errors import OptionError, PlanError
from toolkit.files import PathLike
from toolkit.flow.rewriting import is_data_flow
from toolkit.options import DECLARATIONS
from toolkit.progress import progress_bar
from toolkit.views.tables import sweep_table

GraphLike = Graph | PathLike
Row = dict[str, Any]

MOST_COMBINATIONS = 100_000
# A job carries its graph and shares its stages among its plans, so jobs are few; but the bar should move.
_JOBS_PER_GRAPH, _SMALLEST_JOB = 16, 2


def _named_graphs(graphs: GraphLike | Iterable[GraphLike] | Mapping[str, GraphLike]) -> dict[str, Graph]:
    if isinstance(graphs, Mapping):
        by_name = {str(name): as_graph(graph) for name, graph in graphs.items()}
    else:
        by_name = {}
        for graph in map(
            as_graph, graphs if isinstance(graphs, Iterable) and not isinstance(graphs, str) else [graphs]
        ):
            by_name[graph.name if graph.name not in by_name else f"{graph.name} ({len(by_name) + 1})"] = graph
    for graph in by_name.values():
        if is_data_flow(graph.data):
            raise PlanError(
                f"{graph.data.place}: sweep the compute graphs of a data-flow graph, as in plans[name].graph."
            )
    return by_name


def _combinations(grid: Mapping[str, Iterable[Any]]) -> list[Row]:
    if not isinstance(grid, Mapping) or not all(isinstance(name, str) for name in grid):
        raise OptionError("sweep needs lists of values by option, such as {'hcom_parallel': [False, True]}.")
    values = {}
    for name, listed in grid.items():
        if name not in DECLARATIONS:
            given_options(None, {name: None})  # raises, with suggestions
        is_list = isinstance(listed, Iterable) and not isinstance(listed, str | Mapping | pd.DataFrame)
        values[name] = list(itertools.islice(listed, MOST_COMBINATIONS + 1)) if is_list else []
        if not values[name]:
            raise OptionError(f"sweep: {name!r} needs a list of values to try; found {listed!r:.80}.")
    if math.prod(map(len, values.values())) > MOST_COMBINATIONS:
        raise OptionError(f"sweep: these values make more than {MOST_COMBINATIONS:,} combinations, the limit.")
    return [dict(zip(values, chosen, strict=True)) for chosen in itertools.product(*values.values())]


def _costs_by_graph(costs: Any, graphs: Mapping[str, Graph]) -> Mapping[str, Any] | None:
    """Return `costs` if it holds costs by graph name, and None if it holds the costs of all graphs."""
    if not isinstance(costs, Mapping) or not costs or any(map(is_duration, costs.values())):
        return None
    if unknown := costs.keys() - graphs.keys():
        raise OptionError(f"sweep: `costs` names {unknown.pop()!r}, but the graphs are {list(graphs)}.")
    return costs


def _job(graph: Graph, combinations: list[Row], pricing: Pricing, device: timing.Device) -> list[Row]:
    results = []
    for options in combinations:
        try:
            planned = plan(graph, **options)
        except (PlanError, OptionError) as error:
            results.append({"error": str(error)})
        else:
            results.append(sweep_table.row(planned.simulate(pricing, device).data))
    return results


def _in_order(executor: Executor, jobs: list[tuple[Any, ...]]) -> Iterator[list[Row]]:
    # A copy has a stage cache of its own, so that threads share none.
    futures = [executor.submit(_job, copy.copy(graph), *rest) for graph, *rest in jobs]
    try:
        for future in futures:
            yield future.result()
    finally:
        for future in futures:
            future.cancel()


def sweep(
    graphs: Plan | GraphLike | Iterable[GraphLike] | Mapping[str, GraphLike],
    grid: Mapping[str, Iterable[Any]],
    executor: Executor | None = None,
    *,
    costs: timing.CostsLike | Mapping[str, timing.CostsLike] = None,
    device: timing.Device | None = None,
    steps: timing.Steps = None,
    overrides: timing.Numbers | None = None,
    scale: timing.Numbers | None = None,
    gear: timing.GearLike = None,
    input_shapes: timing.InputShapes | None = None,
    **fixed: Any,
) -> pd.DataFrame:
    """Return one row per graph and combination of options, with its counts, time and memory, or GE's refusal.

    graphs: one graph or path, a list of them, or a dict by name; or a plan, whose options are then the base.
    executor: any `concurrent.futures.Executor`, such as a process pool or a Dask client's `get_executor()`.
    costs: as for `Plan.simulate`, or a dict of those by graph name.
    device, steps, overrides, scale, gear, input_shapes: as for `Plan.simulate`.
    fixed: options that every combination has.

    >>> import toolkit as tk
    >>> tk.sweep(tk.samples.load("training"), {"single_stream": [False, True]})["streams"].tolist()
    [3, 1]
    """
    if isinstance(graphs, Plan):
        fixed = graphs.given.given | fixed
        graphs = graphs.graph
    named = _named_graphs(graphs)
    combinations = _combinations(grid)
    device = timing.as_device(device)
    fixed = given_options(None, fixed)
    if executor is not None and not isinstance(executor, Executor):
        raise OptionError("sweep: `executor` must be a concurrent.futures.Executor; with Dask, client.get_executor().")
    by_graph = _costs_by_graph(costs, named)
    size = 1 if executor is None else max(_SMALLEST_JOB, math.ceil(len(combinations) / _JOBS_PER_GRAPH))
    jobs = []
    for name, graph in named.items():
        own: Any = costs if by_graph is None else by_graph.get(name)
        own_steps = None if by_graph is not None and own is None else steps
        pricing = timing.as_pricing(own, own_steps, overrides, scale, gear, input_shapes)
        for first in range(0, len(combinations), size):
            jobs.append((graph, [fixed | chosen for chosen in combinations[first : first + size]], pricing, device))

    rows: list[Row] = []
    with progress_bar("sweep", len(named) * len(combinations), unit=" plans") as bar:
        for results in itertools.starmap(_job, jobs) if executor is None else _in_order(executor, jobs):
            rows += results
            bar.update(len(results))
    return sweep_table.table(list(named), combinations, rows)
