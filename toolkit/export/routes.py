"""The ways back into GE, chosen by a file's suffix."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from toolkit.errors import FormatError
from toolkit.export import cpp_label_pass, destination, labelled_air, python_pass, source_edits, stream_pass, table
from toolkit.export.choice import Choice, ReadBack, Request, choose
from toolkit.export.labelled import BESIDE_LABELS, Given
from toolkit.export.result import Export
from toolkit.files import write_atomically
from toolkit.schedule.data import Schedule


class _Route(NamedTuple):
    read_back: ReadBack
    write: Callable[[Choice, Path], tuple[Export, str | bytes]]
    """Returns the result and the file's content."""
    is_own: Callable[[Path], bool]
    check: Callable[[Schedule, Path], None] | None = None
    refine: Callable[[Given, Callable[[Given], Schedule]], Given] = lambda given, _: given
    """Corrects what `read_back` returned, where that takes a prediction of the build."""
    only_labels: bool = False
    """The file cannot carry waits and core limits."""


_STREAM_PASS = _Route(
    stream_pass.read_back, stream_pass.write, destination.is_own_pass, stream_pass.check, only_labels=True
)
_CPP_LABEL_PASS = _Route(
    cpp_label_pass.read_back,
    cpp_label_pass.write,
    destination.is_own_pass,
    refine=cpp_label_pass.without_predicted_conversions,
    only_labels=True,
)
_ROUTES = {
    ".py": _Route(python_pass.read_back, python_pass.write, destination.is_own_pass),
    ".air": _Route(labelled_air.read_back, labelled_air.write, destination.is_own_air, labelled_air.check),
    ".csv": _Route(table.read_back, table.write, destination.is_own_table),
    **dict.fromkeys((".cc", ".cpp", ".cxx"), _STREAM_PASS),
}


def _route(path: Path, schedule: Schedule) -> _Route:
    if path.suffix.lower() not in _ROUTES:
        raise FormatError(
            f"{path}: the suffix picks the route. Use .py for a Python pass that sets labels, .air for the labelled "
            "graph, .cc for a C++ pass, .csv for a table, or .md for the edits to the model's source."
        )
    route = _ROUTES[path.suffix.lower()]
    return _CPP_LABEL_PASS if route is _STREAM_PASS and not stream_pass.can_serve(schedule) else route


def _is_page(path: Path) -> bool:
    return path.suffix.lower() == ".md"


def _left_out_notes(schedule: Schedule) -> list[str]:
    return [
        f"A C++ pass cannot carry the plan's `{name}`, so both times are without them. The Python pass (.py), the "
        "labelled graph (.air) and the edits to the source (.md) carry them."
        for name in BESIDE_LABELS
        if getattr(schedule.options, name)
    ]


def check_export(schedule: Schedule, path: Path, replace: bool = False) -> None:
    """Raise what exporting this plan, or a regrouping of it, would raise for reasons that are known up front."""
    if _is_page(path):
        destination.check_replaceable(path, schedule, destination.is_own_page, replace)
        return
    route = _route(path, schedule)
    destination.check_replaceable(path, schedule, route.is_own, replace)
    if route.check:
        route.check(schedule, path)


def export(request: Request, path: Path, replace: bool) -> Export:
    """Write the plan, but over none of its inputs."""
    schedule = request.schedule
    content: str | bytes
    if _is_page(path):
        check_export(schedule, path, replace)
        result, content = source_edits.write(request, path)
        write_atomically(path, content)
        return result
    route = _route(path, schedule)
    if route.write is table.write and destination.is_label_table_of(path, schedule):
        # Exporting a table that was just read back changes nothing, so nothing needs to be written or refused.
        result, text = table.write(choose(request, table.read_back), path)
        if text == path.read_bytes():
            return result
    check_export(schedule, path, replace)
    left_out = _left_out_notes(schedule) if route.only_labels else []
    if left_out:
        request = request.with_labels_alone()
    choice = choose(request, lambda plan: route.refine(route.read_back(plan), request.predict))
    choice = choice._replace(notes=(*left_out, *choice.notes))
    result, content = route.write(choice, path)
    write_atomically(path, content)
    return result
