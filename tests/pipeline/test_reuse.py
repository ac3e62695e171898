"""What a replan of a partly dynamic graph reuses, and that reuse never changes a plan."""

import random

import numpy as np
import pytest

import toolkit as tk
from tests.pipeline.helpers import UNKNOWN, attrs, column, plan_of
from tests.pipeline.random_graphs import random_graph
from toolkit.graph.column import Text
from toolkit.pipeline.framework.stage import Stage

MIXED = "data>u>r>a>b>c>d>e>out"


@pytest.fixture
def ran(monkeypatch):
    names = []
    run = Stage.run
    monkeypatch.setattr(Stage, "run", lambda self, *arguments: names.append(self.name) or run(self, *arguments))
    return names


@pytest.mark.parametrize(
    "change",
    [{"training": True}, {"memory_priority": True}, {"tiling_sink": True}, {"static_min_ops": 5},
     {"engines": {"a": "VectorEngine"}}],
    ids=str,
)  # fmt: skip
def test_an_option_that_cannot_change_the_frames_reuses_them(change, ran):
    plan = plan_of(MIXED, u=UNKNOWN)
    assert plan.frames["nodes"].tolist() == [2, 5]
    ran.clear()
    plan.replan(**change)
    assert "partition_by_shape" not in ran


@pytest.mark.parametrize(
    "change",
    [{"static_min_ops": 6}, {"static_min_ops": -1}, {"engines": {"c": "DNN_VM_HOST_CPU"}}],
    ids=str,
)
def test_an_option_that_changes_the_frames_does_not(change):
    plan = plan_of(MIXED, u=UNKNOWN)
    assert not column(plan, "dynamic")["c"]
    assert column(plan.replan(**change), "dynamic")["c"]


def test_an_engine_that_takes_a_node_off_the_host_makes_it_static():
    plan = plan_of(MIXED, u=UNKNOWN, c={"engine": "DNN_VM_HOST_CPU"})
    assert column(plan, "dynamic")["c"]
    assert not column(plan.replan(engines={"c": "AIcoreEngine"}), "dynamic")["c"]


def test_tiling_sink_is_read_where_a_tiling_depends_on_a_value():
    plan = plan_of(MIXED, u=UNKNOWN, c=attrs(_dynamic_tiling_depend_op=True))
    assert column(plan, "dynamic")["c"]
    assert not column(plan.replan(tiling_sink=True), "dynamic")["c"]


def test_an_engine_pattern_leaves_the_nodes_of_frames_alone():
    nodes = plan_of(MIXED, {"engines": {"*": "VectorEngine"}}, u=UNKNOWN).nodes
    assert set(nodes.query("engine_rule == 'override'")["name"]) == {"u", "r", "a", "b", "c", "d", "e", "out"}


@pytest.mark.parametrize("seed", range(10))
def test_a_replan_is_the_plan_of_a_fresh_graph(seed):
    rng = random.Random(seed)
    written = random_graph(rng, 60, unknown=0.08)
    graph = tk.Graph.from_dict(written)
    for _ in range(8):
        options = {
            "static_min_ops": rng.randrange(-1, 9),
            "topo_sort": rng.choice([None, None, "stable"]),
            "training": rng.random() < 0.5,
            "engines": rng.choice([{}, {"Add": "VectorEngine"}, {"Add": "DNN_VM_HOST_CPU"}]),
        }
        assert tk.plan(graph, **options).nodes.equals(tk.plan(tk.Graph.from_dict(written), **options).nodes), options


@pytest.mark.parametrize("seed", range(6))
def test_many_added_names_are_sorted_in_among_the_old(seed):
    rng = random.Random(seed)
    old = [f"n{rng.randrange(5000)}" for _ in range(rng.choice([3, 3000]))]
    starts = [f"n{rng.randrange(rng.choice([50, 5000]))}" for _ in range(4000)]
    ends = [rng.choice(["", "/a", "/b", "0", "_c"]) for _ in starts]
    joined = Text.of(old).joined(Text.of(starts).followed_by(Text.of(ends)))
    expected = Text.of(old + [start + end for start, end in zip(starts, ends, strict=True)])
    assert joined.values.tolist() == expected.values.tolist()
    assert np.array_equal(joined.codes, expected.codes)
