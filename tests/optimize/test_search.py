import itertools
import json
import random

import numpy as np
import pytest

import toolkit as tk
from benchmarks.optimize_graphs import network
from tests.analysis.plans import PLAIN, random_costed_graph
from tests.graphs import graph_of
from tests.optimize.helpers import DIAMOND_US, diamond, groups, streams
from tests.pipeline.random_graphs import random_graph, random_options, safe_plan
from tests.shared import SHARED, needs_shared, reference
from toolkit.analysis.optimize import rounds, search
from toolkit.analysis.optimize.pieces import Choices, Pieces
from toolkit.analysis.simulate import queueing
from toolkit.graph.arrays import filled, ints


def optimize(plan, costs=None, **arguments):
    return tk.optimize(plan, costs, **{"trials": 200, **arguments})


def test_two_branches_take_two_streams_and_no_more():
    best = optimize(diamond(), DIAMOND_US, max_streams=8, device=PLAIN)
    assert groups(best) == {frozenset({"a", "b", "d", "out"}), frozenset("c")}
    assert best.report.table.makespan_us.tolist() == [60, 60, 42, 40, 40]
    assert best.report.gain_over_default == pytest.approx(1 / 3)
    assert groups(tk.plan(best.graph, labels=best.options.labels)) == groups(best)
    assert "simulated" in repr(best)


def test_a_gain_that_a_slow_sync_undoes_is_reported():
    report = optimize(diamond(), {"a": 1, "b": 6, "c": 6, "d": 1}, device=PLAIN).report
    assert report.gain_over_default > 0 > report.slow_sync_gain
    assert not report.is_robust


def test_a_chain_keeps_the_default():
    best = optimize(tk.plan(graph_of("data>a>b>out")))
    assert not best.options.labels
    assert "Keep the default" in repr(best)


def test_small_graphs_reach_the_optimum():
    for seed in range(12):
        rng = random.Random(seed)
        edges = " ".join(f"n{a}>n{b}" for b in range(7) for a in range(b) if rng.random() < 0.3)
        plan = tk.plan(graph_of(" ".join(f"n{n}" for n in range(7)) + " " + edges))
        costs = {f"n{number}": rng.randint(1, 20) for number in range(7)}
        tasks = plan.simulate(costs).data.tasks
        clock = queueing.Clock.of(tasks, 3)
        optimum = min(queueing.run(tasks, ints(lanes), clock) for lanes in itertools.product(range(3), repeat=7))
        assert optimize(plan, costs, max_streams=3, trials=30_000).report.makespan_us == optimum / 1000


def test_repeated_blocks_are_searched_once_and_join_without_a_wait():
    edges = " ".join(f"cut{n}>long{n}>cut{n + 1} cut{n}>short{n}>cut{n + 1}" for n in range(6))
    plan = tk.plan(graph_of(edges), topo_sort="dfs")
    tasks = plan.simulate({"cut*": 1, "long*": 30, "short*": 10}, PLAIN).data.tasks
    anywhere = Choices(*(filled(len(tasks.ns), lane) for lane in (0, 0, 3)))
    pieces = Pieces(tasks, anywhere, anywhere.low, tasks.launched, np.arange(len(tasks.ns), dtype=np.int32))
    assert pieces.copies.tolist() == [6]
    # The block ends on the lane of its long branch, which is not the one that it starts on.
    lane = pieces.joined(ints(np.where(pieces.tasks.ns == 30_000, 2, [1, 1, 1, 2])))
    assert queueing.run(tasks, lane, queueing.Clock.of(tasks, 3)) == (6 * (1 + 2 + 30) + 1) * 1000
    assert lane.max() == 1


def test_trials_repeat_exactly():
    plan = network("cells", 0)
    first, again, other = (optimize(plan, seed=seed).options.labels for seed in (1, 1, 2))
    assert first == again != other


