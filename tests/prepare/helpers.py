"""Small models with shapes, and what became of their nodes."""

import toolkit as tk

IMAGE = [1, 32, 8, 8]
_RANKS = {"w": [32, 32, 1, 1], "v": [32]}


def model_dict(text, shape=IMAGE, dtype="float16", name="g", **fields):
    """Graph JSON for lines such as "a=Relu(x, ^b)", separated by semicolons.

    A name that no line defines is a constant if it starts with w (a filter) or v (a vector), and else an input.
    """
    nodes = {}

    def add(node_name, kind, inputs=(), sizes=shape):
        outputs = [] if kind == "NetOutput" else [{"shape": sizes, "dtype": dtype}]
        nodes[node_name] = {"name": node_name, "type": kind, "inputs": list(inputs), "outputs": outputs}

    for line in filter(None, map(str.strip, text.split(";"))):
        node_name, kind, arguments = line.replace("=", "(").removesuffix(")").split("(")
        inputs = [each.strip() for each in arguments.split(",") if each.strip()]
        for producer in (each.lstrip("^").split(":")[0] for each in inputs):
            if producer not in nodes:
                add(producer, "Const" if producer[0] in _RANKS else "Data", sizes=_RANKS.get(producer[0], shape))
        add(node_name, kind, inputs)
    for node_name, changes in fields.items():
        nodes[node_name].update(changes)
    return {"name": name, "nodes": list(nodes.values())}


def model(text, **fields):
    return tk.Graph.from_dict(model_dict(text, **fields))


def prepared(text, options=None, **fields):
    return tk.plan(model(text, **fields), **{"prepare": "all", "chip": "Ascend310P3"} | (options or {}))


def shaped(*sizes, dtype="float16"):
    return {"outputs": [{"shape": list(sizes), "dtype": dtype}]}


def kernels(plan):
    """The members of each operator, joined by +, or the type of one that GE inserts; sorted."""
    nodes = plan.nodes[~plan.nodes["type"].isin(["Data", "Const", "NetOutput"])]
    return sorted("+".join(members) or kind for members, kind in zip(nodes["members"], nodes["type"], strict=True))


def own_kernels(plan):
    return [kernel for kernel in kernels(plan) if kernel not in ("TransData", "Cast")]


def rules(plan):
    return plan.rewrites.set_index("name")["rule"].to_dict()


def inputs_of(plan, name):
    graph = plan.schedule.graph
    node = plan.schedule.names.find(name)
    data = graph.nodes.name.take(graph.data_producers(node)).decode().tolist()
    return data + sorted("^" + each for each in graph.nodes.name.take(graph.control_producers(node)).decode())


def towers(count=3, depth=3, weight="w"):
    """Towers of convolutions with an output each, so that each ends in conversions that the NetOutput reads."""
    lines = []
    for tower in range(count):
        previous = "x"
        for layer in range(depth):
            lines += [f"c{tower}{layer}=Conv2D({previous}, {weight})", f"r{tower}{layer}=Relu(c{tower}{layer})"]
            previous = f"r{tower}{layer}"
    ends = ", ".join(f"r{tower}{depth - 1}" for tower in range(count))
    return model(";".join([*lines, f"out=NetOutput({ends})"]), dtype="float")


_KINDS = (
    "Relu Relu Add Add Mul Sigmoid Cast Conv2D Conv2D MatMul BNInferenceD Identity Identity Reshape Shape Transpose"
)
_ARITY = {"Add": 2, "Mul": 2, "Conv2D": 2, "MatMul": 2, "BNInferenceD": 2, "Reshape": 2}


def random_model(rng, count=30):
    """Operators that every rewrite acts on, with control edges and constants all over."""
    names = ["x", "w0", "v0"]
    lines = ["first=Softmax(x, w0, v0)"]
    for number in range(count):
        kind = rng.choice([*_KINDS.split(), "Softmax", "Const"])
        inputs = [] if kind == "Const" else [rng.choice(names[-3:])]
        if kind in _ARITY:
            inputs.append(rng.choice(["w0", "v0", rng.choice(names), rng.choice(names[-4:])]))
        inputs += [f"^{name}" for name in rng.sample(names, rng.choice([0, 0, 0, 0, 1, 2]))]
        names.append(f"n{number}")
        lines.append(f"n{number}={kind}({', '.join(inputs)})")
    ends = [*rng.sample(names[3:], 3), *(f"^{name}" for name in rng.sample(names[3:], count // 5))]
    return model_dict(";".join([*lines, f"out=NetOutput({', '.join(ends)})"]), dtype=rng.choice(["float", "float16"]))
