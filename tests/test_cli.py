import csv
import io
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import toolkit as tk
from tests.graphs import graph_dict
from toolkit.ui import cli, lab


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        found, printed = cli.main(shlex.split(line)), capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status == cli.BAD_INPUT else printed.out

    return call


def test_the_commands_in_the_manual_run(run):
    page = (Path(__file__).parents[1] / "docs/command-line.md").read_text("utf-8")
    assert all(run(line) for line in re.findall(r"^ge-toolkit (.*)", page, re.MULTILINE))
    assert "<html" in Path("report.html").read_text("utf-8")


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
    Path("g.json").write_text(json.dumps(graph_dict('=1+1>卷积/1>a"b\\c')))
    names = [row["name"] for row in csv.DictReader(io.StringIO(run("plan g.json --csv")))]
    assert names == ["'=1+1", "卷积/1", 'a"b\\c']


def test_verify_fails_on_a_race(run):
    Path("g.json").write_text(json.dumps(graph_dict("a>b", a={"stream": 0}, b={"stream": 1})))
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
        "optimize g.json --labels l.csv --trials 10 -o l.csv",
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


def test_help_imports_nothing_heavy():
    script = "import sys, toolkit.ui.cli as cli; cli.parser(); print({'numpy', 'numba', 'pandas'} & set(sys.modules))"
    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "set()\n"
    )
