"""What a file says of itself, as rows of text."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from toolkit.formats.info.facts import Info
from toolkit.formats.info.loaded import graph_info
from toolkit.schedule.data import Schedule
from toolkit.words import counted, size_text


class Row(NamedTuple):
    fact: str
    item: str | None
    value: str


def _size(size: int) -> str:
    return f"{size_text(size)} ({size:,} bytes)" if size >= 1024 else size_text(size)


def _shape(tensor: Info) -> str:
    sizes = [str(size) for size in tensor["shape"]]
    for axis, size in enumerate(tensor["shape"]):
        if size == -1 and len(tensor.get("shape_range", ())) == len(sizes):
            sizes[axis] = "{}~{}".format(*tensor["shape_range"][axis])
        elif size == -1 and len(tensor.get("symbols", ())) == len(sizes):
            sizes[axis] = tensor["symbols"][axis] or "-1"
    return "unknown rank" if sizes == ["-2"] else f"[{', '.join(sizes)}]"


def _tensor(tensor: Info) -> str:
    if "shape" not in tensor:
        return "no shape is recorded"
    words = [tensor.get("dtype"), _shape(tensor), tensor.get("format")]
    if "origin_shape" in tensor:
        words.append(f"(origin shape {tensor['origin_shape']})")
    return " ".join(filter(None, words))


def _submodel(submodel: Info) -> str:
    words = [submodel["type"], submodel.get("chip")]
    words += [counted(submodel[key], key[:-1]) for key in ("nodes", "streams", "events") if key in submodel]
    if "devices" in submodel:
        words.append(f"on {' '.join(submodel['devices'])}")
    return ", ".join(filter(None, words))


def _scalar(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _items(fact: str, value: Any) -> list[tuple[str | None, str]]:
    match fact:
        case "file_bytes":
            return [(None, _size(value))]
        case "inputs" | "outputs":
            return [(tensor["name"], _tensor(tensor)) for tensor in value]
        case "gears":
            return [(None, ", ".join(map(str, value)))]
        case "memory":
            return [(name, _size(size)) for name, size in value.items()]
        case "submodels":
            return [(submodel["name"], _submodel(submodel)) for submodel in value]
        case "queues":
            return [(queue["name"], f"depth {queue['depth']:,}, {queue['policy']}") for queue in value]
        case "parts":
            return [
                (f"{part['type']} x {part['count']:,}".removesuffix(" x 1"), _size(part["bytes"])) for part in value
            ]
        case "skipped" | "notes":
            return [(None, sentence) for sentence in value]
    if isinstance(value, dict):
        return [(name, _scalar(each)) for name, each in value.items()]
    return [(None, _scalar(value))]


def rows_of(info: Info) -> Iterator[Row]:
    for fact, value in info.items():
        for item, text in _items(fact, value):
            yield Row(fact, item, text)


def as_table(info: Info) -> pd.DataFrame:
    return pd.DataFrame(list(rows_of(info)), columns=list(Row._fields), dtype=object)


def file_info(schedule: Schedule) -> pd.DataFrame:
    return as_table(graph_info(schedule.input))
