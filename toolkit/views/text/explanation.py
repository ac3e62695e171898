"""Each decision about one node, in words: the sentence of the rule that its stage recorded, and the remedies."""

from collections.abc import Container, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from toolkit.analysis.compare.difference import Difference
from toolkit.analysis.optimize.labelling import names_to_label
from toolkit.analysis.verify.safety import event_name
from toolkit.graph import engines, optypes
from toolkit.graph.arrays import NONE, ints, rows
from toolkit.graph.column import objects
from toolkit.pipeline.notes import inert_options
from toolkit.schedule.availability import can_set
from toolkit.schedule.data import Schedule
from toolkit.schedule.rules import (
    LABEL_IT,
    EngineRule,
    EventRule,
    PartitionRule,
    PointKind,
    PointRule,
    Remedy,
    ShapeRule,
    StreamRule,
)
from toolkit.views.cells import frame
from toolkit.views.event_nodes import Place
from toolkit.views.shape_reasons import shape_sentence
from toolkit.views.text import preparation_words
from toolkit.views.text_block import Lines, TextBlock, first_lines, headed, some
from toolkit.words import counted

_LINES_PER_TOPIC = 8
_SYNC_REQUESTS = ("_attached_notify_info", "_attached_sync_res_info", "_attached_sync_res_info_list")


class Statement(NamedTuple):
    topic: str
    rule: str | None
    text: str


class Explanation(TextBlock):
    """Why a node is where it is. It displays as a few sentences; `table` has one row for each."""

    def __init__(self, title: str, statements: list[Statement]) -> None:
        self.title = title
        self.statements = statements

    @property
    def table(self) -> pd.DataFrame:
        return frame({name: objects([getattr(each, name) for each in self.statements]) for name in Statement._fields})

    def with_topic(self, topic: str, sentences: Iterable[str]) -> "Explanation":
        return Explanation(self.title, [*self.statements, *(Statement(topic, None, text) for text in sentences)])

    def _text(self) -> tuple[str, Lines]:
        lines = []
        for topic in dict.fromkeys(each.topic for each in self.statements):
            texts = [each.text for each in self.statements if each.topic == topic]
            if len(texts) > _LINES_PER_TOPIC:
                texts = first_lines(texts, _LINES_PER_TOPIC - 1, ".table")
            lines += headed(topic, texts)
        return self.title, lines


def _named(schedule: Schedule, node: int) -> str:
    return "another node" if node == NONE else repr(schedule.names.shown[node])


def _shape(schedule: Schedule, node: int) -> Statement:
    rule = ShapeRule(schedule.shape.rule[node])
    in_frame = schedule.frames.of_node[node]
    where = "" if in_frame == NONE else f", in the subgraph (frame) {schedule.frames.name[in_frame]!r}"
    text = f"{'Dynamic' if schedule.is_dynamic[node] else 'Static'}{where}. {shape_sentence(schedule, node, 'It')}"
    return Statement("shape", rule.name.lower(), text)


def _engine(schedule: Schedule, node: int) -> Statement:
    rule = EngineRule(schedule.engine_rule[node])
    text = f"{schedule.graph.nodes.engine[node]}. {rule.sentence}"
    return Statement("engine", rule.name.lower(), text)


def _partition(schedule: Schedule, node: int) -> Statement:
    partitions = schedule.partitions
    owner = schedule.graph.nodes.graph
    rule = PartitionRule(partitions.why.rule[node])
    own = partitions.of_node[node]
    where = "None"
    if own != NONE:
        number = np.count_nonzero(owner[partitions.first[:own]] == owner[node])
        size = int(np.count_nonzero(partitions.of_node == own))
        where = f"Engine subgraph (partition) {number}, of {counted(size, 'node')}"
    text = rule.sentence.format(cause=_named(schedule, partitions.why.cause[node]))
    return Statement("partition", rule.name.lower(), f"{where}. {text}")


def _stream_fields(schedule: Schedule, node: int) -> dict[str, object]:
    own = schedule.partitions.of_node[node]
    engine = schedule.graph.nodes.engine[node] if own == NONE else schedule.partitions.engine[own]
    has_own_label = own == NONE or schedule.label.codes[node] != NONE
    slots = schedule.options.max_parallel.get(engine, 1)
    return {
        "name": _named(schedule, node),
        "cause": _named(schedule, schedule.streams.why.cause[node]),
        "label": repr(schedule.label[node if has_own_label else schedule.partitions.first[own]]),
        "mode": schedule.options.multi_stream_mode,
        "engine": repr(engine),
        "slots": "one stream" if slots == 1 else f"{slots} streams, in turn",
        "more_slots": slots + 1,
    }


def _stream_place(schedule: Schedule, node: int) -> str:
    streams = schedule.streams
    model = schedule.model[node]
    stream = streams.of_node[node]
    piece = schedule.physical.of_node[node]
    if stream == NONE:
        return "None."
    place = f"Stream {stream}"
    if model:
        place += f" of the model {schedule.graph.graphs.name[model]!r}"
    if piece != stream:
        place += f", split onto physical stream {piece}"
    if attached := streams.attached_stream[streams.attached_node == node].tolist():
        place += f", with the attached streams {attached}"
    return place + "."


