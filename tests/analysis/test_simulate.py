import json
import math

import numpy as np
import pandas as pd
import pytest

import toolkit as tk
from tests.analysis.plans import PLAIN, costed, on_streams, random_costed_graph, random_streams
from tests.graphs import graph_dict, graph_of

CUBE = {"cost": {"us": 10, "cube": 24}}
TABLES = """bounds timeline critical_path breakdown waits streams pools cost_sources calibration overlap collectives
core_conflicts step_split proposed_points""".split()  # noqa: SIM905


def starts(run):
    return run.timeline.set_index("name")["start_us"].to_dict()


def body(edges, name, **us):
    fields = {node: {"cost": {"us": cost}} for node, cost in us.items()}
    return graph_dict(edges, name=name, data={"attrs": {"_parent_node_index": 0}}, **fields)


def diamond():
    return tk.plan(costed("a>b>d a>c>d", a=10, b=30, c=5, d=10), topo_sort="bfs", labels={"b": "side"})


def test_a_wait_across_streams_costs_the_sync_time():
    run = diamond().simulate(device=PLAIN)
    assert starts(run) == {"a": 0, "b": 12, "c": 10, "d": 44}
    assert (run.makespan_us, run.serial_us, run.lower_bound_us) == (54, 55, 50)
    assert diamond().simulate(device=tk.Device(sync_us=0)).makespan_us == 50


def test_the_critical_path_the_slack_and_the_waits():
    run = diamond().simulate(device=PLAIN)
    assert run.critical_path[["name", "gap_us"]].values.tolist() == [["a", 0], ["b", 2], ["d", 2]]
    assert run.timeline.set_index("name")["slack_us"].to_dict() == {"a": 0, "b": 0, "c": 29, "d": 0}
    assert run.waits[["name", "blocker", "wait_us", "event"]].values.tolist() == [["d", "b", 29, 1], ["b", "a", 12, 0]]
    assert run.streams[["busy_us", "hidden_us"]].values.tolist() == [[30, 3], [25, 3]]


def test_a_task_queues_for_cores_behind_the_one_that_holds_them():
    run = tk.plan(costed("a b", a=CUBE, b=CUBE), labels={"b": "side"}).simulate()
    assert run.waits[["name", "waited_for", "blocker", "pool"]].values.tolist() == [["b", "cores", "a", "cube"]]
    assert run.breakdown.set_index("part")["us"][["compute", "queueing"]].tolist() == [10, 10]
    assert run.pools.iloc[0].tolist() == ["cube", 24, 2, 1.0, 24, 10.0]
    assert (
        tk.plan(costed("a b", a=CUBE, b=CUBE), labels={"b": "s"}).simulate(device=tk.Device(cube=48)).makespan_us == 10
    )


@pytest.mark.parametrize("seed", range(60))
def test_the_parts_of_a_random_run_add_up(seed):
    graph = random_costed_graph(seed) | {"dynamic": seed % 3 == 0}
    run = on_streams(tk.plan(tk.Graph.from_dict(graph)), random_streams(graph, seed)).simulate()
    path, timeline = run.critical_path, run.timeline
    assert (path["gap_us"] + path["duration_us"]).sum() == pytest.approx(run.makespan_us)
    assert run.breakdown["us"].sum() == pytest.approx(run.makespan_us)
    assert (timeline["slack_us"] >= 0).all() and (timeline["slack_us"][timeline["critical"]] == 0).all()
    assert run.lower_bound_us <= run.makespan_us and (run.pools["peak"] <= run.pools["units"]).all()


def test_slack_is_exactly_the_delay_that_a_task_can_take_when_cores_are_plenty():
    device = tk.Device(cube=4096, vector=4096, aicpu=100, link=100)
    for seed in range(25):
        graph = random_costed_graph(seed)
        plan = on_streams(tk.plan(tk.Graph.from_dict(graph)), random_streams(graph, seed))
        run = plan.simulate(device=device)
        for name, us, slack in run.timeline[["name", "duration_us", "slack_us"]].values[::3]:
            assert plan.simulate({name: us + slack + 1}, device).makespan_us == pytest.approx(run.makespan_us + 1)


def test_a_free_node_with_many_producers_and_consumers_takes_few_links():
    edges = " ".join([*(f"w{n}" for n in range(300)), *(f"w{n}^reshape" for n in range(300))])
    run = tk.plan(graph_of(edges + "".join(f" reshape>r{n}" for n in range(300)))).simulate()
    assert len(run.data.tasks.producers) == 600 and len(run.timeline) == 600


