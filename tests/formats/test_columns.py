"""The readers and writers that handle many nodes at once give what handling each node alone would."""

import gc
import json
import pickle
import random

import networkx as nx
import numpy as np
import pytest

import toolkit as tk
from tests.formats import files
from tests.test_networkx import inputs_of, plain, random_graph
from toolkit.formats import wire_scan
from toolkit.formats.ge import atc_json, ge_onnx, model_def, op_reader
from toolkit.formats.ge.schema import ge, outline
from toolkit.formats.graph_json import reader
from toolkit.formats.wire_scan import Damage, Spans
from toolkit.gc_pause import gc_paused


def graph_with(*attrs):
    nodes = [{"name": f"n{index}", "type": "Relu", "attrs": own} for index, own in enumerate(attrs)]
    return {"name": "g", "nodes": nodes}


def by_every_route(graph, folder):
    yield tk.Graph.from_dict(graph.to_dict())
    yield tk.load(graph.save(folder / "g.json"))
    yield tk.Graph.from_networkx(graph.to_networkx())
    yield pickle.loads(pickle.dumps(graph))


def test_values_that_python_calls_equal_stay_apart(tmp_path):
    values = [1, 1.0, True, [0], [0.0], [False], "1", b"1"]
    graph = tk.Graph.from_dict(graph_with(*({"group": value, "own": value} for value in values)))
    for copy in (*by_every_route(graph, tmp_path), tk.load(graph.save(tmp_path / "g.air"))):
        for name in ("group", "own"):
            assert repr([copy.data.details(node).attrs[name] for node in range(len(values))]) == repr(values)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "\ud800", 2**80, 'a"\\\n\0文'])
def test_what_strict_json_lacks_survives(value, tmp_path):
    graph = tk.Graph.from_dict(graph_with({"own": value}))
    for copy in by_every_route(graph, tmp_path):
        assert repr(copy.attrs("n0")["own"]) == repr(value)


def test_nodes_that_are_alike_share_nothing_that_a_user_can_change():
    given = graph_with({"pads": [1]}, {"pads": [1]})
    graph = tk.Graph.from_dict(given)
    for first, second in (given["nodes"], graph.to_dict()["nodes"], graph.to_networkx().nodes.values()):
        first["attrs"]["pads"].append(2)
        assert second["attrs"] == graph.attrs("n0") == graph.attrs("n1") == {"pads": [1]}


@pytest.mark.parametrize("seed", range(10))
def test_the_size_of_a_batch_changes_nothing(seed, tmp_path, monkeypatch):
    graph = tk.Graph.from_dict(random_graph(random.Random(seed)))
    paths = [graph.save(tmp_path / name) for name in ("g.json", "g.air")]
    expected = [tk.load(path).to_dict() for path in paths]
    monkeypatch.setattr(reader, "_BATCH_NODES", 2)
    monkeypatch.setattr(model_def, "_BATCH_BYTES", 300)
    monkeypatch.setattr(wire_scan, "_FIRST_GUESS", 1)
    assert [tk.load(path).to_dict() for path in paths] == expected


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"cost": {"us": -1}}, "node 'n7': a cost has"),
        ({"attrs": []}, "node 'n7': 'attrs' must be an object"),
        ({"inputs": [3]}, "node 'n7': an input must be a string"),
        ({"stream": 2**40}, "node 'n7': its partition or stream"),
        ({"name": ""}, "node number 7: its name and type"),
        ({"tpye": "Relu"}, "node 'n7': unknown field 'tpye'. Did you mean 'type'"),
        ({"input_attrs": {"9" * 5000: {}}}, "node 'n7': input_attrs maps port numbers"),
    ],
)
def test_an_error_names_its_own_node_in_any_batch(fields, message, tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "_BATCH_NODES", 3)
    graph = graph_with(*[{}] * 9)
    graph["nodes"][7] |= fields
    with pytest.raises(tk.FormatError, match=message):
        tk.Graph.from_dict(graph)
    with pytest.raises(tk.FormatError, match=message):
        tk.load(files.write(tmp_path, "g.json", json.dumps(graph)))


def test_a_damaged_operator_is_named_in_any_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(model_def, "_BATCH_BYTES", 50)
    ops = [files.op(f"n{index}").SerializeToString() for index in range(9)]
    ops[7] += outline.Op(output_desc=[b"\x2a\x7f"]).SerializeToString()
    path = files.write(tmp_path, "g.air", outline.Model(graph=[{"name": "g", "op": ops}]).SerializeToString())
    with pytest.raises(tk.FormatError, match="operator 7 of graph 'g', after 'n6', is damaged"):
        tk.load(path)


