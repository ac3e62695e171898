import gzip
import json
import pickle
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

import toolkit as tk
from tests.formats.files import write
from tests.profiles import runs
from tests.profiles.runs import FORMS, STEP_TRACE_TIME, TRAINING, Run, Task, write_database, write_run
from toolkit.formats.profile import trace_events
from toolkit.formats.profile.chip import is_same_chip

WORK = ["computing", "communication"]


def of_events(folder, events):
    return tk.load_profile(write(folder, "trace.json", json.dumps(events)))


def roles(profile):
    return dict(zip(profile.tasks["name"], profile.tasks["role"], strict=True))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_operators(form, tmp_path):
    rows = tk.load_profile(write_run(tmp_path, TRAINING, form)).rows
    operators = rows[rows["role"].isin(WORK)].sort_values(["start_ns", "name"])
    expected = sorted(TRAINING.operators, key=lambda task: (task.start, task.name))
    assert operators[["name", "step", "start_ns", "duration_us", "cube"]].values.tolist() == [
        [task.name, task.step, runs.ns(task.start), task.length, 0 if task.stream is None else 8] for task in expected
    ]


@pytest.mark.parametrize("form", FORMS)
def test_a_folder_with_only_one_form_opens(form, tmp_path):
    write_run(tmp_path, TRAINING, f"rank_0/ASCEND_PROFILER_OUTPUT/{form}")
    assert tk.load_profile(tmp_path).costliest["calls"].sum() == 10


@pytest.mark.parametrize("task_type", [None, "Other"])
def test_waits_records_and_markers_are_no_work_whatever_their_type(task_type, tmp_path):
    profile = of_events(tmp_path, runs.trace_events(TRAINING, task_type))
    assert roles(profile).items() >= {
        ("PROFILING_ENABLE", "marker"),
        ("EVENT_WAIT", "wait"),
        ("EVENT_RECORD", "record"),
        ("Notify Wait", "hccl_task"),
        ("SDMA", "hccl_task"),
        ("matmul", "computing"),
        ("hcom_allReduce__7_7_1", "communication"),
    }
    assert profile.overlap[["stream", "collective", "busy_us", "hidden_us"]].values.tolist() == [
        [2, False, 794, 198],
        [4, True, 598, 198],
    ]


@pytest.mark.parametrize("name", ["WaitLayer", "event_wait_mask", "MemcpyAsync", "RELU", "record/Add", "KERNEL"])
def test_an_operator_may_be_named_like_a_task_of_the_runtime(name, tmp_path):
    run = Run([Task(name, 1, 0, 5, "Op")])
    assert roles(of_events(tmp_path, runs.trace_events(run, None if name == "KERNEL" else "Other"))) == {
        name: "computing"
    }


def test_a_range_marked_by_the_user_is_no_work(tmp_path):
    marked = runs.event("my forward", 100, 2, 0, 900, **{"Physic Stream Id": 2, "Task Id": 900})
    assert roles(of_events(tmp_path, [marked, *runs.trace_events(TRAINING)]))["my forward"] == "marker"


def test_hccls_own_kernel_does_not_count_twice(tmp_path):
    tasks = [
        Task("a", 1, 0, 10, "Op"),
        Task("allreduceAicpuKernel", 5, 8, 50, "Op"),
        Task("hcom_allReduce__1_0", None, 10, 40, "hcom_allReduce_"),
    ]
    for form in FORMS:
        split = tk.load_profile(write_run(tmp_path, Run(tasks), form)).split
        assert split[["computing_us", "communication_us", "overlapped_us"]].values.tolist() == [[10, 40, 0]]


