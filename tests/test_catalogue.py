"""One declaration of a view reaches Python, the command line, the explorer and the report."""

import pandas as pd
import pytest

import toolkit as tk
from toolkit.ui.cli import main
from toolkit.views.catalogue import COMPARISON_VIEWS, GRAPH_VIEWS, PLAN_VIEWS, PROFILE_VIEWS, RUN_VIEWS


@pytest.fixture(scope="module")
def comparison():
    plan = tk.plan(tk.samples.load("training"))
    return tk.compare(plan, plan.replan(hcom_parallel=True, task_limit=32), tk.samples.profile("training"))


def owners(comparison):
    yield comparison.after.graph, GRAPH_VIEWS
    yield comparison.after, PLAN_VIEWS
    yield comparison, COMPARISON_VIEWS
    yield comparison.runs[1], RUN_VIEWS


def test_every_view_is_a_documented_attribute(comparison):
    flow = tk.plan(tk.samples.load("pipeline"))
    for owner, views in (*owners(comparison), (tk.samples.profile("training"), PROFILE_VIEWS), (flow, PLAN_VIEWS)):
        for view in views:
            assert isinstance(getattr(owner, view.name), pd.DataFrame)
            assert view.name in dir(owner) and getattr(type(owner), view.name).__doc__


def test_every_view_opens_in_the_explorer_and_on_the_command_line(capsys):
    explorer = tk.explore(tk.samples.load("training"))
    for command, views in (("plan", PLAN_VIEWS + RUN_VIEWS), ("compare", COMPARISON_VIEWS)):
        for view in views:
            explorer.view = view.key
            assert explorer.view == view.key and not explorer.error
            asked = view.key if command == "plan" else view.name
            assert main([command, "sample:training", "--view", asked, "--csv"]) == 0
            assert "," in capsys.readouterr().out


def test_the_report_has_every_view_that_has_rows(comparison, tmp_path):
    page = tk.report(comparison, tmp_path / "report.html").read_text()
    for owner, views in list(owners(comparison))[1:]:
        for view in views:
            if view.in_report and len(getattr(owner, view.name)):
                assert view.name.replace("_", " ").capitalize() in page


def test_a_table_with_streams_has_both_kinds(comparison):
    for owner, views in owners(comparison):
        for view in views:
            columns = list(getattr(owner, view.name))
            for column in columns:
                if column.replace("from_", "").replace("to_", "").removesuffix("_before") == "stream":
                    twins = [column.replace("stream", f"{kind}_stream") for kind in ("logical", "physical")]
                    assert set(twins) & set(columns), (view.name, column)
    tasks = comparison.after.tasks.merge(comparison.after.streams, on=["model", "stream"])
    assert (tasks["logical_stream_x"] == tasks["logical_stream_y"]).all()
    assert (tasks["stream"] != tasks["logical_stream_x"]).any()


def test_all_notes_are_one_kind_of_table(comparison, tmp_path):
    best = tk.optimize(comparison.before, trials=10)
    results = comparison.after, comparison.runs[0], tk.samples.profile("training"), best.report
    for result in (*results, best.export(tmp_path / "labels.py")):
        assert list(result.notes) == ["kind", "subject", "message"]
