"""A picture of a data-flow graph: each flow node is a box around its process points."""

from dataclasses import replace
from itertools import groupby

import graphviz

from toolkit.errors import PlanError
from toolkit.flow.batches import KINDS
from toolkit.flow.compiler import INPUT, OUTPUT, Flow
from toolkit.flow.loading import Loaded
from toolkit.flow.process_point import FUNCTION, INNER
from toolkit.graph import optypes
from toolkit.graph.arrays import rows
from toolkit.graph.edges import CONTROL
from toolkit.views.pictures import dot

MAX_BOXES = 500
_WIDTH = 32
_BATCH_KINDS = {kind.FUNCTION: kind for kind in KINDS}
_FILL = {"function": "#fff1c2", "built-in": "#e9dcff", "graph": "#d3e8ff", "flow": "#d4f4dd", "model": "#ffe0d6"}


def _described(flow: Flow, loaded: Loaded, batches: dict[int, str]) -> tuple[str, list[str]]:
    """Return a process point's kind and the lines of its label."""
    name = loaded.point.name
    functions = ", ".join(function.name for function in loaded.functions)
    if loaded.node in batches and functions in _BATCH_KINDS:
        return "built-in", [_BATCH_KINDS[functions].__name__, batches[loaded.node]]
    if loaded.point.type == FUNCTION:
        kind = "built-in" if loaded.point.built_in else "function"
        return kind, [name, f"{kind} {functions}"]
    if loaded.point.type == INNER:
        return "model", [name, "compiled model"]
    kind = "flow" if loaded.is_flow else "graph"
    return kind, [name, f"{kind} of {len(flow.graph.members.of(loaded.graph)):,} nodes"]


def _add_flow_nodes(drawing: graphviz.Digraph, flow: Flow, points: list[Loaded], ids: dict[str, str]) -> None:
    graph = flow.graph
    batched = {(port.node, port.port): port.batch for port in flow.ports if port.batch}
    edges = zip(*(column.tolist() for column in graph.edges.take(~graph.edges.is_control)), strict=True)
    batches = {src: str(batched[dst, slot]) for src, _, dst, slot in edges if (dst, slot) in batched}
    for node, members in groupby(points, key=lambda loaded: loaded.node):
        # A batch node holds nothing else, and its long name says nothing new.
        name = graph.nodes.name[node]
        box = graphviz.Digraph(None if node in batches else f"cluster_{node}")
        box.attr(label=dot.text(name, width=_WIDTH), tooltip=dot.tooltip(name), style="rounded", labeljust="l")
        for loaded in members:
            kind, lines = _described(flow, loaded, batches)
            details = dot.tooltip(loaded.name, *(f"{key} = {value!r}" for key, value in loaded.point.attrs.items()))
            box.node(ids[loaded.name], dot.text(*lines, width=_WIDTH), fillcolor=_FILL[kind], tooltip=details)
            if loaded.invoked_by:
                key = dot.text(loaded.key, width=_WIDTH)
                box.edge(ids[loaded.invoked_by], ids[loaded.name], key, style="dashed", arrowhead="vee")
        drawing.subgraph(box)


def _add_edges(drawing: graphviz.Digraph, flow: Flow, row: int, points: list[Loaded], ids: dict[str, str]) -> None:
    """Join the process points that the ports map to. A port's number is shown where there is a choice."""
    graph = flow.graph
    targets = {(port.node, port.side, port.port): port.target for port in flow.ports}
    first_point = {loaded.node: ids[loaded.name] for loaded in reversed(points)}

    def end(node: int, side: str, port: int) -> tuple[str, str]:
        if target := targets.get((node, side, port)):
            loaded = flow.points[target.process_point]
            count = loaded.inputs if side == INPUT else loaded.outputs
            return ids[loaded.name], f"{side} {target.port}" if count > 1 else ""
        has_choice = side == INPUT and port != CONTROL and graph.nodes.input_count[node] > 1
        return first_point.get(node, f"n{node}"), f"output {port}" if has_choice else ""

    own = graph.edges.take(graph.nodes.graph[graph.edges.src] == row)
    for src, port, dst, slot in zip(*(column.tolist() for column in own), strict=True):
        tail, tail_label = end(src, OUTPUT, port)
        head, head_label = end(dst, INPUT, CONTROL if port == CONTROL else slot)
        style = "dotted" if port == CONTROL else "solid"
        drawing.edge(tail, head, dot.text(*(f" {label} " for label in (tail_label, head_label) if label)), style=style)


def draw(flow: Flow, row: int = 0) -> dot.Picture:
    """Draw the root, or a data-flow graph nested in it."""
    graph = flow.graph
    points = [loaded for loaded in flow.points.values() if graph.nodes.graph[loaded.node] == row]
    ends = rows((graph.nodes.graph == row) & graph.nodes.type.isin({*optypes.DATA, optypes.NET_OUTPUT})).tolist()
    if len(points) + len(ends) > MAX_BOXES:
        size = f"{len(points) + len(ends):,} boxes, and a drawing holds {MAX_BOXES}"
        raise PlanError(f"{graph.place}: The data-flow graph needs {size}. See process_points and ports.")
    drawing = dot.new_graph(ranksep="0.25")
    ids = {loaded.name: f"p{index}" for index, loaded in enumerate(points)}
    for node in ends:
        name = graph.nodes.name[node]
        drawing.node(f"n{node}", dot.text(name, width=_WIDTH), shape="ellipse", tooltip=dot.tooltip(name))
    _add_flow_nodes(drawing, flow, points, ids)
    _add_edges(drawing, flow, row, points, ids)
    picture = dot.render(drawing, f"data-flow graph {graph.graphs.name[row]!r} with {len(points):,} process points")
    return replace(picture, inputs=graph.source.files)
