"""A profile's main figures, as the explorer and the report show them."""

from toolkit.analysis.profile.recording import has_timeline
from toolkit.analysis.profile.waits import Cause, longest_waits
from toolkit.formats.profile.data import ProfileData
from toolkit.graph.arrays import NONE
from toolkit.views.profile.summary import MeanStep, mean_step
from toolkit.views.text.headline import Tile
from toolkit.views.text_block import time_text

_SHORT_CAUSES = {Cause.EVENT: "for an event", Cause.HOST: "for the host", Cause.COPY: "for a copy"}


def _of_step(step: MeanStep, number: int) -> list[Tile]:
    def tile(key: str, title: str, us: float, remark: str, view: str, help: str) -> Tile:
        return Tile(key, title, time_text(us), remark, "same", view, help)

    def share(us: float) -> str:
        return f"{step.share(us)} of the time"

    title = "Step" if number == NONE else f"Step {number}"
    remark = f"mean of {step.steps:,}" if step.steps > 1 else "from the profile"
    hidden = f"{step.overlapped / (step.communication or 1):.0%} of all HCCL"
    tiles = [
        tile("total", title if step.steps else "Run", step.total, remark, "split", "Computing, exposed and free time."),
        tile("computing", "Computing", step.computing, share(step.computing), "costliest", "An operator computes."),
    ]
    if step.communication:
        tiles += [
            tile("exposed", "Exposed HCCL", step.exposed, share(step.exposed), "overlap", "Only HCCL operators run."),
            tile("hidden", "Hidden HCCL", step.overlapped, hidden, "overlap", "HCCL operators run beside computing."),
        ]
    return [*tiles, tile("free", "Free", step.free, share(step.free), "waits", "No operator runs.")]


def tiles(profile: ProfileData, number: int = NONE) -> list[Tile]:
    """Return the figures of one step, or the mean of all."""
    step = mean_step(profile, number)
    figures = _of_step(step, number) if step else []
    if has_timeline(profile) and len((waits := longest_waits(profile)).task):
        length = time_text((waits.end_ns[0] - waits.start_ns[0]) / 1000)
        cause = _SHORT_CAUSES.get(waits.cause[0], "cause not shown")
        figures.append(Tile("wait", "Longest wait", length, cause, "same", "waits", "Of the whole profile."))
    return figures
