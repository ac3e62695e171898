"""Checks of the arguments that several public calls share."""

import os
from collections.abc import Mapping
from typing import Any

import pandas as pd

from toolkit.api.graph import Graph
from toolkit.api.loading import load
from toolkit.api.profile import Profile
from toolkit.errors import GraphError, OptionError
from toolkit.files import PathLike, as_path
from toolkit.formats.label_table import read_labels
from toolkit.formats.profile.recognizing import WHERE_TO_OPEN
from toolkit.options import Options
from toolkit.options.values import LabelTable


def as_graph(graph: Graph | PathLike) -> Graph:
    """Load a graph that is given by its path."""
    if isinstance(graph, (str, os.PathLike)):
        return load(graph)
    if isinstance(graph, Profile):
        raise GraphError(f"{graph.data.path}: {WHERE_TO_OPEN}")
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
