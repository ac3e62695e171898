"""The C++ pass, which moves the nodes of static models after GE has assigned logical streams."""

import re
import shlex
from pathlib import Path

from toolkit.analysis.optimize.baselines import ungrouped
from toolkit.errors import PlanError
from toolkit.export import recognition, sources, steps
from toolkit.export.choice import Choice
from toolkit.export.labelled import Given, Labelled, model_labels, with_labels
from toolkit.export.result import Export
from toolkit.graph import optypes
from toolkit.graph.arrays import NONE, Ints, filled, group_by, lookup, rows
from toolkit.pipeline.streams.custom import PassGraph, StreamPassContext
from toolkit.schedule.data import Schedule

_NEEDS_ESCAPE = re.compile(rb"[^A-Za-z0-9_/.:\-]")
_VENDOR = '"$ASCEND_HOME_PATH"/opp/vendors/ge_toolkit/custom_fusion_passes'


def _static_nodes(schedule: Schedule) -> Ints:
    return rows(~schedule.is_dynamic & (schedule.streams.of_node != NONE))


def check(schedule: Schedule, path: Path) -> None:
    graph, nodes = schedule.graph, _static_nodes(schedule)
    has_work = not graph.nodes.type.equals(optypes.NET_OUTPUT)[nodes].all()
    if graph.graphs.dynamic[0] and (schedule.options.dynamic_multi_stream or not has_work):
        raise PlanError(
            f"{graph.place}: a C++ stream pass, such as {path.name}, can make GE lose events in the dynamic part of a "
            "model. Export a Python pass (.py), which sets labels. To move only the known-shape subgraphs, plan with "
            "dynamic_multi_stream=False."
        )
    if not len(nodes):
        raise PlanError(f"{graph.place}: no node of this plan has a stream, so there is nothing to export.")


def _placed_nodes(plan: Labelled) -> Ints:
    return _static_nodes(plan.schedule) if plan.changes_the_model else filled(0)


def _without_modes(plan: Labelled) -> Labelled:
    """The planned streams already hold what a mode did, and GE runs its modes at the same stage as this pass."""
    return plan._replace(given=ungrouped(plan.given, plan.schedule)) if plan.changes_the_model else plan


def read_back(plan: Labelled) -> Given:
    schedule, nodes = plan.schedule, _placed_nodes(plan)
    given = with_labels(_without_modes(plan).given, schedule.input, model_labels(schedule.input))
    if not len(nodes):
        return given
    stream_of = dict(zip(schedule.names.of(nodes).tolist(), schedule.streams.of_node[nodes].tolist(), strict=True))

    def place(graph: PassGraph, context: StreamPassContext) -> None:
        names = [node.name for node in graph if node.name in stream_of and context.get_stream_id(node) != NONE]
        fresh = {stream: context.allocate_next_stream_id() for stream in sorted({stream_of[name] for name in names})}
        for name in names:
            context.set_stream_id(name, fresh[stream_of[name]])

    return {**given, "stream_passes": (place,)}


def _c_string(text: str) -> str:
    """Octal escapes end after three digits, whereas a hexadecimal one would swallow the letters after it."""
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"\\%03o" % match[0][0], text.encode(errors="surrogatepass"))
    return f'"{escaped.decode()}"'


def _shape_row(model: int, witness: recognition.Witness) -> str:
    original, stored = (f'"{list(shape)}"' for shape in (witness.shapes[0], witness.shapes[-1]))
    return f"    {{{model}, {int(witness.is_input)}, {_c_string(witness.name)}, {original}, {stored}}},"


def _tables(schedule: Schedule, nodes: Ints) -> tuple[list[str], list[str]]:
    loaded, graph = schedule.input, schedule.graph
    source, is_expected = loaded.nodes_from(graph.nodes.origin), recognition.expected(loaded)
    columns = (
        schedule.model[nodes].tolist(),
        schedule.streams.of_node[nodes].tolist(),
        lookup(is_expected, source[nodes], False).tolist(),
        map(_c_string, graph.nodes.name.take(nodes).decode()),
        map(_c_string, model_labels(loaded).take(source[nodes]).decode("")),
    )
    planned = [
        f"    {{{model}, {stream}, {int(lasts)}, {name}, {label}}},"
        for model, stream, lasts, name, label in zip(*columns, strict=True)
    ]
    witnesses, members = recognition.Witnesses(loaded, is_expected), group_by(schedule.model, len(graph.graphs.name))
    shapes = [
        _shape_row(model, witness)
        for model in dict.fromkeys(columns[0])
        for witness in witnesses.among(source[members.of(model)])
    ]
    return planned, shapes


def write(choice: Choice, path: Path) -> tuple[Export, str]:
    plan = _without_modes(choice.plan)
    nodes, library = _placed_nodes(plan), shlex.quote(f"lib{path.stem}.so")
    how = (
        "Build it against CANN 8.5 or later:\n"
        f"g++ -std=c++17 -shared -fPIC -D_GLIBCXX_USE_CXX11_ABI=0 {shlex.quote(f'./{path.name}')} -o {library} "
        '-I"$ASCEND_HOME_PATH"/include -L"$ASCEND_HOME_PATH"/lib64 -lgraph -lregister',
        "Install it. GE then calls it in every compilation with that CANN, and it leaves other models alone:\n"
        f"mkdir -p {_VENDOR}\ncp {library} {_VENDOR}",
        steps.CLEAR_CACHE,
        steps.compile_step(plan.options),
        steps.READ_OUTPUT,
        steps.CHECK,
        f"To remove the pass, clear the compile cache and compile again after:\nrm {_VENDOR}/{library}",
    )
    notes = []
    if len(nodes):
        notes.append("Do not combine it with single-stream mode or with a :N multi-stream mode.")
    if plan.schedule.graph.graphs.dynamic[0]:
        notes.append("It moves only known-shape subgraphs, and nothing if ENABLE_DYNAMIC_SHAPE_MULTI_STREAM is 1.")
    export = choice.export(path, "a C++ stream pass", how, notes, len(nodes))
    planned, shapes = _tables(plan.schedule, nodes)
    comment = export.as_comment("//")
    return export, sources.filled_in(
        "stream_pass.cc.in", comment, nodes=planned, shapes=shapes, types=sources.type_list()
    )
