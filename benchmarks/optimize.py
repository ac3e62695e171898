"""GE's modes on large graphs, and what the search gains over the best of them."""

import json
import math
from collections.abc import Iterator
from functools import partial
from statistics import geometric_mean

import numpy as np

import toolkit as tk
from benchmarks.measure import Figure, best_seconds
from benchmarks.optimize_graphs import FAMILIES, network
from benchmarks.optimize_traced import decoder
from benchmarks.shapes import unplanned
from tests.shared import SHARED
from toolkit.options.values import AUTO_MODES

SECONDS = 2
TARGETS = {4: 0.88, 8: 0.905}
DEVICE = tk.Device(cube=24, vector=48, aicpu=4, link=1, sync_us=2)
UNSEEN_WORLDS = 40
UNSEEN_SEED = 1000
"""The search's constants were chosen on networks with seeds below 100."""
LARGE = {"cells": 240, "towers": 250}
"""Scales that give about 100,000 nodes. Neither family has a point at which the graph could be cut."""


def _summary(title: str, ratios: list[float], target: float | None = None) -> Iterator[Figure]:
    yield Figure(f"{title}: makespan over GE's best mode, geometric mean", geometric_mean(ratios), "x", at_most=target)
    yield Figure(f"{title}: the same, worst graph", max(ratios), "x", at_most=1)


def _corpus(streams: int) -> Iterator[Figure]:
    """The times of GE's modes are those of the reference simulator, on the groupings that GE's own code made."""
    ratios, events, events_of_ge = [], 0, 0
    for name, modes in json.loads((SHARED / "corpus" / "ge_modes.json").read_text()).items():
        ours = tk.optimize(
            SHARED / "corpus" / "graphs" / name,
            max_streams=streams,
            seconds=SECONDS,
            device=DEVICE,
            max_memory=math.inf,
        )
        best = min(
            (modes[f"{mode}:{streams}"] for mode in AUTO_MODES), key=lambda run: (run["makespan_us"], run["events"])
        )
        ratios.append(ours.report.makespan_us / best["makespan_us"])
        events += ours.summary().events - ours.summary().redundant_events
        events_of_ge += best["events"]
    title = f"Corpus, {streams} streams, {SECONDS} s each"
    yield from _summary(title, ratios, TARGETS[streams])
    yield Figure(f"{title}: events over GE's", events / events_of_ge, "x", at_most=1 if streams == 8 else None)


def _worst_ratio(plan: tk.Plan, default: tk.Plan) -> float:
    """Draw worlds in another way than the search does: times off by 30 %, other pools, and syncs of 1 to 10 us."""
    random = np.random.default_rng(UNSEEN_SEED)
    timeline = default.simulate().timeline.set_index("name")
    ratios = []
    for _ in range(UNSEEN_WORLDS):
        costs = (timeline["duration_us"] - timeline["memory_wait_us"]) * random.lognormal(0, 0.3, len(timeline))
        cube, vector = (round(cores * 1.5 ** random.uniform(-1, 1)) for cores in (24, 48))
        device = tk.Device(cube=cube, vector=vector, sync_us=10 ** random.random())
        ratios.append(plan.simulate(costs, device).makespan_us / default.simulate(costs, device).makespan_us)
    return max(ratios)


def _advice_in_unseen_worlds() -> Figure:
    graphs = [tk.samples.load(name) for name in tk.samples.names() if name != "pipeline"]
    graphs += map(tk.load, sorted((SHARED / "corpus" / "graphs").glob("*.json")))
    results = [(tk.optimize(graph, seconds=1, max_memory=math.inf), tk.plan(graph)) for graph in graphs]
    ratios = [_worst_ratio(best, default) for best, default in results if best.report.is_robust]
    title = (
        f"{len(ratios)} advised plans of {len(graphs)} graphs: worst time over the default in {UNSEEN_WORLDS} worlds"
    )
    return Figure(title, max(ratios), "x", at_most=1.02)


def _own_networks(streams: int) -> Iterator[Figure]:
    plans = (network(family, UNSEEN_SEED + streams) for family in FAMILIES)
    reports = [tk.optimize(plan, max_streams=streams, seconds=SECONDS, max_memory=math.inf).report for plan in plans]
    title = f"{len(reports)} unseen synthetic networks, {streams} streams, {SECONDS} s each"
    yield from _summary(title, [report.makespan_us / report.best_mode_us for report in reports])


def _large(family: str) -> Iterator[Figure]:
    plan, reports = network(family, UNSEEN_SEED, LARGE[family]), []
    title = f"{len(plan.schedule.graph):,} nodes ({family})"
    slowest = max(
        best_seconds(
            partial(tk.Plan.replan, multi_stream_mode=f"{mode}:8"),
            lambda: tk.plan(unplanned(plan.graph), **plan.given.given),
            2,
        )
        for mode in AUTO_MODES
    )
    yield Figure(f"{title}: replan with the slowest of GE's modes", slowest, "s", at_most=2)
    seconds = best_seconds(
        lambda: reports.append(tk.optimize(plan, seconds=SECONDS, max_memory=math.inf).report), repeats=1
    )
    yield Figure(f"{title}: tk.optimize with seconds={SECONDS}", seconds, "s", at_most=1.1 * SECONDS)
    yield Figure(f"{title}: makespan over GE's best mode", 1 - reports[0].gain_over_best_mode, "x", at_most=0.99)


def _edits_for_layers(layers: int, target: float) -> Figure:
    graph = decoder(layers)
    seconds = best_seconds(lambda plan: repr(tk.optimize(plan, by="module")), lambda: tk.plan(unplanned(graph)), 2)
    return Figure(f'tk.optimize(by="module"), {layers} layers, {len(graph.data):,} nodes', seconds, "s", at_most=target)


def _share_of_gain(graph: tk.Graph, title: str) -> Figure:
    by_module = tk.optimize(graph, by="module").report
    by_operator = tk.optimize(graph, seconds=SECONDS).report
    share = by_module.gain_over_default / by_operator.gain_over_default
    title = f"{title}: gain of the edits ({len(by_module.edits)}) over that of labels on single operators"
    return Figure(title, share, "x", at_least=0.95)


def _edits() -> Iterator[Figure]:
    tk.optimize(decoder(2), by="module")  # loads the kernels
    yield _edits_for_layers(61, 3)
    yield _edits_for_layers(610, 15)
    for name in ("training", "inception", "llm_decode"):
        yield _share_of_gain(tk.samples.load(name), f"Sample {name}")
    for name in ("moe_61_plain", "recsys_static") if SHARED.is_dir() else ():
        yield _share_of_gain(tk.load(SHARED / "real" / "torchair" / f"{name}.txt.gz"), f"torchair's {name}")


def figures() -> Iterator[Figure]:
    small = network("cells", UNSEEN_SEED, 2)
    tk.optimize(small, trials=10, max_memory=math.inf)  # loads the kernels
    seconds = best_seconds(lambda: tk.rank_modes(small))
    yield Figure(f"tk.rank_modes, 11 settings, {len(small.schedule.graph):,} nodes", seconds, "s", at_most=1)
    yield from _edits()
    for streams in TARGETS:
        if SHARED.is_dir():
            yield from _corpus(streams)
        yield from _own_networks(streams)
    yield _advice_in_unseen_worlds()
    for family in LARGE:
        yield from _large(family)
