"""Operators on AI CPU that the step waits for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from toolkit.analysis.diagnose.case import GUESSED_ENGINE, Case
from toolkit.analysis.diagnose.problem import UNKNOWN, Problem, Remedy
from toolkit.analysis.diagnose.settings import labels_for, setting, unused_label
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph import engines, optypes
from toolkit.graph.arrays import Bools, Ints, mask_of, rows
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.options.support import ATC
from toolkit.pipeline.placement.default_engines import DEFAULT_ENGINE
from toolkit.schedule.rules import EngineRule
from toolkit.words import counted, quoted

_LEAST_SHARE = 0.01
_MOST_ROWS = 5
_MOST_STREAMS = 4
_WRAPPERS = ("FrameworkOp", "FunctionOp")
_READ_DATA = optypes.GET_NEXT | {"IteratorV2", "DPOP"}
_NARROWER = {"int64": "int32", "uint64": "int32", "double": "float", "complex128": "complex64"}
_GUESS = "The engine is a guess, as the file names none. A Build dump or a profile shows the real one."


def _types(graph: GraphData) -> Text:
    """A wrapped TensorFlow operator counts as what it wraps, and a function without inputs as a GetNext."""
    original = graph.attr("original_type")
    wrapped = rows(graph.nodes.type.isin(_WRAPPERS) & original.where(lambda name: name and isinstance(name, str)))
    types = graph.nodes.type.assigned(wrapped, Text.of(original.take(wrapped).decode()))
    return types.with_value(rows(types.equals("FunctionOp") & (graph.nodes.input_count == 0)), "GetNext")


def _profiled(case: Case) -> tuple[Bools, Bools]:
    """Mark the nodes that the profile shows on AI CPU, and those for which it names any task type."""
    count = len(case.schedule.graph)
    join = case.priced.join
    if join is None:
        return np.zeros(count, np.bool_), np.zeros(count, np.bool_)
    nodes = join.owner.node[join.joined]
    task_type = join.rows.task_type.take(join.joined)
    on_aicpu = task_type.where(lambda name: name.replace("_", "") == "AICPU")
    return mask_of(nodes[on_aicpu], count), mask_of(nodes[task_type.where()], count)


def _wide_type(graph: GraphData, node: int) -> str | None:
    inputs = graph.edge_tensors.take(graph.incoming.edges_of(node)[:1]).decode()
    dtypes = [tensor.dtype for tensor in (*inputs, *graph.outputs(node)) if tensor]
    return next((dtype for dtype in dtypes if dtype in _NARROWER), None)


def _float_input_of_cast(graph: GraphData, node: int) -> str | None:
    """Return the name of the model's input that this node converts from float to float16."""
    producers = graph.data_producers(node)
    if graph.nodes.type[node] != "Cast" or len(producers) != 1 or producers[0] not in graph.inputs:
        return None
    dtypes = [tensor and tensor.dtype for tensor in map(graph.first_output, (producers[0], node))]
    return graph.nodes.name[producers[0]] if dtypes == ["float", "float16"] else None


class _Reason(NamedTuple):
    text: str
    advice: str
    has_kernel: bool = False
    """AI Core has a kernel for the operator, once the advice is followed."""


def _reason(case: Case, node: int, kind: str) -> _Reason:
    graph = case.schedule.graph
    rule = case.schedule.engine_rule[node]
    replace_it = f"If the model allows it, replace {kind} by operators that run on AI Core."
    if rule == EngineRule.OVERRIDE:
        return _Reason("The option `engines` puts it there.", "Remove it from `engines`.")
    if rule == EngineRule.GUESSED_FALLBACK:
        return _Reason("`exclude_engines` rules out its usual engine.", "Build without `exclude_engines`.", True)
    if kind in _READ_DATA:
        return _Reason("It waits for the next batch of data.", "Make the input pipeline faster, or prefetch more.")
    if kind == "CacheUpdate":
        text = "GE inserts it where AI Core reads from AI CPU, as on this chip the two do not share a cache."
        return _Reason(text, "It goes away with the AI CPU operator in front of it.")
    if (fed := _float_input_of_cast(graph, node)) and case.target.front_end == ATC:
        advice = f'Pass float16 to the model, which then needs no Cast: add `--input_fp16_nodes="{fed}"` to atc.'
        return _Reason("It converts a float input to float16.", advice)
    if graph.nodes.type[node] in _WRAPPERS:
        return _Reason("GE runs it with TensorFlow's own kernel, which exists only on AI CPU.", replace_it)
    if DEFAULT_ENGINE.get(kind) in engines.AICPU_ENGINES:
        return _Reason("This type usually has no AI Core kernel.", replace_it)
    if dtype := _wide_type(graph, node):
        text = f"It works on {dtype}, for which AI Core probably has no {kind} kernel."
        return _Reason(text, f"Use {_NARROWER[dtype]} in place of {dtype} there, if the values allow it.", True)
    text = "GE does that when no AI Core kernel accepts the data types, formats or shapes."
    return _Reason(
        text, f"Compare its inputs with what CANN's operator manual lists for {kind} on this chip's AI Core."
    )


