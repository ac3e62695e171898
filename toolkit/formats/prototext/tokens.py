"""Cutting protobuf text into tokens."""

import string
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from typing import Annotated, Any

import numpy as np

from toolkit.graph.arrays import Array, record
from toolkit.jit import Octets, inner_kernel, kernel

# Any other token is one character, and has that character's code as its kind.
WORD, STRING, OPEN_STRING, BAD_ESCAPE, LONG_WORD, END = range(256, 262)
TOKEN = record(kind=np.int32, start=np.int32, stop=np.int32, line=np.int64)

BLANK, NEWLINE, BACKSLASH, HASH, DOT, QUOTE, APOSTROPHE = b" \n\\#.\"'"
LOWER_X, LOWER_U, UPPER_U = b"xuU"
_CHUNKS_AHEAD = 2
LONGEST_WORD = 10_000
LONGEST_ESCAPE = len(r"\U0010ffff")


def _table(values: dict[str, int], default: int) -> Array:
    table = np.full(256, default, np.int64)
    for characters, value in values.items():
        table[list(characters.encode())] = value
    return table


_OTHER, _SPACE, _LETTER, _NUMERAL = range(4)
_CLASS = _table({" \t\r\v\f\x1c\x1d\x1e\x1f": _SPACE, string.ascii_letters + "_": _LETTER}, _OTHER)
_CLASS[list(b"0123456789+-")] = _NUMERAL
_DIGIT = _table({digit: int(digit, 16) for digit in string.hexdigits}, 16)
_OCTAL = np.where(_DIGIT < 8, _DIGIT, 256)
_ESCAPED = _table(dict(zip("abfnrtv\\'\"", b"\a\b\f\n\r\t\v\\'\"", strict=True)), -1)


@inner_kernel
def _byte(text: Octets, at: int) -> Any:
    """An unsigned index spares the test for a negative one, which takes as long as the rest of these loops."""
    return np.int64(text[np.uint64(at)])


@inner_kernel
def _digits(text: Octets, at: int, base: int, most: int) -> tuple[int, int]:
    """Read up to `most` digits. Return their value and where they end."""
    value = 0
    stop = min(at + most, len(text))
    while at < stop and _DIGIT[_byte(text, at)] < base:
        value = value * base + _DIGIT[_byte(text, at)]
        at += 1
    return value, at


@inner_kernel
def _three_octal_digits(text: Octets, at: int) -> int:
    """Read, without branching, the escape that makes up most of any binary string. Any other gives 256 or more."""
    if at + 3 > len(text):
        return 256
    return _OCTAL[_byte(text, at)] * 64 + _OCTAL[_byte(text, at + 1)] * 8 + _OCTAL[_byte(text, at + 2)]


@inner_kernel
def _put_utf8(text: Octets, put: int, code: int) -> int:
    more = (code >= 0x80) * 1 + (code >= 0x800) * 1 + (code >= 0x10000) * 1
    text[put] = (0xFF80 >> more) & 0xFF | code >> 6 * more if more else code
    for byte in range(1, more + 1):
        text[put + byte] = 0x80 | (code >> 6 * (more - byte)) & 0x3F
    return put + more + 1


@inner_kernel
def _unescape(text: Octets, at: int, put: int) -> tuple[int, int]:
    """Write at `put` what the escape at `at` stands for. Return both new positions; `put` is -1 if it is invalid."""
    letter = _byte(text, at + 1)
    if _DIGIT[letter] < 8:
        value, at = _digits(text, at + 1, 8, 3)
    elif letter == LOWER_X:
        value, stop = _digits(text, at + 2, 16, 2)
        value = value if stop > at + 2 else 256
        at = stop
    elif letter in (LOWER_U, UPPER_U):
        count = 4 if letter == LOWER_U else 8
        value, stop = _digits(text, at + 2, 16, count)
        is_character = stop == at + 2 + count and value <= 0x10FFFF and not 0xD800 <= value <= 0xDFFF
        return stop, _put_utf8(text, put, value) if is_character else -1
    elif _ESCAPED[letter] >= 0:
        value = _ESCAPED[letter]
        at = at + 2
    else:  # not an escape, so the backslash stays
        value = BACKSLASH
        at = at + 1
    if value > 255:
        return at, -1
    text[put] = value
    return at, put + 1


