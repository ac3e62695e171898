"""Opening graphs and profiles."""

import os
from dataclasses import replace
from typing import Any

import pandas as pd

from toolkit.api.graph import Graph
from toolkit.api.profile import Profile
from toolkit.errors import FormatError, OptionError, ToolkitError
from toolkit.files import PathLike, as_path
from toolkit.formats.ge import dump_folder
from toolkit.formats.ge.om.compiled import submodel_named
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
    deploy: PathLike | None = None,
) -> Graph:
    """Open a graph file of any format, or the best dump in a folder. The format is recognised from the content.

    encoding: of a text file that is not UTF-8, such as ``"gbk"``.
    input_shapes: for ONNX and torchair, the shapes of inputs or the values of symbolic sizes:
        ``{"x": [1, 3], "batch": 8}``. A size of -1 stays open, and so does a range such as ``"1~8"``.
    gears: the values that the open sizes can take, such as ``[[1], [4]]``. The model gets a static copy for each.
    dynamic_batch_size, dynamic_image_size, dynamic_dims: gears as atc takes them, such as ``"1,4"``,
        ``"320,320;640,480"`` and ``"1,160;4,320"``.
    graph, stage: which dump of a folder to load, as `list_dumps` names them. `graph` also picks a sub-model of a
        flow model.
    weights: keep the data of constants, and show it in their attributes.
    deploy: the deploy file of a data-flow graph.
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
        if stage is not None:
            raise OptionError(f"{file}: `stage` chooses among the dumps of a folder, but this is not a folder.")
        data = read_model(file, encoding, input_shapes, weights, request)
        if graph is not None:
            data = submodel_named(data, str(graph))
    else:
        dump = dump_folder.choose_dump(file, graph, stage)
        data = read_model(dump.path, encoding, input_shapes, weights, request)
        note = f"Loaded stage {dump.stage} of {dump.graph}, from {dump.path.name}."
        announce(note)
        data = replace(data, source=replace(data.source, notes=(note, *data.source.notes)))
    if deploy is not None:
        from toolkit.flow.deployment import with_deploy_file  # it takes time to import

        data = with_deploy_file(data, deploy)
    return Graph(data)


def info(path: PathLike, **reading: Any) -> dict[str, Any]:
    """Return `load(path, **reading).info`. If the file will not load, return what can be told of it, and `error`."""
    from toolkit.formats.info.unloadable import unloadable_info

    file = as_path(path).absolute()
    try:
        return load(file, **reading).info
    except ToolkitError as error:
        return unloadable_info(file, reading, error)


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
