"""The rule behind each decision: its code, its sentence, the GE function that it comes from, and its remedies.

A stage stores the code while it decides, and tables show the name in lower case. Codes count from 0 in the order
below. In a sentence, {cause} is the node that the stage stored with the code; PLACEHOLDERS lists the other fields.
"""

from __future__ import annotations

from enum import IntEnum, auto
from typing import Any, NamedTuple

PLACEHOLDERS = {
    "node": "The node",
    "event": "The event exists",
    "cause": "another node",
    "label": "L",
    "mode": "in force",
    "slots": "stream, or one of its `max_parallel` streams",
    "limit": "N",
}
"""What stands for each field where a rule is described without a plan."""


class Remedy(NamedTuple):
    """What would change the outcome of a rule."""

    text: str
    option: str = ""
    """It is not offered where this option can have no effect."""
    turns_on: bool = False
    """It is not offered where the option is on already."""
    value: Any = True
    """Nor is it offered where the user's release, chip or front end lacks the option, or this value of it."""


class Rule(IntEnum):
    _value_: int
    sentence: str
    source: str
    """GE's file and function; empty where the decision is the file's or the toolkit's."""
    remedies: tuple[Remedy, ...]

    def __new__(cls, *_: Any) -> Rule:
        code = len(cls.__members__)
        rule = int.__new__(cls, code)
        rule._value_ = code
        return rule

    def __init__(self, sentence: Any, source: str = "", *remedies: Remedy) -> None:
        self.sentence = sentence
        self.source = source
        self.remedies = remedies


_ENGINES = "dnnengine_manager.cc, DNNEngineManager::"
_SHAPES = "dynamic_shape_partition.cc, DynamicShapePartitioner::"
_PARTITIONS = "engine_partitioner.cc, EnginePartitioner::"
_STATIC = "logical_stream_allocator.cc, "
_DYNAMIC = "dynamic_stream_allocator.cc, DynamicStreamAllocator::"
_EVENTS = "stream_allocator.cc, StreamAllocator::"
_POINTS = "profiling_task_utils.cc, ProfilingTaskUtils::"


class PrepareRule(Rule):
    """What GE does with an operator before it assigns streams, and why it inserts others."""

    KEPT = "GE keeps this operator."
    FOLDED = (
        "GE folds it into a constant, because all its inputs are constants.",
        "constant_folding_pass.cc, ConstantFoldingPass::ComputePotentialWeight",
    )
    SHAPE_FOLDED = (
        "GE folds it into a constant, because the shape that it asks for is known.",
        "dimension_compute_pass.cc, DimensionComputePass::ComputePotentialWeight",
    )
    UNUSED_CONSTANT = (
        "GE removes this constant, because no operator that remains reads it.",
        "folding_pass.cc, FoldingPass::Folding",
    )
    NO_OP = (
        "GE removes it, because it only passes its input on. Its readers inherit its control inputs.",
        "identity_pass.cc, IdentityPass::Run",
    )
    PRUNED = ("GE removes it, because no output of the graph depends on it.", "prune_pass.cc, PrunePass::Run")
    TRANSPOSE_FLAG = "GE removes it, because {cause} can read the matrix transposed."
    VIEW = (
        "GE removes it, because it only gives a tensor another shape, and that shape is known.",
        "reshape_remove_pass.cc, ReshapeRemovePass::Run",
    )
    ABSORBED = "GE fuses it into {cause}, whose weights and bias take up its constant parameters."
    TAIL = "GE fuses it into {cause}, which applies this element-wise operator before it writes its result."
    CHAIN = (
        "GE fuses it into {cause}, because these element-wise operators feed only each other.",
        "automatic_buffer_fusion.cc, AutomaticBufferFusion::FuseOneProducer",
    )
    CAST = "GE inserts it for {cause}, because the model computes in float16 and its inputs and outputs are float."
    LAYOUT = "GE inserts it for {cause}, which needs a tensor in another layout than its producer gives."
    CACHE_UPDATE = "GE inserts it for {cause}, because on this chip AI Core cannot see what is in the AI CPU's cache."
    MEMORY_CLEAN = (
        "GE inserts it to clear the padding of the tensors in FRACTAL_NZ before anything else runs.",
        "atomic_addr_clean_pass.cc, AtomicAddrCleanPass::Run",
    )


