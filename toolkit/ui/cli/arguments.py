"""The commands, each with its own flags."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

from toolkit.options.support import FRONT_ENDS
from toolkit.ui.cli.exits import write_output
from toolkit.ui.cli.option_flags import add_option_flags, flag_of
from toolkit.ui.cli.shared_flags import add_costs, add_encoding, add_output, add_reading, add_which_plan
from toolkit.views.catalogue import COMPARISON_VIEWS, PLAN_VIEWS, PROFILE_VIEWS, RUN_VIEWS
from toolkit.views.catalogue.flow import FLOW_VIEWS

VIEWS = tuple(view.name for view in PLAN_VIEWS)
TIMES = {view.key: view.name for view in RUN_VIEWS}
OF_FLOWS = tuple(view.name for view in FLOW_VIEWS)
GEARS = "gears"
"""Not in the catalogue, as it takes a run for each gear."""
DIFFERENCES = tuple(view.name for view in COMPARISON_VIEWS)

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"

_AS_BUILT = "It takes the recorded plan if the file has one and no GE option is passed."
_EXAMPLES = """examples:
  ge-toolkit diagnose model.om --costs op_summary.csv
  ge-toolkit explain model.om Conv_12
  ge-toolkit plan Build.txt --recorded --view events
  ge-toolkit plan model.om --dynamic-multi-stream --labels 'tower_1/*=side' --view streams --csv
  ge-toolkit verify model.om
  ge-toolkit compare Build.txt --hcom-parallel --costs op_summary.csv
  ge-toolkit rank model.onnx --chip 310P --input-shape x=1,3,224,224
  ge-toolkit optimize Build.txt --costs op_summary.csv --max-streams 4 -o labels.py
  ge-toolkit profile PROF_000001 --view waits
  ge-toolkit report Build.txt -o report.html

