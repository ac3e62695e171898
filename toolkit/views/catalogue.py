"""Every table, declared once. Python, the command line, the explorer, the report and the manual all read this.

It imports no table's code, so that the command line's help appears at once.
"""

from __future__ import annotations

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pandas as pd


class View(NamedTuple):
    name: str
    """The attribute in Python."""
    function: str
    """Takes the data of the view's owner, and returns the table."""
    about: str
    columns: Mapping[str, str] = {}
    """What the columns mean, beyond the common ones that docs/generate.py lists."""
    empty: str = "There are none."
    """What it means if there are no rows."""
    alias: str = ""
    """The name in the explorer and on the command line, if another owner has a view of the same name."""
    is_everyday: bool = False
    """The explorer gives it a button. The others are in a list."""
    in_report: bool = True

    @property
    def key(self) -> str:
        return self.alias or self.name

    def table(self, data: Any) -> pd.DataFrame:
        return resolve_name(self.function)(data)


_GRAPH = "toolkit.views.tables.graph_tables"
_PLAN = "toolkit.views.tables.plan_tables"
_ORDER = "toolkit.views.text.order_views"
_TIMES = "toolkit.views.tables.timing_tables"
_OVERLAP = "toolkit.views.tables.overlap_tables"
_CHANGES = "toolkit.views.tables.comparison_tables"
_MEMORY = "toolkit.views.tables.memory_tables"
_FILES = "toolkit.views.tables.file_tables"

GRAPH_VIEWS = (
    View(
        "nodes",
        f"{_GRAPH}:nodes",
        "One row per node of the file, with those of subgraphs and GE's Send and Recv nodes.",
        {
            "engine": "The engine that the file records, if any.",
            "shape": "The shape of the first output. -1 is an unknown size.",
            "dtype": "The data type of the first output.",
            "stream": "The physical stream that the file records, if GE has assigned streams.",
            "cost_us": "The node's own cost, if it has one.",
        },
    ),
    View(
        "edges",
        f"{_GRAPH}:edges",
        "One row per data edge or control edge.",
        {
            "producer": "The node that the edge leaves.",
            "output": "The producer's output port. A control edge has none.",
            "consumer": "The node that the edge enters.",
            "input": "The consumer's input port. A control edge has none.",
            "control": "The edge orders the two nodes, but carries no tensor.",
        },
    ),
)

