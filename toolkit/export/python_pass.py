"""The Python pass, which runs after GE's graph fusion and conversions, and before its UB fusion."""

import re
from pathlib import Path
from typing import Any

from toolkit.analysis.optimize.labelling import CONVERSION_PREFIX, is_conversion, label_leaders, made_late, within_reach
from toolkit.export import recognition, sources, steps
from toolkit.export.choice import Choice
from toolkit.export.labelled import Given, Labelled, model_labels, with_labels
from toolkit.export.result import Export
from toolkit.graph import optypes
from toolkit.graph.arrays import Objects, arange, ints, rows
from toolkit.graph.attributes import CORE_LIMITS, ORIGINAL_NAMES
from toolkit.graph.column import Column, objects
from toolkit.graph.data import GraphData
from toolkit.pipeline.intake import frame_bodies
from toolkit.schedule.availability import target_of
from toolkit.words import counted

_CONVERSION = re.compile(rf"{CONVERSION_PREFIX}[A-Za-z0-9]+_\d+")


def _as_the_pass_has_it(plan: Labelled) -> Labelled:
    """The pass cannot name a conversion that is not in the file, so it gives that its reader's label."""
    return plan._replace(label=plan.label.take(plan.schedule.derived(label_leaders)))


def _labels_after_the_pass(plan: Labelled) -> Column:
    """Per loaded node. GE's Python API cannot remove an attribute, so the pass only sets labels."""
    loaded, label = plan.schedule.input, plan.input_label
    reached = rows(label.present & ~made_late(loaded))
    return model_labels(loaded).assigned(reached, label.take(reached))


def _new_limits(plan: Labelled) -> dict[int, tuple[str, ...]]:
    """By loaded node, the core limits that the pass sets, as the text that GE wants. It cannot remove any."""
    limited = plan.limited
    nodes = rows(plan.with_new_limits & limited.has(*CORE_LIMITS) & ~made_late(plan.schedule.input))
    return dict(
        zip(
            nodes.tolist(),
            zip(*(limited.attr(name).take(nodes).decode() for name in CORE_LIMITS), strict=True),
            strict=True,
        )
    )


def read_back(plan: Labelled) -> Given:
    given = with_labels(plan.given, plan.schedule.input, _labels_after_the_pass(_as_the_pass_has_it(plan)))
    if plan.given.get("core_limits"):
        limits = _new_limits(plan)
        names = plan.schedule.input_names.of(ints(list(limits))).tolist()
        # A name that is also an operator type would stand for that type, unless it is written as a glob.
        types = set(plan.schedule.input.nodes.type.values)
        patterns = (f"[{name[0]}]{name[1:]}" if name in types else name for name in names)
        given["core_limits"] = {
            pattern: tuple(map(int, pair)) for pattern, pair in zip(patterns, limits.values(), strict=True)
        }
    return given


def _graph_names(loaded: GraphData) -> Objects:
    """Per graph, where its nodes are before dynamic-shape partitioning. GE renames the root, which is "" here."""
    names = ["", *loaded.graphs.name[1:]]
    for row in rows(frame_bodies(loaded)).tolist():
        names[row] = names[loaded.outer_graph[row]]
    return objects(names)


def _names(name: str, originals: list[str]) -> tuple[str, ...]:
    """GE names a fused kernel by joining the names of its operators. Conversions have no original names."""
    return tuple(dict.fromkeys([name, *filter(None, originals), *_CONVERSION.findall(name)]))


def tables(plan: Labelled) -> tuple[list[tuple[Any, ...]], list[recognition.Witness]]:
    """List the unlabelled operators too: the pass knows its model by them, and must not take them for new ones."""
    if not plan.node_count and not plan.changes_more_than_labels:
        return [], []
    loaded, label = plan.schedule.input, plan.input_label
    is_expected = recognition.expected(plan.schedule)
    is_left_out = made_late(loaded) & loaded.nodes.type.isin(
        recognition.LEFT_TO_GE | {optypes.CALL, optypes.NET_OUTPUT}
    )
    nodes = rows(~loaded.is_input & (label.present | ~is_left_out))
    columns = (
        label.take(nodes).decode(),
        model_labels(loaded).take(nodes).decode(),
        _graph_names(loaded)[loaded.nodes.graph[nodes]],
        is_expected[nodes].tolist(),
        map(_names, loaded.nodes.name.take(nodes).decode(), loaded.attr(ORIGINAL_NAMES).take(nodes).decode(())),
    )
    witnesses = recognition.Witnesses(loaded, is_expected).among(arange(len(loaded)))
    return list(zip(*columns, strict=True)), witnesses


def limits(plan: Labelled, unreached: list[str]) -> list[str]:
    notes = []
    if unreached:
        notes.append(
            f"GE makes {len(unreached):,} of the {plan.node_count:,} labelled nodes "
            f"({len(unreached) / plan.node_count:.1%}), such as {unreached[0]!r}, after the pass runs. The time "
            "counts them as unlabelled. In a static model, the C++ pass reaches them."
        )
    loaded = plan.schedule.input
    kept = rows(model_labels(loaded).present & ~plan.input_label.present)
    if len(kept):
        notes.append(
            f"The plan removes the label of {counted(len(kept), 'node')}, such as {loaded.nodes.name[kept[0]]!r}, "
            "which a pass cannot do. The time counts them as labelled. Remove those labels in the model's own code."
        )
    unlimited = rows(plan.with_new_limits & ~plan.limited.has(*CORE_LIMITS))
    if len(unlimited):
        notes.append(
            f"The plan removes the core limits of {counted(len(unlimited), 'node')}, such as "
            f"{loaded.nodes.name[unlimited[0]]!r}, which a pass cannot do. The time counts them as limited."
        )
    return notes


def _waits_and_limits(plan: Labelled) -> tuple[list[tuple[Any, ...]], list[tuple[Any, ...]]]:
    loaded = plan.schedule.input
    graph_of = _graph_names(loaded)[loaded.nodes.graph]
    name_of = loaded.nodes.name
    edges = plan.control_edges
    pairs = zip(edges.src.tolist(), edges.dst.tolist(), strict=True)
    waits = [(graph_of[waiting], name_of[awaited], name_of[waiting]) for awaited, waiting in pairs]
    return waits, [(graph_of[node], name_of[node], *pair) for node, pair in _new_limits(plan).items()]


def write(choice: Choice, path: Path) -> tuple[Export, str]:
    plan, schedule = choice.plan, choice.plan.schedule
    unreached = schedule.names.of(rows(plan.label.present & ~within_reach(schedule))).tolist()
    how = steps.for_a_python_pass(plan, path)
    notes = [*steps.python_pass_is_ignored(target_of(schedule), path), *plan.notes, *limits(plan, unreached)]
    export = choice.export(path, f"a Python pass that sets {plan.cargo}", how, notes, plan.node_count, unreached)
    all_tables = (*tables(plan), *_waits_and_limits(plan))
    nodes, shapes, waits, cores = ([f"    {tuple(row)!a}," for row in table] for table in all_tables)
    follow = [str(is_conversion(schedule).any())]
    comment = export.as_comment("#")
    return export, sources.filled_in(
        "python_pass.py.in",
        comment,
        nodes=nodes,
        shapes=shapes,
        waits=waits,
        core_limits=cores,
        follow_readers=follow,
        types=sources.type_list(),
    )