def test_without_hccl_operators_their_transfers_are_the_communication(tmp_path):
    hccl = [Task("NOTIFY_RECORD", 4, 10, 0), Task("NOTIFY_WAIT", 4, 10, 20), Task("REDUCE_ASYNC_V2", 4, 30, 15)]
    replay = [Task("MEMCPY_ASYNC", 6, 0, 3), Task("MODEL_EXECUTE", 6, 3, 0), Task("NOTIFY_WAIT", 6, 3, 50)]
    profile = of_events(tmp_path, runs.trace_events(Run([Task("a", 1, 0, 10, "Op"), *hccl, *replay])))
    assert profile.split[["communication_us", "free_us"]].values.tolist() == [[15, 20]]
    assert "only the transfers" in profile.notes["message"][0]


def test_iteration_markers_are_steps_and_no_tasks(tmp_path):
    run = Run([Task("a", 1, 10, 50, "Op"), Task("a", 1, 210, 50, "Op")])
    markers = runs.iteration_events(100, 3, [(1, 0, 10, 60, 100), (2, 200, 210, 260, 300)])
    profile = of_events(tmp_path, runs.trace_events(run) + markers)
    assert profile.rows["name"].tolist() == ["a", "a"]
    columns = ["model_id", "step", "iteration_us", "fp_to_bp_us", "refresh_us"]
    assert profile.steps[columns].values.tolist() == [[3, 1, 100, 50, 40], [3, 2, 100, 50, 40]]
    assert profile.steps["data_aug_us"].fillna(-1).tolist() == [-1, 110]
    assert profile.reduces[["step", "start_ns"]].values.tolist() == [[1, runs.ns(60)], [2, runs.ns(260)]]
    assert profile.split[["step", "computing_us"]].values.tolist() == [[1, 50], [2, 50]]


def test_a_step_trace_in_json_replaces_the_iterations_of_the_timeline(tmp_path):
    iterations = [(1, 0, 10, 60, 100), (2, 200, 210, 260, 300)]
    timeline = runs.trace_events(Run([Task("a", 1, 210, 50, "Op")])) + runs.iteration_events(100, 3, iterations[1:])
    write(tmp_path, "msprof_0_3_2.json", json.dumps(timeline))
    write(tmp_path, "step_trace_0_3_1.json", json.dumps(runs.iteration_events(9, 3, iterations)))
    profile = tk.load_profile(tmp_path)
    assert (profile.steps["step"].tolist(), profile.reduces["step"].tolist(), len(profile)) == ([1, 2], [1, 2], 1)


def test_slices_and_batches_of_a_trace_may_part_a_task_from_its_launch(tmp_path, monkeypatch):
    whole = of_events(tmp_path, runs.trace_events(TRAINING))
    events = runs.trace_events(TRAINING)
    names = [event for event in events if event["ph"] == "M"]
    for number in range(3):
        write(tmp_path, f"sliced/msprof_slice_{number}_20260101000000.json", json.dumps(names + events[number::3]))
    monkeypatch.setattr(trace_events, "_BATCH", 4)
    sliced = tk.load_profile(tmp_path / "sliced")
    assert sliced.waits.equals(whole.waits)
    assert sliced.split.equals(whole.split)


@pytest.mark.parametrize(
    "resave",
    [
        lambda events: json.dumps({"other": [{"a": 1}], "traceEvents": events}, indent=2),
        lambda events: "\ufeff" + json.dumps([{"args": []}, None, 3, "x", [], *events]),
        lambda events: json.dumps([{"ph": "C", "args": {"a": float("nan"), "b": float("-inf")}}, *events]),
        lambda events: re.sub(r"(: \d+)([,}])", r"\1.0\2", json.dumps(events)),
        lambda events: gzip.compress(json.dumps(events).encode()),
    ],
    ids=["wrapped", "BOM and strays", "not finite", "whole numbers with a point", "gzip"],
)
def test_a_trace_as_other_programs_save_it(resave, tmp_path):
    profile = tk.load_profile(write(tmp_path, "saved", resave(runs.trace_events(TRAINING))))
    assert profile.split["computing_us"].tolist() == [397, 397]
    assert profile.waits["cause"].value_counts().to_dict() == {"event": 4, "host": 3}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:-200], "may be truncated"),
        (lambda text: text.replace('"dur": 200', '\n"dur" 200', 1), "line 2, column"),
        (lambda text: text.replace('"dur": 200', '"dur": "long"', 1), "event 4: the duration 'long'"),
        (lambda text: text.replace('"pid": 2', '"pid": [2]', 1), "event 2 cannot be read"),
        (lambda text: '{"a": ' * 100_000, "nested too deeply|truncated"),
    ],
)
def test_a_damaged_trace_is_refused_with_the_place(damage, message, tmp_path):
    with pytest.raises(tk.ProfileError, match=message):
        tk.load_profile(write(tmp_path, "trace.json", damage(runs.trace(TRAINING))))


