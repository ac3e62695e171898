"""The public plan, and the two calls that make one."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit.api.graph import Graph
from toolkit.api.plan_analysis import PlanAnalysis
from toolkit.api.plan_drawing import PlanDrawing
from toolkit.api.plan_export import PlanExport
from toolkit.errors import GraphError, OptionError, PlanError
from toolkit.files import PathLike, as_path
from toolkit.flow.rewriting import is_data_flow
from toolkit.formats.label_table import read_labels
from toolkit.formats.mode_profile import read_mode_profile
from toolkit.options import Options
from toolkit.options.values import LabelTable
from toolkit.pipeline.recorded import read_schedule


class Plan(PlanAnalysis, PlanDrawing, PlanExport):
    """What GE did with a graph, or would do. See `toolkit.plan` and `toolkit.recorded`."""

    @property
    def labels_path(self) -> Path | None:
        """The file that the `labels` option was read from, or None if the labels were not given as a path."""
        return self.schedule.labels_path

    def replan(self, options: Options | None = None, **changes: Any) -> Plan:
        """Predict a new plan with these options replaced. Stages that they do not affect are reused."""
        return _predict(self.graph, {**self.given.given, **given_options(options, changes)})


def as_graph(graph: Graph | PathLike) -> Graph:
    """Load a graph that is given by its path."""
    if isinstance(graph, (str, os.PathLike)):
        from toolkit.api.loading import load

        return load(graph)
    if not isinstance(graph, Graph):
        raise GraphError(
            f"Expected a Graph or a path, not {type(graph).__name__}. See tk.load, tk.Graph.from_dict and "
            "tk.Graph.from_networkx."
        )
    return graph


def given_options(options: Options | None, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Check and merge the two ways to pass options. `labels` may be a table, or the path of one."""
    if options is not None and not isinstance(options, Options):
        raise OptionError(
            f"Expected tk.Options, not {type(options).__name__}. Pass options by keyword, or see from_ge."
        )
    labels = changes.get("labels")
    if isinstance(labels, pd.DataFrame):
        changes = {**changes, "labels": read_labels(labels)}
    elif isinstance(labels, (str, os.PathLike)):
        changes = {**changes, "labels": LabelTable(read_labels(labels), as_path(labels).absolute())}
    return {**(options.given if options else {}), **Options(**changes).given}


def _predict(graph: Graph, given: Mapping[str, Any]) -> Plan:
    return Plan(graph, graph.planner.plan(given, read_mode_profile), given)


def plan(graph: Graph | PathLike, options: Options | None = None, **changes: Any) -> Plan:
    """Predict GE's build of a graph. The keywords are the fields of `Options`.

    A data-flow graph gives the plans of the compute graphs in its process points, with the same views.

    >>> import toolkit as tk
    >>> graph = tk.Graph.from_dict({"name": "g", "nodes": [
    ...     {"name": "x", "type": "Data"},
    ...     {"name": "a", "type": "Relu", "inputs": ["x"]},
    ...     {"name": "b", "type": "Relu", "inputs": ["a"]}]})
    >>> tk.plan(graph, labels={"b": "side"}).events[["sender", "receiver"]].values.tolist()
    [['a', 'b']]
    """
    graph = as_graph(graph)
    given = given_options(options, changes)
    if is_data_flow(graph.data):
        from toolkit.api.flow import plan_flow

        return plan_flow(graph, given)  # type: ignore[return-value]
    return _predict(graph, given)


def recorded(graph: Graph | PathLike) -> Plan:
    """Read the streams and events that GE gave a graph, from its Build dump or compiled model."""
    graph = as_graph(graph)
    if is_data_flow(graph.data):
        raise PlanError(f"{graph.data.place}: a data-flow graph records no streams. Predict them with tk.plan.")
    return Plan(graph, read_schedule(graph.data), {})
