"""A plan's problems as a table, and as text."""

import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from toolkit.analysis.diagnose.case import Case
from toolkit.analysis.diagnose.problem import Problem
from toolkit.analysis.diagnose.trials import Outcome
from toolkit.analysis.optimize.labelling import CONVERSION_PREFIX
from toolkit.analysis.simulate.simulation import Simulation
from toolkit.graph.arrays import NONE
from toolkit.graph.attributes import SOURCE_LINE
from toolkit.options.support import Target
from toolkit.views.caveats import caveats
from toolkit.views.text import scope_words
from toolkit.views.text_block import micros
from toolkit.views.verdict import verdict
from toolkit.words import size_text

HEALTHY = "The diagnosis finds no problem. To see whether more streams would gain, rank the modes or optimise."
_COLUMNS = {
    "kind": object,
    "node": object,
    "cost_us": float,
    "message": object,
    "remedy": object,
    "gain_us": float,
    "speedup": float,
    "speedup_low": float,
    "speedup_high": float,
    "options": object,
    "is_estimate": bool,
    "caveats": object,
}
_NOTHING_HELPS = "Nothing that was tried helps in simulation."
_CODE = re.compile("`[^`]*`")
_LINE_WIDTH = 110


def stake_text(cost_us: float, write_time: Callable[[float], str] = lambda us: micros(us * 1000)) -> str:
    """Word the column `cost_us`.

    >>> stake_text(1234.5), stake_text(0), stake_text(math.inf)
    ('1,234.5 us at stake', 'no time at stake', 'do not run')
    """
    if math.isinf(cost_us):
        return "do not run"
    if math.isnan(cost_us):
        return "time unknown"
    return f"{write_time(cost_us) if cost_us else 'no time'} at stake"


def export_call(target: Target) -> str:
    return f"`plan.replan(**row.options).export('streams{target.pass_suffix}')`"


def _speed(outcome: Outcome) -> str:
    if not math.isnan(outcome.speedup.mid):
        return f"makes the step {outcome.speedup!r} as fast"
    return f"makes the step {micros(abs(outcome.gain_ns))} {'longer' if outcome.gain_ns < 0 else 'shorter'}"


def _effect(outcome: Outcome) -> str:
    """Return a clause that follows the name of a remedy."""
    speed = _speed(outcome)
    lowers = outcome.remedy.lowers
    if not lowers:
        return speed
    amount = size_text if lowers == "memory" else "{:,}".format
    saving = f"takes the {lowers} from {amount(outcome.before)} to {amount(outcome.after)}"
    if outcome.before == outcome.after:
        return f"does not change the {lowers}"
    return saving if math.isnan(outcome.gain_ns) else f"{saving}, and {speed}"


def _recommended(problem: Problem, outcome: Outcome) -> Iterator[str]:
    yield outcome.remedy.text
    yield f"In simulation, that {_effect(outcome)}."
    if problem.limit is not None and outcome.after > problem.limit:
        yield "That alone is not enough."
    if not outcome.remedy.lowers and not math.isnan(outcome.speedup.mid) and not outcome.speedup.holds:
        yield verdict(outcome.speedup)


def _what_helps(case: Case, problem: Problem, helpful: Sequence[Outcome]) -> Iterator[str]:
    best, *others = helpful
    yield from _recommended(problem, best)
    if best.remedy.needs_pass:  # the row has the options of the best remedy only
        yield f"{export_call(case.target)} writes a pass that does it."
    advice = "" if any(outcome.remedy.text == problem.advice for outcome in helpful) else problem.advice
    if others or advice:
        yield "There are other ways."
    for outcome in others:
        yield from _recommended(problem, outcome)
    yield advice


def _tried_remedy(case: Case, problem: Problem, outcomes: Sequence[Outcome]) -> Iterator[str]:
    if helpful := [outcome for outcome in outcomes if outcome.helps]:
        yield from _what_helps(case, problem, helpful)
    else:
        yield problem.advice or _NOTHING_HELPS
    futile = [outcome for outcome in outcomes if not outcome.helps]
    if futile:
        yield f"Tried, and not worth it: {'; '.join(f'{each.remedy.name} {_effect(each)}' for each in futile)}."


