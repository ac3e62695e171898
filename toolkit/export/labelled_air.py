"""The input graph with labels, as an AIR file."""

from pathlib import Path

from toolkit.analysis.optimize.labelling import is_conversion
from toolkit.errors import PlanError
from toolkit.export import steps
from toolkit.export.choice import Choice
from toolkit.export.destination import AIR_MARK
from toolkit.export.labelled import Given, Labelled, with_labels
from toolkit.export.result import Export
from toolkit.formats.ge import air_writer
from toolkit.formats.ge.schema import ge
from toolkit.graph.arrays import NONE, rows
from toolkit.graph.attributes import LINK_ORDER, USER_LABEL
from toolkit.graph.data import GraphData
from toolkit.graph.edges import CONTROL, Edges
from toolkit.options.support import ATC
from toolkit.schedule.availability import target_of
from toolkit.schedule.data import Schedule


def check(schedule: Schedule, path: Path) -> None:
    loaded = schedule.input
    if cause := air_writer.why_not_compiler_input(loaded):
        raise PlanError(
            f"{loaded.place}: GE could not compile it as {path.name}, because {cause}. Export a pass "
            f"({target_of(schedule).pass_suffix}), or plan an .air file or the PreRunBegin dump taken with "
            "DUMP_GE_GRAPH=1."
        )
    air_writer.check_external_weights(loaded, path)


def read_back(plan: Labelled) -> Given:
    return with_labels(plan.given, plan.schedule.input, plan.input_label)


def _with_control_edges(content: bytes, loaded: GraphData, edges: Edges) -> bytes:
    """In AIR, a control edge is an input from port -1."""
    if not len(edges.src):
        return content
    model = ge.ModelDef.FromString(content)
    graph_names = [model.graph[0].name, *loaded.graphs.name[1:]]
    ops = {(graph.name, op.name): op for graph in model.graph for op in graph.op}
    for src, dst in zip(edges.src.tolist(), edges.dst.tolist(), strict=True):
        op = ops[graph_names[loaded.nodes.graph[dst]], loaded.nodes.name[dst]]
        entry = f"{loaded.nodes.name[src]}:{CONTROL}"
        if entry not in op.input:
            op.input.append(entry)
            if LINK_ORDER in op.attr:  # it must have a place for each input
                op.attr[LINK_ORDER].list.i.append(int(loaded.edges.is_control[loaded.outgoing.edges_of(src)].sum()))
    return bytes(model.SerializeToString(deterministic=True))


def write(choice: Choice, path: Path) -> tuple[Export, bytes]:
    plan, schedule = choice.plan, choice.plan.schedule
    start = ["atc", "--framework=1", f"--model={path.name}"]
    command = steps.build_options(plan).commands(ATC).atc(start, missing="--output")
    how = (f"Compile it in place of the original model:\n{command}", steps.CHECK)
    risk = "GE's older fusions drop labels, which is not simulated."
    if schedule.preparation is None:
        risk = "GE does not fuse nodes whose labels differ, and its older fusions drop labels. Neither is simulated."
    notes = (*plan.notes, f"{risk} A pass ({target_of(schedule).pass_suffix}) acts after those fusions.")
    is_late = (schedule.graph.nodes.origin == NONE) & ~is_conversion(schedule)
    late = schedule.names.of(rows(plan.label.present & is_late)).tolist()
    graph = plan.limited.with_attrs({USER_LABEL: plan.input_label})
    content = air_writer.to_air(graph.with_graphs(graph.graphs.with_attrs(0, {AIR_MARK: True})), path)
    content = _with_control_edges(content, schedule.input, plan.control_edges)
    return choice.export(path, f"the input graph with {plan.cargo}", how, notes, plan.node_count, late), content
