"""The public plan. Its methods import what they need, so that a first plan starts sooner."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import pandas as pd

from toolkit.api.arguments import given_options
from toolkit.api.catalogued import Catalogued
from toolkit.api.graph import Graph
from toolkit.errors import OptionError, ToolkitError
from toolkit.files import PathLike, as_path
from toolkit.formats.mode_profile import read_mode_profile
from toolkit.graph.arrays import NONE
from toolkit.options import Options
from toolkit.schedule.availability import target_of
from toolkit.schedule.data import Schedule
from toolkit.schedule.precedence import precedence_of
from toolkit.views.catalogue import PLAN_VIEWS, View
from toolkit.views.text.summary import Summary, summary_with_memory

if TYPE_CHECKING:
    from toolkit.analysis.compare.difference import Difference
    from toolkit.analysis.optimize.baselines import Bench
    from toolkit.analysis.simulate.simulation import Simulation
    from toolkit.api.memory import Memory
    from toolkit.api.timing import CostsLike, Device, GearLike, InputShapes, Numbers, Run, Steps
    from toolkit.export.result import Export
    from toolkit.views.pictures.dot import Picture
    from toolkit.views.text.explanation import Explanation
    from toolkit.views.text.order_views import PairExplanation


class Plan(Catalogued, views=PLAN_VIEWS):
    """What GE did with a graph, or would do. See `toolkit.plan` and `toolkit.recorded`."""

    _searched_from: Mapping[str, Any] | None = None
    """The options of the plan that a search started from, if this plan is its result."""
    _is_for_memory = False
    """A search chose this plan for its memory, over one that is at least as fast."""

    def __init__(self, graph: Graph, schedule: Schedule, given: Mapping[str, Any]) -> None:
        self.graph = graph
        """The graph that was planned."""
        self.schedule = schedule
        self.given = Options(**given).of_plan(schedule.options, target_of(schedule))
        """The options that the call passed. Their `command` builds this plan, with the file's chip and options."""

    def _table(self, view: View) -> pd.DataFrame:
        return view.table(self.schedule)

    @property
    def options(self) -> Options:
        """The options in force; `settings` says where each came from."""
        return self.schedule.options

    @property
    def is_recorded(self) -> bool:
        return self.schedule.is_recorded

    @property
    def partitioned_graph(self) -> Graph:
        """The graph after dynamic-shape partitioning, with its known-shape and unknown-shape subgraphs."""
        return Graph(self.schedule.framed)

    @property
    def labels_path(self) -> Path | None:
        """The file that the `labels` option was read from, or None if the labels were not given as a path."""
        return self.schedule.labels_path

    @cached_property
    def memory(self) -> Memory:
        """The feature map: what the outputs and workspaces need. It is worked out when first asked for."""
        from toolkit.api.memory import Memory

        return Memory(self.schedule)

    @property
    def scopes(self) -> pd.DataFrame:
        """One row per scope that the author wrote, with estimated costs. `simulate(costs).scopes` takes a profile."""
        return self.simulate().scopes

    @property
    def _summary(self) -> Summary:
        return summary_with_memory(self.schedule)

    def summary(self) -> Summary:
        """Return the plan's counts, which display as a few lines."""
        return self._summary

    def __repr__(self) -> str:
        return repr(self._summary)

    def _repr_html_(self) -> str:
        return self._summary._repr_html_()

    def replan(self, options: Options | None = None, **changes: Any) -> Plan:
        """Predict a new plan with these options replaced. Stages that they do not affect are reused."""
        return predict(self.graph, {**self.given.given, **given_options(options, changes)})

    @cached_property
    def _against_prediction(self) -> Difference | ToolkitError:
        from toolkit.analysis.compare.difference import Difference

        try:
            return Difference(self.schedule, self.replan().schedule)
        except ToolkitError as error:
            return error

    @overload
    def explain(
        self,
        node: str,
        *,
        costs: CostsLike = None,
        device: Device | None = None,
        steps: Steps = None,
        overrides: Numbers | None = None,
        scale: Numbers | None = None,
        gear: GearLike = None,
        input_shapes: InputShapes | None = None,
    ) -> Explanation: ...

    @overload
    def explain(
        self,
        node: str,
        other: str,
        costs: CostsLike = None,
        device: Device | None = None,
        *,
        steps: Steps = None,
        overrides: Numbers | None = None,
        scale: Numbers | None = None,
        gear: GearLike = None,
        input_shapes: InputShapes | None = None,
    ) -> PairExplanation: ...

    def explain(
        self,
        node: str,
        other: str | None = None,
        costs: CostsLike = None,
        device: Device | None = None,
        *,
        steps: Steps = None,
        overrides: Numbers | None = None,
        scale: Numbers | None = None,
        gear: GearLike = None,
        input_shapes: InputShapes | None = None,
    ) -> Explanation | PairExplanation:
        """Say why a node is static or dynamic, why it has its engine, engine subgraph and stream, and what it costs.

        For two nodes, say whether and how the plan orders them, and why they do not overlap in a run with `costs`.

        >>> import toolkit as tk
        >>> plan = tk.plan(tk.samples.load("training"))
        >>> plan.explain("embed/MatMul", "head/MatMul").reason
        'dependency'
        """
        from toolkit.analysis.verify import pair_order
        from toolkit.api import timing
        from toolkit.views import cost_views, event_nodes
        from toolkit.views.text import explanation, memory_words, order_views

        for name in (node, other):
            if name is not None and (written := event_nodes.gone(self.schedule, name)) != NONE:
                told = explanation.explain_gone(self.schedule, written)
                if other is None:
                    return told
                raise OptionError(f"explain: {told.title}. {told.statements[0].text} Pass two nodes that remain.")
        place = event_nodes.find(self.schedule, node)
        row = place.node
        if other is not None:
            other_row = event_nodes.find(self.schedule, other).node
            if other_row == row:
                name = self.schedule.names.shown[row]
                cause = f"{name!r} is given twice" if node == other else f"{node!r} and {other!r} are both in {name!r}"
                raise OptionError(f"explain: {cause}. Pass one node, or two different ones.")
            run = self.simulate(
                costs, device, steps=steps, overrides=overrides, scale=scale, gear=gear, input_shapes=input_shapes
            ).data
            relation = pair_order.relate(precedence_of(self.schedule), run, row, other_row)
            return order_views.PairExplanation(run, relation)
        pricing = timing.as_pricing(costs, steps, overrides, scale, gear, input_shapes)
        chosen = pricing.device_for(self.schedule, timing.as_device(device))
        priced = pricing.apply(self.schedule, chosen)
        of_node = self._explain_node(row).with_topic("memory", memory_words.explain_memory(self.schedule, row))
        of_node = of_node.with_topic("cost", cost_views.explain_cost(self.schedule, priced.costs, chosen, row))
        if place.is_member:
            return explanation.as_member(of_node, self.schedule, node, row)
        return of_node if place.event == NONE else explanation.as_event_node(of_node, self.schedule, node, place)

    def _explain_node(self, row: int) -> Explanation:
        from toolkit.views.text import explanation

        if not self.is_recorded:
            return explanation.explain(self.schedule, row)
        prediction = self._against_prediction
        if isinstance(prediction, ToolkitError):
            return explanation.explain(
                self.schedule, row, f"No reasons are known, as the prediction fails: {prediction}"
            )
        return explanation.explain_recorded(prediction, row)

    def verify(self) -> pd.DataFrame:
        """Return one row per race, deadlock, unpaired event, memory fault or exceeded limit; none if it is safe."""
        return self.findings

    def diagnose(
        self,
        costs: CostsLike = None,
        device: Device | None = None,
        *,
        steps: Steps = None,
        overrides: Numbers | None = None,
        scale: Numbers | None = None,
        gear: GearLike = None,
        input_shapes: InputShapes | None = None,
        stream_budget: int | None = None,
        event_budget: int | None = None,
        try_remedies: bool = True,
    ) -> pd.DataFrame:
        """Return one row per problem, worst first, with the time at stake and a remedy; none for a healthy plan.

        costs, device, steps, overrides, scale, gear, input_shapes: as for `simulate`.
        stream_budget, event_budget: what your share of the chip allows, as on a virtual NPU.
        try_remedies: plan and simulate each remedy, to show its gain. Without that, the rows come sooner.

        >>> import toolkit as tk
        >>> tk.plan(tk.samples.load("llm_decode")).diagnose().loc[0, ["kind", "node"]].tolist()
        ['blocked_overlap', 'layer_0/moe/shared_expert/Cast']
        """
        from toolkit.api import diagnosing, timing

        pricing = timing.as_pricing(costs, steps, overrides, scale, gear, input_shapes)
        return diagnosing.diagnose(
            self, pricing, device, stream_budget=stream_budget, event_budget=event_budget, try_remedies=try_remedies
        )

    def simulate(
        self,
        costs: CostsLike = None,
        device: Device | None = None,
        *,
        steps: Steps = None,
        overrides: Numbers | None = None,
        scale: Numbers | None = None,
        gear: GearLike = None,
        input_shapes: InputShapes | None = None,
    ) -> Run:
        """Simulate one step. A node that `costs` leaves out has its own cost, or else an estimate.

        costs: a profile or its path, or microseconds by node name.
        steps: the profile's steps to use; by default all but a warm-up.
        overrides, scale: microseconds, and factors, by node name, glob or operator type.
        gear: the values of the gear that runs, such as ``[4]``.
        input_shapes: the size at which to cost a dynamic plan, as `tk.load` takes it. The plan stays dynamic.

        >>> import toolkit as tk
        >>> graph = tk.Graph.from_dict({"name": "g", "nodes": [
        ...     {"name": "a", "type": "Relu"}, {"name": "b", "type": "Relu", "inputs": ["a"]}]})
        >>> tk.plan(graph).simulate({"a": 10, "b": 30}, scale={"b": 0.5}).makespan_us
        25.0
        """
        from toolkit.api import timing

        pricing = timing.as_pricing(costs, steps, overrides, scale, gear, input_shapes)
        return timing.simulate(self.schedule, pricing, timing.as_device(device))

    def gears(
        self,
        costs: CostsLike = None,
        device: Device | None = None,
        *,
        steps: Steps = None,
        overrides: Numbers | None = None,
        scale: Numbers | None = None,
    ) -> pd.DataFrame:
        """Return one row per gear: its streams, events, kernels and simulated time, and those of the dynamic model.

        The arguments are as for `simulate`. A gear of which the profile has no kernel is estimated.
        """
        from toolkit.api import timing
        from toolkit.api.gears import compare_gears

        pricing = timing.as_pricing(costs, steps, overrides, scale)
        return compare_gears(self.schedule, self.given.given, pricing, timing.as_device(device))

    def draw(
        self,
        by: str = "stream",
        *,
        show: str | None = None,
        module: str | None = None,
        around: str | None = None,
        size: int = 40,
        baseline: Plan | None = None,
        across: bool = False,
    ) -> Picture:
        """Draw the plan with its events and profiling points. Constants are left out. `.save` writes SVG or DOT.

        by: colour by "stream", "engine" or "frame", which is the known-shape or unknown-shape subgraph.
        show: a box for each of the "nodes", "modules", "partitions" (engine subgraphs), "frames" or "streams". The
            default is the nodes, or for a large graph the modules, with repeats folded into one box.
        module: draw only this module, such as ``"layers.3"``, or all that a pattern names.
        around: draw only the `size` nodes that are nearest to this one.
        baseline: another plan. The nodes that have moved from it are highlighted.
        across: from left to right instead of downwards.

        >>> import toolkit as tk
        >>> tk.plan(tk.samples.load("training")).draw(show="streams")
        <Picture: 3 boxes for the streams of 'training', coloured by stream>
        """
        from toolkit.views.pictures import plan_drawing

        if not isinstance(baseline, Plan | None):
            raise OptionError(f"baseline must be a plan, from tk.plan or tk.recorded; found {type(baseline).__name__}.")
        before = baseline.schedule if baseline else None
        return plan_drawing.draw(self.schedule, by, show, around, size, before, across, module)

    def _bench(self, costs: CostsLike, device: Device | None, *adjustments: Any) -> Bench:
        from toolkit.analysis.optimize.baselines import Bench
        from toolkit.api import timing

        return Bench(self.graph.planner, timing.as_pricing(costs, *adjustments), timing.as_device(device))

    def _caveats(self, run: Simulation) -> list[str]:
        from toolkit.views.caveats import caveats

        return caveats(run)

    def _with_cost_files(self, bench: Bench) -> Schedule:
        """The profile of this call is an input too."""
        files = bench.pricing.profile.files if bench.pricing.profile else ()
        return dataclasses.replace(self.schedule, cost_files=(*self.schedule.cost_files, *files))

    def export(
        self,
        path: PathLike,
        costs: CostsLike = None,
        device: Device | None = None,
        *,
        steps: Steps = None,
        overrides: Numbers | None = None,
        scale: Numbers | None = None,
        gear: GearLike = None,
        input_shapes: InputShapes | None = None,
        replace: bool = False,
    ) -> Export:
        """Write this plan's grouping in a form that GE takes. Return the steps to use it, and its simulated time.

        The suffix picks the route: ``.py`` is a pass that sets labels, ``.air`` the labelled input graph, ``.cc`` or
        ``.cpp`` a C++ pass, and ``.csv`` a table that `labels` reads back. Your own labels are always written.
        The labels of a search or a mode are written only if the exported plan is faster with them.

        costs, device, steps, overrides, scale, gear, input_shapes: as for `simulate`.
            An optimised plan defaults to those of its search.
        replace: also replace a file that is not an earlier export. An input of the plan is never replaced.
        """
        from toolkit.export.choice import Request
        from toolkit.export.routes import export

        target = as_path(path)
        bench = self._bench(costs, device, steps, overrides, scale, gear, input_shapes)
        predict = partial(self.graph.planner.plan, read_profile=read_mode_profile)
        request = Request(
            self._with_cost_files(bench),
            self.given.given,
            self._searched_from,
            bench,
            predict,
            self._caveats,
            self._is_for_memory,
        )
        return export(request, target, replace)

    def export_costs(
        self,
        path: PathLike,
        costs: CostsLike = None,
        device: Device | None = None,
        *,
        steps: Steps = None,
        overrides: Numbers | None = None,
        scale: Numbers | None = None,
        gear: GearLike = None,
        input_shapes: InputShapes | None = None,
        replace: bool = False,
    ) -> Export:
        """Write each operator's cost as the CSV file that `mode_profile`, and GE's weighted mode, read.

        The arguments are as for `export`.
        """
        from toolkit.export.mode_costs import write_mode_profile

        target = as_path(path)
        bench = self._bench(costs, device, steps, overrides, scale, gear, input_shapes)
        priced, _ = bench.pricing.apply(self.schedule, bench.device)
        return write_mode_profile(self._with_cost_files(bench), priced, target, replace)


def predict(graph: Graph, given: Mapping[str, Any]) -> Plan:
    return Plan(graph, graph.planner.plan(given, read_mode_profile), given)
