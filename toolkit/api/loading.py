"""Opening graphs and profiles."""

import os
from dataclasses import replace

import pandas as pd

from toolkit.api.graph import Graph
from toolkit.api.profile import Profile
from toolkit.errors import OptionError
from toolkit.files import PathLike, as_path
from toolkit.formats import reading
from toolkit.formats.ge import dump_folder
from toolkit.formats.input_shapes import InputShapes
from toolkit.formats.profile import profile_reader
from toolkit.progress import announce
from toolkit.views import file_tables


def load(
    path: PathLike,
    *,
    encoding: str | None = None,
    input_shapes: InputShapes | None = None,
    graph: str | int | None = None,
    stage: str | None = None,
    weights: bool = False,
) -> Graph:
    """Open a graph file of any format, told by its content, or the best dump in a folder.

    encoding: of a text file that is not UTF-8, such as ``"gbk"``.
    input_shapes: for ONNX, the shapes of inputs or the values of symbolic sizes: ``{"x": [1, 3], "batch": 8}``.
    graph, stage: which dump of a folder to load, as `list_dumps` names them.
    weights: keep the data of constants, and show it in their attributes.
    """
    file = as_path(path).absolute()
    if not os.path.isdir(file):  # noqa: PTH112 (pathlib raises on a name that is too long)
        if graph is not None or stage is not None:
            raise OptionError(f"{file}: graph and stage choose among the dumps of a folder, and this is none.")
        return Graph(reading.read_graph(file, encoding, input_shapes, weights))
    dump = dump_folder.choose_dump(file, graph, stage)
    data = reading.read_graph(dump.path, encoding, input_shapes, weights)
    note = f"Loaded stage {dump.stage} of {dump.graph}, from {dump.path.name}."
    announce(note)
    return Graph(replace(data, source=replace(data.source, notes=(note, *data.source.notes))))


def list_dumps(folder: PathLike) -> pd.DataFrame:
    """List the GE dumps in and below a folder. `best` marks the file that `load` picks for each graph."""
    return file_tables.dumps(dump_folder.find_dumps(as_path(folder).absolute()))


def load_profile(path: PathLike, *, encoding: str | None = None, model: int | str | None = None) -> Profile:
    """Open an op_summary, kernel_details, task_time or step_trace file, or the folder that holds them.

    model: the id or name of the one model to keep. By default, each graph takes the model whose operators fit it.
    """
    profile = profile_reader.read_profile(as_path(path).absolute(), encoding)
    return Profile(profile if model is None else profile.of_model(model))
