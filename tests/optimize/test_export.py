"""What an export holds, and that its time is the time of the file as GE would apply it."""

import random

import pytest

import toolkit as tk
from tests.graphs import graph_of
from tests.optimize import fake_ge
from tests.optimize.fake_builds import random_compilation
from tests.optimize.fake_ge import LABEL, ORIGINALS
from tests.optimize.helpers import DIAMOND_US, diamond, groups, replanned
from tests.optimize.passes import labels_set, needs_compiler, plan_after_stream_pass
from tests.pipeline.random_graphs import random_graph
from tests.shared import SHARED, needs_shared
from toolkit.formats.label_table import read_labels

SUFFIXES = [".py", ".air", ".cc", ".csv"]
NOTHING_TO_OVERLAP = {"a": 5, "b": 30, "c": 0, "d": 5}


def step_us(plan, *costs):
    return plan.simulate(*costs).makespan_us


def sample_plans():
    for name in tk.samples.names():
        plan = tk.plan(tk.samples.load(name))
        yield from [plan] if isinstance(plan, tk.Plan) else [plan[point] for point in plan]


def test_every_sample_is_rebuilt_from_its_exports(tmp_path):
    for plan in sample_plans():
        best = tk.optimize(plan, trials=100)
        as_pass, as_table = best.export(tmp_path / "pass.py"), best.export(tmp_path / "labels.csv")
        for export, labels in ((as_pass, labels_set(as_pass, plan.graph)), (as_table, as_table.path)):
            rebuilt = replanned(best, labels)
            assert step_us(rebuilt) == export.makespan_us == best.report.makespan_us, plan.graph.name
            assert export.without_us == best.report.given_us
            assert rebuilt.verify().empty


@pytest.mark.parametrize("seed", range(30))
def test_the_python_pass_delivers_the_reported_time_before_fusion_and_insertion(seed, tmp_path):
    rng = random.Random(seed)
    compilation = random_compilation(rng, rng.randint(3, 30), user_labels=rng.choice([0, 0.1]))
    best = tk.optimize(compilation.build, trials=60)
    export = best.export(tmp_path / "pass.py")
    fake_ge.run_pass(export, compilation.early)
    rebuilt = tk.plan(compilation.build, labels=compilation.built_labels())
    assert step_us(rebuilt) == export.makespan_us == best.report.makespan_us <= export.without_us
    assert export.without_us == step_us(tk.plan(compilation.build))


@pytest.mark.parametrize("seed", range(15))
def test_the_time_of_any_labels_is_that_of_the_pass_as_it_runs(seed, tmp_path):
    rng = random.Random(seed)
    compilation = random_compilation(rng, 20, user_labels=0.1)
    labels = {name: rng.choice(["p", "q", None]) for name in compilation.members if rng.random() < 0.7}
    export = tk.plan(compilation.build, labels=labels).export(tmp_path / "pass.py")
    fake_ge.run_pass(export, compilation.early)
    assert step_us(tk.plan(compilation.build, labels=compilation.built_labels())) == export.makespan_us
    assert set(export.unreached) == {name for name in labels if labels[name] and name.startswith("copy")}


@pytest.mark.parametrize("seed", range(20))
def test_dynamic_and_nested_graphs_get_the_reported_time(seed, tmp_path):
    rng = random.Random(seed)
    graph = tk.Graph.from_dict(random_graph(rng, 25, unknown=rng.choice([0, 0.2]), labels=0.05, depth=1))
    kernels = tk.plan(graph).simulate().timeline["name"]
    costs = {name: rng.uniform(20, 200) for name in kernels}
    best = tk.optimize(graph, costs, trials=40)
    export = best.export(tmp_path / "pass.py")
    assert export.makespan_us == best.report.makespan_us <= export.without_us
    if export.makespan_us < export.without_us:
        assert step_us(replanned(best, labels_set(export, graph)), costs) == export.makespan_us


@needs_compiler
@pytest.mark.parametrize("seed", range(2))
def test_the_stream_pass_delivers_the_reported_time(seed, tmp_path):
    build = random_compilation(random.Random(seed), 30, user_labels=0.1).build
    best = tk.optimize(build, trials=60)
    export = best.export(tmp_path / "pass.cc")
    assert step_us(plan_after_stream_pass(export, build)) == export.makespan_us == best.report.makespan_us
    assert export.makespan_us < export.without_us


