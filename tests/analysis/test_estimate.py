"""The laws of the estimate. No test here depends on the value of a fitted constant."""

import random
from dataclasses import replace

import numpy as np
import pytest

import toolkit as tk
from toolkit.analysis.costs.kernels import kernels_of
from toolkit.graph.chips import CHIPS
from toolkit.graph.source import InputKind


def tensor(*shape, dtype="float16", **fields):
    return {"shape": list(shape), "dtype": dtype, **fields}


def operator(name, op_type, inputs, outputs, **attrs):
    """The nodes of one operator. An input is a tensor, or the name of another node."""
    names = [each if isinstance(each, str) else f"{name}_in{port}" for port, each in enumerate(inputs)]
    sources = [
        {"name": source, "type": "Data", "outputs": [each]}
        for source, each in zip(names, inputs, strict=True)
        if not isinstance(each, str)
    ]
    return [*sources, {"name": name, "type": op_type, "inputs": names, "outputs": outputs, "attrs": attrs}]


def plan_of(nodes, chip="Ascend910B3", **fields):
    return tk.plan(tk.Graph.from_dict({"name": "g", "nodes": nodes, **fields}), chip=chip)


def timed(nodes, name="k", **fields):
    return plan_of(nodes, **fields).simulate().timeline.set_index("name").loc[name]


def work(nodes, name="k"):
    schedule = plan_of(nodes).schedule
    return kernels_of(schedule).take(schedule.names.find(name))


def product(rows=512, depth=1024, columns=2048, name="k", **attrs):
    return operator(name, "MatMulV2", [tensor(rows, depth), tensor(depth, columns)], [tensor(rows, columns)], **attrs)


def relu(*shape, name="k", **attrs):
    return operator(name, "Relu", [tensor(*shape)], [tensor(*shape)], **attrs)


def test_a_product_counts_whole_blocks_in_any_layout():
    tiled = [tensor(*shape, 16, 16, format="FRACTAL_NZ") for shape in ((64, 1), (128, 64), (128, 1))]
    transposed = operator("k", "MatMul", [tensor(1024, 40), tensor(1024, 2048)], [tensor(40, 2048)])
    assert work(product(rows=3)).multiply_adds == 16 * 1024 * 2048
    assert work(operator("k", "MatMul", tiled[:2], tiled[2:])).multiply_adds == 16 * 1024 * 2048
    assert work(transposed).multiply_adds == 48 * 1024 * 2048
    assert work(product()).weight_bytes == 2 * 1024 * 2048


@pytest.mark.parametrize(
    ("image", "weights", "output"),
    [
        (tensor(1, 30, 8, 8), tensor(64, 30, 3, 3), tensor(1, 64, 8, 8)),
        (tensor(1, 8, 8, 30, format="NHWC"), tensor(3, 3, 30, 64, format="HWCN"), tensor(1, 8, 8, 64, format="NHWC")),
        (
            tensor(1, 2, 8, 8, 16, format="NC1HWC0"),
            tensor(18, 4, 16, 16, format="FRACTAL_Z"),
            tensor(1, 4, 8, 8, 16, format="NC1HWC0"),
        ),
    ],
)
def test_a_convolution_and_its_gradients_count_alike_in_any_layout(image, weights, output):
    for op_type, inputs, result in (
        ("Conv2D", [image, weights], output),
        ("Conv2DBackpropInput", [tensor(4), weights, output], image),
        ("Conv2DBackpropFilter", [image, tensor(4), output], weights),
    ):
        assert work(operator("k", op_type, inputs, [result])).multiply_adds == 64 * 64 * 32 * 9


def test_gathers_and_scatters_move_only_their_part():
    table, part = tensor(50_000, 512), tensor(4, 512)
    assert work(operator("k", "GatherV2", [table, tensor(4)], [part])).bytes == 2 * 4096
    assert work(operator("k", "ScatterUpdate", [table, part], [table])).bytes == 2 * 4096


