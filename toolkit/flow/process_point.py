"""GE's ProcessPoint message, which says what a flow node does."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from toolkit.errors import GraphError
from toolkit.formats.ge.attr_values import read_value, write_value
from toolkit.formats.prototext.message_types import declare
from toolkit.graph.source import Attrs

MAX_NAME_BYTES = 128
FUNCTION, GRAPH, INNER, FLOW_GRAPH = TYPES = ("function", "graph", "inner", "flow_graph")
"""In the order of their numbers on the wire."""

_messages = declare(
    "dataflow",
    {
        "FlowEdge": "1 node_name string, 2 index uint32",
        "ProcessFunc": "1 name string, 2 in_index uint32*, 3 out_index uint32*",
        "ProcessPoint": """1 name string, 2 type int32, 3 compile_cfg_file string, 4 funcs ProcessFunc*,
            5 graphs string*, 6 invoke_pps map<string:ProcessPoint>, 7 in_edges FlowEdge*, 8 out_edges FlowEdge*,
            9 attrs map<string:.ge.proto.AttrDef>, 10 is_built_in bool, 11 pp_extend_attrs map<string:string>""",
    },
    imports=["ge.proto"],
)


class Edge(NamedTuple):
    """A port of a flow node."""

    node: str
    port: int


class Function(NamedTuple):
    """A function, and the ports of its process point that it reads and writes."""

    name: str
    inputs: tuple[int, ...] = ()
    outputs: tuple[int, ...] = ()
    stream_input: bool = False
    """Only user code can say so, in its configuration."""


@dataclass(frozen=True)
class ProcessPoint:
    """A function, a compute graph, a nested data-flow graph or a compiled model.

    >>> ProcessPoint("p", GRAPH, graphs=("g",)).to_bytes().hex(" ")
    '0a 01 70 10 01 2a 01 67'
    """

    name: str
    type: str = FUNCTION
    config_file: str = ""
    functions: tuple[Function, ...] = ()
    graphs: tuple[str, ...] = ()
    invokes: Mapping[str, ProcessPoint] = field(default_factory=dict)
    in_edges: tuple[Edge, ...] = ()
    out_edges: tuple[Edge, ...] = ()
    attrs: Attrs = field(default_factory=dict)
    built_in: bool = False
    extend_attrs: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not 0 < len(self.name.encode(errors="replace")) <= MAX_NAME_BYTES:
            raise GraphError(f"A process point needs a name of 1 to {MAX_NAME_BYTES} bytes, not {self.name!r:.200}.")
        if self.type not in TYPES:
            raise GraphError(f"The process point {self.name!r} has the invalid type {self.type!r}.")

    def _message(self) -> Any:
        message = _messages.ProcessPoint(
            name=self.name,
            type=TYPES.index(self.type),
            compile_cfg_file=self.config_file,
            funcs=[{"name": f.name, "in_index": f.inputs, "out_index": f.outputs} for f in self.functions],
            graphs=self.graphs,
            invoke_pps={key: point._message() for key, point in self.invokes.items()},
            in_edges=[{"node_name": node, "index": port} for node, port in self.in_edges],
            out_edges=[{"node_name": node, "index": port} for node, port in self.out_edges],
            is_built_in=self.built_in,
            pp_extend_attrs=self.extend_attrs,
        )
        for name, value in self.attrs.items():
            write_value(message.attrs[name], value, name)
        return message

    def to_bytes(self) -> bytes:
        """Return the binary message. Equal process points give equal bytes."""
        try:
            return bytes(self._message().SerializeToString(deterministic=True))
        except (TypeError, ValueError) as error:
            raise GraphError(f"The process point {self.name!r} cannot be stored: {error}.") from None

    @classmethod
    def from_bytes(cls, raw: bytes) -> ProcessPoint:
        try:
            return cls._from_message(_messages.ProcessPoint.FromString(raw))
        except (DecodeError, UnicodeDecodeError):
            raise GraphError("The process point is corrupt: its bytes are not a ProcessPoint message.") from None

    @classmethod
    def _from_message(cls, message: Any) -> ProcessPoint:
        attrs = {name: read_value(message.attrs[name], name, weights=True) for name in sorted(message.attrs)}
        for name, value in attrs.items():
            if value is None:
                raise GraphError(f"The process point {message.name!r} has no value for its attribute {name!r}.")
        return cls(
            name=message.name,
            type=TYPES[message.type] if 0 <= message.type < len(TYPES) else message.type,
            config_file=message.compile_cfg_file,
            functions=tuple(Function(f.name, tuple(f.in_index), tuple(f.out_index)) for f in message.funcs),
            graphs=tuple(message.graphs),
            invokes={key: cls._from_message(message.invoke_pps[key]) for key in sorted(message.invoke_pps)},
            in_edges=tuple(Edge(edge.node_name, edge.index) for edge in message.in_edges),
            out_edges=tuple(Edge(edge.node_name, edge.index) for edge in message.out_edges),
            attrs=attrs,
            built_in=message.is_built_in,
            extend_attrs=dict(sorted(message.pp_extend_attrs.items())),
        )
