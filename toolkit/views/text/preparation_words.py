"""What the preparation did to one node, in words. Each item is a rule's name, or None, and a sentence."""

from collections.abc import Iterator

from toolkit.graph.arrays import NONE, ints, rows
from toolkit.schedule.data import Schedule
from toolkit.schedule.preparation import Preparation
from toolkit.schedule.rules import PrepareRule
from toolkit.views.tables.preparation_tables import reasons
from toolkit.views.text_block import some
from toolkit.words import counted

Said = tuple[str | None, str]
_MOST_MEMBERS_NAMED = 28


def _said(schedule: Schedule, rule: int, cause: int) -> Said:
    return PrepareRule(rule).name.lower(), reasons(schedule, ints([rule]), ints([cause]))[0]


def fate(schedule: Schedule, written: int) -> Said:
    """Say what became of a node of the input."""
    preparation = schedule.preparation
    if preparation is None or preparation.rule[written] == PrepareRule.KEPT:
        return None, "GE dissolves it when it unfolds a subgraph."
    return _said(schedule, preparation.rule[written], preparation.cause[written])


def _of_neighbours(schedule: Schedule, preparation: Preparation, node: int) -> Iterator[Said]:
    became = schedule.node_of_input
    names = schedule.input_names
    transposes, products = preparation.transposes
    for name in names.of(transposes[became[products] == node]):
        yield "transpose_flag", f"It reads a matrix transposed, in place of {name!r}."
    producers, readers = preparation.kept_apart
    for row in rows((became[producers] == node) != (became[readers] == node)).tolist():
        producer, reader = names.of(ints([producers[row], readers[row]]))
        cause = "their stream labels, core limits or super-kernel scopes differ"
        yield None, f"{producer!r} and {reader!r} are not fused, because {cause}."


def descent(schedule: Schedule, node: int) -> Iterator[Said]:
    """Say what a node of the plan was made of, or for."""
    members = schedule.member_names(node)
    if len(members) > 1:
        listed = some([repr(name) for name in members[:_MOST_MEMBERS_NAMED]], len(members))
        yield None, f"It is one kernel of {counted(len(members), 'operator')}: {listed}."
    preparation = schedule.preparation
    if preparation is None:
        return
    row = preparation.inserted_rows(schedule.graph)[node]
    if row != NONE:
        yield _said(schedule, preparation.inserted.rule[row], preparation.inserted.reader[row])
    for written in rows((schedule.node_of_input == node) & ~preparation.is_fused).tolist():
        if preparation.rule[written] != PrepareRule.KEPT:
            yield fate(schedule, written)
    yield from _of_neighbours(schedule, preparation, node)
