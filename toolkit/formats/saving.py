"""Saving a graph."""

import gzip
from pathlib import Path

from toolkit.errors import FormatError
from toolkit.files import PathLike, as_path, check_destination, refuse_inputs, write_atomically
from toolkit.formats import graph_json
from toolkit.formats.ge import air_writer
from toolkit.graph.data import GraphData

_READ_ONLY = (".om", ".onnx", ".pbtxt", ".txt")


def save(data: GraphData, path: PathLike) -> Path:
    """Write AIR if the name ends in ``.air``, and otherwise Graph JSON, gzipped if the name ends in ``.gz``."""
    target = as_path(path)
    suffix = target.suffix.lower()
    if suffix in _READ_ONLY:
        raise FormatError(f"{target}: {suffix} files cannot be written. Save as .json or .air.")
    if check_destination(target, data.source.files).exists():
        refuse_inputs(target, air_writer.weight_files(data))
    # A lone surrogate, which JSON can hold, goes back into the escape that it came from.
    content = (
        air_writer.to_air(data, target)
        if suffix == ".air"
        else graph_json.to_text(data).encode(errors="backslashreplace")
    )
    return write_atomically(target, gzip.compress(content, mtime=0) if suffix == ".gz" else content)
