"""The methods that draw a plan."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from toolkit.analysis.compare.difference import Difference
from toolkit.api.plan_views import PlanViews
from toolkit.errors import OptionError
from toolkit.graph.arrays import NONE

if TYPE_CHECKING:
    from toolkit.views.dot import Picture


def _check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        raise OptionError(f"{name}={value!r:.60}: must be one of {', '.join(map(repr, choices))}.")


class PlanDrawing(PlanViews):
    def draw(
        self,
        by: str = "stream",
        *,
        show: str | None = None,
        around: str | None = None,
        size: int = 40,
        baseline: PlanViews | None = None,
        across: bool = False,
    ) -> Picture:
        """Draw the plan with its events and profiling points. Constants are left out. `.save` writes SVG or DOT.

        by: colour by "stream", "engine" or "frame".
        show: a box for each of the "nodes", "partitions", "frames" or "streams". By default the nodes; of a large
            graph the partitions, or if those are too many, its first nodes.
        around: draw only the `size` nodes that are nearest to this one.
        baseline: another plan. The nodes that have moved from it are highlighted.
        across: from left to right instead of downwards.

        >>> import toolkit as tk
        >>> tk.plan(tk.samples.load("training")).draw(show="streams")
        <Picture: 3 boxes for the streams of 'training', coloured by stream>
        """
        from toolkit.views import colors, plan_boxes, plan_picture

        _check_choice("by", by, colors.COLORINGS)
        _check_choice("show", show, (None, *plan_boxes.LEVELS) if around is None else (None, "nodes"))
        if not isinstance(size, int) or not 1 <= size <= plan_boxes.MAX_BOXES:
            raise OptionError(f"size={size!r:.60}: must be a whole number from 1 to {plan_boxes.MAX_BOXES}.")
        if not isinstance(baseline, PlanViews | None):
            raise OptionError(f"baseline must be a plan, from tk.plan or tk.recorded; found {type(baseline).__name__}.")
        changes = Difference(baseline.schedule, self.schedule) if baseline else None
        centre = NONE if around is None else self.schedule.names.find(around)
        boxes = plan_boxes.choose(self.schedule, show if around is None else "neighbourhood", centre, size)
        picture = plan_picture.drawing_of(self.schedule, boxes, by, changes, centre, across).render()
        baseline_files = baseline.schedule.input_files if baseline else ()
        return replace(picture, inputs=(*self.schedule.input_files, *baseline_files))
