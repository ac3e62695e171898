"""What holds for every diagnosis, and how a summary shows it."""

import contextlib
import math
import random

import pytest

import toolkit as tk
from tests.analysis.plans import random_costed_graph
from tests.diagnose.helpers import kinds, plan_of
from tests.graphs import graph_of
from tests.pipeline.random_graphs import random_options
from tests.pipeline.test_odd_graphs import odd_graph
from tests.shared import SHARED, needs_shared
from toolkit.analysis.diagnose import checks, trials
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.schedule.availability import obstacles

FINDINGS = ["kind", "node", "cost_us", "message"]


def check_table(plan, **arguments):
    table = plan.diagnose(**arguments)
    assert table[FINDINGS].equals(plan.diagnose(try_remedies=False, **arguments)[FINDINGS])
    assert table["cost_us"].fillna(0).is_monotonic_decreasing and not (table["cost_us"] < 0).any()
    for problem in table.itertuples():
        assert problem.message.endswith(".") and problem.remedy
        assert problem.node is None or repr(plan.explain(problem.node))
        assert math.isnan(problem.speedup) or problem.speedup_low <= problem.speedup <= problem.speedup_high
        if problem.options:
            better = plan.replan(**problem.options)
            assert obstacles(better.schedule).keys() <= obstacles(plan.schedule).keys()
            gain_us = plan.replan().simulate().latency_us - better.simulate().latency_us
            assert math.isnan(problem.gain_us) or problem.gain_us == pytest.approx(gain_us, abs=1e-6)
        assert "row.options" not in problem.remedy or "labels" in problem.options
    return set(table["kind"])


def random_plans(seed):
    rng = random.Random(seed)
    graph = tk.Graph.from_dict(odd_graph(rng) if seed % 2 else random_costed_graph(seed))
    options = random_options(rng) | {"chip": rng.choice(["310B", "310P", "910B"]), "cann": rng.choice(["8.5", "9.1"])}
    with contextlib.suppress(tk.ToolkitError):
        yield tk.plan(graph, **options)
        yield tk.plan(graph, labels={"*1": "p", "*2": "q"}, **options)
    with contextlib.suppress(tk.ToolkitError):
        yield tk.recorded(graph)


def test_random_plans_give_ordered_rows_whose_remedies_the_user_can_set():
    seen = set()
    for seed in range(60):
        for plan in random_plans(seed):
            seen |= check_table(plan, stream_budget=6)
    assert {"aicpu", "dynamic", "host_bound", "blocked_overlap", "limit", "profiling_point"} <= seen


def test_a_healthy_plan_gives_an_empty_table_with_all_columns():
    healthy = tk.plan(tk.samples.load("inception")).diagnose(tk.samples.profile("inception"))
    other = tk.plan(tk.samples.load("llm_decode")).diagnose()
    assert healthy.empty and healthy.dtypes.equals(other.dtypes)


def test_costs_that_do_not_fit_are_refused_even_for_a_healthy_plan():
    with pytest.raises(tk.ToolkitError, match="nope"):
        plan_of("data>a>out", a=5).diagnose({"nope": 1})


def test_the_costs_of_the_call_decide():
    plan = plan_of("data>a>cpu>out", a=1000, cpu=2)
    assert "aicpu" not in kinds(plan) and "aicpu" in kinds(plan, scale={"cpu": 100})


def test_a_summary_leads_with_the_worst_rows_and_tries_no_remedy(monkeypatch):
    plan = tk.plan(tk.samples.load("recommender"))
    expected = kinds(plan)
    monkeypatch.delattr(trials.Trials, "outcomes")
    headings, texts = zip(*plan.summary().lines[:4], strict=True)
    assert headings == ("diagnosis", "", "", "")
    assert [text.split()[0] for text in texts[:3]] == expected[:3]
    assert f"{len(expected) - 3} more problems" in texts[3] and "estimates" in texts[3]


def test_the_summary_of_a_plan_without_suspects_simulates_nothing(monkeypatch):
    monkeypatch.delattr(Simulation, "__init__")
    assert "diagnosis" not in repr(tk.plan(tk.samples.load("inception")))


def test_a_failing_check_does_not_keep_a_plan_from_being_shown(monkeypatch):
    monkeypatch.setattr(checks, "_CHECKS", [lambda _: 1 / 0])
    lines = dict(tk.plan(graph_of("data>a>out")).summary().lines)
    assert "not available" in lines["diagnosis"] and lines["streams"] == "1"


def test_a_large_plan_says_how_to_ask(monkeypatch):
    plan = tk.plan(graph_of(">".join(["data", *(f"n{number}" for number in range(10_000)), "out"])))
    monkeypatch.setattr(checks, "_CHECKS", [lambda _: 1 / 0])
    assert "ask with `plan.diagnose()`" in dict(plan.summary().lines)["diagnosis"]


@pytest.mark.parametrize(
    ("options", "is_shown"),
    [({}, False), ({"training": True}, True), ({"profiling": True}, True), ({"fp_point": "a"}, True)],
)
def test_a_summary_has_profiling_points_only_for_training_or_if_asked(options, is_shown):
    assert ("profiling" in dict(tk.plan(graph_of("data>a>out"), **options).summary().lines)) == is_shown


@needs_shared
@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("ge_proto/resnet50_build.txt", set()),
        ("atc_json/resnet50_caffe_stream_active.json", set()),
        ("atc_json/msit_five_events.json", {"layout", "aicpu", "mergeable_streams"}),
        ("ge_onnx/ncf_train_hccl_trimmed.pbtxt", {"blocked_overlap", "profiling_point"}),
        ("ge_proto/asys_dynamic_build.txt", {"aicpu", "dynamic"}),
    ],
)
def test_real_builds(file, expected):
    assert check_table(tk.recorded(SHARED / "real" / file)) == expected


@needs_shared
@pytest.mark.parametrize(
    ("file", "expected"),
    [("barrier_outside.txt", {"blocked_overlap"}), ("barrier_inside.txt", set()), ("moe_lengths.txt.gz", {"dynamic"})],
)
def test_real_torchair_graphs(file, expected):
    assert check_table(tk.plan(SHARED / "real/torchair" / file)) == expected
