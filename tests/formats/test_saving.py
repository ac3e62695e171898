import numpy as np
import pytest

import toolkit as tk
from tests.formats import files
from tests.formats.files import write
from toolkit.formats import saving
from toolkit.formats.ge.air_writer import why_not_compiler_input
from toolkit.formats.ge.attr_values import read_value, write_value
from toolkit.formats.ge.schema import ge

UNKNOWN_FIELD = b"\xf8\x3e\x07"  # number 1007


def read_air(path):
    return ge.ModelDef.FromString(path.read_bytes())


@pytest.mark.parametrize(
    "value",
    [
        True,
        -3,
        0.5,
        "文",
        b"\xff",
        [],
        [1.5],
        ["a"],
        [False],
        [[1], []],
        [[0.5]],
        {"a": {"b": [{"c": 1}]}},
        {"data_type": 3},
    ],
    ids=repr,
)
def test_attribute_values_go_there_and_back(value):
    attr = ge.AttrDef()
    write_value(attr, value)
    assert repr(read_value(attr)) == repr(value)
    assert not attr.HasField("list") or attr.list.val_type


@pytest.mark.parametrize("as_text", [False, True])
def test_only_the_changes_are_written(as_text, tmp_path):
    model = files.source_model(50_000)
    model.graph[0].op[0].attr["_stream_label"].i = 3  # ignored, but kept
    model.graph[0].op[0].output_desc[0].attr_groups.attr_group_def.add().tensor_attr_group.symbolic_value.append("s0")
    if not as_text:
        model.graph[0].op[1].MergeFromString(UNKNOWN_FIELD)
    data = tk.load(write(tmp_path, "in", files.as_text(model) if as_text else model.SerializeToString())).data
    assert read_air(saving.save(data, tmp_path / "same.air")) == model

    changed = data.without_attrs(["_user_stream_label"]).with_attr_on(np.array([3]), "_user_stream_label", "tail")
    del model.graph[0].op[2].attr["_user_stream_label"]
    model.graph[0].op[3].attr["_user_stream_label"].s = b"tail"
    saved = saving.save(changed, tmp_path / "changed.air")
    assert read_air(saved) == model
    assert as_text or UNKNOWN_FIELD in saved.read_bytes()


def test_labels_land_on_the_right_nodes_of_nested_graphs(tmp_path):
    root = files.graph("g", files.op("if", "If", subgraph_name=["b", "a"]), files.op("n"), attrs={"of": "g"})
    model = files.model(root, *(files.graph(name, files.op("n"), attrs={"of": name}) for name in "ab"))
    data = tk.load(write(tmp_path, "in.air", model.SerializeToString())).data
    saved = saving.save(data.with_attr_on(np.array([1]), "_user_stream_label", "x"), tmp_path / "out.air")
    model.graph[2].op[0].attr["_user_stream_label"].s = b"x"
    assert read_air(saved) == model


@pytest.mark.parametrize("name", ["recommender", "control_flow"])
def test_graph_json_becomes_air(name, tmp_path):
    graph = tk.samples.load(name)
    again = tk.load(graph.save(tmp_path / "g.air"))
    assert again.edges.equals(graph.edges)
    assert again.data.nodes.engine.decode().tolist() == graph.data.nodes.engine.decode().tolist()
    assert again.data.graphs.dynamic.tolist() == graph.data.graphs.dynamic.tolist()


def test_every_port_in_use_gets_a_descriptor(tmp_path):
    nodes = [{"name": "a", "type": "Split"}, {"name": "b", "type": "Add", "inputs": ["", "a:2"]}]
    first, second = read_air(tk.Graph.from_dict({"name": "g", "nodes": nodes}).save(tmp_path / "g.air")).graph[0].op
    assert (len(first.output_desc), len(second.input_desc)) == (3, 2)


def test_gzipped_graph_json(tmp_path):
    graph = tk.samples.load("control_flow")
    assert tk.load(graph.save(tmp_path / "g.json.gz")).to_dict() == graph.to_dict()


def test_a_write_that_would_lose_something_is_refused(tmp_path):
    text = files.as_text(files.source_model())
    external = files.model(files.graph("g", files.op("w", "Const", attrs={"location": "air_weight/w"})))
    mixed = '{"name": "g", "nodes": [{"name": "n", "type": "T", "attrs": {"a": [1, "x"]}}]}'
    cases = {
        "newer GE": text + "future: 1",
        "already compiled": files.as_om({0: files.built_model()}),
        "air_weight/w": external.SerializeToString(),
        "node 'n': the items of a list": mixed,
    }
    for message, content in cases.items():
        with pytest.raises(tk.FormatError, match=message):
            tk.load(write(tmp_path, "in/model", content)).save(tmp_path / "out.air")
    assert not (tmp_path / "out.air").exists()


def test_weights_pass_through_graph_json_only_if_they_were_loaded(tmp_path):
    path = write(tmp_path, "in.air", files.source_model(100).SerializeToString())
    with pytest.raises(tk.FormatError, match="node 'w': a tensor lacks its data"):
        tk.load(tk.load(path).save(tmp_path / "bare.json")).save(tmp_path / "out.air")
    saved = tk.load(tk.load(path, weights=True).save(tmp_path / "full.json")).save(tmp_path / "out.air")
    assert read_air(saved).graph[0].op[1].attr["value"].t.data == b"\x07w" * 50


def test_graph_json_remembers_that_ge_wrote_an_unsorted_list(tmp_path):
    ops = [files.op("out", inputs=["b:0", "a:0"]), files.op("x", "Data"), *(files.op(n, inputs=["x:0"]) for n in "ab")]
    graph = tk.load(write(tmp_path, "dump.txt", files.as_text(files.model(files.graph("g", *ops)))))
    again = tk.load(graph.save(tmp_path / "g.json"))
    assert again.data.source.from_compiler
    assert tk.plan(again).nodes.equals(tk.plan(graph).nodes)


def test_the_source_must_be_unchanged_and_is_never_replaced(tmp_path):
    path = write(tmp_path, "in.air", files.source_model().SerializeToString())
    graph = tk.load(path)
    with pytest.raises(tk.FormatError, match="never overwritten"):
        graph.save(path)
    path.write_bytes(files.source_model(16).SerializeToString())
    with pytest.raises(tk.FormatError, match="has changed"):
        graph.save(tmp_path / "out.air")


def test_what_the_compiler_can_take(tmp_path):
    def why_not(message, name):
        return why_not_compiler_input(tk.load(write(tmp_path, name, files.as_text(message))).data)

    bare = files.source_model()
    del bare.graph[0].op[1].attr["value"]
    assert why_not(files.source_model(), "ge_proto_00001_graph_0_PreRunBegin.txt") is None
    assert "middle of a compilation" in why_not(files.source_model(), "ge_proto_00009_graph_0_AfterInfershape.txt")
    assert "stream assignment" in why_not(files.built_model(), "dump.txt")
    assert "'w' has no weights" in why_not(bare, "dump.txt")
