"""The attributes by which GE's later stages know a prefetch, and an operator whose tiling needs a value.

In GE: attach_stream_label_pass.cc and dynamic_shape_partition.cc, with what the open operator libraries register.
"""

from dataclasses import replace

import numpy as np

from toolkit.graph.arrays import mask_of, rows
from toolkit.graph.attributes import STREAM_LABEL
from toolkit.graph.chips import chip_family
from toolkit.graph.column import Column, objects
from toolkit.pipeline.framework.stage import AnyOptions
from toolkit.pipeline.prepare.draft import Draft

_NEEDS_VALUE = "_dynamic_tiling_depend_op"
_TILES_ON_DEVICE = ("FusedInferAttentionScore", "IncreFlashAttention", "NsaCompressAttentionInfer")


def _ports_by_type(table: str) -> dict[str, list[int]]:
    entries = (entry.split(":") for entry in table.split())
    return {type: list(map(int, ports.split(","))) for type, ports in entries}


# Each type with the input ports whose values its tiling reads.
_PORTS = _ports_by_type("""
    CTCLossV3:3 CircularPad:1 CircularPadGrad:1 FlashAttentionScore:7,8,9,10,11
    FlashAttentionScoreGrad:12,13,14,15,16 FusedInferAttentionScore:5,6,15,16,23 IncreFlashAttention:5
    LinSpace:0,1,2 MatrixSetDiagV2:2 NsaCompress:2 NsaCompressAttention:4,5,6 NsaCompressAttentionInfer:5,6,7
    NsaSelectedAttention:5,6 NsaSelectedAttentionGrad:8,9 NsaSelectedAttentionInfer:6,7 PadV3GradReplicate:1
    PadV3GradReplication:1 PadV4Grad:1 PromptFlashAttention:5,6 RadixTopK:1 ReflectionPad3dGrad:1 Sleep:0
    SparseToDense:1 StridedSliceAssignV2:2,3,4,5 TransposeV2:1 UnfoldGrad:1
""")
_PORTS_ON_950 = _ports_by_type("""
    Addr:3,4 AsStrided:1,2,3 BatchToSpace:1 BatchToSpaceND:1,2 CheckValid:1 Concat:0 ConcatOffset:0 ConcatV2:1
    CropAndResize:3 Cumsum:1 CumulativeLogsumexp:1 DropOutDoMaskV3:2 DropOutV3:2,3,4 EuclideanNorm:1
    HistogramFixedWidth:1,2 ImageProjectiveTransform:2 Index:1 IndexPutV2:2 MaxPoolV2:1,2 MirrorPad:1 OneHot:1
    RandomStandardNormalV2:0 RandomUniformIntV2:0,1,2 RandomUniformV2:0 ReduceLogSumExp:1 ReduceMean:1 ReduceSum:1
    ResizeNearestNeighborV2Grad:1 SliceWithAxes:1,2 SortedSparseSegmentMeanGrad:4
    SpaceToBatch:1 SpaceToBatchND:1,2 SparseReshape:1,2 SparseSlice:2,3,4 StatelessBernoulli:0,2,3
    StatelessDropOutGenMask:0,1 StatelessExponential:1,2 StatelessNormal:1,2 StatelessRandom:3,4
    StatelessRandomChoiceWithMask:2,3 StatelessRandomNormalV2:3 StatelessRandomUniformV2:3 StatelessRandperm:0,1,2
    StatelessSampleMultinomial:1,2 StatelessTruncatedNormalV2:0,1,2,3 StatelessUniform:3,4 StridedSliceGrad:0,1,2,3
    StridedSliceV2:1,2,3,4 Trilu:1 TruncateDiv:1 TruncatedNormalV2:0 ViewCopy:1,2,3,5,6,7
""")


def label_prefetches(draft: Draft) -> Draft:
    """All the Cmo nodes of a graph share a stream of their own."""
    graph = draft.graph
    nodes = rows(draft.of_type({"Cmo"}) & ~graph.flag(STREAM_LABEL))
    if not len(nodes):
        return draft
    labels = Column(graph.nodes.graph[nodes], objects([f"{name}_Cmo" for name in graph.graphs.name]))
    return replace(draft, graph=graph.with_attrs({STREAM_LABEL: graph.attr(STREAM_LABEL).assigned(nodes, labels)}))


def mark_value_dependent_tiling(draft: Draft, options: AnyOptions) -> Draft:
    graph = draft.graph
    kind = graph.nodes.type
    ports_of = _PORTS | _PORTS_ON_950 if chip_family(options.chip) == "Ascend950" else _PORTS
    edges = draft.data_edges
    edges = edges.take((kind.isin(ports_of) & ~graph.has(_NEEDS_VALUE))[edges.dst])
    if not len(edges.src):
        return draft
    is_listed = np.zeros(len(edges.src), np.bool_)
    for type in ports_of.keys() & set(kind.values):
        is_listed |= kind.take(edges.dst).equals(type) & np.isin(edges.slot, ports_of[type])
    is_open = ~draft.is_constant[edges.src] | ~draft.has_known_shapes[edges.dst]
    marked = mask_of(edges.dst[is_listed & is_open], len(draft))
    draft = draft.with_attr_on(rows(marked), _NEEDS_VALUE, True)
    return draft.with_attr_on(rows(marked & ~kind.isin(_TILES_ON_DEVICE)), "_tiling_sink_op", False)
