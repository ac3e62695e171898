"""Reading whole columns from an SQLite file, without changing it or creating anything beside it."""

import shutil
import sqlite3
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from toolkit.errors import ProfileError
from toolkit.formats import limits
from toolkit.formats.input_file import InputFile
from toolkit.graph.arrays import NONE, Array

MAGIC = b"SQLite format 3\0"
_JOURNALS = ("-wal", "-journal")


class Database:
    def __init__(self, place: str, connection: sqlite3.Connection) -> None:
        self.place = place
        self._connection = connection
        # A view or a virtual table could run for ever, and no profiler writes one.
        listed = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        self.tables = {str(name).upper() for (name,) in listed}

    def columns_of(self, table: str) -> set[str]:
        """Return the names in lower case; none if there is no such table."""
        if table not in self.tables:
            return set()
        return {name.lower() for (name,) in self._connection.execute("SELECT name FROM pragma_table_info(?)", [table])}

    def _check(self, table: str, needed: Sequence[str]) -> None:
        present = self.columns_of(table)
        for name in needed:
            if name.lower() not in present:
                raise ProfileError(f"{self.place}: the table {table} has no column {name}.")
        if self._connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0] > limits.MAX_PROFILE_ROWS:
            raise ProfileError(f"{self.place}: {table} has more than {limits.MAX_PROFILE_ROWS:,} rows, the limit.")

    def _parsed(self, listed: str | None, count: int, column: str) -> Array:
        with suppress(ValueError, DeprecationWarning), warnings.catch_warnings():
            warnings.simplefilter("error")  # before 2.3, numpy only warns of text that is no number
            numbers = np.fromstring(listed or "", np.int64, sep=",")
            if len(numbers) == count:
                return numbers
        raise ProfileError(f"{self.place}: the column {column} has a value that is no whole number.")

    def integers(
        self, table: str, needed: Sequence[str], optional: Sequence[str] = (), condition: str = "1"
    ) -> dict[str, Array]:
        """Return these columns by name. An empty cell is NONE, and so is all of an optional column that is missing."""
        if table not in self.tables:
            return {name: np.empty(0, np.int64) for name in (*needed, *optional)}
        self._check(table, needed)
        present = self.columns_of(table)
        names = [*needed, *(name for name in optional if name.lower() in present)]
        # As one text per column, the cells arrive four times faster than as a tuple per row.
        selected = ", ".join(f"group_concat(ifnull([{name}], {NONE}))" for name in names)
        count, *lists = self._connection.execute(
            f"SELECT count(*), {selected} FROM {table} WHERE {condition}"
        ).fetchone()
        columns = {name: self._parsed(text, count, f"{table}.{name}") for name, text in zip(names, lists, strict=True)}
        return {name: np.full(count, NONE) for name in optional if name not in columns} | columns

    def texts(self, table: str, key: str, value: str) -> tuple[Array, list[str]]:
        """Return a column of ids, and the text of each."""
        if table not in self.tables:
            return np.empty(0, np.int64), []
        self._check(table, (key, value))
        pairs = self._connection.execute(
            f"SELECT {key}, CAST({value} AS TEXT) FROM {table} WHERE typeof({key}) = 'integer' AND {value} NOT NULL"
        ).fetchall()
        return np.array([number for number, _ in pairs], np.int64), [text for _, text in pairs]


def _address(file: InputFile, stack: ExitStack) -> str:
    """Even a read-only connection creates files beside a database with a write-ahead log, unless it is `immutable`.

    That ignores a journal, though. So a database that has one is read from a copy, and so is a packed one.
    """
    path = file.path.resolve()
    journals = [path.with_name(path.name + ending) for ending in _JOURNALS]
    journals = [journal for journal in journals if journal.is_file() and journal.stat().st_size]
    with path.open("rb") as on_disk:
        is_packed = on_disk.read(len(MAGIC)) != MAGIC
    if not journals and not is_packed:
        return f"{path.as_uri()}?mode=ro&immutable=1"
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    with file.mapped() as content:
        (folder / path.name).write_bytes(content)
    for journal in journals:
        shutil.copyfile(journal, folder / journal.name)
    return (folder / path.name).as_uri()


@contextmanager
def open_database(file: InputFile) -> Iterator[Database]:
    with ExitStack() as stack:
        try:
            connection = stack.enter_context(closing(sqlite3.connect(_address(file, stack), uri=True)))
            connection.execute("PRAGMA trusted_schema = OFF")
            yield Database(file.place, connection)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise ProfileError(
                f"{file.place}: the database cannot be read: {error}. It may be truncated or damaged."
            ) from None
