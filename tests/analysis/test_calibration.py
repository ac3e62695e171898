"""What a profile says about the operators that it measured, and about those that it lacks."""

import pytest

from tests.analysis.test_estimate import operator, plan_of, product, tensor

COUNT = 30


def chain(**attrs):
    shapes = [tensor(4096 * (number + 1), 64) for number in range(COUNT)]
    inputs = [shapes[0], *(f"k{number}" for number in range(COUNT - 1))]
    return [node for n in range(COUNT) for node in operator(f"k{n}", "Relu", [inputs[n]], [shapes[n]], **attrs)]


@pytest.fixture
def profile(tmp_path):
    def write(us, starts=True, block_dim="N/A", task_type="AI_VECTOR_CORE"):
        lines = ["Op Name,Task Type,Block Dim,Task Duration(us)" + (",Task Start Time(us)" if starts else "")]
        now = 0
        for name, duration in us.items():
            lines.append(f"{name},{task_type},{block_dim},{duration}" + (f",{now}" if starts else ""))
            now += duration
        (tmp_path / "op_summary.csv").write_text("\n".join(lines))
        return tmp_path / "op_summary.csv"

    return write


def durations(run):
    return run.timeline.set_index("name")["duration_us"]


def test_measured_kernels_correct_the_estimate_of_the_others(profile):
    plan = plan_of(chain())
    truth = durations(plan.simulate()) / 3
    run = plan.simulate(profile(truth[::2]))
    assert durations(run).tolist() == pytest.approx(truth.tolist(), rel=0.1)
    overall = run.calibration.iloc[0]
    assert overall[["family", "kernels"]].tolist() == ["all", COUNT // 2]
    assert overall.error_before == pytest.approx(3, abs=0.01) and 1 <= overall.error_after < 1.1
    assert "3.00x before" in repr(run) and plan.simulate().calibration.empty
    assert (run.timeline.memory_us <= run.timeline.duration_us).all()


def test_the_error_after_calibration_is_not_that_of_the_kernels_it_was_fitted_to(profile):
    plan = plan_of(product())
    overall = plan.simulate(profile(durations(plan.simulate()) * 2)).calibration.iloc[0]
    assert overall.error_after == overall.error_before == pytest.approx(2, abs=0.01)


def test_an_operator_that_a_complete_profile_lacks_costs_nothing(profile):
    plan = plan_of(chain())
    path = profile({f"k{number}": 10 for number in range(COUNT) if number % 5 != 2})
    run = plan.simulate(path)
    assert run.makespan_us == 240 and "did not run" in run.caveats[0] and "'k2'" in run.caveats[0]
    assert plan.simulate(path, overrides={"k2": 5}).makespan_us == 245
    assert "did not run" in repr(plan.explain("k2", costs=path))


@pytest.mark.parametrize(
    ("kept", "more", "starts"),
    [
        pytest.param(range(25), {}, True, id="stops early"),
        pytest.param(range(5, COUNT), {}, True, id="starts late"),
        pytest.param([*range(0, COUNT, 2), COUNT - 1], {}, True, id="lacks too many"),
        pytest.param([0, *range(2, COUNT)], {"renamed": 50}, True, id="has other names"),
        pytest.param([0, *range(2, COUNT)], {}, False, id="written by hand"),
    ],
)
def test_a_profile_that_may_be_incomplete_leaves_the_others_estimated(profile, kept, more, starts):
    run = plan_of(chain()).simulate(profile({f"k{number}": 10 for number in kept} | more, starts))
    assert (run.timeline.cost_source == "estimate").sum() == COUNT - len(kept)


def test_an_engine_that_the_profile_does_not_show_is_still_estimated(profile):
    others = [*operator("reduce", "HcomAllReduce", ["k3"], [tensor(8)]), *operator("cpu", "Unique", ["k3"], [])]
    run = plan_of([*chain(), *others]).simulate(profile({f"k{number}": 10 for number in range(COUNT)}))
    assert {"reduce", "cpu"} < set(run.timeline.name)


def test_a_limit_below_the_measured_cores_scales_the_time_by_the_models_ratio(profile):
    whole, limited = plan_of(product()), plan_of(product(_op_aicore_num="5"))
    ratio = limited.simulate().makespan_us / whole.simulate().makespan_us
    run = limited.simulate(profile({"k": 100}, block_dim=20, task_type="AI_CORE"))
    assert ratio > 2 and run.makespan_us == pytest.approx(100 * ratio, abs=0.01) and run.timeline.cube[0] == 5
    for block_dim in (5, "N/A"):  # the profiled run had the limit already
        assert limited.simulate(profile({"k": 100}, block_dim=block_dim, task_type="AI_CORE")).makespan_us == 100
