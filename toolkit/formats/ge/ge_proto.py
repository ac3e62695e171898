"""GE's ``ge_proto`` dumps: a ModelDef as protobuf text."""

from typing import Any

from toolkit.formats.ge.dump_names import is_build_dump
from toolkit.formats.ge.model_def import Model, ModelSource, convert
from toolkit.formats.ge.schema import WEIGHTS, ge
from toolkit.formats.input_file import InputFile
from toolkit.formats.prototext.reader import Wire, to_wire
from toolkit.graph.data import GraphData

FORMAT = "ge_proto"


def read_wire(file: InputFile, weights: bool, message: Any = ge.ModelDef) -> Wire:
    return to_wire(file.place, file.chunks(), message.DESCRIPTOR, {} if weights else {WEIGHTS: 0})


def read(file: InputFile, weights: bool) -> GraphData:
    source = ModelSource.of(file, FORMAT, weights=weights, has_streams=is_build_dump(file.path.name) or None)
    return convert(Model(file.place, read_wire(file, weights).data), source)
