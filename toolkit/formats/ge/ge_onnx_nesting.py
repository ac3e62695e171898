"""Finding the owners of the nested graphs in a ``ge_onnx`` dump, which does not record them."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from operator import itemgetter
from typing import Any, NamedTuple

from toolkit.formats.ge.schema import outline

_BODIES_OF_TYPE = {
    **dict.fromkeys(("PartitionedCall", "StatefulPartitionedCall", "For"), 1),
    **dict.fromkeys(("If", "_If", "StatelessIf", "While", "_While", "StatelessWhile"), 2),
    **dict.fromkeys(("Case", "StatelessCase"), 10**9),
}
_CHOOSES_BY_FIRST_INPUT = ("If", "_If", "StatelessIf", "Case", "StatelessCase")


class _Body(NamedTuple):
    graph: int
    name: str
    arguments: int


@dataclass(eq=False)
class _Caller:
    graph: int
    position: int
    name: str
    room: int
    arguments: int
    bodies: list[str] = field(default_factory=list)

    def take(self, body: _Body) -> bool:
        fits = body.graph != self.graph and len(self.bodies) < self.room
        if fits:
            self.bodies.append(body.name)
        return fits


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


def _link_by_name(bodies: list[_Body], callers: list[_Caller]) -> list[_Body]:
    """GE names a call after its graph, or a branch after its owner. Return the graphs that are left."""
    by_name = {caller.name: caller for caller in callers}
    by_graph_name = {caller.name.rpartition("_PartitionedCall")[0]: caller for caller in callers}

    def link(body: _Body) -> bool:
        named = (by_graph_name.get(body.name), *map(by_name.get, _prefixes(body.name)))
        return any(caller.take(body) for caller in named if caller)

    return [body for body in bodies if not link(body)]


def _link_in_order(bodies: list[_Body], callers: list[_Caller], key: Callable[[Any], int]) -> list[_Body]:
    """Give each graph to the first caller that has room and the same key. Return the graphs that are left."""
    waiting: dict[int, deque[_Caller]] = defaultdict(deque)
    for caller in callers:
        waiting[key(caller)].append(caller)

    def link(body: _Body) -> bool:
        queue = waiting[key(body)]
        while queue and len(queue[0].bodies) == queue[0].room:
            queue.popleft()
        return bool(queue) and queue[0].take(body)

    return [body for body in bodies if not link(body)]


def _link_by_id(bodies: list[_Body], callers: list[_Caller], ops: list[list[Any]]) -> bool:
    """GE numbers all nodes through: a node, then its graphs in turn, then the next node. Tell whether that fits."""
    ids = [sorted(op.id for op in listed) for listed in ops]
    if not all(ids) or len({number for listed in ids for number in listed}) < sum(map(len, ids)):
        return False
    starts: list[tuple[int, _Body | _Caller]] = [(ids[body.graph][0], body) for body in bodies]
    starts += [(ops[caller.graph][caller.position].id, caller) for caller in callers]
    enclosing: list[tuple[float, _Caller]] = []
    for number, item in sorted(starts, key=itemgetter(0)):
        while enclosing and (enclosing[-1][0] <= number or len(enclosing[-1][1].bodies) == enclosing[-1][1].room):
            enclosing.pop()
        if isinstance(item, _Caller):
            siblings = ids[item.graph]
            enclosing.append((siblings[bisect_right(siblings, number)] if number < siblings[-1] else inf, item))
        elif not enclosing or not enclosing[-1][1].take(item):
            for caller in callers:
                caller.bodies.clear()
            return False
    return True


def link_nested_graphs(graphs: Sequence[Any]) -> list[str]:
    """Enter each nested graph in the `subgraph_name` of its owner, and return what a plan should note."""
    if len(graphs) == 1:
        return []
    ops = [list(map(outline.Op.FromString, graph.op)) for graph in graphs]
    callers = [caller for row, listed in enumerate(ops) for caller in _callers(row, listed)]
    bodies = [_Body(row, graphs[row].name, sum(op.type == "Data" for op in ops[row])) for row in range(1, len(graphs))]
    is_certain = _link_by_id(bodies, callers, ops)
    if not is_certain:
        bodies = _link_by_name(bodies, callers)
        bodies = _link_in_order(bodies, callers, lambda either: either.arguments)
        _link_in_order(bodies, callers, lambda _: 0)
    for caller in callers:
        graphs[caller.graph].op[caller.position] += outline.Op(subgraph_name=caller.bodies).SerializeToString()
    if is_certain:
        return []
    return ["This ge_onnx dump does not say which node owns a subgraph. Owners were guessed from names and ports."]
