"""Checks of a plan's memory: shared addresses that nothing orders, GE's own checker, and the chip's memory."""

from collections.abc import Iterator

import numpy as np

from toolkit.analysis.verify.safety import Finding
from toolkit.graph.arrays import NONE, Array, Ints, classes, filled, group_by, int_columns, ints, rows, sort_order
from toolkit.graph.chips import most_memory_bytes
from toolkit.jit import kernel
from toolkit.pipeline.intake import is_assigned
from toolkit.pipeline.memory.buffers import ALIGNMENT, Kind, buffers_of, known_bytes
from toolkit.pipeline.memory.feature_map import cleaners_of
from toolkit.pipeline.memory.file_facts import facts_of
from toolkit.pipeline.memory.lives import freed_too_early, lives_of
from toolkit.pipeline.memory.recorded import feature_map_of, has_recorded_layout
from toolkit.schedule.data import Schedule
from toolkit.schedule.precedence import Precedence, precedence_of
from toolkit.words import size_text

_VARIABLES = ("Variable", "VariableV2")


@kernel
def _handovers(order: Ints, low: Ints, high: Ints, holder: Ints) -> list[int]:
    """Let each buffer in turn take its stretches of addresses. List each last holder, and the buffer that follows."""
    pairs = []
    for buffer in order:
        listed = NONE
        for stretch in range(low[buffer], high[buffer]):
            if holder[stretch] != NONE and holder[stretch] != listed:
                listed = holder[stretch]
                pairs.append(int(listed))
                pairs.append(int(buffer))
            holder[stretch] = buffer
    return pairs


def _sharing_pairs(schedule: Schedule) -> tuple[Ints, Ints]:
    """Return the buffers that take addresses straight from others. All other pairs follow from these."""
    layout = feature_map_of(schedule)
    buffers = layout.buffers
    model = schedule.model[buffers.maker]
    ends = np.stack([np.tile(model, 2), np.concatenate([buffers.low, buffers.high])])
    low, high = ints(np.unique(ends, axis=1, return_inverse=True)[1]).reshape(2, -1)
    placed = rows(buffers.low != NONE)
    pairs = _handovers(placed[sort_order(layout.begin[placed])], low, high, filled(2 * len(model)))
    old, new = int_columns(pairs, 2)
    once = classes(old, new).first
    # The caller's own buffers stand in for inputs and outputs, whatever offsets those have among themselves.
    is_callers = buffers.kind >= Kind.OUTPUT
    once = once[~(is_callers[old[once]] & is_callers[new[once]])]
    # Two branches never run together, and the order inside one call of a subgraph is its owner's affair.
    owner = schedule.graph.nodes.graph[buffers.maker]
    is_inner = owner != model
    once = once[(owner[old[once]] == owner[new[once]]) | ~(is_inner[old[once]] & is_inner[new[once]])]
    return old[once], new[once]


def _with_tasks(order: Precedence, buffer: Array, node: Array) -> tuple[Ints, Ints]:
    graph = order.schedule.graph
    runs = (order.queue[order.begin] != NONE) & ~graph.flag("_no_task") & ~graph.has_subgraphs
    kept = (node != NONE) & runs[node]
    return ints(buffer[kept]), ints(node[kept])


def _unordered_users(schedule: Schedule, old: Ints, new: Ints) -> tuple[Ints, Ints, Ints]:
    """Return each pair's row, with a user of the old buffer that may not be over when a writer of the new starts."""
    order = precedence_of(schedule)
    buffers = buffers_of(schedule)
    count = len(buffers.maker)
    written, writer = _with_tasks(
        order,
        np.concatenate([buffers.writes.buffer, np.arange(count)]),
        np.concatenate([buffers.writes.node, cleaners_of(schedule)]),
    )
    used, user = _with_tasks(
        order, np.concatenate([written, buffers.reads.buffer]), np.concatenate([writer, buffers.reads.node])
    )
    latest_first = sort_order(-user)
    last_users = latest_first[classes(used[latest_first], order.queue[order.begin[user[latest_first]]]).first]
    pair, use = group_by(used, count, last_users).of_each(old)
    row, write = group_by(written, count).of_each(new[pair])
    pair = pair[row]
    user = user[use[row]]
    writer = writer[write]
    src = order.end[user]
    dst = order.begin[writer]
    is_ordered = src < dst
    crossing = rows(order.queue[src] != order.queue[dst])
    is_ordered[crossing] = order.implies(src[crossing], dst[crossing])
    return pair[~is_ordered], user[~is_ordered], writer[~is_ordered]