class EngineRule(Rule):
    """Where a node's engine comes from."""

    RECORDED = "The file names this engine."
    OVERRIDE = "The option `engines` puts it there."
    GUESSED_BY_TYPE = (
        "This is a guess from the operator's type, its data type and the chip, because the file names no engine.",
        _ENGINES + "GetDNNEngineName",
    )
    GUESSED_NO_KERNEL = "This is a guess: other operators of this model carry an AI Core binary, and this one has none."
    GUESSED_FALLBACK = (
        "This is a guess: `core_type` or `exclude_engines` rules out the operator's usual engine.",
        _ENGINES + "GetExcludeEngines",
    )
    HOST_PLACEMENT = ("`host_placement` runs the whole graph on the host CPU.", _ENGINES + "GetHostCpuEngineName")
    SMALL_ON_HOST = (
        "GE moves it to the host CPU, because it is a small operator on shape values in a dynamic graph.",
        "hostcpu_engine_update_pass.cc, HostcpuEngineUpdatePass::CheckAndMarkHostExec",
    )
    ADDED = "GE adds this node during the build, and nodes of its type always have this engine."


class ShapeRule(Rule):
    """Why a node is static or dynamic."""

    STATIC_GRAPH = (
        "{node} lies in a model in which nothing is dynamic.",
        _SHAPES + "IsGraphNeedUnknownShapePartition",
    )
    RECORDED = "{node} lies in a graph that the file itself flags as static or dynamic."
    KNOWN_SHAPE = (
        "{node} has known shapes, and its known-shape subgraph has enough operators to stay static.",
        _SHAPES + "MergeClustersNormal",
        Remedy("A `static_min_ops` above the size of its known-shape subgraph makes it dynamic.", "static_min_ops"),
    )
    NO_TILING = (
        "{node} has an unknown shape, but stays static because that shape is bounded and needs no tiling.",
        _SHAPES + "IsNodeSupportNoTiling",
    )
    CONSTANTS = (
        "{node} is a constant without inputs, and GE puts all of those into one known-shape subgraph.",
        _SHAPES + "MergeClustersInputData",
    )
    UNFRAMED = (
        "{node} is an input, an output or the call of a subgraph. It stays in the outer graph, which the host runs.",
        _SHAPES + "IsNeedBuildPartitionFrame",
    )
    ENCLOSED = (
        "{node} lies in a subgraph that GE does not split, so it is static or dynamic with all of that subgraph.",
        _SHAPES + "MarkSubgraphUnknownStatus",
    )
    # From here to NO_TILING_REVOKED, the node is dynamic in its own right.
    UNKNOWN_SHAPE = (
        "{node} has an unknown shape.",
        _SHAPES + "IsUnknownShapeNode",
        Remedy("Fixed input shapes make it static, unless its shape depends on values.", "static_min_ops"),
    )
    FORCED = (
        "{node} is marked dynamic by `_force_unknown_shape` or `_is_unknown_shape`.",
        _SHAPES + "JudgeUnknowShapeWithAttr",
    )
    HOST_CPU = ("{node} runs on the host CPU, which a static model cannot use.", _SHAPES + "IsUnknownShapeNode")
    DYNAMIC_BODY = ("{node} has a subgraph that holds {cause}, which is dynamic.", _SHAPES + "IsUnknownShapeGraph")
    TILING_DEPENDS_ON_VALUE = (
        "{node} needs the value of an input for its tiling.",
        _SHAPES + "JudgeUnknownShapeForTilingDependNode",
        Remedy(
            "tiling_sink=True keeps it static if it can compute its tiling on the device.", "tiling_sink", turns_on=True
        ),
    )
    NO_ADDRESS_REFRESH = (
        "{node} has a kernel whose input and output addresses cannot be refreshed.",
        _SHAPES + "IsNodeSupportAddrRefresh",
    )
    NO_TILING_REVOKED = (
        "{node} has an unknown shape that is bounded. GE keeps such a node static only if nothing else is dynamic.",
        _SHAPES + "MarkUnknownShapeNodes",
    )
    FEEDS_DYNAMIC = (
        "{node} is a constant with control inputs that feeds {cause}, which is dynamic.",
        _SHAPES + "CollectSpreadUnknownShapeNodes",
    )
    SHARED_STACK = (
        "{node} shares a stack with a dynamic operator.",
        "dynamic_data_flow_partitioner_pass.cc, DynamicDataFlowPartitionerPass::Run",
    )
    CONTROL_FLOW_GROUP = (
        "{node} is in the same v1 control-flow group as {cause}, which is dynamic.",
        _SHAPES + "MergeClustersControlFlow",
    )
    BETWEEN_DYNAMIC = (
        "{node} lies on a path between two dynamic operators that are also linked directly. GE merges that path into "
        "the unknown-shape subgraph of {cause}.",
        _SHAPES + "MergeClustersUnknownShape",
    )
    REF_VARIABLE = (
        "{node} refers to a variable that is written in the unknown-shape subgraph of {cause}.",
        _SHAPES + "TryMergeClusters",
    )
    TOO_SMALL = (
        "{node} has known shapes, but its known-shape subgraph would have fewer than `static_min_ops` = {limit} "
        "operators.",
        _SHAPES + "ChangeSmallClusterType",
        Remedy("A lower `static_min_ops` keeps its subgraph static.", "static_min_ops"),
    )
    ALL_DYNAMIC = (
        "{node} is dynamic like all other nodes: `static_min_ops` is -1, `host_placement` is on, or the graph only "
        "passes inputs of unknown shape through.",
        _SHAPES + "Partition",
    )
    HOST_SCHEDULED = (
        "{node} lies in a graph with fewer nodes than `host_scheduling_threshold`.",
        _SHAPES + "IsGraphNeedUnknownShapePartition",
        Remedy("A lower `host_scheduling_threshold` keeps the graph static.", "host_scheduling_threshold"),
    )
    SINGLE_OP = (
        "{node} lies in a single-operator graph with an unknown shape, and GE never splits such a graph.",
        _SHAPES + "IsSingleOpGraph",
    )
    STAGE = (
        "{node} calls a pipeline stage, and the host always launches such a call.",
        "stage_partitioner.cc, StagePartitioner::StagePartition",
    )


