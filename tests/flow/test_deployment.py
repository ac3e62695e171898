import json
import random

import pytest

import toolkit as tk
from tests.formats.files import write
from toolkit.flow.vocabulary import DEPLOY_FILE
from toolkit.ui.cli import main

df = tk.dataflow
CODE = {"workspace": "w", "target_bin": "libf.so", "input_num": 1, "output_num": 1, "func_list": [{"func_name": "F"}]}
NET = tk.Graph.from_dict(
    {
        "name": "net",
        "nodes": [
            {"name": "x", "type": "Data"},
            {"name": "y", "type": "Relu", "inputs": ["x"]},
            {"name": "out", "type": "NetOutput", "inputs": ["y"]},
        ],
    }
)


def pipeline(code=CODE, invokes=None):
    builder = df.Builder("pipe")
    first = builder.node("a", builder.input("x"), df.function("decode", code, invokes=invokes))
    return builder.build(builder.node("b", first.batched(df.CountBatch(2)), df.graph("net", NET), alias="infer"))


def inner_flow():
    builder = df.Builder("inner")
    return builder.build(builder.node("c", builder.input("x"), df.graph("deep", NET)))


def deploy(a="0:0:0:0", b="0:0:1:0", more=None, **top):
    nodes = [{"flow_node_list": ["a"], "logic_device_list": a} | (more or {})]
    return {"batch_deploy_info": [*nodes, {"flow_node_list": ["infer"], "logic_device_list": b}], **top}


def devices(graph, content):
    table = df.compile(graph, deploy=content).deployment
    return dict(zip(table["process_point"], table["devices"], strict=True))


def notes(graph, content):
    return " ".join(df.compile(graph, deploy=content).notes["message"])


def test_a_node_is_found_by_its_alias_and_its_batch_node_goes_with_it():
    flow = df.compile(pipeline(), deploy=deploy(b="0:0:1~2:0"))
    assert flow.deployment[["process_point", "node", "alias", "instances"]].values.tolist() == [
        ["decode", "a", None, 1],
        ["net", "b", "infer", 2],
        ["b__BuiltIn_CountBatch_0", "b__BuiltIn_CountBatch_0", None, 2],
    ]
    assert flow.devices[["device", "instances"]].values.tolist() == [["0:0:0:0", 1], ["0:0:1:0", 2], ["0:0:2:0", 2]]
    assert flow.notes.empty


def test_without_a_deploy_file_no_device_is_claimed():
    flow = df.compile(pipeline())
    assert flow.deployment["instances"].isna().all() and flow.devices.empty


def test_ranges_are_multiplied_out_and_sorted_by_number_unless_the_order_is_kept():
    listed = "0:10:0,0:1~2:0~1"
    expanded = ("0:1:0", "0:1:1", "0:2:0", "0:2:1")
    assert devices(pipeline(), deploy(listed))["decode"] == (*expanded, "0:10:0")
    assert devices(pipeline(), deploy(listed, keep_logic_device_order=True))["decode"] == ("0:10:0", *expanded)


def test_a_range_gives_the_same_devices_as_its_list():
    rng = random.Random(1)
    for _ in range(20):
        server, first = rng.randrange(12), rng.randrange(12)
        last = first + rng.randrange(12)
        listed = [f"0:{server}:{device}:0" for device in range(first, last + 1)]
        shuffled = ",".join(rng.sample(listed, len(listed)))
        assert devices(pipeline(), deploy(f"0:{server}:{first}~{last}:0", shuffled)) == dict.fromkeys(
            ["decode", "net", "b__BuiltIn_CountBatch_0"], tuple(listed)
        )


def test_redundant_devices_need_dynamic_scheduling():
    spare = {"redundant_logic_device_list": "0:0:4~5:0"}
    used = df.compile(pipeline(), deploy=deploy(more=spare, dynamic_schedule_enable=True)).deployment
    assert (used["instances"][0], used["redundant_devices"][0]) == (1, ("0:0:4:0", "0:0:5:0"))
    assert df.compile(pipeline(), deploy=deploy(more=spare)).deployment["redundant_devices"][0] == ()
    assert "'dynamic_schedule_enable' is not true" in notes(pipeline(), deploy(more=spare))


