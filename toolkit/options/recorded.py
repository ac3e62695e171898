"""The options that a file records."""

from collections.abc import Mapping
from typing import Any

from toolkit.graph.attributes import OPTION_SCOPES
from toolkit.graph.data import GraphData
from toolkit.options import DECLARATIONS

MODE_KEY = DECLARATIONS["multi_stream_mode"].key


def options_in(graph_attrs: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that the attributes of a root graph hold, by GE's keys."""
    recorded: dict[str, Any] = {}
    for scope in OPTION_SCOPES:
        if isinstance(graph_attrs.get(scope), Mapping):
            recorded |= graph_attrs[scope]
    if MODE_KEY in graph_attrs:
        recorded[MODE_KEY] = graph_attrs[MODE_KEY]
    return recorded


def recorded_options(graph: GraphData) -> dict[str, Any]:
    """Return the options of the build, by GE's keys."""
    return {**graph.source.options, **options_in(graph.graphs.attrs[0])}
