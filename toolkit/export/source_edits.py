"""A page that tells how to write a plan's edits in the model's source. The source itself is never touched."""

import re
from collections.abc import Iterator
from pathlib import Path

from toolkit.analysis.optimize.baselines import Candidate, tie_in
from toolkit.analysis.optimize.by_module.edits import MOST_EDITS, EditedPlans, added_entries, edits_between
from toolkit.analysis.optimize.by_module.wording import Wording, literal, wording_of
from toolkit.analysis.optimize.by_module.worth import RankedEdits
from toolkit.errors import PlanError
from toolkit.export import steps
from toolkit.export.choice import Request
from toolkit.export.destination import EDITS_MARK
from toolkit.export.labelled import IN_THE_GRAPH, own_labels, without
from toolkit.export.result import Export
from toolkit.graph.attributes import SOURCE_LINE
from toolkit.options.support import ATC, TORCHAIR
from toolkit.schedule.availability import target_of
from toolkit.schedule.data import Schedule
from toolkit.words import counted

_HOW_TO_READ = (
    "The edits stand in the order of their worth, so you can stop after any of them. All times are simulated. In "
    "brackets is the range if the costs are wrong. A speedup is that of all edits so far."
)
_CHECK = "Dump the graph again: tk.plan(dump).scopes says whether each scope took effect. Then measure."


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _start(request: Request) -> Candidate:
    """Return the plan without the edits."""
    given = without(request.given, IN_THE_GRAPH) if request.searched_from is None else request.searched_from
    start = request.bench.simulate(given, request.predict(given))
    return start if request.searched_from is None else request.bench.default(start)


def _too_many(schedule: Schedule, path: Path) -> PlanError:
    return PlanError(
        f"{path}: this plan cannot be written as edits, because it labels single operators or has more than "
        f'{MOST_EDITS} patterns. Search with by="module", or export a pass ({target_of(schedule).pass_suffix}).'
    )


def _section(heading: str, wording: Wording, figures: str, language: str) -> Iterator[str]:
    yield f"{heading}{wording.title}"
    if figures:
        yield figures
    yield " ".join(wording.sentences)
    if wording.code:
        yield _fenced(wording.code, language)


def _notes(schedule: Schedule, has_edits: bool) -> Iterator[str]:
    target = target_of(schedule)
    if has_edits and (tie := tie_in(schedule)):
        yield tie
    as_a_pass = f"export the plan as a pass ({target.pass_suffix})"
    if not has_edits:
        yield "This plan has no edits, so there is nothing to change in the source."
    elif target.front_end == ATC:
        yield f"atc compiles a file, and has no scopes or waits. To make these edits, {as_a_pass}."
    elif target.front_end != TORCHAIR:
        yield f"The lines are those of torchair. If you use another front end, {as_a_pass}."
    elif not schedule.input.has(SOURCE_LINE).any():
        yield 'For files and lines, also dump the graph with config.debug.graph_dump.type = "py", to the same folder.'


def write(request: Request, path: Path) -> tuple[Export, str]:
    schedule = request.schedule
    whole = request.bench.simulate(request.given, request.predict(request.given) if schedule.is_recorded else schedule)
    start = _start(request)
    edits = edits_between(start.given, whole)
    assumed = tuple(added_entries({}, start.given))
    if edits is None or len(assumed) > MOST_EDITS:
        raise _too_many(schedule, path)
    ranked = RankedEdits(EditedPlans(request.bench, start, request.predict), edits, whole)

    language = "sh" if target_of(schedule).front_end == ATC else "python"
    sections = [_HOW_TO_READ] if edits else []
    for number, worth in enumerate(ranked, start=1):
        sections += _section(f"## {number}. ", worth.wording, worth.figures, language)
    if assumed:
        sections += ["## Already in the plan", "The search started from these, and all times assume them."]
    for number, edit in enumerate(assumed, start=len(edits) + 1):
        sections += _section("### ", wording_of(whole.schedule, edit, assumed, number), "", language)

    settings = without(start.given, IN_THE_GRAPH)
    compiling = [steps.compile_step(own_labels(whole.schedule, request.given))] if settings else []
    how = (f"Make the edits that {path.name} lists, in their order.", *compiling, _CHECK)
    with_us, without_us = (
        None if whole.run.has_unknown_sizes else plan.run.makespan_ns / 1000 for plan in (whole, start)
    )
    export = Export(
        path,
        counted(len(edits), "edit") + " to the model's source",
        how if edits else (),
        tuple(_notes(schedule, bool(edits or assumed))),
        sum(worth.wording.operators for worth in ranked),
        makespan_us=with_us,
        without_us=without_us,
        caveats=tuple(request.caveats(whole.run)),
        chip=whole.run.device.chip,
    )
    title = f"# Edits for {literal(schedule.graph.name)}"
    page = [EDITS_MARK, title, *sections, "## Steps and limits", _fenced("\n".join(export.instructions()), "text")]
    return export, "\n\n".join(page).encode(errors="backslashreplace").decode() + "\n"
