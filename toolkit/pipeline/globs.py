"""Finding the nodes whose names fit a glob, without reading every name for every glob."""

import fnmatch
import re
from bisect import bisect_left
from functools import cached_property
from itertools import repeat

import numpy as np

from toolkit.graph.arrays import Array, Groups, Ints, Objects, group_by, ints, rows
from toolkit.graph.column import Text, objects
from toolkit.graph.data import GraphData
from toolkit.graph.names import SEPARATOR

_WINDOW = 8
"""Bytes, so that a window is one 64-bit number."""
_SCANS_PER_INDEX = 20
"""Building the index costs about as much as so many scans of all names."""


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


class _Substrings:
    """Every window of some texts, in sorted order. The windows that begin with a given text lie side by side."""

    def __init__(self, texts: Objects) -> None:
        encoded = [_utf8(text) for text in texts.tolist()]
        self._end = np.cumsum([len(text) for text in encoded])
        joined = b"".join(encoded) + bytes(_WINDOW)
        windows = np.ndarray(len(joined) - _WINDOW, ">u8", joined, strides=(1,)).astype(np.uint64)
        self._start = np.argsort(windows)
        self._windows = windows[self._start]

    def _range(self, window: bytes) -> range:
        low, high = (np.uint64(int.from_bytes(window.ljust(_WINDOW, pad), "big")) for pad in (b"\0", b"\xff"))
        return range(self._windows.searchsorted(low), self._windows.searchsorted(high, "right"))

    def candidates(self, literals: list[str]) -> Array:
        """Return the texts that have the rarest window of these literals. No other text can hold all the literals."""
        pieces = list(map(_utf8, literals))
        windows = (
            piece[start : start + _WINDOW] for piece in pieces for start in range(max(len(piece) - _WINDOW, 0) + 1)
        )
        rarest = min(map(self._range, windows), key=len)
        return np.unique(self._end.searchsorted(self._start[rarest.start : rarest.stop], "right"))


class _Names:
    """A column of names. It scans them for the first globs, and indexes them if more globs follow."""

    def __init__(self, names: Text) -> None:
        self._names = names
        self._scanned = 0

    @cached_property
    def _nodes(self) -> Groups:
        return group_by(self._names.codes, len(self._names.values))

    @cached_property
    def _substrings(self) -> _Substrings:
        return _Substrings(self._names.values)

    def _candidates(self, pattern: str, first: int, end: int) -> Array:
        self._scanned += end - first
        # Where a class of characters ends depends on its content, so only the text before it counts.
        literals = list(filter(None, re.split(r"[*?]", pattern.partition("[")[0])))
        if self._scanned <= _SCANS_PER_INDEX * len(self._names.values) or not literals:
            return np.arange(first, end)
        codes = self._substrings.candidates(literals)
        return codes[(first <= codes) & (codes < end)]

    def fitting(self, pattern: str, prefix: str) -> Ints:
        # The names are sorted, so the text before the first wildcard selects a range of them.
        values = self._names.values
        first = bisect_left(values, prefix)
        end = bisect_left(values, prefix + "\U0010ffff")
        if first < end and pattern != prefix + "*":
            codes = self._candidates(pattern, first, end)
            # Most names end otherwise, which is quicker to see than that an expression does not fit.
            if ending := re.split(r"[*?\]]", pattern)[-1]:
                codes = codes[np.fromiter(map(str.endswith, values[codes], repeat(ending)), np.bool_, len(codes))]
            fits = re.compile(fnmatch.translate(pattern)).match
            return self._nodes.of_each(codes[rows(np.fromiter(map(fits, values[codes]), np.bool_, len(codes)))])[1]
        return self._nodes.items[self._nodes.start[first] : self._nodes.start[end]]


class Globs:
    """Matches any number of globs in one graph."""

    def __init__(self, graph: GraphData) -> None:
        self._graph = graph
        self._bare = _Names(graph.nodes.name)

    @cached_property
    def _qualified(self) -> _Names:
        graph = self._graph
        return _Names(Text.of(objects(graph.graphs.name)[graph.nodes.graph] + SEPARATOR + graph.nodes.name.decode()))

    def nodes(self, pattern: str) -> Ints:
        """Return the nodes whose name, or ``<graph>::<name>``, fits. A text without a wildcard fits none."""
        prefix = re.split(r"[*?\[]", pattern, maxsplit=1)[0]
        if prefix == pattern:
            return ints([])
        nodes = self._bare.fitting(pattern, prefix)
        return ints(np.union1d(nodes, self._qualified.fitting(pattern, prefix))) if SEPARATOR in pattern else nodes
