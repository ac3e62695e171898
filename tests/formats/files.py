"""Small synthetic files in each of GE's formats, written as GE and its tools write them."""

import json
import struct

from google.protobuf import text_encoding, text_format

from toolkit.formats.ge.attr_values import write_attrs
from toolkit.formats.ge.schema import domi, ge
from toolkit.formats.prototext.grammar import is_repeated


def op(name, type="Relu", inputs=(), attrs=None, shape=(2, 3), **fields):
    message = ge.OpDef(name=name, type=type, input=inputs, **fields)
    message.output_desc.add(name="y", dtype="DT_FLOAT16", layout="ND", shape={"dim": shape})
    write_attrs(message.attr, attrs or {})
    return message


def graph(name, *ops, attrs=None):
    message = ge.GraphDef(name=name, op=ops)
    write_attrs(message.attr, attrs or {})
    return message


def model(*graphs, attrs=None):
    message = ge.ModelDef(graph=graphs)
    write_attrs(message.attr, attrs or {})
    return message


def weight(size):
    return {"value": {"tensor": {"shape": [size], "dtype": "uint8", "data": b"\x07w" * (size // 2)}}}


def source_model(weight_bytes=8):
    """A graph as a user hands it to GE."""
    ops = [
        op("x", "Data"),
        op("w", "Const", attrs=weight(weight_bytes)),
        op("卷积", "Conv2D", ["x:0", "w:0", ""], {"strides": [1, 2], "alpha": 0.5, "_user_stream_label": "side"}),
        op("out", "NetOutput", ["卷积:0", "x:-1"]),
    ]
    return model(graph("net", *ops))


def built_model():
    """Two streams and one event."""
    ops = [
        op("x", "Data", id=0),
        op("a", "Relu", ["x:0"], {"_ge_attr_op_kernel_lib_name": "AIcoreEngine", "note": 'say "hi"\n'}, id=1),
        op("g_Send_0", "Send", ["a:-1"], {"event_id": 0}, id=2),
        op("g_Recv_0", "Recv", [], {"event_id": 0}, id=3, stream_id=1),
        op("b", "Unique", ["a:0", "g_Recv_0:-1"], {"_stream_label": "side", "alpha": 0.25}, id=4, stream_id=1),
        op("out", "NetOutput", ["b:0"], id=5, stream_id=1),
    ]
    return model(graph("g", *ops), attrs={"stream_num": 2, "event_num": 1, "soc_version": "Ascend310P3"})


def built_tasks():
    return domi.ModelTaskDef(
        task=[
            {"type": 0, "kernel": {"context": {"op_index": 1}}},
            {"type": 1, "event_ex": {"op_index": 2}},
            {"type": 2, "stream_id": 1, "event_ex": {"op_index": 3}},
            {"type": 999},
            {"type": 5, "stream_id": 1, "kernel_ex": {"op_index": 4}},
            {"type": 12, "stream_id": 1, "log_timestamp": {"logid": 4}},
        ]
    )


def as_text(message):
    return text_format.MessageToString(message, as_utf8=False)


def om_header(length, models=1, wide=True, kind=0, encrypted=0):
    header = bytearray(256)
    struct.pack_into("<4sII", header, 0, b"IMOD", 256, 0x20000000)
    struct.pack_into("<IBBB", header, 76, 0 if wide else length, encrypted, 0, kind)
    struct.pack_into("<I", header, 156, models)
    struct.pack_into("<Q", header, 184, length if wide else 0)
    return bytes(header)


def om_table(sizes, wide=True):
    head, entry = ("<I4x", "<I4xQQ") if wide else ("<I", "<III")
    return struct.pack(head, len(sizes)) + b"".join(struct.pack(entry, kind, 0, size) for kind, size in sizes.items())


def as_om(*models, wide=True, **header):
    """Each model is a dict from partition type to message or bytes."""
    body = b""
    for partitions in models:
        parts = {
            kind: part if isinstance(part, bytes) else part.SerializeToString() for kind, part in partitions.items()
        }
        body += om_table({kind: len(part) for kind, part in parts.items()}, wide) + b"".join(parts.values())
    return om_header(len(body), len(models), wide, **header) + body


def compress(message, ops=None, first_index=0):
    """Replace the attribute names and string values of the operators by positions in tables of the model."""
    names, has_strings, strings = [f"unused{index}" for index in range(first_index)], [False] * first_index, []
    for each in ops or [each for graph in message.graph for each in graph.op]:
        for holder in (each, *each.output_desc):
            for name in sorted(holder.attr):
                index = len(names)
                value = holder.attr["\0" + chr(index % 127 + 1) + (chr(index // 127 + 1) if index > 126 else "")]
                value.CopyFrom(holder.attr[name])
                del holder.attr[name]
                names.append(name)
                has_strings.append(value.HasField("s"))
                if has_strings[-1]:
                    strings.append(value.s.decode())
                    value.i = len(strings) - 1
    write_attrs(
        message.attr, {"attr_name_enum": names, "attrs_use_string_value": has_strings, "attr_value_enum": strings}
    )
    return message


def _atc_value(field, value, in_list):
    if field.message_type:
        return _atc_object(value) or None
    if field.type == field.TYPE_BYTES:
        return value.decode() if in_list else text_encoding.CEscape(value, as_utf8=False)
    if field.enum_type:
        return field.enum_type.values_by_number[value].name
    return f"{value:g}" if field.type == field.TYPE_FLOAT and not in_list else value


def _atc_object(message):
    found = {}
    for field, value in message.ListFields():
        if field.name == "attr":
            found["attr"] = [{"key": key, "value": _atc_object(value[key])} for key in sorted(value)]
        elif is_repeated(field):
            found[field.name] = [_atc_value(field, item, True) for item in value]
        else:
            found[field.name] = _atc_value(field, value, False)
    return found


def as_atc_json(message):
    return json.dumps(_atc_object(message), ensure_ascii=False, indent=1)


def _onnx_graph(source):
    from onnx import GraphProto, helper

    nodes = []
    for each in source.op:
        attrs = {"id": each.id, "stream_id": each.stream_id}
        for port, descriptor in enumerate(each.output_desc):
            attrs[f"output_desc_dtype:{port}"] = "DT_FLOAT16"
            attrs[f"output_desc_layout:{port}"] = descriptor.layout
            attrs[f"output_desc_shape:{port}"] = list(descriptor.shape.dim)
        attrs |= {key: getattr(value, value.WhichOneof("value")) for key, value in each.attr.items()}
        plain = {key: value for key, value in attrs.items() if isinstance(value, int | float | str | bytes | list)}
        nodes.append(helper.make_node(f"ge:{each.type}", each.input, [f"{each.name}:0"], each.name, **plain))
    return GraphProto(name=source.name, node=nodes)


def as_ge_onnx(message):
    from onnx import ModelProto, helper

    root, *nested = map(_onnx_graph, message.graph)
    root.node.extend(helper.make_node("subgraph", [], [], body.name, graph=body) for body in nested)
    return as_text(ModelProto(ir_version=6, producer_name="GE", graph=root))


def as_torchair_pbtxt(source):
    lines = []
    for each in source.op:
        lines += ["node {", f'name: "{each.name}"', f'op: "{each.type}"']
        lines += [f'input: "^{entry[:-3]}"' if entry.endswith(":-1") else f'input: "{entry}"' for entry in each.input]
        values = [*sorted(each.attr.items()), *((f"[o]{found.name}", found) for found in each.output_desc)]
        lines += [f'attr {{ key: "{key}" value {{ s: {repr(str(value).encode())[1:]} }} }}' for key, value in values]
        lines.append("}")
    return "\n".join(lines) + "\n"


OP_SUMMARY = """\
Device_id,Model Name,Model ID,Task ID,Stream ID,Infer ID,Op Name,OP Type,Task Type,Task Start Time(us),\
Task Duration(us),Input Shapes,Block Dim,Mix Block Dim,aicore_time(us)
0,net,1,3,5,1,卷积,Conv2D,MIX_AIC,1780295077844859.031\t,1006.5,\"\"\"1,2;3\"\"\",8,16,1
0,net,1,4,6,1,add,Add,AI_VECTOR_CORE,1780295077845035.330\t,2.25,N/A,32,0,1
0,net,1,3,5,2,卷积,Conv2D,MIX_AIC,1780295077846859.001\t,7.5,N/A,8,16,1
0,net,1,3,5,3,卷积,Conv2D,MIX_AIC,1780295077847859.999\t,8.5,N/A,8,16,1
0,N/A,4294967295,N/A,N/A,3,hcom_allReduce__1_0,hcom_allReduce_,HCCL,1780295077848859\t,30,N/A,0,N/A,N/A
"""

STEP_TRACE = """\
Device_id,Iteration ID,FP Start(us),BP End(us),Iteration End(us),Iteration Time(us),FP to BP Time(us),\
Iteration Refresh(us),Data Aug Bound(us),Model ID,Reduce Start(us),Reduce Duration(us),Reduce Start(us),\
Reduce Duration(us)
0,1,100.001\t,160\t,180\t,90,59.999,20,N/A,1,120\t,5,150\t,25
0,2,N/A,N/A,280\t,100,N/A,N/A,N/A,1,220\t,6
"""

TRACE = """[
{"name": "process_name", "ph": "M", "pid": 3, "args": {"name": "Ascend Hardware"}},
{"name": "launch", "ph": "X", "pid": 1, "tid": 9, "ts": 1, "dur": 5},
{"name": "a", "ph": "X", "pid": 3, "tid": 2, "ts": 1780295077844859.031, "dur": 2.5, "args": {"Task Type": "AI_CORE"}},
{"name": "b", "ph": "X", "pid": 3, "tid": 2, "ts": "1780295077844959.5", "dur": 4, "args": {"Physic Stream Id": 7}}]
"""


def onnx_model():
    """A batch of unknown size, an If whose branches read an outer tensor, and a Loop."""
    import onnx.parser

    return onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        net (float[batch, 4] x, bool flag, int64 trips) => (float[batch, 4] y) <float[4] w = {1, 2, 3, 4}> {
            scaled = Mul(x, w)
            picked = If(flag) <
                else_branch = otherwise () => (float[?, 4] b) { b = Neg(x) },
                then_branch = then () => (float[?, 4] a) { a = Relu(scaled) }>
            y = Loop(trips, flag, picked) <body = step (int64 i, bool go, float[?, 4] v) => (bool more, float[?, 4] n) {
                more = Identity(go)
                n = Add(v, w)
            }>
        }""")


def write(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
