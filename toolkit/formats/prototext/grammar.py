"""A message type, and all that it can contain, as tables for the encoder."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.descriptor import FieldDescriptor

from toolkit.graph.arrays import Array, record

UNKNOWN, MESSAGE, BYTES, TEXT, INTEGER, SYMBOL, FLOAT, DOUBLE = range(8)
"""What a field holds. A symbol is an enum value or a bool."""

UNKNOWN_FIELD, ROOT_FIELD = 0, 1
NO_WORD = -(2**40)
FIELD = record(
    kind=np.int64,
    tag=np.int64,
    repeated=np.bool_,
    has_presence=np.bool_,
    bit=np.int64,  # marks it as seen in its message; the fields of a oneof share one, and repeated ones have none
    words=np.int64,  # the trie node at which the names of its fields or symbols start
    lowest=np.int64,
    highest=np.int64,  # of an integer's value, or of a string's length
    uses=np.int64,
)

_F = FieldDescriptor
_ANY_SIZE = 2**63 - 1
_BOOLS = {"true": 1, "True": 1, "t": 1, "1": 1, "false": 0, "False": 0, "f": 0, "0": 0}
# Kind, wire type, lowest and highest value.
_TYPES = {
    _F.TYPE_MESSAGE: (MESSAGE, 2, 0, 0),
    _F.TYPE_BYTES: (BYTES, 2, 0, _ANY_SIZE),
    _F.TYPE_STRING: (TEXT, 2, 0, _ANY_SIZE),
    _F.TYPE_INT32: (INTEGER, 0, -(2**31), 2**31 - 1),
    _F.TYPE_UINT32: (INTEGER, 0, 0, 2**32 - 1),
    _F.TYPE_INT64: (INTEGER, 0, -_ANY_SIZE, _ANY_SIZE),
    _F.TYPE_UINT64: (INTEGER, 0, 0, _ANY_SIZE),
    _F.TYPE_BOOL: (SYMBOL, 0, 0, 0),
    _F.TYPE_ENUM: (SYMBOL, 0, 0, 0),
    _F.TYPE_FLOAT: (FLOAT, 5, 0, 0),
    _F.TYPE_DOUBLE: (DOUBLE, 1, 0, 0),
}


class Grammar(NamedTuple):
    descriptors: list[Any]
    """Of each row of `fields`; None for the unknown field and the root."""
    fields: Array
    trie: Array
    """The next node for each node and character. Node 0 is a dead end."""
    meaning: Array
    """The field row or symbol value of the word that ends at each node, or NO_WORD."""


class _Trie:
    def __init__(self) -> None:
        self.steps: dict[tuple[int, int], int] = {}
        self.meaning = [NO_WORD]

    def new_node(self) -> int:
        self.meaning.append(NO_WORD)
        return len(self.meaning) - 1

    def add(self, root: int, words: Mapping[str, int]) -> int:
        for word, meaning in words.items():
            node = root
            for character in word.encode():
                if (node, character) not in self.steps:
                    self.steps[node, character] = self.new_node()
                node = self.steps[node, character]
            self.meaning[node] = meaning
        return root

    def arrays(self) -> tuple[Array, Array]:
        table = np.zeros((len(self.meaning), 128), np.uint16)
        table[tuple(zip(*self.steps, strict=True))] = list(self.steps.values())
        return table, np.array(self.meaning, np.int64)


def is_repeated(field: Any) -> bool:
    # protobuf 6 added the first, and protobuf 7 removed the second.
    return bool(field.is_repeated if hasattr(field, "is_repeated") else field.label == _F.LABEL_REPEATED)


def _row(field: Any, words: int) -> tuple[int, ...]:
    kind, wire_type, lowest, highest = _TYPES[field.type]
    first = field.containing_oneof.fields[0] if field.containing_oneof else field
    bit = 0 if is_repeated(field) else 1 << first.index
    return kind, field.number << 3 | wire_type, is_repeated(field), field.has_presence, bit, words, lowest, highest, 0


@cache
def grammar_of(root: Any) -> Grammar:
    """Return the tables for a message descriptor."""
    trie = _Trie()
    words_of = {root: trie.new_node()}
    bools = trie.add(trie.new_node(), _BOOLS)
    rows: list[tuple[int, ...]] = [
        (UNKNOWN, 0, True, False, 0, 0, 0, 0, 0),
        (MESSAGE, 0, False, False, 0, words_of[root], 0, 0, 0),
    ]
    descriptors = [None, None]
    messages = [root]
    for message in messages:
        trie.add(words_of[message], {field.name: len(rows) + field.index for field in message.fields})
        for field in message.fields:
            inner = field.message_type or field.enum_type
            if inner is not None and inner not in words_of:
                words_of[inner] = trie.new_node()
                if field.message_type:
                    messages.append(inner)
                else:
                    trie.add(words_of[inner], {value.name: value.number for value in inner.values})
            rows.append(_row(field, bools if field.type == _F.TYPE_BOOL else words_of.get(inner, 0)))
            descriptors.append(field)
    return Grammar(descriptors, np.array(rows, FIELD), *trie.arrays())
