"""Convolutional networks."""

from toolkit.data.generate.net import Net, Value


def _inception_block(net: Net, name: str, x: Value, width: int) -> Value:
    point = net.conv(f"{name}/branch_0/1x1", x, width, (1, 1))
    wide = net.conv(f"{name}/branch_1/5x5", net.conv(f"{name}/branch_1/1x1", x, width, (1, 1)), width, (5, 5))
    deep = net.conv(f"{name}/branch_2/1x1", x, width, (1, 1))
    deep = net.conv(f"{name}/branch_2/3x3_b", net.conv(f"{name}/branch_2/3x3_a", deep, width), width)
    pooled = net.conv(f"{name}/branch_3/1x1", net.pool(f"{name}/branch_3/AvgPool", x, "AvgPool", 1), width, (1, 1))
    # A concat by memory layout keeps the branches in separate partitions. Because x also feeds it directly, they
    # cannot follow x's stream and take slots instead, which is what `max_parallel` needs.
    return net.concat(f"{name}/concat", [x, point, wide, deep, pooled], "PhonyConcat")


def inception() -> Net:
    net = Net("inception", compiled=True)
    x = net.conv("stem/conv_1", net.data("images", [4, 3, 224, 224]), 32, stride=2)
    x = net.pool("stem/MaxPool", net.conv("stem/conv_2", x, 64, stride=2))
    for stage, width in ((3, 64), (4, 192)):
        wide = net.conv(f"enter_{stage}/3x3", x, width, stride=stage - 2)
        x = net.concat(
            f"enter_{stage}/concat", [wide, net.pool(f"enter_{stage}/MaxPool", x, stride=stage - 2)], "PhonyConcat"
        )
        for block in "ab":
            x = _inception_block(net, f"mixed_{stage}{block}", x, width)
    x = net.op("head/ReduceMean", "ReduceMeanD", x, shape=x.shape[:2])
    return net.output(net.op("head/Softmax", "SoftmaxV2", net.dense("head/logits", x, 1000)))


def mixed_shapes() -> Net:
    """A static backbone, a data-dependent selection and a static head."""
    net = Net("mixed_shapes", typical_size=300)
    image, weight = net.data("image", [1, 3, 128, 128]), net.const("weight", [64, 3, 3, 3])
    axis, row = net.const("axis", [], "int32"), net.const("row_size", [], "int32")
    x = net.op("conv", "Conv2D", image, weight, shape=[1, 64, 64, 64], depth=27)
    x = net.pool("pool", net.op("relu", "Relu", x))
    keep = net.op("threshold", "Cast", net.op("score", "ReduceMaxD", x, shape=[32, 32]), dtype="bool")
    found = net.op("where", "Where", keep, shape=[-1, 2], dtype="int64")
    picked = net.op("gather", "GatherNd", x, found, shape=[-1, 8, 8])
    count = net.op("count", "Gather", net.op("shape", "Shape", found, shape=[2], dtype="int32"), axis, shape=[])
    rows = net.op("reshape", "Reshape", picked, net.op("new_shape", "Pack", count, row, shape=[2]), shape=[-1, 64])
    places = net.op("unique", "Unique", found, shape=[-1])
    x = net.op("mean", "ReduceMeanD", net.op("gelu", "Gelu", rows), shape=[1, 64])
    x = net.op("norm", "LayerNorm", x)
    x = net.op("softmax", "SoftmaxV2", net.op("scale", "Muls", x))
    return net.output(net.op("label", "ArgMaxD", x, shape=[1], dtype="int32"), places)


def unet() -> Net:
    """A training-time U-Net: dropout masks come from the AI CPU and batch statistics from other ranks."""
    net = Net("synthetic_unet", compiled=True)
    x, skips = net.data("images", [2, 3, 128, 128]), []
    # The masks are used in the opposite order, which makes one of their events redundant.
    masks = []
    for level in range(2):
        size = net.const(f"up_{level}/dropout/shape", [4], "int32")
        masks.append(net.op(f"up_{level}/dropout/GenMask", "DropOutGenMask", size, shape=[32_768], dtype="uint8"))
    for level, channels in enumerate((32, 64)):
        skips.append(net.conv(f"down_{level}", x, channels))
        x = net.pool(f"down_{level}/MaxPool", skips[-1])
    x = net.conv("bottom", x, 128)
    for level, skip in reversed(list(enumerate(skips))):
        moments = net.op(f"up_{level}/norm/Reduce", "BNTrainingReduce", skip, shape=[2, skip.shape[1]], dtype="float")
        moments = net.op(f"up_{level}/norm/AllReduce", "HcomAllReduce", moments, group="hccl_world_group")
        x = net.op(f"up_{level}/dropout/DoMask", "DropOutDoMask", x, masks[level])
        x = net.op(f"up_{level}/Resize", "ResizeNearestNeighborV2D", x, shape=[*x.shape[:2], *skip.shape[2:]])
        skip = net.op(f"up_{level}/norm/Update", "BNTrainingUpdate", skip, moments)
        x = net.conv(f"up_{level}", net.concat(f"up_{level}/concat", [x, skip]), skip.shape[1])
    return net.output(net.op("Sigmoid", "Sigmoid", net.conv("classes", x, 2, (1, 1))))
