"""The stream, core-limit and super-kernel scopes of a plan, and what GE makes of each."""

from collections.abc import Iterator
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from toolkit.analysis.compare.idle_labels import why_without_effect, without_effect
from toolkit.analysis.costs.cores import core_limits
from toolkit.analysis.costs.device import Device
from toolkit.graph import engines
from toolkit.graph.arrays import (
    NONE,
    Array,
    Bools,
    Ints,
    classes,
    filled,
    group_by,
    positions_in,
    rows,
    sort_order,
)
from toolkit.graph.attributes import SUPER_KERNEL_OPTIONS, SUPER_KERNEL_SCOPE, USER_LABEL
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.graph.modules.tree import is_operator
from toolkit.graph.super_kernels import fused_into
from toolkit.schedule.data import Schedule
from toolkit.words import counted

_ALL_REMOVED = "GE removes or folds all its operators, so it has no effect."
_IN_SUPER_KERNEL = (
    "It lies in a super-kernel scope, where streams may run one after the other. The simulation does not model that."
)


class ScopeKind(IntEnum):
    STREAM = 0
    CORE_LIMIT = auto()
    SUPER_KERNEL = auto()


class Scope(NamedTuple):
    name: str
    nodes: Ints
    took_effect: bool = True
    remarks: tuple[str, ...] = ()
    edit: str | None = None


class Scopes(NamedTuple):
    """The scopes of one kind. A node lies in one of them at most."""

    kind: ScopeKind
    scopes: list[Scope]

    def of_node(self, count: int) -> Ints:
        scope_of_node = filled(count)
        for number, scope in enumerate(self.scopes):
            scope_of_node[scope.nodes] = number
        return scope_of_node


def _texts(graph: GraphData, name: str) -> Text:
    column = graph.attr(name)
    return Text.of([value or None if isinstance(value, str) else None for value in column.values]).take(column.codes)


def _grouped(among: Bools, *keys: Array) -> Iterator[Ints]:
    """Yield the nodes with equal keys, in the order of the first of each."""
    nodes = rows(among)
    group, first = classes(*(key[nodes] for key in keys))
    members = group_by(group, len(first))
    return (nodes[members.of(number)] for number in range(len(first)))


def _emptied(schedule: Schedule, attribute: str, remaining: list[Scope]) -> Iterator[Scope]:
    if schedule.preparation is not None:
        written = schedule.preparation.written
        names = _texts(written, attribute).take(rows(is_operator(written)))
        known = {None, *(scope.name for scope in remaining)}
        for name in dict.fromkeys(names.decode().tolist()):
            if name not in known:
                yield Scope(name, filled(0), took_effect=False, remarks=(_ALL_REMOVED,))


def _stream_scopes(schedule: Schedule) -> list[Scope]:
    label = schedule.user_label
    written = _texts(schedule.graph, USER_LABEL)  # the label in force may have GE's own joined to it
    is_idle = without_effect(schedule, label)
    in_super_kernel = schedule.graph.flag(SUPER_KERNEL_SCOPE) & ~schedule.graph.graphs.dynamic[0]
    scopes = []
    for nodes in _grouped(label.present & written.present & is_operator(schedule.graph), written.codes):
        scope = Scope(written[nodes[0]], nodes)
        if len(idle := nodes[is_idle[nodes]]):
            remark = (
                f"It has no effect on {counted(len(idle), 'operator')}, such as {schedule.names.of(idle[:1])[0]!r}: "
                f"{why_without_effect(schedule, int(idle[0]))}."
            )
            scope = scope._replace(took_effect=False, remarks=(remark,))
        elif in_super_kernel[nodes].any():
            scope = scope._replace(remarks=(_IN_SUPER_KERNEL,))
        scopes.append(scope)
    return [*scopes, *_emptied(schedule, USER_LABEL, scopes)]


