"""The tables of a run."""

from toolkit.views.catalogue.view import View

_TIMES = "toolkit.views.tables.timing_tables"
_OVERLAP = "toolkit.views.tables.overlap_tables"

RUN_VIEWS = (
    View(
        "bounds",
        f"{_TIMES}:bounds",
        "The measured and the simulated step, beside the times that no plan can beat.",
        {"figure": "Which time it is.", "meaning": "How it is worked out."},
    ),
    View(
        "timeline",
        f"{_TIMES}:timeline",
        "One row per operator that takes time, in node order, with its slack and what it waited for.",
        {
            "slack_us": "How much later it could end without making the step longer.",
            "cube": "The cube cores that it holds.",
            "vector": "The vector cores that it holds. On a chip with one kind of core, all count as `cube`.",
            "family": "The family of operators by whose law it is estimated.",
            "floor_us": "What it takes however small it is. An estimate is this plus the longer of the next two.",
            "core_us": "The estimated time of its work on its cores, on an AI CPU or on the link.",
            "memory_us": "How long its memory traffic alone would take.",
        },
        alias="times",
        is_everyday=True,
        in_report=False,  # the report draws it
    ),
    View(
        "critical_path",
        f"{_TIMES}:critical_path",
        "The chain of operators that sets the step time. Its gaps and durations add up to the step.",
        {"gap_us": "The time from the end of the row before."},
        is_everyday=True,
    ),
    View(
        "breakdown",
        f"{_TIMES}:breakdown",
        "The critical path by cause, and what the measured step has beyond it.",
        {"part": "The cause. `unexplained` is the measured step less the simulated one."},
    ),
    View(
        "waits",
        f"{_TIMES}:waits",
        "One row per operator before which its stream stood idle. The longest wait comes first.",
        {"event": "The event that it waited for last."},
        empty="No stream stands idle before an operator.",
        is_everyday=True,
    ),
    View(
        "streams",
        f"{_TIMES}:streams",
        "One row per logical stream: how busy it is, and how much of that other streams hide.",
        {"physical_stream": "The physical stream of its first operator.", "wait_us": "Its waits, added up."},
        alias="stream_times",
    ),
    View(
        "pools",
        f"{_TIMES}:pools",
        "One row per pool of cores: its use, its peak, and the time that operators queued for it.",
        {"pool": "`cube`, `vector`, `aicpu` or `link`.", "peak": "The most units in use at once."},
    ),
    View(
        "cost_sources",
        f"{_TIMES}:cost_sources",
        "For each engine, the share of time from the profile, the graph, an override and the estimate.",
        {"source": "Where the cost comes from.", "share_of_engine": "The share of that engine's time."},
    ),
    View(
        "calibration",
        "toolkit.views.cost_views:calibration_table",
        "One row per family of operators: the estimate's error on the profiled kernels, before and after calibration.",
        {
            "family": "The family of operators. The first row is about all of them.",
            "kernels": "The measured kernels that differ in type or shapes.",
            "measured_over_estimate": "The median of measured time / estimate, before calibration.",
            "error_before": "The median factor between estimate and measurement. 1 is exact.",
            "error_after": "The same, with each kernel's estimate corrected by other kernels only.",
        },
        empty="There is no profile, or no measured operator has known shapes.",
    ),
    View(
        "overlap",
        f"{_OVERLAP}:label_overlap",
        "One row per stream label: its hidden and exposed time, and the operator that blocks the overlap.",
        {"blocker": "The operator that waits for it longest while nothing else runs."},
        empty="No operator has a stream label.",
        is_everyday=True,
    ),
    View(
        "collectives",
        f"{_OVERLAP}:collective_overlap",
        "One row per HCCL operator: its bytes, its hidden and exposed time, and what blocks the overlap.",
        {
            "group": "Its communication group.",
            "bytes": "The bytes of its inputs.",
            "fusion": "GE's attribute `fusion`.",
            "bucket": "GE's attribute `fusion_id`.",
            "blocker": "The operator that waits for it longest while nothing else runs.",
        },
        empty="The graph has no HCCL operator.",
        is_everyday=True,
    ),
    View(
        "core_conflicts",
        f"{_OVERLAP}:core_conflicts",
        "One row per moment at which the core limits of concurrent operators add up to more than the device has.",
        {
            "pool": "`cube` or `vector`.",
            "nodes": "The operators that are ready together.",
            "limits": "Their core limits.",
            "total": "The sum of those limits.",
        },
    ),
    View(
        "step_split",
        f"{_OVERLAP}:split",
        "The step cut at its profiling points, beside the medians of the profile's step trace.",
        {
            "part": "The column of msprof's step trace.",
            "simulated_us": "The simulated time. It is missing where GE emits no mark.",
            "measured_us": "The median of the step trace.",
        },
    ),
    View(
        "proposed_points",
        f"{_OVERLAP}:proposed_points",
        "Better values for `fp_point` and `bp_point`, where GE finds none, follows the wrong input or picks a Recv.",
        {"current": "The node that GE picks.", "proposed": "The node to name.", "reason": "Why."},
    ),
    View(
        "notes",
        "toolkit.views.text.run_words:notes_view",
        "One row per caveat of this run, and per assumption that it makes.",
        alias="run_notes",
    ),
)
