"""The depth and enqueue policy of each queue.

A queue belongs to an output, and all consumers of that output share it. GE first spreads settings over ports
(`DataFlowAttrUtils::SupplementFlowAttr`), and then reads each output (`ModelRelationBuilder::CreateQueueDef`).
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from toolkit.errors import GraphError
from toolkit.flow import vocabulary as names
from toolkit.flow.checks import at, flag, whole
from toolkit.graph.data import GraphData
from toolkit.graph.source import Attrs, NodeDetails
from toolkit.notes import Note

FIFO = "FIFO"
OVERWRITE = "OVERWRITE"


class Queue(NamedTuple):
    depth: int = 128
    policy: str = FIFO


class Settings(NamedTuple):
    """What a graph, a node or a port says about queues. None is an attribute that it does not have."""

    switch: bool | None = None
    depth: int | None = None
    policy: str | None = None

    def over(self, default: Queue) -> Queue:
        if self.depth is None and self.policy is None:
            return default
        return Queue(self.depth or default.depth, self.policy or default.policy)

    def attrs(self) -> Attrs:
        pairs = zip((names.QUEUE, names.QUEUE_DEPTH, names.QUEUE_POLICY), self, strict=True)
        return {name: value for name, value in pairs if value is not None}


class Port(NamedTuple):
    node: int
    number: int


_UNSET = Settings()
_DEFAULT = Queue()


def read_settings(attrs: Attrs) -> Settings:
    switch = attrs.get(names.QUEUE)
    if switch is not None:
        switch = flag(names.QUEUE, switch)
    depth = attrs.get(names.QUEUE_DEPTH)
    if depth is not None:
        depth = whole(names.QUEUE_DEPTH, depth, 1)
    policy = attrs.get(names.QUEUE_POLICY)
    if policy not in (None, FIFO, OVERWRITE):
        raise GraphError(f"{names.QUEUE_POLICY} must be {FIFO} or {OVERWRITE}, not {policy!r:.60}.")
    return Settings(switch, depth, policy)


class Queues:
    """The queues of one data-flow graph. `details` holds its nodes, in list order."""

    def __init__(self, graph: GraphData, attrs: Attrs, details: Mapping[int, NodeDetails]) -> None:
        self._graph = graph
        self._details = details
        self._of_graph = read_settings(attrs)
        self._of_node: dict[int, Settings] = {}
        self._of_input: dict[Port, Settings] = {}
        self._of_output: dict[Port, Settings] = {}
        self.producer = dict(self._connections())
        """By connected input, the output that feeds it."""
        self._overwrites_by_default: list[Port] = []
        for node in details:
            self._read_node(node)
        self._spread_along_edges()

    def _connections(self) -> Iterator[tuple[Port, Port]]:
        """Yield each connected input with the output that feeds it, by node and then by port."""
        edges = self._graph.edges
        for node in self._details:
            for edge in self._graph.incoming.edges_of(node).tolist():
                if edges.port[edge] >= 0:
                    yield Port(node, int(edges.slot[edge])), Port(int(edges.src[edge]), int(edges.port[edge]))

    def _place(self, side: str, port: Port) -> str:
        return f"{side} {port.number} of node {self._graph.nodes.name[port.node]!r}"

    def _read_node(self, node: int) -> None:
        details = self._details[node]
        place = f"node {self._graph.nodes.name[node]!r}"
        with at(place):
            self._of_node[node] = read_settings(details.attrs) if names.QUEUE in details.attrs else _UNSET
        sides = (("input", details.input_attrs, self._of_input), ("output", details.output_attrs, self._of_output))
        for side, tensors, of_port in sides:
            for number, attrs in tensors.items():
                with at(f"{place}, {side} {number}"):
                    of_port[Port(node, number)] = read_settings(attrs)

    def _settings(self, of_port: Mapping[Port, Settings], port: Port) -> Settings:
        """A node's settings go to each of its ports whose switch is not on."""
        own = of_port.get(port, _UNSET)
        of_node = self._of_node[port.node]
        if own.switch or not of_node.switch:
            return own
        return Settings(True, of_node.depth or own.depth, of_node.policy or own.policy)

    def _spread_along_edges(self) -> None:
        """An output without settings takes those of its first consumer that has some."""
        default = self._of_graph.over(_DEFAULT)
        for consumer, producer in self.producer.items():
            of_node = self._of_node[consumer.node]
            if of_node.switch:
                # GE never resets this default, so one node's values fill the gaps of all later nodes.
                default = of_node.over(default)
            asked = self._settings(self._of_input, consumer)
            offered = self._settings(self._of_output, producer)
            if {asked.switch, offered.switch} == {True, False}:
                raise GraphError(
                    f"{names.QUEUE} is {asked.switch} on {self._place('input', consumer)}, but {offered.switch} on "
                    f"{self._place('output', producer)}. GE needs the same value at both ends of an edge."
                )
            if asked.switch and not offered.switch:
                queue = asked.over(default)
                self._of_output[producer] = Settings(True, queue.depth, queue.policy)
                if queue.policy == OVERWRITE and OVERWRITE not in (asked.policy, of_node.policy, self._of_graph.policy):
                    self._overwrites_by_default.append(consumer)

    def of_output(self, node: int, number: int) -> Queue:
        """The first of port, node and graph that has the switch decides alone, even if the switch is false."""
        of_port = self._settings(self._of_output, Port(node, number))
        for settings in (of_port, self._of_node[node], self._of_graph):
            if settings.switch is not None:
                return settings.over(_DEFAULT)
        return _DEFAULT

    def of_input(self, node: int, number: int) -> Queue:
        return self.of_output(*self.producer[Port(node, number)])

    def notes(self) -> Iterator[Note]:
        """Point out each queue that is not what its settings suggest."""
        name = self._graph.nodes.name
        for node, details in self._details.items():
            for attr in (names.QUEUE_DEPTH, names.QUEUE_POLICY):
                if attr in details.attrs and names.QUEUE not in details.attrs:
                    message = f"GE ignores {attr} on this node, because {names.QUEUE} is not set on it."
                    yield Note("no effect", name[node], message)
        for consumer, producer in self.producer.items():
            asked = self._settings(self._of_input, consumer)
            queue = self.of_output(*producer)
            if asked.switch and asked.over(queue) != queue:
                message = (
                    f"The queue into input {consumer.number} has depth {queue.depth} and policy {queue.policy}, which "
                    f"is not what this node sets. The queue belongs to {self._place('output', producer)}, and GE "
                    "takes the settings of that output, or else of its first consumer that has some."
                )
                yield Note("no effect", name[consumer.node], message)
        for consumer in self._overwrites_by_default:
            message = (
                f"The queue into input {consumer.number} overwrites data when it is full. This node sets no policy, "
                f"so GE reuses {OVERWRITE} from an earlier node. Set the policy {FIFO} on this node to lose no data."
            )
            yield Note("warning", name[consumer.node], message)
