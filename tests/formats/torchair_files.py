"""Small graphs as torchair writes them: shapes only on inputs and constants, and the trace in ``_meta``."""

from tests.formats import files
from toolkit.formats.ge.attr_values import write_attrs
from toolkit.formats.ge.schema import DATA_TYPES, ge


class Traced:
    def __init__(self):
        self.graph = ge.GraphDef(name="traced")

    def op(self, name, type, *inputs, traced=None, shape=(), dtype="bf16", **attrs):
        op = self.graph.op.add(name=name, type=type, input=[f"{producer}:0" for producer in inputs])
        write_attrs(op.attr, attrs)
        if type != "NetOutput":
            is_typed = traced is not None or type == "Const"
            output = op.output_desc.add(dtype=DATA_TYPES.index(dtype if is_typed else "float"), layout="ND")
            output.shape.dim[:] = shape
            if traced is not None:
                write_attrs(output.attr, {"_meta": f"Tensor(dtype=torch.bfloat16, shape=torch.Size([{traced}])"})
        return op

    def const(self, name, values):
        self.op(name, "Const", shape=[len(values)], dtype="int64", _readable_value=str(values))

    def write(self, folder, name="dump.txt"):
        is_air = name.endswith(".air")
        content = ge.ModelDef(graph=[self.graph]).SerializeToString() if is_air else files.as_text(self.graph)
        return files.write(folder, name, content)


def linear(batch="s0"):
    """relu(x * x).view(-1, 64) @ w.t(), in which the views have overwritten the notes of `relu` and `w`."""
    traced = Traced()
    traced.op("x", "Data", traced=f"{batch}, 2, 64", shape=[int(batch) if batch.isdigit() else -1, 2, 64], index=0)
    traced.op("w", "Data", traced="64, 4096", shape=[4096, 64], index=1)
    traced.op("square", "Mul", "x", "x")
    traced.op("relu", "Relu", "square", traced=f"2*{batch}, 64")
    traced.const("target", [-1, 64])
    traced.op("flat", "Reshape", "relu", "target")
    traced.const("perm", [1, 0])
    traced.op("turned", "Transpose", "w", "perm", traced="64, 4096")
    traced.op("mm", "MatMul", "flat", "turned", traced=f"2*{batch}, 4096")
    traced.op("out", "NetOutput", "mm")
    return traced
