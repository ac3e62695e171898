"""The facts of a graph that has been read."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from toolkit.errors import FormatError
from toolkit.formats.ge.model_def import ModelSource
from toolkit.formats.ge.om.compiled import CompiledSource, FlowModel, Submodel
from toolkit.formats.info import facts
from toolkit.formats.info.facts import Info
from toolkit.formats.info.fusions import count_fusions
from toolkit.graph import gears, optypes
from toolkit.graph.arrays import rows
from toolkit.graph.column import Text
from toolkit.graph.data import UNSET, GraphData
from toolkit.graph.source import InputKind
from toolkit.options.recorded import recorded_options

OUTPUT_NAMES = "attr_model_out_nodes_name"
_GEAR_SELECTOR = "_is_multi_batch_shape_data"


def _inputs(graph: GraphData) -> list[Info]:
    """In the order in which a caller passes them, and without the one that GE adds to choose a gear."""
    numbered = []
    for position, node in enumerate(graph.inputs.tolist()):
        attrs = graph.details(node).attrs
        if attrs.get(_GEAR_SELECTOR):
            continue
        name = graph.nodes.name[node]
        described = facts.of_tensor(name, graph.first_output(node))
        open_shape = attrs.get(gears.OPEN_SHAPE)
        if isinstance(open_shape, list) and all(type(size) is int for size in open_shape):
            described["shape"] = list(open_shape)
        if any(symbols := graph.source.input_symbols.get(name, ())):
            described["symbols"] = list(symbols)
        index = facts.count_of(attrs.get("index"))
        numbered.append((position if index is None else index, described))
    return [described for _, described in sorted(numbered, key=lambda pair: pair[0])]


def _outputs(graph: GraphData) -> list[Info]:
    into = graph.edges.take(graph.nodes.type.equals(optypes.NET_OUTPUT)[graph.edges.dst] & ~graph.edges.is_control)
    into = into.take(graph.nodes.graph[into.dst] == 0)
    into = into.take(np.lexsort((into.slot, into.dst)))
    # The producer is usually a conversion that GE has inserted, so the model's own names are better.
    names = graph.source.model_attrs.get(OUTPUT_NAMES)
    if not isinstance(names, list) or len(names) != len(into.src):
        names = [f"{graph.nodes.name[node]}:{port}" for node, port in zip(into.src, into.port, strict=True)]
    tensors = graph.tensors_at(into.src, into.port)
    has_shapes = graph.has_inferred_shapes
    return [
        facts.of_tensor(facts.text_of(name), tensors[port] if has_shapes else None) for port, name in enumerate(names)
    ]


def _counts(column: Text) -> dict[str, int]:
    """The commonest first."""
    return dict(Counter(column.take(rows(column.present)).decode().tolist()).most_common())


def _streams_and_events(graph: GraphData) -> Info:
    """Count them in a static model. Each known-shape subgraph of a dynamic one has ids of its own."""
    streams = graph.nodes.stream
    if (streams == UNSET).all() or graph.graphs.dynamic.any():
        return {}
    senders = graph.nodes.type.isin(optypes.SEND)
    events, notifies = (np.unique(graph.number(attr)[senders & graph.has(attr)]) for attr in ("event_id", "notify_id"))
    return {"streams": len(np.unique(streams[streams >= 0])), "events": len(events), "notifies": len(notifies) or None}


def _conversions(graph: GraphData) -> dict[str, int]:
    is_inserted = graph.nodes.name.where(lambda name: name.startswith("trans_"))
    return _counts(graph.nodes.type.take(rows(is_inserted)))


def _is_dynamic(graph: GraphData, info: Info) -> bool | None:
    """Before stream assignment, GE has not decided. A model with gears is static."""
    if graph.graphs.dynamic.any():
        return True
    return False if "streams" in info else None


def _submodel(submodel: Submodel) -> Info:
    info: Info = {"name": submodel.name, "type": submodel.type}
    if submodel.devices:
        info["devices"] = submodel.devices.split(",")
    if submodel.graph is not None:
        chip = facts.of_build(submodel.graph.source.model_attrs, {})["chip"]
        own = {"nodes": len(submodel.graph), "chip": chip or None, **_streams_and_events(submodel.graph)}
        info |= {key: value for key, value in own.items() if value is not None}
    return info


def of_flow_model(flow_model: FlowModel) -> Info:
    queues = [{"name": queue.name, "depth": queue.depth, "policy": queue.policy} for queue in flow_model.queues]
    # The outer graph has no streams, whatever its operators say.
    unplanned = dict.fromkeys(("dynamic", "streams", "events"))
    return {"submodels": list(map(_submodel, flow_model.submodels)), "queues": queues, **unplanned}


def _unknown_types(info: Info) -> Iterator[str]:
    for what, types in (("tasks", info.get("tasks", ())), ("partitions", [part["type"] for part in info["parts"]])):
        if unknown := [type for type in types if type.startswith("type ")]:
            yield f"The toolkit skipped the {what} of {', '.join(unknown)}, which it does not know."


def _of_file(graph: GraphData) -> Info:
    source = graph.source
    info: Info = {"format": source.format, "skipped": []}
    if source.path:
        info |= {"file_bytes": source.stamp[0] or None, "stage": facts.stage_of(source.path)}
    if isinstance(source, CompiledSource):
        info |= {"parts": facts.of_parts(source.parts), "tasks": dict(source.task_types)}
        info["skipped"] = [*source.skipped, *_unknown_types(info)]
        if source.flow_model:
            info |= of_flow_model(source.flow_model)
    info["notes"] = [note for note in source.notes if note not in info["skipped"] and not note.startswith("This plan")]
    return info


def raw_info(graph: GraphData) -> Info:
    """Return the facts with the absent ones, and with folders and user names."""
    source = graph.source
    # A torchair graph records no options. Without options.json, those that it has are assumed.
    options = {} if source.kind == InputKind.TORCHAIR and not source.companions else recorded_options(graph)
    info = _streams_and_events(graph) | facts.of_build({**graph.graphs.attrs[0], **source.model_attrs}, options)
    info |= {
        "name": graph.name,
        "dynamic": _is_dynamic(graph, info),
        "nodes": len(graph),
        "subgraphs": len(graph.graphs.name) - 1 or None,
        "outputs": _outputs(graph),
        "engines": _counts(graph.nodes.engine),
        "operators": _counts(graph.nodes.type),
    }
    info |= _of_file(graph)
    try:
        info["inputs"] = _inputs(graph)
        info["gears"] = [list(gear) for gear in gears.gears_of(graph).branches]
        # A compute graph that was cut out of a data-flow graph shares that graph's source.
        if source.kind == InputKind.GE_DUMP and len(source.details) == len(graph):
            info |= {"conversions": _conversions(graph), "fusions": count_fusions(source.details)}
    except FormatError as error:  # attributes are decoded only now
        cause = str(error).removeprefix(f"{graph.place}: ")
        info["skipped"].append(f"The toolkit skipped the facts that come from the attributes of nodes: {cause}")
    return info


def hints_of(graph: GraphData) -> list[object]:
    """Return the texts that are not shown, and that may tell the name of the user who built the model."""
    atc_line = graph.source.atc_line if isinstance(graph.source, ModelSource) else ""
    return [atc_line, graph.source.model_attrs, recorded_options(graph)]


def graph_info(graph: GraphData) -> Info:
    return facts.finished(raw_info(graph), graph.source.files, hints_of(graph))
