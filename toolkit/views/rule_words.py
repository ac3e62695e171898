"""A sentence for each rule of the pipeline, and for what would change its outcome.

{cause} is the node that the rule refers to. Static and dynamic shapes have their own words in `shape_words`.
"""

from toolkit.pipeline.rules import EngineRule, EventRule, PartitionRule, PointRule, ShapeRule, StreamRule

ENGINE_SENTENCES = {
    EngineRule.RECORDED: "The file names this engine.",
    EngineRule.OVERRIDE: "The option `engines` puts it there.",
    EngineRule.GUESSED_BY_TYPE: "This is a guess from its type, as the file names no engine.",
    EngineRule.GUESSED_NO_KERNEL: (
        "This is a guess: other operators of this model carry an AI Core binary, and it has none."
    ),
    EngineRule.GUESSED_FALLBACK: "This is a guess: `core_type` or `exclude_engines` rules out its usual engine.",
    EngineRule.HOST_PLACEMENT: "`host_placement` runs the whole graph on the host.",
    EngineRule.SMALL_ON_HOST: "It works on a few shape values, so the dynamic runtime moves it to the host.",
    EngineRule.ADDED: "The build made this node, and gave it this engine.",
}

PARTITION_SENTENCES = {
    PartitionRule.NONE: "Inputs, added activators and the members of a fused node join no partition.",
    PartitionRule.RECORDED: "The file numbers the partitions.",
    PartitionRule.FIRST: "It joined no predecessor, as none that it may join has its engine and label.",
    PartitionRule.WOULD_CYCLE: (
        "It could not join {cause}, which has its engine and label: a path through a third partition lies between them."
    ),
    PartitionRule.SAME_ENGINE: "It joined its predecessor {cause}, which has the same engine and label.",
    PartitionRule.SAME_USER_LABEL: "It joined its predecessor {cause}, which has the same user label.",
    PartitionRule.ADJACENT: "Under the stable sort it joined {cause}, the node before it in the list.",
}

STREAM_SENTENCES = {
    StreamRule.INPUT: "Data, constants and variables without producers need none in a static model.",
    StreamRule.RECORDED: "The file records this.",
    StreamRule.LABEL: "It has GE's stream label {label}, and each label gets a stream.",
    StreamRule.USER_LABEL: "It has the user label {label}, and each label gets a stream.",
    StreamRule.FOLLOWS_PREDECESSOR: "Its partition follows a predecessor: that of {cause}.",
    StreamRule.CUSTOM_PASS: "A custom stream pass put it there.",
    StreamRule.AUTO_MODE: "The automatic mode {mode} put it there.",
    StreamRule.FUSED: "It runs inside {cause}, and so on that node's stream.",
    StreamRule.INDEPENDENT_ENGINE: (
        "Collectives with the same label, or with none, share a stream apart from other engines."
    ),
    StreamRule.ENGINE_SLOT: "Its partition can follow no predecessor, so it goes to its engine's {slots}.",
    StreamRule.PARENT_STREAM: (
        "A nested graph's first engine and its label nodes use the stream of the parent, {cause}."
    ),
    StreamRule.WHILE_OUTPUT: "The output of a static While body in a dynamic graph goes on stream 0.",
    StreamRule.PARALLEL_GROUP: "It has a `_parallel_group`, and each group leaves its stream for a new one.",
    StreamRule.JOINS_PRODUCER: "Its `_parallel_group` is -1, so it joins its only data producer, {cause}.",
    StreamRule.AFTER_ALL_REDUCE: (
        "It follows the fused all-reduce {cause}, so `hcom_parallel` moves it to a new stream."
    ),
    StreamRule.NO_WORK: "It has no kernel, and none of its producers has a stream.",
    StreamRule.AMONG_NEIGHBOURS: "It has no kernel, and all its neighbours, such as {cause}, are on this stream.",
    StreamRule.PULLED_BACK: (
        "On its own stream it would gain nothing, as it lies between {cause} and the next node of this one."
    ),
    StreamRule.SINGLE_STREAM: "`single_stream` puts each static model on one stream.",
    StreamRule.SWITCH_ACTIVATOR: "It was added, on a new stream, so that the switch {cause} can start several streams.",
    StreamRule.MULTI_STREAM_OFF: "Without dynamic multi-stream, all dynamic nodes share stream 0.",
    StreamRule.ENGINE_OWNS_STREAM: "In the dynamic part, its engine has one stream for all its partitions.",
    StreamRule.AICPU_PARALLEL: "Other work can run beside its partition, so `ac_parallel` gives it the AI CPU stream.",
    StreamRule.AICPU_INDEPENDENT: "Its partition holds {cause}, whose type always gets the AI CPU stream.",
    StreamRule.FOLLOWS_SUCCESSOR: (
        "Its partition can follow no predecessor, so it follows a successor: that of {cause}."
    ),
    StreamRule.NO_NEIGHBOUR: "It can use no neighbour's stream, so its engine gets one.",
    StreamRule.FORCED_MAIN: (
        "In the dynamic part, inputs, constants, outputs and nodes with nested graphs stay on stream 0."
    ),
    StreamRule.MAIN_BY_DEFAULT: "It has no kernel and can use no neighbour's stream, so it stays on stream 0.",
}

