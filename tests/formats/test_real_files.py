"""Every public file gives the facts that a separate parser found."""

import json

import numpy as np
import pytest
from google.protobuf import text_format

import toolkit as tk
from tests.formats.fuzzing import parsed_in_chunks
from tests.shared import SHARED, needs_shared
from toolkit.formats.ge.schema import ge
from toolkit.graph.data import UNSET

pytestmark = needs_shared
REAL = SHARED / "real"
FACTS = json.loads((REAL / "facts.json").read_text()) if REAL.is_dir() else {}


def having(key):
    return [name for name, facts in FACTS.items() if key in facts]


def grouping(plan):
    pairs = sorted(zip(plan.events["sender"], plan.events["receiver"], strict=True))
    return plan.nodes[["name", "type", "stream"]].to_csv(), pairs


@pytest.mark.parametrize("name", having("nodes"))
def test_graph_facts(name):
    data = tk.load(REAL / name).data
    in_root = data.nodes.graph == 0
    streams = np.where(data.nodes.stream == UNSET, 0, data.nodes.stream)[in_root]
    events = data.number("event_id")[in_root & data.nodes.type.isin(["Send", "Recv"])]
    found = {
        "nodes": len(data),
        "graphs": len(data.graphs.name),
        "streams": len(set(streams[streams >= 0])),
        "events": len(set(events)),
        "engines": data.nodes.engine.present.any(),
    }
    assert found == {key: FACTS[name][key] for key in found}


@pytest.mark.parametrize("name", having("rows"))
def test_profile_facts(name):
    profile = tk.load_profile(REAL / name)
    assert (len(profile.rows), len(profile.ops)) == (FACTS[name]["rows"], FACTS[name]["ops"])
    assert profile.ops["total_us"].sum() == pytest.approx(FACTS[name]["total_us"], abs=1e-4)
    assert profile.rows["start_ns"].notna().all()


@pytest.mark.parametrize("name", having("refuse"))
def test_refusals_name_the_file(name):
    with pytest.raises(tk.ToolkitError, match=name.split("/")[1]):
        (tk.load_profile if name.startswith("profile") else tk.load)(REAL / name)


@pytest.mark.parametrize("name", having("redundant"))
def test_redundant_events(name):
    events = tk.recorded(tk.load(REAL / name)).events
    assert (len(events), events["redundant"].sum()) == (FACTS[name]["events"], FACTS[name]["redundant"])


@pytest.mark.parametrize("name", having("predicted_with"))
def test_the_recorded_plan_is_predicted(name):
    graph = tk.load(REAL / name)
    assert tk.compare(tk.recorded(graph), tk.plan(graph, **FACTS[name]["predicted_with"])).same


@pytest.mark.parametrize("name", having("streams_predicted_with"))
def test_the_recorded_streams_are_predicted(name):
    graph = tk.load(REAL / name)
    assert len(tk.compare(tk.recorded(graph), tk.plan(graph, **FACTS[name]["streams_predicted_with"])).moved) == 0


@pytest.mark.parametrize("stem", ["asys_static_build", "protein_30_after_streams"])
def test_two_formats_of_one_graph_record_the_same_plan(stem):
    proto, onnx = tk.load(REAL / f"ge_proto/{stem}.txt"), tk.load(REAL / f"ge_onnx/{stem}.pbtxt")
    assert tk.compare(tk.recorded(proto), tk.recorded(onnx)).same
    # Old ge_onnx dumps lack the origin data type.
    tensors = [[t._replace(origin_dtype="") for t in graph.data.nodes.tensors.decode()] for graph in (proto, onnx)]
    assert tensors[0] == tensors[1]


@pytest.mark.parametrize("name", [name for name in having("nodes") if "flow_model" not in name])
def test_graph_json_keeps_the_plans(name, tmp_path):
    graph = tk.load(REAL / name)
    again = tk.load(graph.save(tmp_path / "saved.json"))
    assert grouping(tk.plan(again)) == grouping(tk.plan(graph))
    if (graph.data.nodes.stream != UNSET).any():
        assert grouping(tk.recorded(again)) == grouping(tk.recorded(graph))


@pytest.mark.parametrize("name", ["om/a3c_old_header.om", "om/autoencoder_310.om"])
def test_tasks_of_an_om_run_on_their_nodes_streams(name):
    graph = tk.load(REAL / name)
    tasks, nodes = graph.data.source.tasks, graph.data.nodes
    assert tasks.stream.tolist() == nodes.stream[tasks.node].tolist()
    assert tk.recorded(graph).tasks["stream"].tolist() == tasks.stream.tolist()


@pytest.mark.parametrize("name", ["asys_dynamic_build.txt", "protein_01_input.txt"])
def test_the_text_reader_agrees_with_protobuf(name):
    text = (REAL / "ge_proto" / name).read_text()
    assert parsed_in_chunks(text, 4099) == text_format.Parse(text, ge.ModelDef())


def test_an_air_file_is_written_back_unchanged(tmp_path):
    source = REAL / "om/fusion_sample.air"
    saved = tk.load(source).save(tmp_path / "copy.air")
    assert ge.ModelDef.FromString(saved.read_bytes()) == ge.ModelDef.FromString(source.read_bytes())


def test_the_original_ncf_dump_opens_from_its_archive():
    original = tk.load(REAL / "ge_onnx/ncf_train_hccl_original.tar.gz")
    assert original.nodes.equals(tk.load(REAL / "ge_onnx/ncf_train_hccl_trimmed.pbtxt").nodes)