def test_reading_a_database_creates_and_changes_nothing(tmp_path):
    path = write_database(tmp_path / "a?b#c%20 名" / "msprof_1.db", TRAINING, "PRAGMA journal_mode = WAL")
    before = path.read_bytes(), path.parent.stat().st_mtime_ns
    assert len(tk.load_profile(path)) == 10
    assert (path.read_bytes(), path.parent.stat().st_mtime_ns) == before
    assert list(path.parent.iterdir()) == [path]


def test_rows_that_are_still_in_the_write_ahead_log_count(tmp_path):
    path = write_database(tmp_path / "open" / "msprof_1.db", TRAINING, "PRAGMA journal_mode = WAL")
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("DELETE FROM COMMUNICATION_OP")
        copy = shutil.copytree(path.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm"))
    assert len(tk.load_profile(copy)) == 8
    assert sorted(file.name for file in copy.iterdir()) == ["msprof_1.db", "msprof_1.db-wal"]


def test_a_gzipped_database_opens(tmp_path):
    packed = gzip.compress(write_database(tmp_path / "plain.db", TRAINING).read_bytes())
    assert len(tk.load_profile(write(tmp_path, "packed.db.gz", packed))) == 10


def test_newer_databases_count_blocks_in_another_column(tmp_path):
    renamed = """
        ALTER TABLE COMPUTE_TASK_INFO RENAME blockDim TO blockNum;
        ALTER TABLE COMPUTE_TASK_INFO RENAME mixBlockDim TO mixBlockNum;
        ALTER TABLE COMPUTE_TASK_INFO ADD blockDim INTEGER DEFAULT 3;
    """
    assert tk.load_profile(write_database(tmp_path / "new.db", TRAINING, renamed)).rows["cube"][0] == 8


def test_a_task_of_a_static_model_has_one_id_for_all_its_runs(tmp_path):
    again = """
        INSERT INTO COMPUTE_TASK_INFO SELECT * FROM COMPUTE_TASK_INFO;
        INSERT INTO TASK SELECT * FROM TASK;
        UPDATE TASK SET startNs = startNs + 100000, endNs = endNs + 100000 WHERE rowid = 2;
    """
    profile = tk.load_profile(write_database(tmp_path / "static.db", Run([Task("a", 1, 0, 5, "Op")]), again))
    assert profile.rows[["name", "start_us"]].values.tolist() == [["a", 0], ["a", 100]]


def test_the_common_task_of_a_mixed_kernel_is_left_out(tmp_path):
    run = Run([Task("mixed", 1, 1, 5, "Op"), Task("AI_CORE", 1, 0, 7)])
    as_subtask = "UPDATE TASK SET taskId = 5; UPDATE TASK SET contextId = 0 WHERE rowid = 1"
    assert roles(tk.load_profile(write_database(tmp_path / "a.db", run, as_subtask))) == {"mixed": "computing"}
    assert roles(tk.load_profile(write_database(tmp_path / "b.db", run)))["AI_CORE"] == "unnamed_kernel"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("DROP TABLE TASK", "without the tables TASK"),
        ("DROP TABLE TASK; CREATE VIEW TASK AS SELECT 1", "without the tables TASK"),
        ("ALTER TABLE TASK RENAME endNs TO stop", "TASK has no column endNs"),
        ("UPDATE TASK SET startNs = 'soon'", "TASK.startNs has a value that is no whole number"),
        ("DELETE FROM TASK; DELETE FROM COMMUNICATION_OP", "holds no operator"),
    ],
)
def test_a_database_that_cannot_be_used_says_why(change, message, tmp_path):
    with pytest.raises(tk.ProfileError, match=message):
        tk.load_profile(write_database(tmp_path / "odd.db", TRAINING, change))


