import json
import random

import numpy as np
import pandas as pd
import pytest

import toolkit as tk
from tests.formats.files import write
from tests.profiles import runs
from tests.profiles.runs import FORMS, STEP_TRACE_TIME, TRAINING, TRAINING_SPLIT, Run, Task, write_run
from tests.shared import SHARED, needs_shared

TIMES = ["computing_us", "communication_us", "overlapped_us", "free_us"]


def split_of(path):
    return tk.load_profile(path).split[["step", *TIMES]].values.tolist()


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_split(form, tmp_path):
    assert split_of(write_run(tmp_path, TRAINING, form)) == TRAINING_SPLIT


def test_the_profilers_own_figures_come_first(tmp_path):
    stated = [[7, 397.25, 299, 99, 403.5], [8, 397.5, 299, 0, 203.5]]
    assert split_of(write(tmp_path, "step_trace_time.csv", STEP_TRACE_TIME)) == split_of(tmp_path) == stated
    write_run(tmp_path, TRAINING, "kernel_details.csv")
    assert split_of(tmp_path) == stated
    assert set(tk.load_profile(tmp_path).split["source"]) == {"profiler"}


def test_the_profilers_figures_of_a_run_without_steps(tmp_path):
    header, row, _ = STEP_TRACE_TIME.splitlines()
    text = "\n".join([header, row.replace("0,7,", "0,,"), ",,,,", row.replace("0,7,", "Total,,")])
    assert split_of(write(tmp_path, "split.csv", text)) == [[pd.NA, 397.25, 299, 99, 403.5]]


def test_a_row_of_sums_is_no_step(tmp_path):
    text = STEP_TRACE_TIME + "Total,15,794.75,499,99,598,607,1800,0,400,200\n"
    assert [row[0] for row in split_of(write(tmp_path, "split.csv", text))] == [7, 8]


def test_a_task_belongs_to_the_step_in_which_python_asked_for_it(tmp_path):
    tasks = [Task("a", 1, 50, 100, "Op", 40), Task("b", 1, 150, 100, "Op", 110), Task("c", 1, 250, 30, "Op", 130)]
    events = runs.trace_events(Run(tasks, steps=((1, 0, 100), (2, 100, 200))))
    for number, (asked, task) in enumerate(zip((30, 90, 120), tasks, strict=True)):
        flow = {"cat": "async_npu", "id": number, "name": "torch_to_npu"}
        events += [flow | {"ph": "s", "ts": runs.stamp(asked)}, flow | {"ph": "f", "ts": runs.stamp(task.start)}]
    assert split_of(write(tmp_path, "trace.json", json.dumps(events))) == [[1, 200, 0, 0, 0], [2, 30, 0, 0, 0]]


def test_free_time_reaches_as_far_as_the_traces_own_analysis(tmp_path):
    run = Run([Task("a", 1, 50, 10, "Op"), Task("MEMCPY_ASYNC", 1, 70, 20)])
    events = runs.trace_events(run)
    assert split_of(write(tmp_path, "older.json", json.dumps(events)))[0][-1] == 0
    events += [*runs.process(5, "Overlap Analysis", "NPU 0"), runs.event("Free", 5, 3, 60, 30)]
    assert split_of(write(tmp_path, "newer.json", json.dumps(events)))[0][-1] == 30


@pytest.mark.parametrize("form", FORMS)
def test_devices_do_not_hide_each_other(form, tmp_path):
    run = Run([Task("a", 1, 0, 10, "Op"), Task("a", 1, 5, 30, "Op", device=1)])
    profile = tk.load_profile(write_run(tmp_path, run, form))
    assert profile.split[["device", "computing_us"]].values.tolist() == [[0, 10], [1, 30]]
    assert "holds 2 devices" in repr(profile.summary())
    assert tk.load_profile(tmp_path, device=1).overlap["busy_us"].tolist() == [30]


def test_devices_without_a_number_in_their_label_are_told_apart(tmp_path):
    text = runs.trace(Run([Task("a", 1, 0, 10, "Op"), Task("a", 1, 5, 30, "Op", device=1)]))
    unnumbered = text.replace("NPU 0", "NPU").replace("NPU 1", "NPU")
    assert [row[1] for row in split_of(write(tmp_path, "trace.json", unnumbered))] == [10, 30]