def _untried_remedy(problem: Problem) -> Iterator[str]:
    if not problem.advice:
        yield f"{problem.remedies[0].text} This has not been tried."
        return
    yield problem.advice
    if others := [remedy.name for remedy in problem.remedies if remedy.text != problem.advice]:
        yield f"Not tried: {'; '.join(others)}."


def _place(case: Case, problem: Problem) -> str:
    """Give the module and the line of a node whose name does not tell them."""
    schedule = case.schedule
    nodes = schedule.graph.nodes
    if (
        problem.node == NONE
        or nodes.origin[problem.node] == NONE
        or nodes.name[problem.node].startswith(CONVERSION_PREFIX)
    ):
        return ""
    name = case.name(problem.node)
    tells_module = "/" in name and not schedule.input.has(SOURCE_LINE).any()  # so the modules need not be found
    if tells_module or name not in problem.headline + problem.details:
        return ""
    located = scope_words.located(schedule, problem.node)
    return "" if located == name else f"In your source, see {located}."


def _row(case: Case, problem: Problem, outcomes: Sequence[Outcome] | None) -> dict[str, Any]:
    remedy = _untried_remedy(problem) if outcomes is None else _tried_remedy(case, problem, outcomes)
    row = {
        "kind": problem.kind,
        "node": None if problem.node == NONE else case.schedule.names.shown[problem.node],
        "cost_us": problem.cost_ns / 1000,
        "message": " ".join(filter(None, (problem.headline, problem.details, _place(case, problem), *problem.doubts))),
        "remedy": " ".join(filter(None, remedy)),
        "options": problem.options,
        "is_estimate": bool(problem.doubts),
    }
    if outcomes and outcomes[0].helps:
        best = outcomes[0]
        low, mid, high = best.speedup
        row |= {"gain_us": best.gain_ns / 1000, "speedup": mid, "speedup_low": low, "speedup_high": high}
        row["options"] = best.remedy.options
    return row


def table(case: Case, problems: Sequence[Problem], outcomes: Sequence[Sequence[Outcome] | None]) -> pd.DataFrame:
    """`outcomes` has, per problem, what its remedies did; None if they were not tried."""
    shared = {"caveats": " ".join(caveats(case.run))} if problems else {}
    rows = [_row(case, problem, tried) | shared for problem, tried in zip(problems, outcomes, strict=True)]
    return pd.DataFrame(
        {name: pd.Series([row.get(name, math.nan) for row in rows], dtype=dtype) for name, dtype in _COLUMNS.items()}
    )


def _wrapped(text: str, start: str) -> list[str]:
    """A command, a flag or a name stays in one piece, so that it can be copied."""
    wrapper = textwrap.TextWrapper(_LINE_WIDTH, start, " " * len(start), break_long_words=False, break_on_hyphens=False)
    glued = _CODE.sub(lambda code: code[0].replace(" ", "\0"), text)
    return [line.replace("\0", " ") for line in wrapper.wrap(glued)]


def as_text(diagnosis: pd.DataFrame, run: Simulation) -> str:
    """Write each row as a paragraph, as its sentences are too long for columns. `run` is the plan's."""
    schedule = run.schedule
    title = f"Diagnosis of the {'recorded' if schedule.is_recorded else 'predicted'} plan of {schedule.graph.name!r}"
    if not run.has_unknown_sizes:
        title += f", whose step takes {micros(run.makespan_ns)}"
    lines = [title, ""]
    for number, row in enumerate(diagnosis.to_dict("records"), 1):
        lines.append(f"{number}. {row['kind']}: {stake_text(row['cost_us'])}")
        lines += [*_wrapped(row["message"], "   "), *_wrapped(row["remedy"], "   Remedy: "), ""]
    if diagnosis.empty:
        lines += [HEALTHY, ""]
    closing = [f"All times are simulated on {run.device.chip}.", *caveats(run)]
    return "\n".join([*lines, *(line for note in closing for line in _wrapped(note, "- "))])
