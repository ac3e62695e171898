"""The commands and their flags."""

import argparse
import re
from collections.abc import Sequence
from typing import Any

from toolkit.options.support import FRONT_ENDS
from toolkit.ui.cli.exits import write_output
from toolkit.ui.cli.option_flags import add_option_flags, flag_of
from toolkit.views.catalogue import COMPARISON_VIEWS, PLAN_VIEWS, RUN_VIEWS
from toolkit.views.catalogue.flow import FLOW_VIEWS

VIEWS = tuple(view.name for view in PLAN_VIEWS)
TIMES = {view.key: view.name for view in RUN_VIEWS}
OF_FLOWS = tuple(view.name for view in FLOW_VIEWS)
GEARS = "gears"
"""Not in the catalogue, as it takes a run for each gear."""
DIFFERENCES = tuple(view.name for view in COMPARISON_VIEWS)
# Written out, as importing `Device` would import numpy.
DEVICE_FIELDS = {
    "cube": (int, "the device's cube cores"),
    "vector": (int, "the device's vector cores"),
    "aicpu": (int, "how many AI CPU operators can run at once"),
    "link": (int, "how many HCCL operators can run at once"),
    "sync_us": (float, "the delay of an event between two streams"),
    "launch_us": (float, "what the host takes to launch one operator of an unknown-shape subgraph"),
    "call_us": (float, "what it takes to run a model once, beyond its tasks"),
}
GEAR_FLAGS = {
    "gears": "1,160;4,320",
    "dynamic_batch_size": "1,2,4",
    "dynamic_image_size": "320,320;640,480",
    "dynamic_dims": "1,160;4,320",
}

_EXAMPLES = """examples:
  ge-toolkit diagnose model.om --costs op_summary.csv
  ge-toolkit explain model.om Conv_12
  ge-toolkit plan Build.txt --recorded --view events
  ge-toolkit plan model.om --dynamic-multi-stream --labels 'tower_1/*=side' --view streams --csv
  ge-toolkit verify model.om
  ge-toolkit compare Build.txt --hcom-parallel --costs op_summary.csv
  ge-toolkit rank model.onnx --chip 310P --input-shape x=1,3,224,224
  ge-toolkit optimize Build.txt --costs op_summary.csv --max-streams 4 -o labels.py
  ge-toolkit report Build.txt -o report.html

FILE is a GE dump or a folder of them, an .om, .air or ONNX model, Graph JSON, or sample:NAME.
Exit status: 0 done, 1 verify has findings, 2 the input cannot be used, 3 ge-toolkit or the machine failed."""