class PartitionRule(Rule):
    """Why a node is in its engine subgraph, which tables call its partition."""

    NONE = (
        "Input nodes, added StreamActive nodes and the members of a fused node are in no engine subgraph.",
        _PARTITIONS + "Initialize",
    )
    RECORDED = "The file gives each node the number of its engine subgraph."
    # Of the next four, a node keeps the last that applies to any of its inputs.
    FIRST = (
        "It starts a new engine subgraph: each node that it could join has another engine or stream label.",
        _PARTITIONS + "MarkClusters",
    )
    WOULD_CYCLE = (
        "It starts a new engine subgraph, although {cause} has the same engine and stream label. A path through a "
        "third engine subgraph lies between the two, so merging them would make a cycle.",
        _PARTITIONS + "HasSecondPath",
    )
    SAME_ENGINE = (
        "It joins the engine subgraph of its input {cause}, which has the same engine and stream label.",
        _PARTITIONS + "IsMergeable",
    )
    SAME_USER_LABEL = (
        "It joins the engine subgraph of its input {cause}, which has the same user label. The engines may differ.",
        _PARTITIONS + "IsMergeable",
    )
    ADJACENT = (
        "Under the stable sort, it joins the engine subgraph of {cause}, the node before it in the list.",
        _PARTITIONS + "MarkClustersWithConsistantId",
    )


LABEL_IT = Remedy("labels={{{name}: 'side'}} gives it a stream of its own, which nodes with the same label share.")
_USE_A_MODE = Remedy(
    "multi_stream_mode='LoadBalance:4' spreads independent work over streams.",
    "multi_stream_mode",
    turns_on=True,
    value="LoadBalance:4",
)
_OVERLAP_AI_CPU = Remedy(
    "ac_parallel=True gives AI CPU work a stream of its own where it can overlap.", "ac_parallel", turns_on=True
)


