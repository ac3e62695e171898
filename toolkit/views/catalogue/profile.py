"""The tables of a profile."""

from toolkit.views.catalogue.view import View

_TABLES = "toolkit.views.profile.tables"
_ROLE = (
    "`computing` or `communication`, which are work; or `hccl_task`, `copy`, `wait`, `record`, `marker`, "
    "`unnamed_kernel` or `other`."
)
_OF_OPERATORS = {
    "type": "The operator type. A trace has none.",
    "task_type": "The kind of core, or `HCCL`.",
    "calls": "How often it ran, in all steps.",
    "total_us": "The sum of its durations.",
    "share": "Its share of the durations of all operators.",
    "exposed_us": "The part of `total_us` in which no other operator ran.",
    "median_us": "The median duration.",
    "longest_us": "The longest duration.",
}
_OF_TASK = {
    "step": "The step, if the profile marks steps.",
    "stream": "The runtime's stream, which is not a stream id of a plan.",
    "start_us": "When it began, counted from the first operator.",
}

PROFILE_VIEWS = (
    View(
        "split",
        f"{_TABLES}:split",
        "One row per device and step: its computing, communication and free time, as the profiler defines them.",
        {
            "device": "The device, if the file numbers it.",
            "step": "The step. A profile that marks no steps has one row, without a number.",
            "computing_us": "The time in which any operator other than an HCCL operator runs.",
            "communication_us": "The time in which any HCCL operator runs.",
            "overlapped_us": "The time in which both run. It is a part of each of the two.",
            "free_us": "The time in which neither runs, up to the next step's first operator.",
            "exposed_us": "The communication that no computing hides.",
            "total_us": "The sum of computing, exposed and free time.",
            "source": "`profiler` if the row is from step_trace_time.csv, or else `tasks`.",
        },
        is_everyday=True,
    ),
    View(
        "overlap",
        f"{_TABLES}:overlap",
        "One row per stream: its busy time, and how much of that other streams hide.",
        {
            "stream": _OF_TASK["stream"],
            "collective": "The row is of the stream's HCCL operators.",
            "tasks": "How many operators ran, in all steps.",
            "busy_us": "The time in which one of them ran.",
            "hidden_us": "The part of that in which an operator of another row ran too.",
            "exposed_us": "The rest.",
        },
        is_everyday=True,
    ),
    View(
        "costliest",
        f"{_TABLES}:costliest",
        "One row per operator name, with the most time first.",
        {"name": "The operator.", **_OF_OPERATORS},
        is_everyday=True,
    ),
    View(
        "types",
        f"{_TABLES}:types",
        "One row per operator type and kind of core, with the most time first.",
        _OF_OPERATORS,
        is_everyday=True,
    ),
    View(
        "waits",
        f"{_TABLES}:waits",
        "One row per wait of 10 us or more, with the longest first.",
        {
            "name": "The operator that the wait held up.",
            "wait_us": "How long it waited.",
            "cause": "`event`, `host` (which launched it late), `copy`, or `unknown` if the profile does not show it.",
            "waited_for": "The operator after which the event was recorded, or the CANN call that the host was in.",
            "free_us": "The part of the wait in which no operator ran on the device.",
            "from_stream": "The stream that recorded the event.",
            **_OF_TASK,
        },
        empty="No operator waited for 10 us or more.",
        is_everyday=True,
    ),
    View(
        "tasks",
        f"{_TABLES}:tasks",
        "One row per task on the device, in the order in which they started, with the waits and copies of a trace or "
        "database in the folder.",
        {
            "name": "The operator, or else the kind of task.",
            "role": _ROLE,
            "task_type": "The profiler's type of the task.",
            "task": "The runtime's id of the task.",
            "duration_us": "How long it took.",
            "launch_us": "When the host launched it, if the profile says.",
            **_OF_TASK,
        },
        in_report=False,
    ),
    View("ops", f"{_TABLES}:ops", "One row per name in `rows`, in order of first appearance.", in_report=False),
    View(
        "rows",
        f"{_TABLES}:rows",
        "One row per task of a CSV or trace, or per operator of a database. `start_ns` is the file's exact time, and "
        "`start_us` counts from the earliest row.",
        in_report=False,
    ),
    View("steps", f"{_TABLES}:steps", "One row per iteration of the step trace.", empty="There is no step trace."),
    View("reduces", f"{_TABLES}:reduces", "One row per all-reduce of the step trace."),
    View("notes", f"{_TABLES}:notes", "One row per thing that was left out or changed while reading.", in_report=False),
)
