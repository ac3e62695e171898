"""The sizes at which a dynamic plan is timed, as the text that a user types."""

import ast

from toolkit.analysis.costs.pricing import Pricing
from toolkit.errors import OptionError
from toolkit.formats.input_shapes import plain
from toolkit.formats.sized_reading import has_open_sizes
from toolkit.schedule.data import Schedule

_MOST_INPUTS_OFFERED = 32


def form(schedule: Schedule, pricing: Pricing) -> dict[str, str] | None:
    """Return the sizes in force, and the open shapes to fill in. None if the file cannot be read at another size."""
    graph = schedule.input
    if not has_open_sizes(graph.source):
        return None
    tensors = ((graph.nodes.name[node], graph.first_output(node)) for node in graph.inputs.tolist())
    open_shapes = [(name, list(tensor.shape)) for name, tensor in tensors if tensor and tensor.is_unknown]
    if not open_shapes or not schedule.graph.graphs.dynamic[0]:
        return None
    given = repr(dict(pricing.input_shapes)) if pricing.input_shapes else ""
    return {"given": given, "template": repr(dict(open_shapes[:_MOST_INPUTS_OFFERED]))}


def from_text(text: str) -> dict[str, list[int | str]] | None:
    if not text.strip():
        return None
    try:
        shapes = ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        shapes = None
    if not isinstance(shapes, dict):
        raise OptionError(f"Input shapes {text!r:.80}: must be a dict such as {{'x': [1, 3, 224, 224]}}.")
    return plain("Input shapes", shapes) or None
