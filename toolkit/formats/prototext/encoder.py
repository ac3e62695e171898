"""Writing tokens of protobuf text as wire format.

The state lives in one record, so that work can stop after any token and go on with the next chunk. Lengths are
written as varints padded to five bytes, so nothing ever has to move. Whatever is not a name, a string or a plain
decimal gets a slot of fixed size and a row in `left`, and protobuf's own functions convert it afterwards.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from toolkit.formats.prototext.grammar import (
    BYTES,
    DOUBLE,
    FIELD,
    FLOAT,
    INTEGER,
    MESSAGE,
    NO_WORD,
    SYMBOL,
    TEXT,
    UNKNOWN,
    UNKNOWN_FIELD,
)
from toolkit.formats.prototext.tokens import END, STRING, TOKEN, WORD
from toolkit.graph.arrays import Array, record
from toolkit.jit import Longs, Octets, Table, inner_kernel, kernel

MAX_DEPTH = 90
LENGTH_BYTES, VARINT_BYTES = 5, 10
MAX_BYTES_PER_TOKEN = 16
"""Besides the content of a string."""

# What the next token should be.
NAME, NAME_OR_SEPARATOR, COLON, VALUE_OR_LIST, VALUE_OR_LIST_END, VALUE, COMMA, MORE_STRING = range(8)
# What became of a token.
ACCEPTED, UNEXPECTED, SET_TWICE, TOO_DEEP = range(4)

STATE = record(**dict.fromkeys(("expects", "depth", "written", "left", "fault", "length", "bits"), np.int64))
"""`length` and `bits` are of the string being read: its bytes so far, and all of them OR-ed together."""
FRAME = record(**dict.fromkeys(("words", "closer", "seen", "field", "content", "in_list"), np.int64))
"""An open message. `field` is the one being read in it, and `content` where that field's value starts."""
LEFT = record(**dict.fromkeys(("field", "token", "start", "stop"), np.int64))

_COLON, _COMMA, _SEMICOLON, _LIST, _LIST_END, _BRACE, _ANGLE, _MINUS, _PLUS, _DOT, _ZERO = b":,;[]{<-+.0"
_TO_CLOSER = ord("}") - ord("{")


@inner_kernel
def _put_varint(wire: Octets, at: int, value: int) -> int:
    while value < 0 or value > 127:
        wire[at] = value & 127 | 128
        value = value >> 7 & (2**57 - 1)
        at += 1
    wire[at] = value
    return at + 1


@inner_kernel
def _put_length(wire: Octets, start: int, stop: int) -> None:
    """Write the length of `wire[start:stop]` into the room before it."""
    for byte in range(LENGTH_BYTES):
        wire[np.uint64(start - LENGTH_BYTES + byte)] = (stop - start) >> 7 * byte & 127 | (
            128 if byte < LENGTH_BYTES - 1 else 0
        )


@inner_kernel
def _look_up(text: Octets, token: Any, node: int, trie: Array, meaning: Longs) -> int:
    reached = np.uint16(node)
    for at in range(np.uint32(token.start), np.uint32(token.stop)):
        reached = trie[reached, text[at]]
    return meaning[reached]


@inner_kernel
def _plain_decimal(text: Octets, token: Any) -> tuple[bool, int]:
    """Tell whether the word is at most 18 digits with no leading zero, perhaps negative, and return its value."""
    first = token.start + (1 if text[token.start] == _MINUS else 0)
    count = token.stop - first
    value = 0
    if not 0 < count <= 18 or (count > 1 and text[first] == _ZERO):
        return False, 0
    for at in range(first, token.stop):
        digit = int(text[at]) - _ZERO
        if not 0 <= digit <= 9:
            return False, 0
        value = value * 10 + digit
    return True, value if first == token.start else -value


@inner_kernel
def _leave(state: Any, frame: Any, left: Array, index: int) -> None:
    row = left[state.left]
    row.field = frame.field
    row.token = index
    row.start = frame.content
    row.stop = state.written
    state.left += 1


@inner_kernel
def _end_value(state: Any, frame: Any, field: Any, is_set: bool) -> None:
    """A proto3 field without presence may be given again for as long as it is zero or empty."""
    if is_set or field.has_presence:
        frame.seen |= field.bit
    state.expects = COMMA if frame.in_list else NAME_OR_SEPARATOR


@inner_kernel
def _begin_value(state: Any, frame: Any, field: Any, wire: Octets, room: int) -> None:
    """Write the tag, and leave room for a length."""
    if field.kind != UNKNOWN:
        state.written = _put_varint(wire, state.written, field.tag) + room
    frame.content = state.written
    field.uses += 1


@inner_kernel
def _add_string(state: Any, frame: Any, field: Any, text: Octets, token: Any, wire: Octets) -> None:
    """Copy one piece of a string. A string longer than its field allows is left empty."""
    state.length += token.stop - token.start
    if state.length > field.highest:
        state.written = frame.content
        return
    piece = text[token.start : token.stop]
    room = wire[state.written :]
    bits = np.uint8(0)
    for at in range(len(piece)):
        room[at] = piece[at]
        bits |= piece[at]
    state.written += len(piece)
    state.bits |= bits


