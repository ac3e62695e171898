"""Stand-ins for GE that really run the exported passes: its Python package, and a program built on fake_cann."""

import enum
import os
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

LABEL = "_user_stream_label"
ORIGINALS = "_datadump_original_op_names"


class PassStage(str, enum.Enum):
    AFTER_ORIGIN_GRAPH_OPTIMIZE = "AfterOriginGraphOptimize"


class FusionBasePass:
    pass


class Node:
    """As much of ge.graph.Node as a pass touches. It fails where GE's does."""

    def __init__(self, name, type="Relu", shape=None, stored_shape=None, **attrs):
        self.name, self.type, self.attrs = name, type, attrs
        self.shape, self.stored_shape = shape, stored_shape or shape
        self.producers, self.consumers, self.awaited = [], [], []

    def read(self, producer):
        """Connect the next input. None is an optional one that stays open."""
        self.producers.append(producer)
        if producer:
            producer.consumers.append(self)

    def has_attr(self, attr_name):
        return attr_name in self.attrs

    def get_attr(self, key):
        if self.attrs.get(key, []) == []:
            raise RuntimeError(f"Failed to get attribute {key!r}")
        return self.attrs[key]

    def set_attr(self, key, value):
        assert isinstance(value, str) and value
        self.attrs[key] = value

    def get_in_control_nodes(self):
        return list(self.awaited)

    def get_inputs_size(self):
        return len(self.producers)

    def get_outputs_size(self):
        return 1

    def get_in_data_nodes_and_port_indexes(self, in_index):
        if self.producers[in_index] is None:
            raise RuntimeError(f"Failed to get input data node for index {in_index}")
        return self.producers[in_index], 0

    def get_out_data_nodes_and_port_indexes(self, out_index):
        return [(consumer, consumer.producers.index(self)) for consumer in self.consumers]

    def get_output_desc(self, index):
        if self.shape is None:
            raise RuntimeError(f"Failed to get output desc for index {index}")
        return SimpleNamespace(get_origin_shape=lambda: list(self.shape), get_shape=lambda: list(self.stored_shape))


class Graph:
    def __init__(self, name, nodes, nested=()):
        self.name, self.nodes, self.nested = name, nodes, nested

    def get_direct_nodes(self):
        return list(self.nodes)

    def add_control_edge(self, src_node, dst_node):
        assert src_node in self.nodes and dst_node in self.nodes and src_node is not dst_node
        dst_node.awaited.append(src_node)

    def get_all_subgraphs(self):
        return list(self.nested)

    def __getitem__(self, name):
        return next(node for node in self.nodes if node.name == name)

    @classmethod
    def of(cls, graph):
        """Return a graph of the toolkit as it stands."""
        data = graph.data
        graphs = [cls(name, []) for name in data.graphs.name]
        nodes = [_node_of(data, row) for row in range(len(data))]
        for row, node in enumerate(nodes):
            graphs[data.nodes.graph[row]].nodes.append(node)
            for producer in data.data_producers(row):
                node.read(nodes[producer])
        graphs[0].nested = graphs[1:]
        return graphs[0]


def _node_of(data, row):
    details = data.details(row)
    stored = next((tensor.shape for tensor in data.outputs(row)[:1] if tensor), None)
    shape = details.output_attrs.get(0, {}).get("origin_shape", stored)
    kept = (LABEL, ORIGINALS, "_stream_label", "OwnerGraphIsUnknown")
    attrs = {name: details.attrs[name] for name in kept if name in details.attrs}
    return Node(data.nodes.name[row], data.nodes.type[row], shape, stored, **attrs)


def run_pass(path, graph):
    """Load a pass and run it as GE does: on the root, then on each nested graph. Return the graph's labels."""
    registered = []

    def register_fusion_pass(*, name, stage):
        assert name.isidentifier() and isinstance(stage, PassStage)
        return lambda cls: registered.append(cls) or cls

    passes = SimpleNamespace(
        FusionBasePass=FusionBasePass, PassStage=PassStage, register_fusion_pass=register_fusion_pass
    )
    with mock.patch.dict(sys.modules, {"ge": SimpleNamespace(passes=passes), "ge.passes": passes}):
        runpy.run_path(os.fspath(path))
    (made,), labels = registered, {}
    instance = made()
    assert isinstance(instance, FusionBasePass)
    for each in [graph, *graph.nested]:
        assert instance.run(each, None) is None
        labels |= {f"{each.name}::{node.name}": node.attrs.get(LABEL) for node in each.nodes}
    return {name: label for name, label in labels.items() if label}


def _words(*values):
    """Text goes in hexadecimal after an x, so that any name is one word."""
    for value in values:
        if isinstance(value, list | tuple):
            yield from _words(len(value), *value)
        else:
            yield "x" + value.encode().hex() if isinstance(value, str) else str(int(value))


class _CppPass:
    """A compiled C++ pass."""

    def __init__(self, path, *flags):
        self.program = Path(path).with_suffix("")
        headers = Path(__file__).parent / "fake_cann"
        command = ["g++", "-std=c++17", "-Wall", "-Werror", *flags, f"-I{headers}", path, "-o", self.program]
        subprocess.run(command, check=True)

    def _run(self, nodes, graphs, streams, environment):
        """Return each node's new stream and label, and keep what the pass printed."""
        row = {node: number for number, node in enumerate(nodes)}
        words = [str(len(nodes))]
        for node, graph, stream in zip(nodes, graphs, streams or [0] * len(nodes), strict=True):
            attrs, producers = node.attrs, [row.get(producer, -1) for producer in node.producers]
            words += _words(graph, node.name, node.type, attrs.get(LABEL, ""), attrs.get("_stream_label", ""), stream)
            words += _words(attrs.get("OwnerGraphIsUnknown", 0), node.shape is not None, attrs.get(ORIGINALS, []))
            words += _words(node.shape or [], node.stored_shape or [], producers)
        text = " ".join(words)
        ran = subprocess.run([self.program], input=text, env=environment, capture_output=True, text=True, check=True)
        self.printed = ran.stdout
        lines = map(str.split, ran.stderr.splitlines())
        return [(int(stream), bytes.fromhex(label[1:]).decode()) for stream, label in lines]


class StreamPass(_CppPass):
    def run(self, nodes, streams=None, **environment):
        """Run it on one model whose nodes have these streams. Return their new ones."""
        return [stream for stream, _ in self._run(nodes, [""] * len(nodes), streams, environment)]


class LabelPass(_CppPass):
    def run(self, graph):
        """Run it once, on the root graph, as GE does. Return the labels as `run_pass` does."""
        placed = [(each, node) for each in [graph, *graph.nested] for node in each.nodes]
        graphs = ["" if each is graph else each.name for each, _ in placed]
        results = self._run([node for _, node in placed], graphs, None, {})
        named = zip((f"{each.name}::{node.name}" for each, node in placed), results, strict=True)
        return {name: label for name, (_, label) in named if label}
