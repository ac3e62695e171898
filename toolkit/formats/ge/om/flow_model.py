"""The sub-models and queues of a flow model, as GE's FlowModelOmSaver writes them."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from toolkit.errors import FormatError, GraphError
from toolkit.formats.ge.om.compiled import FUNCTION_MODEL, FlowModel, FlowQueue, Submodel
from toolkit.formats.ge.om.container import Container, PartitionType, Table, spans
from toolkit.formats.input_file import open_input
from toolkit.formats.prototext.message_types import declare
from toolkit.formats.weights import without_weights
from toolkit.formats.wire import first_field
from toolkit.graph.data import GraphData

DEFAULT_DEPTH = 128
DEFAULT_POLICY = "FIFO"
_EVENT_ENDPOINT = 1
_TIME_SUFFIX = re.compile(r"_\d+$")

# From GE's flow_model.proto. Older releases list queues, and newer ones endpoints.
messages = declare(
    "ge.flow_model.proto",
    {
        "QueueDef": "1 name string, 2 depth uint32, 3 enqueue_policy string",
        "AttrValue": "1 s bytes, 2 i int64",
        "Endpoint": "1 name string, 2 endpoint_type int32, 3 attrs map<string:AttrValue>",
        "Ends": """2 inputs string*, 3 outputs string*, 4 external_inputs string*, 5 external_outputs string*,
            6 invoke_keys_of_queues string*, 8 invoke_keys string*""",
        "InvokedEnds": "1 inputs string*, 2 outputs string*",
        "ModelRelationDef": """1 queue_def QueueDef*, 2 submodel_queue_info map<string:Ends>,
            3 invoked_model_queue_info map<string:InvokedEnds>, 5 endpoint Endpoint*,
            6 submodel_endpoint_info map<string:Ends>""",
        "FlowModelDef": "2 relation ModelRelationDef, 3 submodel_name string*",
        "DeployResource": "3 is_heavy_load bool",
        "Devices": "1 logic_device_id string",
        "SubmodelDef": """1 model_name string, 2 model_type string, 3 om_data bytes, 5 deploy_resource DeployResource,
            6 deploy_info Devices, 8 redundant_deploy_info Devices, 9 om_data_file_path string""",
    },
)
_OM_DATA = messages.SubmodelDef.DESCRIPTOR.fields_by_name["om_data"]


def _queues(relation: Any) -> tuple[FlowQueue, ...]:
    producers = defaultdict(list)
    consumers = defaultdict(list)
    ends_of_model = relation.submodel_endpoint_info or relation.submodel_queue_info
    for model in sorted(ends_of_model):
        ends = ends_of_model[model]
        written = [*ends.outputs, *ends.external_outputs]
        read = [*ends.inputs, *ends.external_inputs]
        for key in (*ends.invoke_keys, *ends.invoke_keys_of_queues):
            # A function feeds the model that it invokes, and reads its results.
            written += relation.invoked_model_queue_info[key].inputs
            read += relation.invoked_model_queue_info[key].outputs
        for queue in written:
            producers[queue].append(model)
        for queue in read:
            consumers[queue].append(model)
    listed = [
        (each.name, each.attrs["QueueDepth"].i, each.attrs["QueueEnqueuePolicy"].s.decode(errors="replace"))
        for each in relation.endpoint
        if each.endpoint_type != _EVENT_ENDPOINT
    ]
    listed = listed or [(each.name, each.depth, each.enqueue_policy) for each in relation.queue_def]
    return tuple(
        FlowQueue(
            name,
            depth if depth > 0 else DEFAULT_DEPTH,
            policy or DEFAULT_POLICY,
            tuple(producers[name]),
            tuple(consumers[name]),
        )
        for name, depth, policy in listed
    )


def _file_in_cache(flow_file: Path, name: str) -> Path | None:
    """GE's compile cache holds ``<graph key>_<time>.om``, and the sub-models below the folder ``<graph key>``."""
    stem = flow_file.name.partition(".om")[0]
    for key in (_TIME_SUFFIX.sub("", stem), stem):
        folder = Path(os.path.realpath(flow_file.parent / key))
        if "\0" not in name:
            file = Path(os.path.realpath(folder / name))
            if file.is_relative_to(folder) and os.path.isfile(file):  # noqa: PTH113 (it never raises)
                return file
    return None


