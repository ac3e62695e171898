"""Streams whose last work no output waits for."""

from collections.abc import Iterator

import numpy as np

from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import Problem
from toolkit.graph import engines, optypes
from toolkit.graph.arrays import NONE, Ints, filled, last_by, lookup, mask_of, rows
from toolkit.graph.flattening import dependencies
from toolkit.schedule.precedence import precedence_of


def _loose_ends(case: Case) -> Ints:
    """Return the last operator of each stream of a static model that is not ordered before the model's output.

    The host joins the streams of a dynamic graph. A loop on the device joins its streams in the next iteration.
    """
    schedule = case.schedule
    graph = schedule.graph
    order = precedence_of(schedule)
    output = graph.first_of_type(optypes.NET_OUTPUT)[schedule.model]
    has_loop = mask_of(schedule.model[graph.nodes.type.equals(optypes.STREAM_SWITCH)], len(graph.graphs.name))
    queue = order.queue[order.end]
    is_checked = ~schedule.is_dynamic & (graph.nodes.graph == schedule.model) & ~has_loop[schedule.model]
    is_checked &= (output != NONE) & (queue != NONE) & (queue[output] != NONE) & (queue != queue[output])
    # Work that leads to no dead end of the graph leads to an output, and the events guard every edge on the way.
    is_dead_end = ~mask_of(graph.edges.src, len(graph)) & ~graph.nodes.type.equals(optypes.NET_OUTPUT)
    if not is_checked.any() or not is_dead_end.any():
        return filled(0)
    # A prefetch, which is an RTS operator, has no result to wait for.
    nodes = rows(is_checked & case.works & ~graph.nodes.engine.equals(engines.RTS))
    last = last_by(queue[nodes], nodes, order.queue_count)
    last = last[lookup(dependencies(graph, rows(is_dead_end)), last, False)]
    return last[~order.implies(order.end[last], order.begin[output[last]])]


def problems(case: Case) -> Iterator[Problem]:
    schedule = case.schedule
    if schedule.streams.of_node.max(initial=0) == 0:
        return
    ends = np.sort(_loose_ends(case))
    if not len(ends):
        return
    node = int(ends[0])
    model = schedule.model[node]
    stream = f"Stream {schedule.streams.of_node[node]}"
    if model:
        stream += f" of {schedule.graph.graphs.name[model]!r}"
    others = f" The same holds for {len(ends) - 1:,} more of the streams." if len(ends) > 1 else ""
    yield Problem(
        "unjoined_stream",
        f"{stream} has no path to the output: nothing waits for its last operator, {case.typed(node)}.",
        f"The outputs can be ready while it is still running.{others}",
        node,
        advice=f"If you need what {case.name(node)} does, make it an output, or give an output a control edge from it. "
        "Otherwise remove it from the model.",
    )
