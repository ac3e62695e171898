"""The tables of a profile."""

from toolkit.views.catalogue.view import View

_OVERLAP = "toolkit.views.tables.overlap_tables"
_FILES = "toolkit.views.tables.file_tables"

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
