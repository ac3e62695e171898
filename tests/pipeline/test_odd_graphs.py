"""Graphs that no build would produce must give a plan or a ToolkitError, never another exception."""

import contextlib
import random

import toolkit as tk
from tests.pipeline.random_graphs import random_graph, random_options
from tests.pipeline.test_properties import VIEWS, all_graphs
from toolkit.graph.attributes import INDEXED
from toolkit.graph.engines import ENGINES

TYPES = """
    Data RefData Const Variable NetOutput PartitionedCall If While Case SuperKernel StreamSwitch StreamActive Enter
    NextIteration Send Recv SendMem RecvNotify Stack StackPop Shape GetNext HcomAllReduce LabelSet MemcpyAsync
"""
RECORD = {"_attached_resource_name": "n", "_attached_resource_required_flag": True, "_attached_resource_type": 1}
VALUES = {
    "a string": ["", "p", "-1", "AIV", "MIX"],
    "true or false": [True, True, False],
    "an integer": [0, 1, 2, -1, 2**40],
    "a list of strings": [[], ["p"], ["p", "q"], ["AIcoreEngine"]],
    "a list of integers": [[], [0], [1, 5], [-3, 2**40]],
    "anything": [
        0,
        1,
        "group",
        [RECORD],
        [RECORD | {"_attached_resource_depend_value_list_int": [0], "_attached_resource_id": 3}],
        [2],
        0.5,
    ],
}
GRAPH_FLAGS = """
    _dynamic_shape_partitioned _single_op_scene _enable_dynamic_batch _pipeline_partitioned _no_need_partition
    _no_need_dynamic_shape_partition
"""


def odd_graph(rng):
    root = random_graph(rng, rng.randint(1, 25), unknown=rng.choice([0, 0.2]), labels=0.2, depth=2)
    names, assigned, rate = rng.sample(sorted(INDEXED), 6), rng.random() < 0.3, rng.choice([0.05, 0.3])
    for graph in all_graphs(root):
        graph |= {
            "dynamic": rng.random() < 0.25,
            "attrs": {flag: True for flag in GRAPH_FLAGS.split() if rng.random() < 0.05},
        }
        for node in graph["nodes"]:
            node["attrs"] = node.get("attrs", {}) | {
                name: rng.choice(VALUES[INDEXED[name]]) for name in names if rng.random() < rate
            }
            node |= {"stream": rng.randint(-1, 3)} if assigned else {}
            for field, choices in (
                ("type", TYPES.split()),
                ("engine", sorted(ENGINES)),
                ("inputs", [[], [""]]),
                ("outputs", [[]]),
            ):
                node |= {field: rng.choice(choices)} if rng.random() < rate else {}
        if rng.random() < 0.1:
            rng.shuffle(graph["nodes"])
        if graph is not root and rng.random() < 0.1:
            graph["nodes"] = []
    return root


def exercise(seed):
    rng, made = random.Random(seed), 0
    graph, options = tk.Graph.from_dict(odd_graph(rng)), random_options(rng)
    options["multi_stream_mode"] = rng.choice([None, "cv", "LoadBalance:3"])
    for make in (lambda: tk.plan(graph, **options), lambda: tk.recorded(graph)):
        with contextlib.suppress(tk.ToolkitError):
            plan = make()
            assert all(getattr(plan, view) is not None for view in VIEWS) and repr(plan)
            assert repr(tk.compare(plan, plan)) and plan.verify() is not None
            assert all(repr(plan.explain(name)) for name in plan.nodes["name"][::5])
            made += 1
    return made


def test_odd_graphs_give_a_plan_or_a_clear_error():
    assert sum(map(exercise, range(150))) > 100
