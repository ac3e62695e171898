"""Keeping a kernel's machine code on disk.

numba's own cache notices edits to a kernel's file only, mixes code with and without bounds checks, and raises or
crashes on a damaged file. Here each signature has one file, which starts with a seal: a digest of the machine code
and of all that it was made from. A file that is stale, damaged or half written breaks its seal and is rebuilt.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, config, serialize

from toolkit.jit.fingerprint import fingerprint

_SEAL_BYTES = hashlib.sha256().digest_size
_LIBRARIES = (sys.version, numba.__version__, np.__version__)


class KernelCache(caching.NullCache):
    """`compiled_with` is code of ours that shapes the machine code, though no kernel names it."""

    def __init__(self, dispatcher: Any, compiled_with: Callable[..., Any]) -> None:
        self._dispatcher = dispatcher
        self._compiled_with = compiled_with

    @cached_property
    def _storage(self) -> Any:
        """numba's choice of a folder, and its way to turn machine code into plain data."""
        try:
            return caching.CompileResultCacheImpl(self._dispatcher.py_func)
        except RuntimeError:  # neither the install folder nor the user's cache folder is writable
            return None

    @property
    def cache_path(self) -> str | None:
        return self._storage.locator.get_cache_path() if self._storage else None

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        if not self._storage:
            return None
        try:
            content = self._file(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        code = content[_SEAL_BYTES:]
        if content[:_SEAL_BYTES] != self._seal(signature, code):
            return None
        return self._storage.rebuild(context, pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._storage or not self._storage.check_cachable(compiled):
            return
        code = serialize.dumps(self._storage.reduce(compiled))
        file = self._file(signature, compiled.codegen)
        with suppress(OSError):  # the next process compiles again
            file.parent.mkdir(parents=True, exist_ok=True)
            file.unlink(missing_ok=True)  # it may be read-only, or another user's
            file.write_bytes(self._seal(signature, code) + code)

    def _file(self, signature: Any, codegen: Any) -> Path:
        """Variants that are used side by side get a file each. A stale file is overwritten, so none pile up."""
        function = self._dispatcher.py_func
        checks_bounds = bool(config.BOUNDSCHECK)  # type: ignore[attr-defined]
        variant = (str(signature), codegen.magic_tuple(), sys.implementation.cache_tag, checks_bounds)
        tag = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        return Path(str(self.cache_path), f"{function.__module__.rpartition('.')[2]}.{function.__name__}.{tag}.kernel")

    def _seal(self, signature: Any, code: bytes) -> bytes:
        origin = fingerprint(self._dispatcher, signature, self._compiled_with, _LIBRARIES)
        return hashlib.sha256(origin + code).digest()
