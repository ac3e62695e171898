"""Finding the owners of the nested graphs in a ``ge_onnx`` dump, which does not record them."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolkit.formats.schema import outline

_BODIES_OF_TYPE = {
    **dict.fromkeys(("PartitionedCall", "StatefulPartitionedCall", "For"), 1),
    **dict.fromkeys(("If", "_If", "StatelessIf", "While", "_While", "StatelessWhile"), 2),
    **dict.fromkeys(("Case", "StatelessCase"), 10**9),
}
_CHOOSES_BY_FIRST_INPUT = ("If", "_If", "StatelessIf", "Case", "StatelessCase")


@dataclass(eq=False)
class _Caller:
    graph: int
    position: int
    name: str
    room: int
    arguments: int
    bodies: list[str] = field(default_factory=list)


def _callers(graph: int, ops: Sequence[Any]) -> Iterator[_Caller]:
    for position, op in enumerate(ops):
        if op.type in _BODIES_OF_TYPE:
            inputs = sum(not entry.endswith(":-1") for entry in op.input if entry)
            yield _Caller(
                graph, position, op.name, _BODIES_OF_TYPE[op.type], inputs - (op.type in _CHOOSES_BY_FIRST_INPUT)
            )


def _prefixes(name: str) -> Iterator[str]:
    """Yield the name, then ever shorter starts of it that end at a separator."""
    yield name
    yield from (name[:cut] for cut in range(min(len(name), 1000) - 1, 0, -1) if name[cut] in "_/")


def link_nested_graphs(graphs: Sequence[Any]) -> list[str]:
    """Enter each nested graph in the `subgraph_name` of its likely owner, and return what a plan should note.

    GE names a call after its graph, or a branch after its owner. Failing that, the first caller with room and as many
    arguments as the graph has Data nodes is taken.
    """
    if len(graphs) == 1:
        return []
    ops = [list(map(outline.Op.FromString, graph.op)) for graph in graphs]
    callers = [caller for row, listed in enumerate(ops) for caller in _callers(row, listed)]
    by_name = {caller.name: caller for caller in callers}
    by_graph_name = {caller.name.rpartition("_PartitionedCall")[0]: caller for caller in callers}
    unnamed = []
    for row in range(1, len(graphs)):
        name = graphs[row].name
        named = (by_graph_name.get(name), *map(by_name.get, _prefixes(name)))
        owner = next(
            (found for found in named if found and found.graph != row and len(found.bodies) < found.room), None
        )
        if owner:
            owner.bodies.append(name)
        else:
            unnamed.append(row)
    waiting: dict[int, deque[_Caller]] = defaultdict(deque)
    for caller in callers:
        if len(caller.bodies) < caller.room:
            waiting[caller.arguments].append(caller)
    for row in unnamed:
        queue = waiting[sum(op.type == "Data" for op in ops[row])]
        if queue and queue[0].graph != row:
            queue[0].bodies.append(graphs[row].name)
            if len(queue[0].bodies) == queue[0].room:
                queue.popleft()
    for caller in callers:
        graphs[caller.graph].op[caller.position] += outline.Op(subgraph_name=caller.bodies).SerializeToString()
    return ["A ge_onnx dump does not say which node owns a nested graph. Owners were guessed from names and ports."]
