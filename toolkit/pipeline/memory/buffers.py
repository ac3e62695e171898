"""The buffers of a plan: each workspace, and each output together with its aliases.

In GE: GraphUtils::GetRefMapping, and BlockMemAssigner::InitReuseFlag.
"""

from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    arange,
    chain_ends,
    filled,
    first_by,
    ints,
    last_by,
    lookup,
    mask_of,
    offsets,
    positions_in,
    rows,
    sort_order,
    spans,
)
from toolkit.graph.attributes import PARENT_INDEX
from toolkit.graph.engines import AICPU_ENGINES
from toolkit.graph.tensors import Tensor
from toolkit.jit import inner_kernel, kernel
from toolkit.pipeline.intake import is_assigned
from toolkit.pipeline.memory.file_facts import MOST_BYTES, Mark, facts_of
from toolkit.schedule.data import Schedule

ALIGNMENT = 512
CLEANERS = frozenset({"MemSet", "AtomicAddrClean"})
_PADDING = 32
_OUTSIDE = optypes.CONST | {"Variable", "VariableV2", "FileConstant", "ConstPlaceHolder"}
_NEVER_SHARED = optypes.GET_NEXT | {"QueueData", "DropOutGenMask"}
_ALIASES = ("Reshape", "Merge", "RefMerge")
# A build marks these itself, so they are assumed only in a graph from before one.
_ASSUMED_ALIASES = ("Squeeze", "Unsqueeze", "ExpandDims", "FlattenV2", "Assign", "Apply")


class Kind(IntEnum):
    """Only a shared buffer takes turns at an address with others."""

    SHARED = 0
    RESERVED = auto()
    """Its operator forbids reuse."""
    ATOMIC = auto()
    """A cleaner node zeroes it in advance."""
    OUTPUT = auto()
    INPUT = auto()


class Uses(NamedTuple):
    """One row per port through which a node reads or writes a buffer."""

    buffer: Ints
    node: Ints
    port: Ints


class Buffers(NamedTuple):
    """One row per buffer, by maker, with its outputs before its workspaces. Constants and variables have none."""

    maker: Ints
    port: Ints
    """The maker's output port, or the number of its workspace."""
    is_workspace: Bools
    bytes: Array
    """Rounded up to ALIGNMENT."""
    kind: Ints
    is_model_output: Bools
    is_atomic: Bools
    low: Array
    high: Array
    """With `low`, the addresses that the file records, or NONE. The prediction never reads them."""
    reads: Uses
    writes: Uses
    """The makers of its aliases and parts too."""
    parts: Uses
    """The writes that start a part of it."""
    unsized: Ints
    """The nodes with an output whose size the graph does not tell."""

    @property
    def is_shared(self) -> Bools:
        return self.kind == Kind.SHARED


