"""The timelines of msprof and torch_npu: device tasks, HCCL operators, iterations, and the host's calls and steps."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from toolkit.errors import ProfileError
from toolkit.formats import limits
from toolkit.formats.input_file import InputFile
from toolkit.formats.profile.cells import TIME_CELL, Cells
from toolkit.formats.profile.contents import Contents, FlowEnds, combined, step_table, task_table
from toolkit.formats.profile.data import NO_TIME, HostCalls, Reduces, Spans, Steps
from toolkit.formats.profile.roles import HCCL_TYPE, MARKER_TYPE
from toolkit.formats.profile.trace_events import Arguments, Event, Events
from toolkit.graph.arrays import NONE, Array, Floats, ints, rows
from toolkit.graph.column import Text, objects

_DEVICE, _CANN, _ANALYSIS = "ascend hardware", "cann", "overlap analysis"
_HCCL = ("hccl", "communication")
_DEVICE_LABEL = re.compile(r"NPU ([0-9]{1,9})")
_MODEL_OF_THREAD = re.compile(r"Model ID: ?(\d+)")
_HOST_STEP = re.compile(r"ProfilerStep#(\d{1,9})")
_DEVICE_BITS = 0b11111
_DIGITS = re.compile(r"([0-9]{1,18})(?:\.0*)?")
_TORCH_FLOW = "async_npu"

Picked = list[tuple[int, Event]]
"""Events, each after its position in the file."""


class _Layout:
    """What the trace's processes and threads are."""

    def __init__(self, metadata: Sequence[Event]) -> None:
        self.process: dict[Any, str] = {}
        self.device: dict[Any, str] = {}
        self.model: dict[tuple[Any, Any], str] = {}
        self.planes: set[tuple[Any, Any]] = set()
        for event in metadata:
            title = " ".join(str(event.args.name).split())
            for pid in {event.pid, str(event.pid), _whole(event.pid)}:
                if event.name == "process_name" and pid is not None:
                    self.process[pid] = title.lower()
                elif event.name == "process_labels" and (label := _DEVICE_LABEL.fullmatch(str(event.args.labels))):
                    self.device[pid] = label[1]
                elif event.name == "thread_name" and (model := _MODEL_OF_THREAD.search(title)):
                    self.model[pid, event.tid] = model[1]
                elif event.name == "thread_name" and title.startswith("Plane"):
                    self.planes.add((pid, event.tid))
        pids = [pid for pid in self.process if isinstance(pid, int)]
        if not self.device and sum(self.process[pid] == _DEVICE for pid in pids) > 1:
            # Older releases label every device "NPU", but keep its id in the lowest bits of the pid.
            self.device = {pid: str(pid & _DEVICE_BITS) for pid in pids}


def _whole(value: Any) -> Any:
    """Some programs write numbers as text."""
    digits = _DIGITS.fullmatch(value) if isinstance(value, str) else None
    return int(digits[1]) if digits else value


def _sorted_out(batch: Iterable[tuple[int, Event]], layout: _Layout) -> dict[str, Picked]:
    kinds: dict[str, Picked] = defaultdict(list)
    process_of = layout.process.get
    for entry in batch:
        event = entry[1]
        if event.ph != "X":
            if event.cat == _TORCH_FLOW and event.ph in ("s", "f"):
                kinds[event.ph].append(entry)
            continue
        process = process_of(event.pid)
        arguments = event.args
        if process == _CANN:
            kinds["calls"].append(entry)
        elif process == _ANALYSIS:
            kinds["analysis"].append(entry)
        elif arguments.iteration is not None and arguments.task_type is None:
            kinds["iterations"].append(entry)
        elif process in _HCCL:
            if arguments.hccl_task_type is None and (event.pid, event.tid) not in layout.planes:
                kinds["collectives"].append(entry)
        elif arguments.task_type is not None:
            kinds["tasks"].append(entry)
        elif process == _DEVICE:
            if arguments.get_next_start is None and (event.pid, event.tid) not in layout.model:
                kinds["tasks"].append(entry)
        elif _HOST_STEP.fullmatch(str(event.name)):
            kinds["host_steps"].append(entry)
    return kinds


def _text(values: Sequence[Any]) -> Text:
    """Convert each distinct value once."""
    try:
        codes, distinct = pd.factorize(objects(values))
    except TypeError:  # a list or an object where a word belongs
        return Text.of([None if value is None else str(value) for value in values])
    return Text.of(list(map(str, distinct))).take(codes)