def invoking(**entry):
    return {"invoke_list": [{"invoke_name": "k"} | entry]}


CALLS_GRAPH = pipeline(invokes={"k": df.graph("callee", NET)})
CALLS_FLOW = pipeline(invokes={"k": df.graph("sub", inner_flow())})


def singly(a):
    pairs = (("a", a), ("infer", "0:0:0"))
    return {"deploy_info": [{"flow_node_name": name, "logic_device_id": listed} for name, listed in pairs]}


def test_an_invoked_graph_runs_with_its_caller_unless_it_has_devices_of_its_own():
    assert devices(CALLS_GRAPH, deploy("0:0:2~3"))["callee"] == ("0:0:2", "0:0:3")
    assert devices(CALLS_GRAPH, deploy(more=invoking(logic_device_list="0:0:7")))["callee"] == ("0:0:7",)
    assert devices(CALLS_GRAPH, singly("0:0:-1:0"))["callee"] == ("0:0:0:0",)


def test_a_nested_data_flow_graph_takes_its_callers_devices_a_list_or_a_file(tmp_path):
    own = write(
        tmp_path, "inner.json", json.dumps({"deploy_info": [{"flow_node_name": "c", "logic_device_id": "0:0:9"}]})
    )
    assert devices(CALLS_FLOW, deploy("0:0:5"))["sub/deep"] == ("0:0:5",)
    assert devices(CALLS_FLOW, deploy(more=invoking(logic_device_list="0:0:6~7")))["sub/deep"] == ("0:0:6", "0:0:7")
    assert devices(CALLS_FLOW, deploy(more=invoking(deploy_info_file=str(own))))["sub/deep"] == ("0:0:9",)


def test_a_heavy_function_runs_on_the_host_and_needs_a_device():
    heavy = pipeline(CODE | {"heavy_load": True})
    assert df.compile(heavy, deploy=deploy()).deployment["runs_on"].tolist() == ["host", "device", "device"]
    with pytest.raises(tk.GraphError, match="'decode' has 'heavy_load'"):
        df.compile(heavy, deploy=singly(""))


@pytest.mark.parametrize(
    ("graph", "content", "message"),
    [
        (pipeline(), {}, "needs 'batch_deploy_info' or 'deploy_info'"),
        (pipeline(), deploy("0:0"), "entry 0: 'logic_device_list' has '0:0'"),
        (pipeline(), deploy("0:0:0, 0:0:1"), "no spaces"),
        (pipeline(), deploy(""), "has ''"),
        (pipeline(), deploy(0), "must be a string"),
        (pipeline(), deploy("0:0:3~1"), "must rise"),
        (pipeline(), deploy("0:0:0~32768"), "32,767"),
        (pipeline(), deploy("0:0~255:0~255"), "65,536 devices"),
        (pipeline(), deploy(",".join(["0:0~199:0~299"] * 20)), "1,000,000 instances"),
        (pipeline(), deploy(more={"redundant_logic_device_list": "x"}), "'redundant_logic_device_list' has 'x'"),
        (pipeline(), deploy(more={"flow_node_list": "a"}), "must be a list of names"),
        (pipeline(), deploy(more={"flow_node_list": ["a", "infer"]}), "'infer' is listed twice"),
        (pipeline(), deploy() | singly("0:0:0"), "'a' is listed twice"),
        (pipeline(), deploy(dynamic_schedule_enable="true"), "true or false"),
        (pipeline(), deploy(more={"flow_node_list": []}), "'a' is not listed"),
        (
            pipeline(),
            {"batch_deploy_info": [{"flow_node_list": ["a", "b"], "logic_device_list": "0:0:0"}]},
            "only for its alias",
        ),
        (pipeline(), {"deploy_info": [{"flow_node_name": "a"}]}, "'logic_device_id' is missing"),
        (pipeline(), singly("0:0:0~1"), "A range needs 'batch_deploy_info'"),
        (CALLS_GRAPH, deploy(more=invoking(logic_device_list="0:0:0~1")), "key 'k': The invoked graph has 2 instances"),
        (CALLS_GRAPH, deploy(more=invoking(deploy_info_file="f")), "only for a data-flow graph"),
        (CALLS_GRAPH, deploy(more=invoking(deploy_info_file="f", logic_device_list="0:0:0")), "only one"),
        (CALLS_GRAPH, deploy(more=invoking(redundant_logic_device_list="0:0:0")), "beside it"),
        (CALLS_GRAPH, deploy(more={"invoke_list": [{"invoke_name": "k"}] * 2}), "'k' is listed twice"),
        (CALLS_FLOW, deploy("0:0:0~1"), "only 1 instance, but it has 2"),
    ],
    ids=range(24),
)
def test_what_ge_refuses_is_refused(graph, content, message):
    with pytest.raises(tk.GraphError, match=f"deploy file: .*{message}"):
        df.compile(graph, deploy=content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (deploy(more={"flow_node_list": ["a", "gone"]}), "GE ignores 'gone'"),
        (deploy(more=invoking()), "'a' invokes no graph by that key"),
        (deploy(dynamic_schedule=True), "Did you mean 'dynamic_schedule_enable'"),
    ],
)
def test_what_ge_ignores_gets_a_note(content, message):
    assert message in notes(pipeline(), content)


