"""AIR files: one binary ModelDef with no header."""

from toolkit.formats.ge.model_def import Model, ModelSource, convert
from toolkit.formats.ge.schema import WEIGHTS, ge
from toolkit.formats.input_file import InputFile
from toolkit.formats.prototext.reader import Wire
from toolkit.formats.weights import without_weights
from toolkit.graph.data import GraphData
from toolkit.graph.source import InputKind

FORMAT = "AIR"


def read_wire(file: InputFile, weights: bool) -> Wire:
    with file.mapped() as data:
        wire = without_weights(file.place, data, ge.ModelDef.DESCRIPTOR, () if weights else [WEIGHTS])
    return Wire(memoryview(wire), skipped_fields=False)


def read(file: InputFile, weights: bool) -> GraphData:
    source = ModelSource.of(file, FORMAT, kind=InputKind.AIR, weights=weights)
    return convert(Model(file.place, read_wire(file, weights).data), source)
