"""The engine that an operator usually gets, by its type, its data type and the chip.

The lists for RTS and GE_LOCAL, and most of HCCL's, are what GE registers. The others depend on the installed
operator package and the chip, so they are typical, not certain. Any other type runs on AI Core.
"""

from collections.abc import Mapping
from functools import cache
from importlib import resources

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import Bools, arange, classes, filled, mask_of, rows
from toolkit.graph.chips import SS928, chip_family
from toolkit.graph.column import Text
from toolkit.graph.data import GraphData
from toolkit.pipeline.framework.stage import AnyOptions

_TYPES_BY_ENGINE = {
    engines.RTS: """
        Cmo Enter Exit Identity LabelGoto LabelGotoEx LabelSet LabelSwitch LabelSwitchByIndex LoopCond MemcpyAddrAsync
        MemcpyAsync ModelExit NPUClearFloatDebugStatus NPUClearFloatStatus NPUClearFloatStatusV2
        NPUGetFloatDebugStatus NPUGetFloatStatus NPUGetFloatStatusV2 NetOutput NextIteration ReadVariableOp Recv
        RecvMem RecvNotify RefEnter RefExit RefNextIteration Send SendMem SendNotify StreamActive StreamMerge
        StreamSwitch StreamSwitchN
    """,
    engines.GE_LOCAL: """
        AippData Bitcast Case ConditionCalc Const ConstPlaceHolder Constant ControlTrigger Data
        DestroyTemporaryVariable Empty End ExpandDims FileConstant Flatten FlattenV2 For GatherShapes GuaranteeConst
        IdentityN If IsVariableInitialized Merge NoOp OpTiling PartitionedCall PhonyConcat PhonySplit Placeholder
        PlaceholderV2 PlaceholderWithDefault PreventGradient QueueData Rank ReFormat RefData RefIdentity RefMerge
        RefSwitch Reshape Shape ShapeN Size Snapshot Squeeze SqueezeV2 SqueezeV3 StatefulPartitionedCall StatelessCase
        StatelessIf StatelessWhile StopGradient Switch TemporaryVariable TransShape UnfedData Unsqueeze UnsqueezeV2
        UnsqueezeV3 VarHandleOp VarIsInitializedOp Variable VariableV2 While _If _Retval _While
    """,
    engines.HCCL: """
        HcomAllGather HcomAllGatherV HcomAllReduce HcomAllToAll HcomAllToAllV HcomAllToAllVC HcomBroadcast HcomGather
        HcomGatherAllToAllV HcomReceive HcomReduce HcomReduceScatter HcomReduceScatterV HcomRemoteRead
        HcomRemoteRefRead HcomRemoteScatterWrite HcomRemoteWrite HcomSend HorovodAllgather HorovodAllreduce
        HorovodBroadcast HorovodWait
    """,
    engines.DSA: """
        DSAGenBitMask DSARandomNormal DSARandomTruncatedNormal DSARandomUniform DSAStatelessGenBitMask
        DSAStatelessRandomNormal DSAStatelessRandomTruncatedNormal DSAStatelessRandomUniform
    """,
    engines.AICPU_ASCEND: """
        Assert Bucketize CacheUpdate CaseCondition CompareAndBitpack ConcatFromSequence Conj ConjugateTranspose
        GetDynamicDims InvertPermutation MatrixDiagPartV3 MatrixDiagV3 SearchSorted SequenceAt SequenceConstruct
        SequenceEmpty SequenceErase SequenceInsert SequenceLength SparseFillEmptyRows SparseSegmentSum SplitToSequence
        TensorScatterUpdate UniqueWithCountsAndSorting Where Zeta
    """,
    engines.AICPU: """
        AsString Cholesky DecodeImage DecodeJpeg DecodePng DropOutGenMask DropOutGenMaskV3 DropOutGenMaskV4
        DynamicGetNext DynamicGetNextV2 DynamicPartition DynamicStitch FrameworkOp FunctionOp GetNext HashTable
        ListDiff LookupTableFind LookupTableInsert MatrixDeterminant MatrixInverse Multinomial NonMaxSuppressionV3
        NonMaxSuppressionV4 NonMaxSuppressionV5 OutfeedEnqueueOp OutfeedEnqueueOpV2 ParseExample PrintV2 Qr
        RandomShuffle RandomStandardNormal RandomUniform RandomUniformInt SparseToDense Stack StackClose StackPop
        StackPush StringSplit StringToHashBucketFast Svd TensorArray TensorArrayGather TensorArrayRead
        TensorArrayScatter TensorArraySize TensorArrayWrite Timestamp TruncatedNormal Unique UniqueWithCounts
    """,
}
DEFAULT_ENGINE = {name: engine for engine, names in _TYPES_BY_ENGINE.items() for name in names.split()}

# DVPP takes these only from nodes that ask for it with `_performance_prior`.
_DVPP_TYPES = """
    AdjustContrast AdjustContrastWithMean DecodeAndCropJpeg DecodeJpeg GaussianBlur Resize ResizeBilinearV2 ResizeV2
    RgbToGrayscale Rotate WarpAffineV2 WarpPerspective
"""

