"""Custom stream passes: Python functions that move nodes after the built-in assignment, before any event exists."""

from collections.abc import Iterator
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

from toolkit.errors import PlanError, ToolkitError
from toolkit.graph.arrays import Ints, group_by, rows
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.names import NodeNames
from toolkit.pipeline.streams.context import Context
from toolkit.schedule.data import Streams
from toolkit.schedule.rules import StreamRule


class PassNode(NamedTuple):
    name: str
    type: str
    engine: str
    label: str | None


class PassGraph:
    """One model, read-only. Iterating gives its nodes in execution order; ``name in graph`` tests for one."""

    def __init__(self, context: Context, names: NodeNames, model: int, nodes: Ints) -> None:
        self.name = context.graph.graphs.name[model]
        self.dynamic = bool(context.graph.graphs.dynamic[model])
        self._context = context
        self._names = names
        self._nodes = nodes

    def _describe(self, nodes: Ints) -> list[PassNode]:
        columns = self._context.graph.nodes.type, self._context.graph.nodes.engine, self._context.labels.stream
        return list(map(PassNode, self._names.of(nodes), *(column.take(nodes).decode() for column in columns)))

    @cached_property
    def nodes(self) -> tuple[PassNode, ...]:
        return tuple(self._describe(self._nodes))

    @cached_property
    def _ids(self) -> dict[str, int]:
        """A kernel also answers to the names of its members."""
        originals = self._context.graph.attr(ORIGINAL_NAMES)
        kernels = self._nodes[originals.present[self._nodes]].tolist()
        members = {name: kernel for kernel in kernels for name in originals[kernel]}
        return members | dict(zip(self._names.of(self._nodes), self._nodes.tolist(), strict=True))

    def __iter__(self) -> Iterator[PassNode]:
        return iter(self.nodes)

    def __contains__(self, node: PassNode | str) -> bool:
        return getattr(node, "name", node) in self._ids

    def id_of(self, node: PassNode | str) -> int:
        name = node.name if isinstance(node, PassNode) else node
        if name not in self._ids:
            self._names.find(name)
            raise PlanError(
                f"Node {name!r} is not in model {self.name!r}. A stream pass is called once per model: "
                "test with `name in graph`."
            )
        return self._ids[name]

    def producers(self, node: PassNode | str) -> list[PassNode]:
        return self._describe(self._context.graph.incoming.of(self.id_of(node)))

    def consumers(self, node: PassNode | str) -> list[PassNode]:
        return self._describe(self._context.graph.outgoing.of(self.id_of(node)))


class StreamPassContext:
    """GE's class of this name, with its methods in snake case. A node is given as itself or by name."""

    def __init__(self, graph: PassGraph, streams: Streams, model: int) -> None:
        self._graph = graph
        self._streams = streams
        self._model = model

    def get_curr_max_stream_id(self) -> int:
        return int(self._streams.count[self._model]) - 1

    def allocate_next_stream_id(self) -> int:
        self._streams.count[self._model] += 1
        return self.get_curr_max_stream_id()

    def get_stream_id(self, node: PassNode | str) -> int:
        """Return the node's stream, or -1 if it has none."""
        return int(self._streams.of_node[self._graph.id_of(node)])

    def set_stream_id(self, node: PassNode | str, stream: int) -> None:
        row = self._graph.id_of(node)
        highest = self.get_curr_max_stream_id()
        if not isinstance(stream, Integral) or not 0 <= int(stream) <= highest:
            raise PlanError(
                f"`stream_passes`: node {getattr(node, 'name', node)!r} cannot move to stream {stream!r}. "
                f"Ids run from 0 to {highest}; allocate_next_stream_id() makes a new one."
            )
        if self._streams.of_node[row] != stream:
            self._streams.of_node[row] = stream
            self._streams.why.set(row, StreamRule.CUSTOM_PASS)


def run_passes(context: Context, streams: Streams, nodes: Ints) -> None:
    """Call each pass once per model that these nodes belong to."""
    names = NodeNames(context.graph)
    by_model = group_by(context.model, len(streams.count), nodes)
    for model in rows(by_model.sizes > 0).tolist():
        graph = PassGraph(context, names, model, by_model.of(model))
        pass_context = StreamPassContext(graph, streams, model)
        for stream_pass in context.options.stream_passes:
            failure = f"`stream_passes`: {getattr(stream_pass, '__name__', stream_pass)} failed on model {graph.name!r}"
            try:
                status = stream_pass(graph, pass_context)
            except ToolkitError:
                raise
            except Exception as error:
                raise PlanError(f"{failure}: {type(error).__name__}: {error}") from error
            if status is False:
                raise PlanError(f"{failure}: it returned False.")
