"""The text of each sample file."""

import json
from typing import Any

from toolkit.api.samples import SAMPLES
from toolkit.data.generate import language, pipeline, recommender, traced, training, vision
from toolkit.data.generate.build_dump import build_dump
from toolkit.data.generate.profiles import Run

GRAPHS = (
    recommender.recommender,
    training.training,
    vision.inception,
    vision.mixed_shapes,
    language.control_flow,
    language.long_chain,
    language.llm_decode,
    traced.torchair_moe,
    pipeline.pipeline,
)
PROFILED = (training.training, vision.inception, language.llm_decode)


def _graph_text(graph: dict[str, Any]) -> str:
    """One root node per line."""
    head = json.dumps({key: value for key, value in graph.items() if key != "nodes"})
    lines = ",\n".join(json.dumps(node, separators=(",", ":")) for node in graph["nodes"])
    return f'{head[:-1]}, "nodes": [\n{lines}]}}\n'


def texts() -> dict[str, str]:
    """Return the content of every sample file, by file name."""
    graphs = {SAMPLES[graph["name"]].file: _graph_text(graph) for graph in (make().to_dict() for make in GRAPHS)}
    runs = [(SAMPLES[make.__name__], Run(make())) for make in PROFILED]
    summaries = {str(sample.profile): run.op_summary() for sample, run in runs}
    traces = {sample.step_trace: run.step_trace() for sample, run in runs if sample.step_trace}
    return graphs | summaries | traces | {SAMPLES["unet_build"].file: build_dump(vision.unet())}
