"""The command that shows a profile alone."""

from argparse import Namespace
from typing import Any

from toolkit.api import samples
from toolkit.api.loading import load_profile
from toolkit.api.profile import Profile
from toolkit.errors import OptionError, ProfileError
from toolkit.progress import announce
from toolkit.ui.cli.exits import DONE
from toolkit.ui.cli.printing import print_json, print_table, print_text, records
from toolkit.views.catalogue import PROFILE_VIEWS
from toolkit.views.profile.summary import caveats

_SAMPLE = "sample:"


def _opened(arguments: Namespace) -> Profile:
    path = arguments.file
    if path.startswith(_SAMPLE):
        path = samples.path(path.removeprefix(_SAMPLE), "profile").parent
    return load_profile(path, encoding=arguments.encoding or None, model=arguments.model, device=arguments.device)


def _facts(opened: Profile) -> dict[str, Any]:
    """A table that the profile cannot give is null. The caveats say why."""
    facts: dict[str, Any] = {"chip": opened.chip, "caveats": caveats(opened.data)}
    for view in PROFILE_VIEWS:
        if view.in_report:
            try:
                facts[view.name] = records(getattr(opened, view.name))
            except ProfileError:
                facts[view.name] = None
    return facts


def profile(arguments: Namespace) -> int:
    if arguments.output is not None and (arguments.view or arguments.csv or arguments.json):
        raise OptionError("-o writes an HTML report, so it cannot be combined with --view, --csv or --json.")
    opened = _opened(arguments)
    if arguments.output is not None:
        from toolkit.ui.report.page import report  # the other outputs start sooner without it

        print_text(report(opened, arguments.output))
    elif arguments.view or arguments.csv:
        print_table(getattr(opened, arguments.view or PROFILE_VIEWS[0].name), arguments)
        for note in opened.data.notes:
            announce(note)
    elif arguments.json:
        print_json(_facts(opened))
    else:
        print_text(opened.summary(), "For a table, pass --view. For a page with the timeline, pass -o report.html.")
    return DONE
