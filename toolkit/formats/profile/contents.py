"""What one file of a profile holds, before the files are put together."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from toolkit.errors import ProfileError
from toolkit.formats.profile.cells import Cells
from toolkit.formats.profile.data import NO_NAME, NO_TIME, HostCalls, Reduces, Rows, Spans, Split, Steps
from toolkit.graph.arrays import NONE, Array, Bools, Ints, filled, ints, rows
from toolkit.graph.column import Text

Table = TypeVar("Table", bound=tuple[Any, ...])

_CUBE_FIRST, _VECTOR_FIRST = ("AI_CORE", "MIX_AIC"), ("AI_VECTOR_CORE", "MIX_AIV")
_SUM_LABELS = ("", "total", "sum", "合计", "总计")
_MIXED = ("MIX_AIC", "MIX_AIV")


def cores(task_type: Text, blocks: Array, mix_blocks: Array) -> tuple[Ints, Ints]:
    """Return the cube and the vector cores. A mixed kernel's second count is of the other kind of core."""
    blocks = blocks.clip(0, 2**31 - 1)
    mix_blocks = mix_blocks.clip(0, 2**31 - 1) * task_type.isin(_MIXED)
    cube_first = task_type.isin(_CUBE_FIRST)
    vector_first = task_type.isin(_VECTOR_FIRST)
    return ints(blocks * cube_first + mix_blocks * vector_first), ints(blocks * vector_first + mix_blocks * cube_first)


def _drop_rows_of_no_task(cells: Cells) -> None:
    """Blank rows, footnotes and the sums that people add have at most a label and a duration."""
    is_bare = cells.is_empty("start") & cells.is_empty("task_type") & cells.is_empty("type")
    if is_bare.any():
        is_sum = cells.repeated["name"].where(lambda name: name.strip().lower() in _SUM_LABELS)
        cells.keep(~(is_bare & (is_sum | cells.is_empty("duration"))))


def task_table(cells: Cells) -> Rows:
    name = cells.text("name")
    task_type = cells.text("task_type")
    name = name.with_value(rows(~name.present), NO_NAME)
    task_type = Text.of([value.upper() for value in task_type.values]).take(task_type.codes)
    cube, vector = cores(task_type, cells.integers("blocks"), cells.integers("mix_blocks"))
    return Rows(
        name=name,
        type=cells.text("type"),
        task_type=task_type,
        model=cells.text("model"),
        **{key: cells.integers(key) for key in ("device", "model_id", "step", "stream", "task")},
        start_ns=cells.instants("start"),
        duration_us=cells.durations("duration"),
        cube=cube,
        vector=vector,
        role=filled(len(cells)),
        launch_ns=np.full(len(cells), NO_TIME),
    )


def step_table(cells: Cells) -> Steps:
    return Steps(
        *(cells.integers(key) for key in ("device", "model_id", "step")),
        *(cells.instants(key) for key in ("fp_start", "bp_end", "end")),
        *(cells.durations(key) for key in ("iteration", "fp_to_bp", "refresh", "data_aug")),
    )


def _reduces(cells: Cells) -> Reduces:
    pairs = range(max(1, sum(key.startswith("reduce_duration") for key in cells.times)))
    start = np.stack([cells.instants(f"reduce_start#{pair}") for pair in pairs], axis=1)
    duration = np.stack([cells.durations(f"reduce_duration#{pair}") for pair in pairs], axis=1)
    present = (start != NO_TIME) | ~np.isnan(duration)
    return Reduces(ints(present.nonzero()[0]), start[present], duration[present])


def _split(cells: Cells) -> Split:
    communication = cells.durations("communication")
    overlapped = np.maximum(communication - cells.durations("exposed"), 0)
    times = cells.durations("computing"), communication, overlapped, cells.durations("free")
    return Split(cells.integers("device"), cells.integers("step"), *times)


class FlowEnds(NamedTuple):
    """The starts or the ends of the arrows from a PyTorch operator to its tasks."""

    id: Array
    time_ns: Array