def spans_of(messages):
    stop = np.cumsum([len(message) for message in messages])
    return Spans.of(b"".join(messages), np.append(0, stop[:-1]), stop)


def test_the_scanner_agrees_with_protobuf():
    rng = random.Random(0)

    def piece():
        inputs = rng.choices(["", "a:0", "文" * 99], k=rng.randrange(3))
        op = ge.OpDef(name=rng.choice(["", "x", "y"]), input=inputs, id=rng.choice([0, -1, 2**62, 300]))
        return op.SerializeToString() + rng.choice([b"", b"\xfd\x3e1234", b"\xf9\x3e12345678", b"\x08\x01"])

    messages = [b"".join(piece() for _ in range(rng.randrange(3))) for _ in range(300)]
    ops = list(map(ge.OpDef.FromString, messages))
    fields = spans_of(messages).fields()
    assert fields.single(1).distinct(bytes.decode).decode().tolist() == [op.name for op in ops]
    assert fields.integer(21).tolist() == [op.id for op in ops]
    inputs = fields.repeated(5)
    expected = [(row, text) for row, op in enumerate(ops) for text in op.input]
    assert list(zip(inputs.owner.tolist(), inputs.each(bytes.decode), strict=True)) == expected


@pytest.mark.parametrize(
    "damaged", [b"\x0a\x05abc", b"\x0a", b"\x00\x00", b"\x0f", b"\x08" + b"\xff" * 11, b"\x0a" + b"\xff" * 9 + b"\x01"]
)
def test_the_scanner_stays_within_a_damaged_message(damaged):
    with pytest.raises(Damage) as caught:
        spans_of([b"\x08\x01", damaged, b"\x08\x01" * 9]).fields()
    assert caught.value.owner == 1


def test_a_fault_of_ours_is_not_blamed_on_the_file(tmp_path, monkeypatch):
    def fail(*_):
        raise ValueError("ours")

    attribute = 'attribute { name: "a" type: INT i: 1 }'
    cases = [
        (op_reader, "tensor_of", files.source_model().SerializeToString()),
        (atc_json, "_scalar", '{"graph": [{"name": "g"}]}'),
        (ge_onnx, "_value", f'ir_version: 1 graph {{ node {{ name: "n" op_type: "ge:Data" {attribute} }} }}'),
    ]
    for module, function, content in cases:
        monkeypatch.setattr(module, function, fail)
        with pytest.raises(ValueError, match="ours") as caught:
            tk.load(files.write(tmp_path, "model", content))
        assert not isinstance(caught.value, tk.ToolkitError)


@pytest.mark.parametrize("seed", range(10))
def test_a_networkx_graph_is_what_its_own_methods_would_build(seed):
    ours = tk.Graph.from_dict(random_graph(random.Random(seed))).to_networkx()
    theirs = nx.MultiDiGraph(**ours.graph)
    theirs.add_nodes_from(ours.nodes(data=True))
    theirs.add_edges_from(ours.in_edges(data=True))
    assert nx.utils.graphs_equal(ours, theirs)
    assert all(ours.succ[src][dst][key] is ours.pred[dst][src][key] for src, dst, key in ours.edges(keys=True))


def test_edges_without_a_port_fill_the_gaps_in_turn():
    edges = [("a", "z"), ("b", "z", {"input": 1}), ("c", "z"), ("d", "z", {"input": 3}), ("e", "z")]
    assert inputs_of(plain(*edges))["z"] == ["a:0", "b:0", "c:0", "d:0", "e:0"]


def test_a_view_of_a_networkx_graph_is_read():
    graph = plain(("a", "b"), ("b", "c"), kind=nx.MultiDiGraph)
    assert inputs_of(graph.subgraph(["b", "c"])) == {"b": [], "c": ["b:0"]}
    assert inputs_of(graph.reverse(copy=False))["a"] == ["b:0"]


def test_networkx_keeps_recorded_memory_and_ignores_a_figure_of_that_name():
    graph = plain(("a", "b"))
    graph.nodes["a"]["memory"] = {"output_bytes": [64]}
    graph.nodes["b"]["memory"] = 1024
    again = tk.Graph.from_networkx(graph).to_networkx()
    assert nx.get_node_attributes(again, "memory") == {"a": {"output_bytes": [64]}}


def test_pausing_the_collector_leaves_it_as_it_was():
    frozen = gc.get_freeze_count()
    with gc_paused():
        lasting = [[] for _ in range(100_000)]
    assert gc.isenabled() and gc.get_freeze_count() <= frozen
    gc.freeze()
    try:
        with gc_paused():
            lasting += [[] for _ in range(100_000)]
        assert gc.get_freeze_count() > 100_000
    finally:
        gc.unfreeze()
