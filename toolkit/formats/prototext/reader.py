"""Reading protobuf text chunk by chunk."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from google.protobuf import text_format

from toolkit.errors import FormatError
from toolkit.formats import limits
from toolkit.formats.prototext import encoder, grammar, tokens
from toolkit.graph.arrays import Array
from toolkit.graph.builder import MAX_NODES

_MOST_CONVERTED = 4 * MAX_NODES  # each takes a Python call
_MOST_COPIED = 2**24
_VALUES = {
    grammar.UNKNOWN: "a value",
    grammar.MESSAGE: "'{'",
    grammar.BYTES: "a string",
    grammar.TEXT: "a string",
    grammar.INTEGER: "an integer in range",
    grammar.SYMBOL: "a known value",
    grammar.FLOAT: "a number",
    grammar.DOUBLE: "a number",
}


class Wire(NamedTuple):
    data: memoryview
    skipped_fields: bool
    """The text had fields that the schema lacks."""


def _integer(word: str, field: Any) -> int:
    if field.type == field.TYPE_BOOL:
        return int(text_format.ParseBool(word))
    if field.enum_type:
        word = str(text_format.ParseEnum(field, word))
    is_signed = field.type not in (field.TYPE_UINT32, field.TYPE_UINT64)
    return int(text_format.ParseInteger(word, is_signed, field.type in (field.TYPE_INT64, field.TYPE_UINT64)))


@lru_cache(4096)
def _slot(word: str, field: Any) -> bytes:
    """Convert a word that the encoder left, or raise ValueError."""
    if field is None:
        tokenizer = text_format.Tokenizer([word])
        if not (tokenizer.TryConsumeIdentifier() or tokenizer.TryConsumeFloat()):
            text_format.ParseInteger(word, is_signed=word.startswith("-"), is_long=True)
        return b""
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        with np.errstate(over="ignore"):
            return np.array(text_format.ParseFloat(word), "<f4" if field.type == field.TYPE_FLOAT else "<f8").tobytes()
    value = _integer(word, field) % 2**64
    return bytes(value >> shift & 127 | (128 if shift < 63 else 0) for shift in range(0, 64, 7))


class _Transcoder:
    def __init__(self, place: str, descriptor: Any, longest: Mapping[Any, int]) -> None:
        self.place = place
        self.descriptors, fields, self.trie, self.meaning = grammar.grammar_of(descriptor)
        self.fields = fields.copy()
        for field, length in longest.items():
            self.fields["highest"][self.descriptors.index(field)] = length
        self.node_rows = [row for row, field in enumerate(self.descriptors) if field and field.name in ("op", "node")]
        self.states = np.zeros(1, encoder.STATE)
        self.frames = np.zeros(encoder.MAX_DEPTH + 1, encoder.FRAME)
        self.state = self.states[0]
        self.frames[0].words = self.fields[grammar.ROOT_FIELD].words
        self.frames[0].closer = tokens.END
        self.wire = np.empty(0, np.uint8)
        self.left = np.empty(0, encoder.LEFT)
        self.converted = 0

    def feed(self, text: Array, token_table: Array) -> None:
        if len(self.left) <= len(token_table):
            self.left = np.empty(2 * len(token_table) + 1, encoder.LEFT)
        self._reserve(len(text) + len(token_table) * encoder.MAX_BYTES_PER_TOKEN)
        self.state["left"] = 0
        tables = (self.fields, self.trie, self.meaning)
        refused = encoder.encode(text, token_table, *tables, self.states, self.frames, self.wire, self.left)
        self._fill_slots(text, token_table)
        if refused >= 0:
            raise self._error(token_table[refused].line, self._cause(text, token_table[refused]))
        if len(token_table):
            self._check_limits(token_table[-1].line)

    def _reserve(self, extra: int) -> None:
        written = int(self.state["written"])
        needed = written + extra
        if needed <= len(self.wire):
            return
        if written > _MOST_COPIED:
            self.wire.resize(needed + needed // 8, refcheck=False)  # in place where the system can
        else:
            larger = np.empty(2 * needed, np.uint8)  # `resize` would spend a tenth of a small load on writing zeros
            larger[:written] = self.wire[:written]
            self.wire = larger

    def _fill_slots(self, text: Array, token_table: Array) -> None:
        left = self.left[: self.state["left"]]
        wire = self.wire.data
        characters = text.data
        for (row, _, start, stop), (_, first, last, line) in zip(
            left.tolist(), token_table[left["token"]].tolist(), strict=True
        ):
            field = self.descriptors[row]
            if field and field.type == field.TYPE_STRING:
                try:
                    str(wire[start:stop], "utf-8")
                except UnicodeDecodeError:
                    raise self._error(line, f"the escapes in the preceding {field.name!r} are not UTF-8") from None
                continue
            word = str(characters[first:last], "ascii")
            self.converted += 1
            try:
                slot = _slot(word, field)
            except ValueError:
                raise self._error(line, f"expected {self._value_of(row)}, found {word[:40]!r}") from None
            wire[start:stop] = slot

    def _check_limits(self, line: int) -> None:
        if self.fields["uses"][self.node_rows].max(initial=0) > MAX_NODES:
            raise self._error(line, f"more than {MAX_NODES:,} nodes, the limit")
        if self.converted > _MOST_CONVERTED:
            raise self._error(line, f"more than {_MOST_CONVERTED:,} floating-point attribute values, the limit")
        limits.check_message_size(self.place, int(self.state["written"]))

    def _error(self, line: int, cause: str) -> FormatError:
        return FormatError(f"{self.place}: line {line:,}: {cause}.")

    def _value_of(self, row: int) -> str:
        field = self.descriptors[row]
        return _VALUES[self.fields[row].kind] + (f" for {field.name!r}" if field else "")

    def _cause(self, text: Array, token: Any) -> str:
        frame = self.frames[self.state.depth]
        expects = self.state.expects
        quoted_token = repr(text[token.start : token.stop][:40].tobytes().decode(errors="replace"))
        if self.state.fault == encoder.TOO_DEEP:
            return f"messages are nested more than {encoder.MAX_DEPTH} deep, the limit"
        if self.state.fault == encoder.SET_TWICE:
            return f"{quoted_token} is given twice, or together with a field that excludes it"
        if token.kind == tokens.END:
            return "the text ends in the middle of a message. The file is truncated"
        if token.kind == tokens.OPEN_STRING:
            return "a string is not closed. The file is truncated or damaged"
        if token.kind == tokens.LONG_WORD:
            return f"a word is longer than {tokens.LONGEST_WORD:,} characters, the limit"
        if token.kind == tokens.BAD_ESCAPE:
            return "a string has an invalid escape"
        if expects <= encoder.NAME_OR_SEPARATOR:
            return f"expected a field name, found {quoted_token}"
        if expects == encoder.COLON and self.fields[frame.field].kind != grammar.MESSAGE:
            return f"expected ':' after a field name, found {quoted_token}"
        wanted = "',' or ']'" if expects == encoder.COMMA else self._value_of(frame.field)
        return f"expected {wanted}, found {quoted_token}"


def to_wire(place: str, chunks: Iterable[bytes], descriptor: Any, longest: Mapping[Any, int] | None = None) -> Wire:
    """Turn the UTF-8 text of one message into wire format. Fields that the descriptor lacks are skipped.

    `longest` maps bytes fields to the most that they may hold; a longer value becomes empty without ever being held.
    """
    transcoder = _Transcoder(place, descriptor, longest or {})
    for batch in tokens.batches(chunks):
        transcoder.feed(*batch)
    skipped = transcoder.fields[grammar.UNKNOWN_FIELD].uses > 0
    transcoder.wire.resize(int(transcoder.state.written), refcheck=False)  # the graph keeps this buffer
    return Wire(transcoder.wire.data, bool(skipped))