_NO_CELLS = Cells("", np.empty(0))
_NO_NUMBERS = np.empty(0, np.int64)
_NO_SPANS = Spans(_NO_NUMBERS, _NO_NUMBERS, _NO_NUMBERS)


class Contents(NamedTuple):
    tasks: Rows = task_table(_NO_CELLS)
    """Their roles and launch times are not yet set, as those depend on other tasks and on other slices."""
    connection: Array = _NO_NUMBERS
    """Per task, the id of the host call that launched it, or NONE."""
    steps: Steps = step_table(_NO_CELLS)
    reduces: Reduces = Reduces(filled(0), _NO_NUMBERS, np.empty(0))
    split: Split = _split(_NO_CELLS)
    calls: HostCalls = HostCalls(Text.absent(0), _NO_NUMBERS, _NO_NUMBERS, _NO_NUMBERS)
    host_steps: Spans = _NO_SPANS
    analysed: Spans = _NO_SPANS
    flow_starts: FlowEnds = FlowEnds(_NO_NUMBERS, _NO_NUMBERS)
    flow_ends: FlowEnds = FlowEnds(_NO_NUMBERS, _NO_NUMBERS)
    chips: Sequence[str] = []
    notes: Sequence[str] = []
    lists_operators: bool = False
    """The file tells operators from other tasks, and only those are its rows."""


def _appended_texts(parts: Sequence[Text]) -> Text:
    """`Text.joined` would copy all rows again for each of a trace's many batches."""
    first_codes = np.cumsum([0, *(len(part.values) for part in parts)])
    codes = [np.where(part.present, part.codes + first, NONE) for part, first in zip(parts, first_codes, strict=False)]
    return Text.of(np.concatenate([part.values for part in parts])).take(np.concatenate(codes))


def _appended(parts: Sequence[Any]) -> Any:
    match parts[0]:
        case Text():
            return _appended_texts(parts)
        case tuple():
            return joined(parts)
        case list():
            return [entry for part in parts for entry in part]
        case bool():
            return any(parts)
    return np.concatenate(parts)


def joined(tables: Sequence[Table]) -> Table:
    """Append tables of one kind, and the tables that are their fields."""
    if len(tables) == 1:
        return tables[0]
    return type(tables[0])(*map(_appended, zip(*tables, strict=True)))


def combined(files: Sequence[Contents]) -> Contents:
    first_steps = np.cumsum([0, *(len(file.steps.step) for file in files)]).tolist()
    shifted = [
        file._replace(reduces=file.reduces._replace(step_row=file.reduces.step_row + first))
        for file, first in zip(files, first_steps, strict=False)
    ]
    return joined(shifted)


def _is_label(cells: Cells, key: str) -> Bools:
    """Mark the cells with a word in place of a number, as in a row of sums."""
    return cells.text(key).where(lambda cell: cell.lower() != "none" and not any(map(str.isdigit, cell)))


def of_table(cells: Cells) -> Contents:
    """Return what a CSV file holds."""
    if "iteration" in cells.times:
        cells.keep((cells.integers("step") != NONE) & ~_is_label(cells, "device"))
        contents = Contents(steps=step_table(cells), reduces=_reduces(cells))
    elif "computing" in cells.times:
        cells.keep(
            ~(cells.is_empty("free") & cells.is_empty("computing"))
            & ~_is_label(cells, "step")
            & ~_is_label(cells, "device")
        )
        # Without marked steps, the profiler writes one row per device and leaves its step empty.
        if (is_step := cells.integers("step") != NONE).any():
            cells.keep(is_step)
        contents = Contents(split=_split(cells))
    else:
        _drop_rows_of_no_task(cells)
        contents = Contents(task_table(cells), np.full(len(cells), NONE))
    if not len(cells):
        raise ProfileError(f"{cells.place}: has a header but no rows. The run recorded no tasks.")
    return contents._replace(notes=cells.notes)
