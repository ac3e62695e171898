"""GE's protobuf messages: those of its ge_ir.proto, and the part of task.proto that concerns streams."""

from types import SimpleNamespace
from typing import Any

from toolkit.formats.prototext.message_types import declare

_DATA_TYPES = """
    undefined float float16 int8 uint8 int16 uint16 int32 int64 uint32 uint64 bool double string dual_sub_int8
    dual_sub_uint8 complex64 complex128 qint8 qint16 qint32 quint8 quint16 resource string_ref dual variant bf16 int4
    uint1 int2 uint2 complex32 hifloat8 float8_e5m2 float8_e4m3fn float8_e8m0 float6_e3m2 float6_e2m3 float4_e2m1
    float4_e1m2 hifloat4
"""
DATA_TYPES = tuple(_DATA_TYPES.split())
"""By their number in a tensor descriptor."""

_LIST_TYPES = "NONE STRING INT FLOAT BOOL BYTES TENSOR_DESC TENSOR GRAPH NAMED_ATTRS DATA_TYPE"
_ATTRS = "map<string:AttrDef>"

_MODEL = {
    "ModelDef": f"""1 name string, 2 version uint32, 3 custom_version string, 7 graph GraphDef*, 11 attr {_ATTRS},
        12 attr_groups AttrGroups""",
    "GraphDef": f"""1 name string, 4 input string*, 5 output string*, 6 op OpDef*, 11 attr {_ATTRS},
        12 attr_groups AttrGroups""",
    "OpDef": f"""1 name string, 2 type string, 5 input string*, 10 attr {_ATTRS}, 11 attr_groups AttrGroups,
        20 has_out_attr bool, 21 id int64, 22 stream_id int64, 23 input_name string*, 24 src_name string*,
        25 src_index int64*, 26 dst_name string*, 27 dst_index int64*, 28 input_i int64*, 29 output_i int64*,
        30 workspace int64*, 31 workspace_bytes int64*, 32 is_input_const bool*, 33 input_desc TensorDescriptor*,
        34 output_desc TensorDescriptor*, 35 subgraph_name string*""",
    "TensorDescriptor": f"""1 name string, 2 dtype DataType, 3 shape ShapeDef, 4 layout string, 5 attr {_ATTRS},
        6 attr_groups AttrGroups, 9 has_out_attr bool, 10 size int64, 11 weight_size int64, 12 reuse_input bool,
        13 output_tensor bool, 14 device_type string, 15 input_tensor bool, 16 real_dim_cnt int64,
        17 reuse_input_index int64, 18 data_offset int64, 19 cmps_size int64, 20 cmps_tab string,
        21 cmps_tab_offset int64""",
    "ShapeDef": "1 dim int64*",
    "TensorDef": "1 desc TensorDescriptor, 2 data bytes",
}
_ATTRIBUTES = {
    "AttrDef": """1 list ListValue, 2 s bytes, 3 i int64, 4 f float, 5 b bool, 7 bt bytes, 10 func NamedAttrs,
        11 td TensorDescriptor, 12 t TensorDef, 13 g GraphDef, 14 list_list_int ListListInt, 15 dt int64,
        16 list_list_float ListListFloat, 17 expression bytes""",
    "ListValue": """2 s bytes*, 3 i int64*, 4 f float*, 5 b bool*, 7 bt bytes*, 8 td TensorDescriptor*,
        9 t TensorDef*, 10 g GraphDef*, 11 na NamedAttrs*, 12 dt int64*, 20 val_type ListValueType""",
    "ListListInt": "1 list_list_i ListInt*",
    "ListInt": "1 list_i int64*",
    "ListListFloat": "1 list_list_f ListFloat*",
    "ListFloat": "1 list_f float*",
    "NamedAttrs": f"1 name string, 2 attr {_ATTRS}",
}
# Never read, but a text dump that is saved as AIR must keep them.
_SYMBOLIC_SHAPES = {
    "AttrGroups": "1 other_group_def OtherGroupDef, 2 attr_group_def AttrGroupDef*",
    "OtherGroupDef": "1 attr map<string:AttributeDef>",
    "AttributeDef": "1 s bytes, 2 i int64, 3 f float, 4 b bool, 5 bt bytes",
    "AttrGroupDef": "3 tensor_attr_group TensorDescAttrGroupsDef, 4 shape_env_attr_group ShapeEnvAttrGroupsDef",
    "TensorDescAttrGroupsDef": "1 origin_symbol_shape string*, 2 symbolic_value string*",
    "ShapeEnvAttrGroupsDef": """1 symbol_to_value map<string:int64>, 2 value_to_symbol map<int64:SymbolInfoDef>,
        3 symbol_to_source map<string:InputSourceDef>, 4 replacements map<string:ReplacementDef>,
        5 symbol_check_infos SymbolCheckInfoDef*, 6 symbol_assert_infos SymbolCheckInfoDef*,
        7 shape_setting ShapeEnvSettingDef, 8 unique_sym_id uint64""",
    "SymbolInfoDef": "1 symbols string*",
    "InputSourceDef": "1 input_data_idx int32, 2 dim_idx int64",
    "ReplacementDef": "1 replace_expr string, 2 rank int32",
    "SymbolCheckInfoDef": "1 expr string, 2 file string, 3 line int64, 4 dfx string",
    "ShapeEnvSettingDef": "1 specialize_zero_one bool, 2 dynamic_mode int32",
}

