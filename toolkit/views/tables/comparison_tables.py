"""The tables and the short text of a comparison."""

from typing import Any

import numpy as np
import pandas as pd

from toolkit.analysis.compare.difference import Changed, Difference, changed
from toolkit.analysis.compare.idle_labels import idle_labels
from toolkit.graph.arrays import NONE, Ints, lookup, rows
from toolkit.graph.column import objects
from toolkit.options import DECLARATIONS
from toolkit.pipeline.tasks.listing import totals
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import EventRule, PointKind, StreamRule
from toolkit.views.cells import frame, graph_names, optional, rule_names
from toolkit.views.tables import plan_tables
from toolkit.views.tables.preparation_tables import member_names
from toolkit.views.text_block import some
from toolkit.words import counted

_SIDES = ("before", "after")


def _side_by_side(difference: Difference, nodes: Ints, columns: Any) -> dict[str, Any]:
    before, after = columns(difference.a, nodes), columns(difference.b, difference.in_b[nodes])
    return {f"{name}_{side}": of[name] for name in before for side, of in zip(_SIDES, (before, after), strict=True)}


def moved(difference: Difference) -> pd.DataFrame:
    def columns(schedule: Schedule, nodes: Ints) -> dict[str, Any]:
        return {
            "stream": schedule.streams.of_node[nodes].astype(np.int64),
            "rule": rule_names(schedule.streams.why.rule[nodes], StreamRule),
            "label": schedule.label.take(nodes).decode(),
            "model": graph_names(schedule.graph, schedule.model[nodes]),
            "physical_stream": optional(schedule.physical.of_node[nodes]),
        }

    b = difference.b
    nodes = difference.in_b[difference.moved]
    named = {"name": b.names.of(nodes), "type": b.graph.nodes.type.take(nodes).decode()}
    return frame(named | _side_by_side(difference, difference.moved, columns))


def _removed_then_added(difference: Difference, rows_changed: Changed, columns: Any) -> pd.DataFrame:
    sides = zip(("removed", "added"), (difference.a, difference.b), rows_changed, strict=True)
    parts = [
        frame({"change": np.full(len(own), change, object), **columns(schedule, own)})
        for change, schedule, own in sides
    ]
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def events(difference: Difference) -> pd.DataFrame:
    def columns(schedule: Schedule, own: Ints) -> dict[str, Any]:
        listed = schedule.events.take(own)
        return {
            "sender": schedule.names.of(listed.sender),
            "receiver": schedule.names.of(listed.receiver),
            "from_stream": optional(listed.from_stream),
            "to_stream": optional(listed.to_stream),
            "rule": rule_names(listed.rule, EventRule),
            "from_physical_stream": optional(schedule.physical.from_stream[own]),
            "to_physical_stream": optional(schedule.physical.to_stream[own]),
        }

    return _removed_then_added(difference, difference.events, columns)


def unmatched(difference: Difference) -> pd.DataFrame:
    def columns(schedule: Schedule, nodes: Ints) -> dict[str, Any]:
        return {
            "name": schedule.names.of(nodes),
            "type": schedule.graph.nodes.type.take(nodes).decode(),
            "stream": optional(schedule.streams.of_node[nodes]),
            "physical_stream": optional(schedule.physical.of_node[nodes]),
            "members": member_names(schedule, nodes),
        }

    return _removed_then_added(difference, difference.unmatched, columns)


def kernels(difference: Difference) -> pd.DataFrame:
    def columns(schedule: Schedule, nodes: Ints) -> dict[str, Any]:
        return {"name": schedule.names.of(nodes), "members": member_names(schedule, nodes)}

    return frame(_side_by_side(difference, difference.fused_otherwise, columns))


