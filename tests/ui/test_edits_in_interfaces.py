"""The search for edits in the explorer, in the report and on the command line."""

import html
import json
import threading

import pytest

import toolkit as tk
from tests.ui.widgets import explore, press
from toolkit.analysis.optimize import search
from toolkit.ui.cli import main

pytestmark = pytest.mark.usefixtures("no_layout")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shown(explorer):
    explorer.wait()
    explorer.view = "optimize"
    return explorer.panes["optimize"].data


def test_edits_are_the_first_choice_only_for_torchairs_files():
    assert explore("torchair_moe").panes["optimize"].first_choice == "module"
    assert explore("inception").panes["optimize"].first_choice == "operator"


def test_the_explorer_shows_the_edits_and_can_stop_after_any(tmp_path):
    explorer = explore("inception")
    press(explorer, "SearchPane", "optimize_by_module", None, 2)
    cards = shown(explorer)["edits"]
    edits = explorer.optimized.edits
    assert [card["code"] for card in cards] == edits["code"].tolist() and len(cards) == 2
    assert explorer.export("edits.md").makespan_us == edits["makespan_us"][1] == explorer.run.makespan_us
    press(explorer, "SearchPane", "use_edits", 0)
    assert explorer.run.makespan_us == edits["makespan_us"][0]
    assert [card["is_current"] for card in shown(explorer)["edits"]] == [True, False]


def test_stop_ends_the_search_and_keeps_its_best_plan(monkeypatch):
    has_begun, may_go_on = threading.Event(), threading.Event()
    run_round = search.run_round
    monkeypatch.setattr(search, "run_round", lambda *values: (has_begun.set(), may_go_on.wait(), run_round(*values)))
    explorer = explore("inception")
    press(explorer, "SearchPane", "optimize", None, 600)
    try:
        assert has_begun.wait(60)
        assert explorer.panes["optimize"].data["can_stop"]
        press(explorer, "SearchPane", "stop")
    finally:
        may_go_on.set()
    assert not shown(explorer).get("can_stop")
    assert explorer.plan is explorer.optimized and explorer.optimized.report.interrupted


def test_the_report_of_a_search_has_its_edits():
    best = tk.optimize(tk.samples.load("torchair_moe"), by="module")
    page = html.unescape(tk.report(best, "report.html").read_text())
    assert len(best.edits) == 2 and all(code in page for code in best.edits["code"])


def test_the_command_line_prints_and_writes_the_edits(capsys, tmp_path):
    command = ["optimize", "sample:inception", "--by", "module", "--max-scopes", "1"]
    assert main([*command, "-o", "edits.md", "--json"]) == 0
    (edit,) = json.loads(capsys.readouterr().out)["edits"]
    assert edit["code"] in (tmp_path / "edits.md").read_text()
    assert main(command) == 0
    assert edit["edit"] in capsys.readouterr().out
    assert edit["gain_us"] == tk.optimize(tk.samples.load("inception"), by="module", max_scopes=1).edits["gain_us"][0]
