"""What the preparation made of the input's nodes, as a table and in words."""

from toolkit.graph.arrays import NONE, Objects
from toolkit.graph.attributes import ORIGINAL_NAMES
from toolkit.graph.column import objects
from toolkit.schedule.data import Schedule


def member_names(schedule: Schedule) -> Objects:
    """Return, per node, the operators that it was made of. A node that GE inserts has none."""
    graph = schedule.graph
    names = zip(
        graph.nodes.name.decode(), graph.attr(ORIGINAL_NAMES).decode(), graph.nodes.origin.tolist(), strict=True
    )
    return objects([_members(*each) for each in names])


def _members(name: str, originals: list[str] | None, origin: int) -> tuple[str, ...]:
    if originals is not None:
        return tuple(dict.fromkeys(originals))
    return () if origin == NONE else (name,)
