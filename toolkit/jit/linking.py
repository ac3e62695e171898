"""Compiling an inner kernel only as far as linking needs.

numba optimises each function and makes its machine code, and does both again inside every caller. Nothing ever calls
the machine code of an inner kernel, so that work is left to the kernel at the top, which does it once.
"""

from types import SimpleNamespace
from typing import Any

from numba.core import codegen, compiler


class _LinkedOnly(codegen.JITCodeLibrary):
    @property
    def codegen(self) -> Any:
        """numba would store a pointer in the machine code, of which there is none."""
        return SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class InnerCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedOnly(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
