"""What makes a part of the graph dynamic: the first causes, not the operators that only inherit an unknown shape."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from toolkit.analysis.diagnose import launches
from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import UNKNOWN, Problem, Remedy
from toolkit.analysis.diagnose.settings import setting, unsetting
from toolkit.graph import optypes
from toolkit.graph.arrays import Bools, Ints, filled, mask_of, rows
from toolkit.graph.flattening import dependents
from toolkit.options import DECLARATIONS
from toolkit.schedule.rules import EngineRule, ShapeRule
from toolkit.words import counted

_MOST_CAUSES = 5
_SIZE_DEPENDS_ON_VALUES = """
    DynamicPartition ListDiff MaskedSelect NonMaxSuppressionV3 NonMaxSuppressionV6 NonZero SparseFillEmptyRows Unique
    UniqueConsecutive UniqueWithCounts UniqueWithCountsAndSorting Where
"""
_TO_THE_EDGE = "Or move it to the start or the end of the model, so that the rest stays static."
# Per rule: what is said of the operator, and the advice.
_BY_RULE = {
    ShapeRule.UNKNOWN_SHAPE: (
        "has an output whose size GE cannot know before it runs",
        f"Use a form whose output has a fixed size, such as a mask or padding. {_TO_THE_EDGE}",
    ),
    ShapeRule.TILING_DEPENDS_ON_VALUE: (
        "needs the value of an input for its tiling",
        "If that input never changes, make it a constant.",
    ),
    ShapeRule.NO_ADDRESS_REFRESH: (
        "has a kernel whose addresses cannot be refreshed",
        f"Replace it by another operator. {_TO_THE_EDGE}",
    ),
    ShapeRule.HOST_CPU: ("runs on the host CPU", f"Replace it by an operator that runs on the device. {_TO_THE_EDGE}"),
    ShapeRule.FORCED: (
        "is marked dynamic by `_force_unknown_shape` or `_is_unknown_shape`",
        "Find what sets that attribute, in the front end or in a pass, and remove it.",
    ),
}


class _Cause(NamedTuple):
    nodes: Ints
    """Operators of one type, or inputs. It is empty if the cause is an option."""
    clause: str
    advice: str
    remedies: tuple[Remedy, ...] = ()


def _of_inputs(case: Case) -> Iterator[_Cause]:
    inputs = case.open_inputs
    if len(inputs):
        tensor = case.schedule.graph.first_output(inputs[0])
        clause = f"the input {case.name(inputs[0])} has the shape {list(tensor.shape if tensor else ())}"
        if len(inputs) > 1:
            clause += f", and {counted(len(inputs) - 1, 'more input has', 'more inputs have')} unknown sizes too"
        yield _Cause(inputs, clause, launches.how_to_fix_shapes(case), tuple(launches.fixed_shapes(case)))


def _first_causes(case: Case) -> Bools:
    """Behind an open input, shape operators cause much that a fixed input would end. Only sure causes count there."""
    schedule = case.schedule
    graph = schedule.graph
    rule = schedule.shape.rule
    has_unknown_shape = rule == ShapeRule.UNKNOWN_SHAPE
    is_cause = has_unknown_shape & graph.nodes.type.isin(_SIZE_DEPENDS_ON_VALUES.split())
    is_cause |= np.isin(rule, (ShapeRule.TILING_DEPENDS_ON_VALUE, ShapeRule.NO_ADDRESS_REFRESH))
    if not len(case.open_inputs):
        reads_unknown = mask_of(graph.edges.dst[graph.edge_tensors.where(lambda each: each.is_unknown)], len(graph))
        others = has_unknown_shape | np.isin(rule, (ShapeRule.FORCED, ShapeRule.HOST_CPU))
        others &= ~reads_unknown & (schedule.engine_rule != EngineRule.SMALL_ON_HOST)
        is_cause |= others & ~dependents(graph, rows(is_cause))
    is_plumbing = graph.has_subgraphs | graph.nodes.type.isin(optypes.INPUT | {optypes.NET_OUTPUT})
    return is_cause & schedule.is_dynamic & ~is_plumbing


def _of_operators(case: Case) -> Iterator[_Cause]:
    schedule = case.schedule
    causes = rows(_first_causes(case))
    kind = schedule.shape.rule[causes].astype(np.int64) << 32 | schedule.graph.nodes.type.codes[causes]
    for first in np.sort(np.unique(kind, return_index=True)[1])[:_MOST_CAUSES].tolist():
        nodes = causes[kind == kind[first]]
        rule = ShapeRule(schedule.shape.rule[nodes[0]])
        predicate, advice = _BY_RULE[rule]
        clause = f"{case.typed(nodes[0])} {predicate}"
        if len(nodes) > 1:
            clause += f" ({len(nodes):,} operators of this type in all)"
        remedies = launches.tiling_on_device(case) if rule == ShapeRule.TILING_DEPENDS_ON_VALUE else ()
        yield _Cause(nodes, clause, advice, tuple(remedies))


def _of_options(case: Case) -> Iterator[_Cause]:
    schedule = case.schedule
    if schedule.options.host_placement:
        yield _Cause(filled(0), "`host_placement` is on", "Build without `host_placement`.")
    elif schedule.options.static_min_ops == -1:
        remedies = setting(case, "Keep known shapes static", static_min_ops=DECLARATIONS["static_min_ops"].default)
        yield _Cause(filled(0), "`static_min_ops` is -1", "Leave `static_min_ops` at its default.", tuple(remedies))
    elif (schedule.shape.rule == ShapeRule.HOST_SCHEDULED).any():
        clause = "the graph has fewer nodes than `host_scheduling_threshold`"
        remedies = unsetting(case, "host_scheduling_threshold", 0, "")
        yield _Cause(filled(0), clause, "Build without `host_scheduling_threshold`.", tuple(remedies))


def _causes(case: Case) -> list[_Cause]:
    causes = list(_of_options(case)) or [*_of_inputs(case), *_of_operators(case)]
    advice = "Load a dump from before GE's dynamic-shape partitioning, which shows the cause."
    return causes or [_Cause(filled(0), "the file marks the graph as dynamic, and does not show why", advice)]


def _region(case: Case, cause: _Cause) -> Bools:
    """Mark the nodes that one of several causes makes dynamic. Only an unknown shape spreads."""
    schedule = case.schedule
    has_unknown_shape = schedule.shape.rule == ShapeRule.UNKNOWN_SHAPE
    spreading = cause.nodes[has_unknown_shape[cause.nodes] | schedule.graph.is_input[cause.nodes]]
    return mask_of(cause.nodes, len(schedule.graph)) | (has_unknown_shape & dependents(schedule.graph, spreading))


def problems(case: Case) -> Iterator[Problem]:
    is_dynamic = case.schedule.is_dynamic
    if not is_dynamic.any() or not (is_dynamic & case.works).any():
        return
    causes = _causes(case)
    regions = [is_dynamic] if len(causes) == 1 else [is_dynamic & _region(case, cause) for cause in causes]
    has_several_causes = np.sum(regions, axis=0) > 1
    for cause, region in zip(causes, regions, strict=True):
        operators = rows(region & case.works)
        if not len(operators):
            continue
        cost_ns = UNKNOWN
        details = "The host launches dynamic operators one by one."
        if case.can_time(operators):
            cost_ns = launches.launch_ns(case, region)
            details += f" The device waits for these launches during {case.share(cost_ns)} of the step."
        if shared := int(has_several_causes[operators].sum()):
            details += f" Another cause would still keep {shared:,} of them dynamic."
        yield Problem(
            "dynamic",
            f"{counted(len(operators), 'operator is', 'operators are')} dynamic, because {cause.clause}.",
            details,
            int(cause.nodes[0] if len(cause.nodes) else operators[0]),
            cost_ns,
            cause.remedies,
            cause.advice,
            launches.launch_doubts(case, operators),
        )
