"""Unknown sizes hide only what they must, and the table says what they hide."""

import math

import toolkit as tk
from tests.diagnose.helpers import FLOAT, OPEN, kinds, op, row
from tests.graphs import graph_of

CHAIN = [f"n{number}" for number in range(8)]


def detector(**fields):
    """Known shapes, and then two operators whose sizes depend on values."""
    nodes = {name: op("Relu", 20, FLOAT) for name in CHAIN} | fields
    tail = {"select": {"type": "NonZero", "outputs": [OPEN]}, "tail": {"outputs": [OPEN]}}
    return tk.plan(graph_of(">".join(["data", *CHAIN, *tail, "out"]), data={"outputs": [FLOAT]}, **nodes, **tail))


def open_chain():
    nodes = {name: {"outputs": [OPEN]} for name in ("data", *CHAIN)}
    return tk.plan(graph_of(">".join([*nodes, "out"]), **nodes))


def test_a_few_unknown_sizes_do_not_hide_the_problems_of_the_rest():
    plan = detector(n3=op("TransData", 500, FLOAT))
    layout = row(plan, "layout")
    assert layout.cost_us > 400 and layout.is_estimate and "unknown sizes" in layout.message
    assert math.isnan(row(plan, "dynamic").cost_us)


def test_with_a_few_unknown_sizes_a_remedy_has_a_gain_but_no_speedup():
    nodes = {name: op("Relu", 60, FLOAT) for name in CHAIN}
    nodes |= {"hccl": op("HcomAllGather", 500, FLOAT), "use": op("Relu", 5, FLOAT), "last": op("Relu", 5, FLOAT)}
    nodes |= {"select": {"type": "NonZero", "outputs": [OPEN]}, "data": {"outputs": [FLOAT]}}
    plan = tk.plan(graph_of(f"data>hccl>use>last data>{'>'.join(CHAIN)}>last>select>out", **nodes))
    problem = row(plan, "blocked_overlap")
    assert problem.gain_us > 400 and math.isnan(problem.speedup) and "us shorter" in problem.remedy


def test_input_shapes_are_not_asked_for_if_the_inputs_are_fixed():
    assert "input_shapes" not in row(detector(), "dynamic").message


def test_a_profile_that_lacks_an_operator_still_times_the_rest(tmp_path):
    path = tmp_path / "op_summary.csv"
    path.write_text("\n".join(["Op Name,Task Duration(us)", *(f"{name},2" for name in CHAIN[1:])]))
    assert "host_bound" in kinds(open_chain(), path)


def test_whoever_passed_a_profile_is_not_asked_for_one(tmp_path):
    path = tmp_path / "op_summary.csv"
    path.write_text("\n".join(["Op Name,Task Duration(us)", *(f"{name},2" for name in CHAIN[3:])]))
    message = row(open_chain(), "dynamic", path).message
    assert "The profile lacks" in message and "`overrides`" in message


def test_the_row_of_a_dynamic_graph_says_what_was_not_checked():
    assert kinds(open_chain()) == ["dynamic"] and "not checked" in row(open_chain(), "dynamic").message


def test_a_graph_from_before_shape_inference_does_not_pass_for_healthy(monkeypatch):
    graph = graph_of("data>a>out", data={"outputs": [FLOAT]}, a={"outputs": [FLOAT]})
    assert kinds(tk.plan(graph)) == []
    monkeypatch.setattr(type(graph.data), "has_inferred_shapes", False)
    plan = tk.plan(graph_of("data>a>out", data={"outputs": [FLOAT]}, a={"outputs": [FLOAT]}))
    assert "Build dump" in row(plan, "unchecked").remedy and "unchecked" in repr(plan)
