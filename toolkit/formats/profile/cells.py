"""The cells of a profile, and their conversion to numbers as msprof or a spreadsheet writes them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

import numpy as np

from toolkit.errors import ProfileError
from toolkit.formats.profile.data import NO_TIME
from toolkit.graph.arrays import NONE, Array, Bools, Floats
from toolkit.graph.column import Column, Text
from toolkit.jit import Longs, Octets, Table, kernel

TIME_CELL = np.dtype("S32")
"""Times rarely repeat, so they stay in one block of bytes and never become Python strings."""
NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}

_MISSING = ("", "n/a", "na", "#n/a", "nan", "none", "null", "-")
_ZERO, _SPACE = b"0 "
_NOT_PLAIN = NO_TIME + 1
_LATEST = 9 * 10**18
_SPACED_GROUP = re.compile(r"(?<=\d)[ '\u00a0\u202f\u2019](?=\d{3})")
_NUMBER_WITH = {
    mark: re.compile(
        rf"\+?(?:[1-9]\d{{0,2}}(?:[{group}]\d{{3}})+|\d+|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:e[+-]?\d{{1,3}})?", re.A
    )
    for mark, group in (".,", ",.")
}
_GROUPED_INTEGER = re.compile(r"\d{1,3}(?:\D\d{3})+")


@kernel
def _plain_ticks(cells: Table[Octets], mark: int, unit: int, ticks: Longs) -> None:
    """Convert each row of characters that is a plain decimal, with blanks only after it. Finer digits are cut."""
    for row in range(len(cells)):
        whole = fraction = digits = 0
        weight = -1
        has_ended = False
        is_plain = True
        for character in cells[row]:
            digit = int(character) - _ZERO
            if character <= _SPACE:
                has_ended = True
            elif character == mark and weight < 0 and not has_ended:
                weight = unit
            elif has_ended or not 0 <= digit <= 9 or (weight < 0 and whole >= _LATEST // 10 // unit):
                is_plain = False
                break
            elif weight < 0:
                whole = whole * 10 + digit
                digits = digits + 1
            else:
                weight //= 10
                fraction += digit * weight
        ticks[row] = whole * unit + fraction if is_plain and digits else _NOT_PLAIN


def _integer(cell: str) -> int:
    cell = cell.strip()
    try:
        number = float(
            re.sub(r"\D", "", cell)
            if _GROUPED_INTEGER.fullmatch(cell) and ".000" not in cell
            else cell.replace(",", ".")
        )
    except ValueError:
        return NONE
    # msprof writes "no model" and "no stream" as the largest 32-bit number.
    return int(number) if 0 <= number < 4_294_000_000 and number.is_integer() else NONE


@dataclass
class Cells:
    """Columns by their meaning. One that the file lacks reads as missing throughout."""

    place: str
    position: Array
    """Where each row is in the file."""
    repeated: Mapping[str, Column] = field(default_factory=dict)
    times: Mapping[str, Array] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    row_word: str = "line"
    likely_mark: str | None = None
    """The decimal mark to assume if the numbers allow either."""
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.position)

    def text(self, key: str) -> Text:
        column = self.repeated.get(key) or Column.absent(len(self))
        values = [None if cell in ("", "N/A", "#N/A") else cell for cell in map(str.strip, column.values)]
        return Text.of(values).take(column.codes)

    def integers(self, key: str) -> Array:
        return (self.repeated.get(key) or Column.absent(len(self))).map(_integer, NONE, np.int64)

    def is_empty(self, key: str) -> Bools:
        if key in self.times:
            return np.asarray((self.times[key] == b"") | np.strings.isspace(self.times[key]))
        return ~(self.repeated.get(key) or Column.absent(len(self))).where(str.strip)

    def keep(self, kept: Bools) -> None:
        if not kept.all():
            index = np.flatnonzero(kept)
            self.position = self.position[index]
            self.repeated = {key: column.take(index) for key, column in self.repeated.items()}
            self.times = {key: cells[index] for key, cells in self.times.items()}

    def _fault(self, row: int, key: str, cause: str) -> ProfileError:
        cell = self.times[key][row].decode(errors="replace").strip()
        what = key.partition("#")[0].replace("_", " ")
        return ProfileError(f"{self.place}: {self.row_word} {self.position[row]:,}: the {what} {cell!r} {cause}.")

    @staticmethod
    def _cleaned(cell: bytes) -> str:
        return _SPACED_GROUP.sub("", cell.decode(errors="replace").strip().lstrip("'").lower())

    def _mark_shown_by(self, key: str) -> str | None:
        """Return the decimal mark of the first cell that allows only one."""
        for cell in map(self._cleaned, self.times[key]):
            marks = [mark for mark, pattern in _NUMBER_WITH.items() if pattern.fullmatch(cell)]
            if len(marks) == 1:
                return marks[0]
        return None

    @cached_property
    def _decimal_marks(self) -> dict[str, str]:
        """A comma can be a decimal mark or group thousands. Columns can differ: a spreadsheet leaves some as text."""
        with_comma = [key for key, cells in self.times.items() if b"," in cells.tobytes()]
        if not with_comma:
            return dict.fromkeys(self.times, ".")
        shown = {key: self._mark_shown_by(key) for key in self.times}
        usual = next(filter(None, map(shown.get, with_comma)), self.likely_mark)
        if usual is None:
            row = int((np.strings.find(self.times[with_comma[0]], b",") >= 0).argmax())
            raise self._fault(row, with_comma[0], "is ambiguous. Save it with decimal points and no digit grouping")
        return {key: mark or usual for key, mark in shown.items()}

    def _decimal(self, key: str, row: int) -> Decimal | None:
        """Read a time in any spelling, in nanoseconds."""
        cell = self._cleaned(self.times[key][row])
        mark = self._decimal_marks[key]
        if cell in _MISSING:
            return None
        if not _NUMBER_WITH[mark].fullmatch(cell):
            raise self._fault(row, key, "is not a number from 0 up")
        value = Decimal(cell.replace("," if mark == "." else ".", "").replace(",", ".")) * NANOSECONDS[self.units[key]]
        if value >= _LATEST:
            raise self._fault(row, key, "is too large")
        return value

    def _plain(self, key: str, ticks_per_ns: int = 1) -> tuple[Array, list[int]]:
        """Convert the plain decimals of a column to ticks, and list the rows that hold some other value."""
        cells = np.ascontiguousarray(self.times[key])
        plain = np.full(len(self), _NOT_PLAIN)
        characters = cells.view(np.uint8).reshape(len(self), cells.itemsize)
        _plain_ticks(characters, ord(self._decimal_marks[key]), NANOSECONDS[self.units[key]] * ticks_per_ns, plain)
        others = np.flatnonzero(plain == _NOT_PLAIN)
        plain[others] = NO_TIME
        return plain, others[cells[others] != b"N/A"].tolist()

    def instants(self, key: str) -> Array:
        """Return a column of points in time as exact nanoseconds, or NO_TIME."""
        if key not in self.times:
            return np.full(len(self), NO_TIME)
        nanoseconds, others = self._plain(key)
        for row in others:
            value = self._decimal(key, row)
            if value is not None and value.as_tuple().exponent > 0:  # type: ignore[operator]
                self.notes.append(f"A spreadsheet rounded each {key.replace('_', ' ')} time, so they were left out.")
                return np.full(len(self), NO_TIME)
            nanoseconds[row] = NO_TIME if value is None else int(value)
        return nanoseconds

    def durations(self, key: str) -> Floats:
        """Return a column of durations in microseconds, or NaN."""
        microseconds: Floats = np.full(len(self), np.nan)
        if key in self.times:
            femtoseconds, others = self._plain(key, 10**6)
            microseconds = np.where(femtoseconds == NO_TIME, np.nan, femtoseconds / 10**9)
            for row in others:
                value = self._decimal(key, row)
                microseconds[row] = np.nan if value is None else value / 1000
        return microseconds
