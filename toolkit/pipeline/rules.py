"""The rule behind each decision. A stage stores the code while it decides; views show the name in lower case."""

from enum import IntEnum, auto


class EngineRule(IntEnum):
    RECORDED = 0
    """The file names the engine."""
    OVERRIDE = auto()
    """The `engines` option."""
    GUESSED_BY_TYPE = auto()
    """The usual engine of its operator type."""
    GUESSED_NO_KERNEL = auto()
    """Other operators of this compiled model carry an AI Core binary and this one does not, so AI CPU."""
    GUESSED_FALLBACK = auto()
    """`core_type` or `exclude_engines` rules out the usual engine."""
    HOST_PLACEMENT = auto()
    """The `host_placement` option."""
    SMALL_ON_HOST = auto()
    """A small operator on shape values, moved to the host CPU."""
    ADDED = auto()
    """The build made this node: a frame's call, Data or NetOutput, or a StreamActive."""


class ShapeRule(IntEnum):
    """Why a node is static or dynamic."""

    STATIC_GRAPH = 0
    """Nothing in the model is dynamic."""
    RECORDED = auto()
    """The file's graph flags and frames say so."""
    KNOWN_SHAPE = auto()
    """Its shapes are known, and its cluster is large enough to stay static."""
    NO_TILING = auto()
    """Its unknown shape is bounded and needs no tiling, so it stays static."""
    CONSTANTS = auto()
    """All constants without inputs go to one static frame."""
    UNFRAMED = auto()
    """Data, NetOutput and calls stay in the graph that was split, which is dynamic."""
    ENCLOSED = auto()
    """It lies in a nested graph that is static or dynamic as a whole; the cause, if any, made it dynamic."""
    UNKNOWN_SHAPE = auto()
    """An input or output has an unknown size."""
    FORCED = auto()
    """`_force_unknown_shape` or `_is_unknown_shape`."""
    HOST_CPU = auto()
    """It runs on the host CPU."""
    DYNAMIC_BODY = auto()
    """A node in one of its nested graphs is dynamic."""
    TILING_DEPENDS_ON_VALUE = auto()
    """Its tiling needs the value of an input."""
    NO_ADDRESS_REFRESH = auto()
    """Its kernel cannot take new addresses."""
    NO_TILING_REVOKED = auto()
    """It could do without tiling, but only in a model where nothing else is dynamic."""
    FEEDS_DYNAMIC = auto()
    """A constant with control inputs that feeds a dynamic node."""
    SHARED_STACK = auto()
    """It uses the same stack as a dynamic node."""
    CONTROL_FLOW_GROUP = auto()
    """It shares a v1 control-flow construct with a dynamic node."""
    BETWEEN_DYNAMIC = auto()
    """It lies on a path between two directly connected dynamic clusters."""
    REF_VARIABLE = auto()
    """It refers to a variable that a dynamic predecessor writes."""
    TOO_SMALL = auto()
    """Its static cluster has fewer operators than `static_min_ops`."""
    ALL_DYNAMIC = auto()
    """`static_min_ops` is -1, `host_placement` is on, or the model only passes inputs through."""
    HOST_SCHEDULED = auto()
    """The graph is smaller than `host_scheduling_threshold`."""
    SINGLE_OP = auto()
    """A single-operator graph is never split."""
    STAGE = auto()
    """A pipeline stage's call is always dynamic."""


class PartitionRule(IntEnum):
    """Why a node is in its engine partition."""

    NONE = 0
    """Input nodes and the members of a fused node join no partition."""
    RECORDED = auto()
    """The file numbers the partitions."""
    FIRST = auto()
    """No predecessor has its engine and label, so it opens a partition."""
    WOULD_CYCLE = auto()
    """A predecessor has its engine and label, but a path through a third partition keeps them apart."""
    SAME_ENGINE = auto()
    """It joined a predecessor with its engine and label."""
    SAME_USER_LABEL = auto()
    """It joined a predecessor with its user label, whatever the engine."""
    ADJACENT = auto()
    """Under the stable sort, it joined the node before it in the list."""