def _held_up(case: Case, node: int, subject: str) -> str:
    run = case.run
    waiting = rows((run.delays.blocker == run.task_of_node[node]) & (run.tasks.ns > 0))
    nodes = run.tasks.node[waiting]
    nodes = nodes[~case.schedule.graph.nodes.engine.take(nodes).isin(engines.AICPU_ENGINES)]
    return f"{subject} holds up {case.typed(case.costliest(nodes))}." if len(nodes) else ""


def _overlapping(case: Case, nodes: Ints) -> Iterator[Remedy]:
    schedule = case.schedule
    if schedule.is_dynamic[nodes].any():
        yield from setting(case, "Give AI CPU a stream of its own", dynamic_multi_stream=True, ac_parallel=True)
        return
    if len(nodes) > 1 and not schedule.options.single_stream:
        slots = {**schedule.options.max_parallel, schedule.graph.nodes.engine[nodes[0]]: _MOST_STREAMS}
        yield from setting(case, "Spread AI CPU operators over more streams", max_parallel=slots)
    if options := labels_for(case, nodes, unused_label(case, "aicpu")):
        text = f"Put {quoted(schedule.names.of(nodes).tolist(), 2)} on another stream, with a stream label."
        yield Remedy("a stream label", text, options, needs_pass=True)


def _on_ai_core(case: Case, nodes: Ints, advice: str) -> Iterator[Remedy]:
    """With another data type, these operators would run on AI Core. Only an estimate can say how long."""
    schedule = case.schedule
    if case.costs.estimated[nodes].all():
        placed = {**schedule.options.engines, **dict.fromkeys(schedule.names.of(nodes), engines.AICORE)}
        yield Remedy("an AI Core kernel", advice, {"engines": placed})


def _problem(case: Case, nodes: Ints, kind: str, cost_ns: float, is_guess: bool) -> Problem:
    run = case.run
    on_path = nodes[np.isin(run.task_of_node[nodes], run.critical_path)]
    node = case.costliest(on_path)
    subject = f"{case.typed(node)} runs" if len(nodes) == 1 else f"{counted(len(nodes), f'{kind} operator')} run"
    is_timed = case.can_time(nodes)
    delay = f"that takes {case.share(cost_ns)} of the step" if is_timed else "the step waits for it"
    held_up = _held_up(case, node, "It" if len(nodes) == 1 else case.name(node))
    reason = _reason(case, node, kind)
    on_ai_core = _on_ai_core(case, nodes, reason.advice) if reason.has_kernel else ()
    return Problem(
        "aicpu",
        f"{subject} on AI CPU, and {delay}.",
        f"{reason.text} {held_up}".strip(),
        node,
        cost_ns if is_timed else UNKNOWN,
        (*on_ai_core, *_overlapping(case, nodes)),
        reason.advice,
        (_GUESS, *case.doubts(nodes)) if is_guess else case.doubts(nodes),
    )


def _critical_shares(run: Simulation, suspects: Bools, kinds: Text) -> list[tuple[int, float]]:
    """Return the code of each type of suspect on the critical path with its share of their time, largest first."""
    path = run.critical_path[suspects[run.tasks.node[run.critical_path]]]
    ns = np.bincount(kinds.codes[run.tasks.node[path]], run.tasks.ns[path])
    return [(code, ns[code] / ns.sum()) for code in np.argsort(-ns, kind="stable")[:_MOST_ROWS].tolist() if ns[code]]


def problems(case: Case) -> Iterator[Problem]:
    """One for each operator type. A profile outranks a guessed engine."""
    graph = case.schedule.graph
    seen_on_aicpu, is_seen = _profiled(case)
    is_guess = np.isin(case.schedule.engine_rule, GUESSED_ENGINE)
    on_aicpu = np.where(is_guess & is_seen, seen_on_aicpu, graph.nodes.engine.isin(engines.AICPU_ENGINES))
    if not on_aicpu.any():
        return
    kinds = _types(graph)
    # No estimate can tell how long the input pipeline keeps a GetNext waiting.
    suspects = on_aicpu & case.works & ~(kinds.isin(_READ_DATA) & case.costs.estimated)
    if not suspects.any() or not case.matters(saved_ns := case.saved_ns(free=suspects), _LEAST_SHARE):
        return
    for rank, (code, share) in enumerate(_critical_shares(case.run, suspects, kinds)):
        nodes = rows(suspects & (kinds.codes == code))
        if rank == 0 or case.matters(share * saved_ns, _LEAST_SHARE):
            yield _problem(case, nodes, kinds.values[code], share * saved_ns, bool((is_guess & ~is_seen)[nodes].any()))
