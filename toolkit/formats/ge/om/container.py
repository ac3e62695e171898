"""The frame of an ``.om`` file: a header, then for each model a table of partitions and the partitions themselves."""

import struct
from collections.abc import Iterator
from enum import IntEnum
from mmap import mmap
from typing import NamedTuple

from toolkit.errors import FormatError
from toolkit.formats import limits

MAGIC = b"IMOD"
MAX_MODELS = 100_000
MAX_PARTITIONS = 1_000

_HEADER = struct.Struct("<8xI64xIBxBx32s40xI24xQxB62x")
_VERSION_WITH_MANY_MODELS = 0x20000000
_FLOW_MODEL = 3
_REFUSED_KINDS = {
    4: "a lite model for phones, whose graph has another format",
    5: "a bundle of several models. Compile or save them one by one",
}


class PartitionType(IntEnum):
    """GE's ModelPartitionType."""

    MODEL_DEF = 0
    WEIGHTS_DATA = 1
    TASK_INFO = 2
    TBE_KERNELS = 3
    CUST_AICPU_KERNELS = 4
    SO_BINS = 5
    FLOW_MODEL = 6
    FLOW_SUBMODEL = 7
    MODEL_INOUT_INFO = 8
    STATIC_TASK_DESC = 9
    DYNAMIC_TASK_DESC = 10
    TASK_PARAM = 11
    TILING_DATA = 12
    PRE_MODEL_DESC = 20
    PRE_MODEL_SQE = 21
    PRE_KERNEL_ARGS = 22
    PRE_MODEL_DESC_EXTEND = 23
    BUNDLE_MODEL_INFO = 24
    BUNDLE_MODEL_VAR_INFO = 25
    CUSTOM_OPS = 26


class Header(NamedTuple):
    version: int
    short_length: int
    is_encrypted: int
    kind: int
    name: bytes
    model_count: int
    long_length: int
    is_dynamic: int


class Partition(NamedTuple):
    type: int
    span: slice
    """Where the table puts it. In a truncated file, that can be past the end."""

    @property
    def size(self) -> int:
        return int(self.span.stop - self.span.start)


Table = list[Partition]
"""The partitions of one model."""


def spans(table: Table, type: PartitionType) -> list[slice]:
    return [partition.span for partition in table if partition.type == type]


class _TableLayout(NamedTuple):
    count_field: struct.Struct
    entry: struct.Struct
    """A partition's type and size. GE ignores the offsets and adds up the sizes."""


_NARROW = _TableLayout(struct.Struct("<I"), struct.Struct("<I4xI"))
_WIDE = _TableLayout(struct.Struct("<I4x"), struct.Struct("<I12xQ"))


class Container:
    """An ``.om`` that fills `span` of `data`: a whole file, or a sub-model of a flow model."""

    def __init__(self, place: str, data: mmap, span: slice | None = None) -> None:
        self.place = place
        self.data = data
        self.span = slice(0, len(data)) if span is None else span
        size = self.span.stop - self.span.start
        if size < _HEADER.size:
            raise FormatError(
                f"{place}: has {size} bytes, fewer than the {_HEADER.size} of an .om header. It is truncated."
            )
        if data[self.span.start : self.span.start + len(MAGIC)] != MAGIC:
            raise FormatError(f"{place}: does not start like an .om file.")
        self.header = Header(*_HEADER.unpack_from(data, self.span.start))

    @property
    def is_flow_model(self) -> bool:
        return self.header.kind == _FLOW_MODEL

    @property
    def refusal(self) -> str:
        """Why the header rules out reading the graph, if it does."""
        if self.header.kind in _REFUSED_KINDS:
            return f"its header marks it as {_REFUSED_KINDS[self.header.kind]}"
        if self.header.is_encrypted:
            return "its header marks it as encrypted. Load the model as it was before encryption"
        return ""

    def checked_tables(self) -> list[Table]:
        """Return the partitions of each model, or raise at the first fault of the header or of a table."""
        if self.refusal:
            raise FormatError(f"{self.place}: {self.refusal}.")
        promised = self.header.long_length or self.header.short_length
        present = self.span.stop - self.span.start - _HEADER.size
        if promised != present:
            cause = f"its header promises {promised:,} more bytes, but {present:,} follow"
            raise FormatError(f"{self.place}: {cause}. The file is truncated or damaged.")
        tables = []
        for model, table in enumerate(self.tables()):
            for partition in table:
                self._require(partition.span, f"partition type {partition.type} of model {model}")
            if not spans(table, PartitionType.MODEL_DEF):
                raise FormatError(f"{self.place}: the partition table of model {model} lists no graph.")
            tables.append(table)
        return tables

    def tables(self) -> Iterator[Table]:
        """Yield the partitions of each model, whether or not the file holds them. Raise at an unreadable table."""
        header = self.header
        has_many = header.version >= _VERSION_WITH_MANY_MODELS and (header.model_count > 1 or header.is_dynamic == 1)
        models = max(header.model_count, 1) if has_many else 1
        if models > MAX_MODELS:
            raise FormatError(f"{self.place}: its header claims {models:,} models. The limit is {MAX_MODELS:,}.")
        layout = _WIDE if header.long_length or self.is_flow_model else _NARROW
        at = self.span.start + _HEADER.size

        def take(size: int) -> slice:
            nonlocal at
            at += size
            return slice(at - size, at)

        for model in range(models):
            what = f"the partition table of model {model}"
            (count,) = layout.count_field.unpack(self.content(take(layout.count_field.size), what))
            if count > MAX_PARTITIONS:
                raise FormatError(f"{self.place}: {what} claims {count:,} partitions. The limit is {MAX_PARTITIONS:,}.")
            entries = layout.entry.iter_unpack(self.content(take(count * layout.entry.size), what))
            yield [Partition(type, take(size)) for type, size in entries]

    def holds(self, span: slice) -> bool:
        return bool(span.stop <= self.span.stop)

    def _require(self, span: slice, what: str) -> None:
        if not self.holds(span):
            left = max(self.span.stop - span.start, 0)
            cause = f"{what} needs {span.stop - span.start:,} bytes, but only {left:,} are left"
            raise FormatError(f"{self.place}: byte {span.start:,}: {cause}. The file is damaged.")

    def content(self, span: slice, what: str) -> bytes:
        self._require(span, what)
        limits.check_size(self.place, what, span.stop - span.start, limits.MAX_MESSAGE_BYTES)
        return self.data[span]