def _stream(place: str, schedule: Schedule, node: int) -> Statement:
    rule = StreamRule(schedule.streams.why.rule[node])
    text = rule.sentence.format(**_stream_fields(schedule, node))
    return Statement("stream", rule.name.lower(), f"{place} {text}")


def _event(schedule: Schedule, row: int, waits: bool, rule: EventRule, remark: str = "") -> Statement:
    events = schedule.events
    physical = schedule.physical
    other, stream = (events.sender, physical.from_stream) if waits else (events.receiver, physical.to_stream)
    peer = "nothing" if other[row] == NONE else f"{_named(schedule, other[row])} on stream {stream[row]}"
    event = f"{event_name(schedule, row).capitalize()} {'from' if waits else 'to'} {peer}"
    text = rule.sentence.format(event=event) + remark
    return Statement("waits" if waits else "sends", rule.name.lower(), text)


def _event_rows(schedule: Schedule, node: int) -> list[tuple[int, bool]]:
    ends = ((schedule.events.receiver, True), (schedule.events.sender, False))
    return [(row, waits) for end, waits in ends for row in rows(end == node).tolist()]


def _needs_no_event(schedule: Schedule, node: int) -> Iterator[Statement]:
    """Say why a producer on another stream sends nothing, and name the resources that the kernel asks for."""
    stream = schedule.streams.of_node
    events = schedule.events
    producers = schedule.graph.incoming.of(node)
    crossing = producers[(stream[producers] != NONE) & (stream[producers] != stream[node])]
    silent = np.setdiff1d(crossing, events.sender[events.receiver == node])
    if len(silent) and stream[node] != NONE:
        who = some([_named(schedule, each) for each in silent[:3]], len(silent))
        text = f"It waits for no event from {who}, so other events must imply that order."
        yield Statement("waits", None, text)
    if any(schedule.graph.attr_of(node, name) for name in _SYNC_REQUESTS):
        rule = EventRule.ATTACHED_RESOURCE
        yield Statement("waits", rule.name.lower(), rule.sentence.format(event="It has an attached event or notify"))


def _points(schedule: Schedule, node: int) -> Iterator[Statement]:
    points = schedule.points
    for row in rows(points.node == node).tolist():
        rule = PointRule(points.rule[row])
        kind = PointKind(points.kind[row]).name.lower().replace("_", "-")
        text = rule.sentence.format(cause=_named(schedule, points.cause[row]))
        yield Statement("profiling", rule.name.lower(), f"The {kind} point, with log id {points.log_id[row]}. {text}")


def _applies(remedy: Remedy, schedule: Schedule, node: int, inert: Container[str]) -> bool:
    graph = schedule.graph
    if remedy is LABEL_IT:
        return not graph.is_input[node] and graph.nodes.origin[node] != NONE
    if remedy.option in inert or (remedy.turns_on and getattr(schedule.options, remedy.option)):
        return False
    asks_to_set_it = remedy.option and remedy.option in remedy.text
    if asks_to_set_it and not can_set(schedule, remedy.option, remedy.value):
        return False
    if remedy.option == "ac_parallel":
        return graph.nodes.engine[node] in engines.AICPU_ENGINES and schedule.is_dynamic[node]
    return True


def _remedies(schedule: Schedule, node: int) -> Iterator[str]:
    graph = schedule.graph
    inert = inert_options(schedule)
    stream_rule = StreamRule(schedule.streams.why.rule[node])
    shape_rule = ShapeRule(schedule.shape.rule[node])
    for remedy in (*stream_rule.remedies, *shape_rule.remedies):
        if not _applies(remedy, schedule, node, inert):
            continue
        if remedy is LABEL_IT and (label := schedule.user_label[node]):
            in_force = f"labels={{{_named(schedule, node)}: {label!r}}}"
            yield f"{in_force} is in force. Another label moves it, and None removes this one."
        elif remedy is LABEL_IT and node in schedule.members.kernel:
            labels = dict.fromkeys(names_to_label(schedule, ints([node]))[0], "side")
            yield f"labels={labels} gives it a stream of its own. Label all its members, or they are no longer fused."
        else:
            yield remedy.text.format(**_stream_fields(schedule, node))
    # These two depend on the node's inputs and engine, not on a rule.
    reads_reduce = graph.nodes.type.take(graph.data_producers(node)).isin(optypes.ALL_REDUCE).any()
    could_help = reads_reduce and "hcom_parallel" not in inert and not schedule.options.hcom_parallel
    if could_help and can_set(schedule, "hcom_parallel"):
        yield "hcom_parallel=True moves what follows a fused all-reduce to a new stream."
    if graph.nodes.engine[node] in engines.AICPU_ENGINES:
        name = _named(schedule, node)
        yield f"engines={{{name}: {engines.AICORE!r}}} shows what an AI Core kernel for it would change."


def _closing(schedule: Schedule, node: int) -> list[Statement]:
    remedies = list(_remedies(schedule, node)) or ["No label or option moves it."]
    return [Statement("to move", None, text) for text in remedies]


