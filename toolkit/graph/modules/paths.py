"""The path of the module that holds each node, from torchair's ``nn_module_stack`` or from the node's name."""

import re
from typing import NamedTuple

from toolkit.graph.arrays import NONE, Ints, ints, lookup, rows
from toolkit.graph.attributes import MODULE_STACK, ORIGINAL_NAMES
from toolkit.graph.data import GraphData

# torchair prints a dict with a pair for each enclosing module: ("L['self'].layers.0", <class 'models.Layer'>).
_STACK_ENTRY = re.compile(r"""\((?:"([^"]*)"|'([^']*)'), (?:<class )?'([^']*)'>?\)""")
# Dynamo writes a path as the Python expression that reaches the module.
_ACCESS_WORDS = re.compile(r"\b(?:[LG]\['self'\]|[LG](?=\[)|getattr(?=\()|_modules\b|slice\([^)]*\))")
_WRAPPED_BY_PARSER = "PartitionedCall_/"


class Paths(NamedTuple):
    of_node: Ints
    """A row of `paths`."""
    paths: list[tuple[str, ...]]
    """Each part but the first begins with its separator. A node of the model itself has no parts."""
    classes: dict[str, str]
    """By path, the Python class of the module, where the file tells."""


def is_class_of_pytorch(python_class: str | None) -> bool:
    return python_class is not None and python_class.startswith("torch.")


def _joined(words: list[str], separator: str) -> tuple[str, ...]:
    return (*words[:1], *(separator + word for word in words[1:]))


def _attribute_path(expression: str) -> tuple[str, ...]:
    """
    >>> _attribute_path("getattr(L['self']._modules['layers'], '0').mlp")
    ('layers', '.0', '.mlp')
    """
    return _joined(re.findall(r"[\w-]+", _ACCESS_WORDS.sub("", expression)), ".")


def scope_path(scope: str) -> tuple[str, ...]:
    """Split the scopes of a name. PyTorch's ONNX exporter begins with a slash, and says a list's name twice.

    >>> scope_path("encoder/layer_0"), scope_path("/blocks/blocks.3/attn")
    (('encoder', '/layer_0'), ('blocks', '.3', '.attn'))
    """
    scopes = [word for word in scope.split("/") if word]
    if not scope.startswith("/"):
        return _joined(scopes, "/")
    own = [word.removeprefix(f"{outer}.") for outer, word in zip(["/", *scopes], scopes, strict=False)]
    return _joined([word for scopes in own for word in scopes.split(".") if word], ".")


def _scope_of(name: str) -> str:
    """GE names a fused kernel by joining the names of its operators, so its first scope may come again."""
    if name.startswith(_WRAPPED_BY_PARSER):
        name = name[len(_WRAPPED_BY_PARSER) - 1 :]
    first_scope = name[: name.find("/", 1) + 1]
    again = name.find(first_scope, len(first_scope) + 1) if len(first_scope) > 3 else NONE
    if again != NONE and "/" not in name[again - 1] and not name[again - 1].startswith("_"):
        name = name[:again]
    return name.rpartition("/")[0]


def _numbered(texts: list[str]) -> tuple[Ints, list[str]]:
    number: dict[str, int] = {}
    return ints([number.setdefault(text, len(number)) for text in texts]), list(number)


def _from_names(graph: GraphData) -> Paths:
    names = graph.nodes.name.decode()
    originals = graph.attr(ORIGINAL_NAMES)
    for node in rows(originals.where()).tolist():
        names[node] = originals[node][0]
    of_node, scopes = _numbered([_scope_of(name) if "/" in name else "" for name in names.tolist()])
    return Paths(of_node, [scope_path(scope) for scope in scopes], {})


def _from_stacks(graph: GraphData) -> Paths:
    column = graph.attr(MODULE_STACK)
    of_value, stacks = _numbered([value if isinstance(value, str) else "" for value in column.values])
    paths = []
    classes = {}
    for stack in stacks:
        path: tuple[str, ...] = ()
        for double_quoted, single_quoted, python_class in _STACK_ENTRY.findall(stack):
            path = _attribute_path(double_quoted or single_quoted)
            classes["".join(path)] = python_class
        paths.append(path)
    return Paths(ints(lookup(of_value, column.codes, len(paths))), [*paths, ()], classes)


def paths_of(graph: GraphData) -> Paths:
    return _from_stacks(graph) if graph.has(MODULE_STACK).any() else _from_names(graph)
