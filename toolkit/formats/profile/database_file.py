"""The SQLite export of msprof (msprof_*.db), and torch_npu's, which adds tables to it (ascend_pytorch_profiler*.db)."""

import numpy as np

from toolkit.errors import ProfileError
from toolkit.formats.input_file import InputFile
from toolkit.formats.profile.contents import Contents, combined, cores
from toolkit.formats.profile.data import LONG_CALL_NS, NO_NAME, NO_TIME, HostCalls, Role, Rows, Spans
from toolkit.formats.profile.database import Database, open_database
from toolkit.formats.profile.host_side import first_with
from toolkit.formats.profile.roles import HCCL_TYPE
from toolkit.graph.arrays import NONE, Array, Bools, filled, ints, lookup, rows
from toolkit.graph.column import Text, objects

_LAUNCH_LEVELS = (10_000, 15_000)
"""The types in CANN_API of the calls that launch an operator or a model."""
_LAUNCHING_CALLS = ("aclrtMemcpyAsync", "aclmdlRIExecuteAsync", "aclmdlExecuteAsync")
_LATEST_NS = 9 * 10**18


class _Strings:
    """Every other table has the id of a string in place of the string."""

    def __init__(self, database: Database) -> None:
        self.ids, values = database.texts("STRING_IDS", "id", "value")
        self.values = objects(values)

    def of(self, ids: Array, upper: bool = False) -> Text:
        distinct, code = np.unique(ids, return_inverse=True)
        texts = lookup(self.values, first_with(self.ids, distinct), "")
        cleaned = (text.strip().upper() if upper else text.strip() for text in texts)
        return Text.of([None if text in ("", NO_NAME) else text for text in cleaned]).take(code)

    def ids_of(self, text: str) -> list[int]:
        return self.ids[self.values == text].tolist()


def _ids(numbers: Array) -> Array:
    """msprof writes "none" as the largest 32-bit number."""
    return np.where((numbers >= 0) & (numbers < 2**32 - 1), numbers, NONE)


def _timed(start: Array, end: Array) -> tuple[Array, Array]:
    is_known = (start >= 0) & (start < _LATEST_NS)
    has_end = is_known & (end >= start) & (end < _LATEST_NS)
    return np.where(is_known, start, NO_TIME), np.where(has_end, (end - start) / 1000, np.nan)


def _named(name: Text) -> Text:
    return name.with_value(rows(~name.present), NO_NAME)


def _operator_info(database: Database) -> dict[str, Array]:
    """The block count was renamed `blockNum`, and `blockDim` then became a text about threads."""
    is_renamed = "blocknum" in database.columns_of("COMPUTE_TASK_INFO")
    blocks = ("blockNum", "mixBlockNum") if is_renamed else ("blockDim", "mixBlockDim")
    tables = [
        database.integers(table, ("globalTaskId", "name"), ("taskType", "opType", *blocks))
        for table in ("COMPUTE_TASK_INFO", "COMMUNICATION_SCHEDULE_TASK_INFO")
    ]
    info = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    is_hccl = np.arange(len(info["name"])) >= len(tables[0]["name"])
    return info | {"blocks": info[blocks[0]], "mix_blocks": info[blocks[1]], "is_hccl": is_hccl}


def _are_wrappers(task: dict[str, Array], task_type: Text) -> Bools:
    """FFTS+ runs a mixed kernel or an HCCL operator as subtasks, and their common task is listed beside them."""
    key = task["deviceId"] << 56 ^ task["streamId"] << 32 ^ task["taskId"]
    is_subtask = _ids(task["contextId"]) != NONE
    is_kernel = task_type.isin(("AI_CORE", "FFTS_PLUS")) | task_type.where(lambda kind: kind.startswith("KERNEL_"))
    return np.asarray(is_kernel & ~is_subtask & np.isin(key, key[is_subtask]))


