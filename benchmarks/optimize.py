"""GE's modes on large graphs, and what the search gains over the best of them."""

import json
from collections.abc import Iterator
from statistics import geometric_mean

import toolkit as tk
from benchmarks.measure import Figure, best_seconds
from benchmarks.optimize_graphs import FAMILIES, network
from tests.shared import SHARED, reference
from toolkit.options.values import AUTO_MODES

SECONDS = 2
TARGETS = {4: 0.86, 8: 0.885}
UNSEEN_SEED = 1000
"""The search's constants were chosen on networks with seeds below 100."""
LARGE = {"cells": 240, "towers": 250}
"""Scales that give about 100,000 nodes. Neither family has a point at which the graph could be cut."""


def _summary(title: str, ratios: list[float], target: float | None = None) -> Iterator[Figure]:
    yield Figure(f"{title}: makespan over GE's best mode, geometric mean", geometric_mean(ratios), "x", at_most=target)
    yield Figure(f"{title}: the same, worst graph", max(ratios), "x", at_most=1)


def _corpus(streams: int) -> Iterator[Figure]:
    """Scored by the reference simulator, against the groupings that GE's own code made."""
    ratios, events, events_of_ge = [], 0, 0
    for name, modes in json.loads((SHARED / "corpus" / "ge_modes.json").read_text()).items():
        path = SHARED / "corpus" / "graphs" / name
        nodes = tk.optimize(path, max_streams=streams, seconds=SECONDS).nodes.dropna(subset="stream")
        ours = reference("makespan")["evaluate"](
            json.loads(path.read_text()), dict(zip(nodes.name, map(int, nodes.stream), strict=True))
        )
        best = min(
            (modes[f"{mode}:{streams}"] for mode in AUTO_MODES), key=lambda run: (run["makespan_us"], run["events"])
        )
        ratios.append(ours["makespan_us"] / best["makespan_us"])
        events, events_of_ge = events + ours["events"], events_of_ge + best["events"]
    title = f"Corpus, {streams} streams, {SECONDS} s each"
    yield from _summary(title, ratios, TARGETS[streams])
    yield Figure(f"{title}: events over GE's", events / events_of_ge, "x", at_most=1 if streams == 8 else None)


def _own_networks(streams: int) -> Iterator[Figure]:
    plans = (network(family, UNSEEN_SEED + streams) for family in FAMILIES)
    reports = [tk.optimize(plan, max_streams=streams, seconds=SECONDS).report for plan in plans]
    title = f"{len(reports)} unseen synthetic networks, {streams} streams, {SECONDS} s each"
    yield from _summary(title, [report.makespan_us / report.best_mode_us for report in reports])


def _large(family: str) -> Iterator[Figure]:
    plan, reports = network(family, UNSEEN_SEED, LARGE[family]), []
    title = f"{len(plan.schedule.graph):,} nodes ({family})"
    slowest = max(
        best_seconds(lambda mode=mode: plan.replan(multi_stream_mode=f"{mode}:8"), repeats=2) for mode in AUTO_MODES
    )
    yield Figure(f"{title}: replan with the slowest of GE's modes", slowest, "s", at_most=2)
    seconds = best_seconds(lambda: reports.append(tk.optimize(plan, seconds=SECONDS).report), repeats=1)
    yield Figure(f"{title}: tk.optimize with seconds={SECONDS}", seconds, "s", at_most=1.1 * SECONDS)
    yield Figure(f"{title}: makespan over GE's best mode", 1 - reports[0].gain_over_best_mode, "x", at_most=0.99)


def figures() -> Iterator[Figure]:
    small = network("cells", UNSEEN_SEED, 2)
    tk.optimize(small, trials=10)  # loads the kernels
    seconds = best_seconds(lambda: tk.rank_modes(small))
    yield Figure(f"tk.rank_modes, 11 settings, {len(small.schedule.graph):,} nodes", seconds, "s", at_most=1)
    for streams in TARGETS:
        if SHARED.is_dir():
            yield from _corpus(streams)
        yield from _own_networks(streams)
    for family in LARGE:
        yield from _large(family)
