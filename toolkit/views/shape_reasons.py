"""Why a node or a frame is static or dynamic: its rule's sentence, filled in."""

from toolkit.graph.arrays import NONE, Objects
from toolkit.graph.column import objects
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import ShapeRule


def _sentence(schedule: Schedule, rule: int, subject: str, cause: int) -> str:
    other = "another node" if cause == NONE else repr(schedule.names.shown[cause])
    return ShapeRule(rule).sentence.format(node=subject, cause=other, limit=schedule.options.static_min_ops)


def shape_sentence(schedule: Schedule, node: int, subject: str) -> str:
    """`subject` is how the sentence refers to the node."""
    return _sentence(schedule, schedule.shape.rule[node], subject, schedule.shape.cause[node])


def frame_reasons(schedule: Schedule) -> Objects:
    reasons = []
    for rule, node in zip(schedule.frames.rule.tolist(), schedule.frames.cause.tolist(), strict=True):
        if node == NONE:
            reasons.append(_sentence(schedule, rule, "Each of its nodes", NONE))
        else:
            subject = f"{schedule.graph.nodes.type[node]} {schedule.names.shown[node]!r}"
            reasons.append(shape_sentence(schedule, node, subject))
    return objects(reasons)
