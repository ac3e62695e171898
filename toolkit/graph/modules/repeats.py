"""Which of a module's children are repeats of one another, such as the layers of a model."""

import fnmatch
import re
from collections import defaultdict
from os.path import commonprefix

import numpy as np

from toolkit.graph.arrays import Array, Ints
from toolkit.graph.modules.paths import is_class_of_pytorch

_INDEX = re.compile(r"\d+(?:-\d+)*[a-z]?(?![a-z\d])")  # 3, 5b and 2-11
_SMALLEST_BLOCK = 4
"""Smaller modules, such as `conv1` and `conv2`, are repeats only if they are equal, and many or items of a list."""
_MOST_NUMBERED_BY_HAND = 3
_LARGE_BLOCK = 16
"""Numbered modules of this size are repeats whatever they hold, as a model's dense and sparse layers are."""
_LEAST_LIKENESS = 0.6
_LEAST_SHARE_ALIKE = 0.75
_MOST_COMPARED = 64


class Contents:
    """Each module's class, if the file tells, and the types of the operators in it and below it."""

    def __init__(self, types: Ints, first: Ints, end: Ints, python_class: list[str | None]) -> None:
        """Those of module m are ``types[first[m]:end[m]]``."""
        self.python_class = python_class
        self._types = types
        self._first = first
        self._end = end
        self._type_count = int(types.max(initial=0)) + 1
        self.size: list[int] = (end - first).tolist()
        weights = np.random.default_rng(0).integers(2**63, size=self._type_count, dtype=np.uint64)
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(weights[types])])
        self.fingerprint: list[int] = (running[end] - running[first]).tolist()
        """Equal for modules with equally many operators of each type."""

    def _counts(self, module: int) -> Array:
        return np.bincount(self._types[self._first[module] : self._end[module]], minlength=self._type_count)

    def are_mostly_alike(self, modules: list[int]) -> bool:
        """Tell whether most of their operators are in modules that resemble the one of typical size."""
        compared = sorted(modules[:: len(modules) // _MOST_COMPARED + 1], key=self.size.__getitem__)
        counts = np.array([self._counts(module) for module in compared])
        sizes = counts.sum(axis=1)
        typical = counts[np.searchsorted(np.cumsum(sizes), sizes.sum() / 2)]
        is_alike = np.minimum(counts, typical).sum(axis=1) >= _LEAST_LIKENESS * np.maximum(counts, typical).sum(axis=1)
        return bool(sizes[is_alike].sum() >= _LEAST_SHARE_ALIKE * sizes.sum())


def _is_list_item(stem: str) -> bool:
    return stem.lstrip("./") == "*"


def _are_repeats(stem: str, name_count: int, modules: list[int], contents: Contents) -> bool:
    python_class, *other_classes = {contents.python_class[module] for module in modules}
    if _is_list_item(stem) and python_class and not other_classes and not is_class_of_pytorch(python_class):
        return True
    sizes = [contents.size[module] for module in modules]
    is_uniform = len({contents.fingerprint[module] for module in modules}) == 1
    if sum(sizes) < _SMALLEST_BLOCK * len(sizes):
        return is_uniform and (_is_list_item(stem) or name_count > _MOST_NUMBERED_BY_HAND)
    return is_uniform or min(sizes) >= _LARGE_BLOCK or contents.are_mostly_alike(modules)


def _common_name(parts: list[str], siblings: list[str]) -> str:
    """Return a glob if one fits just these siblings, and else a list in braces."""
    separator = parts[0][0] if parts[0][0] in "./" else ""
    names = [part.removeprefix(separator) for part in parts]
    start = commonprefix(names)  # noqa: RUF071 (these are no paths)
    end = commonprefix([name[len(start) :][::-1] for name in names])[::-1]  # noqa: RUF071
    glob = f"{separator}{start}*{end}"
    if len(start + end) > 2 and len(fnmatch.filter(siblings, glob)) == len(parts):
        return glob
    return separator + "{" + ",".join(names) + "}"


def repeat_names(children: dict[str, list[int]], contents: Contents) -> dict[str, str]:
    """Return, for each part that names a repeat, the part that stands for all of its kind.

    `children` has the modules of each name, one for each repeat of the parent, so that all of those agree.
    """
    by_stem = defaultdict(list)
    for part in children:
        by_stem[_INDEX.sub("*", part)].append(part)
    common: dict[str, str] = {}
    for stem, parts in by_stem.items():
        if stem.endswith("_*"):  # TensorFlow numbers all but the first: dense, dense_1
            parts = by_stem.get(stem[:-2], []) + parts
        if len(parts) > 1 and _are_repeats(
            stem, len(parts), [module for part in parts for module in children[part]], contents
        ):
            common |= dict.fromkeys(parts, stem[:-2] + "*" if parts[0] == stem[:-2] else stem)

    by_contents = defaultdict(list)
    for part, modules in children.items():
        first = modules[0]
        # Any two of PyTorch's Linear are alike, but `q` and `o` are no repeats.
        is_block = contents.size[first] >= _SMALLEST_BLOCK and not is_class_of_pytorch(contents.python_class[first])
        if part not in common and is_block:
            by_contents[contents.fingerprint[first]].append(part)
    for parts in by_contents.values():
        if len(parts) > 1:
            common |= dict.fromkeys(parts, _common_name(parts, list(children)))
    return common
