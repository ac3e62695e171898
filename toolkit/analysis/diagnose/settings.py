"""Remedies that set GE's options or labels, offered only where the user can set them."""

from collections.abc import Iterator
from typing import Any

from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import Remedy
from toolkit.analysis.optimize.labelling import can_be_labelled, names_to_label
from toolkit.graph import optypes
from toolkit.graph.arrays import Ints
from toolkit.options import DECLARATIONS, Options
from toolkit.options.support import FRONT_ENDS

# GE's manual rules out a single stream for a model with any of these.
_NEED_STREAMS = {"Cmo", "Merge", "Switch", optypes.STREAM_SWITCH, *optypes.ENTER}


def _spelling(case: Case, options: dict[str, Any]) -> str:
    target = case.target
    if target.front_end:
        commands = Options(**options, chip=target.chip, cann=target.cann).commands(target.front_end)
        return f"`{'; '.join(commands.in_short().splitlines())}`"
    spelt = " and ".join(f"`{key}={text}`" for key, text in Options(**options).to_ge().items())
    front_ends = [FRONT_ENDS[name] for name in target.front_ends_for(options)]
    if len(front_ends) == len(FRONT_ENDS):
        return spelt
    return f"{spelt} (through {' or '.join(front_ends) or 'the options of a GE session'})"


def setting(case: Case, purpose: str, lowers: str = "", **options: Any) -> Iterator[Remedy]:
    """Offer to set these options, unless they are in force or the release, chip or front end lacks one."""
    in_force = case.schedule.options
    options = {name: value for name, value in options.items() if getattr(in_force, name) != value}
    in_the_way = case.target.obstacles(in_force.changed | options).keys()
    if not options or in_the_way & options.keys() or in_the_way - case.target.obstacles(in_force.changed).keys():
        return
    name = " with ".join(f"{name}={value!r}" for name, value in options.items())
    yield Remedy(name, f"{purpose}: build with {_spelling(case, options)}.", options, lowers=lowers)


def unsetting(case: Case, name: str, off: Any, lowers: str) -> Iterator[Remedy]:
    """Offer to take back an option that is on."""
    if getattr(case.schedule.options, name) != off:
        in_ge = f", which GE calls `{key}`" if (key := DECLARATIONS[name].key) else ""
        yield Remedy(f"{name}={off!r}", f"Build without `{name}`{in_ge}.", {name: off}, lowers=lowers)


def one_stream(case: Case, lowers: str) -> Iterator[Remedy]:
    schedule = case.schedule
    is_ruled_out = schedule.label.present.any() or schedule.graph.nodes.type.isin(_NEED_STREAMS).any()
    if not is_ruled_out and not schedule.options.multi_stream_mode and not schedule.options.stream_passes:
        yield from setting(case, "Put each static model on one stream", lowers, single_stream=True)


def labels_for(case: Case, nodes: Ints, label: str | None) -> dict[str, Any] | None:
    """Return the options that give these nodes a label; None if a label cannot move them all."""
    schedule = case.schedule
    if schedule.options.single_stream or not len(nodes) or not schedule.derived(can_be_labelled)[nodes].all():
        return None
    return {"labels": {**schedule.options.labels, **dict.fromkeys(names_to_label(schedule, nodes)[0], label)}}


def unused_label(case: Case, wanted: str) -> str:
    taken = set(case.schedule.label.values)
    while wanted in taken:
        wanted += "_2"
    return wanted
