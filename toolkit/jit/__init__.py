"""How the sequential loops are compiled.

This package reaches into numba's internals. Run tests/test_kernels.py before raising the bound on numba's version.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from toolkit.gc_pause import gc_paused
from toolkit.jit.cache import KernelCache
from toolkit.jit.display import DISPLAY
from toolkit.jit.interpreting import InnerDispatcher, choosing_interpreter, interpreted_if_small
from toolkit.jit.interrupts import interruptible
from toolkit.jit.inventory import IMPORTED_KERNELS
from toolkit.jit.linking import InnerCompiler
from toolkit.jit.signatures import Longs, Octets, Signature, Table, widened, widened_from_python

__all__ = ["Longs", "Octets", "Table", "inner_kernel", "interpreted_if_small", "kernel"]

Function = TypeVar("Function", bound=Callable[..., Any])
_njit: Any = numba.njit  # its type hints leave out the flags that shorten compilation


def kernel(function: Function) -> Function:
    """Compile a loop on first use, and keep the machine code on disk until anything that it uses changes.

    Its annotations must be exact: see `signatures`.
    """
    dispatcher = _njit(nogil=True, no_cfunc_wrapper=True)(function)
    if dispatcher is not function:  # it is, under NUMBA_DISABLE_JIT
        dispatcher._cache = KernelCache(dispatcher, compiled_with=widened)
        dispatcher.compile = interruptible(gc_paused(makes_garbage=True)(_sharing_code(dispatcher)))
        dispatcher._compile_for_args = choosing_interpreter(dispatcher)
        IMPORTED_KERNELS.append(dispatcher)
    return cast(Function, dispatcher)


def _sharing_code(dispatcher: Any) -> Callable[[Signature], Any]:
    compile_exactly = dispatcher.compile

    def compile_widened(signature: Signature) -> Any:
        shared = tuple(map(widened_from_python, signature))
        entry_point = compile_exactly(shared)
        if shared != signature:  # so that the next such call finds the code without asking
            dispatcher._insert([argument._code for argument in signature], entry_point, False)
        return entry_point

    return compile_widened


def inner_kernel(function: Function) -> Function:
    """Compile a helper that only kernels call and that allocates no array.

    Without reference counting, a call costs nothing however many arrays it is handed.
    """
    helper = _njit(
        pipeline_class=InnerCompiler, forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )(function)
    if helper is not function:  # it is, under NUMBA_DISABLE_JIT
        helper.__class__ = InnerDispatcher
        # numba would compile the helper again for each mix of int32, int64 and constant arguments.
        resolve = helper.get_call_template
        helper.get_call_template = lambda types, keywords: resolve(tuple(map(widened, types)), keywords)
    return cast(Function, helper)


event.register("numba:compile", DISPLAY)
