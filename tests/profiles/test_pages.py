"""A profile alone in the explorer, the report and the command line."""

import json
import shlex

import pytest

import toolkit as tk
from tests.formats.files import STEP_TRACE, write
from tests.profiles.runs import FORMS, STEP_TRACE_TIME, TRAINING, Run, Task, write_run
from tests.ui.awkward import NAMES
from tests.ui.widgets import part, press
from toolkit.ui import cli
from toolkit.views.catalogue import PROFILE_VIEWS
from toolkit.views.profile import timeline

SPARSE = {"steps.csv": STEP_TRACE, "split.csv": STEP_TRACE_TIME, "sums.csv": "Name,Duration(us)\na,1\n"}


@pytest.fixture
def folder(tmp_path):
    for form in FORMS[:2]:
        write_run(tmp_path / "run", TRAINING, form)
    return tmp_path / "run"


@pytest.fixture
def command(capsys):
    def call(line, status=0):
        assert cli.main(shlex.split(line)) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return call


def figures(explorer):
    return {tile["key"]: tile["value"] for tile in part(explorer, "ProfileHeadline").data["figures"]}


def selected_bar(explorer):
    """Return its track's title, its name and its start."""
    track = explorer._bars.track
    bar = part(explorer, "ProfileTimeline").selected["bar"]
    return track.title, track.names[bar], track.start[bar]


def test_the_timeline_has_a_lane_per_stream_and_the_waits_in_front_of_their_bars(folder):
    data = tk.load_profile(folder).data
    assert [each.title for each in timeline.parts(data)] == ["the whole profile", "step 7", "step 8"]
    track = timeline.bars(data, timeline.parts(data)[1]).track
    assert [(lane.name, lane.detail) for lane in track.lanes] == [("stream 2", ""), ("HCCL", "stream 4")]
    waits = track.waits
    assert [(track.names[bar], waits.causes[cause]) for bar, cause in zip(waits.bar, waits.cause, strict=True)] == [
        ("add", "an event"),
        ("cast", "the host, which is in aclrtSynchronizeStream"),
        ("hcom_allReduce__7_7_1", "an event"),
    ]
    assert (waits.length.tolist(), track.names[track.sender].tolist()) == ([202, 200, 11], [track.names[-1], "matmul"])


def test_too_many_calls_come_in_parts_that_leave_none_out(folder, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_BARS", 3)
    data = tk.load_profile(folder).data
    parts = timeline.parts(data)
    assert parts[0].title == "step 7, part 1 of 2"
    assert [len(timeline.bars(data, each).task) for each in parts] == [3, 2, 3, 2, 3, 3, 3, 1]


def test_the_figures_follow_the_chosen_step(folder):
    explorer = tk.explore(folder)
    assert figures(explorer).items() >= {("free", "303 µs"), ("exposed", "200 µs"), ("hidden", "99 µs")}
    explorer.view = "split"
    press(explorer, "ProfileTables", "pick_row", 1)
    assert figures(explorer)["free"] == "203 µs"
    assert "no what-if" in part(explorer, "ProfileHeadline").data["why_no_plan"]


def test_a_row_leads_to_its_own_call_also_in_another_step(folder):
    explorer = tk.explore(tk.load_profile(folder))
    press(explorer, "ProfileTables", "pick_row", 1)
    assert (explorer.selection, selected_bar(explorer)) == ("add", ("The whole profile", "add", 1502))
    explorer.show_step(8)
    assert selected_bar(explorer) == ("Step 8", "add", 502)
    press(explorer, "ProfileTables", "search", "step=7 cause=host")
    press(explorer, "ProfileTables", "pick_row", 0)
    assert selected_bar(explorer)[1:] == ("cast", 750)
    explorer.selection = "relu"
    assert selected_bar(explorer)[1] == "relu"
    with pytest.raises(tk.ProfileError, match="Did you mean 'matmul'"):
        explorer.selection = "matmull"


@pytest.mark.parametrize("name", [*FORMS, *SPARSE])
def test_every_kind_of_file_opens_everywhere(name, tmp_path, command):
    path = write(tmp_path, name, SPARSE[name]) if name in SPARSE else write_run(tmp_path, TRAINING, name)
    explorer = tk.explore(path)
    assert part(explorer, "ProfileTables").data["rows"]
    for view in PROFILE_VIEWS:
        explorer.view = view.name
        if part(explorer, "ProfileTables").data["rows"]:
            press(explorer, "ProfileTables", "pick_row", 0)
    assert "no what-if" in explorer.export(tmp_path / "page.html").read_text("utf-8")
    assert "no what-if" in command(f"profile {path}")
    assert set(json.loads(command(f"profile {path} --json"))) >= {"chip", "caveats", "split", "waits"}


def test_the_chooser_opens_a_profile_that_is_given_as_its_file(folder):
    chooser = tk.explore()
    chooser.file.value = str(folder)
    assert figures(chooser.explorer)["computing"] == "397 µs"
    chooser.open_button.click()
    chooser.sample.value = "training"
    assert chooser.plan.graph.name == "training"


def test_what_only_a_plan_takes_is_refused_with_the_reason(folder, tmp_path):
    profile = tk.load_profile(folder)
    with pytest.raises(tk.OptionError, match="not which operator needs which"):
        tk.explore(profile, single_stream=True)
    with pytest.raises(tk.OptionError, match="not which operator needs which"):
        tk.report(profile, tmp_path / "page.html", scale={"add": 2})


def test_the_report_keeps_names_as_text_and_spares_the_profile(tmp_path):
    tasks = [Task(name, 1, 100 * number, 50, "Op") for number, name in enumerate(NAMES)]
    path = write_run(tmp_path, Run(tasks), "trace_view.json")
    page = tk.report(tk.load_profile(path), tmp_path / "page.html").read_text("utf-8")
    assert "&lt;script&gt;alert" in page
    assert "<script>alert" not in page
    assert "<img" not in page
    write_run(tmp_path, Run(tasks[3:4]), "kernel_details.csv")
    with pytest.raises(tk.ToolkitError, match="input"):
        tk.report(tk.load_profile(tmp_path), path)


def test_the_command_prints_tables_and_writes_the_report(folder, tmp_path, command):
    assert "add waited 201.5 us for hcom_allReduce__7_7_1 on stream 4" in command(f"profile {folder}")
    assert command(f"profile {folder} --csv").splitlines()[1] == "0,7,397.0,299.0,99.0,403.0,200.0,1000.0,tasks"
    assert json.loads(command(f"profile {folder} --view costliest --json"))[0]["name"] == "matmul"
    command(f"profile {folder} -o {tmp_path}/page.html")
    assert (tmp_path / "page.html").read_text("utf-8").count("<svg") == 2
    assert "synthetic" in command("profile sample:training")
    assert "ge-toolkit profile" in command(f"plan {folder}", cli.BAD_INPUT)