def test_an_estimate_is_its_floor_plus_the_longer_of_core_and_memory_time():
    rng = random.Random(0)
    types = ["Add", "Softmax", "MatMul", "Conv2D", "Transpose", "GatherV2", "IncreFlashAttention", "FFN", "Cmo"]
    types += ["HcomAllReduce", "MatmulAllReduce", "Unique", "ScatterNd", "MoeDistributeDispatchV2"]
    formats = ["ND", "NHWC", "NC1HWC0", "FRACTAL_NZ", "FRACTAL_Z", "HWCN"]

    def tensors(most):
        shapes = [rng.choices([0, 1, 3, 16, 500], k=rng.randrange(6)) for _ in range(rng.randrange(most))]
        return [tensor(*shape, dtype=rng.choice(["int8", "float"]), format=rng.choice(formats)) for shape in shapes]

    nodes = [node for n in range(600) for node in operator(f"k{n}", rng.choice(types), tensors(5), tensors(3))]
    for chip in rng.sample(sorted(CHIPS), 4):
        run = plan_of(nodes, chip).simulate()
        rows = run.timeline.query("duration_us < 1e9")
        np.testing.assert_allclose(
            rows.duration_us - rows.memory_wait_us, rows.floor_us + np.maximum(rows.core_us, rows.memory_us), atol=0.01
        )
        assert (rows.cube <= run.device.cube).all() and (rows.vector <= run.device.vector).all()


def test_a_node_costs_the_same_whatever_else_the_graph_holds():
    alone = [relu(64, 64, name="a"), relu(64, 65, name="b"), product(name="c"), product(1024, 512, name="d")]
    together = plan_of([node for nodes in alone for node in nodes]).simulate().timeline.set_index("name")
    for name, nodes in zip("abcd", alone, strict=True):
        assert together.duration_us[name] == timed(nodes, name).duration_us


def test_cores_follow_the_size_the_recorded_block_dim_and_the_limits():
    assert [timed(relu(size)).vector for size in (10, 8192, 10**7)] == [1, 8, 40]
    assert [timed(relu(8192, tvm_blockdim=blocks)).vector for blocks in (3, 500, -1)] == [3, 40, 8]
    assert timed(relu(8192), chip="Ascend310P1")[["cube", "vector"]].tolist() == [8, 0]
    whole, limited = timed(product()), timed(product(_op_aicore_num="10"))
    assert (whole.cube, limited.cube) == (20, 10) and limited.core_us == pytest.approx(2 * whole.core_us, abs=0.01)
    options = {"attrs": {"GraphOptions": {"ge.aicoreNum": "5|6"}}}
    assert (timed(product(), **options).cube, timed(relu(10**7), **options).vector) == (5, 6)
    assert timed(product(_op_aicore_num="10"), **options).cube == 10


def test_the_block_dims_of_a_build_for_another_chip_do_not_count():
    built = {"nodes": relu(10**7, tvm_blockdim=2), "model_attrs": {"soc_version": "Ascend310P3"}}
    assert (timed(**built, chip="Ascend310P3").cube, timed(**built, chip="Ascend310P1").cube) == (2, 10)


def test_a_build_that_names_no_chip_is_told_by_its_block_dims():
    def cores(block_dim, **options):
        nodes = [node for name in "abcdefghijk" for node in relu(10**7, name=name, tvm_blockdim=block_dim)]
        return timed(nodes, **options)[["cube", "vector"]].sum()

    assert (cores(2), cores(16), cores(2, chip="Ascend310")) == (40, 16, 2)


def prepared_work(nodes, name):
    nodes = [*nodes, {"name": "out", "type": "NetOutput", "inputs": [nodes[-1]["name"]]}]
    graph = tk.Graph.from_dict({"name": "g", "nodes": nodes})
    schedule = tk.plan(graph, chip="Ascend310P3", prepare="all").schedule
    return kernels_of(schedule).take(schedule.names.find(name))


IMAGE = tensor(1, 32, 8, 8)


def convolution(name):
    weights = {"name": f"{name}_w", "type": "Const", "outputs": [tensor(32, 32, 1, 1)]}
    return [weights, *operator(name, "Conv2D", [IMAGE, weights["name"]], [IMAGE])]


def test_a_fused_kernel_pays_for_its_heavy_members_and_reads_each_input_once():
    for op_type, fused_bytes in (("Relu", 0), ("Tanh", 4096)):
        nodes = [*convolution("k"), *operator("tail", op_type, ["k"], [IMAGE])]
        assert prepared_work(nodes, "k").fused_bytes == fused_bytes
    swish = [*operator("k", "Sigmoid", [IMAGE], [IMAGE]), *operator("mul", "Mul", ["k", "k_in0"], [IMAGE])]
    assert (prepared_work(swish, "k").bytes, prepared_work(swish, "k").fused_bytes) == (2 * 4096, 4096)


