"""Compiled ``.om`` models: a header, then for each model a table of partitions and the partitions themselves."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from mmap import mmap
from typing import NamedTuple

from toolkit.errors import FormatError
from toolkit.formats import limits
from toolkit.formats.ge import om_flow
from toolkit.formats.ge.model_def import Model, ModelSource, convert
from toolkit.formats.ge.om_tasks import with_tasks
from toolkit.formats.ge.schema import WEIGHTS, ge
from toolkit.formats.input_file import InputFile
from toolkit.formats.weights import without_weights
from toolkit.graph.data import GraphData
from toolkit.progress import announce
from toolkit.words import counted, quoted

FORMAT = "OM"
MAGIC = b"IMOD"
MAX_MODELS = 100_000
MAX_PARTITIONS = 1_000

_HEADER = struct.Struct("<8xI64xIBxB73xI24xQxB62x")
_VERSION_WITH_MANY_MODELS = 0x20000000
_FLOW_MODEL = 3
_REFUSED_KINDS = {
    4: "a lite model for phones, whose graph has another format",
    5: "a bundle of several models. Compile or save them one by one",
}
_NAMES_SHOWN = 5

# Partition types, from GE's ModelPartitionType.
_MODEL_DEF = 0
_TASK_LIST = 2
_FLOW_DESCRIPTION = 6
_FLOW_SUBMODEL = 7

_Partitions = dict[int, list[slice]]
"""By type, where in the file the partitions of one model lie."""


class _Header(NamedTuple):
    version: int
    short_length: int
    is_encrypted: int
    kind: int
    model_count: int
    long_length: int
    is_dynamic: int


class _Table(NamedTuple):
    count_field: struct.Struct
    entry: struct.Struct
    """A partition's type and size. GE ignores the offsets and adds up the sizes."""


_NARROW = _Table(struct.Struct("<I"), struct.Struct("<I4xI"))
_WIDE = _Table(struct.Struct("<I4x"), struct.Struct("<I12xQ"))


def _read_header(place: str, data: mmap) -> _Header:
    if len(data) < _HEADER.size:
        raise FormatError(
            f"{place}: has {len(data)} bytes, fewer than the {_HEADER.size} of an .om header. It is truncated."
        )
    header = _Header(*_HEADER.unpack_from(data))
    if header.kind in _REFUSED_KINDS:
        raise FormatError(f"{place}: its header marks it as {_REFUSED_KINDS[header.kind]}.")
    if header.is_encrypted:
        raise FormatError(f"{place}: its header marks it as encrypted. Load the model as it was before encryption.")
    promised = header.long_length or header.short_length
    present = len(data) - _HEADER.size
    if promised != present:
        cause = f"its header promises {promised:,} more bytes, but {present:,} follow"
        raise FormatError(f"{place}: {cause}. The file is truncated or damaged.")
    return header


def _partitions(place: str, data: mmap, header: _Header) -> Iterator[_Partitions]:
    """Yield the partitions of each model."""
    has_many = header.version >= _VERSION_WITH_MANY_MODELS and (header.model_count > 1 or header.is_dynamic == 1)
    models = max(header.model_count, 1) if has_many else 1
    if models > MAX_MODELS:
        raise FormatError(f"{place}: its header claims {models:,} models. The limit is {MAX_MODELS:,}.")
    table = _WIDE if header.long_length or header.kind == _FLOW_MODEL else _NARROW
    at = _HEADER.size

    def take(size: int, what: str) -> slice:
        nonlocal at
        if size > len(data) - at:
            cause = f"{what} needs {size:,} bytes, but only {len(data) - at:,} are left"
            raise FormatError(f"{place}: byte {at:,}: {cause}. The file is damaged.")
        at += size
        return slice(at - size, at)

    for model in range(models):
        what = f"the partition table of model {model}"
        (count,) = table.count_field.unpack(data[take(table.count_field.size, what)])
        if count > MAX_PARTITIONS:
            raise FormatError(f"{place}: {what} claims {count:,} partitions. The limit is {MAX_PARTITIONS:,}.")
        partitions: _Partitions = {}
        for kind, size in table.entry.iter_unpack(data[take(count * table.entry.size, what)]):
            partitions.setdefault(kind, []).append(take(size, f"partition type {kind} of model {model}"))
        if _MODEL_DEF not in partitions:
            raise FormatError(f"{place}: {what} lists no graph.")
        yield partitions


def _content(place: str, what: str, data: mmap, span: slice) -> bytes:
    limits.check_size(place, what, span.stop - span.start, limits.MAX_MESSAGE_BYTES)
    return data[span]


def _skipped_partitions(place: str, data: mmap, header: _Header, tables: Sequence[_Partitions]) -> Iterator[str]:
    """Describe the parts of the file that hold models, or may hold some, and that are not read."""
    # An ordinary model can have a stray partition of the flow description's type, so that alone proves nothing.
    submodels = sum(len(partitions.get(_FLOW_SUBMODEL, ())) for partitions in tables)
    if submodels or header.kind == _FLOW_MODEL:
        description = tables[0].get(_FLOW_DESCRIPTION, [slice(0, 0)])[0]
        yield om_flow.skipped_note(_content(place, "the flow model's description", data, description), submodels)
    if repeats := sum(len(partitions[_MODEL_DEF]) - 1 for partitions in tables):
        yield (
            "A partition table of this .om lists more than one graph, and only the first was read. "
            f"The toolkit skipped {counted(repeats, 'graph')}."
        )
    end = max(spans[-1].stop for spans in tables[-1].values())
    if end < len(data):
        yield (
            f"This .om continues after the {counted(len(tables), 'model')} that its header announces. "
            f"The toolkit skipped the last {counted(len(data) - end, 'byte')}, which may hold further models."
        )


def _skipped_models(graph: GraphData, parts: Sequence[Model]) -> Iterator[str]:
    """Describe the further models of a dynamic .om that belong to no subgraph. Of two with one name, one is used."""
    unclaimed = set(graph.graphs.name)
    skipped = []
    for part in parts:
        if part.root.name in unclaimed:
            unclaimed.remove(part.root.name)
        else:
            skipped.append(part.root.name)
    if skipped:
        yield (
            f"The toolkit skipped {counted(len(skipped), 'model')} of this .om that no subgraph of the root graph "
            f"uses: {quoted(skipped, _NAMES_SHOWN)}."
        )


def read(file: InputFile, weights: bool) -> GraphData:
    models: list[Model] = []
    task_lists: dict[Model, bytes] = {}
    dropped = () if weights else [WEIGHTS]
    with file.mapped() as data:
        header = _read_header(file.place, data)
        tables = list(_partitions(file.place, data, header))
        for partitions in tables:
            span = partitions[_MODEL_DEF][0]
            wire = without_weights(file.place, data, ge.ModelDef.DESCRIPTOR, dropped, span.start, span.stop)
            models.append(Model(file.place, wire, models[0] if models else None))
            if _TASK_LIST in partitions:
                task_lists[models[-1]] = _content(file.place, "the task list", data, partitions[_TASK_LIST][0])
        skipped = list(_skipped_partitions(file.place, data, header, tables))
    graph = convert(models[0], ModelSource.of(file, FORMAT, weights=weights, has_streams=True), models[1:])
    skipped += _skipped_models(graph, models[1:])
    for note in skipped:
        announce(note)
    if task_lists:
        graph = with_tasks(graph, task_lists)
    return replace(graph, source=replace(graph.source, notes=(*skipped, *graph.source.notes)))
