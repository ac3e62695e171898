"""The facts of a file that will not load."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolkit.errors import FormatError, GraphError, OptionError, ToolkitError
from toolkit.formats.ge import atc_json, om
from toolkit.formats.ge.dump_folder import choose_dump
from toolkit.formats.ge.om import package, visual_json
from toolkit.formats.ge.om.container import Container, PartitionType, Table, spans
from toolkit.formats.ge.om.reader import OmReader, file_parts, holds_flow_model
from toolkit.formats.ge.om.tasks import count_types, read_task_list
from toolkit.formats.info import facts, loaded, remains
from toolkit.formats.info.facts import Info
from toolkit.formats.info.privacy import Redactor
from toolkit.formats.input_file import InputFile, open_input
from toolkit.formats.reading import Family, family_of
from toolkit.graph.source import Source
from toolkit.graph.tensors import Tensor, dtype_named
from toolkit.options.support import COMMAND_LINE
from toolkit.words import counted

_JSON_FORMATS = {
    visual_json.FORMAT: re.compile(rb'"ge_visual_json"'),
    Source.format: re.compile(rb'"nodes"\s*:'),
    atc_json.FORMAT: re.compile(rb'"(?:graph|attr)"\s*:\s*\['),
}


def _sizes(value: Any) -> list[int] | None:
    return value if isinstance(value, list) and all(type(size) is int for size in value) else None


def _items(meta: dict[str, Any], key: str) -> list[Any]:
    return meta[key] if isinstance(meta.get(key), list) else []


def _package_tensors(meta: dict[str, Any], key: str) -> list[Info]:
    tensors = []
    for entry in _items(meta, key):
        if (
            isinstance(entry, dict)
            and (shape := _sizes(entry.get("origin_input_dims", entry.get("shape")))) is not None
        ):
            tensor = Tensor(tuple(shape), dtype_named(entry.get("data_type")), facts.text_of(entry.get("format")))
            tensors.append(facts.of_tensor(facts.text_of(entry.get("name")), tensor))
    return tensors


class _Survey:
    """Gathers facts until the file gives no more. What it has by then stays valid."""

    def __init__(self, file: InputFile) -> None:
        self.file = file
        self.info: Info = {}
        self.skipped: list[str] = []
        self.hints: list[Any] = []

    def add(self, info: Info, hints: Any = ()) -> None:
        self.skipped += info.pop("skipped", ())
        self.info |= {key: value for key, value in info.items() if value not in (None, "")}
        self.hints.append(hints)

    def skip(self, what: str, error: ToolkitError) -> None:
        self.skipped.append(f"The toolkit skipped {what}: {str(error).removeprefix(f'{self.file.place}: ')}")

    def _family(self) -> Family:
        try:
            return family_of(self.file)
        except FormatError:
            self.file.encoding = "latin-1"  # in which no byte is invalid
            return family_of(self.file)

    def run(self) -> None:
        family = self._family()
        if family == Family.ZIP:
            self._package()
            return
        if family == Family.JSON:
            head = self.file.head
            self.info["format"] = next((name for name, sign in _JSON_FORMATS.items() if sign.search(head)), "")
        else:
            self.info["format"] = family.value
        if not self.info["format"]:
            return
        with self.file.mapped() as data:
            if family == Family.OM:
                self._om(Container(self.file.place, data))
            elif family == Family.ONNX:
                self.add(remains.of_onnx(data))
            elif family == Family.AIR:
                self.add(*remains.of_model_def(data, slice(0, len(data))))
            else:
                self.add(*remains.of_text(data))

    def _om(self, container: Container) -> None:
        header = container.header
        self.add({"name": facts.text_of(header.name.partition(b"\0")[0]), "dynamic": header.is_dynamic == 1 or None})
        if container.refusal:
            self.skipped.append("The toolkit skipped all that follows the header, apart from the sizes of the parts.")
        tables: list[Table] = []
        try:
            if not header.is_encrypted:
                tables.extend(container.tables())
        except FormatError as error:
            self.skip(f"all from model {len(tables)} on", error)
        parts = file_parts(container, tables)
        if tables and not container.refusal:
            self._missing_parts(container, tables)
            self._om_graph(container, tables)
            self._om_tasks(container, tables)
            if holds_flow_model(container, tables):
                reader = OmReader(self.file, weights=False).flow_reader(container)
                self.info |= loaded.of_flow_model(reader.read(tables[0]))
                self.skipped += reader.skipped
        self.add({"format": om.FORMAT, "parts": facts.of_parts(parts)})

    def _missing_parts(self, container: Container, tables: list[Table]) -> None:
        missing = [[partition for partition in table if not container.holds(partition.span)] for table in tables]
        if types := [part.type for part in file_parts(container, missing)]:
            self.skipped.append(f"These parts are cut off or missing: {', '.join(types)}.")

    def _om_graph(self, container: Container, tables: list[Table]) -> None:
        def is_whole(table: Table) -> bool:
            return any(map(container.holds, spans(table, PartitionType.MODEL_DEF)[:1]))

        if is_whole(tables[0]):
            reader = OmReader(self.file, weights=False)
            with suppress(FormatError, GraphError):
                graph = reader.graph(reader.models(container, list(filter(is_whole, tables))))
                self.add(loaded.raw_info(graph), loaded.hints_of(graph))
                return
        for span in spans(tables[0], PartitionType.MODEL_DEF)[:1]:
            self.add(*remains.of_model_def(container.data, slice(span.start, min(span.stop, container.span.stop))))

    def _om_tasks(self, container: Container, tables: list[Table]) -> None:
        task_lists = []
        damaged = 0
        for table in tables:
            for span in filter(container.holds, spans(table, PartitionType.TASK_INFO)[:1]):
                try:
                    task_lists.append(read_task_list(container, span, "a model"))
                except FormatError:
                    damaged += 1
        if damaged:
            self.skipped.append(f"The toolkit skipped {counted(damaged, 'damaged task list')}.")
        self.add({"tasks": count_types(task_lists)})

    def _package(self) -> None:
        if b"/data/model_" in self.file.head[:400]:  # the name of the first file, which outlasts a truncation
            self.info["format"] = om.PACKAGE_FORMAT
        with package.open_package(self.file) as opened:
            self.add({"format": om.PACKAGE_FORMAT, "parts": facts.of_parts(opened.parts)})
            self.skipped.append("The toolkit skipped the graph. The facts are from model_meta.json and manifest.json.")
            manifest = self._object(opened, package.MANIFEST)
            meta = self._object(opened, package.MODEL_META)
        attrs = {
            COMMAND_LINE: manifest.get("atc_command"),
            "memory_size": meta.get("work_size"),
            "zero_copy_memory_size": meta.get("zero_copy_size"),
        }
        self.add(facts.of_build(attrs, {}), attrs)
        self.add({key: _package_tensors(meta, key) for key in ("inputs", "outputs")})
        gears = list(filter(_sizes, _items(meta, "dynamic_batch_info")))
        self.add({"name": facts.text_of(meta.get("root_graph_name")), "gears": gears})

    def _object(self, opened: package.Package, name: re.Pattern[str]) -> dict[str, Any]:
        members = opened.named(name)
        try:
            document = opened.document(members[0]) if members else None
        except FormatError as error:
            self.skip("a file", error)
            return {}
        return document if isinstance(document, dict) else {}


def _without_private_text(error: ToolkitError, path: Path) -> ToolkitError:
    message = str(error)
    redactor = Redactor([path], message)
    if os.path.isdir(path):  # noqa: PTH112 (pathlib raises on a name that is too long)
        message = message.replace(f"{path}: ", "the folder: ")
    return type(error)(redactor.text(message))


def unloadable_info(path: Path, reading: Mapping[str, Any], error: ToolkitError) -> Info:
    """Return what can be told of a file for which `tk.load(path, **reading)` raised `error`.

    If not even the format can be told, or an argument was at fault, raise the error, without folders and user names.
    """
    survey = None
    with suppress(ToolkitError):
        if os.path.isdir(path):  # noqa: PTH112 (pathlib raises on a name that is too long)
            path = choose_dump(path, reading.get("graph"), reading.get("stage")).path
        with open_input(path, reading.get("encoding"), up_to_damage=True) as file:
            survey = _Survey(file)
            survey.run()
    if survey is None or not survey.info.get("format") or isinstance(error, OptionError):
        raise _without_private_text(error, path) from None
    info = survey.info | {
        "error": str(error).removeprefix(f"{path}: "),
        "file_bytes": survey.file.size,
        "stage": facts.stage_of(path),
        "skipped": survey.skipped or ["The toolkit skipped all but the first bytes."],
    }
    return facts.finished(info, [path], survey.hints)
