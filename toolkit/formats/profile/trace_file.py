"""msprof's timeline of tasks, in Chrome's trace format."""

from typing import Any

import numpy as np

from toolkit.errors import ProfileError
from toolkit.formats.input_file import InputFile
from toolkit.formats.json_text import read_json
from toolkit.formats.profile.cells import TIME_CELL, Cells
from toolkit.graph.column import Text

_DEVICE_PROCESS = ["Ascend", "Hardware"]
_ARGUMENTS = {
    "task_type": ("Task Type",),
    "stream": ("Stream Id", "Physic Stream Id"),
    "task": ("Task Id",),
    "model_id": ("Model Id",),
}


def _arguments(event: dict[str, Any]) -> dict[str, Any]:
    return event["args"] if isinstance(event.get("args"), dict) else {}


def _tasks(events: list[Any]) -> dict[int, dict[str, Any]]:
    """Pick the device's tasks by position. A full timeline also has host calls, counters and summaries."""
    numbered = [(position, event) for position, event in enumerate(events) if isinstance(event, dict)]
    names = (event for _, event in numbered if event.get("name") == "process_name")
    devices = {
        str(event.get("pid")) for event in names if str(_arguments(event).get("name")).split() == _DEVICE_PROCESS
    }
    return {
        position: event
        for position, event in numbered
        if event.get("ph") == "X" and (str(event.get("pid")) in devices or "Task Type" in _arguments(event))
    }


def _argument(event: dict[str, Any], key: str) -> str:
    arguments = _arguments(event)
    for name in _ARGUMENTS[key]:
        if name in arguments:
            return str(arguments[name])
    return str(event.get("tid", "")) if key == "stream" else ""


def read_cells(file: InputFile) -> Cells:
    document = read_json(file, parse_float=str)  # a float would round the start times
    events = document.get("traceEvents") if isinstance(document, dict) else document
    tasks = _tasks(events) if isinstance(events, list) else {}
    if not tasks:
        raise ProfileError(f"{file.place}: is JSON, but not a trace with NPU tasks. Use task_time or op_summary.")
    repeated = {key: Text.of([_argument(event, key) for event in tasks.values()]) for key in _ARGUMENTS}
    repeated["name"] = Text.of([str(event.get("name", "")) for event in tasks.values()])
    times = {
        key: np.array([str(event.get(name, "")).encode(errors="replace") for event in tasks.values()], TIME_CELL)
        for key, name in (("start", "ts"), ("duration", "dur"))
    }
    return Cells(file.place, np.array(list(tasks)), repeated, times, dict.fromkeys(times, "us"), row_word="event")
