"""Streams, events, notifies, tasks and memory that come close to what the chip has."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import FATAL, NEAR_LIMIT, Problem, Remedy
from toolkit.analysis.diagnose.settings import labels_for, one_stream, setting, unsetting
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, classes, filled, rows
from toolkit.graph.chips import MAX_NOTIFIES_PER_MODEL, limits_of, most_memory_bytes
from toolkit.pipeline.memory.buffers import known_bytes
from toolkit.pipeline.memory.recorded import feature_map_of
from toolkit.pipeline.tasks.listing import totals
from toolkit.words import size_text

_WEIGHTS = optypes.CONST | {"FileConstant", "Variable", "VariableV2"}
_SHARED = "All models that are loaded on the device share this limit."


def _chip_doubts(case: Case) -> tuple[str, ...]:
    if case.schedule.option_sources["chip"] != "default":
        return ()
    return (f"The chip is assumed to be {case.schedule.options.chip}; `chip` sets yours.",)


def _smaller_mode(case: Case, lowers: str, share: float) -> Iterator[Remedy]:
    """`share` is how much of the limit the plan needs now."""
    mode, _, count = (case.schedule.options.multi_stream_mode or "").partition(":")
    fewer = int(int(count or 0) * NEAR_LIMIT / share)
    if fewer > 1:
        yield from setting(case, "Let the mode use fewer streams", lowers, multi_stream_mode=f"{mode}:{fewer}")


def _fewer_streams(case: Case, lowers: str, share: float) -> Iterator[Remedy]:
    labelled = rows(case.schedule.user_label.present & ~case.schedule.graph.is_input)
    yield from _smaller_mode(case, lowers, share)
    if options := labels_for(case, labelled, None):
        yield Remedy("removing the stream labels", "Remove the stream labels.", options, lowers=lowers)
    yield from unsetting(case, "multi_stream_mode", None, lowers)
    yield from unsetting(case, "max_parallel", {}, lowers)
    yield from unsetting(case, "dynamic_multi_stream", False, lowers)
    yield from one_stream(case, lowers)
    if lowers == "notifies":
        yield from unsetting(case, "sync", "event", lowers)


def _advice_on_counts(case: Case, is_exceeded: bool) -> str:
    schedule = case.schedule
    if schedule.user_label.present.any():
        return "Use fewer stream labels: each takes a stream, and events to join it."
    if len(np.unique(schedule.model_of_graph)) > 2:
        return "Each known-shape subgraph has streams and events of its own. A higher `static_min_ops` makes fewer."
    if is_exceeded:
        return "Split the model into parts that are not loaded at once, or run it on a device that allows more."
    return "If other models run short, load fewer on the device at once."


class _Use(NamedTuple):
    """How many streams, events or notifies are needed, and whose limit applies."""

    needed: int
    most: int
    owner: str
    limited_by: str
    details: str = ""
    doubts: tuple[str, ...] = ()

    @property
    def share(self) -> float:
        return self.needed / self.most


def _uses(case: Case, noun: str, count: int) -> Iterator[_Use]:
    schedule = case.schedule
    chip = schedule.options.chip
    most = case.most(noun)
    if most and most == getattr(limits_of(chip), noun):
        yield _Use(count, most, "The plan", chip, _SHARED, _chip_doubts(case))
    elif most:
        yield _Use(count, most, "The plan", "your budget", _SHARED)
    if noun == "notifies":
        per_model = int(schedule.events.next_id(len(schedule.model_of_graph), notify=True).max(initial=0))
        yield _Use(per_model, MAX_NOTIFIES_PER_MODEL, "One model", "GE")


def _counts(case: Case) -> Iterator[Problem]:
    for noun, count in totals(case.schedule)._asdict().items():
        use = max(_uses(case, noun, count), key=lambda each: each.share)
        if use.share > NEAR_LIMIT:
            yield Problem(
                "limit",
                f"{use.owner} needs {use.needed:,} {noun}, which is {use.share:.0%} of the {use.most:,} that "
                f"{use.limited_by} allows.",
                "It cannot be loaded." if use.share > 1 else use.details,
                cost_ns=FATAL if use.share > 1 else 0,
                remedies=tuple(_fewer_streams(case, noun, use.share)),
                advice=_advice_on_counts(case, use.share > 1),
                doubts=use.doubts,
                limit=use.most,
            )


def _tasks(case: Case) -> Iterator[Problem]:
    """GE cuts a logical stream a little below the limit, so it is the whole stream that counts."""
    schedule = case.schedule
    physical = schedule.physical
    options = schedule.options
    most = options.task_limit or limits_of(options.chip).tasks_per_stream
    tasks = physical.tasks * ~schedule.graph.graphs.dynamic[physical.model]
    if tasks.sum() <= NEAR_LIMIT * most:
        return
    logical, first = classes(physical.model, physical.logical)
    total = np.bincount(logical, tasks).astype(np.int64)
    is_exceeded = tasks.max() > most
    longest = logical[tasks.argmax()] if is_exceeded else total.argmax()
    if total[longest] <= NEAR_LIMIT * most:
        return
    model = physical.model[first[longest]]
    stream = physical.logical[first[longest]]
    name = f"Stream {stream}" + (f" of {schedule.graph.graphs.name[model]!r}" if model else "")
    allows = "`task_limit` allows" if options.task_limit else f"{options.chip} allows"
    details = "Near the limit, GE continues on another physical stream, which takes one more stream and event."
    advice = "This costs almost no time, and matters only if streams run short. A model with fewer kernels avoids it."
    if is_exceeded:
        details = "It cannot be loaded."
        advice = "Split the model, or build it for the chip that it runs on."
    elif (pieces := np.count_nonzero(logical == longest)) > 1:
        details = f"GE cuts it into {pieces:,} physical streams, joined by events."
    doubts = () if options.task_limit else _chip_doubts(case)
    if schedule.recorded_tasks is None:
        doubts = ("The count is an estimate of one task per kernel.", *doubts)
    yield Problem(
        "limit",
        f"{name} has {total[longest]:,} tasks, which is {total[longest] / most:.0%} of the {most:,} that {allows}.",
        details,
        int(rows((schedule.model == model) & (schedule.streams.of_node == stream)).max(initial=NONE)),
        FATAL if is_exceeded else 0,
        advice=advice,
        doubts=doubts,
    )


def _weight_bytes(case: Case) -> int:
    """The gears of a model share their weights, so only those of the gear that runs count."""
    graph = case.schedule.graph
    weights = rows(graph.nodes.type.isin(_WEIGHTS) & case.costs.runs)
    weights = weights[classes(graph.nodes.name.codes[weights]).first]
    return int(graph.tensors_at(weights, filled(len(weights), 0)).map(known_bytes, 0, np.int64).clip(0).sum())


def _memory(case: Case) -> Iterator[Problem]:
    schedule = case.schedule
    chip = schedule.options.chip
    most = most_memory_bytes(chip)
    # Working out the feature map takes long. Half the limit leaves room for padding and workspaces.
    if schedule.graph.nodes.tensors.map(known_bytes, 0, np.float64).clip(0).sum() <= NEAR_LIMIT * most / 2:
        return
    layout = feature_map_of(schedule)
    feature_map = max(int(layout.model_bytes.max()), 0)
    weights = _weight_bytes(case)
    size = feature_map + weights
    if size <= NEAR_LIMIT * most:
        return
    doubts = _chip_doubts(case)
    if not layout.is_recorded:
        doubts = (f"The feature map is {layout.source}, not read from a build.", *doubts)
    remedies = [
        *_fewer_streams(case, "memory", size / most),
        *setting(case, "Let GE save memory", "memory", memory_priority=True),
    ]
    yield Problem(
        "limit",
        f"The model needs {size_text(size)} of memory, which is {size / most:.0%} of the {size_text(most)} that "
        f"{chip} has at most.",
        f"The inputs, the outputs and the feature map take {size_text(feature_map)}. Constants and variables take "
        f"{size_text(weights)}.",
        layout.peak,
        FATAL if size > most else 0,
        tuple(remedies),
        "Use a smaller batch or smaller data types, or spread the model over more devices. `plan.memory` lists the "
        "largest buffers.",
        doubts,
        limit=most - weights,
    )


def problems(case: Case) -> Iterator[Problem]:
    yield from _counts(case)
    yield from _tasks(case)
    yield from _memory(case)
