"""The memory view: live bytes along the node order, and the buffers that are alive at the selection."""

import numpy as np

from toolkit.graph.arrays import NONE
from toolkit.pipeline.memory.recorded import feature_map_of
from toolkit.ui.assets import module
from toolkit.ui.explorer.pane import Pane
from toolkit.views import event_nodes
from toolkit.views.pictures import memory_picture
from toolkit.views.text import memory_words
from toolkit.views.text.links import links_in
from toolkit.words import counted, size_text

_BUFFERS_SHOWN = 30


class MemoryPane(Pane):
    _esm = module("memory.js")

    def _selected_row(self) -> int:
        name = self.explorer.selection
        return NONE if name is None else event_nodes.find(self.session.plan.schedule, name).node

    def refresh(self) -> None:
        schedule = self.session.plan.schedule
        layout = feature_map_of(schedule)
        if layout.peak == NONE or (layout.total_bytes is None and not schedule.graph.graphs.dynamic[0]):
            self.data = {"text": f"The plan has {memory_words.size_words(layout)}"}
            return
        selected = self._selected_row()
        node = layout.peak if selected == NONE else selected
        alive = np.flatnonzero(layout.alive_at(node))
        largest = alive[np.argsort(-layout.buffers.bytes[alive], kind="stable")[:_BUFFERS_SHOWN]]
        where = f"{'the peak, ' if node == layout.peak else ''}{schedule.names.shown[node]!r}"
        heading = f"{size_text(layout.live_bytes[node])} in {counted(len(alive), 'buffer')} at {where}"
        if len(largest) < len(alive):
            heading += f". These are the {len(largest)} largest."
        no_size = [] if layout.total_bytes is not None else [f"The plan has {memory_words.size_words(layout)}"]
        buffers = [memory_words.buffer_row(layout, buffer) for buffer in largest.tolist()]
        self.data = {
            "links": links_in(schedule, [heading, *(life for *_, life in buffers)]),
            "svg": memory_picture.draw(layout, selected).svg,
            "heading": heading,
            "buffers": buffers,
            "text": " ".join([*no_size, *memory_words.memory_caveats(layout)]),
        }

    def follow_selection(self) -> None:
        self.refresh()

    def _select(self, node: int) -> None:
        self.explorer.selection = self.session.plan.schedule.names.shown[node]

    def on_point(self, x: float) -> None:
        self._select(memory_picture.node_at(feature_map_of(self.session.plan.schedule), x))

    def on_move(self, nodes: int) -> None:
        """Move the selection along the node order. Without one, or by 0 nodes, go to the peak."""
        schedule = self.session.plan.schedule
        selected = self._selected_row()
        if selected == NONE or not nodes:
            self._select(feature_map_of(schedule).peak)
        else:
            self._select(min(max(selected + nodes, 0), len(schedule.graph) - 1))