def test_an_interrupt_keeps_the_best_so_far(monkeypatch):
    calls = itertools.count()

    def interrupted(*arguments):
        if next(calls) == 15:
            raise KeyboardInterrupt
        rounds.run_round(*arguments)

    monkeypatch.setattr(search, "run_round", interrupted)
    report = tk.optimize(network("cells", 0), seconds=600).report
    assert report.interrupted
    assert report.gain_over_best_mode > 0


def test_an_optimised_plan_can_be_optimised_again():
    plan = network("branches", 0)
    narrow = optimize(plan, max_streams=2)
    wide = optimize(narrow, max_streams=4).report
    assert wide.makespan_us < wide.given_us == narrow.report.makespan_us
    assert wide.default_us == plan.simulate().makespan_us


def test_collectives_stay_together():
    plan = tk.plan(graph_of("data>a>reduce_1>x>out data>b>reduce_2>y>out"))
    found = streams(optimize(plan, dict.fromkeys(["a", "b", "x", "y"], 50), device=tk.Device(link=2)))
    assert found["reduce_1"] == found["reduce_2"]
    assert found["a"] != found["b"]


def test_labels_pins_and_custom_passes_hold():
    def move(graph, context):
        stream = context.allocate_next_stream_id()
        for name in "ef":
            context.set_stream_id(name, stream)

    graph = graph_of(" ".join(f"data>{name}>out" for name in "abcdefgh"))
    plan = tk.plan(graph, labels={"[ab]": "mine"}, stream_passes=[move])
    best = optimize(plan, dict.fromkeys("abcdefgh", 20), max_streams=8, pin="[cd]")
    found = streams(best)
    assert [found[name] for name in "ace"] == [found[name] for name in "bdf"]
    assert best.nodes.set_index("name").label[["a", "b"]].tolist() == ["mine", "mine"]
    assert best.report.makespan_us == 40


def test_too_few_streams_for_the_labels_are_refused():
    with pytest.raises(tk.PlanError, match="needs 3"):
        optimize(diamond().replan(labels={"a": "x", "b": "y", "c": "z"}), max_streams=2)


def test_the_stream_that_static_frames_keep_alive_is_used():
    best = optimize(tk.plan(tk.samples.load("recommender")), max_streams=2, device=PLAIN)
    assert best.report.gain_over_best_mode > 0


def test_dynamic_multi_stream_stays_off_when_the_call_says_so():
    best = optimize(tk.plan(tk.samples.load("recommender"), dynamic_multi_stream=False))
    assert not best.options.dynamic_multi_stream
    assert "is off" in repr(best)


@pytest.mark.parametrize("options", [{"chip": "Ascend310"}, {"sync": "notify"}])
def test_the_chips_limits_hold(options):
    best = optimize(network("branches", 0, 30).replan(**options), trials=30, device=PLAIN)
    assert best.verify().empty
    assert 0 < best.summary().events + best.summary().notifies <= 1024
    assert "limits" in repr(best)


def check_promises(plan, best, limit, costs):
    before, after = plan.nodes.set_index("name"), best.nodes.set_index("name")
    assert best.schedule.streams.count.max() <= limit
    assert best.simulate(costs).makespan_us == best.report.makespan_us >= best.report.lower_bound_us
    if plan.schedule.streams.count.max() <= limit:
        assert best.report.makespan_us <= plan.simulate(costs).makespan_us
    assert len(best.verify()) <= len(plan.verify())
    assert groups(tk.plan(plan.graph, best.given)) == groups(best)
    labelled = before.label.dropna()
    assert after.label[labelled.index].tolist() == labelled.tolist()
    collectives = before[before.engine == "DNN_HCCL"].groupby(["graph", "stream"]).groups
    assert all(after.stream[names].nunique() == 1 for names in collectives.values())