def test_an_hccl_operator_without_a_device_ran_on_the_only_one(tmp_path):
    text = runs.kernel_details(TRAINING).replace(f",0,{runs.NO_ID},N/A", f",N/A,{runs.NO_ID},N/A")
    assert split_of(write(tmp_path, "kernel_details.csv", text)) == TRAINING_SPLIT


@pytest.mark.parametrize("form", FORMS[1:])
def test_replays_of_a_captured_graph_belong_to_the_steps_that_run_them(form, tmp_path):
    def replay(at):
        return [
            Task("MODEL_EXECUTE", 0, at, 1),
            Task("NOTIFY_WAIT", 0, at + 1, 160),
            Task("attention", 5, at + 5, 40, "Op", launch=-900),
            Task("shared", 6, at + 5, 100, "Op", launch=-890),
            Task("CAPTURE_RECORD", 6, at + 105, 0),
            Task("CAPTURE_WAIT", 5, at + 45, 60.5),
            Task("combine", 5, at + 106, 54, "Op", launch=-880),
            Task("NOTIFY_RECORD", 5, at + 160, 0),
        ]

    path = write_run(tmp_path, Run([*replay(10), *replay(210)], steps=((1, 0, 200), (2, 200, 400))), form)
    assert split_of(path) == [[1, 154, 0, 0, 46], [2, 154, 0, 0, 1]]
    assert tk.load_profile(path).waits[["name", "waited_for"]].values.tolist()[0] == ["combine", "shared"]


@pytest.mark.parametrize("seed", range(20))
def test_the_split_equals_a_count_of_microseconds(seed, tmp_path):
    rng = random.Random(seed)
    tasks = [
        Task(f"op{number}", rng.choice([1, 2, None]), rng.randrange(300), rng.randrange(40), "Op")
        for number in range(rng.randrange(1, 25))
    ]
    busy = np.zeros((2, 340), bool)
    for task in tasks:
        busy[int(task.stream is None), task.start : task.start + task.length] = True
    span = max(task.start + task.length for task in tasks) - min(task.start for task in tasks)
    expected = [*busy.sum(axis=1), busy.all(axis=0).sum(), span - busy.any(axis=0).sum()]
    assert split_of(write_run(tmp_path, Run(tasks), FORMS[seed % 2]))[0][1:] == expected


def test_without_start_times_there_is_no_split_but_there_are_sums(tmp_path):
    profile = tk.load_profile(write(tmp_path, "ops.csv", "Name,Duration(us)\na,1\nb,5\na,2\n"))
    with pytest.raises(tk.ProfileError, match="no start times"):
        _ = profile.split
    assert profile.costliest[["name", "calls", "total_us"]].values.tolist() == [["b", 1, 5], ["a", 2, 3]]
    assert "no start times" in repr(profile.summary())


@needs_shared
@pytest.mark.parametrize("run", ["train_910a_text", "train_910b_text"])
@pytest.mark.parametrize("file", ["kernel_details.csv", "trace_view.json.gz"])
def test_real_runs_split_as_the_profiler_splits_them(run, file):
    folder = SHARED / "real/runs" / run
    stated = pd.read_csv(folder / "step_trace_time.csv")[["Step", "Computing", "Communication", "Overlapped", "Free"]]
    assert np.array(split_of(folder / file)) == pytest.approx(stated.to_numpy(), rel=1e-4)


@needs_shared
@pytest.mark.parametrize(
    ("run", "chip", "kernels", "total_us"),
    [("train_910a_db", "Ascend910A", 345, 10_143), ("train_910b_db", "Ascend910B", 187, 8_903)],
)
def test_real_databases_give_their_kernels(run, chip, kernels, total_us):
    profile = tk.load_profile(SHARED / "real/runs" / run)
    durations = profile.rows.query("role == 'computing'")["duration_us"]
    assert (profile.chip, len(durations), round(durations.sum())) == (chip, kernels, total_us)
