"""What qualifies a time: which part of a profile counts, and that every call says so."""

import math

import pytest

import toolkit as tk
from tests.graphs import graph_dict, graph_of

CHAIN = ["MatMul", "Add", "MatMul_1", "Add_1"]


def chain(**fields):
    types = {name: {"type": name.partition("_")[0]} for name in CHAIN}
    return tk.plan(graph_of(">".join(CHAIN), **types, **fields), chip="Ascend910B3")


@pytest.fixture
def profile(tmp_path):
    """Write runs of (model, step, microseconds each, operator names), one after the other."""

    def write(*runs):
        lines, now = ["Model ID,Model Name,Infer ID,Op Name,Task Start Time(us),Task Duration(us)"], 0
        for model, step, us, names in runs:
            number, _, title = str(model).partition(" ")
            for name in names:
                lines.append(f"{number},{title or 'N/A'},{step},{name},{now},{us}")
                now += us
        (tmp_path / "op_summary.csv").write_text("\n".join(lines))
        return tmp_path / "op_summary.csv"

    return write


def test_of_two_models_the_one_with_the_graphs_operators_is_used(profile):
    runs = [(1, 1, 1000, [*CHAIN, "Gather"]), (2, 1, 10, CHAIN), (3, 1, 500, CHAIN[:3])]
    for ordered in (runs, runs[::-1]):
        run = chain().simulate(profile(*ordered))
        assert run.makespan_us == run.measured_us == 40
        assert run.caveats == [
            "The profile holds several models. This run uses model 2, and leaves out model 1, model 3."
        ]


def test_models_that_fit_alike_are_refused_with_the_choices_unless_one_has_the_graphs_name(profile):
    path = profile(("1 prefill", 1, 1000, CHAIN), ("2 decode", 1, 10, CHAIN))
    with pytest.raises(tk.ProfileError, match=r"model 1 \('prefill'\).*model 2 \('decode'\).*model=\.\.\."):
        chain().simulate(path)
    assert chain(name="decode").simulate(path).makespan_us == 40
    for model, us in ((1, 4000), ("2", 40), ("decode", 40)):
        assert chain().simulate(tk.load_profile(path, model=model)).makespan_us == us
    with pytest.raises(tk.ProfileError, match=r"no model 7.* 1, 2, 'decode', 'prefill'"):
        tk.load_profile(path, model=7)


def test_models_that_share_no_operator_are_parts_of_one_graph(profile):
    run = chain().simulate(profile((4294967295, 1, 10, CHAIN[:1]), (2, 1, 20, CHAIN[1:])))
    assert (run.makespan_us, run.caveats) == (70, [])


def test_hccl_operators_without_a_model_stay_and_those_of_another_model_go(profile):
    path = profile(
        (1, 1, 900, ["a", "other", "hcom_allReduce__1_0_1"]),
        (2, 1, 10, ["a"]),
        (4294967295, 1, 50, ["hcom_allReduce__1_1_1"]),
    )
    for costs in (path, tk.load_profile(path, model=2)):
        assert tk.plan(graph_of("a>reduce")).simulate(costs).timeline["duration_us"].tolist() == [10, 50]


def test_a_warm_up_is_left_out_unless_steps_are_chosen(profile):
    path = profile((1, 1, 5000, CHAIN), (1, 2, 10, CHAIN))
    run = chain().simulate(path)
    assert run.makespan_us == run.measured_us == 40 and "warm-up" in run.caveats[0]
    assert chain().simulate(path, steps=[1, 2]).makespan_us == 10020


def test_a_first_step_that_is_only_longer_than_a_cut_off_one_is_no_warm_up(profile):
    run = chain().simulate(profile((1, 1, 12, CHAIN), (1, 2, 10, CHAIN[:1])))
    assert (run.makespan_us, run.caveats) == (47, [])


