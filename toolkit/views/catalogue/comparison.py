"""The tables of a comparison."""

from toolkit.views.catalogue.view import View

_CHANGES = "toolkit.views.tables.comparison_tables"
_MEMORY = "toolkit.views.tables.memory_tables"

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
