import json
import pickle
import random

import onnx.parser
import pytest

import toolkit as tk
from tests.formats import files
from tests.formats.torchair_files import linear
from toolkit.formats.ge.model_def_writer import to_model_def
from toolkit.graph.gears import input_shapes_of

MLP = "g (float[n, 2048] x, float[2048, 2048] w) => (float[n, 2048] y) { h = MatMul(x, w)  y = Relu(h) }"
PAIR = "g (float[a, b] x, float[c, d] z) => (float[a, b] y, float[c, d] v) { y = Relu(x)  v = Abs(z) }"


def onnx_file(folder, text=MLP):
    model = onnx.parser.parse_model(f'<ir_version: 7, opset_import: ["" : 13]> {text}')
    return files.write(folder, "model.onnx", model.SerializeToString())


def test_each_gear_is_a_static_branch_of_one_case(tmp_path):
    graph = tk.load(onnx_file(tmp_path), gears=[[4], [1]])
    nodes = graph.nodes.set_index("name")
    assert graph.gears == [[4], [1]]
    assert nodes.loc["Relu_1_ascend_mbatch_batch_1", ["graph", "shape"]].tolist() == ["Batch_1", (1, 2048)]
    assert nodes.loc["x", "shape"] == nodes.loc["ascend_mbatch_shape_case", "shape"] == (4, 2048)
    assert graph.attrs("x")["_mbatch_origin_input_dims"] == [-1, 2048]
    assert graph.attrs("w_ascend_mbatch_batch_0") == {"index": 1, "_parent_node_index": 2, "_batch_label": "Batch_0"}
    plan = tk.plan(graph)
    assert not plan.nodes["dynamic"].any()
    assert plan.verify().empty


@pytest.mark.parametrize(
    ("arguments", "x", "z"),
    [
        ({"gears": [[1, 2], [5, 6]]}, [5, 6], [5, 6]),
        ({"dynamic_image_size": "1,2;5,6"}, [5, 6], [5, 6]),
        ({"dynamic_dims": "1,2,3,4; 5,6,7,8;"}, [5, 6], [7, 8]),
        ({"dynamic_dims": "1,2,3;5,6,7", "input_shapes": {"z": [9, -1], "x": [-1, -1]}}, [6, 7], [9, 5]),
        ({"dynamic_batch_size": "1,5", "input_shapes": {"b": 2, "d": 3}}, [5, 2], [5, 3]),
    ],
)
def test_the_inputs_take_a_gear_as_in_atc(arguments, x, z, tmp_path):
    graph = tk.load(onnx_file(tmp_path, PAIR), **arguments)
    assert input_shapes_of(graph.data, tuple(graph.gears[1])) == {"x": x, "z": z}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"gears": [[1, 2, 3], [4, 5, 6]]}, "3 sizes in a gear, but the inputs have 4 open sizes"),
        ({"dynamic_batch_size": "1,2"}, "only the first size"),
        ({"gears": range(1, 102)}, "101 gears, and GE takes 2 to 100"),
        ({"gears": [[1, 2]]}, "1 gear,"),
        ({"gears": [[1, 2], [1, 2]]}, "more than once"),
        ({"gears": [[1, 2], [3]]}, r"unlike \[3\]"),
        ({"gears": [[1, 2], [3, -1]]}, "from 1 up"),
        ({"gears": 4}, "must list the gears"),
        ({"gears": [1, 2], "dynamic_dims": "1;2"}, "Only one"),
        ({"gears": [1, 2], "input_shapes": {"x": [1, 1], "z": [1, 1]}}, "no input has an open size"),
        ({"gears": [[1, 2], [3, 4]], "input_shapes": {"a": "1~8"}}, "has a range"),
    ],
)
def test_gears_that_do_not_fit_are_refused_with_the_cause(arguments, cause, tmp_path):
    with pytest.raises(tk.OptionError, match=cause):
        tk.load(onnx_file(tmp_path, PAIR), **arguments)


@pytest.mark.parametrize("seed", range(3))
def test_gears_outlast_every_format(seed, tmp_path):
    gears = [[size] for size in random.Random(seed).sample(range(1, 99), 4)]
    graph = tk.load(onnx_file(tmp_path), gears=gears)
    compiled = files.write(tmp_path, "m.om", files.as_om({0: files.compress(to_model_def(graph.data))}))
    for copy in tk.load(graph.save(tmp_path / "g.json")), tk.load(compiled), pickle.loads(pickle.dumps(graph)):
        assert copy.gears == gears
    with pytest.raises(tk.OptionError, match="has its gears already"):
        tk.load(compiled, gears=gears)


def test_a_model_with_subgraphs_gets_gears(tmp_path):
    path = files.write(tmp_path, "m.onnx", files.onnx_model().SerializeToString())
    graph = tk.load(path, gears=[1, 8])
    assert len(graph.data.graphs.name) == 1 + 2 * len(tk.load(path).data.graphs.name)
    assert tk.plan(graph).verify().empty


def test_a_torchair_export_has_the_gears_of_its_options(tmp_path):
    path = linear().write(tmp_path, "export.air")
    assert tk.load(path).gears == []
    (tmp_path / "options.json").write_text(json.dumps({"compile options": {"graph": {"ge.dynamicDims": "2;8;4"}}}))
    graph = tk.load(path)
    assert graph.gears == [[2], [8], [4]]
    assert graph.nodes.set_index("name").loc["mm_ascend_mbatch_batch_1", "shape"] == (16, 4096)
    assert tk.load(path, gears=[1, 3]).gears == [[1], [3]]
    assert tk.load(path, input_shapes={"s0": 2}).gears == []


def test_a_graph_is_read_again_at_a_size_only_from_its_unchanged_file(tmp_path):
    path = onnx_file(tmp_path)
    graph = tk.load(path)
    assert graph.at_size({"n": 4}).data is graph.at_size({"n": 4}).data
    assert graph.at_size({"n": 4}).nodes["shape"][3] == (4, 2048)
    onnx_file(tmp_path, PAIR)
    with pytest.raises(tk.FormatError, match="has changed"):
        graph.at_size({"n": 5})
    with pytest.raises(tk.OptionError, match="needs the ONNX model"):
        tk.load(graph.save(tmp_path / "g.json")).at_size({"n": 4})
