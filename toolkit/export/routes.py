"""The four ways back into GE, chosen by a file's suffix."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolkit.analysis.optimize.baselines import Bench, ungrouped
from toolkit.analysis.optimize.labelling import as_option
from toolkit.errors import FormatError, PlanError
from toolkit.export import destination, sources
from toolkit.export.addresses import early_addresses
from toolkit.export.labelled import Labelled, labelled, switches
from toolkit.export.result import Export
from toolkit.files import write_atomically
from toolkit.formats import label_table, saving
from toolkit.formats.air_writer import why_not_compiler_input
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Ints, rows
from toolkit.graph.attributes import USER_LABEL
from toolkit.options import Options
from toolkit.pipeline import intake
from toolkit.pipeline.schedule import Schedule

_CHECK = "Build with DUMP_GE_GRAPH=2, load the Build dump, and check it: tk.compare(tk.recorded(dump), plan)."


def _compile_step(options: Options, *lines: str) -> str:
    command = [options.command()] if options.to_ge() else []
    return "\n".join([f"Compile the model as usual{', with:' if lines or command else '.'}", *lines, *command])


def _fusion_notes(schedule: Schedule) -> list[str]:
    if intake.is_assigned(schedule.input):
        return []
    return ["GE may still fuse this graph and add nodes to it. To plan those too, load its Build dump."]


def _label_notes(plan: Labelled) -> list[str]:
    if not plan.node_count:
        return [*plan.notes, "It sets no label: GE builds this plan from the options alone."]
    return [*plan.notes, *_fusion_notes(plan.schedule)]


def _python_pass(plan: Labelled, path: Path) -> Export:
    notes, (addresses, late) = _label_notes(plan), early_addresses(plan.schedule, plan.label)
    unreached = tuple(plan.schedule.names.of(late))
    if unreached:
        share = f"{len(late):,} of {plan.node_count:,} nodes ({len(late) / plan.node_count:.1%})"
        notes.append(
            f"{share}, such as {unreached[0]!r}, are made after the pass runs. GE may give them a neighbour's label "
            "or another stream. The C++ pass reaches them."
        )
    steps = (
        "Copy this file to the machine that compiles the model. It needs GE's Python package (CANN 9.0 or later).",
        _compile_step(plan.options, f'export ASCEND_GE_PY_PASS_PATH="$PWD"/{shlex.quote(path.name)}'),
        "Read the compiler's output: the pass prints each name that it did not find.",
        _CHECK,
    )
    export = Export(path, "a Python pass that sets stream labels", steps, tuple(notes), plan.node_count, unreached)
    write_atomically(path, sources.python_pass(addresses, export))
    return export


def _labelled_air(plan: Labelled, path: Path) -> Export:
    loaded, planned = plan.schedule.input, plan.schedule.graph
    notes = (*_label_notes(plan), "GE does not fuse nodes whose labels differ.")
    marked = loaded.with_graphs(loaded.graphs.with_attrs(0, {destination.AIR_MARK: True}))
    saving.save(marked.with_attrs({USER_LABEL: plan.label.take(planned.nodes_from(loaded.nodes.origin))}), path)
    command = plan.options.command().replace("  # and your --model, --framework and --output", "  # and your --output")
    model = shlex.quote(f"--model={path.name}")
    lines = [f"atc --framework=1 {model}{line[3:]}" if line[:4] == "atc " else line for line in command.split("\n")]
    steps = ("\n".join(["Compile it in place of the original model, adding --soc_version if needed:", *lines]), _CHECK)
    late = plan.schedule.names.of(rows(plan.label.present & (planned.nodes.origin == NONE)))
    return Export(path, "the input graph with stream labels", steps, notes, plan.node_count, tuple(late))


def _static_nodes(schedule: Schedule) -> Ints:
    graph = schedule.graph
    nodes = rows(~schedule.is_dynamic & (schedule.streams.of_node != NONE))
    is_dynamic, has_work = bool(graph.graphs.dynamic[0]), ~graph.nodes.type.equals(optypes.NET_OUTPUT)[nodes]
    if is_dynamic and (schedule.options.dynamic_multi_stream or not has_work.any()):
        raise PlanError(
            f"{graph.place}: a C++ stream pass can make GE lose events in the dynamic part of a model. "
            "Export a Python pass (.py), which sets labels."
        )
    if not len(nodes):
        raise PlanError(f"{graph.place}: no node of this plan has a stream, so there is nothing to export.")
    return nodes


def _stream_pass(schedule: Schedule, options: Options, path: Path) -> Export:
    nodes, is_dynamic = _static_nodes(schedule), bool(schedule.graph.graphs.dynamic[0])
    library, vendor = (
        shlex.quote(f"lib{path.stem}.so"),
        '"$ASCEND_HOME_PATH"/opp/vendors/ge_toolkit/custom_fusion_passes',
    )
    steps = (
        "Build it against CANN 8.5 or later:\n"
        f"g++ -std=c++17 -shared -fPIC -D_GLIBCXX_USE_CXX11_ABI=0 {shlex.quote(f'./{path.name}')} -o {library} "
        '-I"$ASCEND_HOME_PATH"/include -L"$ASCEND_HOME_PATH"/lib64 -lgraph -lregister',
        f"Install it. It then runs in every compilation of that CANN:\nmkdir -p {vendor}\ncp {library} {vendor}",
        _compile_step(options),
        "Read the compiler's output: the pass prints each name that it did not find.",
        _CHECK,
    )
    notes = ["Do not combine it with single-stream mode or with a :N multi-stream mode.", *_fusion_notes(schedule)]
    notes += ["It moves only the static parts. Leave ENABLE_DYNAMIC_SHAPE_MULTI_STREAM unset."] * is_dynamic
    export = Export(path, "a C++ stream pass", steps, tuple(notes), len(nodes))
    write_atomically(path, sources.stream_pass(schedule, nodes, export))
    return export


def _table(plan: Labelled, path: Path) -> Export:
    schedule = plan.schedule
    from_file = schedule.input.attr(USER_LABEL).take(schedule.input.nodes_from(schedule.graph.nodes.origin))
    text = label_table.to_text(as_option(schedule, plan.label, rows(plan.label.present | from_file.present)))
    try:
        write_atomically(path, text)
    except UnicodeError:
        raise FormatError(f"{path}: a node's name is not valid Unicode. Export a Python pass (.py).") from None
    options = "".join(f", {name}={value!r}" for name, value in plan.options.given.items())
    steps = (
        "Edit it if you like. An apostrophe at the start of a cell only keeps a spreadsheet from converting it.",
        f"Plan with it: tk.plan(graph, labels={str(path)!r}{options})",
        "GE does not read this table: export that plan as .py, .air or .cc.",
    )
    return Export(path, "a table of stream labels", steps, plan.notes, plan.node_count)


_LABEL_ROUTES = {".py": _python_pass, ".air": _labelled_air, ".csv": _table}


_IS_OWN = {
    ".py": destination.is_own_pass,
    ".air": destination.is_own_air,
    ".csv": destination.is_own_table,
    **dict.fromkeys((".cc", ".cpp", ".cxx"), destination.is_own_pass),
}


def check_export(schedule: Schedule, path: Path, replace: bool = False) -> None:
    """Raise what exporting this plan, or a regrouping of it, would raise for reasons that are known up front."""
    suffix, loaded = path.suffix.lower(), schedule.input
    if suffix not in _IS_OWN:
        raise FormatError(
            f"{path}: the suffix picks the route. Use .py for a Python pass that sets labels, .air for the labelled "
            "graph, .cc for a C++ stream pass, or .csv for a table."
        )
    destination.check_replaceable(path, schedule.input_files, _IS_OWN[suffix], replace)
    if suffix == ".air" and (cause := why_not_compiler_input(loaded)):
        raise PlanError(
            f"{loaded.place}: GE could not compile it as {path.name}, because {cause}. Export a Python pass (.py), or "
            "plan an .air file or the PreRunBegin dump taken with DUMP_GE_GRAPH=1."
        )
    if suffix not in _LABEL_ROUTES:
        _static_nodes(schedule)


def export(bench: Bench, schedule: Schedule, given: Mapping[str, Any], path: Path, replace: bool) -> Export:
    """Write the plan, but over none of its inputs."""
    check_export(schedule, path, replace)
    suffix = path.suffix.lower()
    if suffix not in _LABEL_ROUTES:
        return _stream_pass(schedule, switches(schedule, ungrouped(given, schedule)), path)
    return _LABEL_ROUTES[suffix](labelled(bench.planner, schedule, given), path)