def _core_limit_scopes(schedule: Schedule, device: Device) -> list[Scope]:
    """The attributes do not say which ``with`` block set them, so equal limits under one label count as one scope."""
    graph = schedule.graph
    cube, vector = core_limits(graph)
    uses_cores = graph.nodes.engine.isin({engines.AICORE, engines.VECTOR})
    is_limited = ((cube != NONE) | (vector != NONE)) & is_operator(graph)
    ranks = (np.unique(limit, return_inverse=True)[1] for limit in (cube, vector))
    scopes = []
    for nodes in _grouped(is_limited, *ranks, schedule.user_label.codes):
        own_cube, own_vector = int(cube[nodes[0]]), max(int(vector[nodes[0]]), 0)
        label = schedule.user_label[nodes[0]]
        scope = Scope(f"({own_cube}, {own_vector})" + (f" on {label}" if label else ""), nodes)
        has = f"{device.chip} has {device.cube} cube and {device.vector} vector cores."
        if own_cube > device.cube or own_vector > device.vector:
            remark = f"It asks for more cores than the chip has, which torchair's manual forbids. {has}"
            scope = scope._replace(took_effect=False, remarks=(remark,), edit="Lower the limit.")
        elif (own_cube, own_vector) == (device.cube, device.vector):
            scope = scope._replace(took_effect=False, remarks=(f"It limits nothing: {has}",))
        elif not uses_cores[nodes].any():
            scope = scope._replace(took_effect=False, remarks=("None of its operators runs on AI Core.",))
        scopes.append(scope)
    return scopes


def _first_intruder(by_stream: Ints, place: Ints, stream: Ints, nodes: Ints) -> int:
    """Return the first operator that stands between two of these nodes on their stream, or NONE."""
    places = np.sort(place[nodes[place[nodes] != NONE]])
    has_gap = (np.diff(places) > 1) & (np.diff(stream[by_stream[places]]) == 0)
    return int(by_stream[places[has_gap.argmax()] + 1]) if has_gap.any() else NONE


def _super_kernel_scope(schedule: Schedule, scope: Scope, intruder: int) -> Scope:
    """In GE: super_kernel_pass.cc, SuperKernelPass::Run and SelectFusionScope."""
    options = str(schedule.graph.attr_of(scope.nodes[0], SUPER_KERNEL_OPTIONS) or "").split(":")
    if schedule.graph.graphs.dynamic[0]:
        return scope._replace(took_effect=False, remarks=("GE makes super kernels only in a static graph.",))
    remarks = []
    edit = None
    streams = np.unique(schedule.global_stream[scope.nodes])
    if (count := np.count_nonzero(streams != NONE)) > 1:
        remarks.append(f"It spans {count} streams. Inside a super kernel, they may run one after the other.")
        if "stream-fusion=1" not in options:
            edit = (
                "End the scope before the streams part. Or pass it 'stream-fusion=1', which torchair's manual says "
                "lets cube-only and vector-only operators overlap."
            )
    if intruder != NONE and "strict-scope-check=bypass" not in options:
        name = schedule.names.shown[intruder]
        outcome = "fails the build" if "strict-scope-check=abort" in options else "cuts the super kernel there"
        remarks.append(f"{name!r} is outside the scope but runs between its operators, so GE {outcome}.")
        return scope._replace(took_effect=False, remarks=tuple(remarks), edit=edit or f"Move {name!r} into the scope.")
    remarks.append("GE leaves out any kernel that lacks support for super kernels. The file does not show that.")
    return scope._replace(remarks=tuple(remarks), edit=edit)


def _super_kernel_scopes(schedule: Schedule) -> list[Scope]:
    graph = schedule.graph
    names = _texts(graph, SUPER_KERNEL_SCOPE)
    stream = schedule.global_stream
    runs = is_operator(graph) & ~graph.has_subgraphs
    placed = rows(runs & (stream != NONE))
    by_stream = placed[sort_order(stream[placed])]
    place = positions_in(by_stream, len(graph))
    is_built = fused_into(graph) != NONE
    scopes = []
    # GE's own prefetches have a stream apart, and it takes them out of the scope.
    for nodes in _grouped(names.present & runs & ~graph.nodes.type.equals("Cmo"), names.codes):
        scope = Scope(names[nodes[0]], nodes)
        if is_built[nodes].any():
            scope = scope._replace(remarks=("GE has built this super kernel.",))
        elif schedule.is_recorded:
            scope = scope._replace(took_effect=False, remarks=("The build has no super kernel for it.",))
        else:
            scope = _super_kernel_scope(schedule, scope, _first_intruder(by_stream, place, stream, nodes))
        scopes.append(scope)
    return [*scopes, *_emptied(schedule, SUPER_KERNEL_SCOPE, scopes)]


def written_scopes(schedule: Schedule, device: Device) -> list[Scopes]:
    return [
        Scopes(ScopeKind.STREAM, _stream_scopes(schedule)),
        Scopes(ScopeKind.CORE_LIMIT, _core_limit_scopes(schedule, device)),
        Scopes(ScopeKind.SUPER_KERNEL, _super_kernel_scopes(schedule)),
    ]
