"""Configurations that make the inputs of a compute graph dynamic."""

import pytest

import toolkit as tk
from tests.flow.flows import df, one_node
from tests.graphs import graph_dict, graph_of
from tests.shared import SHARED, needs_shared


def shaped(*shape, **fields):
    return {"outputs": [{"shape": list(shape)}], **fields}


def two_inputs(batch=4):
    """The second input is listed first."""
    return graph_of(
        "data1>side>out data0>a>b>out",
        data1=shaped(2, attrs={"index": 1}),
        data0=shaped(batch, 3, attrs={"index": 0}),
        side=shaped(2),
        a=shaped(batch, 3),
        b=shaped(batch, 16),
    )


def wrapping(body, config):
    kinds = {node["type"]: node for node in body.to_dict()["nodes"]}
    inputs = sum(node["type"] == "Data" for node in body.to_dict()["nodes"])
    return one_node(df.graph("g", body, config), inputs=inputs, outputs=len(kinds["NetOutput"]["inputs"]))


def input_shape(text, **more):
    return {"build_options": {"ge.inputShape": text, **more}}


def shapes(body, config):
    nodes = df.compile(wrapping(body, config))["g"].to_dict()["nodes"]
    return {node["name"]: node["outputs"][0].get("shape") for node in nodes if node.get("outputs")}


@pytest.mark.parametrize(
    "config",
    [
        input_shape("1~8,3;2"),
        input_shape("data1:2;data0: -1, 3"),
        input_shape("1~8,3;2") | {"inputs_tensor_desc": [{"shape": [-1, 3]}, {}]},
        {"inputs_tensor_desc": [{"shape": [-1, 3]}, {"shape": [2]}]},
        {
            "build_options": {
                "ge.exec.dynamicGraphExecuteMode": "dynamic_execute",
                "ge.exec.dataInputsShapeRange": "[1~8,3],[2]",
            }
        },
    ],
)
def test_a_graph_with_open_sizes_is_planned_as_one_that_records_them(config):
    assert shapes(two_inputs(), config) == {"data1": [2], "side": [2], "data0": [-1, 3], "a": [-1, 3], "b": [-1, 16]}
    plan = tk.plan(wrapping(two_inputs(), config))["g"]
    expected = tk.plan(two_inputs(batch=-1))
    assert len(plan.frames) and plan.frames.equals(expected.frames) and plan.streams.equals(expected.streams)
    assert "approximate" in plan.replan(single_stream=True).notes["message"][0]
    assert any("shape inference was not run" in caveat for caveat in plan.simulate().caveats)


def test_a_graph_that_ge_has_built_keeps_its_shapes_with_a_note():
    built = graph_of("data>a>out", data=shaped(4, stream=0), a=shaped(4, stream=0), out={"stream": 0})
    assert shapes(built, input_shape("-1")) == {"data": [4], "a": [4]}
    assert "uses the shapes that the graph records" in tk.plan(wrapping(built, input_shape("-1"))).notes["message"][0]


def test_an_input_keeps_its_ranges():
    nodes = df.compile(wrapping(two_inputs(), input_shape("1~8,3;2")))["g"].to_dict()["nodes"]
    assert [node["outputs"][0].get("shape_range") for node in nodes if node["name"] == "data0"] == [[[1, 8], [3, 3]]]


def test_scalars_and_shapes_stay_known():
    body = graph_of(
        "data>pool>sum>after>out data>dims>out",
        data=shaped(4, 3),
        pool=shaped(2, 3),
        sum=shaped(),
        after=shaped(4),
        dims=shaped(2, type="Shape"),
    )
    expected = {"data": [-1, 3], "pool": [-1, -1], "sum": [], "after": [4], "dims": [2]}
    assert shapes(body, input_shape("-1,3")) == expected


@pytest.mark.parametrize("fields", [{}, {"data": shaped(), "a": shaped()}, {"data": shaped(-1, 3), "a": shaped()}])
def test_before_shape_inference_all_that_follows_is_unknown(fields):
    assert shapes(graph_of("data>a>out", **fields), input_shape("1~8,3")) == {"data": [-1, 3], "a": [-2]}


def test_unknown_shapes_enter_subgraphs():
    inner = graph_dict("data>inside>out", name="body", data=shaped(4, 3), inside=shaped(4, 3))
    body = graph_of("data>call>out", data=shaped(4, 3), call=shaped(4, 3, type="PartitionedCall", subgraphs=[inner]))
    call = df.compile(wrapping(body, input_shape("-1,3")))["g"].to_dict()["nodes"][1]
    assert call["subgraphs"][0]["nodes"][1]["outputs"][0]["shape"] == [-1, 3]


@pytest.mark.parametrize(
    ("config", "message"),
    [(input_shape("8,3;2"), "has none"), (input_shape("-1,3;2", **{"ge.dynamicDims": "1;4"}), "each gear")],
)
def test_fixed_sizes_and_gears_leave_the_graph_static_with_a_note(config, message):
    plans = tk.plan(wrapping(two_inputs(), config))
    assert plans["g"].nodes.equals(tk.plan(two_inputs()).nodes)
    assert message in plans.notes["message"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1~8,3", "gives 1 shape, but the graph has 2 inputs"),
        ("data0:1~8,3", "'data1' has no shape"),
        ("data0:1~8,3;2", "names no input"),
        ("1~8;2", "input 'data0': .*gives 1 dimension"),
        ("1~8,5;2", "dimension 1 the size 5"),
        ("5~8,3;2", "dimension 0 the size 5~8"),
        ("1~-1,3;2", "'1~-1' is not a size"),
        ("[1~8,3];[2]", "is not a size"),
    ],
)
def test_ranges_that_do_not_fit_the_graph_are_refused(text, message):
    with pytest.raises(tk.GraphError, match=rf"process point 'g': its configuration: ge\.inputShape.*{message}"):
        df.compile(wrapping(two_inputs(), input_shape(text)))


@needs_shared
def test_a_folder_of_ges_flow_dumps_takes_ranges():
    graph = tk.load(SHARED / "faults/flow_dumps")
    body = df.compile(graph, configs={"m": input_shape("-1;-1")})["m"]
    assert len(tk.plan(body).frames) > len(tk.plan(graph)["m"].frames)
