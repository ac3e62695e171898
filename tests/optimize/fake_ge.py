"""As much of GE's Python package as a pass touches: ge.passes, and the Graph and Node of ge.graph."""

import enum
import os
import runpy
import sys
from types import SimpleNamespace


class PassStage(str, enum.Enum):
    AFTER_ORIGIN_GRAPH_OPTIMIZE = "AfterOriginGraphOptimize"


class FusionBasePass:
    pass


class Node:
    def __init__(self, name, **attrs):
        self.name, self.attrs = name, attrs

    def has_attr(self, attr_name):
        return attr_name in self.attrs

    def get_attr(self, key):
        if not self.attrs.get(key):
            raise RuntimeError(f"Failed to get attribute {key!r}")
        return self.attrs[key]

    def set_attr(self, key, value):
        self.attrs[key] = value


class Graph:
    def __init__(self, name, nodes, nested=()):
        self.name, self.nodes, self.nested = name, nodes, nested

    def get_direct_nodes(self):
        return list(self.nodes)

    def get_all_subgraphs(self):
        return list(self.nested)

    @classmethod
    def of(cls, graph):
        root, *nested = (cls(name, []) for name in graph.data.graphs.name)
        for name, row in zip(graph.data.nodes.name.decode(), graph.data.nodes.graph, strict=True):
            [root, *nested][row].nodes.append(Node(name))
        root.nested = nested
        return root


def run_pass(path, graph, monkeypatch):
    """Load a pass and run it as GE does: on the root, then on each nested graph. Return the labels that it set."""
    registered = []

    def register_fusion_pass(*, name, stage):
        assert name.isidentifier() and isinstance(stage, PassStage)
        return lambda cls: registered.append(cls) or cls

    passes = SimpleNamespace(
        FusionBasePass=FusionBasePass, PassStage=PassStage, register_fusion_pass=register_fusion_pass
    )
    monkeypatch.setitem(sys.modules, "ge", SimpleNamespace(passes=passes))
    monkeypatch.setitem(sys.modules, "ge.passes", passes)
    runpy.run_path(os.fspath(path))
    (made,), labels = registered, {}
    instance = made()
    assert isinstance(instance, FusionBasePass)
    for each in [graph, *graph.nested]:
        assert instance.run(each, None) is None
        labels |= {f"{each.name}::{node.name}": node.attrs.get("_user_stream_label") for node in each.nodes}
    return {name: label for name, label in labels.items() if label}
