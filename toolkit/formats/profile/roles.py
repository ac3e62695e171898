"""Telling the operators among a device's tasks from waits, records, markers, copies and HCCL's own tasks.

A task's type does not always tell: on an Ascend 910A nearly all are "Other". But msprof names a task that belongs to
no operator after its kind, with the names that CANN's runtime registers (profiling_agent.cc).
"""

import re

import numpy as np

from toolkit.formats.profile.data import NO_NAME, NO_TIME, Role, Rows, is_collective
from toolkit.graph.arrays import NONE, Array, Bools, Ints, ints, rows
from toolkit.graph.column import Text

MARKER_TYPE = "MSTX"
HCCL_TYPE = "HCCL"

_CORES = frozenset({"AI_CORE", "AI_VECTOR_CORE", "AI_CPU", "AIV", "MIX_AIC", "MIX_AIV", "AICPU", "AIC", "DSA_SQE"})
_RUNTIME_WORDS = (
    "EVENT|NOTIFY|STREAM|MODEL|LABEL|PROFILER|PROFILING|PROF|MEMCPY|RDMA|SDMA|ASYNC|SQE|KERNEL|CAPTURE|MEM|FFTS|STARS|"
    "TASK|DEBUG|LOADINFO|HOSTFUNC|NPU|DEVICE|CCU|IPC|MAINTENANCE|BARRIER|CMO|NOP"
)
_RUNTIME_NAME = re.compile(
    rf"(?=[A-Z0-9_]{{3,40}}$)(?:\w+_)?(?:{_RUNTIME_WORDS})(?:_\w+)?|Other|MemcopyAsync"
    r"|(?i:(?:notify|event)[ _](?:wait|record)|write[ _]?value(?:task)?|reduce_inline)"
)
_KERNEL_TYPE = re.compile(r"KERNEL_\w+|FFTS_PLUS")
_ROLE_BY_WORD = (
    (re.compile("WAIT"), Role.WAIT),
    (re.compile("RECORD|WRITE.?VALUE"), Role.RECORD),
    (re.compile(f"PROFIL|{MARKER_TYPE}"), Role.MARKER),
    (re.compile("MEMCO?PY|[SR]DMA|PCIE_DMA|REDUCE"), Role.COPY),
)
_NEVER_WORK = (Role.WAIT, Role.RECORD, Role.MARKER)
# The kernels with which HCCL drives a transfer from the AI CPU or the vector cores.
_HCCL_KERNEL_ENDINGS = ("AicpuKernel", "AivKernel")
_SLACK_NS = 1000
_ONLY_TRANSFERS = (
    "The file has HCCL's tasks but not its operators, so only the transfers count as communication. "
    "The time in which HCCL waits for other devices counts as free."
)


def _role_of_kind(kind: str) -> Role:
    kind = kind.upper()
    if kind in _CORES or _KERNEL_TYPE.fullmatch(kind):
        return Role.UNNAMED_KERNEL
    return next((role for word, role in _ROLE_BY_WORD if word.search(kind)), Role.OTHER)


def _kinds(tasks: Rows) -> Text:
    """Return the kind of each task that belongs to no operator, in upper case."""
    name, task_type = tasks.name, tasks.task_type
    by_type = task_type.map(_role_of_kind, Role.UNNAMED_KERNEL, np.int32)
    is_on_core = task_type.present & (by_type == Role.UNNAMED_KERNEL)
    # Names can be many, so only those of tasks without an operator type are looked at.
    suspects = rows(~tasks.type.present)
    used, code = np.unique(name.codes[suspects], return_inverse=True)
    names = Text(ints(code), name.values[used])
    is_runtime_name = np.zeros(len(name), np.bool_)
    is_runtime_name[suspects] = np.where(
        is_on_core[suspects],
        names.isin(_CORES) | names.where(_KERNEL_TYPE.fullmatch),
        names.where(_RUNTIME_NAME.fullmatch),
    )
    is_nameless = name.equals(NO_NAME) & ~tasks.type.present & (by_type != Role.UNNAMED_KERNEL)
    is_nameless &= ~task_type.isin((HCCL_TYPE, "COMMUNICATION"))
    named = rows(is_runtime_name)
    typed = rows(~is_runtime_name & (is_nameless | np.isin(by_type, _NEVER_WORK)))
    kinds = Text.absent(len(name)).assigned(typed, task_type.take(typed))
    return kinds.assigned(named, Text.of([kind.upper() for kind in name.take(named).decode()]))


def _streams_with(tasks: Rows, is_such: Bools) -> Bools:
    return np.isin(tasks.stream, np.unique(tasks.stream[is_such])) & (tasks.stream != NONE)


def _lie_within(tasks: Rows, operators: Ints) -> Bools:
    operators = operators[np.argsort(tasks.start_ns[operators])]
    end = tasks.end_ns
    reach = np.concatenate([[NO_TIME], np.maximum.accumulate(end[operators]) + _SLACK_NS])
    begun = np.searchsorted(tasks.start_ns[operators], tasks.start_ns + _SLACK_NS, side="right")
    return np.asarray((tasks.start_ns != NO_TIME) & (end <= reach[begun]))


