"""What every graph format has in common, and what a ModelDef says."""

import gzip
import io
import json
import pickle
import re
import tarfile

import pytest

import toolkit as tk
from tests.formats import files
from tests.formats.files import graph, model, op, write
from toolkit.formats import limits
from toolkit.graph.data import UNSET
from toolkit.graph.tensors import Tensor

TEXTS = {"ge_proto": files.as_text, "ge_onnx": files.as_ge_onnx, "atc JSON": files.as_atc_json}
WRITERS = TEXTS | {
    "AIR": lambda message: message.SerializeToString(),
    "OM": lambda message: files.as_om({0: message}),
}


def loaded(folder, message, name="dump.txt", **arguments):
    return tk.load(write(folder, name, files.as_text(message)), **arguments)


def archive_of(*contents):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for index, content in enumerate(contents):
            member = tarfile.TarInfo(f"file{index}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, archive_of])
@pytest.mark.parametrize("format", WRITERS)
def test_every_format_gives_the_same_graph(format, pack, tmp_path):
    content = WRITERS[format](files.built_model())
    found = tk.load(write(tmp_path, "no_suffix", pack(content.encode() if isinstance(content, str) else content)))
    expected = loaded(tmp_path, files.built_model())
    assert found.data.source.format == format
    assert found.to_dict()["nodes"] == expected.to_dict()["nodes"]
    assert found.data.nodes.stream.tolist() == [0, 0, 0, 1, 1, 1]
    assert found.attrs("a")["note"] == 'say "hi"\n'


@pytest.mark.parametrize("format", TEXTS)
@pytest.mark.parametrize(
    ("encoding", "given"),
    [("utf-8-sig", None), ("utf-8-sig", "utf-8"), ("gbk", "gbk"), ("utf-16", "utf-16"), ("utf-16-le",) * 2],
)
def test_text_as_windows_saves_it(format, encoding, given, tmp_path):
    text = "\n" + TEXTS[format](files.source_model()).replace(r"\345\215\267\347\247\257", "卷积")
    path = write(tmp_path, "dump", text.replace("\n", "\r\n").encode(encoding))
    assert tk.load(path, encoding=given).nodes["name"].tolist() == ["x", "w", "卷积", "out"]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_another_encoding_is_asked_for(encoding, tmp_path):
    with pytest.raises(tk.FormatError, match="encoding="):
        tk.load(write(tmp_path, "dump.txt", 'graph { op { name: "卷积" type: "Data" } }'.encode(encoding)))


@pytest.mark.parametrize("format", WRITERS)
def test_a_graph_outlives_its_file_and_holds_no_weights(format, tmp_path):
    path = write(tmp_path, "model", WRITERS[format](files.source_model(200_000)))
    data = tk.load(path).data
    path.unlink()
    pickled = pickle.dumps(data)
    assert len(pickled) < 20_000
    assert tk.Graph(pickle.loads(pickled)).attrs("卷积")["alpha"] == 0.5


@pytest.mark.parametrize("format", ["ge_proto", "AIR"])
def test_weights_are_kept_when_asked_for(format, tmp_path):
    path = write(tmp_path, "model", WRITERS[format](files.source_model(10_000)))
    assert tk.load(path, weights=True).data.details(1).attrs["value"]["tensor"]["data"] == b"\x07w" * 5000


@pytest.mark.parametrize("format", WRITERS)
def test_a_truncated_file_is_refused(format, tmp_path):
    content = WRITERS[format](files.source_model(10_000))
    with pytest.raises(tk.FormatError, match=r"half: .*truncated"):
        tk.load(write(tmp_path, "half", content[: len(content) // 2]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"hello", "holds no graph"),
        (b"\0" * 1000, "holds no graph"),
        (b"\x89PNG\r\n\x1a\n", "not UTF-8 text"),
        (b"PK\x03\x04", r"\.om2"),
        (files.OP_SUMMARY, "load_profile"),
        (files.TRACE, "load_profile"),
        ("graph {}", "no operators"),
        ('node { name: "a" op: "Const" }', "TensorFlow"),
        ('ir_version: 8 graph { node { op_type: "Relu" } }', "binary form"),
        ("[" * 100_000, "nested too deeply"),
        ('{"graph": [{"op": [{"id": "x"}]}]}', r"graph\[0\]\.op\[0\]\.id: 'x' is not a valid value"),
        (gzip.compress(b"graph {" + b" op { }" * 999)[:40], "truncated or damaged"),
        (archive_of(b'graph { op { name: "a" type: "Data" } }', b"other"), "exactly one file"),
        (b"\x3a\xff\xff\xff\xff\x0f\x12", "claims 4,294,967,295 bytes"),
    ],
    ids=range(15),
)
def test_wrong_files_are_named_with_the_cause(content, message, tmp_path):
    with pytest.raises(tk.FormatError, match=f"wrong: .*{message}"):
        tk.load(write(tmp_path, "wrong", content))


def test_wrong_arguments(tmp_path):
    path = write(tmp_path, "dump.txt", files.as_text(files.built_model()))
    for arguments in ({"encoding": "klingon"}, {"encoding": "hex"}, {"input_shapes": {"x": [1]}}, {"stage": "Build"}):
        with pytest.raises(tk.OptionError, match=r"dump\.txt"):
            tk.load(path, **arguments)
    for other in (None, "", tmp_path / "absent", "x" * 5000):
        with pytest.raises(tk.ToolkitError):
            tk.load(other)


def test_a_gzip_bomb_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES_AT_ANY_RATIO", 10**6)
    with pytest.raises(tk.FormatError, match="unpacks to more than 300 times"):
        tk.load(write(tmp_path, "bomb.gz", gzip.compress(b"graph {" + b" " * 10**7)))


def test_an_attribute_of_the_wrong_type_is_ignored(tmp_path):
    data = loaded(tmp_path, model(graph("g", op("a", attrs={"_stream_label": 3, "_user_stream_label": b"\xff"})))).data
    assert not data.has("_stream_label", "_user_stream_label").any()


def test_atc_json_may_hold_strings_that_were_never_escaped(tmp_path):
    attrs = [{"key": "path", "value": {"s": "C:\\xyz\\"}}, {"key": "later", "value": {"new_kind": 1}}]
    document = {"graph": [{"op": [{"name": "a", "type": "T", "attr": attrs, "output_desc": [None, {"dtype": 2}]}]}]}
    found = tk.load(write(tmp_path, "model.json", json.dumps(document)))
    assert found.attrs("a") == {"path": "C:\\xyz\\"}
    assert [tensor.dtype for tensor in found.data.outputs(0)] == ["undefined", "float16"]


@pytest.mark.parametrize("format", ["atc JSON", "Graph JSON"])
def test_half_a_surrogate_pair_in_any_json_string_is_handled(format, tmp_path):
    text = files.as_atc_json(files.built_model())
    if format == "Graph JSON":
        text = json.dumps(loaded(tmp_path, files.built_model()).to_dict())
    refusals = []
    for string in re.finditer(r'"\w+"', text):
        path = write(tmp_path, "odd.json", text[: string.start()] + r'"\ud800"' + text[string.end() :])
        try:
            tk.load(path).save(tmp_path / "out.air")
        except tk.ToolkitError as error:
            refusals.append(str(error))
    assert refusals
    assert all("odd.json" in message for message in refusals)


def test_link_order_decides_the_order_of_consumers(tmp_path):
    consumers = [
        op(name, inputs=["x:0"], attrs={"_src_out_peer_index_for_ge_txt_load": [at]})
        for name, at in (("a", 1), ("b", 0))
    ]
    assert loaded(tmp_path, model(graph("g", op("x", "Data"), *consumers))).data.outgoing.of(0).tolist() == [2, 1]


def test_options_shapes_and_model_attributes(tmp_path):
    data_op = op("x", "Data", shape=[-1, 3])
    files.write_attrs(data_op.output_desc[0].attr, {"shape_range": [[1, 8], [3, 3]]})
    message = model(graph("g", data_op, attrs={"GraphOptions": {"ge.hcomParallel": "1"}}), attrs={"soc_version": "X"})
    data = loaded(tmp_path, message).data
    assert data.graphs.attrs[0] == {"GraphOptions": {"ge.hcomParallel": "1"}}
    assert data.source.model_attrs == {"soc_version": "X"}
    assert data.outputs(0) == [Tensor((-1, 3), "float16", "ND", ((1, 8), (3, 3)))]


@pytest.mark.parametrize(
    ("fields", "dynamic", "name", "assigned"),
    [
        ({}, False, "dump.txt", False),
        ({}, False, "ge_proto_00001_graph_0_Build.txt", True),
        ({"stream_id": -1}, False, "dump.txt", True),
        ({"output_i": [0]}, False, "dump.txt", True),
        ({"stream_id": -1}, True, "dump.txt", False),
        ({"stream_id": 1}, True, "dump.txt", True),
        ({"attrs": {"_send_event_ids": [0]}}, True, "dump.txt", True),
    ],
)
def test_streams_count_only_after_assignment(fields, dynamic, name, assigned, tmp_path):
    data = loaded(tmp_path, model(graph("g", op("a", **fields), attrs={"_graph_unknown_flag": dynamic})), name).data
    assert (data.graphs.dynamic[0], data.nodes.stream[0] != UNSET) == (dynamic, assigned)


@pytest.mark.parametrize(
    ("called", "message"), [(["gone"], "which the file lacks"), (["body", "body"], "which another node owns")]
)
def test_a_nested_graph_has_one_owner(called, message, tmp_path):
    with pytest.raises(tk.FormatError, match=message):
        loaded(tmp_path, model(graph("g", op("a", "If", subgraph_name=called)), graph("body", op("b"))))


def test_a_graph_that_nothing_calls_is_noted(tmp_path):
    found = loaded(tmp_path, model(graph("g", op("a")), graph("stray", op("b"))))
    assert len(found) == 1
    assert "'stray'" in found.data.source.notes[0]


def test_the_members_of_a_super_kernel_are_nested_in_it(tmp_path):
    kernel = op("sk", "SuperKernel", stream_id=1)
    members = graph("inner", op("m", stream_id=2), op("send", "SendMem", ["m:-1"], {"event_id": 7}, stream_id=2))
    kernel.attr["_sk_sub_graph"].g.CopyFrom(members)
    data = loaded(tmp_path, model(graph("g", kernel, op("after", inputs=["sk:0"])))).data
    assert data.nodes.name.decode().tolist() == ["sk", "m", "send", "after"]
    assert (data.nodes.graph.tolist(), data.nodes.stream.tolist()) == ([0, 1, 1, 0], [1, 2, 2, 0])


def test_ge_onnx_finds_the_owners_of_nested_graphs(tmp_path):
    calls = [op("x", "Data"), op("if", "If", ["x:0", "x:0"]), op("frame_PartitionedCall_0", "PartitionedCall")]
    bodies = [graph(name, op("in", "Data")) for name in ("frame", "yes", "no")]
    data = tk.load(write(tmp_path, "dump", files.as_ge_onnx(model(graph("g", *calls), *bodies)))).data
    owners = dict(zip(data.graphs.name[1:], data.nodes.name.take(data.graphs.parent[1:]).decode(), strict=True))
    assert owners == {"yes": "if", "no": "if", "frame": "frame_PartitionedCall_0"}
    assert "guessed" in data.source.notes[-1]


def test_ge_onnx_takes_owners_and_the_order_of_branches_from_the_ids(tmp_path):
    root = graph("g", op("x", "Data", id=0), op("outer", "If", ["x:0"], id=1), op("out", "NetOutput", id=7))
    then = graph("then", op("inner", "Case", id=2), op("end", "NetOutput", id=5))
    bodies = [graph(name, op("in", "Data", id=number)) for name, number in (("else", 6), ("b", 4), ("a", 3))]
    data = tk.load(write(tmp_path, "dump", files.as_ge_onnx(model(root, *bodies, then)))).data
    owners = zip(data.graphs.name[1:], data.nodes.name.take(data.graphs.parent[1:]).decode(), strict=True)
    assert list(owners) == [("then", "outer"), ("a", "inner"), ("b", "inner"), ("else", "outer")]
    assert "guessed" not in " ".join(data.source.notes)


def test_ge_onnx_without_attributes_has_no_streams(tmp_path):
    path = write(tmp_path, "ge_onnx_00001_graph_0_Build.pbtxt", 'graph { node { name: "a" op_type: "ge:Data" } }')
    assert tk.load(path).data.nodes.stream.tolist() == [UNSET]


def test_ge_onnx_descriptors_in_json_and_with_ranges(tmp_path):
    text = """graph { node { name: "a" op_type: "ge:Split"
        attribute { name: "output_desc_0" type: STRING s: '{"dtype": "DT_BF16", "shape": [4], "layout": "NZ"}' }
        attribute { name: "output_desc_shape:1" type: INTS ints: -1 }
        attribute { name: "output_desc_attr_shape_range:1_0" type: INTS ints: [1, 9] } } }"""
    outputs = tk.load(write(tmp_path, "dump", text)).data.outputs(0)
    assert outputs == [Tensor((4,), "bf16", "NZ"), Tensor((-1,), "undefined", "", ((1, 9),))]


@pytest.mark.parametrize("dump", [files.as_text, files.as_torchair_pbtxt])
def test_torchair_dumps_are_approximate(dump, tmp_path):
    source = files.source_model(100_000).graph[0]
    for each in source.op[0], source.op[2]:
        each.output_desc[0].ClearField("shape")
    source.op[0].output_desc[0].attr["_meta"].s = b"Tensor(dtype=torch.float16, shape=torch.Size([Max(1, s0), 64])"
    found = tk.load(write(tmp_path, "dynamo", dump(source)))
    assert found.attrs("卷积") == {"_user_stream_label": "side", "alpha": 0.5, "strides": [1, 2]}
    assert [tensor.shape for tensor in found.data.nodes.tensors.decode()] == [(-1, 64), (2, 3), (-2,), (2, 3)]
    assert found.data.edges.is_control.sum() == 1
    assert "approximate" in found.data.source.notes[0]
    assert "DUMP_GE_GRAPH" in found.data.source.notes[0]


def test_a_cost_keeps_its_memory_time():
    cost = {"us": 9.0, "vector": 4, "memory_us": 7.5}
    graph = tk.Graph.from_dict({"name": "g", "nodes": [{"name": "a", "type": "Relu", "cost": cost}]})
    assert graph.to_dict()["nodes"][0]["cost"] == cost
    assert tk.plan(graph).simulate().data.costs.memory_us.tolist() == [7.5]