def aligned(size: Array, unit: int = ALIGNMENT) -> Array:
    return -(-size // unit) * unit


@inner_kernel
def _leader(leader: Ints, item: int) -> int:
    while leader[item] != item:
        leader[item] = leader[leader[item]]
        item = leader[item]
    return item


@kernel
def _join(leader: Ints, hosts: Ints, guests: Ints) -> None:
    for pair in range(len(hosts)):
        host = _leader(leader, hosts[pair])
        leader[_leader(leader, guests[pair])] = host


def known_bytes(tensor: Tensor) -> int:
    """Return the most bytes that a tensor can hold, or NONE."""
    elements = tensor.upper_bound
    return NONE if elements is None else min(tensor._replace(shape=(elements,)).bytes, MOST_BYTES)


class _Ports:
    """One row per output of the plan's nodes, also for one that is read but has no descriptor."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.graph = graph = schedule.graph
        self.facts = facts_of(graph.source)
        self.data = graph.edges.take(~graph.edges.is_control)
        count = np.maximum(graph.nodes.output_count, last_by(self.data.src, self.data.port, len(graph)) + 1)
        self.start = offsets(count)
        self.node = np.repeat(arange(len(graph)), count)
        self.port = ints(arange(len(self.node)) - self.start[self.node])
        # Fusion and new input shapes make the file's sizes void.
        self.is_as_written = schedule.preparation is None and not graph.source.load_arguments
        self.told = self.facts.of_outputs(graph.nodes.origin[self.node], self.port)
        self.is_model_graph = schedule.model == graph.nodes.graph
        self.is_net_output = graph.nodes.type.equals(optypes.NET_OUTPUT)

    def marked(self, mark: Mark) -> Bools:
        return self.facts.marked(self.graph.nodes.origin, mark)

    def feeding(self, nodes: Array, slots: Array) -> Ints:
        """Return the output that each of these inputs reads, or NONE."""
        edges = self.graph.edges
        return lookup(self.start[edges.src] + edges.port, self.graph.edges_into(nodes, slots))

    def sizes(self) -> Array:
        """Return each output's bytes with padding, or NONE. In GE: TensorUtils::GetTensorMemorySizeInBytes."""
        graph = self.graph
        plain = graph.tensors_at(self.node, self.port).map(known_bytes, NONE, np.int64)
        is_padded = (plain != NONE) & ~graph.nodes.engine.isin(AICPU_ENGINES)[self.node]
        size = np.where(is_padded, aligned(plain, _PADDING) + _PADDING, plain)
        return np.where(self.is_as_written & (self.told.bytes > 0), self.told.bytes, size)

    def aliased(self) -> Ints:
        """Return, per output, the output whose memory it takes over an input of its node, or NONE."""
        graph = self.graph
        is_built = is_assigned(self.schedule.input)
        is_view = graph.nodes.type.where(
            lambda name: name in _ALIASES or (not is_built and name.startswith(_ASSUMED_ALIASES))
        )
        slot = np.where(is_view[self.node] & (self.port == 0), 0, NONE)
        slot[(self.marked(Mark.SPLITS_INPUT) | self.marked(Mark.JOINS_INPUTS))[self.node]] = 0
        is_reference = graph.flag("reference")
        slot = np.where((is_reference & ~self.marked(Mark.NAMES_PORTS))[self.node], self.port, slot)
        by_name = (is_reference[self.node] | (not is_built)) & (self.told.namesake_input != NONE)
        slot = np.where(by_name, self.told.namesake_input, slot)
        slot = np.where(self.told.reused_input != NONE, self.told.reused_input, slot)

        reader = self.node.copy()
        passed = (graph.nodes.type.isin(optypes.DATA) & graph.has(PARENT_INDEX) & ~self.is_model_graph)[self.node]
        reader[passed] = graph.graphs.parent[graph.nodes.graph[self.node[passed]]]
        slot[passed] = graph.number(PARENT_INDEX)[self.node[passed]]
        return self.feeding(reader, slot)

    def results(self) -> tuple[Ints, Ints]:
        """Return each result of a subgraph, and the output of the subgraph's owner that it becomes."""
        graph = self.graph
        edges = self.data.take((self.is_net_output & ~self.is_model_graph)[self.data.dst])
        body = graph.nodes.graph[edges.dst]
        owner = graph.graphs.parent[body]
        first_body = first_by(graph.graphs.parent[1:], arange(len(graph.graphs.name))[1:], len(graph))
        is_condition = graph.nodes.type.isin(optypes.WHILE)[owner] & (body == first_body[owner])
        passed = ~is_condition & (edges.slot < np.diff(self.start)[owner])
        return (self.start[edges.src] + edges.port)[passed], (self.start[owner] + edges.slot)[passed]

    def leaders(self) -> tuple[Ints, Bools]:
        """Return the output that starts the buffer of each output, and which outputs are aliases."""
        aliased = self.aliased()
        is_alias = aliased != NONE
        parts = self.data.take(self.marked(Mark.JOINS_INPUTS)[self.data.dst] & (self.data.slot > 0))
        results, owners = self.results()
        hosts = np.concatenate([aliased[is_alias], self.feeding(parts.dst, filled(len(parts.dst), 0)), results])
        guests = np.concatenate([rows(is_alias), self.start[parts.src] + parts.port, owners])
        leader = arange(len(self.node))
        _join(leader, ints(hosts[hosts != NONE]), ints(guests[hosts != NONE]))
        is_alias[owners] = True
        return chain_ends(leader), is_alias

    def reads(self) -> tuple[Ints, Ints, Ints]:
        """Return the output, node and input port of each read. A loop holds its inputs to the end of its body."""
        graph = self.graph
        data = self.data
        body_end = last_by(graph.graphs.parent[1:], graph.first_of_type(optypes.NET_OUTPUT)[1:], len(graph))
        is_loop = graph.nodes.type.isin(optypes.WHILE) & (body_end != NONE)
        return self.start[data.src] + data.port, np.where(is_loop[data.dst], body_end[data.dst], data.dst), data.slot


class _Rows(NamedTuple):
    """The columns of `Buffers` that outputs and workspaces both have."""

    maker: Ints
    port: Ints
    is_workspace: Bools
    bytes: Array
    kind: Ints
    is_model_output: Bools
    is_atomic: Bools
    low: Array
    high: Array


def _largest_by(keys: Ints, values: Array) -> Array:
    largest = np.full(len(keys), NONE, np.int64)
    np.maximum.at(largest, keys, values)
    return largest


def _of_outputs(ports: _Ports, leader: Ints) -> tuple[_Rows, Bools]:
    """Return a row per output, which counts only if it is a leader, and which of them are in the feature map."""
    kind_of = ports.graph.nodes.type
    node = ports.node
    told = ports.told
    size = ports.sizes()
    is_ignored = (ports.is_net_output | ports.schedule.is_dynamic)[node]
    is_outside = (kind_of.isin(_OUTSIDE) | ports.marked(Mark.VARIABLE))[node] | (told.is_variable > 0)
    is_counted = (leader == arange(len(node))) & ~is_ignored & ~mask_of(leader[is_outside], len(node))

    results = ports.data.take((ports.is_net_output & ports.is_model_graph)[ports.data.dst])
    is_result = mask_of(leader[ports.start[results.src] + results.port], len(node))
    kind = filled(len(node), Kind.SHARED)
    kind[leader[(kind_of.isin(_NEVER_SHARED) | ports.marked(Mark.NO_REUSE))[node]]] = Kind.RESERVED
    is_atomic = mask_of(leader[told.is_atomic > 0], len(node))
    kind[is_atomic] = Kind.ATOMIC
    kind[is_result] = Kind.OUTPUT
    kind[leader[(kind_of.isin(optypes.DATA) & ports.is_model_graph)[node]]] = Kind.INPUT

    is_placed = (told.offset != NONE) & ~is_ignored
    high = _largest_by(leader, np.where(is_placed, told.offset + size.clip(0), NONE))
    low = MOST_BYTES - _largest_by(leader, np.where(is_placed, MOST_BYTES - told.offset, NONE))
    largest = _largest_by(leader, np.where(is_ignored, NONE, size))
    is_workspace = np.zeros(len(node), np.bool_)
    low[high == NONE] = NONE
    return _Rows(node, ports.port, is_workspace, largest, kind, is_result, is_atomic, low, high), is_counted


def _of_workspaces(ports: _Ports) -> _Rows:
    """The workspaces of a cleaner name what it clears, and are not its own."""
    graph = ports.graph
    origin = graph.nodes.origin
    start = ports.facts.workspace_start
    count = lookup(np.diff(start), origin, 0)
    count[graph.nodes.type.isin(CLEANERS) | ports.schedule.is_dynamic] = 0
    maker = np.repeat(arange(len(graph)), count)
    row = spans(start[origin], count)
    size, offset, is_kept, is_atomic = (column[row] for column in ports.facts.workspaces)
    kind = np.select([is_atomic > 0, is_kept > 0], [Kind.ATOMIC, Kind.RESERVED], Kind.SHARED)
    high = np.where(offset == NONE, NONE, offset + size)
    every = np.ones(len(row), np.bool_)
    return _Rows(maker, ints(row - start[origin[maker]]), every, size, ints(kind), ~every, is_atomic > 0, offset, high)


def _uses(buffer: Array, node: Array, port: Array) -> Uses:
    kept = buffer != NONE
    return Uses(ints(buffer[kept]), ints(node[kept]), ints(port[kept]))


def find_buffers(schedule: Schedule) -> Buffers:
    ports = _Ports(schedule)
    leader, is_alias = ports.leaders()
    outputs, is_counted = _of_outputs(ports, leader)
    workspaces = _of_workspaces(ports)
    both = _Rows(*(np.concatenate(column) for column in zip(outputs, workspaces, strict=True)))
    kept = rows(np.concatenate([is_counted, workspaces.is_workspace]) & (both.bytes > 0))
    kept = kept[sort_order(both.maker[kept])]
    buffer = positions_in(kept, len(both.maker))
    buffer[: len(leader)] = buffer[leader]

    read, reader, slot = ports.reads()
    is_part = np.zeros(len(buffer), np.bool_)
    is_part[: len(leader)] = ~is_alias & (leader != arange(len(leader)))
    is_written = ~ports.is_net_output[both.maker]
    columns = _Rows._make(column[kept] for column in both)
    return Buffers(
        *columns._replace(bytes=aligned(columns.bytes)),
        reads=_uses(buffer[read], reader, slot),
        writes=_uses(buffer[is_written], both.maker[is_written], both.port[is_written]),
        parts=_uses(buffer[is_part], both.maker[is_part], both.port[is_part]),
        unsized=np.unique(outputs.maker[is_counted & (outputs.bytes == NONE)]),
    )


def buffers_of(schedule: Schedule) -> Buffers:
    return schedule.derived(find_buffers)