def frames(difference: Difference) -> pd.DataFrame:
    def columns(schedule: Schedule, nodes: Ints) -> dict[str, Any]:
        names = lookup(objects(schedule.frames.name), schedule.frames.of_node[nodes], None)
        return {"dynamic": schedule.is_dynamic[nodes], "frame": names}

    nodes = difference.reframed
    return frame({"name": difference.b.names.of(difference.in_b[nodes]), **_side_by_side(difference, nodes, columns)})


def engines(difference: Difference) -> pd.DataFrame:
    def columns(schedule: Schedule, nodes: Ints) -> dict[str, Any]:
        return {"engine": schedule.graph.nodes.engine.take(nodes).decode()}

    nodes = rows(difference.in_b != NONE)
    nodes = nodes[np.not_equal(*_side_by_side(difference, nodes, columns).values())]
    return frame({"name": difference.b.names.of(difference.in_b[nodes]), **_side_by_side(difference, nodes, columns)})


def points(difference: Difference) -> pd.DataFrame:
    """A Recv counts as the same point if it stands before the same node, whatever its event's id."""

    def columns(schedule: Schedule, own: Ints) -> dict[str, Any]:
        table = plan_tables.profiling_points(schedule).iloc[own]
        return {name: table[name].to_numpy(object) for name in ("kind", "node", "rule")}

    keys = [
        (ids[schedule.points.node].astype(np.int64) * len(PointKind) + schedule.points.kind) * 2
        + (schedule.points.event != NONE)
        for schedule, ids in zip((difference.a, difference.b), difference.shared_id, strict=True)
    ]
    return _removed_then_added(difference, changed(*keys), columns)


def options(difference: Difference) -> pd.DataFrame:
    sides = difference.a.options, difference.b.options
    names = [name for name in DECLARATIONS if getattr(sides[0], name) != getattr(sides[1], name)]
    values = {side: objects([getattr(of, name) for name in names]) for side, of in zip(_SIDES, sides, strict=True)}
    return frame({"option": objects(names), **values})


def labels(difference: Difference) -> pd.DataFrame:
    idle = idle_labels(difference)
    return frame(
        {
            "label": objects([each.label for each in idle]),
            "plan": objects([_SIDES[each.side] for each in idle]),
            "nodes": np.array([each.nodes for each in idle], np.int64),
            "example": objects([each.example for each in idle]),
            "reason": objects([each.reason for each in idle]),
        }
    )


def lines(difference: Difference) -> list[tuple[str, str]]:
    def first_names(schedule: Schedule, nodes: Ints) -> str:
        return f"{counted(len(nodes), 'node')}: {some([*map(repr, schedule.names.of(nodes[:3]))], len(nodes))}"

    a, b, (removed, added) = difference.a, difference.b, difference.events
    before, after = totals(a), totals(b)
    syncs = f"{before.events + before.notifies:,} -> {after.events + after.notifies:,}"
    if len(added) or len(removed):
        syncs += f" ({len(added):,} added, {len(removed):,} removed)"
    changed_points = list(dict.fromkeys(points(difference)["kind"]))
    every_line = [
        ("options", ", ".join(options(difference)["option"])),
        ("streams", f"{before.streams:,} -> {after.streams:,}"),
        ("events", syncs),
        *(
            (heading, first_names(schedule, nodes) if len(nodes) else "")
            for heading, schedule, nodes in (
                ("moved", a, difference.moved),
                ("now dynamic", a, difference.turned[~a.is_dynamic[difference.turned]]),
                ("now static", a, difference.turned[a.is_dynamic[difference.turned]]),
                ("regrouped", a, np.setdiff1d(difference.reframed, difference.turned)),
                ("fusion", a, difference.fused_otherwise),
                ("removed", a, difference.unmatched.removed),
                ("added", b, difference.unmatched.added),
            )
        ),
        ("points", f"{', '.join(changed_points)} changed" if changed_points else ""),
        *(
            ("label", f"{each.label!r} has no effect on {counted(each.nodes, 'node')}: {each.reason}")
            for each in idle_labels(difference)[:3]
        ),
    ]
    return [line for line in every_line if line[1]]