def test_the_search_leaves_nodes_that_no_pass_reaches_unlabelled():
    conversion = {"name": "trans_Cast_0", "type": "Cast", "attrs": {ORIGINALS: []}}
    copy = {"name": "copy", "type": "MemcpyAsync"}
    nodes = [{"stream": 0, "cost": {"us": 20}} | node for node in (conversion, copy, {"name": "a", "type": "Relu"})]
    best = tk.optimize(tk.Graph.from_dict({"name": "g", "nodes": nodes}), trials=50)
    assert set(best.options.labels) == {"trans_Cast_0", "a"}


def test_an_optimised_plan_is_timed_with_the_costs_and_device_of_its_search(tmp_path):
    device = tk.Device(sync_us=8)
    best = tk.optimize(diamond(), DIAMOND_US, device=device, trials=50)
    export = best.export(tmp_path / "x.py")
    assert (export.makespan_us, export.without_us) == (best.report.makespan_us, 60)
    assert not any("estimated" in caveat for caveat in export.caveats)
    assert export.makespan_us == step_us(best, DIAMOND_US, device) != step_us(best, DIAMOND_US)
    assert f"{export.makespan_us:.1f} us with this export, 60.0 us without it" in repr(export)
    assert best.export(tmp_path / "x.py", scale={"b": 2}).without_us == 90
    assert best.export_costs(tmp_path / "costs.csv").path.read_text().count(",30.0,") == 1


def test_estimated_times_say_so(tmp_path):
    export = diamond().export(tmp_path / "x.py")
    assert "estimated" in export.caveats[0]
    assert export.caveats[0] in repr(export) and export.caveats[0] in export.path.read_text()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_search_that_gained_nothing_writes_no_labels(suffix, tmp_path):
    export = tk.optimize(graph_of("data>a>b>out"), trials=20).export(tmp_path / f"x{suffix}")
    assert export.nodes == 0 and export.makespan_us == export.without_us
    assert b"tk_stream" not in export.path.read_bytes()
    assert "do not need this file" in repr(export)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_labels_of_a_search_that_gain_nothing_as_written_are_left_out(suffix, tmp_path):
    best = tk.optimize(diamond(), DIAMOND_US, trials=50)
    assert best.export(tmp_path / f"x{suffix}").nodes
    export = best.export(tmp_path / f"x{suffix}", device=tk.Device(sync_us=50))
    assert (export.nodes, export.makespan_us, export.without_us) == (0, 60, 60)
    assert b"tk_stream" not in export.path.read_bytes()
    assert "gains nothing" in repr(export)


def test_a_search_that_only_matches_a_mode_keeps_the_mode(tmp_path):
    best = tk.optimize(tk.plan(graph_of("b c"), multi_stream_mode="LoadBalance:2"), {"b": 9, "c": 9}, trials=50)
    assert best.report.makespan_us == best.report.given_us < best.report.default_us
    export = best.export(tmp_path / "x.py")
    assert (export.nodes, export.makespan_us) == (0, best.report.given_us)
    assert "LoadBalance:2" in repr(export)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_users_labels_are_written_even_if_they_lose(suffix, tmp_path):
    plan = tk.plan(graph_of("data>a>b>c>out"), labels={"b": "side"})
    for each in (plan, tk.optimize(plan, trials=20)):
        export = each.export(tmp_path / f"x{suffix}")
        assert export.nodes and (suffix == ".cc" or b"side" in export.path.read_bytes())
        assert export.makespan_us == step_us(each)
    export = plan.export(tmp_path / f"x{suffix}")
    assert export.makespan_us > export.without_us
    assert "makes the model slower" in repr(export)


def test_the_users_labels_stay_when_the_searchs_are_left_out(tmp_path):
    plan = diamond().replan(labels={"a": "mine", "c": "tk_stream_1"})
    assert read_labels(plan.export(tmp_path / "x.csv", NOTHING_TO_OVERLAP).path) == {"a": "mine"}