def _device_tasks(database: Database, strings: _Strings) -> Contents:
    optional = ("deviceId", "connectionId", "streamId", "taskId", "contextId", "modelId")
    task = database.integers("TASK", ("startNs", "endNs", "globalTaskId", "taskType"), optional)
    info = _operator_info(database)
    # A task of a static model has one id and one row of information, however often it runs.
    row = first_with(info["globalTaskId"], task["globalTaskId"])
    is_operator = row != NONE
    task_type = strings.of(np.where(is_operator, lookup(info["taskType"], row), task["taskType"]), upper=True)
    task_type = task_type.with_value(rows(lookup(info["is_hccl"], row, False)), HCCL_TYPE)
    start, duration = _timed(task["startNs"], task["endNs"])
    cube, vector = cores(task_type, lookup(info["blocks"], row), lookup(info["mix_blocks"], row))
    tasks = Rows(
        name=_named(strings.of(np.where(is_operator, lookup(info["name"], row), task["taskType"]))),
        type=strings.of(lookup(info["opType"], row)),
        task_type=task_type,
        model=Text.absent(len(row)),
        device=_ids(task["deviceId"]),
        model_id=_ids(task["modelId"]),
        step=np.full(len(row), NONE),
        stream=_ids(task["streamId"]),
        task=_ids(task["taskId"]),
        start_ns=start,
        duration_us=duration,
        cube=cube,
        vector=vector,
        role=ints(np.where(is_operator, NONE, Role.OTHER)),
        launch_ns=np.full(len(row), NO_TIME),
    )
    kept = rows(is_operator | ~_are_wrappers(task, task_type))
    return Contents(tasks.take(kept), task["connectionId"][kept])


def _collectives(database: Database, strings: _Strings, device: Contents) -> Contents:
    """An HCCL operator has its device and model from the tasks that the same call launched."""
    optional = ("connectionId", "opType", "deviceId")
    operator = database.integers("COMMUNICATION_OP", ("opName", "startNs", "endNs"), optional)
    count = len(operator["opName"])
    connection = operator["connectionId"]
    member = np.where(connection == NONE, NONE, first_with(device.connection, connection))
    devices = np.unique(device.tasks.device)
    of_members = lookup(device.tasks.device, member, devices[0] if len(devices) == 1 else NONE)
    stated = _ids(operator["deviceId"])
    start, duration = _timed(operator["startNs"], operator["endNs"])
    tasks = Rows(
        name=_named(strings.of(operator["opName"])),
        type=strings.of(operator["opType"]),
        task_type=Text.constant(HCCL_TYPE, count),
        model=Text.absent(count),
        device=np.where(stated == NONE, of_members, stated),
        model_id=lookup(device.tasks.model_id, member),
        **{key: np.full(count, NONE) for key in ("step", "stream", "task")},
        start_ns=start,
        duration_us=duration,
        cube=filled(count, 0),
        vector=filled(count, 0),
        role=filled(count),
        launch_ns=np.full(count, NO_TIME),
    )
    return Contents(tasks, connection)


def _calls(database: Database, strings: _Strings) -> HostCalls:
    """Most calls neither launch a task nor take long, and are left in the file."""
    names = ", ".join(str(number) for call in _LAUNCHING_CALLS for number in strings.ids_of(call))
    condition = f"type IN {_LAUNCH_LEVELS} OR endNs - startNs >= {LONG_CALL_NS} OR name IN ({names})"
    call = database.integers("CANN_API", ("name", "connectionId", "startNs", "endNs"), condition=condition)
    calls = HostCalls(strings.of(call["name"]), call["connectionId"], call["startNs"], call["endNs"])
    return calls.take(rows((calls.start_ns >= 0) & (calls.start_ns <= calls.end_ns)))


def _chips(database: Database) -> list[str]:
    return [name for name in database.texts("NPU_INFO", "id", "name")[1] if name.startswith("Ascend")]


def read_chips(file: InputFile) -> list[str]:
    with open_database(file) as database:
        return _chips(database)


def read(file: InputFile) -> Contents:
    with open_database(file) as database:
        if not {"TASK", "STRING_IDS"} <= database.tables:
            raise ProfileError(
                f"{file.place}: is a database without the tables TASK and STRING_IDS, so it holds no NPU tasks. "
                "Load msprof_*.db or ascend_pytorch_profiler_*.db, from a run that recorded the NPU's activity."
            )
        strings = _Strings(database)
        device = _device_tasks(database, strings)
        contents = combined([device, _collectives(database, strings, device)])
        host_steps = database.integers("STEP_TIME", ("id", "startNs", "endNs"))
        return contents._replace(
            calls=_calls(database, strings),
            host_steps=Spans(_ids(host_steps["id"]), host_steps["startNs"], host_steps["endNs"]),
            chips=_chips(database),
            lists_operators=True,
        )
