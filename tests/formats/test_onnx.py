from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest

import toolkit as tk
from tests.formats import files
from toolkit.formats.onnx import onnx_shapes

TEST_MODELS = sorted((Path(onnx.__file__).parent / "backend/test/data").glob("[ls]i[gm]*/**/*.onnx"))


def load(folder, model, **arguments):
    if isinstance(model, str):
        model = onnx.parser.parse_model(f'<ir_version: 7, opset_import: ["" : 11]> {model}')
    return tk.load(files.write(folder, "model.onnx", model.SerializeToString()), **arguments)


def shapes(graph):
    names = graph.data.nodes.name.decode()
    return {name: graph.data.outputs(node)[0].shape for node, name in enumerate(names) if graph.data.outputs(node)}


def test_bodies_get_outer_tensors_through_their_parent(tmp_path):
    graph = load(tmp_path, files.onnx_model())
    nodes = {node["name"]: node for node in graph.to_dict()["nodes"]}
    assert nodes["If_1"]["inputs"] == ["flag:0", "Mul_0:0", "x:0"]
    assert [body["name"] for body in nodes["If_1"]["subgraphs"]] == ["then", "otherwise"]
    assert graph.attrs("otherwise::x")["_parent_node_index"] == 2
    assert (nodes["Loop_2"]["type"], nodes["Loop_2"]["inputs"][-1]) == ("While", "w:0")
    assert nodes["Loop_2"]["subgraphs"][0]["nodes"][-1]["inputs"] == ["Add_1:0", "Identity_0:0"]
    assert any("approximate" in note for note in graph.data.source.notes)


@pytest.mark.parametrize(("given", "batch"), [(None, -1), ({"x": (8, 4)}, 8), ({"batch": np.int64(8)}, 8)])
def test_symbolic_sizes_are_unknown_until_fixed(given, batch, tmp_path):
    assert shapes(load(tmp_path, files.onnx_model(), input_shapes=given))["Mul_0"] == (batch, 4)


def test_computed_shapes_become_static(tmp_path):
    text = """g (float[n, 6] x) => (float[?, ?] z) <int64[1] first = {0}, int64[1] rest = {-1}, int64[1] two = {2}> {
        shape = Shape(x)  n = Gather(shape, first)  twice = Mul(n, two)  wanted = Concat<axis = 0>(twice, rest)
        y = Reshape(x, wanted)  z = Relu(y) }"""
    found = shapes(load(tmp_path, text, input_shapes={"n": 4}))
    assert (found["Shape_0"], found["Relu_5"]) == ((2,), (8, 3))


@pytest.mark.parametrize(
    ("given", "message"),
    [({"xx": [1]}, "Did you mean 'x'"), ({"x": [1]}, "2 dimensions"), ({"x": [1.5, 4]}, "whole"), ("x:1,4", "a dict")],
)
def test_wrong_input_shapes(given, message, tmp_path):
    with pytest.raises(tk.OptionError, match=message):
        load(tmp_path, files.onnx_model(), input_shapes=given)


def test_types_that_mean_something_else_in_ge_are_renamed(tmp_path):
    graph = load(tmp_path, "g (bool[2] c, float[2] x) => (float[2] y) { y = Where(c, x, x) }")
    assert graph.nodes["type"].tolist() == ["Data", "Data", "SelectV2", "NetOutput"]


def test_a_lie_about_a_size_is_not_evaluated(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_shapes, "ReferenceEvaluator", lambda *_, **__: pytest.fail("evaluated"))
    text = """g (float[n] x) => (float[2] big, float[?] y) <int64[1] size = {9000000000}> {
        big = ConstantOfShape(size)  y = Relu(x) }"""
    assert len(load(tmp_path, text)) == 5


def test_a_missing_producer_is_named(tmp_path):
    with pytest.raises(tk.FormatError, match="'Relu_0' reads 'lost'"):
        load(tmp_path, "g (float[2] x) => (float[2] y) { y = Relu(lost) }")


@pytest.mark.parametrize("path", TEST_MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_models_of_the_onnx_package_can_be_planned(path):
    graph = tk.load(path)
    assert len(graph) > len(onnx.load(path).graph.node)
    assert tk.plan(graph).nodes["engine"].notna().all()


def test_unnamed_nodes_are_counted_among_themselves(tmp_path):
    model = onnx.parser.parse_model(
        """<ir_version: 7, opset_import: ["" : 11]>
        g (float[2] x) => (float[2] y) { a = Abs(x)  b = Relu(a)  c = Neg(b)  d = Relu(c)  y = Exp(d) }"""
    )
    model.graph.node[0].name = "first"
    model.graph.node[4].name = "Neg_1"
    assert load(tmp_path, model).nodes["name"].tolist()[1:-1] == ["first", "Relu_0", "Neg_1_1", "Relu_2", "Neg_1"]


@pytest.mark.parametrize("given", [{"x": ["1~8", 4]}, {"batch": "1~8"}])
def test_a_range_is_an_unknown_size_with_bounds(given, tmp_path):
    tensor = load(tmp_path, files.onnx_model(), input_shapes=given).data.first_output(0)
    assert (tensor.shape, tensor.shape_range) == ((-1, 4), ((1, 8), (4, 4)))
    with pytest.raises(tk.OptionError, match="rising"):
        load(tmp_path, files.onnx_model(), input_shapes={"batch": "8~1"})
