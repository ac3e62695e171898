"""Run conformance cases through single stages of the product: ``python -m tests.conformance PATH...``."""

import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from toolkit.errors import ToolkitError
from toolkit.formats import graph_json
from toolkit.graph.arrays import NONE, filled
from toolkit.graph.engines import ENGINES, Engine
from toolkit.graph.super_kernels import fused_graphs
from toolkit.options import DECLARATIONS, Options
from toolkit.options.recorded import MODE_KEY
from toolkit.pipeline import profiling
from toolkit.pipeline.framework.build import Build
from toolkit.pipeline.framework.settings import FileOptions, Settings
from toolkit.pipeline.partitions import models, with_cv_marks, with_partitions
from toolkit.pipeline.shapes.partitioning import split_by_shape
from toolkit.pipeline.streams import attached
from toolkit.pipeline.streams.assignment import assign_logical_streams, no_streams
from toolkit.pipeline.sync.insertion import insert_events
from toolkit.schedule.data import Events
from toolkit.schedule.rules import PointKind


def _by_name(graph, values):
    return dict(zip(graph.nodes.name.decode(), values, strict=True))


def _resources(graph, streams, events):
    """The facts about streams and events; the totals are those of the root's model."""
    count, nodes = len(graph.graphs.name), range(len(graph))
    sends, recvs = Counter(events.sender.tolist()), Counter(events.receiver.tolist())
    return {
        "stream_count": streams.count[0],
        "event_count": events.next_id(count)[0],
        "notify_count": events.next_id(count, notify=True)[0],
        "streams": _by_name(graph, streams.of_node.tolist()),
        "attached_streams": _by_name(
            graph, [streams.attached_stream[streams.attached_node == n].tolist() for n in nodes]
        ),
        "sends": _by_name(graph, [sends[node] for node in nodes]),
        "recvs": _by_name(graph, [recvs[node] for node in nodes]),
    }


def run_static(graph, options, engines):
    build = with_partitions(with_cv_marks(replace(Build.start(graph), engines=engines), options), options)
    settings = Settings(FileOptions(graph), {name: getattr(options, name) for name in DECLARATIONS})
    for stage in (assign_logical_streams, insert_events):
        build = stage.run(build, settings).after
    return _resources(build.graph, build.streams, build.events)


def run_dynamic(graph, options, engines):
    graph = graph.with_graphs(graph.graphs._replace(dynamic=np.r_[True, graph.graphs.dynamic[1:]]))
    graph = graph.with_attr_on(np.arange(len(graph)), "_disable_attached_resource", True)
    return run_static(graph, Options(**options.given | {"dynamic_multi_stream": True}), engines)


def run_attached(graph, options, engines):
    within = graph.graphs.dynamic[graph.nodes.graph] | (not graph.graphs.dynamic[0])
    model_of_graph = models(graph)
    streams = no_streams(graph)._replace(of_node=filled(len(graph), 0))
    streams = attached.attach_streams(graph, model_of_graph, within, streams)
    return _resources(graph, streams, attached.attach_syncs(graph, model_of_graph, within, Events.none()))


def run_shape_partition(graph, options, engines):
    graph = split_by_shape(Build.start(graph), options).graph
    return {
        "subgraph_count": len(graph.graphs.name) - 1,
        "graphs": _by_name(graph, graph.nodes.graph.tolist()),
        "dynamic": _by_name(graph, graph.graphs.dynamic[graph.nodes.graph].tolist()),
    }


def run_profiling(graph, options, engines):
    points, _ = profiling.find_points(graph, fused_graphs(graph), filled(len(graph), 0), Events.none(), options)
    names = {kind: [graph.nodes.name[node] for node in points.node[points.kind == kind]] for kind in PointKind}
    return {
        "fp": next(iter(names[PointKind.FP]), None),
        "bp": next(iter(names[PointKind.BP]), None),
        "end": names[PointKind.END],
        "get_next": names[PointKind.GET_NEXT],
    }


STAGES = {
    "dynamic": run_dynamic,
    "static": run_static,
    "attached": run_attached,
    "shape_partition": run_shape_partition,
    "profiling": run_profiling,
}


def _equal(fact):
    return fact, lambda found, wanted: found == wanted


def _per_node(fact):
    return fact, lambda found, wanted: all(found[name] == value for name, value in wanted.items())


def _shared(found, groups):
    return all(len({found[name] for name in group}) == 1 for group in groups)


def _shared_stream(found, groups):
    return _shared(found, groups) and all(found[group[0]] != NONE for group in groups)


# Per key of `expect`: the fact that it is about, and the test.
CHECKS = {
    **{key: _equal(key) for key in ("stream_count", "event_count", "notify_count", "subgraph_count")},
    **{key: _equal(key) for key in ("fp", "bp", "get_next")},
    **{key: _per_node(key) for key in ("streams", "attached_streams", "sends", "recvs")},
    "end": ("end", lambda found, wanted: set(found) == set(wanted)),
    "same_stream": ("streams", _shared_stream),
    "same_subgraph": ("graphs", _shared),
    "different_stream": ("streams", lambda found, groups: all(len({found[n] for n in g}) == len(g) for g in groups)),
    "dynamic_nodes": ("dynamic", lambda found, names: all(found[name] for name in names)),
    "static_nodes": ("dynamic", lambda found, names: not any(found[name] for name in names)),
}


def _engine_table(case):
    if "engines" not in case:
        return ENGINES
    fields = ("cost", "independent", "attach", "skip_assign_stream")
    return {engine["id"]: Engine(*(engine[field] for field in fields)) for engine in case["engines"]}


def failures(case):
    """Return what is wrong with the product's answer to one case."""
    expect = dict(case["expect"])
    must_fail = expect.pop("error", False)
    if case["stage"] not in STAGES:
        return [f"unsupported stage {case['stage']!r}"]
    if unknown := expect.keys() - CHECKS.keys():
        return [f"unknown expect key {key!r}" for key in sorted(unknown)]
    engines = _engine_table(case)
    graph = graph_json.from_dict(case["graph"], engines=engines)
    try:
        settings = case.get("options", {}) | {
            key: value for key, value in graph.graphs.attrs[0].items() if key == MODE_KEY
        }
        facts = STAGES[case["stage"]](graph, Options.from_ge(settings), engines)
    except ToolkitError as error:
        return [] if must_fail else [f"the stage failed: {error}"]
    if must_fail:
        return ["the stage should have failed"]
    return [
        f"{key}: expected {wanted}, found {facts.get(CHECKS[key][0], 'nothing at this stage')}"
        for key, wanted in expect.items()
        if CHECKS[key][0] not in facts or not CHECKS[key][1](facts[CHECKS[key][0]], wanted)
    ]


def case_files(paths):
    return [file for path in map(Path, paths) for file in (sorted(path.rglob("*.json")) if path.is_dir() else [path])]


def main(paths):
    files, failed = case_files(paths), 0
    for file in files:
        try:
            found = failures(json.loads(file.read_text("utf-8-sig")))
        except Exception as error:  # a broken case fails alone
            found = [f"{type(error).__name__}: {error}"]
        failed += bool(found)
        for failure in found:
            print(f"FAILED {file}: {failure}")
    print(f"{len(files) - failed} passed, {failed} failed")
    return 1 if failed or not files else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
