"""The tables of a graph."""

from toolkit.views.catalogue.view import View

_GRAPH = "toolkit.views.tables.graph_tables"

GRAPH_VIEWS = (
    View(
        "nodes",
        f"{_GRAPH}:nodes",
        "One row per node of the file, with those of subgraphs and GE's Send and Recv nodes.",
        {
            "engine": "The engine that the file records, if any.",
            "shape": "The shape of the first output. -1 is an unknown size.",
            "dtype": "The data type of the first output.",
            "stream": "The physical stream that the file records, if GE has assigned streams.",
            "cost_us": "The node's own cost, if it has one.",
        },
    ),
    View(
        "edges",
        f"{_GRAPH}:edges",
        "One row per data edge or control edge.",
        {
            "producer": "The node that the edge leaves.",
            "output": "The producer's output port. A control edge has none.",
            "consumer": "The node that the edge enters.",
            "input": "The consumer's input port. A control edge has none.",
            "control": "The edge orders the two nodes, but carries no tensor.",
        },
    ),
    View(
        "modules",
        "toolkit.views.tables.module_tables:graph_modules",
        "One row per module, with its repeats taken together. Each is followed by the modules inside it.",
        {
            "module": "Its path, with a wildcard for each repeat. Any option that takes patterns takes this.",
            "repeats": "How many modules the row stands for.",
            "operators": "The operators in and below one of them, on average. Inputs and constants do not count.",
            "all_operators": "The operators of all repeats.",
            "python_class": "The class of the first, if torchair recorded it.",
        },
        empty="The graph has no module paths.",
    ),
)
