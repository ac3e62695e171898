"""Families of operator types that GE treats alike."""

DATA = frozenset({"Data", "RefData", "AippData", "AnnData"})
CONST = frozenset({"Const", "Constant"})
VARIABLE = frozenset({"Variable", "VariableV2", "RefData"})
INPUT = DATA | CONST | VARIABLE

NET_OUTPUT = "NetOutput"
CALL = "PartitionedCall"
SUPER_KERNEL = "SuperKernel"
IF = frozenset({"If", "_If", "StatelessIf"})
CASE = frozenset({"Case", "StatelessCase"})
WHILE = frozenset({"While", "_While", "StatelessWhile"})

ENTER = frozenset({"Enter", "RefEnter"})
NEXT_ITERATION = frozenset({"NextIteration", "RefNextIteration"})
STREAM_ACTIVE = "StreamActive"
STREAM_SWITCH = "StreamSwitch"

SEND = frozenset({"Send", "SendNotify", "SendMem"})
RECV = frozenset({"Recv", "RecvNotify", "RecvMem"})

ALL_REDUCE = frozenset({"HcomAllReduce", "HorovodAllreduce"})
GET_NEXT = frozenset({"GetNext", "DynamicGetNext", "DynamicGetNextV2"})

MC2_PATTERN = (
    r"^MoeDistribute(Dispatch|Combine)|^DispatchFFNCombine|Mat[Mm]ul.*(AllReduce|ReduceScatter|AlltoAll)"
    r"|(AllGather|AlltoAll).*Mat[Mm]ul"
)
"""Found in the types that both compute and communicate, on AI Core."""
