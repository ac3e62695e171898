"""How far GE has got with a file, told from its content, and so what the `prepare` option means for it."""

import re
from enum import IntEnum, auto

from toolkit.graph.data import GraphData
from toolkit.graph.source import InputKind
from toolkit.pipeline import intake
from toolkit.pipeline.framework.stage import AnyOptions

PREPARED = "_toolkit_prepared"
"""Marks a root graph that the toolkit has prepared. A second preparation would fuse its kernels further."""

_CONVERSION = re.compile(r"trans_(Cast|TransData)_\d")


class Progress(IntEnum):
    """Stage names and their order change between releases, so each of these has a sign in the graph itself."""

    AS_WRITTEN = 0
    """No layout or precision has been chosen."""
    CONVERTED = auto()
    """GE has inserted its Cast and TransData nodes."""
    FUSED = auto()
    """Some nodes carry an AI Core binary."""
    BUILT = auto()
    """Nothing is left to prepare."""


def _is_built(graph: GraphData) -> bool:
    if intake.is_assigned(graph) or intake.is_framed(graph) or intake.has_partition_numbers(graph):
        return True
    if graph.graphs.attrs[0].get(PREPARED) or intake.added_sync_nodes(graph).any():
        return True
    is_one_partition = graph.nodes.type.isin({"PlaceHolder", "End"}).any()
    return bool(is_one_partition or (graph.has("tvm_magic").any() and graph.nodes.engine.present.any()))


def progress_of(loaded: GraphData) -> Progress:
    if _is_built(loaded):
        return Progress.BUILT
    if loaded.has("tvm_magic").any():
        return Progress.FUSED
    conversions = loaded.nodes.type.isin({"Cast", "TransData"})
    if any(map(_CONVERSION.match, loaded.nodes.name.values[loaded.nodes.name.codes[conversions]])):
        return Progress.CONVERTED
    return Progress.AS_WRITTEN


def prepare_level(loaded: GraphData, options: AnyOptions) -> str:
    """Return "all", "order" or "none": the `prepare` option, with "auto" resolved for the graph as it was loaded."""
    asked = str(options.prepare)
    if asked in ("order", "none"):
        return asked
    if asked == "auto" and loaded.source.kind == InputKind.GRAPH_JSON:
        return "none"
    return "none" if progress_of(loaded) == Progress.BUILT else "all"
