"""The plans of a data-flow graph in a few lines."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace

from toolkit.notes import Note
from toolkit.views.text.summary import Summary
from toolkit.views.text_block import first_lines, headed
from toolkit.words import counted, size_text

_LINES_SHOWN = 8


def summary(name: str, plans: Mapping[str, Summary], flow_notes: Sequence[Note]) -> Summary:
    def counts(one: Summary) -> str:
        parts = [counted(one.nodes, "node"), counted(one.streams, "stream"), counted(one.events, "event")]
        if one.notifies:
            parts.append(counted(one.notifies, "notify", "notifies"))
        if one.memory_bytes is not None:
            parts.append(f"{size_text(one.memory_bytes)} of feature map")
        return ", ".join(parts)

    counters = [field.name for field in fields(Summary) if field.name not in ("title", "lines", "memory_bytes")]
    totals = {counter: sum(getattr(one, counter) for one in plans.values()) for counter in counters}
    total = Summary(title=f"Predicted plans of the data-flow graph {name!r}", lines=(), **totals)
    lines = [
        *headed(
            "graphs",
            first_lines([f"{point}: {counts(one)}" for point, one in plans.items()], _LINES_SHOWN, "the views"),
        ),
        ("total", counts(total)),
        *headed(
            "notes", first_lines([f"{note.subject}: {note.message}" for note in flow_notes], _LINES_SHOWN, ".notes")
        ),
    ]
    return replace(total, lines=tuple(lines))
