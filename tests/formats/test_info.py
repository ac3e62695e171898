import gzip
import json
import random

import pytest

import toolkit as tk
from tests.formats import files
from tests.formats.compiled_files import GRAPH_FILE, as_om2, compiled_model, flow_om
from tests.formats.files import as_om, built_tasks, write
from tests.formats.fuzzing import samples
from tests.shared import SHARED, needs_shared
from toolkit.formats.info.facts import KEYS
from toolkit.ui.cli import main

OM = as_om({0: compiled_model(), 1: b"weights", 2: built_tasks(), 77: b"new"})
INPUTS = [{"name": "x", "shape": [2, 3], "dtype": "float16", "format": "ND"}]


def test_an_om_tells_its_chip_compiler_interface_memory_tasks_and_parts(tmp_path):
    path = write(tmp_path, "m.om", OM)
    graph = tk.load(path)
    path.unlink()
    info = graph.info
    assert [info[key] for key in ("format", "chip", "cann", "compiler")] == [
        "OM",
        "Ascend310P3",
        "8.0.RC1",
        "7.2.0.1.235",
    ]
    assert (info["inputs"], info["outputs"]) == (INPUTS, [INPUTS[0] | {"name": "b:0:ids"}])
    assert info["memory"] == {"memory_size": 4096, "weight_size": 7}
    assert (info["streams"], info["events"], info["dynamic"]) == (2, 1, False)
    types = ["KERNEL", "EVENT_RECORD", "EVENT_WAIT", "type 999", "KERNEL_EX", "PROFILER_TRACE"]
    assert info["tasks"] == dict.fromkeys(types, 1)
    assert [part["type"] for part in info["parts"]] == ["MODEL_DEF", "WEIGHTS_DATA", "TASK_INFO", "type 77"]
    assert info["parts"][1] == {"type": "WEIGHTS_DATA", "count": 1, "bytes": 7}
    assert "tasks of type 999" in info["skipped"][0] and "partitions of type 77" in info["skipped"][1]


def test_a_package_tells_the_same_as_an_om_but_for_tasks(tmp_path):
    package, plain = tk.info(write(tmp_path, "m.om2", as_om2())), tk.info(write(tmp_path, "m.om", OM))
    assert {key for key in plain if package.get(key) != plain[key]} == {
        "format",
        "file_bytes",
        "tasks",
        "parts",
        "skipped",
    }
    assert {"type": "kernels", "count": 2, "bytes": 3} in package["parts"]


def test_a_dump_hides_its_zeros_and_counts_its_streams_and_events(tmp_path):
    model = files.built_model()
    files.write_attrs(model.attr, {"stream_num": 0, "event_num": 0, "memory_size": 0, "soc_version": ""})
    files.write_attrs(model.graph[0].attr, {"GlobalOptions": {"ge.socVersion": "Ascend910B4", "ge.hcomParallel": "1"}})
    files.write_attrs(model.graph[0].op[1].attr, {"pass_name": ["P", "P", "Q"], "pass_name_ub": "Q2"})
    info = tk.info(write(tmp_path, "ge_proto_00000007_graph_0_Build.txt", files.as_text(model)))
    assert [info[key] for key in ("stage", "chip", "streams", "events")] == ["Build", "Ascend910B4", 2, 1]
    assert (info["options"], info["fusions"]) == ({"ge.hcomParallel": "1"}, {"P": 1, "Q": 1, "Q2": 1})
    assert not {"memory", "cann", "tasks"} & info.keys()
    assert tk.info(tk.load(tmp_path).save(tmp_path / "saved.json"))["fusions"] == info["fusions"]
    assert tk.info(write(tmp_path, "m.om", as_om({0: files.compress(model)})))["fusions"] == info["fusions"]


def test_inputs_stand_in_the_order_of_their_index():
    nodes = [{"name": name, "type": "Data", "attrs": {"index": index}} for name, index in (("b", 1), ("a", 0))]
    assert tk.Graph.from_dict({"name": "g", "nodes": nodes}).info["inputs"] == [{"name": "a"}, {"name": "b"}]


def test_gears_and_ranges_show_the_open_sizes(tmp_path):
    path = write(tmp_path, "m.onnx", files.onnx_model().SerializeToString())
    geared = tk.info(path, gears=[[1], [4]])
    assert geared["gears"] == [[1], [4]]
    assert [(each["name"], each["shape"]) for each in geared["inputs"]] == [("x", [-1, 4]), ("flag", []), ("trips", [])]
    ranged = tk.info(path, input_shapes={"x": ["1~8", 4]})
    assert ranged["inputs"][0]["shape_range"] == [[1, 8], [4, 4]]
    assert (ranged["opset"], ranged["outputs"][0]["name"]) == (17, "y")
    assert not {"chip", "cann", "gears", "streams"} & ranged.keys()


