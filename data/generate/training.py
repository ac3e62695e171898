"""One data-parallel training step of a stack of feed-forward blocks."""

from typing import NamedTuple

from toolkit.data.generate.net import Net, Value

TOKENS, HIDDEN, INNER, CLASSES, BLOCKS = 4096, 768, 3072, 1000, 4


class Linear(NamedTuple):
    """What the backward pass needs of a matrix product."""

    name: str
    x: Value
    weight: Value
    y: Value


class Gradient(NamedTuple):
    weight: Value
    value: Value
    last_reader: Value
    """The update must wait until this operator has read the old weight."""


def _linear(net: Net, name: str, x: Value, width: int) -> Linear:
    weight = net.op(f"{name}/weight", "Variable", shape=[x.shape[-1], width], dtype="float16")
    return Linear(name, x, weight, net.matmul(f"{name}/MatMul", x, weight))


def _linear_backward(net: Net, layer: Linear, dy: Value) -> tuple[Value, Gradient]:
    name, x, weight = f"gradients/{layer.name}", layer.x, layer.weight
    dw = net.op(f"{name}/dw", "MatMulV2", x, dy, shape=weight.shape, depth=TOKENS, transpose_x1=True)
    dx = net.op(f"{name}/dx", "MatMulV2", dy, weight, shape=x.shape, depth=dy.shape[-1], transpose_x2=True)
    return dx, Gradient(weight, dw, dx)


def _reduce_and_apply(net: Net, bucket: int, gradients: list[Gradient], rate: Value) -> list[Value]:
    values = [gradient.value for gradient in gradients]
    fused = {"fusion": 2, "fusion_id": bucket, "group": "hccl_world_group", "reduction": "sum"}
    outputs = [(value.shape, value.dtype) for value in values]
    sums = net.multi(f"allreduce/bucket_{bucket}", "HcomAllReduce", values, outputs, **fused)  # type: ignore[arg-type]
    updates = []
    for (weight, _, last_reader), total in zip(gradients, sums, strict=True):
        name = f"optimizer/{weight.node.removesuffix('/weight')}"
        moments = [net.op(f"{name}/{moment}", "Variable", shape=weight.shape, dtype="float") for moment in "mv"]
        updates.append(net.op(f"{name}/ApplyAdam", "ApplyAdamD", weight, *moments, rate, total, after=[last_reader]))
    return updates


def training() -> Net:
    net = Net("training", compiled=True)
    batch = [([TOKENS, 64], "float16"), ([TOKENS], "int32")]
    features, labels = net.multi("input/GetNext", "GetNext", [], batch)
    embed = _linear(net, "embed", features, HIDDEN)
    x, blocks = embed.y, []
    for name in (f"block_{block}" for block in range(BLOCKS)):
        size = net.const(f"{name}/dropout/shape", [2], "int32")
        mask = net.op(f"{name}/dropout/GenMask", "DropOutGenMask", size, shape=[TOKENS * HIDDEN // 8], dtype="uint8")
        up = _linear(net, f"{name}/up", x, INNER)
        down = _linear(net, f"{name}/down", net.op(f"{name}/Gelu", "Gelu", up.y), HIDDEN)
        x = net.op(f"{name}/Add", "Add", x, net.op(f"{name}/dropout/DoMask", "DropOutDoMask", down.y, mask))
        blocks.append((name, up, down, mask))
    head = _linear(net, "head", x, CLASSES)
    outputs = [([TOKENS], "float"), (head.y.shape, "float16")]
    losses, dy = net.multi("loss/CrossEntropy", "SparseSoftmaxCrossEntropyWithLogits", [head.y, labels], outputs)
    loss = net.op("loss/Mean", "ReduceMeanD", losses, shape=[])

    rate = net.const("optimizer/learning_rate", [], "float")
    dy, gradient = _linear_backward(net, head, dy)
    pending, updates = [gradient], []
    for bucket, (name, up, down, mask) in enumerate(reversed(blocks)):
        dx, of_down = _linear_backward(net, down, net.op(f"gradients/{name}/DoMask", "DropOutDoMask", dy, mask))
        dx, of_up = _linear_backward(net, up, net.op(f"gradients/{name}/GeluGrad", "GeluGrad", dx, up.y))
        dy = net.op(f"gradients/{name}/AddN", "AddN", dy, dx)
        pending += [of_down, of_up]
        if bucket == BLOCKS - 1:
            pending.append(_linear_backward(net, embed, dy)[1])
        updates += _reduce_and_apply(net, bucket, pending, rate)
        pending = []
    return net.output(loss, after=updates)
