"""Synthetic sample files, installed as ``toolkit.data``."""

from typing import NamedTuple

SYNTHETIC = "This sample is synthetic: its operators, shapes and costs are invented, not measured on an NPU."


class Sample(NamedTuple):
    file: str
    description: str
    to_try: str
    profile: str | None = None
    step_trace: str | None = None


SAMPLES = {
    "recommender": Sample(
        "recommender.json",
        "A ranking model with a dynamic batch, AI CPU lookups and three towers",
        "dynamic_multi_stream, ac_parallel, labels",
    ),
    "training": Sample(
        "training.json",
        "A data-parallel training step with GetNext and fused all-reduces",
        "hcom_parallel, single_stream, sync, profiling",
        "training_profile/synthetic_op_summary.csv",
        "training_profile/synthetic_step_trace.csv",
    ),
    "inception": Sample(
        "inception.json",
        "A static image classifier with parallel branches",
        "multi_stream_mode, max_parallel, tk.optimize",
        "inception_profile/synthetic_op_summary.csv",
    ),
    "mixed_shapes": Sample(
        "mixed_shapes.json",
        "A small detector with static and dynamic frames and shape operators on the host",
        "static_min_ops, runtime_v2",
    ),
    "control_flow": Sample("control_flow.json", "A decoder with a While loop and an If", "single_stream"),
    "long_chain": Sample(
        "long_chain.json.gz", "An unrolled recurrent cell, too long for one stream", "chip, task_limit"
    ),
    "llm_decode": Sample(
        "llm_decode.json",
        "Three mixture-of-experts layers in which an unlabelled Cast blocks the overlap",
        "labels",
        "llm_decode_profile/synthetic_op_summary.csv",
    ),
    "unet_build": Sample(
        "ge_proto_00000001_graph_0_Build.txt",
        "A text dump with streams and events, written in GE's format from this toolkit's own plan",
        "tk.recorded, tk.compare",
    ),
    "pipeline": Sample(
        "pipeline.json", "A data-flow graph of user functions, batching and three compute graphs", "tk.dataflow.compile"
    ),
}
