import toolkit as tk
from tests.graphs import graph_of

DIAMOND = "data>a>b>d>out a>c>d"
DIAMOND_US = {"a": 5, "b": 30, "c": 20, "d": 5}


def diamond(**fields):
    return tk.plan(graph_of(DIAMOND, **fields))


def streams(plan):
    nodes = plan.nodes.dropna(subset="stream")
    return {name: int(stream) for name, stream in zip(nodes.name, nodes.stream, strict=True)}


def groups(plan):
    """The names on each stream, whatever its number. Inputs are left out."""
    nodes = plan.nodes[~plan.schedule.graph.is_input].dropna(subset="stream")
    return {frozenset(names) for _, names in nodes.groupby(["model", "stream"]).name}


def replanned(plan, labels):
    """Plan the same input with the same switches, and other labels."""
    return tk.plan(plan.graph, **{**plan.given.given, "labels": labels})
