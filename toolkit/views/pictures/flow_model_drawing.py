"""A picture of a flow model: its sub-models, and the queues between them."""

from dataclasses import replace

from toolkit.errors import PlanError
from toolkit.formats.ge.om.compiled import FUNCTION_MODEL, FlowModel
from toolkit.graph.data import GraphData
from toolkit.views.pictures import dot
from toolkit.views.pictures.flow_drawing import MAX_BOXES
from toolkit.words import counted

_WIDTH = 32
_FUNCTION_FILL = "#fff1c2"
_GRAPH_FILL = "#d3e8ff"


def draw(outer: GraphData, model: FlowModel) -> dot.Picture:
    boxes = len(model.submodels) + len(model.queues)
    if boxes > MAX_BOXES:
        size = f"{boxes:,} boxes, and a drawing holds {MAX_BOXES}"
        raise PlanError(f"{outer.place}: The flow model needs {size}. See deployment and queues.")
    drawing = dot.new_graph(ranksep="0.25")
    ids = {submodel.name: f"m{number}" for number, submodel in enumerate(model.submodels)}
    for submodel in model.submodels:
        size = "" if submodel.graph is None else f", {counted(len(submodel.graph), 'node')}"
        fill = _FUNCTION_FILL if submodel.type == FUNCTION_MODEL else _GRAPH_FILL
        label = dot.text(submodel.name, submodel.type + size, width=_WIDTH)
        drawing.node(ids[submodel.name], label, fillcolor=fill, tooltip=dot.tooltip(submodel.name))
    for number, queue in enumerate(model.queues):
        label = dot.text(queue.name, f"{queue.policy}, depth {queue.depth:,}", width=_WIDTH)
        drawing.node(f"q{number}", label, shape="ellipse", tooltip=dot.tooltip(queue.name))
        for producer in filter(ids.get, queue.producers):
            drawing.edge(ids[producer], f"q{number}")
        for consumer in filter(ids.get, queue.consumers):
            drawing.edge(f"q{number}", ids[consumer])
    picture = dot.render(drawing, f"flow model {outer.name!r} with {counted(len(model.submodels), 'sub-model')}")
    return replace(picture, inputs=outer.source.files)