PLAN_VIEWS = (
    View(
        "nodes",
        f"{_PLAN}:nodes",
        "One row per node of the planned graph, in execution order, without GE's Send and Recv nodes.",
        {
            "stream": "The logical stream. Some nodes, such as constants, have none.",
            "attached_streams": "The attached streams that the operator asked for.",
            "rule": "Why the node is on its stream: a StreamRule.",
            "dynamic": "The node is in an unknown-shape subgraph, so the host launches it.",
            "frame": "The known-shape or unknown-shape subgraph that it is in, or was in before GE unfolded that.",
            "engine_rule": "Where its engine comes from: an EngineRule.",
            "shape_rule": "Why it is static or dynamic: a ShapeRule.",
            "partition_rule": "Why it is in its engine subgraph: a PartitionRule.",
            "members": "The model's operators that became this node. A node that GE inserts has none.",
        },
        is_everyday=True,
    ),
    View(
        "streams",
        f"{_PLAN}:streams",
        "One row per physical stream.",
        {
            "stream": "The physical stream.",
            "engines": "The engines of its nodes.",
            "tasks": "Its tasks, as GE counts them against the chip's limit. Estimated, unless the file lists them.",
            "attached": "It is an attached stream, which an operator asked for.",
        },
        is_everyday=True,
    ),
    View(
        "events",
        f"{_PLAN}:events",
        "One row per event or notify.",
        {
            "kind": "`event` or `notify`.",
            "from_stream": "The physical stream of the Send.",
            "to_stream": "The physical stream of the Recv.",
            "from_logical_stream": "The logical stream of the Send.",
            "to_logical_stream": "The logical stream of the Recv.",
            "rule": "Why the event exists: an EventRule.",
        },
        empty="No stream waits for another.",
        is_everyday=True,
    ),
    View(
        "partitions",
        f"{_PLAN}:partitions",
        "One row per engine subgraph, with the stream of its first node.",
        {
            "stream": "The logical stream of its first node.",
            "rule": "The StreamRule of that node.",
            "first_node": "Its earliest node, which gives it its engine and its stream label.",
        },
        is_everyday=True,
    ),
    View(
        "frames",
        f"{_PLAN}:frames",
        "One row per known-shape or unknown-shape subgraph, with the operator that made it dynamic.",
        {
            "name": "The subgraph.",
            "dynamic": "It is an unknown-shape subgraph: the host launches its nodes one by one.",
            "reason": "Why, in a sentence.",
            "operator": "The operator that made it dynamic.",
            "rule": "The ShapeRule of that operator.",
        },
        empty="GE does not split this graph into known-shape and unknown-shape subgraphs.",
        is_everyday=True,
    ),
    View(
        "tasks",
        f"{_PLAN}:tasks",
        "One row per task. The tasks of a model stand in the order in which GE issues them.",
        {
            "stream": "The physical stream.",
            "kind": "`kernel`, `record`, `wait`, `notify_record`, `notify_wait`, `mark`, `activate` or `other`.",
            "node": "The node that the task runs, or stands beside.",
        },
        is_everyday=True,
        in_report=False,
    ),
    View(
        "profiling_points",
        f"{_PLAN}:profiling_points",
        "One row per point at which GE takes a timestamp when profiling is on.",
        {
            "kind": "`fp`, `bp`, `end`, `all_reduce` or `get_next`.",
            "node": "The node, or GE's name for the Recv that it picks.",
            "stream": "The physical stream.",
            "log_id": "The id of the mark. An all-reduce or a get-next has a second mark, with the next id.",
            "rule": "How GE found the point: a PointRule.",
            "via": "The input, anchor or sender through which GE found it.",
        },
        is_everyday=True,
    ),
    View(
        "activations",
        f"{_PLAN}:activations",
        "One row per stream that a node activates. A graph without control flow has none.",
        {
            "node": "The StreamActive or StreamSwitch node. For a subgraph that has none, the node that owns it.",
            "stream": "The physical stream.",
            "next_iteration": "It starts the stream again for the next turn of a loop.",
        },
        empty="No node activates a stream.",
        is_everyday=True,
    ),
    View(
        "rewrites",
        "toolkit.views.tables.preparation_tables:rewrites",
        "One row per node of the input, with what the preparation made of it, and one per node that it inserted.",
        {
            "type": "The operator type, as the input has it.",
            "outcome": "`kept`, `fused`, `folded`, `removed` or `inserted`.",
            "into": "The node of the plan that it has become, or become a part of.",
            "rule": "Why: a PrepareRule.",
            "reason": "Why, in a sentence.",
        },
        empty="The graph is planned as it stands.",
        in_report=False,
    ),
    View(
        "buffers",
        f"{_MEMORY}:buffers",
        "One row per buffer of the feature map: a workspace, or an output with its aliases.",
        {
            "maker": "The node that starts the buffer.",
            "port": "The maker's output port, or the number of its workspace.",
            "workspace": "It is a workspace, and not an output.",
            "kind": "`shared` if it takes turns with others; else `input`, `output`, `atomic` or `reserved`.",
            "bytes": "Its size, with GE's padding.",
            "begin": "The position in `plan.nodes` at which its life begins.",
            "end": "The position at which its life ends.",
            "never_freed": "A reader is on a stream for which the maker's stream never waits afterwards.",
            "at_peak": "It is alive at the peak.",
            "last_reader": "The last node that reads it.",
            "kept_by": "The reader on another stream that makes it outlive its last reader.",
            "stream": "The logical stream of its maker.",
            "block": "Buffers with the same number lie in one block. Only an exact prediction has blocks.",
            "charged_bytes": "Its share of the predicted size. A block is charged to its first largest buffer.",
            "offset": "Its address in a recorded layout.",
        },
        empty="The plan has no static model with sized tensors.",
    ),
    View(
        "live_bytes",
        f"{_MEMORY}:live_bytes",
        "One row per node of a static model, with the bytes that are alive there.",
        {
            "position": "Its position in `plan.nodes`.",
            "live_bytes": "The sizes of the buffers that are alive, added up.",
            "needed_bytes": "The same, if each buffer ended at its last reader.",
        },
        empty="The plan has no static model.",
        in_report=False,  # the report draws it
    ),
    View(
        "model_memory",
        f"{_MEMORY}:model_memory",
        "One row per static model, with the size and the peak of its feature map.",
        {
            "total_bytes": "GE's `memory_size`.",
            "io_bytes": "The part of it for the model's inputs and outputs.",
            "peak_bytes": "The most bytes that are alive at one node.",
            "peak_node": "The first such node.",
            "source": "`recorded`, `predicted`, or `estimated` if the graph is too large for GE's exact rules.",
        },
        empty="The plan has no static model with sized tensors.",
    ),
    View(
        "notes",
        f"{_PLAN}:notes",
        "One row per assumption, tie, or option that had no effect.",
        is_everyday=True,
    ),
    View(
        "settings",
        f"{_PLAN}:settings",
        "One row per option, with its value and where that comes from.",
        {
            "value": "Its value in this plan.",
            "source": "`call`, `file`, `inferred` or `default`.",
            "ge": "GE's option key or environment variable.",
        },
        is_everyday=True,
    ),
    View(
        "findings",
        f"{_ORDER}:findings",
        "One row per race, deadlock, event with one end, memory fault or exceeded limit. `verify` returns this table.",
        {
            "kind": "`race`, `deadlock`, `unpaired`, `address`, `refused` or `limit`.",
            "node": "The node that does not wait, or waits for ever.",
            "other": "The node that it depends on, or waits for.",
            "message": "The finding, in a sentence.",
        },
        empty="No race, no deadlock, no event with one end, no fault of memory, and no limit of the chip is exceeded.",
        is_everyday=True,
        in_report=False,  # it has a section of its own
    ),
)