@pytest.mark.parametrize("first_seed", range(0, 120, 40))
def test_the_promises_hold_on_random_models(first_seed):
    gains = 0
    for seed in range(first_seed, first_seed + 40):
        rng = random.Random(seed)
        shape = {"unknown": rng.choice([0, 0, 0.05, 0.2]), "labels": rng.choice([0, 0.1]), "depth": rng.choice([0, 2])}
        graph = random_graph(rng, rng.randint(1, 60), **shape) if seed % 4 else random_costed_graph(seed)
        plan, limit = safe_plan(tk.Graph.from_dict(graph), **random_options(rng)), rng.choice([1, 2, 4, 8, 16])
        costs = plan.simulate().timeline.set_index("name")["duration_us"]  # so that no size is unknown
        try:
            best = optimize(plan, costs, max_streams=limit, trials=50)
        except tk.PlanError:
            assert plan.schedule.streams.count.max() > limit, seed
            continue
        check_promises(plan, best, limit, costs)
        gains += best.report.gain_over_default > 0
    assert gains > 10


@needs_shared
@pytest.mark.parametrize("name", ["inception_v1", "nasnet_a", "training_a"])
def test_the_reference_confirms_the_gain(name):
    path = SHARED / "corpus" / "graphs" / f"{name}.json"
    best = optimize(tk.plan(tk.load(path)), trials=1000, device=PLAIN)
    scored = reference("makespan")["evaluate"](json.loads(path.read_text()), streams(best))
    modes = json.loads((SHARED / "corpus" / "ge_modes.json").read_text())[path.name]
    assert scored["makespan_us"] == best.report.makespan_us
    assert best.report.modes_us["MainStream:4"] == modes["MainStream:4"]["makespan_us"]
    assert scored["makespan_us"] < min(mode["makespan_us"] for key, mode in modes.items() if key.endswith(":4"))


@pytest.mark.parametrize(
    "arguments",
    [
        {"max_streams": 0},
        {"seconds": -1},
        {"seconds": float("nan")},
        {"trials": 0},
        {"seed": -1},
        {"pin": 3},
        {"pin": "e"},
    ],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(tk.OptionError, match=next(iter(arguments))):
        tk.optimize(diamond(), **arguments)


def test_a_data_flow_graph_is_refused():
    with pytest.raises(tk.PlanError, match="process point"):
        tk.optimize(tk.samples.load("pipeline"))


def test_streams_that_save_nothing_are_shed():
    plan = tk.plan(tk.samples.load("training"))
    assert optimize(plan, max_streams=16, trials=20_000).summary().streams <= 5


def test_switching_multi_stream_on_never_wakes_labels_that_split_collectives():
    graph = graph_of("data>reduce_1>a>out data>reduce_2>b>out", dynamic=True)
    found = streams(optimize(tk.plan(graph, labels={"reduce_1": "x"}), {"a": 100, "b": 100}))
    assert found["reduce_1"] == found["reduce_2"]


def test_the_default_does_not_win_by_breaking_a_pin():
    plan = tk.plan(graph_of("data>a>out data>cpu>out"), single_stream=True)
    found = streams(optimize(plan, {"a": 50, "cpu": 50}, pin=["a", "cpu"]))
    assert found["a"] == found["cpu"]


def test_the_consumers_of_an_enter_stay_with_it():
    graph = graph_of("data>enter>a>out enter>b>out data>c>out", enter={"type": "Enter", "engine": "AIcoreEngine"})
    best = optimize(tk.plan(graph), dict.fromkeys("abc", 50))
    assert best.report.gain_over_default > 0
    assert best.verify().empty


def test_a_plan_that_would_deadlock_is_never_returned():
    loop = {"merge": {"type": "Merge"}, "turn": {"type": "NextIteration"}}
    graph = graph_of("data>merge>a>turn>merge merge>out data>b>out", dynamic=True, **loop)
    with pytest.raises(tk.PlanError, match="has not lowered"):
        optimize(graph, {"a": 100, "b": 100})
