"""The engine that an operator type usually gets.

The lists for RTS and GE_LOCAL, and most of HCCL's, are what GE registers. The others depend on the installed
operator package and the chip, so they are typical, not certain. Any other type runs on AI Core.
"""

from toolkit.graph import engines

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
DVPP_TYPES = frozenset(_DVPP_TYPES.split())
