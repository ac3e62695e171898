import csv
import dataclasses
import errno
import io
import json
import os
import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

import nbformat
import onnx
import pytest

import toolkit as tk
from tests.graphs import graph_dict
from toolkit.analysis.optimize import search
from toolkit.api import optimizing
from toolkit.ui import cli, lab
from toolkit.ui.cli import arguments, inputs, keywords, shared_flags

AWKWARD = '\r\n," \t\x1b;x'


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        actual_status = cli.main(shlex.split(line))
        call.printed = printed = capsys.readouterr()
        assert actual_status == status, printed.err
        return printed.err if status in (cli.BAD_INPUT, cli.FAILED) else printed.out

    return call


def write_graph(edges, **fields):
    Path("g.json").write_text(json.dumps(graph_dict(edges, **fields)))


def failing(error):
    def fail(*_, **__):
        raise error

    return fail


def run_process(line, folder, before="", **variables):
    """Run a line in a shell, where it can redirect the command's output."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])} | variables
    command = f"{before} {shlex.quote(sys.executable)} -m toolkit {line}"
    return subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True)


def test_the_commands_in_the_manual_run(run):
    page = (Path(__file__).parents[1] / "docs/command-line.md").read_text("utf-8")
    assert all(run(line) for line in re.findall(r"^ge-toolkit (.*)", page, re.MULTILINE))
    assert "<html" in Path("report.html").read_text("utf-8")


def test_diagnose_prints_the_rows_of_the_python_call(run):
    expected = tk.plan(tk.samples.load("llm_decode"), chip="910B4").diagnose(scale={"Cast": 2}, stream_budget=2)
    line = "diagnose sample:llm_decode --chip 910B4 --scale Cast=2 --stream-budget 2"
    assert [row["remedy"] for row in json.loads(run(f"{line} --json"))] == expected["remedy"].tolist()
    assert [row["kind"] for row in csv.DictReader(io.StringIO(run(f"{line} --csv")))] == ["blocked_overlap", "limit"]
    text = " ".join(run(line).split())
    assert all(message in text for message in expected["message"]) and "simulated on Ascend910B4" in text
    assert "not been tried" in run(f"{line} --quick")
    assert "--stream-budget" in run("diagnose sample:llm_decode --stream-budget 0", cli.BAD_INPUT)


def test_diagnose_takes_the_recorded_plan_and_says_if_it_is_healthy(run):
    assert "recorded plan" in run("diagnose sample:unet_build")
    assert "predicted plan" in run("diagnose sample:unet_build --predicted")
    assert "no problem" in run("diagnose sample:inception")
    assert json.loads(run("diagnose sample:inception --json")) == []


def test_the_summary_of_plan_is_diagnosed_with_the_costs_of_the_flags(run):
    write_graph("data>a>cpu>out", a={"cost": {"us": 1000}}, cpu={"cost": {"us": 1}})
    assert "aicpu" not in run("plan g.json")
    assert "aicpu (500.0 us)" in run("plan g.json --overrides cpu=500")


def test_a_remedy_that_needs_a_pass_names_a_command_that_writes_it(run):
    write_graph(
        "data>hccl>use data>work>last use>last>out",
        hccl={"type": "HcomAllGather", "cost": {"us": 500}},
        use={"cost": {"us": 5}},
        work={"cost": {"us": 500}},
    )
    text = run("diagnose g.json")
    (command,) = re.findall("`ge-toolkit (plan .*?)`", text)
    assert "row.options" not in text and "µ" not in text
    assert "Wrote" in run(command) and "after_hccl" in Path("streams.py").read_text("utf-8")
    assert "input" in run("plan g.json -o g.json", cli.BAD_INPUT)


def test_explain_takes_one_node_or_two(run):
    plan = tk.plan(tk.samples.load("training"))
    assert run("explain sample:training embed/MatMul --scale MatMulV2=2") == (
        f"{plan.explain('embed/MatMul', scale={'MatMulV2': 2})!r}\n"
    )
    assert json.loads(run("explain sample:training embed/MatMul --json"))[0]["topic"] == "shape"
    assert json.loads(run("explain sample:training embed/MatMul head/MatMul --json"))["reason"] == "dependency"
    assert "Did you mean 'embed/MatMul'" in run("explain sample:training embed/Matmul", cli.BAD_INPUT)


def test_rank_prints_the_ranking_and_how_to_set_its_first_row(run):
    expected = tk.rank_modes(tk.plan(tk.samples.load("inception"), cann="9.2"), streams=[2, 3])
    line = "rank sample:inception --streams 2,3 --cann 9.2"
    assert [row["mode"] for row in json.loads(run(f"{line} --json"))] == expected["mode"].tolist()
    assert f"--multi_stream_parallel_mode={expected['mode'][0]}" in run(line)
    assert "keep the default" in run("rank sample:long_chain")


def test_flags_give_the_plan_of_the_same_keywords(run):
    found = json.loads(
        run("plan sample:recommender --dynamic_multi_stream --labels 'tower_1/*=side' --static-min-ops -1 --json")
    )
    plan = tk.plan(
        tk.samples.load("recommender"), dynamic_multi_stream=True, labels={"tower_1/*": "side"}, static_min_ops=-1
    )
    assert [row["stream"] for row in found["nodes"]] == plan.nodes["stream"].tolist()
    assert found["summary"]["events"] == len(plan.events) > 0


def test_a_data_flow_graph_is_planned_by_process_point(run):
    assert "process_point" in json.loads(run("plan sample:pipeline --json"))["nodes"][0]


def test_names_stay_text_in_csv(run):
    write_graph('=1+1>卷积/1>a"b\\c')
    names = [row["name"] for row in csv.DictReader(io.StringIO(run("plan g.json --csv")))]
    assert names == ["'=1+1", "卷积/1", 'a"b\\c']


def test_verify_fails_on_a_race(run):
    write_graph("a>b", a={"stream": 0}, b={"stream": 1})
    assert "race" in run("verify g.json", cli.FOUND_FAULTS)
    assert "no findings" in run("verify g.json --predicted")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plan missing.om", "missing.om"),
        ("plan sample:nothing", "nothing"),
        ("plan sample:training --topo-sort best", "'bfs'"),
        ("plan sample:training --static-min-ops few", "whole number"),
        ("plan sample:training --engines Relu", "PATTERN=ENGINE"),
        ("plan sample:training --input-shape x=a", "NAME=1,3"),
        ("plan sample:training --recorded", "not been through stream assignment"),
        ("plan sample:unet_build --recorded --hcom-parallel", "--hcom-parallel cannot apply"),
        ("lab missing.om", "no such file"),
        ("lab --cube 0", "cube must be"),
        ("plan ''", "Expected the path"),
        ("plan sample:training --costs ''", "Expected the path"),
        ("plan sample:training --steps 2", "--costs"),
        ("plan sample:training --profile-model 2", "--costs"),
        ("plan sample:training --steps 3-1", "such as 2,4-6"),
        ("plan sample:training --scale MatMul=half", "KEY=FACTOR"),
        ("plan sample:training --scale MatMul=-1", "`scale` is --scale"),
        ("plan sample:training --input_shape 'x:1,3;y'", "as for atc"),
    ],
)
def test_bad_input_is_one_message(run, line, message):
    printed = run(line, cli.BAD_INPUT)
    assert message in printed and "Traceback" not in printed


@pytest.mark.parametrize(
    "line",
    [
        "report g.json -o g.json",
        "report g.json --labels l.csv -o l.csv",
        "report sample:training --baseline g.json -o g.json",
        "optimize g.json --costs l.csv --replace -o l.csv",
    ],
)
def test_no_input_is_overwritten(run, line):
    files = {"g.json": json.dumps(graph_dict("a>b")), "l.csv": "name,label\na,s\n"}
    for name, text in files.items():
        Path(name).write_text(text)
    assert "input" in run(line, cli.BAD_INPUT)
    assert {name: Path(name).read_text() for name in files} == files


def test_lab_writes_a_new_notebook_in_which_the_path_stays_text(run, monkeypatch, tmp_path):
    opened, path = [], Path('it\'s "a" graph.json')
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.setattr(lab, "open_lab", lambda notebook, flags: opened.append((notebook, flags)) or 0)
    path.write_text(json.dumps(graph_dict("a>b")))
    for _ in range(2):
        run(f"lab {shlex.quote(str(path))} --labels b=s -- --no-browser")
    assert opened == [(Path(f"explore_{number}.ipynb"), ["--no-browser"]) for number in (1, 2)]
    namespace = {}
    exec(nbformat.read("explore_1.ipynb", 4).cells[0].source, namespace)
    assert len(namespace["explorer"].plan.events) == 1


def test_lab_without_a_file_keeps_the_options(run, monkeypatch, tmp_path):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.setattr(lab, "open_lab", lambda *_: 0)
    run("lab --hcom-parallel")
    assert nbformat.read("explore_1.ipynb", 4).cells[0].source.endswith("tk.explore(hcom_parallel=True)")


def test_lab_opens_a_profile_as_one(run, monkeypatch, tmp_path):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.setattr(lab, "open_lab", lambda *_: 0)
    run(f"lab {tk.samples.path('training', 'profile')}")
    assert "tk.load_profile(" in nbformat.read("explore_1.ipynb", 4).cells[0].source


def test_help_imports_nothing_heavy():
    script = "import sys, toolkit.ui.cli as cli; cli.parser(); print({'numpy', 'numba', 'pandas'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "set()\n"
    )


# Flags


def test_the_flags_that_we_write_for_atc_are_read_back():
    choices = {
        "ac_parallel": [True, False],
        "single_stream": [True, False],
        "tiling_sink": [True, False],
        "multi_stream_mode": ["cv", "LoadBalance:3"],
        "topo_sort": ["bfs", "dfs", "rdfs", "stable"],
        "static_min_ops": [-1, 7],
        "oo_level": ["O1", "O3"],
        "core_type": ["AiCore", "VectorCore"],
        "chip": ["Ascend310P3", "Ascend910B4"],
    }
    draw = random.Random(0)
    for _ in range(30):
        given = {name: draw.choice(choices[name]) for name in draw.sample(list(choices), 5)}
        assert keywords.options(arguments.parse(["plan", "g", *tk.Options(**given).atc_flags()])) == given


@pytest.mark.parametrize(
    ("flags", "shapes"),
    [
        ('--input_shape="x:1,3,48,320"', {"x": [1, 3, 48, 320]}),
        ('--input_shape "input:0:1, 3; y:-1,1~8;"', {"input:0": [1, 3], "y": [-1, "1~8"]}),
        ("--input-shape 'a;b:0=2' --input-shape scalar=", {"a;b:0": [2], "scalar": []}),
    ],
)
def test_input_shapes_are_read_in_our_form_and_in_atcs(flags, shapes):
    assert keywords.reading(arguments.parse(["plan", "g", *shlex.split(flags)])) == {"input_shapes": shapes}


@pytest.mark.parametrize("flags", ["--input-shape batch_size=1", '--input_shape="x:1,3" --soc_version=Ascend310P3'])
def test_a_fixed_input_makes_a_model_static(run, flags):
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch_size", 3]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "g", [x], [y])
    onnx.save(onnx.helper.make_model(graph), "m.onnx")
    assert "unknown sizes" in run("plan m.onnx --view notes")
    assert "unknown sizes" not in run(f"plan m.onnx --view notes {flags}")


def test_every_field_of_the_device_is_a_flag():
    kinds = {name: kind.__name__ for name, (kind, _) in shared_flags.DEVICE_FIELDS.items()}
    assert kinds | {"chip": "str | None"} == {
        each.name: each.type for each in dataclasses.fields(tk.Device) if each.init
    }


# Costs and caveats

COST_FLAGS = "--costs p.csv --profile-model 7 --steps 1-2 --overrides b=100 --scale c=3 --sync_us 11"


@pytest.fixture
def priced_run(run):
    """Write a chain and a profile of two models with three steps, and return the run that COST_FLAGS describe."""
    write_graph("x>a>b>c", x={"type": "Data"})
    rows = [
        f"{model},{step},{name},Relu,{1000 * (10 * model + step) + 100 * place},{model * step}"
        for model in (7, 8)
        for step in (1, 2, 3)
        for place, name in enumerate("abc")
    ]
    header = "Model ID,Infer ID,Op Name,OP Type,Task Start Time(us),Task Duration(us)"
    Path("p.csv").write_text("\n".join([header, *rows]))
    profile = tk.load_profile("p.csv", model=7)
    plan = tk.plan("g.json", labels={"b": "side"})
    return plan.simulate(profile, tk.Device(sync_us=11), steps=[1, 2], overrides={"b": 100}, scale={"c": 3})


def test_every_command_takes_the_same_costs(run, priced_run):
    flags = f"g.json --labels b=side {COST_FLAGS}"
    expected_us = priced_run.makespan_us
    assert expected_us == 10.5 + 100 + 3 * 10.5 + 2 * 11
    assert json.loads(run(f"plan {flags} --json"))["simulated"]["makespan_us"] == expected_us
    assert json.loads(run(f"compare {flags} --json"))["simulated_change_us"] == 2 * 11
    rows = json.loads(run(f"optimize {flags} --trials 5 --json"))["report"]
    assert {row["plan"]: row["makespan_us"] for row in rows}["given"] == expected_us
    for baseline in ("", "--baseline g.json"):
        run(f"report {flags} {baseline} -o r.html")
        assert f"{expected_us:.1f}" in Path("r.html").read_text("utf-8")


def test_lab_takes_the_same_costs(run, priced_run, monkeypatch, tmp_path):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.setattr(lab, "open_lab", lambda *_: 0)
    run(f"lab g.json --labels b=side {COST_FLAGS}")
    namespace = {}
    exec(nbformat.read("explore_1.ipynb", 4).cells[0].source, namespace)
    assert namespace["explorer"].run.makespan_us == priced_run.makespan_us


@pytest.mark.parametrize(
    "line",
    [
        *(f"plan g.json --cube 24 {form}" for form in ("", "--json")),
        *(f"compare g.json --single-stream {form}" for form in ("", "--json")),
        *(f"optimize g.json --trials 5 {form}" for form in ("", "--json", "--csv")),
    ],
)
def test_a_simulated_time_is_printed_with_its_caveats(run, line):
    write_graph("a>b")
    caveats = tk.plan("g.json").simulate().caveats
    printed = run(line)
    assert caveats
    assert all(caveat in printed for caveat in caveats)


# Searches and their exports


def test_a_search_takes_as_many_streams_as_the_graph_needs(run):
    branches = "abcdef"
    write_graph(" ".join(f"x>{name}>y" for name in branches))
    line = "optimize g.json --trials 5 " + " ".join(f"--labels {name}={name}" for name in branches)
    assert "--max-streams" in run(f"{line} --max-streams 4", cli.BAD_INPUT)
    assert "Optimised" in run(line)


def test_json_holds_the_time_of_the_export_as_written(run):
    result = json.loads(run("optimize sample:inception --trials 50 --sync-us 1 -o l.csv --json"))
    as_written = tk.plan(tk.samples.load("inception"), labels="l.csv").simulate(device=tk.Device(sync_us=1))
    assert result["export"]["makespan_us"] == as_written.makespan_us < result["export"]["without_us"]
    assert result["export"]["caveats"] == as_written.caveats


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("optimize sample:inception -o missing/x.py", "no folder"),
        ("optimize sample:inception -o x.txt", "suffix"),
        ("optimize sample:unet_build -o x.air", "could not compile"),
        ("optimize sample:inception -o train.py", "--replace"),
        ("optimize sample:training --costs profile --replace -o profile/op_summary.csv", "input"),
    ],
)
def test_a_destination_is_checked_before_the_search(run, line, message, monkeypatch):
    Path("train.py").write_text("print('mine')")
    Path("profile").mkdir()
    Path("profile/op_summary.csv").write_bytes(tk.samples.path("training", "profile").read_bytes())
    monkeypatch.setattr(optimizing, "optimize", failing(AssertionError("searched")))
    assert message in run(line, cli.BAD_INPUT)


def test_the_destination_of_a_report_is_checked_before_reading(run):
    assert "no folder" in run("report missing.om -o missing/r.html", cli.BAD_INPUT)


def test_only_an_earlier_export_is_replaced_unasked(run):
    Path("l.csv").write_text(by_hand := "Name;Label\n*;mine\n")
    line = "optimize sample:inception --labels l.csv --trials 20 -o l.csv"
    run(line, cli.BAD_INPUT)
    assert Path("l.csv").read_text() == by_hand
    run(f"{line} --replace")
    assert "Wrote l.csv" in run(line)


def test_the_result_of_a_search_outlives_a_failed_write(run, monkeypatch):
    line = "optimize sample:inception --trials 20"
    labels = json.loads(run(f"{line} --json"))["labels"]
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", failing(OSError(errno.ENOSPC, "No space left on device")))
        assert "No space left" in run(f"{line} -o x.py", cli.FAILED)
    assert not list(Path().iterdir())
    report, table = run.printed.out.split("--labels.\n")
    Path("kept.csv").write_text(table)
    assert "Optimised plan" in report
    assert tk.plan(tk.samples.load("inception"), labels="kept.csv").options.labels == labels != {}


def test_ctrl_c_keeps_what_a_search_has_found_and_nothing_less(run, monkeypatch):
    line = "optimize sample:inception --trials 20 -o l.csv"
    with monkeypatch.context() as patch:
        patch.setattr(search._Search, "start_from", failing(KeyboardInterrupt()))
        assert not run(line, cli.INTERRUPTED)
    assert not Path("l.csv").exists()
    monkeypatch.setattr(search._Search, "improve", failing(KeyboardInterrupt()))
    assert "was interrupted" in run(line, cli.INTERRUPTED)
    assert Path("l.csv").exists()


# Exits and outputs


def import_error_after(cause):
    error = ImportError("numpy failed to import")
    error.__context__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (MemoryError(), cli.FAILED, "not enough memory"),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), cli.FAILED, "not enough memory"),
        (OSError(errno.EMFILE, "Too many open files"), cli.FAILED, "Too many open files"),
        (IndexError("ours"), cli.FAILED, "a fault of ge-toolkit"),
        (KeyboardInterrupt(), cli.INTERRUPTED, ""),
        (import_error_after(KeyboardInterrupt()), cli.INTERRUPTED, ""),
    ],
)
def test_a_fault_of_ours_or_of_the_machine_has_a_status_of_its_own(run, error, status, message, monkeypatch):
    monkeypatch.setattr(inputs, "load", failing(error))
    assert message in run("verify g.json", status)
    assert "g.json" not in run.printed.err


def test_a_server_that_fails_is_no_finding(run, monkeypatch, tmp_path):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))
    monkeypatch.setattr(lab, "open_lab", lambda *_: 1)
    run("lab", cli.FAILED)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("verify sample:inception >/dev/full", cli.FAILED, b"No space left"),
        ("verify sample:inception >&-", cli.FAILED, b"closed"),
        ("--help >/dev/full", cli.FAILED, b"No space left"),
        ("verify missing.om 2>/dev/full", cli.BAD_INPUT, b""),
        ("verify missing.om 2>&-", cli.BAD_INPUT, b""),
    ],
)
def test_a_full_or_closed_output_is_one_message(line, status, message, tmp_path):
    done = run_process(line, tmp_path, PYTHONUNBUFFERED="")
    assert (done.returncode, done.stdout) == (status, b"")
    assert message in done.stderr
    assert b"Traceback" not in done.stderr


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_output_that_is_cut_short_is_a_failure(unbuffered, tmp_path):
    line = "plan sample:inception --json >plan.json"
    assert run_process(line, tmp_path, before="ulimit -f 4;", PYTHONUNBUFFERED=unbuffered).returncode == cli.FAILED


def write_chain(names):
    nodes = [{"name": name, "type": "Relu", "inputs": names[:place][-1:]} for place, name in enumerate(names)]
    Path("g.json").write_text(json.dumps({"name": names[0], "nodes": nodes}))


@pytest.mark.parametrize("encoding", ["ascii", "gbk", "utf-8"])
def test_names_survive_any_terminal(encoding, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_chain(names := ["卷积", "é😀"])

    def printed(flags):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), encoding))
        assert cli.main(["plan", "g.json", *flags.split()]) == 0
        return output.getvalue()

    assert names[0].encode(encoding, "backslashreplace") in printed("")
    assert names[1].encode(encoding, "backslashreplace") in printed("--view nodes")
    assert [row["name"] for row in json.loads(printed("--json"))["nodes"]] == names
    assert [row["name"] for row in json.loads(printed("--view nodes --json"))] == names
    assert [row["name"] for row in csv.DictReader(io.StringIO(printed("--csv").decode()))] == names


def test_a_node_is_one_row_whatever_its_name(run):
    draw = random.Random(0)
    for _ in range(20):
        names = [f"n{''.join(draw.choices(AWKWARD, k=2))}{place}" for place in range(3)]
        write_chain(names)
        rows = csv.DictReader(io.StringIO(run("plan g.json --csv"), newline=""))
        assert [row["name"] for row in rows] == names
        text = run("plan g.json --view nodes")
        assert len(text.splitlines()) == 1 + len(names)
        assert "\x1b" not in text


def test_json_holds_any_name_that_json_can(run):
    write_chain(names := ["a\ud800", "b"])
    assert [row["name"] for row in json.loads(run("plan g.json --json"))["nodes"]] == names
