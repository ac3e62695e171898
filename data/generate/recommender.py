"""A ranking model for one user and any number of candidate items."""

from toolkit.data.generate.net import Net, Value

EMBEDDING = 64


def _mlp(net: Net, name: str, x: Value, widths: tuple[int, ...]) -> Value:
    for layer, width in enumerate(widths):
        x = net.op(f"{name}/dense_{layer}/Relu", "Relu", net.dense(f"{name}/dense_{layer}", x, width))
    return x


def _lookup(net: Net, name: str, ids: Value, rows: int) -> Value:
    table = net.const(f"{name}/table", [rows, EMBEDDING])
    return net.op(f"{name}/GatherV2", "GatherV2", table, ids, shape=[ids.shape[0], EMBEDDING])


def _sparse_feature(net: Net, name: str, sharded: bool) -> Value:
    ids = net.data(f"{name}/ids", [-1], "int64")
    distinct, places = net.multi(f"{name}/Unique", "Unique", [ids], [([-1], "int64"), ([-1], "int32")])
    vectors = _lookup(net, name, distinct, 1_000_000)
    if sharded:
        vectors = net.op(f"{name}/AllToAllV", "HcomAllToAllV", vectors, group="hccl_world_group")
    return net.op(f"{name}/SparseSegmentSum", "SparseSegmentSum", vectors, places)


def _user(net: Net) -> Value:
    """One user per request, so these shapes are static."""
    x = _mlp(net, "user", net.data("user/profile", [1, 512]), (512, 256))
    length = net.data("user/history_length", [1], "int64")
    history = net.data("user/history", [200, 256])
    # Its tiling reads the value of `length`, which makes it dynamic unless the device computes the tiling.
    tiling = {"_dynamic_tiling_depend_op": True, "_tiling_sink_op": True}
    x = net.op("user/attention", "IncreFlashAttention", x, history, length, depth=400, **tiling)
    return _mlp(net, "user/interest", x, (128, EMBEDDING))


def recommender() -> Net:
    net = Net("recommender", typical_size=1024)
    dense = _mlp(net, "numeric", net.data("numeric/values", [-1, 256]), (1024, 512, EMBEDDING))
    sparse = [_sparse_feature(net, name, sharded=name == "item") for name in ("item", "shop", "tags")]
    price = net.op("price/Bucketize", "Bucketize", net.data("price/values", [-1], "float"), dtype="int32")
    features = [dense, *sparse, _lookup(net, "price", price, 100)]
    features.append(net.op("cross/Mul", "Mul", sparse[0], _user(net)))
    shared = _mlp(net, "shared", net.concat("shared/concat", features), (512,))
    scores = []
    for tower in range(3):
        logit = net.dense(f"tower_{tower}/logit", _mlp(net, f"tower_{tower}", shared, (384, 256, 128)), 1)
        scores.append(net.op(f"tower_{tower}/Sigmoid", "Sigmoid", logit))
    score = net.op("rank/ReduceProd", "ReduceProdD", net.concat("rank/concat", scores), shape=[-1])
    passed = net.op("rank/Greater", "Greater", score, net.const("rank/threshold", []), dtype="bool")
    return net.output(score, net.op("rank/Where", "Where", passed, shape=[-1, 1], dtype="int64"))
