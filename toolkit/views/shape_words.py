"""Why a node or a frame is static or dynamic, in words."""

from toolkit.graph.arrays import NONE, Objects
from toolkit.graph.column import objects
from toolkit.pipeline.rules import ShapeRule
from toolkit.pipeline.schedule import Schedule

# Each completes a sentence whose subject is the node. {cause} is the node that the rule refers to.
SHAPE_PHRASES = {
    ShapeRule.STATIC_GRAPH: "lies in a model in which nothing is dynamic",
    ShapeRule.RECORDED: "lies in a graph that the file flags so",
    ShapeRule.KNOWN_SHAPE: "has known shapes, in a cluster large enough to stay static",
    ShapeRule.NO_TILING: "has an unknown but bounded shape and needs no tiling",
    ShapeRule.CONSTANTS: "is a constant, and all constants share one static frame",
    ShapeRule.UNFRAMED: "stays in the graph that was split, which the host runs",
    ShapeRule.ENCLOSED: "lies in a nested graph that is static or dynamic as a whole",
    ShapeRule.UNKNOWN_SHAPE: "has an unknown shape",
    ShapeRule.FORCED: "is marked dynamic by `_force_unknown_shape` or `_is_unknown_shape`",
    ShapeRule.HOST_CPU: "runs on the host CPU",
    ShapeRule.DYNAMIC_BODY: "has a nested graph that holds {cause}, which is dynamic",
    ShapeRule.TILING_DEPENDS_ON_VALUE: "needs the value of an input for its tiling",
    ShapeRule.NO_ADDRESS_REFRESH: "cannot have its addresses refreshed",
    ShapeRule.NO_TILING_REVOKED: "has a bounded unknown shape, which stays static only if nothing else is dynamic",
    ShapeRule.FEEDS_DYNAMIC: "is a constant with control inputs that feeds {cause}, which is dynamic",
    ShapeRule.SHARED_STACK: "shares a stack with a dynamic operator",
    ShapeRule.CONTROL_FLOW_GROUP: "shares a control-flow construct with {cause}, which is dynamic",
    ShapeRule.BETWEEN_DYNAMIC: "lies between two directly connected dynamic operators, in the cluster of {cause}",
    ShapeRule.REF_VARIABLE: "refers to a variable that is written in the dynamic cluster of {cause}",
    ShapeRule.TOO_SMALL: "is in a static cluster with fewer than `static_min_ops` = {limit} operators",
    ShapeRule.ALL_DYNAMIC: "is dynamic like all nodes, by `static_min_ops` = -1, `host_placement` or lack of operators",
    ShapeRule.HOST_SCHEDULED: "lies in a graph with fewer nodes than `host_scheduling_threshold`",
    ShapeRule.SINGLE_OP: "lies in a single-operator graph with an unknown shape",
    ShapeRule.STAGE: "calls a pipeline stage, which the host always launches",
}
_STATIC_FRAMES = {
    ShapeRule.KNOWN_SHAPE: "All its shapes are known.",
    ShapeRule.CONSTANTS: "It holds the constants.",
    ShapeRule.RECORDED: "The file flags it so.",
}


def shape_phrase(schedule: Schedule, node: int) -> str:
    rule, cause = schedule.shape.rule[node], schedule.shape.cause[node]
    other = "another node" if cause == NONE else repr(schedule.names.shown[cause])
    return SHAPE_PHRASES[ShapeRule(rule)].format(cause=other, limit=schedule.options.static_min_ops)


def frame_reasons(schedule: Schedule) -> Objects:
    types, names = schedule.graph.nodes.type, schedule.names.shown
    return objects(
        [
            _STATIC_FRAMES.get(rule, "It is dynamic.")
            if node == NONE
            else f"{types[node]} {names[node]!r} {shape_phrase(schedule, node)}."
            for rule, node in zip(schedule.frames.rule.tolist(), schedule.frames.cause.tolist(), strict=True)
        ]
    )
