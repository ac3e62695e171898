"""Which of GE's fusion passes made the operators of a graph."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from toolkit.errors import FormatError
from toolkit.formats.ge.model_ops import OP, Batch, OpStore
from toolkit.formats.ge.schema import numbers_of, outline
from toolkit.formats.info.facts import text_of
from toolkit.formats.wire_scan import Damage
from toolkit.graph.source import NodeDetails, skimmed

_ATTRS = frozenset({"pass_name", "pass_name_ub"})
_ENTRY = numbers_of(outline.Attr)


def _values_in(batch: Batch) -> list[Any]:
    """Decode these attributes alone. Skimming a large build takes seconds."""
    entries = batch.ops.fields().repeated(OP.attr)
    names = entries.fields().single(_ENTRY.key).distinct(lambda key: batch.codebook.name(key.decode()))
    wanted = entries.take(names.where(_ATTRS.__contains__))
    return [value for _, value in wanted.distinct(batch.codebook.read_entry).decode()]


def _values(details: Sequence[NodeDetails]) -> Iterator[Any]:
    if not isinstance(details, OpStore):
        yield from (node.attrs[name] for node in skimmed(details, _ATTRS) for name in _ATTRS & node.attrs.keys())
        return
    try:
        for batch in details.batches:
            yield from _values_in(batch)
    except Damage as damage:
        raise FormatError(f"{details.place}: the names of the fusion passes are damaged: {damage}.") from None


def count_fusions(details: Sequence[NodeDetails]) -> dict[str, int]:
    """Count the nodes that each pass has made or changed, the commonest first."""
    passes: Counter[str] = Counter()
    for value in _values(details):
        passes.update(set(map(text_of, value if isinstance(value, list) else [value])))
    del passes[""]
    return dict(sorted(passes.items(), key=lambda item: (-item[1], item[0])))
