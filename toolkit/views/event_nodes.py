"""GE's Send and Recv nodes. A plan has events in their place, but profiling points and dumps bear their names."""

import re
from typing import NamedTuple

from toolkit.graph.arrays import NONE, rows
from toolkit.schedule.data import Schedule

_GE_NAME = re.compile(r"(?P<model>.*)_(?P<side>Send|Recv)(?P<notify>_Notify)?_(?P<id>[0-9]{1,9})", re.DOTALL)


class Place(NamedTuple):
    """What a name stands for: a node, or the Send after it, or the Recv before it."""

    node: int
    event: int = NONE
    """The row in `Events`, if the name is that of a Send or Recv."""
    waits: bool = False
    is_member: bool = False
    """The name is that of an operator that is fused into the node."""


def _beside(schedule: Schedule, event: int, waits: bool) -> Place | None:
    node = int((schedule.events.receiver if waits else schedule.events.sender)[event])
    return None if node == NONE else Place(node, event, waits)


def _event_node(schedule: Schedule, name: str) -> Place | None:
    for event, recorded_name in schedule.wait_names.items():
        if recorded_name == name:
            return _beside(schedule, event, waits=True)
    parts = _GE_NAME.fullmatch(name)
    if parts is None:
        return None
    events = schedule.events
    models = schedule.graph.graphs.name
    with_id = rows((events.id == int(parts["id"])) & (events.is_notify == bool(parts["notify"]))).tolist()
    matching = [event for event in with_id if models[events.model[event]] == parts["model"]]
    # Older releases leave the model out of the name. Such an id means the file's event, never a predicted one.
    if schedule.is_recorded and not parts["model"] and len(with_id) == 1:
        matching = with_id
    return _beside(schedule, matching[0], parts["side"] == "Recv") if matching else None


def locate(schedule: Schedule, name: str) -> Place | None:
    """Return the place of any name that a view of this plan shows, or None."""
    node = schedule.names.get(name)
    if node != NONE:
        return Place(node)
    written = _written(schedule, name)
    kernel = schedule.names.fused_into(name) if written == NONE else int(schedule.node_of_input[written])
    if kernel == NONE:
        return _event_node(schedule, name)
    return Place(
        kernel, is_member=written == NONE or schedule.input.nodes.origin[written] != schedule.graph.nodes.origin[kernel]
    )


def _written(schedule: Schedule, name: object) -> int:
    return schedule.input_names.get(name) if schedule.preparation is not None and isinstance(name, str) else NONE


def gone(schedule: Schedule, name: str) -> int:
    """Return the input's node of this name if the preparation has removed it, else NONE."""
    if not isinstance(name, str) or schedule.names.get(name) != NONE:
        return NONE
    written = _written(schedule, name)
    return written if written != NONE and schedule.node_of_input[written] == NONE else NONE


def find(schedule: Schedule, name: str) -> Place:
    """Like `locate`, but raise with suggestions."""
    place = locate(schedule, name) if isinstance(name, str) else None
    return place or Place(schedule.names.find(name))