def _title(schedule: Schedule, node: int) -> str:
    kind = "recorded" if schedule.is_recorded else "predicted"
    return f"{schedule.graph.nodes.type[node]} {_named(schedule, node)} in the {kind} plan of {schedule.graph.name!r}"


def _placement(schedule: Schedule, node: int) -> list[Statement]:
    descent = [Statement("prepared", *said) for said in preparation_words.descent(schedule, node)]
    return [*descent, _shape(schedule, node), _engine(schedule, node), _partition(schedule, node)]


def explain(schedule: Schedule, node: int, remark: str = "") -> Explanation:
    """Explain from the schedule's own rules."""
    events = [
        _event(schedule, row, waits, EventRule(schedule.events.rule[row])) for row, waits in _event_rows(schedule, node)
    ]
    stream = _stream(_stream_place(schedule, node), schedule, node)
    statements = [
        *_placement(schedule, node),
        stream,
        *events,
        *_needs_no_event(schedule, node),
        *_points(schedule, node),
    ]
    ending = [Statement("prediction", None, remark)] if remark else _closing(schedule, node)
    return Explanation(_title(schedule, node), statements + ending)


def explain_gone(schedule: Schedule, written: int) -> Explanation:
    """Explain a node of the input that is no part of any node of the plan."""
    name = schedule.input_names.shown[written]
    title = f"{schedule.input.nodes.type[written]} {name!r} is not in the predicted plan of {schedule.graph.name!r}"
    statements = [Statement("prepared", *preparation_words.fate(schedule, written))]
    if schedule.preparation is not None:
        statements.append(Statement("to keep", None, 'prepare="none" plans the graph as it stands.'))
    return Explanation(title, statements)


def as_member(explanation: Explanation, schedule: Schedule, name: str, node: int) -> Explanation:
    """Start the explanation of a kernel with the member that was asked about."""
    written = NONE if schedule.preparation is None else schedule.input_names.get(name)
    rule = None
    text = f"The file lists {name!r} as an original operator of {_named(schedule, node)}."
    if written != NONE:
        rule, reason = preparation_words.fate(schedule, written)
        text = f"{name!r} is no kernel of its own. {reason}"
    lead = Statement("prepared", rule, f"{text} The rest is about {_named(schedule, node)}.")
    return Explanation(explanation.title, [lead, *explanation.statements])


def as_event_node(explanation: Explanation, schedule: Schedule, name: str, place: Place) -> Explanation:
    """Start the explanation of a node with the Send or Recv beside it that was asked about."""
    event = event_name(schedule, place.event)
    node = _named(schedule, place.node)
    if place.waits:
        text = f"{name!r} is the Recv node that GE puts before {node}, to wait for {event}."
    else:
        text = f"{name!r} is the Send node that GE puts after {node}, to record {event}."
    lead = Statement("inserted", None, f"{text} The rest is about {node}.")
    return Explanation(explanation.title, [lead, *explanation.statements])


def _recorded_events(difference: Difference, node: int) -> Iterator[Statement]:
    """A recorded event takes the rule of the predicted event between the same two nodes."""
    (was, would) = (difference.a, difference.b)
    twin = np.append(difference.in_b, NONE)
    predicted = {
        (would.events.sender[row], would.events.receiver[row]): row for row, _ in _event_rows(would, twin[node])
    }
    for row, waits in _event_rows(was, node):
        match = predicted.pop((twin[was.events.sender[row]], twin[was.events.receiver[row]]), None)
        rule = EventRule(was.events.rule[row])
        if match is not None and rule == EventRule.RECORDED:
            rule = EventRule(would.events.rule[match])
        remark = " The prediction has no such event." if rule == EventRule.RECORDED else ""
        yield _event(was, row, waits, rule, remark)
    for (sender, receiver), row in predicted.items():
        if would.events.rule[row] != EventRule.SPLIT:
            text = f"It has an event from {_named(would, sender)} to {_named(would, receiver)} that the file lacks."
            yield Statement("prediction", None, text)


def explain_recorded(difference: Difference, node: int) -> Explanation:
    """Explain a recorded plan through the prediction that `difference` compares it with."""
    was = difference.a
    would = difference.b
    twin = int(difference.in_b[node])
    if twin == NONE:
        return explain(was, node, "It has no such node, so it gives no reasons.")
    place = _stream_place(was, node)
    has_stream = was.streams.of_node[node] != NONE
    if node not in difference.moved and has_stream == (would.streams.of_node[twin] != NONE):
        stream = _stream(place, would, twin)
        verdict = "It agrees on this node's stream, and gives the reasons above."
    else:
        stream = _stream(place, was, node)
        expected = _stream(_stream_place(would, twin), would, twin).text
        verdict = (
            f"It differs, perhaps as the file omits an option or a custom pass of its build. Predicted: {expected}"
        )
    statements = [
        *(*_placement(was, node), stream, *_recorded_events(difference, node)),
        *(*_needs_no_event(was, node), *_points(was, node), Statement("prediction", None, verdict)),
    ]
    return Explanation(_title(was, node), statements + _closing(would, twin))
