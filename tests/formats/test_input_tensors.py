"""A node's own view of its inputs, the origin of tensors, and what a source says of itself."""

import json
import pickle
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import toolkit as tk
from toolkit.graph.layout import arranged
from toolkit.graph.source import InputKind
from toolkit.graph.tensors import Tensor


def tensor(*shape):
    return {"shape": list(shape), "dtype": "float16", "format": "ND"}


def product(**fields):
    nodes = [
        {"name": "x", "type": "Data", "outputs": [tensor(2, 4, 8)]},
        {"name": "w", "type": "Data", "outputs": [tensor(8, 8)]},
        {"name": "mm", "type": "MatMulV2", "inputs": ["x", "w", "^x"], "outputs": [tensor(8, 8)], **fields},
    ]
    return tk.Graph.from_dict({"name": "g", "nodes": nodes})


def seen(data):
    """The shape that each data input has, by reader and port."""
    edges = data.edges
    return {
        (data.nodes.name[edges.dst[edge]], int(edges.slot[edge])): data.edge_tensors[edge].shape
        for edge in np.flatnonzero(~edges.is_control)
    }


@pytest.mark.parametrize("name", ["g.json", "g.air", "networkx", "pickle"])
def test_a_reader_keeps_its_own_input_shape_through_every_format(tmp_path, name):
    graph = product(input_tensors={"0": tensor(8, 8)})
    if name == "networkx":
        copy = tk.Graph.from_networkx(graph.to_networkx())
    elif name == "pickle":
        copy = pickle.loads(pickle.dumps(graph))
    else:
        copy = tk.load(graph.save(tmp_path / name))
    assert seen(copy.data) == {("mm", 0): (8, 8), ("mm", 1): (8, 8)}
    assert copy.to_dict()["format"] == 2


def test_a_graph_without_own_inputs_holds_no_rows_and_stays_format_1():
    assert len(product().data.nodes.input_tensors) == 0
    assert product().to_dict()["format"] == 1


@pytest.mark.parametrize("given", [{"2": tensor(1)}, {"first": tensor(1)}, {"0": {}}])
def test_a_tensor_for_no_input_is_refused(given):
    with pytest.raises(tk.ToolkitError, match=r"'mm'.*input"):
        product(input_tensors=given)


@pytest.mark.parametrize("seed", range(5))
def test_own_inputs_follow_their_nodes_when_these_are_moved_and_joined(seed):
    rng = random.Random(seed)
    nodes = [{"name": "n0", "type": "Data", "outputs": [tensor(0)]}]
    for row in range(1, 20):
        inputs = [f"n{rng.randrange(row)}" for _ in range(rng.randrange(4))]
        own = {str(port): tensor(row, port) for port in range(len(inputs)) if rng.random() < 0.5}
        nodes.append(
            {"name": f"n{row}", "type": "Add", "inputs": inputs, "outputs": [tensor(row)], "input_tensors": own}
        )
    data = tk.Graph.from_dict({"name": "g", "nodes": nodes}).data
    longer = replace(data, nodes=data.nodes.joined(product().data.nodes))
    moved, _ = arranged(longer, np.array(rng.sample(range(len(longer)), len(longer)), np.int32))
    assert seen(moved) == seen(data)


@pytest.mark.parametrize("path", sorted((Path(__file__).parent / "format_1").iterdir()), ids=lambda path: path.name)
def test_a_file_of_the_first_release_opens_whole(path):
    graph = tk.load(path)
    assert graph.to_dict() == json.loads(path.read_text())
    assert graph.data.source.kind == InputKind.GRAPH_JSON


def test_a_tensor_tells_its_origin(tmp_path):
    origin = {"origin_shape": [32, 64], "origin_data_type": "DT_BFLOAT16"}
    graph = product(outputs=[{"shape": [4, 2, 16, 16], "format": "FRACTAL_NZ", "attrs": origin}])
    expected = Tensor((4, 2, 16, 16), "float", "FRACTAL_NZ", origin_shape=(32, 64), origin_dtype="bf16")
    assert graph.data.outputs(2) == [expected]
    assert tk.load(graph.save(tmp_path / "g.air")).data.outputs(2) == [expected]


def test_empty_shapes_in_a_graph_of_ge_are_not_inferred_yet(tmp_path):
    assert tk.load(product().save(tmp_path / "late.air")).data.has_inferred_shapes
    assert not tk.load(product(outputs=[tensor()]).save(tmp_path / "early.air")).data.has_inferred_shapes


def test_the_external_weights_of_an_onnx_model_are_an_input(tmp_path):
    weight = numpy_helper.from_array(np.ones((64, 64), np.float32), "w")
    result = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
    model = helper.make_model(helper.make_graph([helper.make_node("Relu", ["w"], ["y"])], "g", [], [result], [weight]))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="weights.json")
    graph = tk.load(tmp_path / "m.onnx")
    with pytest.raises(tk.ToolkitError, match="input file"):
        graph.save(tmp_path / "weights.json")
    assert tk.load(graph.save(tmp_path / "m.json")).data.source.kind == InputKind.ONNX