def test_the_host_launches_dynamic_nodes_one_at_a_time():
    plan = tk.plan(costed("a b", dynamic=True, a=4, b=4), dynamic_multi_stream=True, labels={"b": "side"})
    assert starts(plan.simulate(device=PLAIN)) == {"a": 2, "b": 4}
    assert starts(plan.simulate(device=tk.Device(launch_us=0))) == {"a": 0, "b": 0}
    assert plan.simulate(device=PLAIN).break_even_launch_us == pytest.approx(3.88, abs=0.05)
    assert (
        "assumed to take 2 us" in repr(plan.simulate(device=PLAIN))
        and "one at a time" in plan.simulate(device=PLAIN).notes["message"][0]
    )
    static = tk.plan(costed("a b", a=4, b=4), labels={"b": "side"}).simulate(device=PLAIN)
    assert static.makespan_us == 4 and math.isinf(static.break_even_launch_us)


def test_a_static_part_is_one_launch_and_holds_the_stream_of_its_call():
    call = {"type": "PartitionedCall", "subgraphs": [body("data>x>y>out", "part", x=10, y=10)]}
    run = tk.plan(costed("a>call b", dynamic=True, a=5, b=5, call=call)).simulate(device=PLAIN)
    assert starts(run) == {"a": 2, "x": 9, "y": 19, "b": 31}
    assert run.bounds.set_index("figure")["us"]["host launches"] == 6


def test_the_costlier_branch_runs_and_a_loop_turns_once():
    branches = [body("data>t>out", "then", t=3), body("data>e>out", "else", e=7)]
    loop = [body("data>test>out", "cond", test=1), body("data>step>out", "body", step=4)]
    graph = costed(
        "a>choice>loop>b",
        a=1,
        b=1,
        choice={"type": "If", "subgraphs": branches},
        loop={"type": "While", "subgraphs": loop},
    )
    run = tk.plan(graph, single_stream=True).simulate()
    assert starts(run) == {"a": 0, "e": 1, "test": 8, "step": 9, "b": 13}
    assert len(run.notes) == 2
    assert "t" in starts(tk.plan(graph).simulate({"t": 9}))


def test_a_super_kernel_is_one_task():
    fused = {"type": "SuperKernel", "subgraphs": [body("data>x>y>out", "inner", x=3, y=4)]}
    plan = tk.plan(costed("a>fused", a=1, fused=fused))
    assert plan.simulate().timeline[["name", "duration_us"]].values.tolist() == [["a", 1], ["fused", 7]]
    assert plan.simulate({"fused": 5}).makespan_us == 6


def test_costs_are_overridden_by_name_glob_or_type_and_the_shares_say_so():
    plan = tk.plan(costed("a1>a2>b>cpu", a1=10, a2=10, b=10))
    assert plan.simulate(pd.Series({"cpu": 0, "a*": 1}), scale={"Relu": 2}).serial_us == 24
    shares = plan.simulate({"b": 60}).cost_sources
    assert shares[["source", "us"]].values.tolist() == [["override", 60], ["graph", 20], ["estimate", 80]]
    assert "In 1 estimate, tensors without a shape count as 0 bytes." in plan.simulate().caveats


