"""How the sequential loops are compiled.

numba's cache notices edits to a kernel's own file only, so a kernel and the kernels it calls share a module.
The search's kernels do not, and `analysis.optimize.rounds` makes up for it.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from toolkit.progress import announce

Function = TypeVar("Function", bound=Callable[..., Any])
_njit: Any = numba.njit  # its type hints leave out the flags that shorten compilation


def _compile(function: Function, **flags: bool) -> Function:
    try:
        return cast(Function, _njit(cache=True, no_cfunc_wrapper=True, **flags)(function))
    except RuntimeError:  # neither the install folder nor the user's cache folder is writable
        return cast(Function, _njit(no_cfunc_wrapper=True, **flags)(function))


def kernel(function: Function) -> Function:
    """Compile a loop on first use, and keep the machine code on disk."""
    return _compile(function, nogil=True)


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
        if not self.told and str(started.data["dispatcher"].py_func.__module__).startswith("toolkit."):
            self.told = True
            announce("compiling for this machine. This takes a few seconds, once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstCompileNotice())