def _time_cells(values: Sequence[Any]) -> Array:
    texts = list(map(str, values))
    try:
        return np.array(texts, TIME_CELL)
    except UnicodeEncodeError:
        return np.array([text.encode(errors="replace") for text in texts], TIME_CELL)


def _cells(place: str, picked: Picked, repeated: dict[str, Sequence[Any]], **times: Sequence[Any]) -> Cells:
    return Cells(
        place,
        np.array([position for position, _ in picked], np.int64),
        {key: _text(values) for key, values in repeated.items()},
        {key: _time_cells(values) for key, values in times.items()},
        dict.fromkeys(times, "us"),
        row_word="event",
    )


def _either(preferred: Any, other: Any) -> Any:
    return other if preferred is None else preferred


def _ids(values: Iterable[Any]) -> Array:
    """Convert ids that hardly repeat."""
    numbers = (value if type(value) is int else _whole(value) for value in values)
    return np.array([each if type(each) is int and 0 <= each < 2**63 else NONE for each in numbers], np.int64)


def _connections(events: Sequence[Event]) -> Array:
    return _ids(event.args.connection_id for event in events)


def _task_type(arguments: Arguments) -> Any:
    """A range that the user marked with mstx has a task id, but no type."""
    if arguments.task_type is None and arguments.task is not None and arguments.physical_stream is not None:
        return MARKER_TYPE
    return arguments.task_type


def _tasks(place: str, picked: Picked, layout: _Layout, are_collectives: bool) -> Contents:
    events = [event for _, event in picked]
    arguments = [event.args for event in events]
    columns: dict[str, Sequence[Any]] = {
        "name": [event.name for event in events],
        "device": [layout.device.get(event.pid) for event in events],
    }
    if are_collectives:
        columns["task_type"] = [HCCL_TYPE] * len(events)
        columns["model_id"] = [each.hccl_model_id for each in arguments]
    else:
        columns["task_type"] = [each.task_type or _task_type(each) for each in arguments]
        columns["model_id"] = [each.model_id for each in arguments]
        columns["blocks"] = [each.block_num or each.block_dim for each in arguments]
        columns["mix_blocks"] = [each.mix_block_num or each.mix_block_dim for each in arguments]
        columns["stream"] = [_either(each.args.stream, _either(each.args.physical_stream, each.tid)) for each in events]
    cells = _cells(place, picked, columns, start=[each.ts for each in events], duration=[each.dur for each in events])
    tasks = task_table(cells)._replace(task=_ids(each.task for each in arguments))
    return Contents(tasks, _connections(events), notes=cells.notes)


def _starts(place: str, picked: Picked) -> Array:
    return _cells(place, picked, {}, start=[event.ts for _, event in picked]).instants("start")


def _lengths_us(picked: Picked) -> Floats:
    """The host's records do not decide whether a trace can be used, so a bad duration counts as none."""
    lengths = [event.dur for _, event in picked]
    try:
        numbers = np.array(lengths, np.float64)
    except ValueError:
        numbers = pd.to_numeric(np.array(list(map(str, lengths)), object), errors="coerce").astype(np.float64)
    return np.nan_to_num(numbers).clip(0, 1e12)


def _spans(place: str, picked: Picked, numbers: Array) -> Spans:
    start = _starts(place, picked)
    end = start + np.rint(_lengths_us(picked) * 1000).astype(np.int64)
    known = start != NO_TIME
    return Spans(numbers[known], start[known], end[known])


def _calls(place: str, picked: Picked) -> HostCalls:
    events = [event for _, event in picked]
    index, start, end = _spans(place, picked, np.arange(len(picked)))
    return HostCalls(_text([event.name for event in events]).take(index), _connections(events)[index], start, end)


def _analysed(place: str, picked: Picked, layout: _Layout) -> Spans:
    """Return from when to when the sections of each device reach."""
    process, pids = pd.factorize(objects([event.pid for _, event in picked]))
    sections = _spans(place, picked, process)
    used = np.unique(sections.number).tolist()
    return Spans(
        np.array([int(layout.device.get(pids[each], NONE)) for each in used], np.int64),
        np.array([sections.start_ns[sections.number == each].min() for each in used], np.int64),
        np.array([sections.end_ns[sections.number == each].max() for each in used], np.int64),
    )