_LACKING_ON_950 = ("AdjustSaturation", "ScaleAndTranslate", "SliceWrite", "SpatialTransformer")
_LACKING_ON_910B = (
    *_LACKING_ON_950,
    *("CropAndResize", "ReverseSequence", "RightShift", "ScatterNdMax", "ScatterNdMin", "SparseSegmentMean"),
)
_ON_910B = dict.fromkeys(_LACKING_ON_910B, engines.AICPU_ASCEND) | {"Cholesky": engines.AICORE}
_EXCEPTIONS: Mapping[str, Mapping[str, str]] = {
    "Ascend310": {"RandomStandardNormal": engines.AICPU_ASCEND},
    "Ascend910B": _ON_910B,
    "Ascend910_93": _ON_910B,
    "Ascend950": dict.fromkeys(_LACKING_ON_950, engines.AICPU_ASCEND)
    | dict.fromkeys(("Cholesky", "SparseToDense"), engines.AICORE),
}
_DEPEND_ON_CHIP = {"Cast", *(name for exceptions in _EXCEPTIONS.values() for name in exceptions)}
_FAMILIES_WITH_TABLE = ("Ascend910B", "Ascend910_93", "Ascend950")
# GE casts between the first three where a kernel lacks one.
_NEVER_LACKING = ("float", "float16", "bf16", "undefined")


@cache
def _ai_core_data_types() -> dict[str, frozenset[str]]:
    table: dict[str, frozenset[str]] = {}
    dtypes: frozenset[str] = frozenset()
    for line in (
        (resources.files("toolkit.pipeline.placement") / "ai_core_data_types.txt").read_text("utf-8").splitlines()
    ):
        if line.startswith("["):
            dtypes = frozenset(line.strip("[]").split())
        elif not line.startswith("#"):
            table |= dict.fromkeys(line.split(), dtypes)
    return table


def _lacks_data_type(graph: GraphData) -> Bools:
    """Mark the nodes for whose first input Ascend910B has no AI Core kernel."""
    if all(
        tensor.dtype in _NEVER_LACKING for tensor in (*graph.nodes.tensors.values, *graph.nodes.input_tensors.values)
    ):
        return np.zeros(len(graph), np.bool_)
    edges = graph.edges
    tensors = graph.edge_tensors
    first_inputs = rows(tensors.where(lambda tensor: tensor.dtype not in _NEVER_LACKING) & (edges.slot == 0))
    readers = edges.dst[first_inputs]
    kind = graph.nodes.type
    table = _ai_core_data_types()
    alike = classes(kind.codes[readers], tensors.codes[first_inputs])
    pairs = ((kind[readers[row]], tensors[first_inputs[row]].dtype) for row in alike.first)
    lacks = np.array([type in table and dtype not in table[type] for type, dtype in pairs], np.bool_)
    return mask_of(readers[lacks[alike.of_row]], len(graph))


def _casts_on_ai_cpu(graph: GraphData, chip: str) -> Bools:
    """Real builds have these: a Cast to int64 on Ascend310, and that of a float input to float16 on the SS928."""
    is_cast = graph.nodes.type.equals("Cast")
    result = graph.tensors_at(arange(len(graph)), filled(len(graph), 0))
    if chip != SS928:
        return is_cast & result.where(lambda tensor: tensor.dtype == "int64") & (chip_family(chip) == "Ascend310")
    edges = graph.edges
    is_float = graph.edge_tensors.where(lambda tensor: tensor.dtype == "float")
    reads_input = mask_of(edges.dst[is_float & graph.nodes.type.isin(optypes.DATA)[edges.src]], len(graph))
    return is_cast & reads_input & result.where(lambda tensor: tensor.dtype == "float16")


def usual_engines(graph: GraphData, options: AnyOptions) -> Text:
    """Guess every node's engine. The option `chip` is only read if the graph has a node for which it matters."""
    kind = graph.nodes.type
    lacks_data_type = _lacks_data_type(graph)
    depends_on_chip = lacks_data_type.any() or kind.isin(_DEPEND_ON_CHIP).any()
    family = chip_family(options.chip) if depends_on_chip and options.chip != SS928 else None
    by_type = {**DEFAULT_ENGINE, **_EXCEPTIONS.get(str(family), {})}
    engine = Text.of([by_type.get(name, engines.AICORE) for name in kind.values]).take(kind.codes)
    if depends_on_chip:
        on_ai_cpu = _casts_on_ai_cpu(graph, options.chip) | (lacks_data_type & (family in _FAMILIES_WITH_TABLE))
        engine = engine.with_value(rows(on_ai_cpu & engine.equals(engines.AICORE)), engines.AICPU_ASCEND)
    return engine.with_value(rows(graph.flag("_performance_prior") & kind.isin(_DVPP_TYPES.split())), engines.DVPP)
