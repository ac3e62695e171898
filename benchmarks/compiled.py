"""Opening large compiled models, and telling what they hold."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from google.protobuf import text_format

import toolkit as tk
from benchmarks.formats import operator_template
from benchmarks.measure import Figure, best_seconds, in_new_process, peak_megabytes
from tests.formats import compiled_files, files
from toolkit.formats.ge.schema import ge

_NUMBER = b"0000000"
_PRODUCER = b"1111111"


def _field(number: int, size: int) -> bytes:
    """The start of a length-delimited field, with its size padded to five bytes."""
    return bytes([number << 3 | 2, *(size >> shift & 127 | 128 for shift in range(0, 28, 7)), size >> 28])


def _operator(copies: int) -> bytes:
    """One operator of a graph, in wire format. `copies` of its input descriptor set its size."""
    text = operator_template().replace("@", _NUMBER.decode()).replace("$", _PRODUCER.decode())
    graph = text_format.Parse(text.replace("layer_0/", "first/"), ge.GraphDef())
    graph.op[0].input_desc.extend([graph.op[0].input_desc[0]] * copies)
    return bytes(graph.SerializeToString())


def write_om(path: Path, operators: int, copies: int) -> Path:
    """An .om that is all graph: a chain of operators."""
    template = _operator(copies)
    first = files.graph("big", files.op("first/conv", "Data"), files.op(f"layer_{_NUMBER.decode()}/conv", "Data"))
    graph_bytes = first.ByteSize() + operators * len(template)
    start = _field(7, graph_bytes)
    table = files.om_table({0: len(start) + graph_bytes})
    with path.open("wb") as file:
        file.write(files.om_header(len(table) + len(start) + graph_bytes) + table + start + first.SerializeToString())
        for index in range(operators):
            # One pass, as a number that is put in may hold the other mark.
            pieces = (piece.replace(_NUMBER, b"%07d" % (index + 1)) for piece in template.split(_PRODUCER))
            file.write((b"%07d" % index).join(pieces))
    return path


def timed_load(path: Path, warm_up: Path) -> tuple[float, float]:
    tk.load(warm_up)
    start = time.process_time()
    tk.load(path)
    return time.process_time() - start, peak_megabytes()


def large_om(folder: Path, operators: int, copies: int) -> Iterator[Figure]:
    path = write_om(folder / "huge.om", operators, copies)
    seconds, megabytes = in_new_process(timed_load, path, write_om(folder / "small.om", 10, copies))
    size = path.stat().st_size / 1e9
    path.unlink()
    yield Figure(f"Load a {size:.1f} GB .om of {operators:,} operators, without weights", seconds, "s")
    yield Figure("... peak memory", megabytes, "MB", at_most=2150)


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        yield from large_om(folder, 228_000, 17)
        path = write_om(folder / "medium.om", 100_000, 0)
        graph = tk.load(path)
        yield Figure("`graph.info` of an .om of 100,000 operators", best_seconds(lambda: graph.info, repeats=2), "s")
        with path.open("r+b") as file:
            file.truncate(path.stat().st_size // 2)
        yield Figure("`tk.info` of its first half", best_seconds(lambda: tk.info(path), repeats=2), "s")
        wire = write_om(path, 5_000, 0).read_bytes()[len(files.om_header(0) + files.om_table({0: 0})) :]
        package = files.write(folder, "medium.om2", compiled_files.as_om2(ge.ModelDef.FromString(wire)))
        yield Figure("Load an .om2 of 5,000 operators", best_seconds(lambda: tk.load(package), repeats=2), "s")
