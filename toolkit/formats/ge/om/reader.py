"""Reading the graph, the tasks and the sub-models of an ``.om``."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from toolkit.errors import FormatError
from toolkit.formats.ge.model_def import Model, ModelSource, convert
from toolkit.formats.ge.om import FORMAT
from toolkit.formats.ge.om.compiled import Part, as_compiled, parts_of
from toolkit.formats.ge.om.container import Container, PartitionType, Table, spans
from toolkit.formats.ge.om.flow_model import FlowModelReader
from toolkit.formats.ge.om.tasks import count_types, read_task_list, with_tasks
from toolkit.formats.ge.schema import WEIGHTS, ge
from toolkit.formats.input_file import InputFile
from toolkit.formats.weights import without_weights
from toolkit.graph.data import GraphData
from toolkit.words import counted, quoted

_NAMES_SHOWN = 5
_TYPE_NAMES = {type.value: type.name for type in PartitionType}


def holds_flow_model(container: Container, tables: Sequence[Table]) -> bool:
    # The SS928's models use the type of the flow description for something else, so that alone proves nothing.
    return container.is_flow_model or any(spans(table, PartitionType.FLOW_SUBMODEL) for table in tables[:1])


def file_parts(container: Container, tables: Sequence[Table]) -> tuple[Part, ...]:
    names = dict(_TYPE_NAMES)
    if not holds_flow_model(container, tables):
        del names[PartitionType.FLOW_MODEL]
    return parts_of((names.get(each.type, f"type {each.type}"), each.size) for table in tables for each in table)


def _skipped_partitions(container: Container, tables: Sequence[Table]) -> Iterator[str]:
    """Describe the parts of the file that hold models, or may hold some, and that are not read."""
    if repeats := sum(len(spans(table, PartitionType.MODEL_DEF)) - 1 for table in tables):
        yield (
            "A partition table of this .om lists more than one graph, and only the first was read. "
            f"The toolkit skipped {counted(repeats, 'graph')}."
        )
    rest = container.span.stop - tables[-1][-1].span.stop
    if rest > 0:
        yield (
            f"This .om continues after the {counted(len(tables), 'model')} that its header announces. "
            f"The toolkit skipped the last {counted(rest, 'byte')}, which may hold further models."
        )


def _skipped_models(graph: GraphData, parts: Sequence[Model]) -> Iterator[str]:
    """Describe the further models of a dynamic .om that belong to no subgraph. Of two with one name, one is used."""
    unclaimed = set(graph.graphs.name)
    skipped = []
    for part in parts:
        if part.root.name in unclaimed:
            unclaimed.remove(part.root.name)
        else:
            skipped.append(part.root.name)
    if skipped:
        yield (
            f"The toolkit skipped {counted(len(skipped), 'model')} of this .om that no subgraph of the root graph "
            f"uses: {quoted(skipped, _NAMES_SHOWN)}."
        )


class OmReader:
    def __init__(self, file: InputFile, weights: bool) -> None:
        self._file = file
        self._weights = weights

    def models(self, container: Container, tables: Sequence[Table]) -> list[Model]:
        dropped = () if self._weights else [WEIGHTS]
        models: list[Model] = []
        for table in tables:
            span = spans(table, PartitionType.MODEL_DEF)[0]
            wire = without_weights(
                container.place, container.data, ge.ModelDef.DESCRIPTOR, dropped, span.start, span.stop
            )
            models.append(Model(container.place, wire, models[0] if models else None))
        return models

    def graph(self, models: Sequence[Model]) -> GraphData:
        source = ModelSource.of(self._file, FORMAT, weights=self._weights, has_streams=True)
        return convert(models[0], source, models[1:])

    def flow_reader(self, container: Container) -> FlowModelReader:
        return FlowModelReader(container, self._file.path, self._submodel)

    def _submodel(self, container: Container) -> GraphData:
        if holds_flow_model(container, container.checked_tables()):
            raise FormatError("it is a flow model itself, but GE writes none inside another.")
        return self.read(container)

    def read(self, container: Container) -> GraphData:
        tables = container.checked_tables()
        models = self.models(container, tables)
        graph = self.graph(models)
        task_lists = {
            model: read_task_list(container, span, repr(model.root.name))
            for model, table in zip(models, tables, strict=True)
            for span in spans(table, PartitionType.TASK_INFO)[:1]
        }
        if task_lists:
            graph = with_tasks(graph, task_lists)
        skipped = [*_skipped_partitions(container, tables), *_skipped_models(graph, models[1:])]
        facts = {"parts": file_parts(container, tables), "task_types": count_types(task_lists.values())}
        if not holds_flow_model(container, tables):
            return as_compiled(graph, skipped, **facts)
        flow = self.flow_reader(container)
        flow_model = flow.read(tables[0])
        held = f"{counted(len(flow_model.submodels), 'sub-model')} and {counted(len(flow_model.queues), 'queue')}"
        note = f"This .om is a flow model with {held}. The graph's nodes, and a saved copy, are only its outer graph."
        graph = replace(graph, source=replace(graph.source, notes=(note, *graph.source.notes)))
        return as_compiled(graph, skipped + flow.skipped, flow_model=flow_model, companions=tuple(flow.files), **facts)


def read(file: InputFile, weights: bool) -> GraphData:
    with file.mapped() as data:
        return OmReader(file, weights).read(Container(file.place, data))