def _addresses(schedule: Schedule) -> Iterator[Finding]:
    if not has_recorded_layout(schedule):
        return
    buffers = buffers_of(schedule)
    old, new = _sharing_pairs(schedule)
    names = schedule.names
    for row in rows(buffers.is_model_output[old] | (buffers.kind[new] == Kind.INPUT)).tolist():
        first, second = buffers.maker[[old[row], new[row]]].tolist()
        message = (
            f"{names.shown[second]!r} and {names.shown[first]!r} share addresses, though one of the two holds an "
            "input or an output of the model."
        )
        yield Finding("address", second, first, message)
    pair, users, writers = _unordered_users(schedule, old, new)
    for row in classes(pair).first.tolist():
        user = int(users[row])
        writer = int(writers[row])
        address = max(buffers.low[old[pair[row]]], buffers.low[new[pair[row]]])
        message = (
            f"{names.shown[writer]!r} writes at offset {address:,}, where {names.shown[user]!r} still uses a buffer "
            f"of {names.shown[buffers.maker[old[pair[row]]]]!r}. No stream or event makes it wait."
        )
        yield Finding("address", writer, user, message)


def _refusals(schedule: Schedule) -> Iterator[Finding]:
    """A recorded plan has passed the checker of its own release."""
    if schedule.is_recorded:
        return
    for buffer in freed_too_early(schedule).tolist():
        buffers = buffers_of(schedule)
        maker = int(buffers.maker[buffer])
        reader = int(lives_of(schedule).keeper[buffer])
        names = schedule.names.shown
        message = (
            f"GE's memory checker would refuse this plan. GE frees all outputs of {names[maker]!r} with output 0, but "
            f"{names[reader]!r} reads output {buffers.port[buffer]} on stream {schedule.streams.of_node[reader]}, for "
            f"which stream {schedule.streams.of_node[maker]} never waits. Use fewer streams, or give its readers one "
            "stream label."
        )
        yield Finding("refused", maker, reader, message)


def _without_reuse(schedule: Schedule) -> float:
    """Return a quick upper bound of the feature map and the variables."""
    graph = schedule.graph
    size = float(graph.nodes.tensors.map(known_bytes, 0, np.float64).sum()) + 2 * ALIGNMENT * len(graph.nodes.tensors)
    if is_assigned(schedule.input):
        facts = facts_of(graph.source)
        size += float((facts.workspaces.bytes + ALIGNMENT).sum() + facts.outputs.bytes.clip(0).sum())
    return size


def _variable_bytes(schedule: Schedule) -> int:
    nodes = schedule.graph.nodes
    variables = rows(nodes.type.isin(_VARIABLES))
    variables = variables[classes(nodes.name.codes[variables]).first]
    sizes = schedule.graph.tensors_at(variables, filled(len(variables), 0)).map(known_bytes, 0, np.int64)
    return int(sizes.clip(0).sum())


def _excess(schedule: Schedule) -> Iterator[Finding]:
    """In GE: GraphMemoryAssigner::ReAssignMemory."""
    chip = schedule.options.chip
    most = most_memory_bytes(chip)
    if _without_reuse(schedule) <= most:
        return
    layout = feature_map_of(schedule)
    largest = int(layout.model_bytes.max())
    variables = _variable_bytes(schedule)
    if largest != NONE and largest + variables > most:
        needs = f"The feature map needs {'an estimated ' if layout.is_estimate else ''}{size_text(largest)}"
        if variables:
            needs += f", and the variables {size_text(variables)}"
        assumed = " (assumed; see `chip`)" if schedule.option_sources["chip"] == "default" else ""
        yield Finding("limit", layout.peak, NONE, f"{needs}; {chip}{assumed} has at most {size_text(most)}.")


def _build_failures(schedule: Schedule) -> list[Finding]:
    return [*_refusals(schedule), *_excess(schedule)]


def memory_findings(schedule: Schedule) -> list[Finding]:
    return [*_addresses(schedule), *schedule.derived(_build_failures)]


def refusal(schedule: Schedule, default: Schedule | None = None) -> str:
    """Say why GE would not build this plan, or return "". A model too large even by `default` is not its fault."""
    failures = schedule.derived(_build_failures)
    if failures and default and any(each.kind == "limit" for each in default.derived(_build_failures)):
        failures = [each for each in failures if each.kind != "limit"]
    return failures[0].message if failures else ""
