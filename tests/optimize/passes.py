"""Running an exported pass on a graph of the toolkit."""

import shutil

import pytest

import toolkit as tk
from tests.optimize import fake_ge

needs_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="g++ is absent")


def labels_set(export, graph):
    return fake_ge.run_pass(export, fake_ge.Graph.of(graph))


def plan_after_stream_pass(export, graph):
    """Plan a graph, calling the compiled pass where GE would: when the graph has its label nodes."""
    compiled = fake_ge.StreamPass(export)
    has_subgraphs = graph.nodes["graph"].nunique() > 1
    root = fake_ge.Graph.of(tk.Graph(tk.plan(graph).schedule.graph) if has_subgraphs else graph)
    nodes = {node.name: node for each in (root, *root.nested) for node in each.nodes}

    def call(model, context):
        before = [context.get_stream_id(node) for node in model]
        after = compiled.run([nodes[node.name] for node in model], before)
        while context.get_curr_max_stream_id() < max(after):
            context.allocate_next_stream_id()
        for node, stream in zip(model, after, strict=True):
            if stream >= 0:
                context.set_stream_id(node, stream)

    return tk.plan(graph, stream_passes=[call])
