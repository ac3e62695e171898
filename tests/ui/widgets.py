"""The explorer as its page sees it, without a browser."""

import toolkit as tk


def explore(sample, **options):
    return tk.explore(tk.samples.load(sample), **options)


def part(explorer, kind):
    waiting = [explorer]
    while type(waiting[-1]).__name__ != kind:
        waiting.extend(getattr(waiting.pop(), "children", ()))
    return waiting[-1]


def press(explorer, kind, action, *values):
    """Send what the page sends."""
    part(explorer, kind)._handle_custom_msg({"action": action, "values": values}, [])


def tiles(explorer):
    headline = part(explorer, "Headline")
    return {tile["key"]: (tile["value"], tile["change"]) for tile in headline.data["figures"] + headline.checks}


def hint(explorer, option):
    rows = part(explorer, "OptionPanel").children
    return next(row.children[1].value for row in rows if explorer.controls[option] in getattr(row, "children", ()))


def remarks(explorer):
    """Return the text between the tabs and the view."""
    data = part(explorer, "Tabs").data
    return " ".join([*data["notices"], *data["changes"]])


def run_code(code, **variables):
    exec(code, variables)
    return variables
