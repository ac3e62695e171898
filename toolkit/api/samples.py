"""Synthetic graphs and profiles to try the toolkit on. None of them was measured on an NPU.

>>> load("recommender").name
'recommender'
"""

from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from toolkit.api import loading
from toolkit.api.graph import Graph
from toolkit.api.profile import Profile
from toolkit.errors import OptionError, did_you_mean

__all__ = ["load", "names", "path", "profile", "table"]

SYNTHETIC = "This sample is synthetic: its operators, shapes and costs are invented, not measured on an NPU."


class Sample(NamedTuple):
    file: str
    description: str
    to_try: str
    profile: str | None = None
    step_trace: str | None = None
    source: str | None = None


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
        "A small detector with known-shape and unknown-shape subgraphs, and shape operators on the host CPU",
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
    "torchair_moe": Sample(
        "torchair_moe.json",
        "A decoder as torchair hands it to GE, with modules, source lines and a stream scope that overlaps nothing",
        "plan.scopes, waits, tk.optimize(by='module')",
        source="torchair_moe_source.txt",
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
_KINDS = {"graph": "file", "profile": "profile", "step_trace": "step_trace", "source": "source"}


def names() -> list[str]:
    """Return the names that `load` takes."""
    return list(SAMPLES)


def _sample(name: str) -> Sample:
    if not isinstance(name, str) or name not in SAMPLES:
        raise OptionError(f"No sample is named {name!r}.{did_you_mean(str(name), SAMPLES) or f' Known: {names()}.'}")
    return SAMPLES[name]


def path(name: str, kind: str = "graph") -> Path:
    """Return a sample's file: its "graph", its "profile" (an op_summary CSV), its "step_trace" or its "source"."""
    if kind not in tuple(_KINDS):
        raise OptionError(f"A sample's files are {', '.join(map(repr, _KINDS))}; found kind={kind!r}.")
    file = getattr(_sample(name), _KINDS[kind])
    if file is None:
        others = [other for other, sample in SAMPLES.items() if getattr(sample, _KINDS[kind])]
        raise OptionError(f"The sample {name!r} has no {kind}. These have one: {', '.join(others)}.")
    return Path(str(resources.files("toolkit.data") / file))


def load(name: str) -> Graph:
    """Return a sample graph."""
    data = loading.load(path(name)).data
    # GE's formats have no place for the note.
    return Graph(
        replace(data, source=replace(data.source, notes=tuple(dict.fromkeys((SYNTHETIC, *data.source.notes)))))
    )


def profile(name: str) -> Profile:
    """Return the synthetic profile of a sample's default plan, with its step trace if it has one."""
    return loading.load_profile(path(name, "profile").parent)


def table() -> pd.DataFrame:
    """One row per sample: what it is, which options to try on it, and whether it has a profile."""
    rows = [(name, sample.description, sample.to_try, sample.profile is not None) for name, sample in SAMPLES.items()]
    return pd.DataFrame(rows, columns=["name", "description", "to_try", "has_profile"])
