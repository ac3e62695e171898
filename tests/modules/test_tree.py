"""Modules and their repeats."""

import random

import pytest

import toolkit as tk
from tests.modules.traces import LINEAR, Call, traced
from tests.shared import SHARED, needs_shared
from toolkit.graph.modules.matching import match_modules, operator_pattern
from toolkit.graph.modules.tree import modules_of

BLOCK = ("norm/Mul", "mlp/up/MatMul", "mlp/Gelu", "mlp/down/MatMul", "Add")


def chain(names, attrs=None):
    """Each operator's type is its last name part, without a number."""
    nodes = [{"name": "x", "type": "Data"}]
    for name in names:
        kind = name.rpartition("/")[2].partition("_")[0]
        nodes.append({"name": name, "type": kind, "inputs": [nodes[-1]["name"]], "attrs": (attrs or {}).get(name, {})})
    return tk.Graph.from_dict({"name": "g", "nodes": nodes})


def blocks(*scopes):
    return chain([f"{scope}/{name}" for scope in scopes for name in BLOCK])


def repeats(graph):
    return {row.module: (row.repeats, row.operators) for row in graph.modules.itertuples()}


@pytest.mark.parametrize(
    ("scopes", "pattern"),
    [
        (["layer_0", "layer_1", "layer_2"], "layer_*"),
        (["enc/h9", "enc/h10", "enc/h11"], "enc/h*"),
        (["block", "block_1", "block_2"], "block*"),
        (["Mixed_5b", "Mixed_5c", "Mixed_6a"], "Mixed_*"),
        (["/blocks/blocks.0", "/blocks/blocks.1", "/blocks/blocks.2"], "blocks.*"),
        (["user_tower", "item_tower", "shop_tower"], "*_tower"),
        (["red", "green", "blue"], "{red,green,blue}"),
    ],
)
def test_repeats_are_found_whatever_they_are_called(scopes, pattern):
    graph = blocks(*scopes)
    assert repeats(graph)[pattern] == (3, 5)
    inner = next(module for module in repeats(graph) if module.endswith("mlp"))
    plan = tk.plan(graph, labels={inner: "side"})
    assert plan.nodes["label"].notna().tolist() == plan.nodes["name"].str.contains("/mlp/").tolist()


def test_the_unlike_items_of_a_list_are_no_repeats():
    graph = chain(["/mlp/mlp.0/Gemm", "/mlp/mlp.1/Relu", "/mlp/mlp.2/Gemm", "/conv1/Conv", "/conv2/Conv"])
    assert list(repeats(graph)) == ["mlp", "mlp.0", "mlp.1", "mlp.2", "conv1", "conv2"]


@pytest.mark.parametrize(
    "stack",
    [
        """{'1': ("L['self'].layers.3", <class 'm.Layer'>), '2': ("L['self'].layers.3.mlp", <class 'm.Mlp'>)}""",
        """{'a': ("L['self'].layers[3].mlp", <class 'm.Mlp'>)}""",
        """OrderedDict([('a', ("getattr(L['self'].layers, '3').mlp", <class 'm.Mlp'>))])""",
        """{'a': ("L['self']._modules['layers'][slice(None, 8, None)]._modules['3']._modules['mlp']", <class 'm.Mlp'>)}""",  # noqa: E501
        """{'L__self__': ('', 'm.Model'), 'L__self___layers_3_mlp': ('layers.3.mlp', 'm.Mlp')}""",
    ],
)
def test_every_spelling_of_a_module_stack_gives_the_path(stack):
    graph = chain(["Relu", "a/Add"], {"Relu": {"nn_module_stack": stack}})
    assert graph.nodes["module"].tolist() == [None, "layers.3.mlp", None]
    assert graph.modules["python_class"].iloc[-1] == "m.Mlp"


def test_a_fused_kernel_and_a_conversion_of_a_build_have_modules():
    graph = chain(
        ["trans_TransData_1", "stem/conv/Convstem/conv/Relu", "k"], {"k": {"_datadump_original_op_names": ["head/Add"]}}
    )
    assert graph.nodes["module"].tolist() == [None, "stem/conv", "stem/conv", "head"]


def test_a_pattern_picks_by_type_and_place():
    graph = chain([f"l{n}/{name}" for n in range(2) for name in ("Mul", "inner/Mul", "Relu", "Mul_1", "Mul_2")])

    def picked(pattern):
        return graph.nodes["name"][match_modules(graph.data, pattern).nodes].tolist()

    assert picked("l*:Mul") == ["l0/Mul", "l0/Mul_1", "l0/Mul_2", "l1/Mul", "l1/Mul_1", "l1/Mul_2"]
    assert picked("l*:Mul[1]") == ["l0/Mul_1", "l1/Mul_1"]
    assert picked("l1:Mul[-1]") == ["l1/Mul_2"]
    assert picked("*.inner") == picked("l*/inner/") == ["l0/inner/Mul", "l1/inner/Mul"]
    assert picked("l*:Mul[3]") == picked("") == []