# Each follows "because".
EVENT_PHRASES = {
    EventRule.DATA_EDGE: "a data edge crosses streams",
    EventRule.CONTROL_EDGE: "a control edge crosses streams",
    EventRule.BODY_ENTRY: "a nested graph starts after its parent's producers",
    EventRule.BODY_EXIT: "a nested graph ends before its parent's consumers",
    EventRule.RECORDED: "the file records it",
    EventRule.MEMORY: "a signal in memory crosses the boundary of a super kernel",
    EventRule.VALUE_DEPENDENCY: "an attached stream needs the value of an input",
    EventRule.LOOP: "each stream ends its turn before the loop's switch starts the next",
    EventRule.ATTACHED_JOIN: "an attached stream ends before the graph's output",
    EventRule.ATTACHED_RESOURCE: "the operator asks for it and uses it inside its kernel",
    EventRule.SPLIT: "the stream is too long and goes on as another",
}

POINT_SENTENCES = {
    PointRule.NAMED: "An option names it.",
    PointRule.NAMED_BEFORE_FUSION: "An option names one of the operators that were fused into it.",
    PointRule.FIRST_CONSUMER: "It is the earliest consumer of the first input, {cause}.",
    PointRule.LAST_PRODUCER: "It is the latest producer of {cause} on that node's stream.",
    PointRule.LAST_WAIT: "GE picks the Recv in front of it, which waits for {cause}.",
    PointRule.OUTPUT: "It is the model's output.",
    PointRule.LOOP_COUNTER: "It counts the iterations of the loop on the device.",
    PointRule.BY_TYPE: "Every operator of its type is one.",
}

# By rule: the option that a remedy needs, or "" if it needs none, and the remedy.
_AUTO = ("multi_stream_mode", "multi_stream_mode='LoadBalance:4' spreads independent work over streams.")
_AC_PARALLEL = ("ac_parallel", "ac_parallel=True gives AI CPU work a stream of its own where it can overlap.")
STREAM_REMEDIES = {
    StreamRule.ENGINE_SLOT: [
        ("max_parallel", "max_parallel={{{engine}: {more_slots}}} deals its engine's partitions out to more streams."),
        _AUTO,
    ],
    StreamRule.FOLLOWS_PREDECESSOR: [_AC_PARALLEL, _AUTO],
    StreamRule.FOLLOWS_SUCCESSOR: [_AC_PARALLEL],
    StreamRule.ENGINE_OWNS_STREAM: [_AUTO],
    StreamRule.AUTO_MODE: [("", "Another `multi_stream_mode`, or none, regroups it.")],
    StreamRule.CUSTOM_PASS: [("", "The pass runs last, so it can undo any label.")],
    StreamRule.AFTER_ALL_REDUCE: [("", "hcom_parallel=False puts it back.")],
    StreamRule.AICPU_PARALLEL: [("", "ac_parallel=False lets it follow a neighbour.")],
    StreamRule.SINGLE_STREAM: [("", "single_stream=False allows more streams, and labels.")],
    StreamRule.MULTI_STREAM_OFF: [
        (
            "dynamic_multi_stream",
            "dynamic_multi_stream=True gives the dynamic part several streams, and lets labels act.",
        )
    ],
}
SHAPE_REMEDIES = {
    ShapeRule.TOO_SMALL: "A lower `static_min_ops` keeps its cluster static.",
    ShapeRule.UNKNOWN_SHAPE: "Fixed input shapes make it static, unless its shape depends on values.",
    ShapeRule.TILING_DEPENDS_ON_VALUE: "tiling_sink=True keeps it static if it can compute its tiling on the device.",
    ShapeRule.HOST_SCHEDULED: "A lower `host_scheduling_threshold` keeps the graph static.",
    ShapeRule.KNOWN_SHAPE: "A `static_min_ops` above the size of its cluster makes it dynamic.",
}
