"""The commands whose result is seen in a browser: report and lab."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from toolkit.errors import OptionError
from toolkit.files import as_path
from toolkit.formats.profile.recognizing import is_profile
from toolkit.ui.cli import inputs, keywords
from toolkit.ui.cli.exits import DONE, FAILED
from toolkit.ui.cli.printing import print_text


def report(arguments: Namespace) -> int:
    from toolkit.api import comparing
    from toolkit.ui.report.page import report as write_report

    output = inputs.checked_output(arguments, keywords.label_tables(arguments))
    costs = inputs.costs(arguments)
    chosen = inputs.chosen_plan(arguments, arguments.file)
    if arguments.baseline is None:
        written = write_report(chosen, output, *costs)
    else:
        baseline = inputs.one_model(inputs.as_built(arguments, arguments.baseline))
        written = write_report(comparing.compare(baseline, inputs.one_model(chosen), *costs), output)
    print_text(written)
    return DONE


def lab(arguments: Namespace) -> int:
    from toolkit.ui.lab import Call, explorer_notebook, open_lab

    def opening(function: str, path: Path, reading: dict[str, Any]) -> Call:
        if not os.path.exists(path):  # noqa: PTH110 (pathlib raises on a name that is too long)
            raise OptionError(f"{path}: no such file or folder.")
        return Call(function, [str(path.resolve())], reading)

    subject = None
    if arguments.file is not None:
        path = inputs.graph_path(arguments.file)
        if is_profile(path, arguments.encoding or None):
            subject = opening("load_profile", path, {"encoding": arguments.encoding} if arguments.encoding else {})
        else:
            subject = opening("load", path, keywords.reading(arguments))
    inputs.costs(arguments)  # a fault is clearer here than in a notebook
    settings = keywords.costs(arguments) | keywords.options(arguments)
    if arguments.costs is not None:
        settings["costs"] = opening("load_profile", as_path(arguments.costs), keywords.profile_reading(arguments))
    if device := keywords.device(arguments):
        settings["device"] = Call("Device", [], device)
    server_status = open_lab(explorer_notebook(subject, settings), arguments.passed_on)
    return FAILED if server_status else DONE
