import pytest

import toolkit as tk
from tests.profiles.runs import FORMS, TRAINING, Run, Task, write_run


def waits_of(folder, *tasks):
    waits = tk.load_profile(write_run(folder, Run(list(tasks)), "trace_view.json")).waits
    return waits[["name", "wait_us", "cause", "waited_for"]].values.tolist()


@pytest.mark.parametrize("form", FORMS[1:])
def test_a_wait_names_the_operator_or_the_host_call_that_it_waited_for(form, tmp_path):
    waits = tk.load_profile(write_run(tmp_path, TRAINING, form)).waits
    assert waits[["name", "step", "wait_us", "free_us", "cause", "waited_for"]].values.tolist() == [
        ["add", 7, 201.5, 1.5, "event", "hcom_allReduce__7_7_1"],
        ["add", 8, 201.5, 1.5, "event", "hcom_allReduce__7_8_1"],
        ["cast", 7, 200, 200, "host", "aclrtSynchronizeStream"],
        ["matmul", 8, 200, 200, "host", None],
        ["cast", 8, 200, 200, "host", None],
        ["hcom_allReduce__7_7_1", 7, 10.5, 0.5, "event", "matmul"],
        ["hcom_allReduce__7_8_1", 8, 10.5, 0.5, "event", "matmul"],
    ]


def test_a_csv_shows_the_waits_but_names_no_cause(tmp_path):
    profile = tk.load_profile(write_run(tmp_path, TRAINING, FORMS[0]))
    assert profile.waits[["name", "wait_us", "cause"]].values.tolist()[0] == ["add", 202, "unknown"]
    assert profile.waits["waited_for"].isna().all()
    assert "load the folder with the trace" in repr(profile.summary())


def test_a_wait_that_shows_only_its_end_lasts_from_the_streams_last_task(tmp_path):
    side = [Task("slow", 2, 0, 500, "Op"), Task("EVENT_RECORD", 2, 500, 0)]
    main = [Task("a", 1, 0, 100, "Op"), Task("EVENT_WAIT", 1, 525, 0), Task("b", 1, 526, 10, "Op")]
    assert waits_of(tmp_path, *side, *main) == [["b", 425, "event", "slow"]]


def test_an_event_is_not_blamed_if_the_host_was_later_still(tmp_path):
    side = [Task("slow", 2, 0, 200, "Op", -1), Task("EVENT_RECORD", 2, 500, 0)]
    main = [Task("a", 1, 0, 100, "Op", -1), Task("EVENT_WAIT", 1, 525, 0), Task("b", 1, 530, 10, "Op", 528)]
    assert waits_of(tmp_path, *side, *main) == [["b", 330, "host", None]]


def test_no_operator_is_named_if_two_streams_record_at_once(tmp_path):
    sides = [task for at in (2, 3) for task in (Task(f"s{at}", at, 0, 500, "Op"), Task("EVENT_RECORD", at, 500, 0))]
    main = [Task("EVENT_WAIT", 1, 100, 400.5), Task("b", 1, 501, 10, "Op")]
    assert waits_of(tmp_path, *sides, *main) == [["b", 400.5, "event", None]]


def test_a_copy_in_front_of_an_operator_holds_it_up(tmp_path):
    tasks = Task("a", 1, 0, 10, "Op"), Task("MEMCPY_ASYNC", 1, 11, 80), Task("b", 1, 92, 10, "Op")
    assert waits_of(tmp_path, *tasks) == [["b", 82, "copy", None]]
    assert "Memory copies run for 80.0 us" in repr(tk.load_profile(tmp_path).summary())
    assert waits_of(tmp_path, tasks[0], tasks[1]._replace(stream=5), tasks[2]) == [["b", 82, "unknown", None]]


def test_an_idle_side_stream_does_not_wait_while_another_computes(tmp_path):
    side = [Task("mask", 2, 0, 10, "Op", -1), Task("mask", 2, 800, 10, "Op", 799)]
    assert waits_of(tmp_path, Task("long", 1, 0, 1000, "Op", -1), *side) == []
