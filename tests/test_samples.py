import gzip
from importlib import resources

import pytest

import toolkit as tk
from toolkit.data.generate.files import texts
from toolkit.options import DECLARATIONS

PROFILED = tk.samples.table().query("has_profile")["name"].tolist()
MULTI_STREAM = {"dynamic_multi_stream": True}


def move_head(graph, context):
    context.set_stream_id("head/Softmax", context.allocate_next_stream_id())


# Per option: a sample, a value that changes its plan, and the options under which it does.
EFFECTS = {
    "prepare": ("inception", "all", {}),
    "chain_fusion": ("control_flow", "off", {"prepare": "all"}),
    "core_limits": ("inception", {"Conv2D": (4, 8), "Relu": (8, 16)}, {"prepare": "all"}),
    "waits": ("inception", {"mixed_*/branch_0": "mixed_*/branch_3"}, {"labels": {"mixed_*/branch_3": "side"}}),
    "dynamic_multi_stream": ("recommender", True, {}),
    "ac_parallel": ("recommender", True, MULTI_STREAM),
    "single_stream": ("training", True, {}),
    "multi_stream_mode": ("inception", "cv", {}),
    "mode_profile": ("inception", "costs.csv", {"multi_stream_mode": "LoadBalance:3"}),
    "max_parallel": ("inception", {"AIcoreEngine": 4}, {}),
    "hcom_parallel": ("training", True, {}),
    "sync": ("training", "notify", {}),
    "labels": ("recommender", {"tower_1/*": "side"}, MULTI_STREAM),
    "stream_passes": ("inception", [move_head], {}),
    "topo_sort": ("training", "dfs", {}),
    "training": ("recommender", True, {}),
    "memory_priority": ("inception", True, {"max_parallel": {"AIcoreEngine": 4}}),
    "oo_level": ("mixed_shapes", "O1", {}),
    "static_min_ops": ("mixed_shapes", 5, {}),
    "host_scheduling_threshold": ("inception", 1000, {}),
    "tiling_sink": ("recommender", True, {}),
    "max_parallel_models": ("recommender", 2, {}),
    "engines": ("inception", {"SoftmaxV2": "DNN_VM_AICPU"}, {}),
    "core_type": ("inception", "VectorCore", {}),
    "exclude_engines": ("recommender", ["AiCpuAscend"], {}),
    "host_placement": ("inception", True, {}),
    "runtime_v2": ("mixed_shapes", False, {}),
    "profiling": ("training", True, {}),
    "fp_point": ("training", "block_0/up/MatMul", {}),
    "bp_point": ("training", "gradients/embed/dw", {}),
    "chip": ("long_chain", "Ascend310", {}),
    "task_limit": ("long_chain", 500, {}),
}
# The first acts before GE labels v1 switches, earlier than any graph that can be planned. The second only words advice.
WITHOUT_EFFECT = {"tailing_optimization", "cann"}


def test_the_files_are_what_the_generator_writes():
    """After a deliberate change, run ``python -m toolkit.data.generate``."""
    for name, text in texts().items():
        stored = (resources.files("toolkit.data") / name).read_bytes()
        assert (gzip.decompress(stored) if name.endswith(".gz") else stored).decode() == text, name
        assert len(stored) < 60_000


@pytest.mark.parametrize("name", tk.samples.names())
def test_every_sample_plans_and_says_that_it_is_synthetic(name):
    assert tk.plan(tk.samples.load(name)).notes["message"].str.contains("synthetic").any()


def test_every_option_is_tried():
    assert EFFECTS.keys() | WITHOUT_EFFECT == DECLARATIONS.keys()


@pytest.mark.parametrize("option", EFFECTS)
def test_the_option_changes_a_sample(option, tmp_path):
    name, value, others = EFFECTS[option]
    before = tk.plan(tk.samples.load(name), **others)
    if option == "mode_profile":
        value = before.export_costs(tmp_path / value).path
    after = before.replan(**{option: value})
    views = ("nodes", "events", "profiling_points", "tasks")
    assert not all(getattr(before, view).equals(getattr(after, view)) for view in views)


def test_mixed_shapes_has_both_kinds_of_frame_and_host_operators():
    plan = tk.plan(tk.samples.load("mixed_shapes"))
    assert plan.frames["dynamic"].tolist() == [False, False, True, False]
    assert plan.nodes.query("engine == 'DNN_VM_HOST_CPU'")["name"].tolist() == ["count", "new_shape"]


def test_the_long_chain_is_split():
    assert tk.plan(tk.samples.load("long_chain")).streams["logical_stream"].tolist() == [0, 0]


def test_the_dump_records_the_predicted_plan():
    graph = tk.samples.load("unet_build")
    was, predicted = tk.recorded(graph), tk.plan(graph)
    assert was.nodes["stream"].equals(predicted.nodes["stream"])
    assert was.events.drop(columns="rule").equals(predicted.events.drop(columns="rule"))
    assert (len(was.streams), len(was.events), was.events["redundant"].sum()) == (3, 6, 1)


@pytest.mark.parametrize("name", PROFILED)
def test_a_profile_follows_the_default_plan(name):
    graph, rows = tk.samples.load(name), tk.samples.profile(name).rows
    nodes = tk.plan(graph).nodes.merge(graph.nodes[["name", "cost_us"]]).query("cost_us > 0")
    assert len(rows) == 5 * len(nodes)
    kernels = rows[~rows["name"].str.startswith("hcom_")].merge(nodes, on="name", suffixes=("", "_planned"))
    assert len(kernels) == 5 * (nodes["engine"] != "DNN_HCCL").sum()
    assert (kernels["stream"] == kernels["stream_planned"]).all()


def test_the_training_profile_has_a_step_trace():
    profile = tk.samples.profile("training")
    assert (len(profile.steps), len(profile.reduces)) == (5, 20)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tk.samples.load("recomender"), "Did you mean 'recommender'"),
        (lambda: tk.samples.load(None), "Known"),
        (lambda: tk.samples.profile("long_chain"), "These have one: training, inception, llm_decode"),
        (lambda: tk.samples.path("training", "csv"), "'step_trace'"),
    ],
)
def test_a_wrong_name_gets_a_hint(call, message):
    with pytest.raises(tk.OptionError, match=message):
        call()
