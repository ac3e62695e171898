"""Drawing a plan as a user asks for it."""

from collections.abc import Collection
from dataclasses import replace

from toolkit.analysis.compare.difference import Difference
from toolkit.errors import OptionError
from toolkit.graph.arrays import NONE
from toolkit.schedule.data import Schedule
from toolkit.views.pictures import colors, plan_boxes, plan_picture
from toolkit.views.pictures.dot import Picture


def _check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        raise OptionError(f"{name}={value!r:.60}: must be one of {', '.join(map(repr, choices))}.")


def draw(
    schedule: Schedule,
    by: str,
    show: str | None,
    around: str | None,
    size: int,
    baseline: Schedule | None,
    across: bool,
) -> Picture:
    _check_choice("by", by, colors.COLORINGS)
    _check_choice("show", show, (None, *plan_boxes.LEVELS) if around is None else (None, "nodes"))
    if not isinstance(size, int) or not 1 <= size <= plan_boxes.MAX_BOXES:
        raise OptionError(f"size={size!r:.60}: must be a whole number from 1 to {plan_boxes.MAX_BOXES}.")
    changes = Difference(baseline, schedule) if baseline else None
    centre = NONE if around is None else schedule.names.find(around)
    boxes = plan_boxes.choose(schedule, show if around is None else "neighbourhood", centre, size)
    picture = plan_picture.drawing_of(schedule, boxes, by, changes, centre, across).render()
    return replace(picture, inputs=(*schedule.input_files, *(baseline.input_files if baseline else ())))
