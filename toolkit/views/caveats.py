"""What qualifies a simulated time. Whatever shows a time shows these sentences with it."""

from collections.abc import Iterable, Iterator

import numpy as np

from toolkit.analysis.costs.profile_join import Join
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.arrays import NONE, rows
from toolkit.pipeline import intake
from toolkit.pipeline.schedule import Schedule
from toolkit.views.text_block import counted, some

_ALL_MATCHED = 0.995
_EARLY_DUMP = (
    "This plan is approximate: the file is from before GE assigned streams, and GE may still fuse, fold or add "
    "operators. For GE's final graph, load the Build dump or the .om."
)


def _share(part: float, whole: float) -> str:
    """Never round a part to nothing or to everything."""
    if 0 < part < 0.01 * whole:
        return "Under 1%"
    return f"{min(part / whole, 0.99) if part < whole else 1:.0%}"


def _of_graph(schedule: Schedule) -> Iterator[str]:
    source = schedule.input.source
    approximate = [note for note in source.notes if note.startswith("This plan is approximate")]
    yield from approximate
    if source.from_compiler and not approximate and not intake.is_assigned(schedule.input):
        yield _EARLY_DUMP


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
    if vague := int(run.costs.vague[nodes].sum()):
        yield f"{counted(vague, 'estimate')} had unknown sizes, counted as 1, or missing shapes, counted as 0 bytes."


def caveats(run: Simulation) -> list[str]:
    of_profile = _of_profile(run.join) if run.join else ()
    return [*of_profile, *_of_estimates(run), *_of_graph(run.schedule)]


def shared_caveats(runs: Iterable[Simulation]) -> list[str]:
    """Return the caveats of several runs, each once."""
    return list(dict.fromkeys(caveat for run in runs for caveat in caveats(run)))