def test_the_assumed_options_of_a_torchair_dump_are_not_shown(tmp_path):
    assert "options" not in tk.info(write(tmp_path, "t.txt", samples()["torchair.txt"]))


GRAPH_FILES = [name for name in samples() if not name.startswith(("profile", "deploy"))]


@pytest.mark.parametrize("name", GRAPH_FILES)
def test_every_format_gives_plain_json_without_absent_facts_wherever_it_is_cut(name, tmp_path):
    content = samples()[name]
    whole = tk.load(write(tmp_path, name, content)).info
    for size in [len(content), *random.Random(1).sample(range(len(content) // 2, len(content)), 10)]:
        info = tk.info(write(tmp_path, name, content[:size]))
        assert json.loads(json.dumps(info)) == info and list(info) == [key for key in KEYS if key in info]
        assert not any(value in (None, "", [], {}) for value in info.values())
        assert info["format"] == whole["format"] or "error" not in info
        assert "error" not in info or info["skipped"]
        assert info.get("operators", {}).keys() <= {*whole["operators"], "Loop"}  # which loads as While


def test_an_om_that_is_cut_in_its_weights_still_tells_of_its_graph(tmp_path):
    info = tk.info(write(tmp_path, "m.om", OM[: OM.index(b"weights") + 2]))
    assert "truncated" in info["error"]
    assert (info["chip"], info["inputs"], info["nodes"], len(info["parts"])) == ("Ascend310P3", INPUTS, 6, 4)
    assert "These parts are cut off or missing: WEIGHTS_DATA, TASK_INFO, type 77." in info["skipped"]
    assert "tasks" not in info


def test_an_om_with_a_damaged_graph_still_tells_its_chip_and_tasks(tmp_path):
    info = tk.info(write(tmp_path, "m.om", OM.replace(b"a:-1", b"z:-1")))
    assert "'z'" in info["error"]
    assert (info["chip"], info["inputs"], info["tasks"]["KERNEL"], info["operators"]["Send"]) == (
        "Ascend310P3",
        INPUTS,
        1,
        1,
    )


def test_an_om_with_a_damaged_task_list_still_tells_of_its_graph(tmp_path):
    info = tk.info(write(tmp_path, "m.om", as_om({0: compiled_model(), 2: b"\xff"})))
    assert info["streams"] == 2 and info["skipped"] == ["The toolkit skipped 1 damaged task list."]


def test_a_cut_flow_model_tells_of_the_sub_models_that_are_left(tmp_path):
    info = tk.info(write(tmp_path, "m.om", flow_om()[:-100]))
    assert ([each["name"] for each in info["submodels"]], len(info["queues"])) == (["decode"], 4)


@pytest.mark.parametrize("header", [{"encrypted": 1}, {"kind": 4}, {"kind": 5}])
def test_of_a_refused_om_only_the_frame_is_read(header, tmp_path):
    info = tk.info(write(tmp_path, "m.om", as_om({0: compiled_model()}, **header)))
    assert "its header marks it" in info["error"] and "chip" not in info
    assert ("parts" in info) == ("kind" in header)


def test_a_package_without_its_graph_tells_what_its_other_files_do(tmp_path):
    info = tk.info(write(tmp_path, "m.om2", as_om2(replaced={GRAPH_FILE: "{"})))
    assert (info["chip"], info["gears"], info["inputs"][0]["shape"]) == ("Ascend310P3", [[1], [4]], [-1, 3])


@pytest.mark.parametrize("pack", [lambda text: text.encode()[:-40], lambda text: gzip.compress(text.encode())[:-12]])
def test_a_cut_dump_in_a_folder_tells_its_name_inputs_and_operators(pack, tmp_path):
    write(tmp_path, "ge_proto_00000007_graph_0_Build.txt", pack(files.as_text(compiled_model())))
    info = tk.info(tmp_path)
    assert (info["stage"], info["name"], info["inputs"], len(info["operators"])) == ("Build", "g", INPUTS, 6)
    assert info["cann"] == "8.0.RC1"


def test_a_dump_with_bytes_that_are_no_text_still_tells_its_operators(tmp_path):
    info = tk.info(write(tmp_path, "dump.txt", files.as_text(compiled_model()).encode().replace(b"side", b"\xff\xfe")))
    assert "is not UTF-8" in info["error"] and len(info["operators"]) == 6


def private_model(name):
    model = compiled_model()
    model.graph[0].name = name
    options = {"ge.exec.precision_mode": "/nfs/secret/p.ini", "ge.exec.jobId": "secret", "ge.debugDir": "/home/lan/x"}
    files.write_attrs(model.graph[0].attr, {"GraphOptions": options})
    files.write_attrs(model.attr, {"attr_model_out_nodes_name": ["/mnt/secret/out:0"]})
    return model


@pytest.mark.parametrize(
    "name",
    [
        "mei_net",
        "Lan-2",
        "/home/mei",
        "/gpfs/secret dir/net",
        "secret/net",
        r"C:\Users\mei\secret\net",
        "~mei/secret/n",
    ],
)
@pytest.mark.parametrize("pack", [lambda model: as_om({0: model}), as_om2, files.as_text, files.as_atc_json])
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_no_folder_or_user_name_is_printed(name, pack, flags, tmp_path, capsys):
    content = pack(private_model(name))
    assert main(["info", str(write(tmp_path, "secret's (1), a=b/m", content)), *flags]) == 0
    printed = "".join(capsys.readouterr()).lower()
    assert "--model=net.onnx" in printed and "p.ini" in printed
    assert not [word for word in ("secret", "mei", "lan", "home", "users", tmp_path.name) if word in printed]


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (None, 2),
        ("/home/mei/secret/list", 2),
        (OM[:-5], 0),
        (as_om({0: compiled_model(), 2: b"\xff"}), 0),
        ('{"name": "g", "nodes": [{"name": "a", "type": "Relu", "inputs": ["/home/mei/secret/b"]}]}', 0),
    ],
    ids=range(5),
)
def test_an_error_holds_no_folder_or_user_name_either(content, status, tmp_path, capsys):
    path = tmp_path / "home/mei/secret, too/mei.om"
    if content:
        write(path.parent, path.name, content)
    assert main(["info", str(path)]) == status
    printed = "".join(capsys.readouterr())
    assert printed and not [word for word in ("secret", "mei", "home", tmp_path.name) if word in printed]


@pytest.mark.parametrize("folder", ["/runs/lr=0.1/secret", "/runs/10:30/secret", "/runs/o'secret", "/runs/a,b/secret"])
def test_a_folder_with_punctuation_is_taken_out(folder):
    graph = tk.Graph.from_dict({"name": "g", "nodes": [{"name": f"{folder}/x", "type": "Data"}]})
    assert graph.info["inputs"][0]["name"] == ".../x"


def test_the_name_of_a_folder_without_dumps_is_not_printed(tmp_path, capsys):
    (tmp_path / "secret").mkdir()
    assert main(["info", str(tmp_path / "secret")]) == 2
    assert "secret" not in capsys.readouterr().err


def test_the_name_of_whoever_runs_it_is_taken_out(monkeypatch):
    monkeypatch.setenv("LOGNAME", "ana")
    graph = tk.Graph.from_dict({"name": "ana_banana", "nodes": [{"name": "scope/x", "type": "Data"}]})
    assert (graph.info["name"], graph.info["inputs"][0]["name"]) == ("<user>_banana", "scope/x")


def test_a_wrong_argument_is_an_error_and_no_fact_of_the_file(tmp_path):
    with pytest.raises(tk.OptionError, match="input_shapes applies"):
        tk.info(write(tmp_path, "m.om", OM), input_shapes={"x": [1]})


def test_the_command_prints_the_dict_and_a_plan_shows_it_as_a_table(tmp_path, capsys):
    path = write(tmp_path, "m.om", OM)
    assert main(["info", str(path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == tk.load(path).info
    assert main(["info", str(path)]) == 0
    assert "inputs       x  float16 [2, 3] ND\n" in capsys.readouterr().out
    for plan in (tk.plan(path), tk.recorded(path)):
        assert ["tasks", "KERNEL_EX", "1"] in plan.file_info.values.tolist()


@needs_shared
def test_a_model_that_atc_wrote():
    info = tk.info(SHARED / "real/om/autoencoder_310.om")
    assert (info["chip"], info["cann"], info["memory"]["memory_size"]) == ("Ascend310", "5.0.4.alpha002", 6014464)
    assert (info["tasks"]["KERNEL"], info["tasks"]["END_GRAPH"]) == (24, 1)
    assert "VAE_final" not in json.dumps(info)
