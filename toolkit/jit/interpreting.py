"""Running a kernel as plain Python, where that is quicker than compiling it.

A plan's summary needs the kernels for memory and for simulation. On a small graph Python runs them in milliseconds,
and compiling them would make the very first plan take half as long again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numba.core.registry import CPUDispatcher

from toolkit.jit.signatures import widened_from_python

MOST_ROWS = 4_000
_is_allowed = ContextVar("is_allowed", default=False)


@contextmanager
def interpreted_if_small() -> Iterator[None]:
    """Within this, a kernel that is not in the cache is compiled only if it is handed a long array."""
    token = _is_allowed.set(True)
    try:
        yield
    finally:
        _is_allowed.reset(token)


class InnerDispatcher(CPUDispatcher):
    """An inner kernel has no machine code of its own, so a call from Python runs its source."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.py_func(*arguments, **keywords)


def _arrays_in(value: Any) -> list[Any]:
    if isinstance(value, tuple):
        return [array for field in value for array in _arrays_in(field)]
    return [value] if isinstance(value, np.ndarray) else []


def _as_compiled_code_gives(result: Any) -> Any:
    if isinstance(result, tuple):
        return tuple(map(_as_compiled_code_gives, result))
    return result.item() if isinstance(result, np.generic) else result


def choosing_interpreter(dispatcher: Any) -> Callable[..., Any]:
    """Wrap the method by which numba gets the code for a call's arguments."""
    compile_for = dispatcher._compile_for_args

    def interpret(*arguments: Any) -> Any:
        writable = [array for array in _arrays_in(arguments) if array.flags.writeable]
        originals = [array.copy() for array in writable]
        try:
            with np.errstate(all="raise"):
                return _as_compiled_code_gives(dispatcher.py_func(*arguments))
        except (FloatingPointError, OverflowError):  # numba widens an int32 before it computes, and numpy does not
            for array, original in zip(writable, originals, strict=True):
                array[...] = original
            return compile_for(*arguments)(*arguments)

    def choose(*arguments: Any) -> Any:
        if _is_allowed.get() and all(len(array) <= MOST_ROWS for array in _arrays_in(arguments)):
            signature = tuple(widened_from_python(dispatcher.typeof_pyval(argument)) for argument in arguments)
            if signature not in dispatcher.overloads and not dispatcher._cache.holds(signature):
                return interpret
        return compile_for(*arguments)

    return choose
