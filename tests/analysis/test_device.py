"""The simulated device is the plan's chip."""

import csv
import dataclasses
import json
import pickle

import pytest

import toolkit as tk
from tests.analysis.plans import PLAIN, costed
from tests.graphs import graph_dict, graph_of
from tests.shared import SHARED, needs_shared
from toolkit.graph.chips import CHIPS, FAMILIES


def built_for(soc_version, as_option=False):
    fields = {"model_attrs": {"soc_version": soc_version}}
    if as_option:
        fields = {"attrs": {"GlobalOptions": {"ge.socVersion": soc_version}}}
    return tk.Graph.from_dict(graph_dict("data>a>out") | fields)


@needs_shared
def test_every_published_chip_has_its_figures():
    with (SHARED / "timing" / "chips.csv").open() as file:
        for row in csv.DictReader(file):
            device = tk.Device.of(row["soc_version"])
            chip = device.hardware
            own = [device.cube, device.vector, device.aicpu, chip.mhz, chip.l2_bytes, chip.memory_gb_s]
            assert own == [float(row[name]) for name in ("cube", "vector", "aicpu", "mhz", "l2_bytes", "memory_gb_s")]
            assert FAMILIES[chip.family].float32_multiply_adds == int(row["macs_fp32"])
            assert device.chip == row["soc_version"]


def test_a_run_is_on_the_chip_of_the_call_else_of_the_file_else_on_an_assumed_one():
    graph = built_for("Ascend310P3")
    assert tk.plan(graph).simulate().device == tk.Device.of("Ascend310P3")
    assert tk.plan(graph, chip="910b4").simulate().device.chip == "Ascend910B4"
    assert not any("assumed" in caveat for caveat in tk.plan(graph).simulate().caveats)
    run = tk.plan(graph_of("a")).simulate()
    assert run.device.chip == "Ascend910B1" and "assumed to be Ascend910B1" in run.caveats[-1]


@pytest.mark.parametrize(("name", "chip"), [("Ascend910B", "Ascend910B1"), ("310p", "Ascend310P3"), ("optg", "OPTG")])
def test_a_family_stands_for_one_variant(name, chip):
    assert tk.Options(chip=name).chip == chip


@pytest.mark.parametrize("as_option", [False, True])
def test_in_a_file_the_bare_910b_is_the_first_generation(as_option):
    plan = tk.plan(built_for("Ascend910B", as_option)).replan(hcom_parallel=True)
    for options in (plan.options, pickle.loads(pickle.dumps(plan.options)), dataclasses.replace(plan.options)):
        assert options.chip == "Ascend910B"
    run = plan.simulate()
    assert (run.device.cube, run.device.vector) == (30, 0) and "first generation" in repr(run)
    assert plan.replan(chip="Ascend910B").simulate().device.cube == 24


def test_an_unlisted_variant_is_refused_from_a_user_and_taken_as_its_family_from_a_file():
    with pytest.raises(tk.OptionError, match="Ascend910B3"):
        tk.Options(chip="Ascend910B9")
    with pytest.raises(tk.OptionError, match="Ascend310P3"):
        tk.Device.of("A100")
    plan = tk.plan(built_for("Ascend310P9"))
    assert plan.options.chip == "Ascend310P3" and "unlisted" in " ".join(plan.notes["message"])


def test_a_chip_without_figures_says_that_its_times_are_a_guess():
    run = tk.plan(built_for("OPTG")).simulate()
    assert (run.device.chip, run.device.cube) == ("OPTG", 1) and "guess" in run.caveats[-1]


def test_a_field_that_is_left_out_comes_from_the_plans_chip():
    plan = tk.plan(graph_of("a"), chip="Ascend310P3")
    assert plan.simulate(device=tk.Device(sync_us=3)).device == tk.Device.of("Ascend310P3", sync_us=3)
    assert plan.simulate(device=tk.Device(cube=24)).device.units.tolist() == [24, 0, 7, 1]
    assert plan.simulate(device=PLAIN).device.units.tolist() == [24, 48, 4, 1]
    other = plan.simulate(device=tk.Device.of("Ascend910B4"))
    assert other.device.cube == 20 and "timed on Ascend910B4" in other.caveats[-1]


def test_a_device_can_be_copied_changed_and_printed():
    device = tk.Device.of("Ascend310B4", sync_us=4)
    assert pickle.loads(pickle.dumps(device)) == device == eval(repr(device), {"Device": tk.Device})
    assert dataclasses.replace(device, cube=2).changes == {"cube": 2, "sync_us": 4}
    assert repr(tk.Device(cube=20)) == "Device(cube=20)" and tk.Device(cube=24) != tk.Device()


@pytest.mark.parametrize("cores", [{}, {"cube": 1}, {"vector": 8}])
def test_no_two_kernels_overlap_on_one_core(cores):
    graph = costed("a b", a={"cost": {"us": 10, **cores}}, b={"cost": {"us": 10, "vector": 1}})
    run = tk.plan(graph, chip="Ascend310B4", labels={"b": "side"}).simulate()
    assert run.makespan_us == run.lower_bound_us == 20
    assert run.pools["use"].tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("chip", list(CHIPS)[::5])
def test_the_latency_is_the_makespan_and_the_call(chip):
    run = tk.plan(tk.samples.load("inception"), chip=chip).simulate()
    assert run.latency_us == pytest.approx(run.makespan_us + run.device.call_us) and chip in repr(run)


def test_each_result_names_its_chip_and_each_plan_runs_on_its_own(tmp_path):
    small = tk.plan(graph_of("data>a>out", a={"outputs": [{"shape": [4096, 4096]}]}), chip="Ascend310B4")
    before, after = tk.compare(small, small.replan(chip="Ascend910B2")).runs
    assert (before.device.chip, after.device.chip) == ("Ascend310B4", "Ascend910B2")
    assert before.makespan_us > 5 * after.makespan_us
    assert tk.sweep(small, {"sync": ["event"]})["chip"].tolist() == ["Ascend310B4"]
    assert "Ascend310B4" in repr(small.export(tmp_path / "labels.csv"))
    assert json.loads(before.save_trace(tmp_path / "t.json").read_text())["otherData"]["chip"] == "Ascend310B4"
    assert "Ascend310B4" in tk.report(small, tmp_path / "r.html").read_text()