@inner_kernel
def _string(text: Octets, start: int, is_last: bool) -> tuple[int, int, int]:
    """Unescape in place the string whose quote is at `start`. Return its kind, its end, and where reading stopped.

    That last position is negated if the string goes on in the next chunk.
    """
    quote = text[start]
    at = start + 1
    put = start + 1
    while at < len(text) and _byte(text, at) != NEWLINE:
        character = _byte(text, at)
        if character == quote:
            return STRING, put, at + 1
        if character != BACKSLASH:
            text[np.uint64(put)] = character
            at, put = at + 1, put + 1
        elif at + (2 if is_last else LONGEST_ESCAPE) > len(text):
            break
        elif _three_octal_digits(text, at + 1) < 256:
            text[np.uint64(put)] = _three_octal_digits(text, at + 1)
            at, put = at + 4, put + 1
        else:
            at, put = _unescape(text, at, put)
            if put < 0:
                return BAD_ESCAPE, start + 1, at
    if is_last or (at < len(text) and _byte(text, at) == NEWLINE):
        return OPEN_STRING, put, at
    return STRING, put, -at


@inner_kernel
def _word_end(text: Octets, at: int) -> int:
    """A word is a name or a number. Only a number may hold dots."""
    is_number = _CLASS[_byte(text, at)] != _LETTER
    while at < len(text) and (_CLASS[_byte(text, at)] >= _LETTER or (is_number and _byte(text, at) == DOT)):
        at += 1
    return at


@kernel
def _tokenize(text: Octets, is_last: bool, line: int, tokens: Annotated[Array, TOKEN]) -> tuple[int, int, int, int]:
    """Fill `tokens`, and return their number, the next line number, and how the next chunk must start.

    It starts with a character (or -1 for none) and the text from a position on. A string that the chunk cuts goes on
    behind a new quote, since adjacent strings are joined; a comment goes on behind a new hash.
    """
    at = count = 0
    resume = -1
    while at < len(text) and resume < 0:
        start = at
        character = _byte(text, at)
        at += 1
        if _CLASS[character] == _SPACE:
            while at < len(text) and _byte(text, at) == BLANK:
                at += 1
            continue
        if character == NEWLINE:
            line += 1
            continue
        if character == HASH:
            while at < len(text) and _byte(text, at) != NEWLINE:
                at += 1
            resume = HASH if at == len(text) else -1
            continue
        kind, stop = character, at
        if _CLASS[character] >= _LETTER or character == DOT:
            kind = WORD
            stop = _word_end(text, start)
            at = stop
            if stop - start > LONGEST_WORD:
                kind = LONG_WORD
            elif at == len(text) and not is_last:
                return count, line, -1, start
        elif character in (QUOTE, APOSTROPHE):
            kind, stop, at = _string(text, start, is_last)
            start += 1
            if at < 0:
                resume = character
                at = -at
        token = tokens[count]
        token.kind = kind
        token.start = start
        token.stop = stop
        token.line = line
        count += 1
    return count, line, resume, at


class _Cutter:
    """Tokenizes chunk after chunk, into a few buffers in turn."""

    def __init__(self) -> None:
        self.line = 1
        self.rest = b""
        self.rooms = deque(np.empty(0, TOKEN) for _ in range(_CHUNKS_AHEAD + 1))

    def cut(self, chunk: bytes | None) -> tuple[Array, Array]:
        text = np.frombuffer(bytearray().join((self.rest, chunk or b"")), np.uint8)
        room = self.rooms.popleft()
        self.rooms.append(room := room if len(room) > len(text) else np.empty(len(text) + LONGEST_WORD, TOKEN))
        count, self.line, resume, stopped = _tokenize(text, chunk is None, self.line, room)
        self.rest = (bytes([resume]) if resume >= 0 else b"") + text[stopped:].tobytes()
        room[count] = (END, 0, 0, self.line)
        return text, room[: count + (chunk is None)]


def batches(chunks: Iterable[bytes]) -> Iterator[tuple[Array, Array]]:
    """Yield the unescaped text and the tokens of each chunk, and END last. A batch lasts until the next is asked for.

    The kernels release the GIL, so another thread cuts the next chunks while the caller reads and encodes.
    """
    cutter = _Cutter()
    with ThreadPoolExecutor(1) as thread:
        coming: deque[Future[tuple[Array, Array]]] = deque()
        for chunk in chain(chunks, [None]):
            coming.append(thread.submit(cutter.cut, chunk))
            while len(coming) > (0 if chunk is None else _CHUNKS_AHEAD):
                yield coming.popleft().result()
