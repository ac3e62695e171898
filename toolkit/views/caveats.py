"""What qualifies a simulated time. Whatever shows a time shows these sentences with it."""

from collections.abc import Iterable, Iterator

import numpy as np

from toolkit.analysis.costs.families import Family
from toolkit.analysis.costs.profile_join import Join
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.analysis.verify.memory_safety import refusal
from toolkit.formats.profile.chip import is_same_chip
from toolkit.graph.arrays import NONE, rows
from toolkit.pipeline.prepare.approximation import approximations
from toolkit.views.cost_views import ASSUMPTIONS, chip_name
from toolkit.views.text_block import some
from toolkit.words import counted

_ALL_MATCHED = 0.995
_UNMEASURED = {
    Family.PRODUCTS: "recurrent and fused products (LSTM, FFN, MlaProlog)",
    Family.COLLECTIVE: "HCCL operators",
    Family.MC2: "operators that both compute and communicate",
    Family.PREFETCH: "prefetches",
    Family.AICPU: "AI CPU operators",
}


def _share(part: float, whole: float) -> str:
    """Never round a part to nothing or to everything."""
    if 0 < part < 0.01 * whole:
        return "Under 1%"
    return f"{min(part / whole, 0.99) if part < whole else 1:.0%}"


def _of_profile(join: Join) -> Iterator[str]:
    if join.time_share < _ALL_MATCHED:
        left = join.rows.name.take(rows(join.owner.node == NONE))
        heaviest = np.argsort(-np.bincount(left.codes, join.rows.duration_us[join.owner.node == NONE]), kind="stable")
        count = len(np.unique(left.codes))
        names = some([repr(name) for name in left.values[heaviest[: min(count, 3)]]], count)
        yield f"{_share(1 - join.time_share, 1)} of the profile's time belongs to no node, and is left out: {names}."
    yield from join.notes
    if len(np.unique(join.profile.rows.device)) > 1:
        yield f"The profile holds several devices. Only device {join.rows.device[0]} is used."


def _of_estimates(run: Simulation) -> Iterator[str]:
    nodes, ns = run.tasks.node[run.working], run.tasks.ns[run.working]
    estimated = run.costs.estimated[nodes]
    if estimated.any():
        remedy = "The profile has no row for them." if run.join else "Pass a profile for measured costs."
        operators = counted(int(estimated.sum()), "operator")
        yield f"{_share(ns[estimated].sum(), ns.sum())} of the time is estimated from shapes ({operators}). {remedy}"
    for family, words in _UNMEASURED.items():
        if (of_family := estimated & (run.costs.family[nodes] == family)).any():
            yield (
                f"The estimate for {words} is not fitted to measurements. It covers "
                f"{counted(int(of_family.sum()), 'operator')} here."
            )
    for flag, sentence in ASSUMPTIONS.items():
        if count := int(run.costs.assumes(flag).sum()):
            yield f"In {counted(count, 'estimate')}, {sentence}"


def _of_skipped(run: Simulation) -> Iterator[str]:
    skipped = rows(run.costs.skipped)
    if len(skipped):
        names = some([repr(name) for name in run.schedule.names.of(skipped[:3])], len(skipped))
        yield (
            f"The profile records a whole step, so an operator that it lacks did not run and costs nothing: {names}. "
            "If one did run, give its time in `overrides`."
        )


def _of_chip(run: Simulation) -> Iterator[str]:
    chip = run.device.hardware
    planned_for = run.schedule.options.chip
    is_all_given = not run.join and not run.costs.estimated[run.tasks.node[run.working]].any()
    profiled_on = run.join.profile.chip if run.join else None
    if profiled_on and not is_same_chip(profiled_on, chip.name):
        yield (
            f"The profile was recorded on an {profiled_on}, but the plan is timed on {chip_name(run.device)}. "
            "Operators take other times there. Set `chip` to the profile's, or profile on this chip."
        )
    elif chip.name != planned_for:
        yield f"The plan is made for {planned_for}, but timed on {chip_name(run.device)}. Set `chip` to plan for that."
    elif run.schedule.option_sources["chip"] == "default" and not is_all_given:
        yield f"The chip is assumed to be {chip.name}. Times and gains differ much between chips, so set `chip`."
    if chip.stand_in:
        yield f"No figures are published for {chip.name}. It is timed as an {chip.stand_in}, which is a guess."


def _of_host(run: Simulation) -> Iterator[str]:
    if run.moved_to_host:
        operators = counted(run.moved_to_host, "operator")
        yield f"The time leaves out {operators} that an option puts on the host CPU. Name each in `overrides`."


def _of_gear(run: Simulation) -> Iterator[str]:
    if run.gear:
        yield f"Only the gear {list(run.gear)} runs. Pass `gear` to choose another."


def caveats(run: Simulation) -> list[str]:
    of_profile = _of_profile(run.join) if run.join else ()
    refused = filter(None, [refusal(run.schedule)])
    return [
        *refused,
        *of_profile,
        *_of_gear(run),
        *_of_host(run),
        *_of_skipped(run),
        *_of_estimates(run),
        *approximations(run.schedule),
        *_of_chip(run),
    ]


def shared_caveats(runs: Iterable[Simulation]) -> list[str]:
    """Return the caveats of several runs, each once."""
    return list(dict.fromkeys(caveat for run in runs for caveat in caveats(run)))
