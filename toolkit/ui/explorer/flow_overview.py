"""A data-flow graph or a flow model as a whole: its picture, its devices and its queues."""

import base64
import html

import ipywidgets as widgets
import pandas as pd

from toolkit.api.flow_plan import FlowPlan
from toolkit.errors import ToolkitError
from toolkit.graph.arrays import arange
from toolkit.views.catalogue.flow import FLOW_VIEWS
from toolkit.views.tables.table_pages import Pages
from toolkit.words import counted

_MOST_ROWS = 200


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def _section(name: str, table: pd.DataFrame, if_empty: str) -> str:
    title = f"<b>{name.capitalize()}</b>"
    if table.empty:
        return f"<p>{title} {html.escape(if_empty)}</p>"
    pages = Pages(table)
    size = counted(len(table), "row")
    if len(table) > _MOST_ROWS:
        size = f"the first {_MOST_ROWS} of {size}; .plans.{name} has all"
    remark = html.escape(" · ".join(filter(None, (size, pages.caption))))
    head = _row("th", [column["name"] for column in pages.columns])
    body = "".join(_row("td", cells) for cells in pages.rows(arange(min(len(table), _MOST_ROWS))))
    grid = f'<table class="tk-table" data-view="{name}"><thead>{head}</thead><tbody>{body}</tbody></table>'
    return f'<p>{title} <span class="tk-quiet">{remark}</span></p><div style="overflow:auto">{grid}</div>'


def _picture(plans: FlowPlan) -> str:
    try:
        picture = plans.draw()
    except ToolkitError as error:
        return f"<p>{html.escape(str(error))}</p>"
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.svg.encode()).decode()}"
    return f'<img style="max-width:100%" alt="{html.escape(picture.description)}" src="{source}">'


def flow_overview(plans: FlowPlan) -> widgets.HTML:
    sections = [_section(view.name, getattr(plans, view.name), view.empty) for view in FLOW_VIEWS]
    notes = plans.notes[plans.notes["process_point"].isna()].drop(columns="process_point")
    if len(notes):
        sections.append(_section("notes", notes, ""))
    content = "".join([*sections, _picture(plans)])
    return widgets.HTML(f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>', _dom_classes=["tk"])
