"""One HTML file about a plan or a comparison. It loads nothing, and reads well without its script."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2

from toolkit.api import timing
from toolkit.api.comparing import Comparison
from toolkit.api.flow_plan import FlowPlan
from toolkit.api.plan import Plan
from toolkit.api.profile import Profile, refuse_plan_arguments
from toolkit.errors import OptionError
from toolkit.files import PathLike, check_destination, write_atomically
from toolkit.ui.assets import prose, static
from toolkit.ui.report.chapter import Chapter, tables_of
from toolkit.ui.report.profile_page import ProfilePage
from toolkit.ui.reproduction import process_point_lines
from toolkit.ui.subject_costs import costs_for
from toolkit.views.catalogue import PLAN_VIEWS
from toolkit.views.catalogue.flow import FLOW_VIEWS
from toolkit.views.diagnosis import HEALTHY


@cache
def template(name: str) -> jinja2.Template:
    """Return a page of static/. It extends report_page.html, and can use the macros of report_parts.html."""
    loader = jinja2.FunctionLoader(static)
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["prose"] = prose
    script = static("dom.js", "graph_boxes.js", "report.js")
    environment.globals |= {
        "style": static("theme.css", "report.css"),
        "script": script,
        "script_hash": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "no_findings": next(view.empty for view in PLAN_VIEWS if view.name == "findings"),
        "healthy": HEALTHY,
        "zip": zip,
    }
    return environment.get_template(name)


def write_report(path: Path, chapters: Sequence[Chapter], flow: FlowPlan | None = None) -> Path:
    inputs = [file for chapter in chapters for file in chapter.input_files]
    if flow is not None:
        inputs += flow.graph.data.source.files
    check_destination(path, inputs)
    title = (chapters[0].plan if flow is None else flow).summary().title
    flow_tables = [] if flow is None else tables_of(flow, FLOW_VIEWS)
    page = template("report.html").render(title=title, chapters=chapters, flow=flow, flow_tables=flow_tables)
    return write_atomically(path, page.encode(errors="replace"), inputs)


def _write_profile_report(profile: Profile, path: PathLike) -> Path:
    path = check_destination(path, profile.data.files)
    content = ProfilePage(profile)
    page = template("profile_report.html").render(title=content.summary.title, page=content)
    return write_atomically(path, page.encode(errors="replace"), profile.data.files)


def report(
    subject: Plan | Comparison | FlowPlan | Profile,
    path: PathLike,
    costs: timing.CostsLike = None,
    device: timing.Device | None = None,
    *,
    steps: timing.Steps = None,
    overrides: timing.Numbers | None = None,
    scale: timing.Numbers | None = None,
    gear: timing.GearLike = None,
    input_shapes: timing.InputShapes | None = None,
) -> Path:
    """Write one self-contained HTML page about a plan, a comparison or a profile, and return its path.

    costs, device, steps, overrides, scale, gear, input_shapes: as for `Plan.simulate`.
    A comparison and an optimised plan keep their own costs and device unless you give others.
    """
    if isinstance(subject, Profile):
        refuse_plan_arguments(costs, device, steps, overrides, scale, gear, input_shapes)
        return _write_profile_report(subject, path)
    pricing, device = costs_for(subject, costs, device, steps, overrides, scale, gear, input_shapes)
    if isinstance(subject, Comparison):
        path = check_destination(path, [file for run in subject.runs for file in run.data.input_files])
        return write_report(path, [Chapter(subject.after, pricing, device, subject.before)])
    path = check_destination(path)
    if isinstance(subject, Plan):
        return write_report(path, [Chapter(subject, pricing, device)])
    if not isinstance(subject, FlowPlan):
        raise OptionError(
            f"report takes a plan, a profile or the result of tk.compare; found {type(subject).__name__}."
        )
    chapters = []
    for name in subject:
        graph_code = process_point_lines(subject.graph.data, name)
        heading = f"Process point {name!r}"
        chapters.append(Chapter(subject[name], pricing, device, graph_code=graph_code, heading=heading))
    return write_report(path, chapters, subject)
