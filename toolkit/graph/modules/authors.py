"""Whose code a module runs: the user's, which can be edited, or PyTorch's own."""

import numpy as np

from toolkit.graph.arrays import Bools, Ints, lookup
from toolkit.graph.modules.paths import is_class_of_pytorch
from toolkit.graph.modules.tree import ROOT, ModuleTree


def is_pytorchs(tree: ModuleTree) -> Bools:
    """Mark the modules such as ``nn.Linear`` and ``nn.Sequential``."""
    return np.array([is_class_of_pytorch(name) for name in tree.python_class], np.bool_)


def is_called(tree: ModuleTree) -> Bools:
    """A ModuleList or ModuleDict is never called, so torchair records no class for it, but does for its items."""
    has_class = tree.python_class.astype(np.bool_)
    if not has_class.any():
        return np.ones(len(tree), np.bool_)
    has_class[ROOT] = True
    return has_class


def owners(tree: ModuleTree) -> Ints:
    """Return, per module, the innermost one of the user's that is it or holds it. Its operators have lines there."""
    is_owner = is_called(tree) & ~is_pytorchs(tree)
    is_owner[ROOT] = True
    return tree.enclosing(is_owner)


def is_called_by_pytorch(tree: ModuleTree) -> Bools:
    """Mark the modules, such as the items of an ``nn.Sequential``, that no `with` block fits around."""
    return lookup(is_pytorchs(tree), lookup(tree.enclosing(is_called(tree)), tree.parent), False)


def as_the_user_calls_them(tree: ModuleTree) -> Ints:
    """Return each module, or for a part of one of PyTorch's, that one: all its parts have the line of its call."""
    return tree.enclosing(is_called(tree) & ~(is_pytorchs(tree) & is_called_by_pytorch(tree)))
