"""What the name of a GE dump file says."""

import re
from typing import NamedTuple

_NAME = re.compile(
    r"(?P<format>ge_proto|ge_onnx)_(?P<counter>\d{1,18})_(?P<graph>(?:aclop_)?graph_\d{1,18}_|aclop_)?"
    r"(?P<stage>.+?)\.(?:txt|pbtxt)(?:\.gz)?",
    re.IGNORECASE,
)

_TORCHAIR_NAME = re.compile(
    r"dynamo_(?:(?P<stage>original|optimized)_)?(?P<graph>.*?)_?(?P<process>rank_\d+_pid_\d+)(?:_ts_(?P<time>\d+))?"
    r"\.(?P<suffix>txt|pbtxt)(?:\.gz)?"
)


class DumpName(NamedTuple):
    format: str
    counter: int
    graph: str
    """Such as ``graph_0`` or ``aclop_graph_3``; empty in old releases."""
    stage: str


def parse_dump_name(name: str) -> DumpName | None:
    """Return None for any other file's name.

    >>> parse_dump_name("ge_proto_00000042_graph_0_Build.txt")
    DumpName(format='ge_proto', counter=42, graph='graph_0', stage='Build')
    """
    parts = _NAME.fullmatch(name)
    if not parts:
        return None
    graph = (parts["graph"] or "").rstrip("_").lower()
    return DumpName(parts["format"].lower(), int(parts["counter"]), graph, parts["stage"])


class TorchairName(NamedTuple):
    format: str
    time: int
    graph: str
    process: str
    stage: str


def parse_torchair_name(name: str) -> TorchairName | None:
    """Return None for any other file's name. Old releases wrote one stage only, and no graph name.

    >>> parse_torchair_name("dynamo_original_graph_2_rank_0_pid_86_ts_20250101.txt")
    TorchairName(format='torchair txt', time=20250101, graph='graph_2', process='rank_0_pid_86', stage='original')
    """
    parts = _TORCHAIR_NAME.fullmatch(name)
    if not parts:
        return None
    stage = parts["stage"] or "optimized"
    return TorchairName(f"torchair {parts['suffix']}", int(parts["time"] or 0), parts["graph"], parts["process"], stage)


def is_build_dump(name: str) -> bool:
    dump = parse_dump_name(name)
    return dump is not None and dump.stage.lower() in ("build", "prerunafterbuild")