def test_a_name_wins_over_a_module_of_that_name():
    graph = chain(["Dense", "Dense/Relu"])
    assert tk.plan(graph, labels={"Dense": "s"}).nodes["label"].tolist() == [None, "s", None]
    assert tk.plan(graph, labels={"Dense/": "s"}).nodes["label"].tolist() == [None, None, "s"]


def test_a_wrong_pattern_gets_a_hint():
    graph = tk.samples.load("torchair_moe")
    with pytest.raises(tk.OptionError, match=r"Did you mean 'layers.\*.experts.shared'"):
        tk.plan(graph, labels={"layers.*.experts.shard": "s"})
    with pytest.raises(tk.OptionError, match="are of these types: RmsNorm, Add"):
        tk.plan(graph, core_limits={"layers.*:Relu": (1, 2)})


def test_scopes_below_the_limit_of_depth_join_their_parent():
    graph = chain(["a/" * 5000 + "Relu"])
    assert len(graph.modules) == 32


@pytest.mark.parametrize("seed", range(20))
def test_each_listed_module_and_each_operator_can_be_named(seed):
    rng = random.Random(seed)
    words = ["layer_0", "layer_1", "layer_2", "a", "b", "a_1", "x.y", "7", "8", "q[0]", "{z}", "s*"]
    names = ["/".join([*rng.choices(words, k=rng.randrange(4)), f"{rng.choice('AB')}_{n}"]) for n in range(120)]
    graph = chain(names)
    for row in graph.modules.itertuples():
        assert len(match_modules(graph.data, row.module).nodes) == row.all_operators, row.module
    tree = modules_of(graph.data)
    for node in range(1, len(graph)):
        picked = match_modules(graph.data, operator_pattern(graph.data, node)).nodes
        assert node in picked and len(set(tree.of_node[picked])) == len(picked)


def test_time_waits_and_memory_add_up_by_module():
    plan = tk.plan(tk.samples.load("torchair_moe"))
    run = plan.simulate()
    inside = run.timeline[run.timeline["module"].str.contains(".experts")]
    times = run.modules.set_index("module").loc["layers.*.experts"]
    assert times["busy_us"] == pytest.approx(inside["duration_us"].sum())
    assert times["wait_us"] == pytest.approx(inside["wait_us"].sum()) and times["wait_us"] > 0
    sums = plan.modules.set_index("module").loc["layers.*.experts"]
    assert sums["bytes"] == plan.buffers["bytes"][plan.buffers["module"].str.contains(".experts", na=False)].sum()
    assert sums["streams"] == inside["stream"].nunique() > 1


@needs_shared
def test_a_label_on_a_module_gives_the_plan_of_the_edited_source():
    def plan_of(name, **options):
        return tk.plan(tk.load(SHARED / f"real/torchair/{name}.txt.gz"), **options)

    def decisions(plan):
        times = plan.simulate().timeline[["name", "start_us", "cube", "vector"]]
        return (
            plan.nodes[["name", "stream"]].values.tolist(),
            plan.events[["event", "sender", "receiver"]].values.tolist(),
            times.values.tolist(),
        )

    labelled = plan_of("moe_plain", labels={"layers.*.moe.shared": "shared"})
    assert decisions(labelled) == decisions(plan_of("moe_stream"))
    routed = ("MoeDistributeDispatchV2", "GroupedMatmul", "SwiGlu", "MoeDistributeCombineV2")
    limits = {"layers.*.moe.shared": (8, 16)} | {f"layers.*.moe:{kind}": (16, 32) for kind in routed}
    assert decisions(labelled.replan(core_limits=limits)) == decisions(plan_of("moe_cores"))
    assert repeats(tk.load(SHARED / "real/torchair/moe_61_plain.txt.gz"))["layers.*"] == (61, 54)


@needs_shared
def test_a_dump_without_module_paths_names_the_switch():
    graph = tk.load(SHARED / "real/torchair/moe_stream.txt.gz")
    assert "enable_record_nn_module_stack" in " ".join(tk.plan(graph).notes["message"])
    with pytest.raises(tk.OptionError, match="enable_record_nn_module_stack"):
        tk.plan(graph, labels={"layers.*.moe.shared": "side"})


def test_classes_tell_repeats_from_modules_that_only_look_alike(tmp_path):
    linear = ["Reshape", "Transpose", "MatMul", "Reshape"]
    calls = [Call(kind, 1, f"layers.0.{name}") for name in ("q", "k") for kind in linear]
    calls += [Call("Add", 2, "layers.1")]
    graph = traced(tmp_path, calls, {"layers.*": "net.Layer", "q": LINEAR, "k": LINEAR})
    assert graph.modules["module"].tolist() == ["layers", "layers.*", "layers.*.q", "layers.*.k"]
