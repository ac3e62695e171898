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
from toolkit.graph.arrays import NONE, rows
from toolkit.graph.attributes import USER_LABEL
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
    graph = schedule.input.with_attrs({USER_LABEL: plan.input_label})
    content = air_writer.to_air(graph.with_graphs(graph.graphs.with_attrs(0, {AIR_MARK: True})), path)
    return choice.export(path, "the input graph with stream labels", how, notes, plan.node_count, late), content
