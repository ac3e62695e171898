"""Real inputs against their real builds, and torchair's dumps against what their models say."""

import pytest

import toolkit as tk
from tests.prepare.helpers import own_kernels
from tests.shared import SHARED, needs_shared

pytestmark = needs_shared
REAL = SHARED / "real"


def torchair(name, **options):
    return tk.plan(next((REAL / "torchair").glob(f"{name}.txt*")), **options)


def operators(plan):
    return plan.nodes[~plan.nodes["type"].isin(["Data", "Const"])].set_index("name")


@pytest.mark.parametrize("stage", ["01_input", "08_shapes", "23_merged", "29_before_streams"])
def test_every_stage_of_one_compilation_gives_its_build(stage):
    plan = tk.plan(REAL / "ge_proto" / f"protein_{stage}.txt", chip="Ascend310")
    comparison = tk.compare(plan, tk.recorded(REAL / "ge_proto" / "protein_37_build.txt"))
    assert (len(plan.streams), len(plan.events), len(own_kernels(plan))) == (1, 0, 26)
    assert comparison.kernels.empty
    assert comparison.same or stage == "01_input"
    assert any("approximate" in caveat for caveat in plan.simulate().caveats)


def test_depth_first_puts_the_barrier_before_the_second_product():
    order = operators(torchair("barrier_outside")).index.tolist()
    assert order.index("Swish") < order.index("MatMul_1")
    for plan in (torchair("barrier_outside", topo_sort="stable"), torchair("barrier_inside")):
        assert (
            plan.explain("MatMul", "MatMul_1").reason
            != torchair("barrier_outside").explain("MatMul", "MatMul_1").reason
        )


def test_chains_of_torchair_are_fused_only_where_a_build_shows_it():
    assert len(operators(torchair("barrier_outside"))) == 5
    assert len(operators(torchair("barrier_outside", chain_fusion="on"))) == 4
    assert ("Swish", "Mul") in set(torchair("barrier_outside", chip="Ascend310B").nodes["members"])


def test_labels_give_the_plan_of_the_dump_with_that_scope():
    scoped = torchair("moe_stream")
    labels = scoped.nodes.dropna(subset="label").set_index("name")["label"].to_dict()
    assert tk.compare(torchair("moe_plain", labels=labels), scoped).same
    assert "Transpose" not in set(scoped.nodes["type"])


def test_prefetches_make_a_third_stream_and_waits_survive():
    plan = torchair("moe_scopes")
    assert len(plan.streams) == 3 and "Identity" not in set(plan.nodes["type"])
    assert plan.explain("MatMul_4", "MatMul_5").reason == "dependency"


def test_attention_with_lengths_from_an_input_is_dynamic_unless_tiling_sinks():
    assert (
        operators(torchair("moe_lengths")).query("type == 'FusedInferAttentionScore'")["dynamic"].tolist() == [True] * 2
    )
    assert not torchair("moe_lengths", tiling_sink=True).nodes["dynamic"].any()


def test_all_products_of_a_dynamic_decoder_are_dynamic():
    for plan in (torchair("decoder_dynamic"), tk.plan(REAL / "torchair" / "air_decoder_dynamic.air")):
        assert operators(plan).query("type == 'MatMul'")["dynamic"].tolist() == [True] * 15
