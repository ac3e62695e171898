"""A digest of everything that numba freezes into a kernel's machine code."""

import hashlib
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any, cast

import numba
import numpy as np
from numba.extending import is_jitted


def fingerprint(kernel: Any, *more: object) -> bytes:
    """Digest a kernel's bytecode, the constants, enums, named tuples and kernels that it reaches, and `more`.

    It reads the loaded objects and no file, so a comment or an edit to anything else leaves it as it is.
    """
    description = _Description(_package_of(kernel.py_func.__module__))
    description.add((kernel, *more))
    return hashlib.sha256(repr(description.facts).encode()).digest()


def _package_of(module: str) -> str:
    return module.partition(".")[0]


def _names_in(code: CodeType) -> list[str]:
    """The globals and attributes that the code names, with those of its inner functions."""
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for each in inner for name in _names_in(each))]


class _Description:
    """Lists facts that are the same in every process. Libraries are known by name only: their versions cover them."""

    def __init__(self, package: str) -> None:
        self.facts: list[object] = []
        self._package = package
        self._seen: dict[object, int] = {}

    def add(self, value: Any, names: tuple[str, ...] = ()) -> None:
        """`names` are the attributes that may be read from the value, if it is a module or a class."""
        if is_jitted(value):
            self.facts.append(sorted(value.targetoptions.items()))
            self._add_function(value.py_func)
        elif isinstance(value, FunctionType) and _package_of(value.__module__) == self._package:
            self._add_function(value)
        elif isinstance(value, CodeType):
            self.facts.append((value.co_code, value.co_names, value.co_varnames, value.co_argcount))
            self.add(value.co_consts)
        elif isinstance(value, ModuleType):
            self.facts.append(value.__name__)
            self._add_attributes(value, value.__name__, names)
        elif isinstance(value, type):
            self._add_class(value, names)
        elif isinstance(value, numba.types.Type):
            self._add_argument_type(value)
        elif isinstance(value, tuple):
            self._add_class(type(value))
            self.facts.append(len(value))
            for element in value:
                self.add(element, names)
        elif isinstance(value, np.ndarray):
            self.facts.append((str(value.dtype), value.shape, value.tobytes()))
        elif isinstance(value, frozenset | set):
            self.facts.append(sorted(map(repr, value)))
        elif callable(value):
            self.facts.append((getattr(value, "__module__", None), getattr(value, "__name__", None)))
        else:
            self.facts.append(repr(value))

    def _is_new(self, key: object) -> bool:
        is_new = key not in self._seen
        self.facts.append(self._seen.setdefault(key, len(self._seen)))
        return is_new

    def _add_function(self, function: Any) -> None:
        if not self._is_new(function):
            return
        names = tuple(dict.fromkeys(_names_in(function.__code__)))
        closure = tuple(cell.cell_contents for cell in function.__closure__ or ())
        self.add((function.__module__, function.__code__, function.__defaults__, closure), names)
        self._add_named(function.__globals__, names)

    def _add_class(self, cls: type, names: tuple[str, ...] = ()) -> None:
        self.facts.append((cls.__module__, cls.__qualname__))
        if issubclass(cls, Enum):
            self.facts.append([(name, member.value) for name, member in cls.__members__.items()])
        elif issubclass(cls, tuple):
            self.facts.append((getattr(cls, "_fields", None), getattr(cls, "_field_defaults", None)))
        else:
            self._add_attributes(cls, cls.__module__, names)

    def _add_attributes(self, owner: object, module: str, names: tuple[str, ...]) -> None:
        if _package_of(module) == self._package and self._is_new((owner, names)):
            self._add_named(vars(owner), names)

    def _add_named(self, namespace: Any, names: tuple[str, ...]) -> None:
        for name in names:
            if name in namespace:
                self.facts.append(name)
                self.add(namespace[name], names)

    def _add_argument_type(self, argument: Any) -> None:
        """numba's name for a named tuple leaves out the fields, whose order the machine code relies on."""
        self.facts.append(str(argument))
        if isinstance(argument, numba.types.BaseNamedTuple | numba.types.EnumMember):
            self._add_class(cast(Any, argument).instance_class)
        if isinstance(argument, numba.types.BaseTuple):
            self.add(tuple(cast(Any, argument)))
        elif isinstance(argument, numba.types.List | numba.types.ListType):
            self.add(argument.dtype)
