"""Opening graphs and profiles."""

import os
from dataclasses import replace

import pandas as pd

from toolkit.api.graph import Graph
from toolkit.api.profile import Profile
from toolkit.errors import FormatError, OptionError
from toolkit.files import PathLike, as_path
from toolkit.formats.ge import dump_folder
from toolkit.formats.gears.request import GearsLike, gear_request
from toolkit.formats.input_shapes import InputShapes
from toolkit.formats.profile import profile_reader
from toolkit.formats.profile.recognizing import WHERE_TO_OPEN, is_profile
from toolkit.formats.sized_reading import read_model
from toolkit.progress import announce
from toolkit.views.tables import file_tables


def load(
    path: PathLike,
    *,
    encoding: str | None = None,
    input_shapes: InputShapes | None = None,
    gears: GearsLike | None = None,
    dynamic_batch_size: GearsLike | None = None,
    dynamic_image_size: GearsLike | None = None,
    dynamic_dims: GearsLike | None = None,
    graph: str | int | None = None,
    stage: str | None = None,
    weights: bool = False,
) -> Graph:
    """Open a graph file of any format, or the best dump in a folder. The format is recognised from the content.

    encoding: of a text file that is not UTF-8, such as ``"gbk"``.
    input_shapes: for ONNX and torchair, the shapes of inputs or the values of symbolic sizes:
        ``{"x": [1, 3], "batch": 8}``. A size of -1 stays open, and so does a range such as ``"1~8"``.
    gears: the values that the open sizes can take, such as ``[[1], [4]]``. The model gets a static copy for each.
    dynamic_batch_size, dynamic_image_size, dynamic_dims: gears as atc takes them, such as ``"1,4"``,
        ``"320,320;640,480"`` and ``"1,160;4,320"``.
    graph, stage: which dump of a folder to load, as `list_dumps` names them.
    weights: keep the data of constants, and show it in their attributes.
    """
    file = as_path(path).absolute()
    if is_profile(file, encoding):
        raise FormatError(f"{file}: {WHERE_TO_OPEN}")
    request = gear_request(
        gears=gears,
        dynamic_batch_size=dynamic_batch_size,
        dynamic_image_size=dynamic_image_size,
        dynamic_dims=dynamic_dims,
    )
    if not os.path.isdir(file):  # noqa: PTH112 (pathlib raises on a name that is too long)
        if graph is not None or stage is not None:
            raise OptionError(f"{file}: graph and stage choose among the dumps of a folder, but this is not a folder.")
        return Graph(read_model(file, encoding, input_shapes, weights, request))
    dump = dump_folder.choose_dump(file, graph, stage)
    data = read_model(dump.path, encoding, input_shapes, weights, request)
    note = f"Loaded stage {dump.stage} of {dump.graph}, from {dump.path.name}."
    announce(note)
    return Graph(replace(data, source=replace(data.source, notes=(note, *data.source.notes))))


def list_dumps(folder: PathLike) -> pd.DataFrame:
    """List the dumps of GE and torchair in and below a folder. `best` marks what `load` picks for each graph."""
    return file_tables.dumps(dump_folder.find_dumps(as_path(folder).absolute()))


def load_profile(
    path: PathLike, *, encoding: str | None = None, model: int | str | None = None, device: int | None = None
) -> Profile:
    """Open a CSV file, a trace or a database of msprof or torch_npu, or the folder that holds them.

    model: the id or name of the one model to keep. By default, each graph takes the model whose operators fit it.
    device: the id of the one device to keep. By default, the first one counts.
    """
    profile = profile_reader.read_profile(as_path(path).absolute(), encoding)
    if device is not None:
        profile = profile.of_device(device)
    return Profile(profile if model is None else profile.of_model(model))
