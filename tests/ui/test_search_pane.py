import pytest

import toolkit as tk
from tests.graphs import graph_of
from tests.ui.widgets import explore, press, run_code

pytestmark = pytest.mark.usefixtures("no_layout")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shown(explorer):
    explorer.wait()
    explorer.view = "optimize"
    return explorer.panes["optimize"].data


def ranked(explorer):
    press(explorer, "SearchPane", "rank_modes")
    return shown(explorer)["table"]


def is_shown_time(table, place, run):
    text = table["rows"][place][[column["name"] for column in table["columns"]].index("makespan_us")]
    return text == f"{run.makespan_us:,.{len(text.partition('.')[2])}f}"


def weighted_row(table):
    return next(place for place, row in enumerate(table["rows"]) if row[0].startswith("Weighted"))


def test_the_optimisers_result_becomes_the_plan_unless_that_has_changed():
    explorer = explore("inception")
    first = explorer.run.makespan_us
    explorer.optimize(trials=200)
    explorer.wait()
    assert explorer.plan is explorer.optimized and explorer.run.makespan_us < first
    with explorer.lock:
        explorer.optimize(trials=200)
        explorer.undo()
    explorer.wait()
    assert explorer.run.makespan_us == first
    press(explorer, "SearchPane", "optimize", 0, 1)
    with pytest.raises(tk.OptionError):
        explorer.wait()
    assert "max_streams" in shown(explorer)["text"] and not shown(explorer)["busy"]


@pytest.mark.parametrize("leave", ["undo", "reset"])
def test_the_result_is_called_current_only_while_it_is(leave):
    explorer = explore("inception")
    explorer.optimize(trials=200)
    assert "It is the current plan" in shown(explorer)["text"]
    getattr(explorer, leave)()
    assert "It is not the current plan" in shown(explorer)["text"]
    press(explorer, "SearchPane", "use_optimum")
    assert explorer.plan is explorer.optimized


@pytest.mark.parametrize("sample", ["recommender", "inception", "training"])
def test_try_gives_each_row_its_time_whatever_came_before(sample):
    costs = tk.samples.profile(sample) if sample == "training" else None
    explorer = explore(sample, costs=costs, device=tk.Device(sync_us=3), scale={"*": 1.5})
    explorer.optimize(trials=100)
    explorer.wait()
    table = ranked(explorer)
    for place in range(len(table["rows"])):
        explorer.change(topo_sort="rdfs")
        assert shown(explorer)["current"] is None
        press(explorer, "SearchPane", "use_mode", place)
        assert is_shown_time(table, place, explorer.run) and shown(explorer)["current"] == place


def test_both_results_show_the_caveats_of_their_times():
    explorer = tk.explore(graph_of("data>a>out data>b>out"))
    ranked(explorer)
    assert shown(explorer)["caveats"] == " ".join(explorer.run.caveats) != ""
    explorer.optimize(trials=10)
    lines = shown(explorer)["lines"]
    assert ("caveats", explorer.optimized.report.caveats[0]) in lines


def test_no_two_rows_of_a_dynamic_graph_look_alike():
    table = ranked(explore("recommender", cann="9.2"))
    assert len({tuple(row[:2]) for row in table["rows"]}) == len(table["rows"])
    assert len({details["command"] for details in table["details"]}) == len(table["rows"])


def test_the_weighted_mode_has_a_command_and_python_that_runs():
    explorer = explore("inception", costs=tk.samples.profile("inception"), scale={"Conv2D": 3}, cann="9.2")
    table = ranked(explorer)
    place = weighted_row(table)
    details = table["details"][place]
    assert details["command"].startswith("MINIDAG_PROFILING_PATH=costs.csv atc --soc_version=Ascend910B1 --multi")
    assert is_shown_time(table, place, run_code(details["code"])["plan"].simulate(explorer.session.pricing))
    press(explorer, "SearchPane", "use_mode", place)
    assert is_shown_time(table, place, run_code(explorer.script)["run"])


def test_try_writes_the_costs_once_and_replaces_no_file(tmp_path):
    (tmp_path / "costs.csv").write_text("mine")
    explorer = explore("inception", cann="9.2")
    place = weighted_row(ranked(explorer))
    for _ in range(2):
        explorer.reset()
        press(explorer, "SearchPane", "use_mode", place)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["costs.csv", "costs_2.csv"]
    assert (tmp_path / "costs.csv").read_text() == "mine"
    assert "costs_2.csv" in shown(explorer)["text"] and "costs_2.csv" in explorer.command


def test_a_result_goes_with_the_costs_that_it_was_timed_at():
    explorer = explore("inception")
    ranked(explorer)
    explorer.use_costs(tk.samples.profile("inception"))
    assert "table" not in shown(explorer)


def test_a_row_of_rank_modes_has_the_options_of_its_plan():
    graph = tk.samples.load("inception")
    tk.plan(graph).export_costs("costs.csv")
    for row in tk.rank_modes(tk.optimize(graph, trials=50), streams=2).itertuples():
        assert tk.plan(graph, **row.options).simulate().makespan_us == row.makespan_us


def test_a_ranking_goes_with_the_release_that_it_was_made_for():
    explorer = explore("inception", cann="9.2")
    assert all(details["available"] for details in ranked(explorer)["details"])
    explorer.change(cann="9.0")
    assert "Rank again" in shown(explorer)["text"] and "table" not in shown(explorer)
