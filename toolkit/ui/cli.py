"""The command line's arguments. Nothing heavy is imported until a command runs."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolkit.errors import ToolkitError
from toolkit.options import DECLARATIONS, values

VIEWS = (
    "nodes",
    "frames",
    "partitions",
    "streams",
    "events",
    "activations",
    "profiling_points",
    "tasks",
    "notes",
    "settings",
)
DIFFERENCES = ("moved", "events", "frames", "engines", "points", "options", "labels", "unmatched")
FOUND_FAULTS, BAD_INPUT = 1, 2

_EXAMPLES = """examples:
  ge-toolkit plan Build.txt --recorded --view events
  ge-toolkit plan model.om --dynamic-multi-stream --labels 'tower_1/*=side' --view streams --csv
  ge-toolkit verify model.om
  ge-toolkit compare Build.txt --hcom-parallel --costs op_summary.csv
  ge-toolkit optimize Build.txt --costs op_summary.csv --max-streams 4 -o labels.py
  ge-toolkit report Build.txt -o report.html

FILE is a GE dump or a folder of them, an .om, .air or ONNX model, Graph JSON, or sample:NAME.
Exit status: 0 done, 1 verify found something, 2 the input cannot be used."""
_METAVARS = {
    values.Labels: "PATTERN=LABEL|TABLE.csv",
    values.Placements: "PATTERN=ENGINE",
    values.SlotCounts: "ENGINE:N,...",
    values.EngineList: "ENGINE,...",
    values.Number: "N",
    values.FilePath: "CSV",
    values.StreamMode: "MODE",
}


def _add_options(command: argparse.ArgumentParser) -> None:
    """Add a flag for each field of `Options`. One that is left out keeps the file's value or GE's default."""
    groups: dict[str, Any] = {}
    for name, found in DECLARATIONS.items():
        if isinstance(found.kind, values.Passes):
            continue
        if found.group not in groups:
            groups[found.group] = command.add_argument_group(f"GE options: {found.group.lower()}")
        style: dict[str, Any] = {"metavar": _METAVARS.get(type(found.kind), "NAME")}
        if isinstance(found.kind, values.Flag):
            style = {"action": argparse.BooleanOptionalAction}
        elif isinstance(found.kind, values.Choice):
            style = {"metavar": "|".join(filter(None, found.kind.spellings))}
        elif isinstance(found.kind, (values.Labels, values.Placements)):
            style["action"] = "append"
        spelling = f" ({found.key or found.env})" if found.key or found.env else ""
        flag = f"--{name.replace('_', '-')}"
        groups[found.group].add_argument(flag, default=argparse.SUPPRESS, help=found.help + spelling, **style)


def _add_reading(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("reading")
    group.add_argument("--encoding", help="of text files that are not UTF-8, such as gbk")
    group.add_argument("--graph", help="which graph of a dump folder")
    group.add_argument("--stage", help="which stage of a dump folder")
    group.add_argument("--input-shape", action="append", metavar="NAME=1,3,224,224", help="fix an ONNX input's shape")


def _add_output(command: argparse.ArgumentParser, views: Sequence[str] = ()) -> None:
    if views:
        command.add_argument("--view", choices=views, metavar="VIEW", help=f"print one table: {', '.join(views)}")
    formats = command.add_mutually_exclusive_group()
    formats.add_argument("--json", action="store_true", help="print JSON")
    formats.add_argument(
        "--csv", action="store_true", help=f"print CSV; by default of {views[0]}" if views else "print CSV"
    )


def _add_which_plan(command: argparse.ArgumentParser) -> None:
    which = command.add_mutually_exclusive_group()
    which.add_argument("--recorded", action="store_true", help="what GE did, as the file records it")
    which.add_argument("--predicted", action="store_true", help="what GE would do, even if the file records a plan")


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="ge-toolkit",
        description="Show, check and improve the streams and events that GE gives a graph, without an NPU.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    root.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, purpose: str, more: str = "", **file: Any) -> argparse.ArgumentParser:
        usage = f"ge-toolkit {name} {'[FILE]' if file else 'FILE'} [options]"
        command = commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper() + purpose[1:]}. {more}", usage=usage
        )
        command.add_argument("file", metavar="FILE", help="a graph file, a dump folder, or sample:NAME", **file)
        return command

    as_built = "It takes the recorded plan if the file has one and no GE option is passed."
    plan = add("plan", "predict a graph's streams and events")
    plan.add_argument("--recorded", action="store_true", help="read what GE did instead")
    _add_output(plan, VIEWS)
    verify = add("verify", "look for races, deadlocks and exceeded limits", as_built)
    _add_which_plan(verify)
    _add_output(verify)
    compare = add("compare", "show what options or another build change", "The baseline is FILE as it was built.")
    compare.add_argument("other", nargs="?", metavar="OTHER", help="a second build; else FILE with the options")
    _add_output(compare, DIFFERENCES)
    optimize = add("optimize", "search for a faster grouping into streams")
    optimize.add_argument("--max-streams", type=int, default=4, metavar="N", help="per model; default 4")
    optimize.add_argument("--seconds", type=float, default=2, help="how long to search; default 2")
    optimize.add_argument("--trials", type=int, metavar="N", help="search this many trials instead, repeatably")
    optimize.add_argument("--seed", type=int, default=0)
    optimize.add_argument("-o", "--output", type=Path, help="export the result: .py, .csv, .air or .cc")
    _add_output(optimize)
    report = add("report", "write one self-contained HTML page", as_built)
    report.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.html")
    report.add_argument("--baseline", metavar="FILE", help="report the change from this build")
    _add_which_plan(report)
    lab = add("lab", "open the explorer in JupyterLab", "Flags after -- go to JupyterLab.", nargs="?")
    for command in (plan, compare, optimize, report, lab):
        command.add_argument("--costs", type=Path, metavar="PROFILE", help="an op_summary CSV or a profile folder")
    for command in commands.choices.values():
        _add_reading(command)
        _add_options(command)
    return root


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"ge-toolkit {version('ge-toolkit')}")
        parser.exit()


def _with_dashes(word: str) -> str:
    """Accept ``--hcom_parallel``, as atc and Python spell it, for ``--hcom-parallel``."""
    flag, equals, value = word.partition("=")
    return (
        flag.replace("_", "-") + equals + value
        if flag.removeprefix("--") in DECLARATIONS and word[:2] == "--"
        else word
    )


def main(argv: Sequence[str] | None = None) -> int:
    words, passed_on = list(sys.argv[1:] if argv is None else argv), []
    if words[:1] == ["lab"] and "--" in words:
        words, passed_on = words[: words.index("--")], words[words.index("--") + 1 :]
    arguments = parser().parse_args(list(map(_with_dashes, words)), argparse.Namespace(passed_on=passed_on))
    try:
        from toolkit.ui import commands

        status: int = getattr(commands, arguments.command)(arguments)
        sys.stdout.flush()
    except ToolkitError as error:
        print(f"ge-toolkit: {error}", file=sys.stderr)
        return BAD_INPUT
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + 13
    except KeyboardInterrupt:
        return 128 + 2
    return status
