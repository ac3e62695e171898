import pytest

import toolkit as tk
from tests.analysis.plans import costed
from tests.graphs import graph_dict, graph_of
from tests.shared import SHARED, needs_shared


@pytest.fixture
def profile(tmp_path):
    """Write rows such as "a 10" or "a 10 start step stream", and load them."""

    def load(*rows):
        cells = [row.split() for row in rows]
        header = ["Op Name", "Task Duration(us)", "Task Start Time(us)", "Infer ID", "Stream ID"][: len(cells[0])]
        (tmp_path / "op_summary.csv").write_text("\n".join(",".join(row) for row in [header, *cells]))
        return tk.load_profile(tmp_path / "op_summary.csv")

    return load


def durations(graph, costs, **more):
    return tk.plan(graph).simulate(costs, **more).timeline.set_index("name")["duration_us"].to_dict()


def test_an_operator_costs_its_median_and_steps_can_be_chosen(profile):
    for costs in (
        profile("a 90", "b 1", "a 10", "b 2", "a 12", "b 3"),
        profile("a 90 0 1", "b 1 90 1", "a 10 100 2", "b 2 110 2", "a 12 200 3", "b 3 212 3"),
    ):
        assert durations(graph_of("a>b"), costs, steps=range(1, 4)) == {"a": 12, "b": 2}
        assert durations(graph_of("a>b"), costs, steps=range(2, 4)) == {"a": 11, "b": 2.5}
        assert durations(graph_of("a>b"), costs, steps=1) == {"a": 90, "b": 1}
        with pytest.raises(tk.ProfileError, match=r"no step 9\. Its steps go from 1 to 3"):
            durations(graph_of("a>b"), costs, steps=9)


def test_a_fused_node_takes_the_rows_of_its_original_operators(profile):
    graph = graph_of("fused>b", fused={"attrs": {"_datadump_original_op_names": ["conv", "relu"]}})
    assert durations(graph, profile("conv 10", "relu 2", "b 1")) == {"fused": 12, "b": 1}


def test_a_fused_kernel_goes_to_the_operators_whose_names_it_joins(profile):
    assert durations(graph_of("conv1>conv1_relu>b"), profile("conv1conv1_relu 9", "b 1")) == {"conv1_relu": 9, "b": 1}


def test_collectives_join_by_type_group_and_order(profile):
    gather = {"type": "HcomAllGather", "attrs": {"group": "tp"}}
    groups = {"reduce1": {"attrs": {"group": "dp"}}, "reduce2": {"attrs": {"group": "tp"}}}
    graph = graph_of("a>reduce1>gather>reduce2>reduce3", gather=gather, reduce3=groups["reduce1"], **groups)
    step = ["a 1", "hcom_allReduce__445_{} 10", "hcom_allGather__7_{} 20", "hcom_allReduce__7_{} 30"]
    step.append("hcom_allReduce__445_{} 40")
    costs = profile(*(row.format(number) for number, row in enumerate(step * 3)))
    assert durations(graph, costs) == {"a": 1, "reduce1": 10, "gather": 20, "reduce2": 30, "reduce3": 40}


def test_collectives_of_another_bucket_count_are_not_joined(profile):
    costs = profile("a 1", *(f"hcom_allReduce__445_{number}_1 10" for number in range(3)))
    run = tk.plan(graph_of("a>reduce1>reduce2")).simulate(costs)
    assert run.timeline["cost_source"].tolist() == ["profile", "estimate", "estimate"]
    assert "has 2 HcomAllReduce" in run.caveats[1] and "97% of the profile's time belongs to no node" in run.caveats[0]


def test_a_profile_of_another_graph_is_refused_with_names_from_both_sides(profile):
    graph = graph_of(">".join(f"n{number}" for number in range(10)))
    for costs in (profile("other 1"), profile("other 1", "n9 1")):
        with pytest.raises(tk.ProfileError, match=r"of the 10 operators.*'n0'.*'other'"):
            tk.plan(graph).simulate(costs)


def test_a_step_trace_alone_is_refused():
    with pytest.raises(tk.ProfileError, match="no operator durations"):
        tk.plan(tk.samples.load("training")).simulate(tk.samples.path("training", "step_trace"))


def test_an_operator_in_a_loop_counts_with_all_calls_of_a_step(profile):
    bodies = [graph_dict(f"{name}>out", name=name + "_graph") for name in ("test", "turn")]
    graph = graph_of("a>loop", loop={"type": "While", "subgraphs": bodies})
    costs = profile(*(["a 1", "test 1", "turn 5", "test 1", "turn 5", "test 1"] * 2))
    assert durations(graph, costs) == {"a": 1, "test": 3, "turn": 10}


def test_the_profiled_branch_is_the_one_that_runs(profile):
    bodies = [graph_dict(name, name=name + "_graph", **{name: {"cost": {"us": 50}}}) for name in ("yes", "no")]
    assert durations(graph_of("a>choice", choice={"type": "If", "subgraphs": bodies}), profile("a 1", "no 2")) == {
        "a": 1,
        "no": 2,
    }


def test_the_measured_step_stands_beside_the_simulated_one(profile):
    run = tk.plan(costed("a>b")).simulate(profile("a 10 1700000000000000.001", "b 5 1700000000000013.001"))
    assert (run.makespan_us, run.measured_us) == (15, 18)
    assert run.timeline["measured_start_us"].tolist() == [0, 13]
    assert run.breakdown.set_index("part")["us"]["unexplained"] == 3
    assert tk.plan(costed("a>b")).simulate(profile("a 10", "b 5")).measured_us is None


def test_the_samples_step_trace_is_close_to_the_simulated_split():
    split = tk.plan(tk.samples.load("training")).simulate(tk.samples.profile("training"), steps=[2, 3, 4]).step_split
    assert split["simulated_us"].tolist() == pytest.approx(split["measured_us"].tolist(), rel=0.05)


def test_overlap_per_stream_needs_only_a_profile(profile):
    costs = profile("a 10 0 1 1", "b 10 6 1 2", "c 10 20 1 1")
    assert costs.overlap[["stream", "busy_us", "hidden_us"]].values.tolist() == [[1, 20, 4], [2, 10, 4]]
    with pytest.raises(tk.ProfileError, match="no start times"):
        _ = profile("a 10").overlap


@needs_shared
@pytest.mark.parametrize("name", ["hccl_kernel_details.csv", "mlp_op_summary.csv", "mlp_task_time.csv"])
def test_real_profiles_show_their_overlap_and_fit_no_other_graph(name):
    costs = tk.load_profile(SHARED / "real" / "profile" / name)
    assert 0 < costs.overlap["busy_us"].sum() <= costs.rows["duration_us"].sum() + 0.01
    with pytest.raises(tk.ProfileError):
        tk.plan(tk.samples.load("training")).simulate(costs)
