"""A data-flow graph that answers questions about video."""

from typing import Any

from toolkit.api import flow
from toolkit.api.graph import Graph
from toolkit.data.generate.net import Net


def _detector() -> Net:
    net = Net("detector", compiled=True)
    x = net.conv("backbone/conv_2", net.conv("backbone/conv_1", net.data("frames", [8, 3, 128, 128]), 32, stride=2), 64)
    boxes = net.conv("boxes", x, 4, (1, 1))
    scores = net.conv("scores", x, 1, (1, 1))
    kept = net.op("select/NMS", "NonMaxSuppressionV4", boxes, scores, shape=[8, 16], dtype="int32")
    features = net.conv("features", x, 128)
    return net.output(net.op("select/GatherV2", "GatherV2", features, kept, shape=[8, 16, 128]))


def _transcriber() -> Net:
    net = Net("transcriber", typical_size=200)
    x = net.op("encoder/Gelu", "Gelu", net.dense("encoder", net.data("spectrum", [-1, 80]), 512))
    best = net.op("decoder/ArgMax", "ArgMaxD", net.dense("decoder", x, 4000), shape=[-1], dtype="int32")
    return net.output(net.op("decoder/Unique", "Unique", best))


def _ranker() -> Net:
    net = Net("ranker", compiled=True)
    x = net.op("hidden/Relu", "Relu", net.dense("hidden", net.data("pairs", [16, 640]), 1024))
    x = net.op("hidden/AllReduce", "HcomAllReduce", x, group="hccl_world_group")
    return net.output(net.op("score/Sigmoid", "Sigmoid", net.dense("score", x, 1)))


def _user_code(name: str, inputs: int, outputs: int) -> dict[str, Any]:
    ports = {"input_num": inputs, "output_num": outputs}
    return {"workspace": "udf", "target_bin": f"lib{name}.so", **ports, "func_list": [{"func_name": name}]}


def pipeline() -> Graph:
    detector, transcriber, ranker = (
        flow.graph(net.name, Graph.from_dict(net.to_dict())) for net in (_detector(), _transcriber(), _ranker())
    )
    builder = flow.Builder("pipeline")
    demux = flow.function("demux", _user_code("Demux", 1, 2), attrs={"frames_per_second": 4})
    frames, audio = builder.node("split", builder.input("video"), demux, outputs=2)
    objects = builder.node("see", frames.batched(flow.CountBatch(8, timeout=50, padding=True)), detector)
    words = builder.node("hear", audio.batched(flow.TimeBatch(2000, batch_dim=0)), transcriber)
    search = flow.function("search", _user_code("Search", 3, 1), invokes={"rank": ranker})
    return builder.build(builder.node("answer", [objects, words, builder.input("question")], search))
