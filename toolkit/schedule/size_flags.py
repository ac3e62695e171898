"""The flags with which atc builds a model at the sizes, and with the gears, that it was planned with."""

from functools import lru_cache

from toolkit.graph import gears
from toolkit.graph.data import GraphData
from toolkit.graph.source import InputKind, Source


def _input_shapes(model: GraphData) -> dict[str, list[str]]:
    """Return each input's sizes as atc spells them, without the input that GE adds to select a gear."""
    shapes = {}
    for node in model.inputs.tolist():
        name = model.nodes.name[node]
        tensor = model.first_output(node)
        if tensor is None or not tensor.shape or name.startswith(gears.GENERATED):
            continue
        sizes = list(map(str, model.details(node).attrs.get(gears.OPEN_SHAPE, tensor.shape)))
        for axis, (low, high) in enumerate(tensor.shape_range or ()):
            if low < high:
                sizes[axis] = f"{low}~{high}"
        shapes[name] = sizes
    return shapes


def _gear_flags(model: GraphData, shapes: dict[str, list[str]]) -> list[str]:
    all_gears = list(gears.gears_of(model).branches)
    if not all_gears:
        return []
    if "dynamic_image_size" in model.source.load_arguments:
        return ["--dynamic_image_size=" + ";".join(f"{height},{width}" for height, width in all_gears)]
    open_sizes = [(name, axis) for name, sizes in shapes.items() for axis, size in enumerate(sizes) if size == "-1"]
    if len(all_gears[0]) == 1 and all(axis == 0 for _, axis in open_sizes):
        return ["--dynamic_batch_size=" + ",".join(str(batch) for (batch,) in all_gears)]
    sized = [gears.input_shapes_of(model, gear) for gear in all_gears]
    values = (",".join(str(of_gear[name][axis]) for name, axis in open_sizes) for of_gear in sized)
    return ["--input_format=ND", "--dynamic_dims=" + ";".join(values)]


@lru_cache(maxsize=1)
def size_flags(model: GraphData) -> tuple[str, ...]:
    """An ONNX file holds neither the sizes that were given when it was loaded, nor gears."""
    if model.source.kind != InputKind.ONNX:
        return ()
    shapes = _input_shapes(model)
    is_open = any(not size.isdigit() for sizes in shapes.values() for size in sizes)
    may_be_given = model.source.load_arguments or model.source.format == Source.format  # Graph JSON does not tell
    if not is_open and not may_be_given:
        return ()
    listed = ";".join(f"{name}:{','.join(sizes)}" for name, sizes in shapes.items())
    return f"--input_shape={listed}", *_gear_flags(model, shapes)
