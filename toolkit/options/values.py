"""The kinds of value that options take: how each is checked, read from GE's text and written back."""

import operator
import os
import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, Protocol, SupportsIndex, runtime_checkable

from toolkit.errors import did_you_mean
from toolkit.files import as_path
from toolkit.graph.chips import chip_choices, find_chip
from toolkit.graph.engines import ENGINE_OF_SHORT_NAME, ENGINES
from toolkit.options.releases import release_named


@runtime_checkable
class HasItems(Protocol):
    """A dict, or something like one that is no Mapping, such as a pandas Series."""

    def items(self) -> Any: ...


class FrozenDict(dict[str, Any]):
    """A dict that can sit in a frozen dataclass."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("options cannot be changed in place; pass new ones to replan")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse  # type: ignore[assignment]


class LabelTable(FrozenDict):
    """Labels that remember the file they were read from, so that nothing overwrites it."""

    def __init__(self, labels: Mapping[str, str | None], path: Path) -> None:
        super().__init__(labels)
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return LabelTable, (dict(self), self.path)


class Kind:
    """Methods raise ValueError with what a good value looks like."""

    def check(self, value: Any) -> Any:
        """Return the value in its normal form."""
        raise NotImplementedError

    def read(self, text: str) -> Any:
        """Parse GE's spelling."""
        return self.check(text)

    def write(self, value: Any) -> str:
        return str(value)

    def identity(self, value: Any) -> Hashable:
        """Return what two values must share to give the same plan."""
        return value  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Flag(Kind):
    on: str = "1"
    off: str = "0"
    lenient: bool = False
    """GE takes any other text for the default instead of failing."""
    default: bool = False

    def check(self, value: Any) -> bool:
        if str(value) not in ("True", "False", "0", "1") or isinstance(value, str):
            raise ValueError("must be True or False")
        return bool(value)

    def read(self, text: str) -> bool:
        if text in (self.on, self.off):
            return text == self.on
        if text and not self.lenient:
            raise ValueError(f"must be {self.on!r} or {self.off!r}")
        return self.default

    def write(self, value: Any) -> str:
        return self.on if value else self.off


class RunMode(Flag):
    def read(self, text: str) -> bool:
        return bool(text) and Number(0).read(text) >= 1


@dataclass(frozen=True)
class Number(Kind):
    low: int
    optional: bool = False

    def check(self, value: Any) -> int | None:
        if value is None and self.optional:
            return None
        is_whole = isinstance(value, SupportsIndex) and not isinstance(value, bool)
        if not is_whole or not self.low <= operator.index(value) < 2**63:
            raise ValueError(f"must be a whole number from {self.low} up")
        return operator.index(value)

    def read(self, text: str) -> Any:
        return self.check(int(text) if re.fullmatch(r"\s*-?[0-9]{1,20}\s*", text) else text)


@dataclass(frozen=True)
class Choice(Kind):
    spellings: Mapping[str | None, str]
    """Each value, and how GE spells it."""
    lenient: bool = False
    """GE takes any other text for the first value instead of failing."""

    def check(self, value: Any) -> str | None:
        text = "" if value is None else str(value).lower()
        for choice, spelling in self.spellings.items():
            if text in (str(choice).lower(), spelling.lower()):
                return choice
        raise ValueError(f"must be one of {', '.join(map(repr, self.spellings))}")

    def read(self, text: str) -> Any:
        if not text or (self.lenient and text not in self.spellings.values()):
            return next(iter(self.spellings))
        return self.check(text)

    def write(self, value: Any) -> str:
        return self.spellings[value]


class SortMode(Choice):
    def check(self, value: Any) -> str | None:
        return super().check("stable" if str(value).lower() == "stablerdfs" else value)


class Switch(Choice):
    """On, off, or left to the graph and the chip."""

    def __init__(self) -> None:
        super().__init__({value: value for value in ("auto", "on", "off")})

    def check(self, value: Any) -> str | None:
        if isinstance(value, bool):
            return "on" if value else "off"
        return super().check(value)


class Name(Kind):
    """Free text; None for none."""

    def check(self, value: Any) -> str | None:
        if value is not None and not isinstance(value, str):
            raise ValueError("must be a string")
        return value or None

    def write(self, value: Any) -> str:
        return value or ""


class FilePath(Name):
    """The path of a CSV file that GE reads."""

    def check(self, value: Any) -> str | None:
        path = super().check(os.fspath(value) if isinstance(value, os.PathLike) else value)
        if path and not path.endswith(".csv"):
            raise ValueError(
                "GE ignores a profile whose name does not end in .csv. plan.export_costs writes a file that GE reads"
            )
        return path

    def write(self, value: Any) -> str:
        return str(as_path(value)) if value and value.startswith("~") else super().write(value)  # GE expands no ~


AUTO_MODES = ("LoadBalance", "MainStream", "WeightedLoadBalance")
MAX_AUTO_STREAMS = 64


class StreamMode(Name):
    def check(self, value: Any) -> str | None:
        mode = super().check(value)
        name, _, count = (mode or "").partition(":")
        has_count = re.fullmatch("[0-9]{1,9}", count) and 1 <= int(count) <= MAX_AUTO_STREAMS
        if mode not in (None, "cv", "default") and not (name in AUTO_MODES and has_count):
            modes = ", ".join(f"'{name}:N'" for name in AUTO_MODES)
            raise ValueError(f"must be None, 'cv', or one of {modes} with N from 1 to {MAX_AUTO_STREAMS}")
        return mode


