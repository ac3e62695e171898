"""The label table, which `labels=` reads back."""

from pathlib import Path

from toolkit.analysis.optimize.labelling import as_option
from toolkit.errors import FormatError
from toolkit.export.choice import Choice
from toolkit.export.labelled import BESIDE_LABELS, Given, Labelled
from toolkit.export.result import Export
from toolkit.formats import label_table
from toolkit.graph.arrays import rows
from toolkit.graph.attributes import USER_LABEL
from toolkit.schedule.availability import target_of


def _labels(plan: Labelled) -> dict[str, str | None]:
    """A label of the graph's file that the plan lacks needs an empty cell."""
    schedule = plan.schedule
    loaded = schedule.input
    if schedule.preparation is not None:
        label = plan.input_label
        listed = rows((label.present | loaded.has(USER_LABEL)) & ~loaded.is_input)
        of_input = dict(
            zip(schedule.input_names.of(listed).tolist(), label.take(listed).decode().tolist(), strict=True)
        )
        return of_input | as_option(schedule, plan.label)
    from_file = loaded.attr(USER_LABEL).take(loaded.nodes_from(schedule.graph.nodes.origin))
    return as_option(schedule, plan.label, rows(plan.label.present | (from_file.present & ~schedule.graph.is_input)))


def read_back(plan: Labelled) -> Given:
    return {**plan.given, "labels": _labels(plan)}


def write(choice: Choice, path: Path) -> tuple[Export, bytes]:
    plan = choice.plan
    suffix = target_of(plan.schedule).pass_suffix
    try:
        content = label_table.to_text(_labels(plan)).encode()
    except UnicodeError:
        raise FormatError(f"{path}: a node's name is not valid Unicode. Export a pass ({suffix}).") from None
    options = "".join(f", {name}={value!r}" for name, value in plan.options.given.items())
    how = (
        "Edit it if you like. An apostrophe at the start of a cell only keeps a spreadsheet from converting it.",
        f"Plan with it: tk.plan(graph, labels={str(path)!r}{options})",
        f"GE does not read this table: export that plan as a pass ({suffix}), or as .air.",
    )
    notes = [
        f"A table cannot carry the plan's `{name}`. The time assumes that you pass them beside it, as in step 2."
        for name in BESIDE_LABELS
        if plan.given.get(name)
    ]
    return choice.export(path, "a table of stream labels", how, [*plan.notes, *notes], plan.node_count), content