def _stream_of_first_task(tasks: Rows, operators: Ints, members: Ints) -> Array:
    """Return the stream of the first of `members` that starts within each HCCL operator."""
    members = members[np.argsort(tasks.start_ns[members], kind="stable")]
    start = tasks.start_ns[operators]
    # The two start times can differ by their rounding.
    first = np.searchsorted(tasks.start_ns[members], start - 2).clip(max=len(members) - 1)
    first_start = tasks.start_ns[members[first]]
    is_own = (first_start >= start - 2) & (first_start <= tasks.end_ns[operators])
    return np.where(is_own, tasks.stream[members[first]], NONE)


class _HcclTasks:
    """HCCL's own tasks on one device. They are those of the runtime that run on streams with notifies."""

    def __init__(self, tasks: Rows, kinds: Text) -> None:
        self.tasks = tasks
        self.is_notify = kinds.where(lambda kind: "NOTIFY" in kind or "WRITE" in kind or kind == "OTHER")
        self.is_own_sync = kinds.where(lambda kind: "EVENT" in kind or "CAPTURE" in kind) | (tasks.role == Role.MARKER)
        self.is_runtime = kinds.present & ~self.is_own_sync
        self.is_on_models_stream = _streams_with(tasks, (tasks.role == Role.COMPUTING) | kinds.equals("MODEL_EXECUTE"))

    def _members(self, operators: Ints) -> Bools:
        tasks = self.tasks
        is_kernel = (tasks.stream != NONE) & (tasks.role == Role.COMMUNICATION)
        is_driver = is_kernel & tasks.name.where(lambda name: name.endswith(_HCCL_KERNEL_ENDINGS))
        is_suspect = self.is_runtime & (_streams_with(tasks, self.is_notify) | (tasks.role == Role.UNNAMED_KERNEL))
        return is_driver | ((is_kernel | is_suspect) & _lie_within(tasks, operators))

    def with_operators(self, operators: Ints) -> tuple[Ints, Array]:
        """Return the roles and streams, once the tasks inside these HCCL operators are no work of their own."""
        tasks = self.tasks
        role = tasks.role.copy()
        stream = tasks.stream.copy()
        is_member = self._members(operators)
        # HCCL prepares and finishes an operator with a few tasks outside the time that the profiler gives it.
        is_spare = self.is_runtime & np.isin(role, (Role.COPY, Role.OTHER)) & ~self.is_on_models_stream
        role[is_member | (is_spare & _streams_with(tasks, is_member))] = Role.HCCL_TASK
        # Of HCCL's streams, only the main one has events.
        is_main = is_member & (self.is_on_models_stream | _streams_with(tasks, self.is_own_sync))
        if is_member.any():
            stream[operators] = _stream_of_first_task(tasks, operators, rows(is_main if is_main.any() else is_member))
        return role, stream

    def without_operators(self) -> Ints:
        """Return HCCL's tasks in a file that lacks its operators. Their streams wait, record and copy."""
        tasks = self.tasks
        role = tasks.role
        is_hccl = self.is_runtime & ~self.is_on_models_stream & ~_streams_with(tasks, role == Role.COMMUNICATION)
        for needed in (self.is_notify & (role == Role.WAIT), self.is_notify & (role == Role.RECORD), role == Role.COPY):
            is_hccl &= _streams_with(tasks, needed)
        return rows(is_hccl)


def with_roles(tasks: Rows) -> tuple[Rows, list[str]]:
    """Give each task its role, and each HCCL operator its stream where the tasks show it. Return notes too.

    A task that has the role OTHER already is known to belong to no operator, and is named after its kind.
    """
    known = rows(tasks.role == Role.OTHER)
    kinds = _kinds(tasks).assigned(known, tasks.task_type.take(known))
    role = kinds.map(_role_of_kind, Role.COMPUTING, np.int32)
    role[known[~kinds.present[known]]] = Role.OTHER
    is_hccl = tasks.task_type.isin((HCCL_TYPE, "COMMUNICATION")) | tasks.name.where(
        lambda name: name.startswith("hcom_") or name.endswith(_HCCL_KERNEL_ENDINGS)
    )
    role[is_hccl & (role == Role.COMPUTING)] = Role.COMMUNICATION
    if not (role == Role.COMPUTING).any():
        role[role == Role.UNNAMED_KERNEL] = Role.COMPUTING

    tasks = tasks._replace(role=role, stream=tasks.stream.copy())
    notes = []
    for device in np.unique(tasks.device).tolist():
        own = rows(tasks.device == device)
        of_device = tasks.take(own)
        hccl = _HcclTasks(of_device, kinds.take(own))
        operators = rows(is_collective(of_device) & (of_device.stream == NONE) & (of_device.start_ns != NO_TIME))
        if len(operators):
            role[own], tasks.stream[own] = hccl.with_operators(operators)
        elif len(parts := own[hccl.without_operators()]):
            role[parts] = np.where(role[parts] == Role.COPY, Role.COMMUNICATION, Role.HCCL_TASK)
            notes = [_ONLY_TRANSFERS]
    return tasks, notes
