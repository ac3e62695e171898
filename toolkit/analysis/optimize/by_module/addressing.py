"""How a model's code reaches some of its modules, and not the others."""

import keyword
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from toolkit.graph.arrays import Ints, mask_of, rows
from toolkit.graph.modules.matching import matching_modules
from toolkit.graph.modules.tree import ROOT, ModuleTree


def _access(parts: Sequence[str]) -> str:
    """
    >>> _access(["towers", "1", "a-b"])
    "self.towers[1]['a-b']"
    """
    text = "self"
    for part in parts:
        if part.isidentifier() and not keyword.iskeyword(part):
            text += f".{part}"
        else:
            text += f"[{int(part)}]" if _is_index(part) else f"[{part!r}]"
    return text


def _is_index(part: str) -> bool:
    return part.isascii() and part.isdigit() and len(part) < 10


def _below(tree: ModuleTree, modules: Ints, outer: Ints) -> list[str]:
    """Return what the path of each module adds to that of one around it."""
    return [path.removeprefix(start) for path, start in zip(tree.path[modules], tree.path[outer], strict=True)]


def calls_of(tree: ModuleTree, modules: Ints, callers: Ints) -> tuple[list[str], list[str]]:
    """Return how their callers reach these modules, and the condition on a loop's `i` if they are only some."""
    paths = [re.split("[./]", path.strip("./")) for path in _below(tree, modules, callers)]
    *holder, _ = paths[0]
    if not tree.is_repeat[modules[0]] or not all(_is_index(path[-1]) and path[:-1] == holder for path in paths):
        return list(dict.fromkeys(map(_access, paths))), []
    calls = [f"{_access(holder)}[i]"]
    all_items = rows(np.isin(tree.parent, tree.parent[modules]))
    if len(all_items) == len(modules):
        return calls, []
    indices = sorted({int(path[-1]) for path in paths})
    return calls, [f"i == {indices[0]}" if len(indices) == 1 else f"i in {tuple(indices)}"]


def has_other_users(tree: ModuleTree, owners: Ints, modules: Ints) -> bool:
    """Tell whether other modules run the code in which these owners call, or are, these modules."""
    own_classes = set(tree.python_class[owners])
    has_class = tree.python_class.astype(np.bool_)
    has_same_class = np.array([python_class in own_classes for python_class in tree.python_class])
    is_alike = np.where(has_class, has_same_class, np.isin(tree.pattern, tree.pattern[owners]))
    is_alike[owners] = False
    tails = set(_below(tree, modules, owners))
    return any(path + tail in tree.row_of_path for path in tree.path[is_alike] for tail in tails)


def _spellings(tree: ModuleTree, module: int) -> Iterator[str]:
    """Yield the module's pattern, then with ever fewer wildcards, the outer ones staying longest."""
    outer = module
    while outer != ROOT:
        yield tree.patterns[tree.pattern[outer]] + tree.path[module].removeprefix(tree.path[outer])
        outer = tree.parent[outer]


def names_for(tree: ModuleTree, modules: Ints) -> list[str]:
    """Name exactly these modules, with wildcards where all that they fit are among them."""
    is_chosen = mask_of(modules, len(tree))
    is_named = np.zeros(len(tree), np.bool_)
    fitting = cache(partial(matching_modules, tree))
    names = []
    for module in rows(is_chosen).tolist():
        if not is_named[module]:
            exact = (name for name in _spellings(tree, module) if is_chosen[fitting(name)].all())
            names.append(next(exact, tree.path[module]))
            is_named |= fitting(names[-1])
    return names