ge = declare(
    "ge.proto",
    _MODEL | _ATTRIBUTES | _SYMBOLIC_SHAPES,
    enums={
        "DataType": [f"DT_{name.upper()}" for name in DATA_TYPES],
        "ListValueType": [f"VT_LIST_{name}" for name in _LIST_TYPES.split()],
    },
    oneofs=("AttrDef", "AttributeDef", "AttrGroupDef"),
)
WEIGHTS = ge.TensorDef.DESCRIPTOR.fields_by_name["data"]

outline = declare(
    "ge.outline",
    {
        "Model": "1 name string, 7 graph Graph*, 11 attr map<string:.ge.proto.AttrDef>",
        "Graph": "1 name string, 4 input string*, 6 op bytes*, 11 attr map<string:.ge.proto.AttrDef>",
        "Op": """1 name string, 2 type string, 5 input string*, 10 attr bytes*, 21 id int64, 22 stream_id int64,
            29 output_i int64*, 33 input_desc bytes*, 34 output_desc bytes*, 35 subgraph_name string*""",
        "Descriptor": "2 dtype int32, 3 shape bytes*, 4 layout string, 5 attr bytes*",
        "OpDetails": """10 attr bytes*, 29 output_i int64*, 30 workspace int64*, 31 workspace_bytes int64*,
            33 input_desc bytes*, 34 output_desc PortDetails*""",
        "OpHead": """1 name bytes, 2 type bytes, 5 input bytes*, 21 id int64, 22 stream_id int64,
            35 subgraph_name bytes*""",
        "Named": "1 name string",
        "PortDetails": "5 attr bytes*, 10 size int64, 12 reuse_input bool, 17 reuse_input_index int64",
        "AttrName": "1 key string",
        "Attr": "1 key string, 2 value .ge.proto.AttrDef",
    },
    imports=["ge.proto"],
)
"""The same wire format with the bulky parts left as bytes, to be decoded one at a time or not at all."""

domi = declare(
    "domi",
    {
        "ModelTaskDef": "10 task TaskDef*",
        "TaskDef": """2 type uint32, 10 stream_id uint32, 11 event_id uint32, 12 notify_id uint32, 13 sqe_num uint32,
            20 kernel Kernel, 21 kernel_ex OpAt4, 25 kernel_hccl OpAt8, 26 event_ex OpAt1, 28 log_timestamp Mark,
            31 memcpy_async OpAt6, 32 stream_switch OpAt1, 33 stream_active OpAt1, 40 kernel_with_handle Kernel,
            42 ffts_plus_task OpAt1, 43 dsa_task OpAt1""",
        "Kernel": "1 context OpAt4",
        "Mark": "1 logid uint64",
        **{f"OpAt{number}": f"{number} op_index uint32" for number in (1, 4, 6, 8)},
    },
)
"""Of most payloads only the operator's id matters, so they are told apart by the number of that field alone."""


def numbers_of(message: Any) -> Any:
    """Return the numbers of a message's fields, as attributes."""
    return SimpleNamespace(**{field.name: field.number for field in message.DESCRIPTOR.fields})