def test_the_file_that_a_dump_names_is_read_if_it_is_there(tmp_path):
    dump = pipeline().to_dict()
    dump["attrs"]["GraphOptions"] = {DEPLOY_FILE: "deploy.json"}
    path = write(tmp_path, "flow.json", json.dumps(dump))
    assert "'deploy.json' was not found" in tk.plan(path).notes["message"][0]
    write(tmp_path, "deploy.json", "\ufeff" + json.dumps(deploy("0:0:3"), indent=1).replace("\n", "\r\n"))
    assert tk.plan(path).deployment["devices"][0] == ("0:0:3",)
    assert devices(tk.load(path), deploy("0:0:4"))["decode"] == ("0:0:4",)


def test_utf_16_is_refused_as_by_ge(tmp_path):
    with pytest.raises(tk.FormatError, match="UTF-8"):
        df.compile(pipeline(), deploy=write(tmp_path, "deploy.json", json.dumps(deploy()).encode("utf-16")))


def test_devices_and_queues_need_no_configuration():
    plans = tk.plan(df.with_deploy(pipeline("lost.json"), deploy()))
    assert plans.deployment["instances"].tolist() == [1, 1, 1]
    assert plans.deployment["runs_on"].tolist() == [None, "device", "device"]
    assert plans.queues["queue"].tolist() == ["x:0", "a:0", "b:0", "b__BuiltIn_CountBatch_0:0"]


def test_a_queue_joins_process_points():
    assert df.compile(pipeline()).queues[["producers", "consumers"]].values.tolist() == [
        [(), ("decode",)],
        [("decode",), ("b__BuiltIn_CountBatch_0",)],
        [("net",), ()],
        [("b__BuiltIn_CountBatch_0",), ("net",)],
    ]


def test_the_deploy_file_reaches_the_command_line_the_explorer_and_the_report(tmp_path, capsys):
    graph = str(pipeline().save(tmp_path / "flow.json"))
    file = str(write(tmp_path, "deploy.json", json.dumps(deploy(b="0:0:6~7:0"))))
    assert main(["plan", graph, "--deploy", file]) == 0
    assert "net (alias infer): 2 instances on 0:0:6:0, 0:0:7:0" in capsys.readouterr().out
    assert main(["plan", graph, "--deploy", file, "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["devices"]) == 3
    assert main(["report", graph, "--deploy", file, "-o", file]) == 2
    assert main(["plan", "sample:inception", "--deploy", file]) == 2
    assert main(["plan", "sample:inception", "--view", "devices"]) == 2
    loaded = tk.load(graph, deploy=file)
    assert "<b>Deployment</b>" in tk.report(tk.plan(loaded), tmp_path / "flow.html").read_text()
    explorer = tk.explore(loaded)
    explorer.process_point.label = "the devices and queues"
    assert "0:0:7:0" in explorer.children[-1].value