def test_a_truncated_database_is_refused(tmp_path):
    content = write_database(tmp_path / "whole.db", TRAINING).read_bytes()
    with pytest.raises(tk.ProfileError, match="truncated or damaged"):
        tk.load_profile(write(tmp_path, "cut.db", content[: len(content) // 2]))


def test_the_databases_of_two_ranks_are_not_joined(tmp_path):
    for rank in (0, 1):
        write_database(tmp_path / f"ascend_pytorch_profiler_{rank}.db", TRAINING)
    with pytest.raises(tk.ProfileError, match="2 profiles"):
        tk.load_profile(tmp_path)


def test_the_chip_comes_from_a_database_or_from_the_raw_data(tmp_path):
    write_run(tmp_path, TRAINING, "PROF_1/mindstudio_profiler_output/op_summary_20260101000000.csv")
    assert tk.load_profile(tmp_path).chip is None
    database = write_database(tmp_path / "PROF_1/msprof_20260101000000.db", TRAINING._replace(chip="Ascend910A"))
    assert tk.load_profile(tmp_path).chip == tk.load_profile(database).chip == "Ascend910A"
    database.unlink()
    write(tmp_path, "PROF_1/device_0/info.json.0", '{"platform_version": "4"}')
    assert tk.load_profile(tmp_path).chip == "Ascend310P"


@pytest.mark.parametrize(
    ("profiled", "planned", "is_same"),
    [
        ("Ascend910B", "Ascend910B4", True),
        ("Ascend910B", "Ascend910_9391", True),
        ("Ascend910A", "Ascend910ProB", True),
        ("Ascend910A", "Ascend910B1", False),
        ("Ascend310P", "Ascend310B1", False),
    ],
)
def test_a_profiles_chip_stands_for_its_family(profiled, planned, is_same):
    assert is_same_chip(profiled, planned) == is_same


def test_the_trace_beside_a_csv_is_read_only_for_the_waits(tmp_path):
    write_run(tmp_path, TRAINING, "kernel_details.csv")
    write(tmp_path, "trace_view.json", "[ still being written")
    profile = pickle.loads(pickle.dumps(tk.load_profile(tmp_path)))
    assert (len(profile.split), len(profile.notes)) == (2, 0)
    write_run(tmp_path, TRAINING, "trace_view.json")
    assert profile.waits["cause"][0] == "event"


@pytest.mark.parametrize("content", ["[ damaged", runs.trace(Run([Task("a", 1, 10**6, 5, "Op")]))], ids=range(2))
def test_a_trace_that_is_damaged_or_of_another_run_is_left_out(content, tmp_path):
    write_run(tmp_path, TRAINING, "kernel_details.csv")
    write(tmp_path, "trace_view.json", content)
    profile = tk.load_profile(tmp_path)
    assert set(profile.waits["cause"]) == {"unknown"}
    assert "trace_view.json was left out" in repr(profile.summary())


def test_files_of_another_run_in_the_folder_are_not_mixed_in(tmp_path):
    write_run(tmp_path, TRAINING, "text/ASCEND_PROFILER_OUTPUT/kernel_details.csv")
    write_run(tmp_path, TRAINING, "db/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_0.db")
    write(tmp_path, "db/ASCEND_PROFILER_OUTPUT/step_trace_time.csv", STEP_TRACE_TIME)
    assert [file.name for file in tk.load_profile(tmp_path).data.files] == ["kernel_details.csv"]