class StreamRule(Rule):
    """Why a node is on its stream."""

    INPUT = (
        "In a static model, GE gives no stream to Data nodes, constants and variables that have no inputs.",
        _STATIC + "NodeStreamUpdatePass::Run",
    )
    RECORDED = ("The file records this.", "", LABEL_IT)
    LABEL = (
        "It has GE's stream label {label}, and each label gets a stream.",
        _STATIC + "AssignByLabelPass::Run",
        LABEL_IT,
    )
    USER_LABEL = (
        "It has the user label {label}, and each label gets a stream.",
        "stream_utils.cc, StreamUtils::TransUserStreamLabel",
        LABEL_IT,
    )
    FOLLOWS_PREDECESSOR = (
        "Its engine subgraph reuses the stream of a predecessor: the engine subgraph of {cause}.",
        _STATIC + "AssignByDependencyPass::GetReusableSubgraph",
        LABEL_IT,
        _OVERLAP_AI_CPU,
        _USE_A_MODE,
    )
    CUSTOM_PASS = (
        "A custom stream pass put it there.",
        "stream_utils.cc, StreamUtils::RunCustomStreamPass",
        Remedy("Change the pass. It runs last, so it can undo any label."),
    )
    AUTO_MODE = (
        "GE's automatic mode {mode} put it there.",
        "dag_stream_allocator.cc, DagStreamAllocator::ByPathCover",
        LABEL_IT,
        Remedy("Another `multi_stream_mode`, or none, regroups it."),
    )
    FUSED = "It runs inside {cause}, a super kernel or FFTS+ node, and so on that node's stream."

    # The static allocator.
    INDEPENDENT_ENGINE = (
        "HCCL operators with the same stream label, or with none, share a stream that other engines do not use.",
        _STATIC + "IndependentStreamPass::Run",
        LABEL_IT,
    )
    ENGINE_SLOT = (
        "Its engine subgraph cannot reuse the stream of any predecessor, so it goes to its engine's {slots}.",
        _STATIC + "AssignByDependencyPass::AssignNewStream",
        LABEL_IT,
        Remedy(
            "max_parallel={{{engine}: {more_slots}}} spreads its engine's subgraphs over more streams.", "max_parallel"
        ),
        _USE_A_MODE,
    )
    EARLY_SLOT = (
        "The engine subgraph of {cause} is earlier in GE's list and reuses its stream. So GE gives its engine subgraph "
        "its engine's {slots} at once, and does not look at its predecessors.",
        _STATIC + "AssignByDependencyPass::Run",
        LABEL_IT,
        _USE_A_MODE,
    )
    PARENT_STREAM = (
        "In a subgraph, the first engine and the label nodes use the stream of the parent node, {cause}.",
        _STATIC + "AssignByDependencyPass::UpdateAssignedSubgraphs",
        LABEL_IT,
    )
    NO_PARENT_STREAM = (
        "A label node uses the stream of the parent node. This subgraph is a model of its own, so there is none.",
        _STATIC + "NodeStreamUpdatePass::Run",
    )
    WHILE_OUTPUT = (
        "GE puts the NetOutput of a static While body on stream 0 if the While is in a dynamic graph.",
        _STATIC + "IsDynamicWhileBodyNetOutput",
    )
    PARALLEL_GROUP = (
        "It has a `_parallel_group`, and GE moves each such group to a new stream.",
        _STATIC + "UpdateForParallelGroupPass::Run",
        LABEL_IT,
    )
    JOINS_PRODUCER = (
        "Its `_parallel_group` is -1, so it uses the stream of its only data input, {cause}.",
        _STATIC + "UpdateForParallelGroupPass::UpdateStreamIdFromPreNode",
        LABEL_IT,
    )
    AFTER_ALL_REDUCE = (
        "It follows the fused all-reduce {cause}, so `hcom_parallel` moves it to a new stream.",
        _STATIC + "AllReduceParallelPass::Run",
        LABEL_IT,
        Remedy("hcom_parallel=False puts it back."),
    )
    NO_WORK = (
        "It needs no stream: it has no kernel, and none of its inputs has a stream.",
        _STATIC + "UpdateForSkippedEnginePass::AreAllPredStreamsInvalid",
        LABEL_IT,
    )
    AMONG_NEIGHBOURS = (
        "It has no kernel, and all its neighbours, such as {cause}, are on this stream.",
        _STATIC + "UpdateForSkippedEnginePass::GetSingleInoutStream",
        LABEL_IT,
    )
    PULLED_BACK = (
        "It lies between {cause} and the next node of this stream. Another stream would let nothing overlap, so GE "
        "moves it here.",
        _STATIC + "OptimizeIneffectiveMultiStreamPass::Run",
        LABEL_IT,
    )
    SINGLE_STREAM = (
        "`single_stream` puts each static model on one stream.",
        _STATIC + "SingleStreamPass::Run",
        Remedy("single_stream=False allows more streams, and labels."),
    )
    SWITCH_ACTIVATOR = (
        "GE adds this StreamActive, on a new stream, so that the StreamSwitch {cause} can start several streams.",
        _EVENTS + "InsertActiveNodesAfterSwitch",
    )

    # The dynamic allocator.
    MULTI_STREAM_OFF = (
        "Without dynamic multi-stream, all dynamic nodes share stream 0.",
        "model_builder.cc, ModelBuilder::AssignStreamForDynamicShapeGraph",
        Remedy(
            "dynamic_multi_stream=True gives the dynamic part several streams, and lets labels act.",
            "dynamic_multi_stream",
        ),
    )
    ENGINE_OWNS_STREAM = (
        "In the dynamic part, AI Core, VectorEngine, HCCL and DSA each have one stream for all their operators.",
        _DYNAMIC + "AssignEnginesOwningStream",
        LABEL_IT,
        _USE_A_MODE,
    )
    AICPU_PARALLEL = (
        "Other work can run beside its engine subgraph, so `ac_parallel` gives it the AI CPU stream.",
        _DYNAMIC + "AssignAicpuCanParallel",
        LABEL_IT,
        Remedy("ac_parallel=False lets it reuse a neighbour's stream."),
    )
    AICPU_INDEPENDENT = (
        "Its engine subgraph holds {cause}, and GE always gives an operator of that type the AI CPU stream.",
        _DYNAMIC + "AssignIndependentAicpuNode",
        LABEL_IT,
    )
    FOLLOWS_SUCCESSOR = (
        "Its engine subgraph cannot reuse the stream of any predecessor, so it reuses that of a successor: the engine "
        "subgraph of {cause}.",
        _DYNAMIC + "GetSuccReusableSubgraph",
        LABEL_IT,
        _OVERLAP_AI_CPU,
    )
    NO_NEIGHBOUR = (
        "Its engine subgraph cannot reuse the stream of any neighbour, so its engine gets a stream.",
        _DYNAMIC + "AssignRemainSubgraphNeedAssignStream",
        LABEL_IT,
    )
    FORCED_MAIN = (
        "In the dynamic part, GE keeps inputs, constants, outputs and nodes with subgraphs on stream 0.",
        _DYNAMIC + "IsForcedAssignMainStream",
    )
    MAIN_BY_DEFAULT = (
        "It has no kernel and cannot reuse the stream of any neighbour, so it stays on stream 0.",
        _DYNAMIC + "RefreshStreamsForGraph",
        LABEL_IT,
    )