COMPARISON_VIEWS = (
    View(
        "moved",
        f"{_CHANGES}:moved",
        "One row per node that changes its stream. Streams are paired by the nodes that they share, not by number.",
        {"rule": "Why the node is on its stream: a StreamRule."},
        empty="Every node shares its stream with the same nodes as in the baseline.",
        is_everyday=True,
    ),
    View(
        "events",
        f"{_CHANGES}:events",
        "One row per event that is removed or added.",
        {
            "from_stream": "The logical stream of the Send.",
            "to_stream": "The logical stream of the Recv.",
            "from_physical_stream": "The physical stream of the Send.",
            "to_physical_stream": "The physical stream of the Recv.",
            "rule": "Why the event exists: an EventRule.",
        },
        empty="The baseline has the same events.",
        alias="changed_events",
        is_everyday=True,
    ),
    View(
        "frames",
        f"{_CHANGES}:frames",
        "One row per operator that turns static or dynamic, or changes its known-shape or unknown-shape subgraph.",
        {"dynamic": "The host launches the operator.", "frame": "Its known-shape or unknown-shape subgraph."},
        alias="changed_frames",
    ),
    View("engines", f"{_CHANGES}:engines", "One row per node that changes its engine.", alias="changed_engines"),
    View(
        "points",
        f"{_CHANGES}:points",
        "One row per profiling point that is removed or added.",
        {"kind": "The kind of point.", "rule": "How GE found the point: a PointRule."},
        alias="changed_points",
    ),
    View(
        "options",
        f"{_CHANGES}:options",
        "One row per option whose value differs.",
        {"before": "Its value in the first plan.", "after": "Its value in the second plan."},
        alias="changed_options",
    ),
    View(
        "labels",
        f"{_CHANGES}:labels",
        "One row per stream label that was asked for and did not take effect.",
        {"plan": "`before` or `after`.", "example": "One of its nodes.", "reason": "Why it did not take effect."},
        alias="idle_labels",
    ),
    View(
        "kernels",
        f"{_CHANGES}:kernels",
        "One row per pair of kernels that share some of their members, but not all.",
        {"members": "The model's operators that became this kernel."},
        empty="Both plans fuse their common operators alike.",
        alias="changed_kernels",
    ),
    View(
        "unmatched",
        f"{_CHANGES}:unmatched",
        "One row per operator that only one of the two plans has.",
        {"members": "The model's operators that became this node."},
    ),
    View(
        "buffers",
        f"{_MEMORY}:changed_buffers",
        "One row per buffer that accounts for a change in the predicted feature map. The largest rise comes first.",
        {
            "maker": "The node that starts the buffer.",
            "port": "The maker's output port, or the number of its workspace.",
            "workspace": "It is a workspace, and not an output.",
            "bytes": "Its size, with GE's padding.",
            "change_bytes": "The change in its `charged_bytes`. The column adds up to the change in size.",
            "never_freed": "A reader is on a stream for which the maker's stream never waits afterwards.",
            "kept_by": "The reader on another stream that makes it outlive its last reader.",
        },
        empty="The baseline has the same layout, or the two sizes cannot be compared.",
        alias="changed_buffers",
    ),
)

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

PROFILE_VIEWS = (
    View("ops", f"{_FILES}:profile_ops", "One row per operator name, in order of first appearance."),
    View(
        "rows",
        f"{_FILES}:profile_rows",
        "One row per task. `start_ns` is the file's exact time, and `start_us` counts from the earliest task.",
    ),
    View("steps", f"{_FILES}:profile_steps", "One row per iteration of the step trace."),
    View("reduces", f"{_FILES}:profile_reduces", "One row per all-reduce of the step trace."),
    View(
        "overlap",
        f"{_OVERLAP}:profiled_overlap",
        "One row per stream: its busy time, and how much of that other streams hide.",
    ),
    View("notes", f"{_FILES}:profile_notes", "One row per thing that was left out or changed while reading."),
)
