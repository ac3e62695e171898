"""The command ``info``: what a file says of itself."""

from argparse import Namespace

from toolkit.api import loading
from toolkit.ui.cli import inputs, keywords
from toolkit.ui.cli.exits import DONE
from toolkit.ui.cli.printing import print_json, print_table, print_text
from toolkit.views.tables.info_table import as_table
from toolkit.views.text.info_text import info_lines


def info(arguments: Namespace) -> int:
    """A file that will not load is no failure of this command, as long as it can tell something of it."""
    facts = loading.info(inputs.graph_path(arguments.file), **keywords.reading(arguments))
    if arguments.json:
        print_json(facts)
    elif arguments.csv:
        print_table(as_table(facts), arguments)
    else:
        print_text(*info_lines(facts))
    return DONE
