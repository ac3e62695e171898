"""A kernel's annotations give the one signature that it is compiled for, so it can be compiled before it is called.

An array is contiguous and has one dimension, unless it is a `Table`. An array of records names their dtype, as in
``Annotated[Array, TOKEN]``. The fields of a named tuple follow the same rules.
"""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

_Rows = TypeVar("_Rows")
_TWO_DIMENSIONS = "two dimensions"

Longs = NDArray[np.int64]
Octets = NDArray[np.uint8]
Table = Annotated[_Rows, _TWO_DIMENSIONS]
"""`Table[Ints]` has rows and columns."""

Signature = tuple[Any, ...]
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}


class VagueAnnotation(TypeError):
    """An annotation leaves open which type the machine code takes."""


def declared_signature(function: Callable[..., Any]) -> Signature:
    hints = get_type_hints(function, include_extras=True)
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    return tuple(_declared_type(hints.get(name), f"{function.__name__}: {name}") for name in names)


def _declared_type(hint: Any, place: str) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if isinstance(hint, type) and issubclass(hint, tuple):
        fields = get_type_hints(hint, include_extras=True)
        return types.BaseTuple.from_types([_declared_type(fields[name], f"{place}.{name}") for name in fields], hint)
    array, *marks = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    dtypes = [mark for mark in marks if isinstance(mark, np.dtype)]
    element = dtypes[0] if dtypes else _element_of(array)
    if element is Any:
        raise VagueAnnotation(f"{place} needs an exact type, such as Longs, Table[Ints] or Annotated[Array, ROW].")
    dimensions = 2 if any(mark is _TWO_DIMENSIONS for mark in marks) else 1
    return types.Array(numba.from_dtype(np.dtype(element)), dimensions, "C")


def _element_of(array: Any) -> Any:
    """Return the X of NDArray[X], which numpy spells ndarray[shape, dtype[X]], or else Any."""
    while get_args(array):
        array = get_args(array)[-1]
    return array if isinstance(array, type) and issubclass(array, np.generic) else Any


def widened(argument: Any) -> Any:
    """Drop the differences between argument types that are not worth machine code of their own."""
    argument = types.unliteral(argument)
    if argument in types.signed_domain:
        return types.int64
    return argument


def widened_from_python(argument: Any) -> Any:
    """A call from Python converts field by field, so this reaches into tuples. pandas gives read-only arrays."""
    if isinstance(argument, types.Array):
        return argument.copy(readonly=False)
    if isinstance(argument, types.BaseNamedTuple):
        fields: Any = argument
        return types.BaseTuple.from_types(list(map(widened_from_python, fields)), fields.instance_class)
    return widened(argument)