@inner_kernel
def _add_word(state: Any, field: Any, text: Octets, token: Any, symbol: int, wire: Octets) -> tuple[bool, bool]:
    """Write a number or a symbol. Tell whether it only got a slot, and whether it differs from zero."""
    is_plain, value = (symbol != NO_WORD, symbol) if field.kind == SYMBOL else _plain_decimal(text, token)
    if field.kind == UNKNOWN:
        return not is_plain, True
    if is_plain and (field.kind == SYMBOL or (field.kind == INTEGER and field.lowest <= value <= field.highest)):
        state.written = _put_varint(wire, state.written, value)
        return False, value != 0
    state.written += 4 if field.kind == FLOAT else 8 if field.kind == DOUBLE else VARINT_BYTES
    return True, True


@inner_kernel
def _open(state: Any, frames: Array, field: Any, opener: int) -> int:
    if state.depth == MAX_DEPTH:
        return TOO_DEEP
    state.depth += 1
    inner = frames[state.depth]
    inner.words = field.words
    inner.closer = opener + _TO_CLOSER
    inner.seen = 0
    inner.in_list = 0
    state.expects = NAME
    return ACCEPTED


@inner_kernel
def _close(state: Any, frames: Array, fields: Array, wire: Octets) -> None:
    state.depth -= 1
    outer = frames[state.depth]
    if outer.field != UNKNOWN_FIELD:
        _put_length(wire, outer.content, state.written)
    _end_value(state, outer, fields[outer.field], True)


@inner_kernel
def _begin_field(state: Any, frame: Any, fields: Array, first_character: int, row: int) -> int:
    if first_character in (_MINUS, _PLUS, _DOT):
        return UNEXPECTED
    frame.field = UNKNOWN_FIELD if row == NO_WORD else row
    state.expects = COLON
    return SET_TWICE if frame.seen & fields[frame.field].bit else ACCEPTED


@inner_kernel
def _take_punctuation(state: Any, frame: Any, field: Any, kind: int) -> bool:
    """Step over a colon, a bracket or a separator, if one may stand here."""
    expects = state.expects
    if kind == _COLON and expects == COLON:
        state.expects = VALUE_OR_LIST
    elif kind in (_COMMA, _SEMICOLON) and expects == NAME_OR_SEPARATOR:
        state.expects = NAME
    elif kind == _COMMA and expects == COMMA:
        state.expects = VALUE
    elif (
        kind == _LIST and field.repeated and (expects == VALUE_OR_LIST or (expects == COLON and field.kind == MESSAGE))
    ):
        state.expects = VALUE_OR_LIST_END
        frame.in_list = 1
    elif kind == _LIST_END and expects in (COMMA, VALUE_OR_LIST_END):
        state.expects = NAME_OR_SEPARATOR
        frame.in_list = 0
    else:
        return False
    return True


@inner_kernel
def _holds_strings(field: Any) -> bool:
    return field.kind == UNKNOWN or BYTES <= field.kind <= TEXT


@kernel
def encode(
    text: Octets,
    tokens: Annotated[Array, TOKEN],
    fields: Annotated[Array, FIELD],
    trie: Table[NDArray[np.uint16]],
    meaning: Longs,
    states: Annotated[Array, STATE],
    frames: Annotated[Array, FRAME],
    wire: Octets,
    left: Annotated[Array, LEFT],
) -> int:
    """Append the tokens to `wire`. Return the first one that is not accepted, with the reason in the state, or -1."""
    state = states[0]
    for index in range(len(tokens)):
        token = tokens[index]
        frame = frames[state.depth]
        kind = token.kind
        field = fields[frame.field]
        fault = ACCEPTED
        if state.expects == MORE_STRING and kind != STRING:
            if field.kind != UNKNOWN:
                _put_length(wire, frame.content, state.written)
            if field.kind == TEXT and state.bits > 127:
                _leave(state, frame, left, index)
            _end_value(state, frame, field, state.length > 0)
        expects = state.expects
        wants_name = expects <= NAME_OR_SEPARATOR
        wants_value = VALUE_OR_LIST <= expects <= VALUE
        if kind == WORD and wants_name:
            row = _look_up(text, token, frame.words, trie, meaning)
            fault = _begin_field(state, frame, fields, text[token.start], row)
        elif kind == frame.closer and wants_name:
            if kind != END:
                _close(state, frames, fields, wire)
        elif kind in (_BRACE, _ANGLE) and field.kind <= MESSAGE and (wants_value or expects == COLON):
            _begin_value(state, frame, field, wire, LENGTH_BYTES)
            fault = _open(state, frames, field, kind)
        elif kind == STRING and (expects == MORE_STRING or (wants_value and _holds_strings(field))):
            if wants_value:
                _begin_value(state, frame, field, wire, LENGTH_BYTES)
                state.expects = MORE_STRING
                state.length = 0
                state.bits = 0
            _add_string(state, frame, field, text, token, wire)
        elif kind == WORD and wants_value and (field.kind == UNKNOWN or field.kind >= INTEGER):
            _begin_value(state, frame, field, wire, 0)
            symbol = _look_up(text, token, field.words, trie, meaning) if field.kind == SYMBOL else NO_WORD
            is_left, is_set = _add_word(state, field, text, token, symbol, wire)
            if is_left:
                _leave(state, frame, left, index)
            _end_value(state, frame, field, is_set)
        elif not _take_punctuation(state, frame, field, kind):
            fault = UNEXPECTED
        if fault != ACCEPTED:
            state.fault = fault
            return index
    return -1
