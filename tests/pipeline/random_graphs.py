"""Seeded random graphs and options."""

import toolkit as tk

OPERATORS = [  # weight, type, engine
    (12, "Add", "AIcoreEngine"),
    (2, "Softmax", "VectorEngine"),
    (2, "Unique", "DNN_VM_AICPU"),
    (1, "DropOutGenMask", "DNN_VM_AICPU_ASCEND"),
    (2, "HcomAllReduce", "DNN_HCCL"),
    (2, "Reshape", "DNN_VM_GE_LOCAL"),
    (1, "Identity", "DNN_VM_RTS"),
]
LOCAL = "DNN_VM_GE_LOCAL"


def random_graph(rng, size, *, name="g", unknown=0.0, labels=0.0, constants=0.15, depth=0):
    """A graph in topological order. The rates say how many nodes have an unknown shape, a label or a constant."""

    def add(kind, engine, inputs, is_unknown=False, **fields):
        outputs = [{"shape": [-1 if is_unknown else rng.choice([16, 64]), 32], "dtype": "float16"}] * 2
        label = f"{name}/{rng.choice('abcdef')}{len(nodes)}"
        nodes.append({"name": label, "type": kind, "engine": engine, "inputs": inputs, "outputs": outputs, **fields})
        return label

    nodes, reach = [], rng.choice([3, 8, 100])
    tensors = [add("Data", LOCAL, [], attrs={"_parent_node_index": 0}) for _ in range(rng.randint(1, 2))]
    weights = []
    for _ in range(size):
        # GE's label nodes do not hold back an operator of a subgraph that has no data input.
        count = max(rng.choice([0, 1, 1, 1, 2, 2, 3]), "/" in name)
        inputs = [f"{rng.choice(tensors[-reach:])}:{rng.randint(0, 1)}" for _ in range(count)]
        if rng.random() < constants:
            weights += [add("Const", LOCAL, [])] if not weights or rng.random() < 0.8 else []
            inputs.append(f"{rng.choice(weights[-3:])}:0")
        inputs += [f"^{rng.choice(tensors[-reach:])}"] * (rng.random() < 0.1)
        if depth and rng.random() < 0.1:
            kind, count = rng.choice([("If", 2), ("While", 2), ("PartitionedCall", 1)])
            nested = {"unknown": unknown * rng.randint(0, 1), "labels": labels, "depth": depth - 1}
            bodies = [
                random_graph(rng, rng.randint(1, 8), name=f"{name}/{len(nodes)}_{n}", **nested) for n in range(count)
            ]
            tensors.append(add(kind, LOCAL, [f"{tensors[-1]}:0", *inputs], subgraphs=bodies))
            continue
        _, kind, engine = rng.choices(OPERATORS, [weight for weight, _, _ in OPERATORS])[0]
        attrs = {"fusion": 1} if kind == "HcomAllReduce" else {}
        if engine == "AIcoreEngine":
            attrs["_cube_vector_core_type"] = rng.choice(["AIC", "AIV"])
        if rng.random() < labels:
            key = rng.choice(["_stream_label", "_user_stream_label", "_user_stream_label"])
            # GE refuses many graphs that share one of its own labels with a subgraph.
            scope = name if key == "_stream_label" and "/" in name else ""
            attrs[key] = scope + rng.choice(["p", "q"])
        tensors.append(add(kind, engine, inputs, rng.random() < unknown, attrs=attrs))
    used = {text.lstrip("^").split(":")[0] for node in nodes for text in node["inputs"]}
    ends = [f"^{tensor}" for tensor in tensors[:-1] if tensor not in used]
    add("NetOutput", "DNN_VM_RTS", [f"{tensors[-1]}:0", f"{tensors[-1]}:1", *ends], outputs=[])
    return {"name": name, "nodes": nodes}


def every_third_node_apart(graph, context):
    side = context.allocate_next_stream_id()
    for node in graph.nodes[::3]:
        if context.get_stream_id(node) >= 0:
            context.set_stream_id(node, side)


# Values to draw for every option. A test fails if an option has none.
OPTION_VALUES = {
    "cann": ["8.5", "9.1", "9.2"],
    "prepare": ["auto", "all", "order", "none"],
    "chain_fusion": ["auto", "on", "off"],
    "core_limits": [{}, {"*1": (4, 8)}, {"*": (4, 8), "*1": (2, 4)}],
    "waits": [{}, {"*": None}],  # a real one may close a cycle: see test_waits.py
    "dynamic_multi_stream": [True, True, False],
    "ac_parallel": [True, False],
    "hcom_parallel": [True, False],
    "memory_priority": [False, False, True],
    "multi_stream_mode": [None, None, "cv", "LoadBalance:2", "MainStream:3", "WeightedLoadBalance:2"],
    "max_parallel": [{}, {"AIcoreEngine": 3, "DNN_VM_AICPU": 2}],
    "sync": ["event", "event", "notify"],
    "topo_sort": [None, None, "bfs", "dfs", "rdfs", "stable"],
    "static_min_ops": [4, 4, 1, 8, -1],
    "profiling": [True, False],
    "task_limit": [None, 35, 50],
    "single_stream": [False, False, False, True],
    "mode_profile": [None, "fast.csv", "slow.csv"],
    "labels": [{}, {"*1": "p", "g/*": "q"}, {"g/*": "q", "*1": "p"}, {"*1": None}],
    "stream_passes": [(), (), (every_third_node_apart,)],
    "training": [False, True],
    "oo_level": ["O3", "O1"],
    "tailing_optimization": [False, True],
    "host_scheduling_threshold": [0, 20, 1000],
    "tiling_sink": [False, True],
    "max_parallel_models": [0, 2],
    "engines": [{}, {"*1": "DNN_VM_AICPU"}, {"*1": "AIcoreEngine"}],
    "core_type": ["AiCore", "VectorCore"],
    "exclude_engines": [(), ("AiCpu",)],
    "host_placement": [False, False, False, True],
    "runtime_v2": [True, False],
    "fp_point": [None, "g/a3", "g/b3"],
    "bp_point": [None, "g/a5", "g/b5"],
    "chip": ["Ascend910B", "Ascend310"],
}
_USUAL_OPTIONS = (
    "dynamic_multi_stream ac_parallel hcom_parallel memory_priority multi_stream_mode max_parallel sync topo_sort "
    "static_min_ops profiling task_limit"
)


def random_options(rng):
    choices = OPTION_VALUES | {"multi_stream_mode": [None, None, "cv"]}
    return {name: rng.choice(choices[name]) for name in _USUAL_OPTIONS.split()}


def safe_plan(graph, **options):
    """Plan with these options, less those with which GE refuses this graph's label nodes or races past them."""
    try:
        plan = tk.plan(graph, **options)
    except tk.PlanError as error:
        if "GE adds label nodes" not in str(error) or not options.get("dynamic_multi_stream"):
            raise
        return safe_plan(graph, **options | {"dynamic_multi_stream": False})
    if any(note.kind == "warning" and note.subject == "hcom_parallel" for note in plan.schedule.notes):
        return safe_plan(graph, **options | {"hcom_parallel": False})
    return plan
