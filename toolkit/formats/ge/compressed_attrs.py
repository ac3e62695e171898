"""Undoing atc's attribute compression, which replaces names and string values by positions in two tables."""

from typing import Any, NamedTuple

from toolkit.formats.ge.attr_values import read_value
from toolkit.formats.ge.schema import outline
from toolkit.formats.wire_scan import Damage
from toolkit.graph.source import Attrs

TABLES = ("attr_name_enum", "attrs_use_string_value", "attr_value_enum")
_BASE = 127


class Tables(NamedTuple):
    names: list[Any]
    has_strings: list[Any]
    strings: list[Any]


def _entry(table: list[Any], index: Any) -> Any:
    if not isinstance(index, int) or not 0 <= index < len(table):
        raise Damage(f"a compressed attribute refers to entry {index!r:.30} of a table of {len(table)}")
    return table[index]


class Codebook(NamedTuple):
    """The tables to apply in turn. A part of a dynamic model can be compressed twice: alone, and with the root."""

    layers: tuple[Tables, ...] = ()

    def after(self, model_attrs: Attrs) -> "Codebook":
        """Put a model's own tables, if it has any, before these."""
        tables = Tables(*(table if isinstance(table := model_attrs.get(name), list) else [] for name in TABLES))
        return Codebook((tables, *self.layers)) if tables.names else self

    def decode(self, name: str, value: Any) -> tuple[str, Any]:
        """Return an attribute's real name and value. Raise Damage if the tables lack them."""
        for tables in self.layers:
            if not name.startswith("\0"):
                break
            index = sum((ord(digit) - 1) * _BASE**place for place, digit in enumerate(name[1:10]))
            name = str(_entry(tables.names, index))
            if value is not None and _entry(tables.has_strings, index):
                is_list = isinstance(value, list)
                value = [_entry(tables.strings, item) for item in value] if is_list else _entry(tables.strings, value)
        return name, value

    def name(self, key: str) -> str:
        return self.decode(key, None)[0]

    def read_entry(self, raw: bytes, weights: bool = False) -> tuple[str, Any]:
        """Decode one entry of a map of attributes."""
        entry = outline.Attr.FromString(raw)
        return self.decode(entry.key, read_value(entry.value, entry.key, weights))