def results(plan, *costs, **more):
    """Each call's time for this plan, with its caveats as one text."""
    comparison, report = tk.compare(plan, plan, *costs, **more), tk.optimize(plan, *costs, trials=9, **more).report
    ranked = tk.rank_modes(plan, *costs, **more).iloc[0]
    swept = tk.sweep(plan, {"sync": ["event"]}, costs=costs[0] if costs else None, **more).iloc[0]
    for result in (comparison, report, plan.explain("MatMul", "Add", *costs, **more)):
        assert all(caveat in repr(result) for caveat in comparison.caveats)
    return [
        (comparison.runs[1].makespan_us, " ".join(comparison.caveats)),
        (report.makespan_us, " ".join(report.caveats)),
        (ranked["makespan_us"], ranked["caveats"]),
        (swept["makespan_us"], swept["caveats"]),
    ]


def test_every_call_takes_costs_alike_and_passes_their_caveats_on(profile):
    path = profile(*((1, step, 10 * step, [*CHAIN[:3], *map(str, range(97))]) for step in (1, 2, 3)))
    more = {"steps": 3, "overrides": {"MatMul_1": 7}, "scale": {"Add": 2}, "device": tk.Device(sync_us=9)}
    run = chain().simulate(path, **more)
    assert run.timeline["duration_us"].tolist()[:3] == [30, 60, 7]
    assert run.caveats[0].startswith("97% of the profile's time") and "is estimated" in run.caveats[1]
    assert set(results(chain(), path, **more)) == {(run.makespan_us, " ".join(run.caveats))}
    assert "only 3% of the profile's time" in repr(tk.optimize(chain(), path, trials=9))


def test_an_early_dump_and_unknown_sizes_are_caveats():
    unknown = {"outputs": [{"shape": [-1, 8], "dtype": "float"}]}
    graph = tk.Graph.from_dict(graph_dict("MatMul>Add", MatMul=unknown) | {"from_compiler": True})
    for _, caveats in results(tk.plan(graph)):
        assert "approximate" in caveats and "unknown sizes" in caveats and "100% of the time is estimated" in caveats


def test_a_key_that_is_a_type_means_the_type_and_any_other_name_still_wins():
    costs = dict.fromkeys(["Add", "MatMul"], 10)
    for more in ({"scale": {"MatMul": 0.5}}, {"overrides": {"MatMul": 5}}):
        assert chain().simulate(costs, **more).timeline["duration_us"].tolist() == [5, 10, 5, 10]
    assert chain().simulate({"MatMul_1": 1, **costs}).timeline["duration_us"].tolist() == [10, 10, 1, 10]
    engines = chain().replan(engines={"MatMul": "DNN_VM_AICPU"}).nodes["engine"]
    assert (engines == "DNN_VM_AICPU").tolist() == [True, False, True, False]
    assert chain().replan(labels={"MatMul": "side"}).nodes["label"].notna().sum() == 1


def test_the_search_by_default_allows_as_many_streams_as_the_graph_needs():
    plan = tk.plan(graph_of("a b c d e f g"), labels={name: name for name in "abcdef"})
    best = tk.optimize(plan, trials=20)
    assert best.report.max_streams == 7 and best.report.makespan_us <= plan.simulate().makespan_us
    with pytest.raises(tk.PlanError, match="too few"):
        tk.optimize(plan, max_streams=4, trials=20)


@pytest.mark.parametrize("moved", [{"host_placement": True}, {"engines": {"MatMul": "DNN_VM_HOST_CPU"}}])
def test_work_that_moves_to_the_host_is_no_gain(moved):
    plan = chain()
    on_host = plan.replan(**moved)
    comparison = tk.compare(plan, on_host)
    assert math.isnan(comparison.speedup.mid) and math.isnan(comparison.change_us)
    assert "host CPU" in comparison.verdict
    assert "host CPU" in " ".join(on_host.simulate().caveats)
    assert tk.compare(on_host, on_host).speedup.mid == 1
