import pickle

import pytest

import toolkit as tk
from tests.formats import files
from tests.formats.compiled_files import flow_description, flow_om, submodel
from tests.formats.files import write
from tests.shared import SHARED, needs_shared
from toolkit.formats.ge.om.flow_model import messages
from toolkit.ui.cli import main


@pytest.fixture
def flow(tmp_path):
    return tk.load(write(tmp_path, "flow.om", flow_om()))


def test_each_compute_graph_has_its_recorded_and_its_predicted_plan(flow):
    recorded = tk.recorded(pickle.loads(pickle.dumps(flow)))
    assert list(recorded) == ["net"] and recorded["net"].is_recorded
    assert recorded.events[["process_point", "sender", "receiver"]].values.tolist() == [["net", "a", "b"]]
    assert len(recorded["net"].tasks) == 5
    assert set(recorded.replan(labels={"a": "own"}).nodes["label"].dropna()) == {"own", "side"}
    assert not tk.plan(flow)["net"].is_recorded


def test_a_sub_model_can_be_loaded_by_its_name(flow, capsys):
    path = flow.data.source.path
    assert len(tk.recorded(tk.load(path, graph="net")).events) == 1
    assert "graph='net'" in tk.explore(tk.recorded(flow)["net"]).script
    assert main(["rank", str(path)]) == 2 and "--graph: 'net'" in capsys.readouterr().err
    with pytest.raises(tk.OptionError, match="These have one: 'net'"):
        tk.load(path, graph="decode")


def test_queues_join_the_sub_models_and_a_function_feeds_what_it_invokes(flow):
    assert tk.recorded(flow).queues.values.tolist() == [
        ["x", (), ("decode",), 4, "OVERWRITE"],
        ["net:in", ("decode",), ("net",), 128, "FIFO"],
        ["net:out", ("net",), ("decode",), 128, "FIFO"],
        ["read:0", ("decode",), (), 128, "FIFO"],
    ]
    assert "OVERWRITE, depth 4" in tk.recorded(flow).draw().svg


def test_the_queues_of_older_releases_are_read(tmp_path):
    old = messages.FlowModelDef(relation={"queue_def": [{"name": "q", "depth": 2}]})
    old.relation.submodel_queue_info["net"].inputs.append("q")
    queues = tk.recorded(write(tmp_path, "flow.om", flow_om(description=old))).queues
    assert queues.values.tolist() == [["q", (), ("net",), 2, "FIFO"]]


def test_redundant_devices_are_no_instances(flow):
    plans = tk.recorded(flow)
    assert plans.deployment.drop(columns=["node", "alias"]).values.tolist() == [
        ["decode", "function", "host", 2, ("0:0:0:0", "0:0:1:0"), ("0:0:2:0",)],
        ["net", "graph", "device", 1, ("0:0:1",), ()],
    ]
    assert plans.devices["process_points"].tolist() == [("decode",), ("decode", "net"), ()]


def test_sub_models_of_a_compile_cache_are_found_below_the_graph_key_and_never_overwritten(tmp_path):
    net = write(tmp_path, "key/net/net.om", files.as_om({0: files.built_model()}))
    path = write(tmp_path, "key_20250101120000.om", flow_om(submodel("net", om_data_file_path="net/net.om")))
    plans = tk.recorded(path)
    assert len(plans["net"].events) == 1
    for subject in (plans, plans["net"]):
        for file in (net, path):
            with pytest.raises(tk.FormatError, match="never overwritten"):
                tk.report(subject, file)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (flow_om(submodel("net", om_data_file_path="net/net.om")), "Copy the whole of GE's compile cache"),
        (flow_om(submodel("net", om_data_file_path="../other.om")), "is not in the folder of the graph key"),
        (flow_om(submodel("net", om_data=files.as_om({0: files.built_model()})[:-9])), "'net': its header promises"),
        (flow_om(submodel("net", om_data=b"")), "fewer than the 256"),
        (flow_om(submodel("net", om_data=flow_om())), "a flow model itself"),
        (flow_om(submodel("decode")), "a second sub-model named 'decode'"),
        (flow_om(b"\xff"), "sub-model number 1, which is damaged"),
        (flow_om(description=b"\xff"), "skipped the queues"),
        (flow_om(description=flow_description(["lost"])), "'lost', which is not in the file"),
    ],
    ids=range(9),
)
def test_a_part_that_cannot_be_read_is_named_and_the_rest_opens(content, message, tmp_path, capsys):
    write(tmp_path, "other.om", files.as_om({0: files.built_model()}))
    (tmp_path / "flow").mkdir()
    plans = tk.recorded(write(tmp_path, "flow.om", content))
    assert message in capsys.readouterr().err
    assert message in " ".join(plans.notes["message"])
    assert plans.deployment["process_point"][0] == "decode"


def test_a_saved_copy_says_that_it_lacks_the_sub_models(flow, tmp_path):
    assert "only its outer graph" in tk.load(flow.save(tmp_path / "outer.json")).data.source.notes[0]


def test_what_needs_the_source_of_a_data_flow_graph_is_refused(flow):
    with pytest.raises(tk.GraphError, match=r"compiled already.*tk\.recorded"):
        tk.dataflow.compile(flow)
    with pytest.raises(tk.OptionError, match="devices compiled in"):
        tk.dataflow.with_deploy(flow, {})


def test_it_opens_on_the_command_line_in_the_explorer_and_in_the_report(flow, tmp_path, capsys):
    path = str(flow.data.source.path)
    assert main(["plan", path, "--recorded", "--view", "queues", "--csv"]) == 0
    assert "x,,decode,4,OVERWRITE" in capsys.readouterr().out
    assert main(["verify", path]) == 0
    assert main(["report", path, "-o", str(tmp_path / "flow.html")]) == 0
    assert "redundant devices" in (tmp_path / "flow.html").read_text().lower().replace("_", " ")
    explorer = tk.explore(flow)
    assert explorer.explorer.plan.graph.name == "g"
    explorer.process_point.label = "the devices and queues"
    assert "0:0:2:0" in explorer.children[-1].value


@needs_shared
def test_a_flow_model_written_by_ge():
    plans = tk.recorded(SHARED / "real/om/ge_flow_model.om")
    assert plans.deployment[["process_point", "runs_on"]].values.tolist() == [["graph1", "device"], ["graph2", "host"]]
    assert plans.queues["depth"].tolist() == [100] * 4
    assert plans.queues["consumers"].tolist() == [("graph1",), (), ("graph2",), ()]
    assert [len(plans[name].graph) for name in plans] == [3, 3]
