"""``.om2`` packages: ZIP archives in which the tasks are compiled code, and the graph is a JSON file for debugging."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from toolkit.errors import FormatError
from toolkit.formats import limits
from toolkit.formats.ge.om import PACKAGE_FORMAT, visual_json
from toolkit.formats.ge.om.compiled import Part, as_compiled, parts_of
from toolkit.formats.input_file import InputFile, open_zip
from toolkit.formats.json_text import read_json
from toolkit.graph.data import GraphData
from toolkit.words import counted

MAGIC = b"PK\x03\x04"

# From GE's om2_package_contants.h. All names start with a folder that is named after the output file.
MANIFEST = re.compile(r"(?:^|/)manifest\.json$")
MODEL_META = re.compile(r"(?:^|/)data/model_\d+/model_meta\.json$")
_GRAPH = re.compile(r"(?:^|/)debug/(?:ge_visual_[^/]*|visual)\.json$")
_NO_PART = re.compile(r"/$|^__MACOSX/")
"""Folders, and what a Mac adds when a package is zipped again."""
_PART_TYPES = {
    "graph": _GRAPH,
    "runtime": re.compile(r"(?:^|/)data/model_\d+/runtime/"),
    "constants": re.compile(r"(?:^|/)data/constants/"),
    "variables": re.compile(r"(?:^|/)data/variables/"),
    "kernels": re.compile(r"(?:^|/)data/kernels_"),
    "custom_ops": re.compile(r"(?:^|/)data/custom_ops/"),
    "debug": re.compile(r"(?:^|/)data/model_\d+/debug/"),
    "model_meta": MODEL_META,
    "manifest": MANIFEST,
    "other": re.compile(""),
}


class Package:
    def __init__(self, file: InputFile, archive: zipfile.ZipFile) -> None:
        self._file = file
        self._archive = archive
        self._members = [member for member in archive.infolist() if not _NO_PART.search(member.filename)]
        if not self.named(_GRAPH) and not self.named(MODEL_META):
            raise FormatError(
                f"{file.place}: is a ZIP archive, but not an .om2 package. If it holds dumps or a model, unpack it."
            )

    @property
    def parts(self) -> tuple[Part, ...]:
        return parts_of(
            (next(type for type, pattern in _PART_TYPES.items() if pattern.search(member.filename)), member.file_size)
            for member in self._members
        )

    def named(self, pattern: re.Pattern[str]) -> list[zipfile.ZipInfo]:
        members = (member for member in self._members if pattern.search(member.filename))
        return sorted(members, key=lambda member: member.filename)

    def document(self, member: zipfile.ZipInfo) -> Any:
        with self._file.member(self._archive, member, limits.MAX_JSON_BYTES) as content:
            return read_json(content)


@contextmanager
def open_package(file: InputFile) -> Iterator[Package]:
    with open_zip(file) as archive:
        yield Package(file, archive)


def read(file: InputFile) -> GraphData:
    with open_package(file) as package:
        graphs = package.named(_GRAPH)
        if not graphs:
            raise FormatError(
                f"{file.place}: this .om2 package has no debug/ge_visual_*.json, which is where GE puts its graph. "
                "Compile the model to .om, or load its Build dump."
            )
        graph = visual_json.read(file, package.document(graphs[0]))
    skipped = []
    if len(graphs) > 1:
        skipped.append(
            f"The toolkit read the first model of this .om2, and skipped {counted(len(graphs) - 1, 'more model')}."
        )
    return as_compiled(graph, skipped, format=PACKAGE_FORMAT, parts=package.parts)
