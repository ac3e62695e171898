"""Small synthetic flow models and .om2 packages, written as GE writes them."""

import io
import json
import struct
import zipfile

from tests.formats import files
from toolkit.formats.ge.attr_values import write_attrs
from toolkit.formats.ge.om.flow_model import messages
from toolkit.formats.prototext.grammar import is_repeated

ATC_LINE = (
    "/home/mei/Ascend/ascend-toolkit/8.0.RC1/bin/atc.bin --model=/data/secret plans/net.onnx "
    "--output=/home/mei/mei_net --soc_version=Ascend310P3 --debug_dir=../secret"
)
_ATTR_TYPES = {
    "bt": "bytes",
    "td": "tensor_desc",
    "t": "tensor",
    "g": "graph",
    "func": "func",
    "expression": "expression",
}
_LIST_TYPES = {"s": "string", "i": "int", "f": "float", "b": "bool", "na": "named_attrs", "dt": "data_type"}


def compiled_model():
    """The model of `files.built_model`, with all that atc says of it."""
    model = files.built_model()
    attrs = {"atc_cmdline": ATC_LINE, "atc_version": "7.2.0.1.235", "framework_type": "Onnx", "memory_size": 4096}
    write_attrs(model.attr, attrs | {"weight_size": 7, "variable_size": 0, "attr_model_out_nodes_name": ["b:0:ids"]})
    return model


def listing(*partitions, kind=0, trailer=b""):
    """One model, whose table may list a type more than once."""
    parts = [part if isinstance(part, bytes) else part.SerializeToString() for _, part in partitions]
    entries = [struct.pack("<I4xQQ", type, 0, len(part)) for (type, _), part in zip(partitions, parts, strict=True)]
    body = b"".join([struct.pack("<I4x", len(parts)), *entries, *parts, trailer])
    return files.om_header(len(body), kind=kind) + body


def submodel(name, type="NPU", devices="", redundant="", **fields):
    if type != "UDF" and not fields:
        fields = {"om_data": files.as_om({0: files.built_model(), 1: bytes(5000), 2: files.built_tasks()})}
    placed = {"deploy_info": {"logic_device_id": devices}, "redundant_deploy_info": {"logic_device_id": redundant}}
    return messages.SubmodelDef(model_name=name, model_type=type, **placed, **fields)


def flow_description(names):
    """The input feeds `decode`, which invokes `net`."""
    description = messages.FlowModelDef(submodel_name=names)
    relation = description.relation
    for name in ("x", "net:in", "net:out", "read:0"):
        relation.endpoint.add(name=name)
    relation.endpoint.add(name="an event", endpoint_type=1)
    relation.endpoint[0].attrs["QueueDepth"].i = 4
    relation.endpoint[0].attrs["QueueEnqueuePolicy"].s = b"OVERWRITE"
    relation.submodel_endpoint_info["decode"].CopyFrom(
        messages.Ends(inputs=["x"], outputs=["read:0"], invoke_keys=["k"])
    )
    relation.submodel_endpoint_info["net"].CopyFrom(messages.Ends(inputs=["net:in"], outputs=["net:out"]))
    relation.invoked_model_queue_info["k"].CopyFrom(messages.InvokedEnds(inputs=["net:in"], outputs=["net:out"]))
    return description


def flow_om(net=None, description=None):
    outer = files.model(files.graph("pipe", files.op("x", "Data"), files.op("read", "FlowNode", ["x:0"])))
    decode = submodel("decode", "UDF", "0:0:0:0,0:0:1:0,0:0:2:0", "0:0:2:0", deploy_resource={"is_heavy_load": True})
    description = flow_description(["decode", "net"]) if description is None else description
    net = submodel("net", devices="0:0:1") if net is None else net
    return listing((0, outer), (6, description), (7, decode), (7, net), kind=3)


def _visual_value(field, value):
    if field.message_type:
        return as_visual(value)
    if field.enum_type:
        return field.enum_type.values_by_number[value].name
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _visual_attr(attr):
    if not attr.ListFields():
        return None
    [(field, value)] = attr.ListFields()
    if field.name == "list":
        for items, values in value.ListFields():
            if items.name != "val_type":
                type = _LIST_TYPES.get(items.name) or _ATTR_TYPES[items.name]
                return {"type": f"list_{type}", "value": [_visual_value(items, each) for each in values]}
        return {}
    if field.name.startswith("list_list"):
        return [
            list(getattr(row, row.DESCRIPTOR.fields[0].name)) for row in getattr(value, value.DESCRIPTOR.fields[0].name)
        ]
    plain = _visual_value(field, value)
    return {"type": _ATTR_TYPES[field.name], "value": plain} if field.name in _ATTR_TYPES else plain


def as_visual(message):
    fields = {}
    for field, value in message.ListFields():
        if field.name == "attr":
            fields["attr"] = {key: _visual_attr(value[key]) for key in sorted(value)}
        elif field.name not in ("data", "attr_groups", "src_name", "src_index", "dst_name", "dst_index"):
            is_list = is_repeated(field)
            fields[field.name] = (
                [_visual_value(field, each) for each in value] if is_list else _visual_value(field, value)
            )
    return fields


def visual_json(model):
    return json.dumps({"format": "ge_visual_json", "format_version": 1, "model": as_visual(model)}, indent=2)


GRAPH_FILE = "data/model_0/debug/ge_visual_00000000_graph_0.json"
_META = {
    "inputs": [{"name": "x", "shape": [4, 3], "origin_input_dims": [-1, 3], "data_type": "DT_FLOAT16", "format": "ND"}],
    "outputs": [{"name": "y", "shape": [4, 3], "data_type": "DT_INT32", "format": "ND"}],
    "dynamic_batch_info": [[1], [4]],
    "work_size": 4096,
    "root_graph_name": "g",
}


def as_om2(model=None, replaced=None, method=zipfile.ZIP_DEFLATED):
    """`replaced` gives files another content, or with None leaves them out."""
    members = {
        "data/model_0/runtime/libg_om2.so": b"\x7fELF",
        "data/constants/constant_0": bytes(100),
        "data/kernels_npu_arch/a.o": b"a",
        "data/kernels_npu_arch/b.o": b"bb",
        "data/model_0/model_meta.json": json.dumps(_META),
        GRAPH_FILE: visual_json(compiled_model() if model is None else model),
        "manifest.json": json.dumps({"om2_version": "0", "model_num": "1", "atc_command": ATC_LINE}),
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in (members | (replaced or {})).items():
            if data is not None:
                archive.writestr(zipfile.ZipInfo(f"mei_net/{name}"), data, method)
    return content.getvalue()
