"""Drawing a plan as a user asks for it."""

from collections.abc import Collection
from dataclasses import replace

from toolkit.analysis.compare.difference import Difference
from toolkit.errors import OptionError
from toolkit.graph.arrays import NONE
from toolkit.schedule.data import Schedule
from toolkit.views.pictures import colors, folded_boxes, folded_picture, plan_boxes, plan_picture
from toolkit.views.pictures.dot import Picture
from toolkit.views.pictures.outline import Fold, nodes_of_module, outline_of

_READABLE_NODES = 300
_READABLE_IN_A_MODULE = 100


def _check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        raise OptionError(f"{name}={value!r:.60}: must be one of {', '.join(map(repr, choices))}.")


def _folded(schedule: Schedule, module: str | None, show: str | None) -> folded_boxes.Folded:
    outline = outline_of(schedule)
    if module is None:
        return folded_boxes.fold(outline, outline.overview)
    fold = outline.fold_of(module, nodes_of_module(schedule, module))
    if show == "nodes" and len(fold.nodes) > plan_boxes.MAX_BOXES:
        raise OptionError(
            f"module={module!r:.60} has {len(fold.nodes):,} nodes, and a picture holds {plan_boxes.MAX_BOXES}. Name a "
            "smaller module, or leave out `show`."
        )
    if show == "nodes" or (show is None and len(fold.nodes) <= _READABLE_IN_A_MODULE):
        fold = Fold(fold.name, fold.title, fold.nodes, list, is_module=True)
    return folded_boxes.fold(outline, (fold,))


def _has_readable_nodes(schedule: Schedule) -> bool:
    links, visible, _ = plan_boxes.scene_of(schedule)
    link_count = (visible[links.src] & visible[links.dst]).sum()
    return bool(visible.sum() <= _READABLE_NODES and link_count <= 2 * _READABLE_NODES)


def draw(
    schedule: Schedule,
    by: str,
    show: str | None,
    around: str | None,
    size: int,
    baseline: Schedule | None,
    across: bool,
    module: str | None = None,
) -> Picture:
    _check_choice("by", by, colors.COLORINGS)
    if around is not None and module is not None:
        raise OptionError("`around` and `module` both say which part to draw. Pass one of them.")
    levels = plan_boxes.LEVELS if around is None and module is None else ("nodes",)
    _check_choice("show", show, (None, "modules", *levels) if around is None else (None, *levels))
    if not isinstance(size, int) or not 1 <= size <= plan_boxes.MAX_BOXES:
        raise OptionError(f"size={size!r:.60}: must be a whole number from 1 to {plan_boxes.MAX_BOXES}.")
    changes = Difference(baseline, schedule) if baseline else None
    is_too_large = show is None and around is None and not _has_readable_nodes(schedule)
    if module is not None or show == "modules" or is_too_large:
        drawing = folded_picture.drawing_of(schedule, _folded(schedule, module, show), by, None, changes, across)
    else:
        centre = NONE if around is None else schedule.names.find(around)
        boxes = plan_boxes.choose(schedule, (show or "nodes") if around is None else "neighbourhood", centre, size)
        drawing = plan_picture.drawing_of(schedule, boxes, by, changes, centre, across)
    return replace(drawing.render(), inputs=(*schedule.input_files, *(baseline.input_files if baseline else ())))
