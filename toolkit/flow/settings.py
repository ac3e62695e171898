"""Checks of the settings on a data-flow graph and its nodes, as in GE's `DataFlowGraph::Initialize`."""

from collections.abc import Sequence

from toolkit.errors import GraphError
from toolkit.flow import vocabulary as names
from toolkit.flow.checks import flag, whole
from toolkit.graph.source import Attrs

MAX_ALIGN_CACHE = 1024
MAX_ALIGN_TIMEOUT_MS = 600_000
LOWEST_PRIORITY = 2


def check_graph(attrs: Attrs) -> None:
    cache = whole(names.ALIGN_CACHE, attrs.get(names.ALIGN_CACHE, 0), 0, MAX_ALIGN_CACHE)
    whole(names.ALIGN_TIMEOUT, attrs.get(names.ALIGN_TIMEOUT, -1), 1, MAX_ALIGN_TIMEOUT_MS, or_else=-1)
    for name in (names.ALIGN_DROPOUT, names.N_MAPPING):
        flag(name, attrs.get(name, False))
    if flag(names.EXCEPTION_CATCH, attrs.get(names.EXCEPTION_CATCH, False)) and not cache:
        raise GraphError(f"{names.EXCEPTION_CATCH} needs input alignment. Set {names.ALIGN_CACHE} above 0.")


def check_balance(attrs: Attrs) -> None:
    if sum(flag(name, attrs[name]) for name in (names.SCATTER, names.GATHER) if name in attrs) > 1:
        raise GraphError(f"The flow node has both {names.SCATTER} and {names.GATHER}. It can have only one.")


def check_balanced_producers(producers: Sequence[tuple[str, Attrs]]) -> None:
    """All producers of a node balance their load, or none. For GE the attribute's presence is enough."""
    example = {names.SCATTER in attrs or names.GATHER in attrs: name for name, attrs in producers}
    if len(example) > 1:
        mixed = f"Its producer {example[True]!r} has a balance attribute and {example[False]!r} has none"
        raise GraphError(f"{mixed}. All producers of a node must have one, or none.")


def check_priorities(attrs: Attrs) -> None:
    for name in names.PRIORITIES:
        whole(name, attrs.get(name, 0), 0, LOWEST_PRIORITY)
