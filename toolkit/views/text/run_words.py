"""A simulated run in a few lines, and what it assumes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from toolkit.analysis.costs.device import POOLS
from toolkit.analysis.costs.node_costs import CostSource
from toolkit.analysis.simulate import launch_cost, overlap
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.analysis.simulate.step_split import measured_step_us
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE
from toolkit.graph.super_kernels import fused_into
from toolkit.notes import notes_about, notes_table
from toolkit.views import cost_views
from toolkit.views.caveats import caveats
from toolkit.views.tables.timing_tables import path_parts_ns
from toolkit.views.text_block import Lines, headed, micros
from toolkit.words import counted


def cost_shares(run: Simulation) -> str:
    source, ns = run.costs.source[run.tasks.node[run.working]], run.tasks.ns[run.working]
    parts = [
        f"{ns[source == code].sum() / ns.sum():.0%} {words} ({counted(int((source == code).sum()), 'operator')})"
        for code, words in cost_views.SOURCE_WORDS.items()
        if (source == code).any()
    ]
    text = ", ".join(parts) or "no operator takes time"
    if run.join and run.join.time_share < 0.9:
        text += f"; but these are only {run.join.time_share:.0%} of the profile's time"
    return text


def break_even_words(launch_us: float) -> str:
    if launch_us == 0:
        return "there is no gain even with free launches"
    if np.isinf(launch_us):
        return "the gain holds at any launch cost"
    return f"there is no gain if a launch takes {launch_us:g} us or more"


def notes(run: Simulation) -> Iterator[str]:
    graph, costs = run.schedule.graph, run.costs
    if conflicts := overlap.core_conflicts(run):
        yield f"Concurrent core limits exceed the device at {counted(len(conflicts), 'place')}; see .core_conflicts."
    on_link = run.tasks.needs[:, POOLS.index("link")] > 0
    if (costs.source[run.tasks.node[on_link]] == CostSource.PROFILE).any():
        yield "The measured time of an HCCL operator includes its wait for other ranks."
    if graph.nodes.type.isin(optypes.WHILE | optypes.NEXT_ITERATION).any():
        yield "The body of a loop runs once. A profiled operator in a While counts with all its calls of a step."
    if not costs.runs.all() and not run.gear:
        yield "Only one branch of each If and Case runs: the one profiled, or else the one with the most work."
    if graph.nodes.type.equals(optypes.STREAM_SWITCH).any():
        yield "Both sides of a StreamSwitch count."
    if (fused_into(graph) != NONE).any():
        yield "A super kernel or FFTS+ node is one task. Without a cost of its own it lasts as long as all its members."


def host_notes(run: Simulation) -> Iterator[str]:
    if run.tasks.launched.any():
        yield f"The host is assumed to launch dynamic operators one at a time, in {run.device.launch_us:g} us each."
        if run.schedule.options.dynamic_multi_stream:
            yield "Dynamic multi-stream turns off the host threads of MAX_RUNTIME_CORE_NUMBER, which are not modelled."


def text(run: Simulation) -> tuple[str, Lines]:
    lanes, serial, measured = len(run.bars.lane_names), int(run.tasks.ns.sum()), measured_step_us(run)
    lines = [
        ("chip", cost_views.device_words(run.device)),
        ("step", f"{micros(run.makespan_ns)} on {counted(lanes, 'stream')}"),
        ("latency", f"{micros(run.latency_ns)}, with {run.device.call_us:g} us to call the model"),
        *([("measured", f"{micros(measured * 1000)} in the profiled run")] if measured is not None else []),
        ("bounds", f"serial sum {micros(serial)}, lower bound {micros(run.lower_bound_ns)}"),
        ("path", ", ".join(f"{part} {micros(ns)}" for part, ns in path_parts_ns(run).items() if ns) or "empty"),
        ("costs", cost_shares(run)),
    ]
    if run.costs.calibration:
        lines.append(("calibrated", cost_views.calibration_words(run.costs.calibration)))
    if run.tasks.launched.any():
        several = len(np.unique(run.stream[run.working])) > len(np.unique(launch_cost.one_stream(run)[run.working]))
        host = (
            f"assumed to take {run.device.launch_us:g} us for each of {np.count_nonzero(run.tasks.launched):,} launches"
        )
        lines.append(("host", host + (f"; {break_even_words(launch_cost.against_one_stream(run))}" if several else "")))
    lines += headed("caveats", caveats(run)) + headed("notes", notes(run))
    return f"Simulated run of {run.schedule.graph.name!r} (a model, not a measurement)", lines


def notes_view(run: Simulation) -> pd.DataFrame:
    assumptions = notes_about("assumption", "simulation", [*notes(run), *host_notes(run)])
    return notes_table([*notes_about("caveat", "costs", caveats(run)), *assumptions])
