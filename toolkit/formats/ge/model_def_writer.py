"""Building a ModelDef from a graph that did not come from one."""

from typing import Any

from toolkit.formats import graph_json
from toolkit.formats.ge.attr_values import write_attrs, write_tensor, write_value
from toolkit.formats.ge.model_ops import MEMBERS
from toolkit.formats.ge.schema import ge
from toolkit.graph import attributes
from toolkit.graph.arrays import NONE
from toolkit.graph.builder import recorded_engine
from toolkit.graph.data import UNSET, GraphData
from toolkit.graph.edges import CONTROL
from toolkit.graph.engines import ENGINES
from toolkit.graph.tensors import Tensor

_UNDESCRIBED = Tensor((), "float", "ND")


def _add_descriptor(descriptors: Any, tensor: Tensor | None, attrs: Any) -> None:
    descriptor = descriptors.add()
    tensor = tensor or _UNDESCRIBED
    write_attrs(descriptor.attr, tensor.origin_attrs(attrs or {}))
    write_tensor(descriptor, tensor._replace(format=tensor.format or "ND"))


def _engine_attrs(engine: str) -> dict[str, str]:
    libs = ENGINES[engine].kernel_libs if engine in ENGINES else ()
    return {"_lxfusion_engine_name": engine, "_ge_attr_op_kernel_lib_name": libs[0] if libs else ""}


class _Writer:
    def __init__(self, graph: GraphData) -> None:
        self.graph = graph
        self.link_place, self.links_matter = graph_json.link_orders(graph)

    def add_edges(self, op: Any, node: int, input_attrs: Any) -> list[int]:
        """Write the inputs and their descriptors, and return the link order."""
        graph = self.graph
        count = int(self.graph.nodes.input_count[node])
        inputs = [""] * count
        links = [NONE] * count
        tensors = [None] * count
        for edge in graph.incoming.edges_of(node).tolist():
            src, port, _, slot = (int(column[edge]) for column in graph.edges)
            entry = f"{graph.nodes.name[src]}:{port}"
            link = int(self.link_place[edge])
            if port == CONTROL:
                inputs.append(entry)
                links.append(link)
            else:
                inputs[slot] = entry
                links[slot] = link
                tensors[slot] = graph.edge_tensors[edge]
        op.input.extend(inputs)
        for port, tensor in enumerate(tensors):
            _add_descriptor(op.input_desc, tensor, input_attrs.get(port))
        return links

    def add_op(self, op: Any, node: int) -> None:
        graph = self.graph
        nodes = self.graph.nodes
        details = self.graph.details(node)
        op.name = nodes.name[node]
        op.type = nodes.type[node]
        op.id = node
        op.has_out_attr = True
        op.stream_id = 0 if nodes.stream[node] == UNSET else int(nodes.stream[node])
        links = self.add_edges(op, node, details.input_attrs)
        # GE makes a port for each descriptor, so every port in use needs one.
        outputs = graph.outputs(node)
        ports = int(graph.edges.port[graph.outgoing.edges_of(node)].max(initial=NONE)) + 1
        for port, tensor in enumerate(outputs + [None] * (ports - len(outputs))):
            _add_descriptor(op.output_desc, tensor, details.output_attrs.get(port))
        attrs = {name: value for name, value in details.attrs.items() if name not in (attributes.LINK_ORDER, MEMBERS)}
        if nodes.engine[node] and nodes.engine[node] != recorded_engine(attrs):
            attrs |= _engine_attrs(nodes.engine[node])
        write_attrs(op.attr, attrs | ({attributes.LINK_ORDER: links} if self.links_matter and links else {}))
        op.subgraph_name.extend(graph.graphs.name[row] for row in graph.subgraphs.of(node))

    def add_graph(self, message: Any, row: int) -> None:
        graphs = self.graph.graphs
        message.name = graphs.name[row]
        write_attrs(message.attr, {**graphs.attrs[row], attributes.UNKNOWN_FLAG: bool(graphs.dynamic[row])})
        for node in self.graph.members.of(row).tolist():
            op = message.op.add()
            try:
                self.add_op(op, node)
            except ValueError as error:
                raise ValueError(f"node {op.name!r}: {error}") from None
            if op.type == "Data":
                message.input.append(f"{op.name}:0")


def to_model_def(graph: GraphData) -> Any:
    """Return the ModelDef of a graph. Raise ValueError if GE has no type for one of its attributes."""
    model = ge.ModelDef(name=graph.name)
    writer = _Writer(graph)
    write_attrs(model.attr, graph.source.model_attrs)
    streams = int(graph.nodes.stream.max(initial=UNSET)) + 1
    if streams > 0 and not graph.source.model_attrs.get("stream_num"):
        write_value(model.attr["stream_num"], streams)
    for row in range(len(graph.graphs.name)):
        writer.add_graph(model.graph.add(), row)
    return model
