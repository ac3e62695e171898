"""A folder of dumps of GE or torchair: which graphs and stages it holds, and which file is best to load."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from toolkit.errors import FormatError, OptionError, did_you_mean
from toolkit.formats.ge.dump_names import DumpName, parse_dump_name, parse_torchair_name
from toolkit.words import quoted

_NAMES_SHOWN = 20

# Best first. Build is both the input of a prediction and GE's answer; the others are ever further from it.
_COMPUTE_STAGES = """
    Build PreRunAfterBuild AfterAssignResource AfterUnfoldSubgraphs BeforeUnfoldSubgraphs PreRunAfterMemConflictProc
    PreRunAfterOptimizeTensorMove PreRunAfterOptimizeGraphBeforeBuild PreRunAfterOptimize2 PreRunAfterOptimizeWholeGraph
    PreRunAfterOptimizeSubgraph MergedComputeGraphAfterAtomicEnginePartition AfterDynamicShapePartition After_DSP
    Before_DSP AfterEnginePlacer PreRunAfterOptimizeAfterStage1 PreRunAfterOptimizeOriginalGraph PreRunAfterPrepare
    AfterInfershape PreRunAfterNormalizeGraph PreRunBegin
""".lower().split()
# The stages of a data-flow graph. By the last, GE has detached the compute graphs from their flow nodes.
_FLOW_STAGES = "FlowGraphPreRunBegin DataFlowGraph AfterConvertBatchAttrToUdfPass AfterBuildFlowModel".lower().split()
# GE gets the graph after torchair's own passes.
_TORCHAIR_STAGES = ["optimized", "original"]
_RANK = {stage: rank for rank, stage in enumerate(_COMPUTE_STAGES + _FLOW_STAGES + _TORCHAIR_STAGES)}
_MILESTONES = ("prerunbegin", "build")
"""Each compilation has these once."""
_FORMATS = ("ge_proto", "ge_onnx", "torchair txt", "torchair pbtxt")  # the one that records most first


class Dump(NamedTuple):
    graph: str
    stage: str
    format: str
    counter: int
    path: Path


def _starts_compilation(stage: str, seen: set[str]) -> bool:
    if stage == "flowgraphprerunbegin":
        return not seen.isdisjoint(_RANK)
    if stage == "prerunbegin":
        return not seen.isdisjoint(_COMPUTE_STAGES)
    if stage == "original":
        return bool(seen)
    return stage in ("build", "optimized") and stage in seen


def _numbered(files: list[tuple[DumpName, Path]]) -> Iterator[tuple[int, DumpName, Path]]:
    """Count compilations: old releases give no graph id, and one id can be compiled again."""
    number = 1
    seen: set[str] = set()
    for name, path in sorted(files):
        stage = name.stage.lower()
        if _starts_compilation(stage, seen):
            number += 1
            seen.clear()
        seen.add(stage)
        yield number, name, path


_Series = dict[tuple[Path, str, str], list[tuple[DumpName, Path]]]
"""The dumps of each folder, graph and format."""


def _files(folder: Path, pattern: str) -> Iterator[Path]:
    """Leave out a gzipped file that has been unpacked."""
    for path in sorted(folder.rglob(pattern)):
        if path.is_file() and not (path.suffix == ".gz" and path.with_suffix("").exists()):
            yield path


def _with_graph_ids(dumps: list[tuple[DumpName, Path]]) -> Iterator[tuple[DumpName, Path]]:
    """GE leaves the graph id out of the names of some stages. These belong to the graph that was dumped around them.

    A folder without any id is of an old release, and a dump that starts a compilation belongs to the graph after it.
    """
    dumps = sorted(dumps, key=lambda dump: dump[0].counter)
    counters = [name.counter for name, _ in dumps if name.graph]
    graphs = [name.graph for name, _ in dumps if name.graph]
    stages = {(name.graph, name.format, name.stage.lower()) for name, _ in dumps}
    for name, path in dumps:
        if name.graph or not graphs:
            yield name, path
            continue
        stage = name.stage.lower()
        before = bisect_right(counters, name.counter) - 1
        graph = graphs[min(before + 1, len(graphs) - 1) if stage.endswith("prerunbegin") else max(before, 0)]
        is_another_compilation = stage in _MILESTONES and (graph, name.format, stage) in stages
        yield (name if is_another_compilation else name._replace(graph=graph)), path


def _ge_series(folder: Path) -> _Series:
    by_folder = defaultdict(list)
    for path in _files(folder, "[gG][eE]_*"):
        if name := parse_dump_name(path.name):
            by_folder[path.parent].append((name, path))
    series = defaultdict(list)
    for parent, dumps in by_folder.items():
        for name, path in _with_graph_ids(dumps):
            series[parent, name.graph, name.format].append((name, path))
    return series


def _torchair_series(folder: Path) -> _Series:
    """All ranks write into one folder, and each numbers its graphs for itself."""
    named = [(name, path) for path in _files(folder, "dynamo_*") if (name := parse_torchair_name(path.name))]
    has_many_processes = len({name.process for name, _ in named}) > 1
    series = defaultdict(list)
    for counter, (name, path) in enumerate(sorted(named, key=lambda dump: dump[0].time)):
        graph = f"dynamo_{name.graph or 'graph'}"  # GE numbers its graphs differently
        if has_many_processes:
            graph = f"{name.process}/{graph}"
        series[path.parent, graph, name.format].append((DumpName(name.format, counter, graph, name.stage), path))
    return series


def find_dumps(folder: Path) -> list[Dump]:
    """List the dumps in a folder and the folders below it, by graph and in the order they were written."""
    if not os.path.isdir(folder):  # noqa: PTH112 (pathlib raises on a name that is too long)
        raise FormatError(f"{folder}: is not a folder.")
    series = _ge_series(folder) | _torchair_series(folder)
    is_spread = len({parent for parent, _, _ in series}) > 1
    dumps = []
    for (parent, graph, _), files in series.items():
        label = (parent.relative_to(folder) / (graph or "graph")).as_posix() if is_spread else graph or "graph"
        for number, name, path in _numbered(files):
            dumps.append(
                Dump(label + (f"#{number}" if number > 1 else ""), name.stage, name.format, name.counter, path)
            )
    return sorted(dumps, key=lambda dump: (dump.path.parent, len(dump.graph), dump.graph, dump.counter, dump.format))


def _preference(dump: Dump) -> tuple[int, int, int]:
    stage = dump.stage.lower()
    # A nested data-flow graph goes through the same stages, after the graph that invokes it.
    age = dump.counter if stage in _FLOW_STAGES else -dump.counter
    return _RANK.get(stage, len(_RANK)), _FORMATS.index(dump.format), age


def best_of(dumps: Sequence[Dump]) -> Dump:
    """Pick among the dumps of one graph: by stage, then ge_proto, which records more, then the latest."""
    return min(dumps, key=_preference)


def _labels(dumps: Iterable[Dump]) -> list[str]:
    return list(dict.fromkeys(dump.graph for dump in dumps))


def _of_stage(dumps: list[Dump], stage: str | None) -> list[Dump]:
    return [dump for dump in dumps if stage is None or dump.stage.lower() == str(stage).lower()]


def _of_graph(folder: Path, dumps: list[Dump], graph: str | int | None, stage: str | None) -> list[Dump]:
    labels = _labels(dumps)
    if graph is None:
        candidates = _of_stage(dumps, stage) or dumps
        # The runtime dumps its own execution graphs under further ids.
        compiled = {dump.graph for dump in dumps if dump.stage.lower() in _RANK}
        # Where GE dumped the graphs too, its dumps say more than torchair's.
        by_ge = {dump.graph for dump in candidates if dump.format.startswith("ge_")}
        compiled = compiled & by_ge or compiled
        matches = _labels(dump for dump in candidates if dump.graph in compiled) or _labels(candidates)
    else:
        wanted = f"graph_{graph}" if str(graph).isdecimal() else str(graph)
        if not any(label.rpartition("/")[2] == wanted for label in labels) and "/" not in wanted:
            wanted = f"dynamo_{wanted}"
        matches = [wanted] if wanted in labels else [label for label in labels if label.endswith(f"/{wanted}")]
    if not matches:
        raise OptionError(f"{folder}: has no graph {graph!r}. It has {quoted(labels, _NAMES_SHOWN)}.")
    if len(matches) > 1:
        raise FormatError(
            f"{folder}: holds {len(matches)} graphs: {quoted(matches, _NAMES_SHOWN)}. "
            f"Choose one, as in graph={matches[0]!r}. tk.list_dumps shows their stages and sizes."
        )
    return [dump for dump in dumps if dump.graph == matches[0]]


def choose_dump(folder: Path, graph: str | int | None = None, stage: str | None = None) -> Dump:
    dumps = find_dumps(folder)
    if not dumps:
        raise FormatError(
            f"{folder}: holds no dump of GE (ge_proto_*.txt, ge_onnx_*.pbtxt) or of torchair (dynamo_*.txt, "
            "dynamo_*.pbtxt). Name a file, or compile with DUMP_GE_GRAPH=2."
        )
    dumps = _of_graph(folder, dumps, graph, stage)
    chosen = _of_stage(dumps, stage)
    if not chosen:
        stages = list(dict.fromkeys(dump.stage for dump in dumps))
        hint = did_you_mean(str(stage), stages) or f" It has {quoted(stages, _NAMES_SHOWN)}."
        raise OptionError(f"{folder}: {dumps[0].graph} has no dump of stage {stage!r}.{hint}")
    return best_of(chosen)
