import math

import onnx
import pytest
from onnx import TensorProto, helper

import toolkit as tk
from tests.diagnose.helpers import FLOAT, OPEN, kinds, op, plan_of, row
from tests.graphs import graph_of

NAMES = [f"n{number}" for number in range(10)]


def chain(us, tensor=OPEN, options=None, **changed):
    fields = {name: op("Relu", us, tensor) for name in NAMES} | changed
    return plan_of(">".join(["data", *NAMES, "out"]), options, data={"outputs": [tensor]}, **fields)


def test_an_open_input_is_the_cause_and_not_the_operators_that_inherit_its_shape():
    problem = row(chain(500), "dynamic")
    assert problem.node == "data"
    assert problem.message.startswith("10 operators are dynamic") and "[-1, 8]" in problem.message


def test_the_same_model_with_fixed_shapes_is_healthy():
    assert kinds(chain(2, FLOAT)) == []


def test_an_operator_that_makes_an_unknown_size_is_the_cause():
    plan = chain(500, FLOAT, n7=op("NonZero", 500, OPEN), n8=op("Relu", 500, OPEN), n9=op("Relu", 500, OPEN))
    assert row(plan, "dynamic").node == "n7"


def test_each_cause_has_a_row_with_its_own_operators():
    tiled = op("Attention", 500, FLOAT, attrs={"_dynamic_tiling_depend_op": True})
    plan = chain(500, FLOAT, n0=tiled, n8=op("NonZero", 500, OPEN), n9=op("Relu", 500, OPEN))
    table = plan.diagnose().query("kind == 'dynamic'")
    assert dict(zip(table["node"], table["message"].str[:10], strict=True)) == {"n0": "1 operator", "n8": "2 operator"}


@pytest.mark.parametrize(("chip", "options"), [("910B", {"tiling_sink": True}), ("310B", None)])
def test_tiling_on_the_device_is_tried_where_the_chip_has_it(chip, options):
    tiled = op("Attention", 5, FLOAT, attrs={"_dynamic_tiling_depend_op": True})
    problem = row(chain(5, FLOAT, {"chip": chip}, n0=tiled), "dynamic")
    assert problem.options == options and ("tiling_schedule_optimize" in problem.remedy) == bool(options)


def test_an_option_that_makes_everything_dynamic_is_the_cause():
    problem = row(chain(5, FLOAT, {"static_min_ops": -1}), "dynamic")
    assert "`static_min_ops` is -1" in problem.message and problem.speedup_low > 1


def test_small_dynamic_kernels_are_host_bound():
    problem = row(chain(2), "host_bound")
    assert problem.cost_us == 10 * 20 + 2 - 10 * 2
    assert "assumed to take 20 us" in problem.message and problem.is_estimate


def test_long_kernels_or_a_fast_host_are_not_host_bound():
    assert kinds(chain(100)) == ["dynamic"]
    assert kinds(chain(2), None, tk.Device(launch_us=1)) == ["dynamic"]


@pytest.mark.parametrize(("gap_us", "is_host_bound"), [(0, False), (30, True)])
def test_a_measured_step_without_gaps_outranks_the_assumed_launch_time(tmp_path, gap_us, is_host_bound):
    lines = [f"{name},{1000 + number * (5 + gap_us)},5" for number, name in enumerate(NAMES)]
    path = tmp_path / "op_summary.csv"
    path.write_text("\n".join(["Op Name,Task Start Time(us),Task Duration(us)", *lines]))
    assert ("host_bound" in kinds(chain(5), path)) == is_host_bound


@pytest.fixture
def open_model(tmp_path):
    ends = ["x", *NAMES]
    nodes = [helper.make_node("Softmax", [ends[n]], [ends[n + 1]], ends[n + 1]) for n in range(len(NAMES))]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT16, ["N", 8]) for name in (ends[0], ends[-1]))
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [x], [y])), tmp_path / "m.onnx")
    return tk.plan(tmp_path / "m.onnx")


def test_without_sizes_no_time_is_stated_and_the_host_is_not_blamed(open_model):
    assert kinds(open_model) == ["dynamic"]
    problem = row(open_model, "dynamic")
    assert math.isnan(problem.cost_us) and "`input_shapes`" in problem.message
    assert "--input_shape" in problem.remedy


def test_with_sizes_the_static_model_is_tried(open_model):
    problem = row(open_model, "dynamic", input_shapes={"x": [4, 8]})
    static = tk.plan(tk.load(open_model.graph.data.source.path, input_shapes={"x": [4, 8]}))
    dynamic_us = open_model.simulate(input_shapes={"x": [4, 8]}).makespan_us
    assert problem.gain_us == pytest.approx(dynamic_us - static.simulate().makespan_us)


def test_a_label_without_effect_has_at_stake_what_it_could_hide():
    nodes = {"a": op("MatMul", 3000, OPEN), "b": op("Relu", 5000, OPEN), "c": op("Relu", 5, OPEN)}
    plan = tk.plan(graph_of("data>a>c>out data>b>c", data={"outputs": [OPEN]}, **nodes), labels={"b": "side"})
    assert kinds(plan) == ["blocked_overlap", "dynamic"]
    assert row(plan, "blocked_overlap").cost_us == 3000 and "under 1%" in row(plan, "dynamic").message
