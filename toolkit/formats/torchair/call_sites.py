"""The line that calls a module. A dump has only innermost lines, so this one is looked up in the user's source."""

import ast
import warnings
from collections.abc import Collection
from pathlib import Path

_LARGEST_BYTES = 2**22


def _parsed(file: Path) -> ast.Module | None:
    """The source is parsed, never run."""
    try:
        if file.suffix != ".py" or not file.is_file() or file.stat().st_size > _LARGEST_BYTES:
            return None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as about a backslash in one of the user's strings
            return ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _is_attribute_call(node: ast.AST, attributes: Collection[str]) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="self"), attr=attribute)):
            return attribute in attributes
    return False


def call_lines(file: Path, python_class: str, attributes: Collection[str]) -> list[int]:
    """Return the lines on which a class calls ``self.<attribute>(...)``. There are none if the file is not at hand."""
    source = _parsed(file)
    if source is None:
        return []
    name = python_class.rpartition(".")[2]
    definitions = [node for node in ast.walk(source) if isinstance(node, ast.ClassDef) and node.name == name]
    if len(definitions) != 1:
        return []
    calls = (node for node in ast.walk(definitions[0]) if isinstance(node, ast.Call))
    return sorted({call.lineno for call in calls if _is_attribute_call(call, attributes)})
