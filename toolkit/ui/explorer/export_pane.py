"""Code to copy, and a form that writes files."""

import os
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.files import check_destination
from toolkit.options.support import Target
from toolkit.schedule.availability import target_of
from toolkit.ui import reproduction
from toolkit.ui.assets import module
from toolkit.ui.explorer.pane import Pane, Scripted
from toolkit.views.text import option_text

_ROUTES = {
    "labels.py": "Python pass that sets labels",
    "edits.md": "Edits to the source",
    "labels.csv": "Table of labels",
    "stream_pass.cc": "C++ pass",
    "labelled.air": "Labelled AIR graph",
    "report.html": "HTML report",
    "trace.json": "Trace for Perfetto",
}


def _routes(target: Target) -> dict[str, str]:
    """The first is chosen at the start, so it must work in the user's release."""
    if target.runs_python_passes:
        return _ROUTES
    python_pass = f"Python pass (ignored by {target.release})"
    return {"stream_pass.cc": _ROUTES["stream_pass.cc"]} | _ROUTES | {"labels.py": python_pass}


class ExportForm(Scripted):
    """It asks before it replaces a file, and the answer holds for that one file."""

    _esm = module("export.js")

    def offer(self, routes: dict[str, str], snippets: dict[str, str]) -> None:
        """`routes` are the kinds of file, by their usual name. What was said about an earlier state goes."""
        self.data = {"routes": list(routes.items()), "snippets": list(snippets.items())}

    def say(self, result: str, question: str | None = None) -> None:
        """`question` is the path that the user may now have replaced."""
        self.data = self.data | {"result": result, "question": question}

    def refuse(self, cause: str) -> None:
        self.say(f"Not written. {cause}")

    def write(self, path: str, replace: bool) -> None:
        raise NotImplementedError

    def on_write(self, path: str, replace: bool) -> None:
        path = path.strip()
        if not path:
            self.refuse("Type the name of a file.")
            return
        is_allowed = replace and path == self.data.get("question")
        try:
            if os.path.lexists(check_destination(path)) and not is_allowed:
                self.say(f"{path} exists.", question=path)
            else:
                self.write(path, is_allowed)
        except ToolkitError as error:
            self.refuse(str(error))


class ExportPane(ExportForm, Pane):
    SHAPE = "form"

    def refresh(self) -> None:
        plan = self.session.plan
        commands = option_text.build_commands(plan.schedule, plan.given)
        self.offer(_routes(target_of(plan.schedule)), {"Python": reproduction.shown(self.explorer.script), **commands})

    def write(self, path: str, replace: bool) -> None:
        def work() -> None:
            written = self.explorer.export(path, replace=replace)
            self.say(f"Wrote {written}." if isinstance(written, Path) else repr(written))

        self.say(f"Writing {path}…")
        self.in_background(work, self.refuse)