FILE is a GE dump or a folder of them, an .om, .air or ONNX model, Graph JSON, or sample:NAME.
Exit status: 0 done, 1 verify has findings, 2 the input cannot be used, 3 ge-toolkit or the machine failed."""


def _new_command(
    commands: Commands, name: str, purpose: str, more: str = "", operands: str = "FILE"
) -> argparse.ArgumentParser:
    usage = f"ge-toolkit {name} {operands} [options]"
    return commands.add_parser(
        name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}. {more}", usage=usage
    )


def _graph_command(
    commands: Commands, name: str, purpose: str, more: str = "", operands: str = "FILE"
) -> argparse.ArgumentParser:
    command = _new_command(commands, name, purpose, more, operands)
    nargs = "?" if operands == "[FILE]" else None
    command.add_argument("file", nargs=nargs, metavar="FILE", help="a graph file, a dump folder, or sample:NAME")
    return command


def _add_planning(command: argparse.ArgumentParser, takes_costs: bool = True) -> None:
    if takes_costs:
        add_costs(command)
    add_reading(command)
    add_option_flags(command)


def _add_export(command: argparse.ArgumentParser, purpose: str) -> None:
    command.add_argument("-o", "--output", help=purpose)
    command.add_argument("--replace", action="store_true", help="let -o replace a file that is not an earlier export")


def _info(commands: Commands) -> None:
    purpose = "tell what a file says of itself, even if it will not load"
    command = _graph_command(commands, "info", purpose, "It prints no folder or user name.")
    add_output(command)
    add_reading(command)


def _diagnose(commands: Commands) -> None:
    command = _graph_command(commands, "diagnose", "say what is wrong with a model, and what to do", _AS_BUILT)
    for noun in ("stream", "event"):
        purpose = f"the {noun}s that you may use, if fewer than the chip has, as on a virtual NPU"
        command.add_argument(f"--{noun}-budget", type=int, metavar="N", help=purpose)
    command.add_argument("--quick", action="store_true", help="do not try the remedies, which can take long")
    add_which_plan(command)
    add_output(command)
    _add_planning(command)


def _plan(commands: Commands) -> None:
    more = "With any flag for costs, it simulates a step too."
    command = _graph_command(commands, "plan", "predict a graph's streams and events", more)
    command.add_argument("--recorded", action="store_true", help="read what GE did instead")
    command.add_argument(
        "--command",
        dest="front_end",
        choices=[*FRONT_ENDS, "all"],
        help="print only what builds this plan: shell lines for atc, or Python for torchair or tensorflow",
    )
    _add_export(command, "export the plan's stream labels: .py, .csv, .air or .cc")
    add_output(command, [*VIEWS, *TIMES, GEARS, *OF_FLOWS])
    _add_planning(command)


def _explain(commands: Commands) -> None:
    purpose = "say why a node is where it is, or why two do not overlap"
    command = _graph_command(commands, "explain", purpose, _AS_BUILT, "FILE NODE [OTHER]")
    command.add_argument("node", metavar="NODE", help="a node's name, or that of an operator that was fused into it")
    command.add_argument("other", nargs="?", metavar="OTHER", help="a second node")
    add_which_plan(command)
    add_output(command)
    _add_planning(command)


def _verify(commands: Commands) -> None:
    command = _graph_command(commands, "verify", "look for races, deadlocks and exceeded limits", _AS_BUILT)
    add_which_plan(command)
    add_output(command)
    _add_planning(command, takes_costs=False)


def _compare(commands: Commands) -> None:
    purpose = "show what options or another build change"
    command = _graph_command(commands, "compare", purpose, "The baseline is FILE as it was built.", "FILE [OTHER]")
    command.add_argument("other", nargs="?", metavar="OTHER", help="a second build; by default FILE with the options")
    add_output(command, DIFFERENCES)
    _add_planning(command)


def _stream_counts(text: str) -> list[int]:
    if not re.fullmatch(r"[0-9]{1,9}(,[0-9]{1,9})*", text.replace(" ", "")):
        raise argparse.ArgumentTypeError(f"{text!r} is no list of numbers. Write it as 2,4,8")
    return list(map(int, text.replace(" ", "").split(",")))


def _rank(commands: Commands) -> None:
    purpose = "rank GE's multi-stream modes by simulated time"
    command = _graph_command(commands, "rank", purpose, "The first row is the one to try.")
    command.add_argument(
        "--streams", type=_stream_counts, default=[2, 4, 8], metavar="2,4,8", help="the values of N in the :N modes"
    )
    add_output(command)
    _add_planning(command)


def _size(text: str) -> float:
    match = re.fullmatch(r"(inf|[0-9]+\.?[0-9]*) ?(?:([kmgt])(i?)b|b)?", text.strip().lower())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is no size. Write bytes, a size such as 512MiB or 2GB, or inf")
    number, prefix, is_binary = match.groups()
    return float(number) * float(1024 if is_binary else 1000) ** " kmgt".index(prefix or " ")


def _optimize(commands: Commands) -> None:
    command = _graph_command(commands, "optimize", "search for a faster grouping into streams")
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
    _add_export(command, "export the result: .py, .csv, .air, .cc, or .md for edits")
    add_output(command)
    _add_planning(command)


def _profile(commands: Commands) -> None:
    more = "It needs no graph, and so gives no what-if, bound or race check."
    command = _new_command(commands, "profile", "say where the time of a profiled run went", more, "PROFILE")
    files = "a CSV file, trace or database of msprof or torch_npu, their folder, or sample:NAME"
    command.add_argument("file", metavar="PROFILE", help=files)
    add_output(command, [view.name for view in PROFILE_VIEWS])
    command.add_argument("-o", "--output", metavar="OUT.html", help="write one HTML page, with the timeline")
    add_encoding(command)
    command.add_argument("--model", metavar="ID", help="keep one model, by its id or name")
    command.add_argument("--device", type=int, metavar="ID", help="keep one device; by default the first counts")


def _report(commands: Commands) -> None:
    command = _graph_command(commands, "report", "write one self-contained HTML page", _AS_BUILT)
    command.add_argument("-o", "--output", required=True, metavar="OUT.html")
    command.add_argument("--baseline", metavar="FILE", help="report the change from this build")
    add_which_plan(command)
    _add_planning(command)


def _lab(commands: Commands) -> None:
    more = "FILE may be a profile too. Flags after -- go to JupyterLab."
    _add_planning(_graph_command(commands, "lab", "open the explorer in JupyterLab", more, "[FILE]"))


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
    for add in (_info, _diagnose, _plan, _explain, _verify, _compare, _rank, _optimize, _profile, _report, _lab):
        add(commands)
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
