"""The public feature map of a plan."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from toolkit.graph.arrays import NONE
from toolkit.pipeline.memory.feature_map import why_no_size
from toolkit.pipeline.memory.prediction import predicted_map
from toolkit.pipeline.memory.recorded import feature_map_of
from toolkit.schedule.data import Schedule
from toolkit.views.tables import memory_tables
from toolkit.views.text import memory_words
from toolkit.views.text_block import Lines, TextBlock, headed
from toolkit.words import counted, size_text

if TYPE_CHECKING:
    from toolkit.views.pictures.dot import Picture


class Memory(TextBlock):
    """The memory for a plan's outputs and workspaces, with the model's inputs and outputs, but without weights.

    >>> import toolkit as tk
    >>> plan = tk.plan(tk.samples.load("inception"))
    >>> plan.replan(multi_stream_mode="LoadBalance:8").memory.total_bytes > 2 * plan.memory.total_bytes
    True
    """

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self.data = feature_map_of(schedule)
        self.total_bytes = self.data.total_bytes
        """GE's `memory_size`. It is None if the graph has no size, and `reason` then says why."""
        self.is_recorded = self.data.is_recorded
        """The figures are the file's own, and not predicted."""
        self.is_estimate = self.data.is_estimate
        """The graph is too large for GE's exact rules. Never compare an estimate with an exact size."""

    @property
    def reason(self) -> str:
        """Why there is no size, or ""."""
        return why_no_size(self._schedule) if self.total_bytes is None else ""

    @property
    def predicted_bytes(self) -> int | None:
        """What GE's current rules give for these streams. Of a predicted plan, that is `total_bytes`."""
        return predicted_map(self._schedule).total_bytes

    @property
    def peak_node(self) -> str | None:
        """The first node at which the most bytes are alive."""
        peak = self.data.peak
        return None if peak == NONE or self.total_bytes is None else str(self._schedule.names.shown[peak])

    @property
    def peak_bytes(self) -> int | None:
        """The bytes that are alive at `peak_node`. GE's layout has gaps, so it needs more."""
        return None if self.total_bytes is None else int(self.data.live_bytes.max())

    @property
    def buffers(self) -> pd.DataFrame:
        """One row per buffer, as in `plan.buffers`."""
        return memory_tables.buffers(self._schedule)

    @property
    def live_bytes(self) -> pd.DataFrame:
        """One row per node, as in `plan.live_bytes`."""
        return memory_tables.live_bytes(self._schedule)

    @property
    def models(self) -> pd.DataFrame:
        """One row per static model, as in `plan.model_memory`."""
        return memory_tables.model_memory(self._schedule)

    @property
    def caveats(self) -> list[str]:
        """The reasons why GE's size may differ."""
        return list(memory_words.memory_caveats(self.data))

    def plot(self) -> Picture:
        """Draw the live bytes along the node order, with the peak marked. `.save` writes SVG."""
        from toolkit.views.pictures import memory_picture

        return memory_picture.draw(self.data)

    def _text(self) -> tuple[str, Lines]:
        layout = self.data
        lines = [("size", memory_words.size_words(layout))]
        if self.total_bytes is not None and self.peak_node:
            alive = counted(int(layout.alive_at(layout.peak).sum()), "buffer")
            lines.append(("", f"{size_text(self.models['io_bytes'][0])} of it for inputs and outputs"))
            lines.append(("peak", f"{size_text(layout.live_bytes.max())} in {alive}, at {self.peak_node!r}"))
        if layout.never_ends.any():
            held = layout.buffers.bytes[layout.never_ends]
            cause = "read on a stream for which the maker's stream never waits"
            lines.append(("never freed", f"{size_text(held.sum())} in {counted(len(held), 'buffer')}, {cause}"))
        if self.is_recorded and self.total_bytes is not None:
            lines.append(("by the rules", memory_words.size_words(predicted_map(self._schedule))))
        return f"Memory of {self._schedule.graph.name!r}", lines + headed("caveats", self.caveats)
