"""The statements of torchair's ``.py`` dump. It is parsed, never run.

In torchair: fx2ge_converter.py, GeConcreteGraph.converter_context, and _ge_graph.py, GeGraph.add_python_code.
"""

import re
from pathlib import Path
from typing import NamedTuple

from toolkit.graph.attributes import CORE_LIMITS, SUPER_KERNEL_SCOPE, USER_LABEL

_MARK = b"from torchair._ge_concrete_graph import ge_apis as ge"
_LARGEST_BYTES = 2**28
_COMMENT = re.compile(r'# File "(?P<file>[^"]+)", line (?P<line>\d{1,9}),')
_CALL = re.compile(r"## FX Code: [^=]*= (?P<function>[^(]+)(?P<arguments>.*)")
_OPERATOR = re.compile(r"(?P<outputs>[^#=][^=]*)= ge\.(?P<type>\w+)\((?P<arguments>.*)")
_NODE_NAME = re.compile(r'node_name="([^"]+)"')
_WORD = re.compile(r"\w+")
_LIBRARY = re.compile(r"[\\/]torchair[\\/](?:scope|ops)[\\/]|-packages[\\/](?:torch|torch_npu|torchair)[\\/]")
_WRITE_BACK = "torch.ops.aten.copy_.default"
"""PyTorch moves the end of an in-place call to the end of the graph."""
_SCOPE_ENTER = "torch.ops.air.scope_enter.default"
_SCOPE_EXIT = "torch.ops.air.scope_exit.default"
SCOPE_ATTRIBUTES = (USER_LABEL, SUPER_KERNEL_SCOPE, CORE_LIMITS[0])


class Operator(NamedTuple):
    name: str
    type: str
    producers: list[int]
    """Earlier operators."""
    is_in_scope: tuple[bool, ...]
    """For each kind of scope."""
    comment: int
    """The last ``# File`` comment above it."""
    is_in_doubt: bool
    """The trace may have left the place of that comment."""


def _place_in(line: str) -> str | None:
    """Any other line may be a damaged comment, so it ends the place before it too."""
    comment = _COMMENT.match(line)
    return f"{comment['file']}:{comment['line']}" if comment and not _LIBRARY.search(comment["file"]) else None


class Trace:
    """Follows the dump line by line."""

    def __init__(self, code: str) -> None:
        self.operators: list[Operator] = []
        self.places: list[str | None] = [None]
        """Per comment, ``file:line`` unless it lies in PyTorch or torchair."""
        self._operator_of_variable: dict[str, int] = {}
        self._places_opened_by: dict[str, set[str | None]] = {}
        self._open_scopes: list[str] = []
        self._is_in_scope = (False,) * len(SCOPE_ATTRIBUTES)
        self._is_in_doubt = False
        self._is_new_place = False
        for line in filter(str.strip, re.split("[\r\n]", code)):
            if call := _CALL.match(line):
                self._follow_place(call["function"])
                self._follow_scopes(call["function"], call["arguments"])
            elif operator := _OPERATOR.match(line):
                self._add(_WORD.findall(operator["outputs"]), operator["type"], operator["arguments"])
            else:
                self.places.append(_place_in(line))
                self._is_new_place = True

    def _follow_place(self, function: str) -> None:
        """A comment holds until a call of the kind that opened an earlier one: the trace may have gone back there."""
        place = self.places[-1]
        if self._is_new_place:
            self._places_opened_by.setdefault(function, set()).add(place)
            self._is_in_doubt = False
        elif function == _WRITE_BACK or self._places_opened_by.get(function, {place}) != {place}:
            self._is_in_doubt = True
        self._is_new_place = False

    def _follow_scopes(self, function: str, arguments: str) -> None:
        if function == _SCOPE_ENTER:
            self._open_scopes.append(arguments)
        elif function == _SCOPE_EXIT and self._open_scopes:
            self._open_scopes.pop()
        else:
            return
        self._is_in_scope = tuple(map(self._has_open_scope, SCOPE_ATTRIBUTES))

    def _has_open_scope(self, attribute: str) -> bool:
        """A scope with an empty name suspends the one around it."""
        innermost = next((scope for scope in reversed(self._open_scopes) if repr(attribute) in scope), None)
        return innermost is not None and "], [''" not in innermost

    def _add(self, outputs: list[str], kind: str, arguments: str) -> None:
        """A variable is named after its operator and output, as in ``MatMul_3_0``."""
        if not outputs:
            return
        named = _NODE_NAME.search(arguments)
        name = named[1] if named else outputs[0].rpartition("_")[0]
        variables = _WORD.findall(_NODE_NAME.sub("", arguments))
        producers = [self._operator_of_variable[word] for word in variables if word in self._operator_of_variable]
        self._operator_of_variable |= dict.fromkeys(outputs, len(self.operators))
        self.operators.append(
            Operator(name, kind, producers, self._is_in_scope, len(self.places) - 1, self._is_in_doubt)
        )


def read_dump(code_file: Path) -> str:
    """Return "" for a file that is no dump."""
    try:
        code = code_file.read_bytes() if code_file.is_file() and code_file.stat().st_size < _LARGEST_BYTES else b""
    except OSError:
        return ""
    return code.decode(errors="replace") if _MARK in code[:1000] else ""