class ChipName(Kind):
    def check(self, value: Any) -> str:
        chip = find_chip(value) if isinstance(value, str) else None
        if chip is None:
            raise ValueError(f"must be {chip_choices(value)}")
        return chip.name


class Release(Kind):
    def check(self, value: Any) -> str:
        release = release_named(str(value)) if isinstance(value, str | float) else None
        if release is None:
            raise ValueError("must be a CANN release, such as '8.5', '9.1.0' or '9.2.0-beta.1'")
        return release


def _pairs(value: Any, example: str) -> FrozenDict:
    if value is not None and not isinstance(value, HasItems):
        raise ValueError(f"must be a dict such as {example}")
    pairs = FrozenDict(() if value is None else value.items())
    if not all(isinstance(key, str) and key for key in pairs):
        raise ValueError(f"must have strings as keys, as in {example}")
    return pairs


def _engine(name: Any) -> str:
    if not isinstance(name, str) or name not in {*ENGINES, *ENGINE_OF_SHORT_NAME}:
        hint = did_you_mean(str(name), ENGINES) or f" Known: {', '.join(ENGINES)}."
        raise ValueError(f"names the unknown engine {name!r}.{hint}")
    return ENGINE_OF_SHORT_NAME.get(name, name)


class SlotCounts(Kind):
    """Engine ids are checked against the engine table when a plan is made."""

    def check(self, value: Any) -> FrozenDict:
        if isinstance(value, str):
            return self.read(value)
        pairs = _pairs(value, "{'AIcoreEngine': 2}")
        return FrozenDict((ENGINE_OF_SHORT_NAME.get(key, key), Number(1).check(count)) for key, count in pairs.items())

    def read(self, text: str) -> FrozenDict:
        entries = [entry.partition(":") for entry in text.split(",") if entry.strip()]
        counts = {engine.strip(): Number(1).read(count) for engine, _, count in entries}
        if len(counts) < len(entries):
            raise ValueError("names an engine twice")
        return self.check(counts)

    def write(self, value: Any) -> str:
        return ",".join(f"{engine}:{count}" for engine, count in value.items())


class EngineList(Kind):
    def check(self, value: Any) -> tuple[str, ...]:
        names = value.split("|") if isinstance(value, str) else value or ()
        short_name = {engine: short for short, engine in ENGINE_OF_SHORT_NAME.items()}
        if not isinstance(names, (list, tuple, set, frozenset)):
            raise ValueError("must be a list of engines")
        engines = {_engine(name) for name in names if name}
        if engines - short_name.keys():
            raise ValueError(f"may only name {', '.join(ENGINE_OF_SHORT_NAME)}")
        return tuple(sorted(short_name[engine] for engine in engines))

    def read(self, text: str) -> tuple[str, ...]:
        return self.check([name.strip() for name in text.split("|") if name.strip() in ENGINE_OF_SHORT_NAME])

    def write(self, value: Any) -> str:
        return "|".join(value)


class Patterns(Kind):
    """A dict by node name or glob. A later glob beats an earlier one, so the order is part of the value."""

    def identity(self, value: Any) -> Hashable:
        return tuple(value.items())


class Labels(Patterns):
    def check(self, value: Any) -> FrozenDict:
        pairs = _pairs(value, "{'tower_1/*': 'side'}")
        if not all(label is None or isinstance(label, str) for label in pairs.values()):
            raise ValueError("must have strings as labels, or None to remove one")
        return value if isinstance(value, LabelTable) else pairs


class Placements(Patterns):
    def check(self, value: Any) -> FrozenDict:
        return FrozenDict((key, _engine(name)) for key, name in _pairs(value, "{'TopK': 'DNN_VM_AICPU'}").items())


class CoreLimits(Patterns):
    def check(self, value: Any) -> FrozenDict:
        pairs = _pairs(value, "{'tower_1/*': (8, 16)}")
        return FrozenDict((key, None if limits is None else self._counts(limits)) for key, limits in pairs.items())

    def _counts(self, limits: Any) -> tuple[Any, Any]:
        try:
            cube, vector = limits
            return Number(1).check(cube), Number(0).check(vector)
        except (TypeError, ValueError):
            raise ValueError(
                "must give each pattern its cube cores (from 1) and vector cores, such as (8, 16), or None to remove "
                "a limit"
            ) from None


class Waits(Patterns):
    def check(self, value: Any) -> FrozenDict:
        pairs = _pairs(value, "{'layers.*.shared:SwiGlu': 'layers.*:GroupedMatmul[0]'}")
        if not all(awaited is None or (isinstance(awaited, str) and awaited) for awaited in pairs.values()):
            raise ValueError("must give each pattern the pattern that it waits for, or None")
        return pairs


class Passes(Kind):
    def check(self, value: Any) -> tuple[Any, ...]:
        passes = (value,) if callable(value) else value or ()
        if not isinstance(passes, (list, tuple)) or not all(map(callable, passes)):
            raise ValueError("must be a list of functions that take (graph, context)")
        return tuple(passes)