@pytest.mark.parametrize(("parts", "is_free"), [(["a", "b"], True), (["a", "b", "b"], False), (["a", "a_in0"], False)])
def test_a_concatenation_is_free_if_convolutions_write_all_its_parts_for_it_alone(parts, is_free):
    joined = operator("k", "ConcatD", parts, [tensor(1, 32 * len(parts), 8, 8)])
    nodes = [*convolution("a"), *convolution("b"), *joined]
    assert (prepared_work(nodes, "k").bytes == 0) == is_free
    assert work(nodes).bytes > 0  # a graph that is taken as it stands says itself which nodes have no task


def test_a_prefetch_takes_no_core_and_spares_the_reader_its_bytes():
    weights = {"name": "w", "type": "Data", "outputs": [tensor(4096, 4096)]}
    prefetch = operator("cmo", "Cmo", ["w"], [], max_size=1 << 20)
    reader = operator("k", "MatMul", [tensor(8, 4096), "w"], [tensor(8, 4096)])
    assert work([weights, *reader]).weight_bytes - work([weights, *prefetch, *reader]).weight_bytes == 1 << 20
    row = timed([weights, *prefetch, *reader], "cmo", chip="Ascend310P3")
    assert row.cube == row.vector == 0 and row.duration_us == row.memory_us > 0


def test_the_rows_between_a_moe_dispatch_and_its_combine_are_not_counted_as_padded():
    padded = tensor(9000, 64)
    nodes = [
        *operator("dispatch", "MoeDistributeDispatchV2", [tensor(4, 64), tensor(4, 8, dtype="int32")], [padded]),
        *operator("k", "Relu", ["dispatch"], [padded]),
        *operator("combine", "MoeDistributeCombineV2", ["k"], [tensor(4, 64)]),
        *relu(9000, 64, name="other"),
    ]
    assert (work(nodes).elements, work(nodes, "other").elements) == (32 * 64, 9000 * 64)
    run = plan_of(nodes).simulate()
    assert run.pools.set_index("pool").tasks["link"] == 2
    assert "top-k" in " ".join(run.caveats) and "compute and communicate is not fitted" in " ".join(run.caveats)


def test_a_paged_cache_is_not_read_whole():
    def attention(blocks):
        cache = tensor(blocks, 128, 512)
        return operator("k", "FusedInferAttentionScore", [tensor(2, 1, 512), cache, cache], [tensor(2, 1, 512)])

    assert timed(attention(100)).duration_us == timed(attention(9000)).duration_us
    assert "paged" in " ".join(plan_of(attention(100)).simulate().caveats)


def test_an_unknown_size_is_its_upper_bound_or_else_marks_the_run():
    bounded = tensor(-1, 512, shape_range=[[1, 300], [512, 512]])
    nodes = operator("k", "Relu", [bounded], [bounded])
    run = plan_of(nodes).simulate()
    assert work(nodes).bytes == work(relu(300, 512)).bytes
    assert not run.data.has_unknown_sizes and "upper bounds" in " ".join(run.caveats)
    unbounded = plan_of(relu(-1, 512))
    assert unbounded.simulate().data.has_unknown_sizes and "input_shapes" in " ".join(unbounded.simulate().caveats)
    assert not unbounded.simulate({"k": 5}).data.has_unknown_sizes
    assert not plan_of([{"name": "k", "type": "Relu"}]).simulate().data.has_unknown_sizes
    assert not plan_of(operator("k", "Relu", [tensor(8)], [tensor(8), tensor(-2)])).simulate().data.has_unknown_sizes


def test_explain_gives_the_parts_of_a_cost_and_its_source():
    plan = plan_of(product())
    row = plan.simulate().timeline.iloc[0]
    text = plan.explain("k").table.query("topic == 'cost'").text.iloc[0]
    assert "Ascend910B3" in text and all(f"{row[name]:.2f} us" in text for name in ("floor_us", "core_us", "memory_us"))
    assert "7.00 us, set in the call" in repr(plan.explain("k", costs={"k": 7}))


def test_a_dump_from_before_shape_inference_has_unknown_sizes():
    graph = tk.Graph.from_dict({"name": "g", "nodes": relu()}).data
    early = replace(graph, source=replace(graph.source, kind=InputKind.GE_DUMP))
    assert tk.plan(tk.Graph(early), prepare="none").simulate().data.has_unknown_sizes
    assert not tk.plan(tk.Graph(graph)).simulate().data.has_unknown_sizes