class EventRule(Rule):
    """Why an event or a notify exists."""

    DATA_EDGE = ("{event}, because a data edge crosses streams.", _EVENTS + "InsertSyncEvents")
    CONTROL_EDGE = ("{event}, because a control edge crosses streams.", _EVENTS + "InsertSyncEvents")
    BODY_ENTRY = (
        "{event}, because a subgraph must start after the inputs of its parent node.",
        _EVENTS + "InsertEventsForSubgraph",
    )
    BODY_EXIT = (
        "{event}, because a subgraph must end before the consumers of its parent node start.",
        _EVENTS + "InsertEventsForSubgraph",
    )
    RECORDED = "{event}, because the file records it."
    MEMORY = (
        "{event}, because a SendMem and a RecvMem signal across the boundary of a super kernel.",
        "super_kernel_pass.cc, SuperKernelScope::LinkEventNode",
    )
    VALUE_DEPENDENCY = (
        "{event}, because an attached stream needs the value of an input.",
        _EVENTS + "InsertSyncEventsWithAttachedStream",
    )
    LOOP = (
        "{event}, because each stream must end its iteration before the loop's StreamSwitch starts the next.",
        _EVENTS + "SetActiveStreamsForLoop",
    )
    ATTACHED_JOIN = (
        "{event}, because an attached stream must end before the graph's NetOutput.",
        _EVENTS + "CoverAllStreamByNetoutput",
    )
    ATTACHED_RESOURCE = (
        "{event}, because the operator asks for it and uses it inside its kernel.",
        _EVENTS + "AssignAttachedEventResource",
    )
    SPLIT = (
        "{event}, because the logical stream has too many tasks and continues on another physical stream.",
        _EVENTS + "AddEventIdWhenStreamSplit",
    )


class PointKind(IntEnum):
    FP = 0
    BP = auto()
    END = auto()
    ALL_REDUCE = auto()
    GET_NEXT = auto()


class PointRule(Rule):
    """Why a node is a profiling point."""

    NAMED = ("`fp_point` or `bp_point` names it.", _POINTS + "IsProfPoint")
    NAMED_BEFORE_FUSION = (
        "`fp_point` or `bp_point` names one of the operators that GE fused into it.",
        _POINTS + "IsProfPoint",
    )
    FIRST_CONSUMER = ("It is the earliest consumer of the first input, {cause}.", _POINTS + "AutoFindFpOpIndex")
    LAST_PRODUCER = (
        "GE starts from {cause}, the last all-reduce or else the output, and picks its latest input on its stream.",
        _POINTS + "FindLastBpFromBpNode",
    )
    LAST_WAIT = ("GE picks the last Recv in front of it, which waits for {cause}.", _POINTS + "FindLastBpFromBpNode")
    OUTPUT = ("It is the model's output.", _POINTS + "AutoFindBpOpIndex")
    LOOP_COUNTER = ("It counts the iterations of the training loop on the device.", _POINTS + "AutoFindBpOpIndex")
    BY_TYPE = ("GE makes every all-reduce and every GetNext a profiling point.", _POINTS + "FindProfilingTaskIndex")


RULE_KINDS: tuple[type[Rule], ...] = (EngineRule, ShapeRule, PartitionRule, StreamRule, EventRule, PointRule)