@pytest.mark.parametrize(
    "arguments",
    [
        *({"costs": bad} for bad in (3, [1], {"a": -1}, {"a": "3"}, {"a": np.nan}, {"a": True}, {1: 1}, {"zz": 1})),
        *({"scale": {"a": -1}}, {"scale": {"a": 1e9}}, {"overrides": 3}, {"steps": 1}, {"device": "910B"}),
    ],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(tk.OptionError):
        diamond().simulate(**arguments)


@pytest.mark.parametrize("values", [{"cube": 0}, {"link": 1.5}, {"vector": 10**9}, {"sync_us": -1}, {"launch_us": "2"}])
def test_a_bad_device_is_refused(values):
    with pytest.raises(tk.OptionError, match=next(iter(values))):
        tk.Device(**values)


@pytest.mark.parametrize("edges", ["", "data", "data>out"])
def test_a_graph_without_work_has_empty_tables(edges, tmp_path):
    plan = tk.plan(graph_of(edges))
    run = plan.simulate()
    assert run.makespan_us == 0 and "0.0 us" in repr(run) and run.timeline.empty and plan.verify().empty
    assert all(len(getattr(run, name).columns) for name in TABLES)
    assert all(repr(plan.explain(name)) for name in plan.nodes["name"])
    assert tk.compare(plan, plan).same and run.save_trace(tmp_path / "empty.json").exists()


@pytest.mark.parametrize("name", [name for name in tk.samples.names() if name != "pipeline"])
def test_every_table_of_every_sample_is_built(name):
    run = tk.plan(tk.samples.load(name), dynamic_multi_stream=True).simulate()
    assert all(isinstance(getattr(run, table), pd.DataFrame) for table in TABLES)
    assert "not a measurement" in run._repr_html_() and "timeline" in repr(run.plot(run))


def test_the_cheap_consumer_that_blocks_a_labels_overlap_is_named():
    plan = tk.plan(costed("a>side>cast a>large", a=1, side=50, cast=1, large=100), labels={"side": "s"})
    row = plan.simulate().overlap.iloc[0]
    assert row[["label", "hidden_us", "exposed_us", "blocker", "stalled"]].tolist() == ["s", 0, 50, "cast", "large"]
    fixed = plan.replan(labels={"side": "s", "cast": "s"}).simulate().overlap.iloc[0]
    assert fixed[["hidden_us", "exposed_us", "blocker"]].tolist() == [51, 0, None]


def test_a_collective_shows_its_bytes_and_bucket():
    reduce = {"cost": {"us": 40}, "attrs": {"fusion": 2, "fusion_id": 7, "group": "world"}}
    graph = costed("a b a>reduce>c", a={"cost": {"us": 1}, "outputs": [{"shape": [256]}]}, b=12, c=1, reduce=reduce)
    row = tk.plan(graph).simulate(device=PLAIN).collectives.iloc[0]
    assert row[["bytes", "bucket", "hidden_us", "exposed_us", "blocker"]].tolist() == [1024, 7, 10, 30, "c"]


def test_concurrent_core_limits_beyond_the_chip_are_flagged():
    def limited(cores):
        return {"cost": {"us": 10, "cube": cores}, "attrs": {"_op_aicore_num": str(cores)}}

    plan = tk.plan(costed("a b", a=limited(16), b=limited(12)), labels={"b": "side"})
    assert plan.simulate().core_conflicts.values.tolist() == [["cube", 0, ("a", "b"), (16, 12), 28, 24]]
    assert "core limits" in repr(plan.simulate())
    assert plan.replan(labels={}).simulate().core_conflicts.empty


def test_the_step_is_split_at_the_points_and_a_recv_gets_a_better_bp():
    graph = costed("data>f>g>tail g>reduce>update>out", f=10, g=20, tail=5, reduce=30, update=4)
    run = tk.plan(graph).simulate(device=PLAIN)
    assert run.step_split["simulated_us"].tolist() == [68, 0, 32, 36, 32, 30]
    assert run.proposed_points[["option", "proposed"]].values.tolist() == [["bp_point", "g"]]
    assert "Node_Output" in run.proposed_points["reason"][0]


def test_an_fp_that_follows_the_wrong_input_gets_a_better_one():
    plan = tk.plan(costed("data_rate data_x>f>g>update>out data_rate>update", f=10, g=20, update=4))
    assert plan.simulate().proposed_points.values[:, :3].tolist() == [["fp_point", "update", "f"]]
    assert plan.replan(fp_point="f").simulate().proposed_points.empty


def test_a_trace_has_a_track_per_stream_and_an_arrow_per_event(tmp_path):
    plan = tk.plan(tk.samples.load("training"))
    run = plan.simulate(tk.samples.profile("training"))
    trace = pd.DataFrame(json.loads(run.save_trace(tmp_path / "t.json").read_text())["traceEvents"])
    slices = trace[trace["ph"] == "X"].sort_values("ts")
    assert slices[slices["pid"] == 1]["tid"].nunique() == len(run.streams) and set(slices["pid"]) == {1, 2}
    for _, track in slices.groupby(["pid", "tid"]):
        start, duration = ((track[name].to_numpy() * 1000).astype(np.int64) for name in ("ts", "dur"))  # as Perfetto
        assert ((start + duration)[:-1] <= start[1:]).all()
    assert (trace["ph"] == "s").sum() == (trace["ph"] == "f").sum() == len(plan.events)
    with pytest.raises(tk.FormatError, match="never overwritten"):
        tk.plan(plan.graph.save(tmp_path / "g.json")).simulate().save_trace(tmp_path / "g.json")