class StreamRule(IntEnum):
    """Why a node is on its stream. "The cause" is the node in `Decisions.cause`."""

    INPUT = 0
    """Data, constants and variables without producers get no stream in a static model."""
    RECORDED = auto()
    """The file says so."""
    LABEL = auto()
    """GE's own `_stream_label`."""
    USER_LABEL = auto()
    """`_user_stream_label`, from the file or the `labels` option."""
    FOLLOWS_PREDECESSOR = auto()
    """Its partition takes the stream of the cause's partition."""
    CUSTOM_PASS = auto()
    """A custom stream pass moved it."""
    AUTO_MODE = auto()
    """A `:N` value of `multi_stream_mode` packed it."""
    FUSED = auto()
    """A member of a super kernel or FFTS+ node runs on the stream of that node, the cause."""

    # The static allocator.
    INDEPENDENT_ENGINE = auto()
    """Collectives with the same label, or none, share a stream that other engines do not use."""
    ENGINE_SLOT = auto()
    """No predecessor can be followed, so its partition takes one of its engine's `max_parallel` streams."""
    PARENT_STREAM = auto()
    """The first slot of a nested graph, and its label nodes, use the stream of the parent node, the cause."""
    WHILE_OUTPUT = auto()
    """The output of a static While body inside a dynamic graph is put on stream 0."""
    PARALLEL_GROUP = auto()
    """Each `_parallel_group` on a stream gets a new one."""
    JOINS_PRODUCER = auto()
    """Parallel group "-1" joins its only data producer, the cause."""
    AFTER_ALL_REDUCE = auto()
    """`hcom_parallel` moved it, since it follows the fused all-reduce that is the cause."""
    NO_WORK = auto()
    """It has no kernel and no producer with a stream, so it gets none."""
    AMONG_NEIGHBOURS = auto()
    """It has no kernel and all its neighbours, such as the cause, are on one stream."""
    PULLED_BACK = auto()
    """Alone on its stream, it sits between two consecutive nodes of another; the cause is the first."""
    SINGLE_STREAM = auto()
    """The `single_stream` option."""
    SWITCH_ACTIVATOR = auto()
    """A StreamActive added so that the StreamSwitch that is the cause can start several streams."""

    # The dynamic allocator.
    MULTI_STREAM_OFF = auto()
    """Without `dynamic_multi_stream`, the whole dynamic part runs on stream 0."""
    ENGINE_OWNS_STREAM = auto()
    """AI Core, vector, HCCL and DSA work each have one stream."""
    AICPU_PARALLEL = auto()
    """With `ac_parallel`, AI CPU work that can overlap gets its engine's stream."""
    AICPU_INDEPENDENT = auto()
    """Its partition holds the cause, an operator such as GetNext that always gets the AI CPU stream."""
    FOLLOWS_SUCCESSOR = auto()
    """No predecessor can be followed, so its partition takes the stream of the cause's, a successor."""
    NO_NEIGHBOUR = auto()
    """No neighbour's stream can be used, so its engine gets one."""
    FORCED_MAIN = auto()
    """Inputs, constants, outputs and nodes with nested graphs run on stream 0."""
    MAIN_BY_DEFAULT = auto()
    """It has no kernel and no neighbour's stream can be used."""


class EventRule(IntEnum):
    DATA_EDGE = 0
    """A tensor crosses from one stream to another."""
    CONTROL_EDGE = auto()
    """A control edge crosses, perhaps one that unfolding added."""
    BODY_ENTRY = auto()
    """From a predecessor of a node to a source node of its nested graph."""
    BODY_EXIT = auto()
    """From the end of a nested graph to a successor of its parent."""
    RECORDED = auto()
    """The file says so."""
    MEMORY = auto()
    """A recorded SendMem and RecvMem, at the boundary of a super kernel."""
    VALUE_DEPENDENCY = auto()
    """An attached stream needs the value of an input."""
    LOOP = auto()
    """From the last node of a stream to the switch that starts the next iteration."""
    ATTACHED_JOIN = auto()
    """From the last node of an attached stream to the output."""
    ATTACHED_RESOURCE = auto()
    """An event or notify that operators request and use inside their kernels. It has no sender or receiver."""
    SPLIT = auto()
    """Joins two physical pieces of one logical stream."""


class PointKind(IntEnum):
    FP = 0
    BP = auto()
    END = auto()
    ALL_REDUCE = auto()
    GET_NEXT = auto()


class PointRule(IntEnum):
    NAMED = 0
    """`fp_point` or `bp_point` names it."""
    NAMED_BEFORE_FUSION = auto()
    """It is fused from the operator that is named."""
    FIRST_CONSUMER = auto()
    """The earliest consumer of the first input, which is the cause."""
    LAST_PRODUCER = auto()
    """The latest producer, on its own stream, of the cause: the last all-reduce, or else the output."""
    LAST_WAIT = auto()
    """GE picks the Recv in front of the node. The cause is the operator that sends that event."""
    OUTPUT = auto()
    """The output of the root graph."""
    LOOP_COUNTER = auto()
    """It counts the turns of a training loop on the device."""
    BY_TYPE = auto()
    """Every all-reduce and get-next is a point."""