def _add_reading(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("reading")
    group.add_argument("--encoding", help="the encoding of text files that are not UTF-8, such as gbk")
    group.add_argument("--graph", help="the graph to load from a dump folder, or the sub-model of a flow model")
    group.add_argument("--stage", help="the stage to load from a dump folder")
    group.add_argument(
        "--input-shape",
        action="append",
        metavar="NAME=1,3,224,224",
        help="set an input's shape, or a symbolic size, for ONNX or torchair; atc's \"x:1,3;y:1~8\" works too",
    )
    group.add_argument("--deploy", metavar="FILE", help="the deploy file of a data-flow graph")
    for name, example in GEAR_FLAGS.items():
        group.add_argument(flag_of(name), metavar=example, help="build a known-shape subgraph for each gear")


def _add_costs(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("costs", "KEY is a node name, a glob or an operator type.")
    group.add_argument("--costs", metavar="PROFILE", help="an op_summary CSV or a profile folder")
    group.add_argument("--steps", metavar="2,4-6", help="the profile's steps to use; by default all but a warm-up")
    group.add_argument("--profile-model", metavar="ID", help="the profile's model; by default the one that fits")
    group.add_argument("--overrides", action="append", metavar="KEY=US", help="set a cost in microseconds")
    group.add_argument("--scale", action="append", metavar="KEY=FACTOR", help="multiply a cost")
    group.add_argument("--gear", metavar="1,128", help="the gear that runs, by its values")
    group.add_argument(
        "--at-shape",
        action="append",
        metavar="NAME=1,3,224,224",
        help="estimate a dynamic plan's costs at this input shape",
    )
    for name, (kind, purpose) in DEVICE_FIELDS.items():
        group.add_argument(flag_of(name), type=kind, metavar="N" if kind is int else "US", help=purpose)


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


def _size(text: str) -> float:
    match = re.fullmatch(r"(inf|[0-9]+\.?[0-9]*) ?(?:([kmgt])(i?)b|b)?", text.strip().lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is no size. Write bytes, a size such as 512MiB or 2GB, or inf")
    number, prefix, is_binary = match.groups()
    return float(number) * float(1024 if is_binary else 1000) ** " kmgt".index(prefix or " ")


def _add_search(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--by",
        choices=("operator", "module"),
        default="operator",
        help="label single operators, for a pass (the default), or find a few edits to the model's source",
    )
    command.add_argument("--max-scopes", type=int, metavar="N", help="with --by module, the most scopes; default 5")
    command.add_argument(
        "--max-streams",
        type=int,
        metavar="N",
        help="the limit for each model; by default 4, or as many as the graph needs",
    )
    command.add_argument(
        "--max-memory",
        type=_size,
        metavar="SIZE",
        help="the largest feature map, such as 512MiB. By default 1%% of time may go to save 10%% of memory; "
        "inf turns that off",
    )
    command.add_argument("--seconds", type=float, help="how long to search; default 2, and no limit by module")
    command.add_argument(
        "--trials", type=int, metavar="N", help="search for this many trials; the result can be repeated"
    )
    command.add_argument("--seed", type=int, default=0, help="the seed of the search's random numbers")
    command.add_argument("-o", "--output", help="export the result: .py, .csv, .air, .cc, or .md for edits")
    command.add_argument("--replace", action="store_true", help="let -o replace a file that is not an earlier export")


def _add_diagnosis(command: argparse.ArgumentParser) -> None:
    for noun in ("stream", "event"):
        purpose = f"the {noun}s that you may use, if fewer than the chip has, as on a virtual NPU"
        command.add_argument(f"--{noun}-budget", type=int, metavar="N", help=purpose)
    command.add_argument("--quick", action="store_true", help="try no remedy, which on a large graph takes long")


def _stream_counts(text: str) -> list[int]:
    if not re.fullmatch(r"[0-9]{1,9}(,[0-9]{1,9})*", text.replace(" ", "")):
        raise argparse.ArgumentTypeError(f"{text!r} is no list of numbers. Write it as 2,4,8")
    return list(map(int, text.replace(" ", "").split(",")))


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="ge-toolkit",
        description="Show, check and improve the streams and events that GE gives a graph, without an NPU.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    root.add_argument("--version", action=_Version, nargs=0, help="print the version")
    root.set_defaults(recorded=False, predicted=False, baseline=None)
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, purpose: str, more: str = "", **file: Any) -> argparse.ArgumentParser:
        usage = f"ge-toolkit {name} {'[FILE]' if file else 'FILE'} [options]"
        command = commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper() + purpose[1:]}. {more}", usage=usage
        )
        command.add_argument("file", metavar="FILE", help="a graph file, a dump folder, or sample:NAME", **file)
        return command

    as_built = "It takes the recorded plan if the file has one and no GE option is passed."
    plan = add("plan", "predict a graph's streams and events", "With any flag for costs, it simulates a step too.")
    plan.add_argument("--recorded", action="store_true", help="read what GE did instead")
    plan.add_argument(
        "--command",
        dest="front_end",
        choices=[*FRONT_ENDS, "all"],
        help="print only what builds this plan: shell lines for atc, or Python for torchair or tensorflow",
    )
    _add_output(plan, [*VIEWS, *TIMES, GEARS, *OF_FLOWS])
    verify = add("verify", "look for races, deadlocks and exceeded limits", as_built)
    _add_which_plan(verify)
    _add_output(verify)
    diagnose = add("diagnose", "say what is wrong with a model, worst first, and what to do", as_built)
    _add_diagnosis(diagnose)
    _add_which_plan(diagnose)
    _add_output(diagnose)
    explain = add("explain", "say why a node is where it is, or why two do not overlap", as_built)
    explain.usage = "ge-toolkit explain FILE NODE [OTHER] [options]"
    explain.add_argument("node", metavar="NODE", help="a node's name, or that of an operator that was fused into it")
    explain.add_argument("other", nargs="?", metavar="OTHER", help="a second node")
    _add_which_plan(explain)
    _add_output(explain)
    compare = add("compare", "show what options or another build change", "The baseline is FILE as it was built.")
    compare.add_argument("other", nargs="?", metavar="OTHER", help="a second build; by default FILE with the options")
    _add_output(compare, DIFFERENCES)
    rank = add("rank", "rank GE's multi-stream modes by simulated time", "The first row is the one to try.")
    rank.add_argument(
        "--streams", type=_stream_counts, default=[2, 4, 8], metavar="2,4,8", help="the values of N in the :N modes"
    )
    _add_output(rank)
    optimize = add("optimize", "search for a faster grouping into streams")
    _add_search(optimize)
    _add_output(optimize)
    report = add("report", "write one self-contained HTML page", as_built)
    report.add_argument("-o", "--output", required=True, metavar="OUT.html")
    report.add_argument("--baseline", metavar="FILE", help="report the change from this build")
    _add_which_plan(report)
    lab = add("lab", "open the explorer in JupyterLab", "Flags after -- go to JupyterLab.", nargs="?")
    for command in (plan, diagnose, explain, compare, rank, optimize, report, lab):
        _add_costs(command)
    for command in commands.choices.values():
        _add_reading(command)
        add_option_flags(command)
    info = add("info", "tell what a file says of itself, even if it will not load", "It prints no folder or user name.")
    _add_output(info)
    _add_reading(info)
    return root


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        write_output(f"ge-toolkit {version('ge-toolkit')}\n")
        parser.exit()


def _with_dashes(word: str) -> str:
    """Accept ``--hcom_parallel``, as atc and Python spell it, for ``--hcom-parallel``."""
    return re.sub(r"^--[\w-]+(?==|$)", lambda flag: flag_of(flag[0]), word)


def parse(words: Sequence[str]) -> argparse.Namespace:
    """`passed_on` holds the words after ``lab ... --``."""
    end = words.index("--") if "--" in words else len(words)
    flags = [_with_dashes(word) for word in words[:end]]
    if flags[:1] == ["lab"]:
        return parser().parse_args(flags, argparse.Namespace(passed_on=list(words[end + 1 :])))
    return parser().parse_args([*flags, *words[end:]])
