"""How the sequential loops are compiled.

This package reaches into numba's internals. Run tests/test_kernels.py before raising the bound on numba's version.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from toolkit.jit.cache import KernelCache
from toolkit.jit.interrupts import interruptible
from toolkit.progress import announce

Function = TypeVar("Function", bound=Callable[..., Any])
_njit: Any = numba.njit  # its type hints leave out the flags that shorten compilation


def kernel(function: Function) -> Function:
    """Compile a loop on first use, and keep the machine code on disk until anything that it uses changes."""
    dispatcher = _njit(nogil=True, no_cfunc_wrapper=True)(function)
    if dispatcher is not function:  # it is, under NUMBA_DISABLE_JIT
        dispatcher._cache = KernelCache(dispatcher, compiled_with=_widened)
        dispatcher.compile = interruptible(dispatcher.compile)
    return cast(Function, dispatcher)


def inner_kernel(function: Function) -> Function:
    """Compile a helper that only kernels call and that allocates no array.

    Without reference counting, a call costs nothing however many arrays it is handed.
    """
    helper = _njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)
    if helper is not function:  # it is, under NUMBA_DISABLE_JIT
        # numba would compile the helper again for each mix of int32, int64 and constant arguments.
        resolve = helper.get_call_template
        helper.get_call_template = lambda types, keywords: resolve(tuple(map(_widened, types)), keywords)
    return cast(Function, helper)


def _widened(argument: Any) -> Any:
    argument = numba.types.unliteral(argument)
    return numba.int64 if argument in numba.types.signed_domain else argument


class _FirstCompileNotice(event.Listener):
    """Tells the user, once per process, why a call that is normally instant takes seconds."""

    told = False

    def on_start(self, started: event.Event) -> None:
        cache = getattr(started.data["dispatcher"], "_cache", None)
        if self.told or not isinstance(cache, KernelCache):
            return
        self.told = True
        if cache.cache_path:
            announce("compiling for this machine. This takes a few seconds, once.")
        else:
            announce("compiling for this machine. To do that only once, set NUMBA_CACHE_DIR to a writable folder.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompileNotice())