def _flow_ends(place: str, picked: Picked) -> FlowEnds:
    ids = np.array([hash(event.id) for _, event in picked], np.int64)
    return FlowEnds(ids, _starts(place, picked))


def _between_us(earlier: Array, later: Array) -> Floats:
    return np.where((earlier == NO_TIME) | (later == NO_TIME), np.nan, (later - earlier) / 1000)


def _with_phases(steps: Steps) -> Steps:
    """Work out what step_trace.csv states. Releases disagree on the iteration that a `Data_aug Bound` belongs to."""
    table = pd.DataFrame({"step": steps.step, "end": steps.end_ns})
    before = table.groupby([steps.device, steps.model_id]).shift(fill_value=NO_TIME)
    previous_end = np.where(before["step"] == steps.step - 1, before["end"], NO_TIME)
    return steps._replace(
        fp_to_bp_us=_between_us(steps.fp_start_ns, steps.bp_end_ns),
        refresh_us=_between_us(steps.bp_end_ns, steps.end_ns),
        data_aug_us=_between_us(previous_end, steps.fp_start_ns),
    )


def _is_named(entry: tuple[int, Event], word: str) -> bool:
    """Match `Iteration 2` and `Reduce_2_0`, but not `Iteration Refresh 2`."""
    return bool(re.match(rf"\s*{word}[ _]\d", str(entry[1].name), re.IGNORECASE))


def _iterations(place: str, picked: Picked, layout: _Layout) -> Contents:
    def key(event: Event) -> tuple[Any, ...]:
        return event.pid, event.tid, str(_whole(event.args.iteration))

    whole = [entry for entry in picked if _is_named(entry, "iteration")]
    events = [event for _, event in whole]
    columns: dict[str, Sequence[Any]] = {
        "step": [event.args.iteration for event in events],
        "device": [layout.device.get(event.pid) for event in events],
        "model_id": [layout.model.get((event.pid, event.tid)) for event in events],
    }
    cells = _cells(
        place,
        whole,
        columns,
        start=[event.ts for event in events],
        iteration=[event.dur for event in events],
        fp_start=[event.args.fp_start or "" for event in events],
        bp_end=[event.args.bp_end or "" for event in events],
        end=[event.args.iteration_end or "" for event in events],
    )
    steps = step_table(cells)
    start = cells.instants("start")
    unstated = rows((steps.end_ns == NO_TIME) & (start != NO_TIME) & (steps.iteration_us < 1e12))
    steps.end_ns[unstated] = start[unstated] + np.rint(steps.iteration_us[unstated] * 1000).astype(np.int64)

    row_of = {key(event): row for row, event in enumerate(events)}
    reduces = [entry for entry in picked if _is_named(entry, "reduce") and key(entry[1]) in row_of]
    step_rows = ints([row_of[key(event)] for _, event in reduces])
    return Contents(
        steps=_with_phases(steps), reduces=Reduces(step_rows, _starts(place, reduces), _lengths_us(reduces))
    )


def _of_batch(place: str, kinds: dict[str, Picked], layout: _Layout) -> Contents:
    step_numbers = np.array([int(event.name.partition("#")[2]) for _, event in kinds["host_steps"]], np.int64)
    tasks = combined([_tasks(place, kinds[kind], layout, kind == "collectives") for kind in ("tasks", "collectives")])
    return tasks._replace(
        calls=_calls(place, kinds["calls"]),
        host_steps=_spans(place, kinds["host_steps"], step_numbers),
        analysed=_analysed(place, kinds["analysis"], layout),
        flow_starts=_flow_ends(place, kinds["s"]),
        flow_ends=_flow_ends(place, kinds["f"]),
    )


def read(file: InputFile) -> Contents:
    events = Events(file)
    layout = _Layout(events.metadata())
    parts = []
    iterations: Picked = []
    count = 0
    for batch in events.batches():
        kinds = _sorted_out(batch, layout)
        parts.append(_of_batch(file.place, kinds, layout))
        iterations += kinds["iterations"]
        count += len(parts[-1].connection)
        if count > limits.MAX_PROFILE_ROWS:
            raise ProfileError(f"{file.place}: has more than {limits.MAX_PROFILE_ROWS:,} tasks, the limit.")
    del events  # frees the text, before the columns are copied
    return combined([*parts, _iterations(file.place, iterations, layout)])