class FlowModelReader:
    """A part that cannot be read is named in `skipped`, as the other parts are of use without it."""

    def __init__(self, container: Container, path: Path, read_model: Callable[[Container], GraphData]) -> None:
        self._container = container
        self._path = path
        self._read_model = read_model
        self.skipped: list[str] = []
        self.files: list[Path] = []
        """The files of sub-models that the flow model does not hold itself."""

    def read(self, table: Table) -> FlowModel:
        description = self._description(table)
        submodels: dict[str, Submodel] = {}
        for number, span in enumerate(spans(table, PartitionType.FLOW_SUBMODEL)):
            try:
                submodel = self._submodel(span)
            except (FormatError, DecodeError, UnicodeDecodeError):
                self.skipped.append(f"The toolkit skipped sub-model number {number}, which is damaged.")
                continue
            if submodels.setdefault(submodel.name, submodel) is not submodel:
                self.skipped.append(f"The toolkit skipped a second sub-model named {submodel.name!r}.")
        for name in description.submodel_name:
            if name not in submodels:
                self.skipped.append(f"The flow model lists the sub-model {name!r}, which is not in the file.")
        return FlowModel(tuple(submodels.values()), _queues(description.relation))

    def _description(self, table: Table) -> Any:
        try:
            span = spans(table, PartitionType.FLOW_MODEL)[0]
            return messages.FlowModelDef.FromString(self._container.content(span, "the list of queues"))
        except (IndexError, FormatError, DecodeError, UnicodeDecodeError):
            self.skipped.append("The toolkit skipped the queues of this flow model, whose list is missing or damaged.")
            return messages.FlowModelDef()

    def _submodel(self, span: slice) -> Submodel:
        container = self._container
        if not container.holds(span):
            raise DecodeError
        descriptor = messages.SubmodelDef.DESCRIPTOR
        wire = without_weights(container.place, container.data, descriptor, [_OM_DATA], span.start, span.stop)
        message = messages.SubmodelDef.FromString(wire)
        if not message.model_name:
            raise DecodeError
        return Submodel(
            message.model_name,
            message.model_type,
            None if message.model_type == FUNCTION_MODEL else self._graph(message, span),
            message.deploy_info.logic_device_id,
            message.redundant_deploy_info.logic_device_id,
            message.deploy_resource.is_heavy_load,
        )

    def _graph(self, message: Any, span: slice) -> GraphData | None:
        place = f"sub-model {message.model_name!r}"
        known_files = len(self.files)
        try:
            if message.om_data_file_path:
                graph = self._from_cache(place, message.om_data_file_path)
            else:
                data = self._container.data
                graph = self._read_model(Container(place, data, first_field(data, span, _OM_DATA.number)))
        except (FormatError, GraphError) as error:
            cause = str(error).removeprefix(f"{self._path}: ").removeprefix(f"{place}: ")
            self.skipped.append(f"The toolkit skipped the {place}: {cause}")
            return None
        own_files = tuple(self.files[known_files:])
        source = replace(graph.source, companions=own_files, load_arguments={"graph": message.model_name})
        return replace(graph, source=source)

    def _from_cache(self, place: str, name: str) -> GraphData:
        path = _file_in_cache(self._path, name)
        if path is None:
            raise FormatError(
                f"its file {name!r} is not in the folder of the graph key. Copy the whole of GE's compile cache."
            )
        self.files.append(path)
        with open_input(path) as file, file.mapped() as data:
            return self._read_model(Container(place, data))
