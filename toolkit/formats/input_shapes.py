"""The type of `input_shapes`, apart from the ONNX readers so that naming it does not import onnx."""

from collections.abc import Mapping, Sequence

InputShapes = Mapping[str, Sequence[int] | int]
