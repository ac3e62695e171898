import json

import pytest

import toolkit as tk
from tests.formats.files import write
from tests.profiles import runs
from tests.profiles.runs import FORMS, STEP_TRACE_TIME, TRAINING, Run, Task, write_run

CHAIN = [("matmul", "MatMul"), ("reduce", "HcomAllReduce"), ("relu", "Relu"), ("add", "Add"), ("cast", "Cast")]


def chain_plan(folder, **options):
    nodes = [{"name": "x", "type": "Data"}]
    for name, kind in CHAIN:
        nodes.append({"name": name, "type": kind, "inputs": [nodes[-1]["name"]]})
    return tk.plan(tk.load(write(folder, "graph.json", json.dumps({"name": "g", "nodes": nodes}))), **options)


def durations(run):
    timeline = run.timeline.set_index("name")["duration_us"]
    return [timeline[name] for name, _ in CHAIN]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_a_plan_the_same_costs(form, tmp_path):
    run = chain_plan(tmp_path, chip="Ascend910B3").simulate(write_run(tmp_path, TRAINING, form), steps=[8])
    assert durations(run) == [200, 299, 99, 48, 50]
    assert run.caveats == []


def test_an_hccl_operator_of_a_timeline_joins_by_its_name_without_the_index(tmp_path):
    tasks = [task._replace(name="reduce_0") if task.stream is None else task for task in TRAINING.tasks]
    assert durations(chain_plan(tmp_path).simulate(write_run(tmp_path, Run(tasks), FORMS[1])))[1] == 299


def test_a_plan_for_another_chip_says_so(tmp_path):
    profile = write_run(tmp_path, TRAINING._replace(chip="Ascend910A"), FORMS[2])
    assert "recorded on an Ascend910A" in " ".join(chain_plan(tmp_path, chip="Ascend310P3").simulate(profile).caveats)
    assert chain_plan(tmp_path, chip="Ascend910ProA").simulate(profile).caveats == []


def test_one_device_can_be_chosen(tmp_path):
    run = Run([Task("a", 1, 0, 10, "Op"), Task("a", 1, 5, 30, "Op", device=1)])
    for form in FORMS[:2]:
        write_run(tmp_path, run, form)
    assert tk.load_profile(tmp_path, device=1).tasks["duration_us"].tolist() == [30]
    with pytest.raises(tk.ProfileError, match=r"no device 3\. Its devices are: 0, 1"):
        tk.load_profile(tmp_path, device=3)


@pytest.mark.parametrize("form", [*FORMS, "step_trace_time.csv", "wrapped.json"])
def test_loading_a_profile_as_a_graph_says_where_it_opens(form, tmp_path):
    texts = {"step_trace_time.csv": STEP_TRACE_TIME, "wrapped.json": f'{{"traceEvents": {runs.trace(TRAINING)}}}'}
    path = write(tmp_path, form, texts[form]) if form in texts else write_run(tmp_path, TRAINING, form)
    for place in (path, tmp_path) if form in FORMS else (path,):
        with pytest.raises(tk.FormatError, match=r"is a profile.*tk\.load_profile, tk\.explore"):
            tk.load(place)


def test_the_chip_of_the_profile_replaces_an_assumed_one(tmp_path):
    profile = write_run(tmp_path, TRAINING._replace(chip="Ascend910A"), FORMS[2])
    run = chain_plan(tmp_path).simulate(profile)
    assert run.device.chip == "Ascend910A" and "Set `chip` to plan for that" in " ".join(run.caveats)
    assert chain_plan(tmp_path, chip="Ascend910B1").simulate(profile).device.chip == "Ascend910B1"


def test_planning_a_profile_says_where_it_opens(tmp_path):
    with pytest.raises(tk.GraphError, match=r"tk\.explore"):
        tk.plan(tk.load_profile(write_run(tmp_path, TRAINING, FORMS[0])))
