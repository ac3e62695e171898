"""The plans of a data-flow graph in a few lines."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace

from toolkit.flow.deployment import Placement
from toolkit.notes import Note
from toolkit.views.text.summary import Summary
from toolkit.views.text_block import first_lines, headed, some
from toolkit.words import counted, size_text

_LINES_SHOWN = 8
_DEVICES_SHOWN = 4


def _placed(placement: Placement) -> str:
    regular, redundant = placement.devices
    alias = f" (alias {placement.alias})" if placement.alias else ""
    where = "on the host CPU of" if placement.on_host else "on"
    text = f"{placement.process_point}{alias}: {counted(len(regular), 'instance')} {where} "
    text += some(regular[:_DEVICES_SHOWN], len(regular))
    return f"{text}; {len(redundant):,} redundant" if redundant else text


def summary(
    title: str, plans: Mapping[str, Summary], placements: Sequence[Placement], flow_notes: Sequence[Note]
) -> Summary:
    def counts(one: Summary) -> str:
        parts = [counted(one.nodes, "node"), counted(one.streams, "stream"), counted(one.events, "event")]
        if one.notifies:
            parts.append(counted(one.notifies, "notify", "notifies"))
        if one.memory_bytes is not None:
            parts.append(f"{size_text(one.memory_bytes)} of feature map")
        return ", ".join(parts)

    counters = [field.name for field in fields(Summary) if field.name not in ("title", "lines", "memory_bytes")]
    totals = {counter: sum(getattr(one, counter) for one in plans.values()) for counter in counters}
    total = Summary(title=title, lines=(), **totals)
    lines = [
        *headed(
            "graphs",
            first_lines([f"{point}: {counts(one)}" for point, one in plans.items()], _LINES_SHOWN, "the views"),
        ),
        ("total", counts(total)),
        *headed(
            "devices",
            first_lines([_placed(each) for each in placements if each.devices.regular], _LINES_SHOWN, ".deployment"),
        ),
        *headed(
            "notes", first_lines([f"{note.subject}: {note.message}" for note in flow_notes], _LINES_SHOWN, ".notes")
        ),
    ]
    return replace(total, lines=tuple(lines))
