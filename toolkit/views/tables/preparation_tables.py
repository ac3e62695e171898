"""What the preparation made of the input's nodes."""

import numpy as np
import pandas as pd

from toolkit.graph.arrays import NONE, Ints, Objects, arange, filled, rows
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.column import objects
from toolkit.schedule.data import Schedule
from toolkit.schedule.preparation import FUSIONS
from toolkit.schedule.rules import PrepareRule
from toolkit.views.cells import frame, rule_names

_OUTCOMES = {
    PrepareRule.KEPT: "kept",
    **dict.fromkeys((PrepareRule.FOLDED, PrepareRule.SHAPE_FOLDED), "folded"),
    **dict.fromkeys(FUSIONS, "fused"),
}


def member_names(schedule: Schedule, nodes: Ints) -> Objects:
    """Return a tuple per node. Most nodes are their own only member, and need no call each."""
    graph = schedule.graph
    members = objects(list(zip(graph.nodes.name.take(nodes).decode())))
    others = rows((graph.has(ORIGINAL_NAMES) | (graph.nodes.origin == NONE))[nodes])
    members[others] = objects([schedule.member_names(node) for node in nodes[others].tolist()])
    return members


def reasons(schedule: Schedule, rules: Ints, causes: Ints) -> Objects:
    """Return the sentence of each rule, with its cause, which is a node of the input."""
    sentences = objects([rule.sentence for rule in PrepareRule]).take(rules)
    caused = rows(causes != NONE)
    names = schedule.input_names.of(causes[caused])
    sentences[caused] = [text.format(cause=repr(name)) for text, name in zip(sentences[caused], names, strict=True)]
    return sentences


def rewrites(schedule: Schedule) -> pd.DataFrame:
    preparation = schedule.preparation
    graph = schedule.graph
    written = made = rules = causes = filled(0)
    if preparation is not None:
        written = arange(len(schedule.input))
        row = preparation.inserted_rows(graph)
        made = rows(row != NONE)
        rules = np.append(preparation.rule, preparation.inserted.rule[row[made]])
        causes = np.append(preparation.cause, preparation.inserted.reader[row[made]])
    outcome = objects([_OUTCOMES.get(rule, "removed") for rule in PrepareRule]).take(rules)
    outcome[len(written) :] = "inserted"
    return frame(
        {
            "name": np.append(schedule.input_names.of(written), schedule.names.of(made)),
            "type": np.append(schedule.input.nodes.type.take(written).decode(), graph.nodes.type.take(made).decode()),
            "outcome": outcome,
            "into": schedule.names.of(np.append(schedule.node_of_input[written], made)),
            "rule": rule_names(rules, PrepareRule),
            "reason": reasons(schedule, rules, causes),
        }
    )
