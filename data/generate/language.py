"""Sequence models."""

from typing import Any

from toolkit.data.generate.net import Net, Value

BATCH, HIDDEN, EXPERT, VOCABULARY = 32, 4096, 2048, 32_000
WORLD = "hccl_world_group"


def _attention(net: Net, name: str, x: Value, position: Value) -> Value:
    query = net.dense(f"{name}/qkv", net.op(f"{name}/RmsNorm", "RmsNorm", x), 1536)
    query = net.op(f"{name}/Rope", "ApplyRotaryPosEmb", query, position, shape=[BATCH, 1024])
    cache = net.op(f"{name}/kv_cache", "Variable", shape=[BATCH, 1024, 512], dtype="float16")
    entry = net.op(f"{name}/ScatterUpdate", "ScatterUpdate", cache, position, query, shape=[BATCH, 512])
    scores = net.op(f"{name}/Attention", "FusedInferAttentionScore", query, cache, depth=2048, after=[entry])
    summed = net.op(f"{name}/AllReduce", "HcomAllReduce", net.dense(f"{name}/out", scores, HIDDEN), group=WORLD)
    return net.op(f"{name}/Add", "Add", x, summed)


def _experts(net: Net, name: str, x: Value) -> Value:
    side: dict[str, Any] = {"_user_stream_label": "shared_expert", "_op_aicore_num": "8", "_op_vectorcore_num": "16"}
    main: dict[str, Any] = {"_op_aicore_num": "16", "_op_vectorcore_num": "32"}
    normed = net.op(f"{name}/RmsNorm", "RmsNorm", x)
    shared = net.dense(f"{name}/shared_expert/up", normed, 2 * EXPERT, **side)
    shared = net.op(f"{name}/shared_expert/SwiGlu", "SwiGlu", shared, shape=[BATCH, EXPERT], **side)
    shared = net.dense(f"{name}/shared_expert/down", shared, HIDDEN, **side)
    # The fault that this sample shows: the cast has no label, so the main stream waits here for the side stream.
    shared = net.op(f"{name}/shared_expert/Cast", "Cast", shared, dtype="float")

    choice = net.op(f"{name}/router/TopK", "MoeGatingTopK", net.dense(f"{name}/router", normed, 64), shape=[BATCH, 2])
    routed = net.op(f"{name}/routed/InitRouting", "MoeInitRouting", normed, choice, shape=[2 * BATCH, HIDDEN])
    routed = net.op(f"{name}/routed/dispatch", "HcomAllToAll", routed, group=WORLD)
    for step, depth, width in (("up", HIDDEN, 2 * EXPERT), ("down", EXPERT, HIDDEN)):
        weight = net.const(f"{name}/routed/{step}/weight", [2, depth, width])
        shape = [2 * BATCH, width]
        routed = net.op(
            f"{name}/routed/{step}/MatMul", "GroupedMatmul", routed, weight, shape=shape, depth=depth, **main
        )
        if step == "up":
            routed = net.op(f"{name}/routed/SwiGlu", "SwiGlu", routed, shape=[2 * BATCH, EXPERT], **main)
    routed = net.op(f"{name}/routed/combine", "HcomAllToAll", routed, group=WORLD)
    return net.op(f"{name}/FinalizeRouting", "MoeFinalizeRouting", x, routed, shared, choice)


def llm_decode() -> Net:
    net = Net("llm_decode", compiled=True)
    tokens, position = net.data("input_ids", [BATCH], "int64"), net.data("position_ids", [BATCH], "int64")
    x = net.op(
        "embed/GatherV2", "GatherV2", net.const("embed/table", [VOCABULARY, HIDDEN]), tokens, shape=[BATCH, HIDDEN]
    )
    for layer in range(3):
        x = _experts(net, f"layer_{layer}/moe", _attention(net, f"layer_{layer}/attention", x, position))
    logits = net.dense("lm_head", net.op("lm_head/RmsNorm", "RmsNorm", x), VOCABULARY // 8)
    return net.output(net.op("lm_head/ArgMax", "ArgMaxD", logits, shape=[BATCH], dtype="int64"))


def _body(name: str, like: list[Value]) -> tuple[Net, list[Value]]:
    body = Net(name)
    roles = ("step", "state") if len(like) == 2 else ("state",)
    return body, [
        body.data(f"{name}/{role}", *value[1:3], nested=True) for role, value in zip(roles, like, strict=True)
    ]


def _decoding_loop(net: Net, carried: list[Value]) -> list[Value]:
    cond, (step, _) = _body("cond", carried)
    more = cond.op("cond/Less", "Less", step, cond.const("cond/max_steps", [], "int32"), dtype="bool")
    body, (step, state) = _body("body", carried)
    size = body.const("body/noise_shape", [2], "int32")
    noise = body.op("body/RandomUniform", "RandomUniform", size, shape=state.shape, dtype="float16")
    state = body.op("body/Tanh", "Tanh", body.dense("body/cell", state, state.shape[-1]))
    results = body.op("body/next_step", "Adds", step), body.op("body/Add", "Add", state, noise)
    bodies = [cond.output(more, name="cond/output"), body.output(*results, name="body/output")]
    return net.multi("decode/While", "While", carried, [value[1:3] for value in carried], subgraphs=bodies)


def _choice(net: Net, sample: Value, logits: Value) -> Value:
    shape, branches = [logits.shape[0]], []
    for name, kind in (("sampled", "Multinomial"), ("greedy", "ArgMaxD")):
        branch = Net(name)
        x = branch.op(f"{name}/logits", "Data", shape=logits.shape, dtype=logits.dtype, _parent_node_index=1)
        x = branch.op(f"{name}/{kind}", kind, branch.op(f"{name}/Softmax", "SoftmaxV2", x), shape=shape, dtype="int32")
        branches.append(branch.output(x, name=f"{name}/output"))
    return net.op("choose/If", "If", sample, logits, shape=shape, dtype="int32", subgraphs=branches)


def control_flow() -> Net:
    net = Net("control_flow")
    features, sample = net.data("features", [64, 512]), net.data("do_sample", [], "bool")
    state = net.op("encode/Relu", "Relu", net.dense("encode", features, 1024))
    _, state = _decoding_loop(net, [net.const("decode/first_step", [], "int32"), state])
    return net.output(_choice(net, sample, net.dense("project", state, 2000)))


def long_chain() -> Net:
    """A recurrent cell, unrolled until one stream of an Ascend910B cannot hold its tasks."""
    net = Net("long_chain")
    x, state = net.data("x", [16, 256]), net.data("state", [16, 256])
    weight = net.const("weight", [256, 256])
    for step in range(700):
        mixed = net.op(f"t{step}/Add", "Add", net.matmul(f"t{step}/MatMul", state, weight), x)
        state = net.op(f"t{step}/Tanh", "Tanh", mixed)
    return net.output(state)