def test_a_plan_without_labels_exports_its_grouping(tmp_path):
    plan = tk.plan(tk.samples.load("inception"), multi_stream_mode="MainStream:4")
    assert groups(tk.plan(plan.graph, labels=plan.export(tmp_path / "labels.csv"))) == groups(plan)


def test_a_modes_grouping_keeps_the_labels_of_the_model(tmp_path):
    graph = graph_of("b c e", e={"attrs": {LABEL: "mine"}})
    export = tk.plan(graph, multi_stream_mode="LoadBalance:3").export(tmp_path / "x.csv", dict.fromkeys("bce", 9))
    labels = read_labels(export.path)
    assert labels["e"] == "mine" and labels["b"] != labels["c"]


def test_the_grouping_of_a_custom_pass_is_the_users_own(tmp_path):
    def move_b(graph, context):
        context.set_stream_id("b", context.allocate_next_stream_id())

    plan = tk.plan(graph_of("data>a>b>c>out"), stream_passes=[move_b])
    export = plan.export(tmp_path / "x.csv")
    assert groups(tk.plan(plan.graph, labels=export.path)) == groups(plan)
    assert export.makespan_us > export.without_us


def test_a_build_with_an_earlier_export_is_compared_with_the_model_itself(tmp_path):
    labels = {"a": 0, "b": 0, "c": 1, "d": 0}
    fields = {name: {"stream": number, "attrs": {LABEL: f"tk_stream_{number}"}} for name, number in labels.items()}
    export = diamond(**fields).export(tmp_path / "x.py", DIAMOND_US)
    assert export.makespan_us < export.without_us == 60
    assert labels_set(export, diamond().graph) == {f"g::{name}": f"tk_stream_{n}" for name, n in labels.items()}


def test_a_pass_cannot_remove_a_label_and_says_so(tmp_path):
    plan = diamond(c={"attrs": {LABEL: "mine"}})
    export = plan.replan(labels={"c": None}).export(tmp_path / "x.py", DIAMOND_US)
    assert export.makespan_us == step_us(plan, DIAMOND_US) < 60
    assert "removes the label of 1 node" in repr(export)


def test_the_labelled_air_plans_alike(tmp_path):
    small = {"outputs": [{"shape": [16], "dtype": "float16"}]}
    unfused = {name: {"type": "SoftmaxV2", **small} for name in DIAMOND_US}
    diamond(data=small, **unfused).graph.save(tmp_path / "input.air")
    best = tk.optimize(tmp_path / "input.air", DIAMOND_US, trials=100)
    export = best.export(tmp_path / "labelled.air")
    assert "atc --framework=1 --model=labelled.air" in repr(export)
    assert groups(tk.plan(export.path)) == groups(best) != groups(tk.plan(tmp_path / "input.air"))
    assert step_us(tk.plan(export.path), DIAMOND_US) == export.makespan_us == best.report.makespan_us
    assert tk.optimize(tk.plan(export.path, prepare="none"), DIAMOND_US, trials=100).report.default_us == 60


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_export_says_that_it_is_untested(suffix, tmp_path):
    export = diamond().export(tmp_path / f"x{suffix}")
    assert "not been run against CANN" in repr(export)
    assert suffix in (".csv", ".air") or "not been run against CANN" in export.path.read_text()


@needs_shared
@pytest.mark.parametrize(
    ("file", "node"),
    [("ge_proto/unet_train_events.txt", None), ("atc_json/msit_five_events.json", "trans_Cast_95")],
)
def test_the_readmes_example_delivers_its_time_on_real_builds(file, node, tmp_path):
    graph = tk.load(SHARED / "real" / file)
    was, plan = tk.recorded(graph), tk.plan(graph, multi_stream_mode="cv")
    assert str(plan.explain(node or plan.nodes.name.iloc[-1]))
    assert plan.verify().empty and repr(tk.compare(was, plan))
    best = tk.optimize(plan, max_streams=4, trials=500)
    export = best.export(tmp_path / "labels.py")
    early = fake_ge.Graph.of(graph)
    early.nodes = [node for node in early.nodes if node.type not in ("AtomicAddrClean", "Send", "Recv")]
    rebuilt = tk.plan(graph, labels=fake_ge.run_pass(export, early))
    assert step_us(rebuilt) == export.makespan_us == best.report.makespan_us < step_us(tk.plan(graph))
