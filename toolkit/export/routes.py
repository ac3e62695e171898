"""The four ways back into GE, chosen by a file's suffix."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from toolkit.errors import FormatError
from toolkit.export import destination, labelled_air, python_pass, stream_pass, table
from toolkit.export.choice import Choice, ReadBack, Request, choose
from toolkit.export.result import Export
from toolkit.files import write_atomically
from toolkit.schedule.data import Schedule


class _Route(NamedTuple):
    read_back: ReadBack
    write: Callable[[Choice, Path], tuple[Export, str | bytes]]
    """Returns the result and the file's content."""
    is_own: Callable[[Path], bool]
    check: Callable[[Schedule, Path], None] | None = None


_STREAM_PASS = _Route(stream_pass.read_back, stream_pass.write, destination.is_own_pass, stream_pass.check)
_ROUTES = {
    ".py": _Route(python_pass.read_back, python_pass.write, destination.is_own_pass),
    ".air": _Route(labelled_air.read_back, labelled_air.write, destination.is_own_air, labelled_air.check),
    ".csv": _Route(table.read_back, table.write, destination.is_own_table),
    **dict.fromkeys((".cc", ".cpp", ".cxx"), _STREAM_PASS),
}


def _route(path: Path) -> _Route:
    if path.suffix.lower() not in _ROUTES:
        raise FormatError(
            f"{path}: the suffix picks the route. Use .py for a Python pass that sets labels, .air for the labelled "
            "graph, .cc for a C++ stream pass, or .csv for a table."
        )
    return _ROUTES[path.suffix.lower()]


def check_export(schedule: Schedule, path: Path, replace: bool = False) -> None:
    """Raise what exporting this plan, or a regrouping of it, would raise for reasons that are known up front."""
    route = _route(path)
    destination.check_replaceable(path, schedule, route.is_own, replace)
    if route.check:
        route.check(schedule, path)


def export(request: Request, path: Path, replace: bool) -> Export:
    """Write the plan, but over none of its inputs."""
    route, schedule = _route(path), request.schedule
    if route.write is table.write and destination.is_label_table_of(path, schedule):
        # Exporting a table that was just read back changes nothing, so nothing needs to be written or refused.
        result, text = table.write(choose(request, table.read_back), path)
        if text == path.read_bytes():
            return result
    check_export(schedule, path, replace)
    result, content = route.write(choose(request, route.read_back), path)
    write_atomically(path, content)
    return result
