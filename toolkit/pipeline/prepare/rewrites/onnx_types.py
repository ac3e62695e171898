"""What GE's ONNX parser makes of a model's operators.

In GE: onnx_parser.cc, the ONNX plug-ins of the operator package, and net_output_pass.cc.
"""

from dataclasses import replace

import numpy as np

from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, mask_of, rows
from toolkit.graph.column import Column, Text
from toolkit.graph.edges import Edges
from toolkit.pipeline.prepare.draft import Draft
from toolkit.pipeline.prepare.families import CONSTANTS

_GE_TYPES = {
    "AveragePool": "AvgPoolV2",
    "BatchNormalization": "BNInferenceD",
    "Clip": "ClipByValue",
    "Concat": "ConcatD",
    "ConstantOfShape": "Fill",
    "Conv": "Conv2D",
    "ConvTranspose": "Conv2DTranspose",
    "Div": "RealDiv",
    "Gather": "GatherV2",
    "Gemm": "MatMulV2",
    "GlobalAveragePool": "ReduceMeanD",
    "GlobalMaxPool": "ReduceMaxD",
    "LayerNormalization": "LayerNorm",
    "LogSoftmax": "LogSoftmaxV2",
    "MatMul": "BatchMatMulV2",
    "Max": "Maximum",
    "MaxPool": "MaxPoolV3",
    "Min": "Minimum",
    "Pad": "PadV3",
    "Slice": "StridedSliceD",
    "Softmax": "SoftmaxV2",
    "Sum": "AddN",
}
_GE_ATTRS = {"transA": "transpose_x1", "transB": "transpose_x2"}


def give_ge_types(draft: Draft) -> Draft:
    graph = draft.graph
    kind = graph.nodes.type
    renamed = rows(kind.isin(_GE_TYPES))
    graph = graph.with_attrs({"onnx_type": graph.attr("onnx_type").assigned(renamed, kind.take(renamed))})
    for onnx_name, ge_name in _GE_ATTRS.items():
        graph = graph.with_attr_on(rows(graph.flag(onnx_name)), ge_name, True)
    ge_kind = Text.of([_GE_TYPES.get(name, name) for name in kind.values]).take(kind.codes)
    is_volume = draft.first_output.where(lambda tensor: len(tensor.shape) == 5)
    ge_kind = ge_kind.with_value(rows(is_volume & kind.equals("Conv")), "Conv3D")
    ge_kind = ge_kind.with_value(rows(is_volume & kind.equals("ConvTranspose")), "Conv3DTranspose")
    return replace(draft, graph=graph).changed(type=ge_kind)


def forget_unread_outputs(draft: Draft) -> Draft:
    """An unread output of unknown shape, such as a dropout's mask, must not make a node with known shapes dynamic."""
    graph = draft.graph
    tensors = graph.nodes.tensors
    is_unknown = tensors.where(lambda tensor: tensor.is_unknown)
    if not is_unknown.any():
        return draft
    edges = draft.data_edges
    edges = edges.take(edges.port < graph.nodes.output_count[edges.src])
    counts = mask_of(graph.output_start[edges.src] + edges.port, len(tensors))
    counts[graph.output_start[:-1][graph.nodes.output_count > 0]] = True
    stays_unknown = graph.sum_over_outputs(is_unknown & counts) > 0
    forgotten = is_unknown & ~np.repeat(stays_unknown, graph.nodes.output_count)
    return draft.changed(tensors=tensors.assigned(rows(forgotten), Column.absent(int(forgotten.sum()))))


def tie_unread_operators(draft: Draft) -> Draft:
    """An operator that nothing reads is not dead: GE gives it a control edge to the NetOutput."""
    graph = draft.graph
    output = graph.first_of_type(optypes.NET_OUTPUT)[graph.nodes.graph]
    is_operator = ~graph.nodes.type.isin(optypes.INPUT | CONSTANTS | {optypes.NET_OUTPUT})
    unread = rows(is_operator & ~mask_of(graph.edges.src, len(graph)) & (output != NONE))
    if not len(unread):
        return draft
    return draft.changed(Edges.linked(graph.edges, Edges.control(unread, output[unread])))
