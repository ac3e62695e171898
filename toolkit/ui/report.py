"""One HTML file about a plan or a comparison. It loads nothing, and reads well without its script."""

import base64
import hashlib
import html
from collections.abc import Iterable, Iterator
from pathlib import Path
from string import Template

import pandas as pd

from toolkit.analysis.costs.pricing import Pricing
from toolkit.api import timing
from toolkit.api.comparing import Comparison, compare
from toolkit.api.flow_plan import FlowPlan
from toolkit.api.plan import Plan
from toolkit.errors import OptionError, ToolkitError
from toolkit.files import PathLike, as_path, write_atomically
from toolkit.graph.arrays import arange
from toolkit.ui.assets import prose, static
from toolkit.views import headline, option_text, plan_boxes, plan_picture
from toolkit.views.dot import Picture
from toolkit.views.table_pages import EMPTY, Pages
from toolkit.views.text_block import TextBlock, counted

MOST_ROWS = 2000
_PLAN_TABLES = ("streams", "events", "profiling_points", "frames", "partitions", "nodes", "notes", "settings")
_CHANGE_TABLES = ("options", "moved", "events", "labels", "engines", "frames", "points", "unmatched")
_RUN_TABLES = ("bounds", "breakdown", "critical_path", "waits", "overlap", "collectives")
_OPEN_ROWS = 12


def _tag(name: str, content: str, kind: str = "") -> str:
    return f'<{name} class="{kind}">{content}</{name}>' if kind else f"<{name}>{content}</{name}>"


def _tiles(tiles: Iterable[headline.Tile]) -> str:
    def tile(found: headline.Tile) -> str:
        parts = (
            _tag("span", html.escape(getattr(found, part)), f"tk-tile-{part}") for part in ("title", "value", "change")
        )
        return f'<div class="tk-tile {found.trend}" title="{html.escape(found.help)}">{"".join(parts)}</div>'

    return _tag("div", "".join(map(tile, tiles)), "tk-tiles")


def _lines(block: TextBlock) -> str:
    rows = (_tag("dt", html.escape(heading)) + _tag("dd", prose(text)) for heading, text in block._text()[1])
    return _tag("dl", "".join(rows), "tk-lines")


def _table(name: str, table: pd.DataFrame) -> str:
    """An empty table is left out, and a long one starts folded."""
    if table.empty:
        return ""
    pages = Pages(table)
    kinds = ["tk-number" if column["numeric"] else "tk-prose" * column["is_prose"] for column in pages.columns]
    head = "".join(
        _tag("th", _tag("button", name), kind) for name, kind in zip(pages.table.columns, kinds, strict=True)
    )
    body = "".join(
        _tag("tr", "".join(_tag("td", html.escape(text), kind) for text, kind in zip(row, kinds, strict=True)))
        for row in pages.rows(arange(min(len(table), MOST_ROWS)))
    )
    size = f"the first {MOST_ROWS:,} of " * (len(table) > MOST_ROWS) + counted(len(table), "row")
    remark = _tag("span", html.escape(" · ".join(filter(None, (size, pages.caption)))), "tk-quiet")
    grid = _tag("div", _tag("table", _tag("thead", _tag("tr", head)) + _tag("tbody", body), "tk-table"), "tk-frame")
    title = _tag("summary", f"{_tag('b', name.replace('_', ' ').capitalize())} {remark}")
    return f"<details{' open' * (len(table) <= _OPEN_ROWS)}>{title}{grid}</details>"


def _figure(picture: Picture) -> str:
    return _tag(
        "figure", _tag("div", picture.svg, "tk-frame tk-picture") + _tag("figcaption", html.escape(picture.description))
    )


def _graph(plan: Plan, changes: Comparison | None) -> str:
    schedule = plan.schedule
    try:
        return _figure(
            plan_picture.drawing_of(
                schedule, plan_boxes.choose(schedule, None), "stream", changes.data if changes else None
            ).render()
        )
    except ToolkitError as error:
        return _tag("p", html.escape(str(error)))


def _sections(plan: Plan, run: timing.Run, changes: Comparison | None) -> Iterator[str]:
    was, was_run = (changes.before.summary(), changes.runs[0]) if changes else (None, None)
    findings = plan.verify()
    yield _tiles(
        [
            *headline.counts(plan.summary(), was),
            *headline.times(run.data, was_run.data if was_run else None),
            *([headline.moves(changes.data)] if changes else []),
            headline.safety(len(findings)),
        ]
    )
    yield _lines(plan.summary())
    yield _tag("h2", "Findings") + (_table("findings", findings) or _tag("p", EMPTY["findings"]))
    if changes:
        yield _tag("h2", "Changes") + _tag("p", html.escape(f"Baseline: {changes.before.summary().title}"))
        yield _lines(changes)
        yield from (_table(name, getattr(changes, name)) for name in _CHANGE_TABLES)
    yield _tag("h2", "Simulated time") + _figure(run.plot(was_run)) + _lines(run)
    yield from (_table(name, getattr(run, name)) for name in _RUN_TABLES)
    yield _tag("h2", "Graph") + _graph(plan, changes)
    yield _tag("h2", "Tables")
    yield from (_table(name, getattr(plan, name)) for name in _PLAN_TABLES)
    code = option_text.python_call("graph", None if plan.is_recorded else plan.given)
    yield _tag("h2", "To reproduce it") + "".join(
        _tag("pre", html.escape(text)) for text in (code, option_text.build_command(plan.options, plan.given))
    )


def _flow_sections(plans: FlowPlan, pricing: Pricing) -> Iterator[str]:
    yield _lines(plans.summary()) + _figure(plans.draw())
    for name in plans:
        yield _tag("h1", html.escape(f"Process point {name!r}"))
        yield from _sections(plans[name], plans[name].simulate(pricing), None)


def report(subject: Plan | Comparison, path: PathLike, costs: timing.CostsLike = None) -> Path:
    """Write one self-contained HTML page about a plan or a comparison, and return its path.

    costs: as for `Plan.simulate`. A comparison keeps its own unless others are given.
    """
    path, pricing = as_path(path), timing.as_pricing(costs)
    if isinstance(subject, Comparison):
        changes = subject if costs is None else compare(subject.before, subject.after, pricing, subject.runs[1].device)
        title, sections = changes.after.summary().title, _sections(changes.after, changes.runs[1], changes)
        inputs = [file for run in (*changes.runs, *subject.runs) for file in run.data.input_files]
    elif isinstance(subject, Plan):
        run = subject.simulate(pricing)
        title, sections, inputs = subject.summary().title, _sections(subject, run, None), run.data.input_files
    elif isinstance(subject, FlowPlan):
        title, sections = subject.summary().title, _flow_sections(subject, pricing)
        inputs = [
            subject.graph.data.source.path,
            *(file for name in subject for file in subject[name].simulate(pricing).data.input_files),
        ]
    else:
        raise OptionError(f"report takes a plan or the result of tk.compare; found {type(subject).__name__}.")
    script = static("dom.js", "report.js")
    page = Template(static("report.html")).substitute(
        title=html.escape(title),
        style=static("theme.css", "report.css"),
        body="\n".join(filter(None, sections)),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return write_atomically(path, page.encode(errors="replace"), inputs)
