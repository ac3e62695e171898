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
from numba.core import caching, compiler, config, serialize
from numba.core.runtime import rtsys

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

    @cached_property
    def _folders(self) -> list[Path]:
        """Where to look. Whoever made a read-only install may have compiled into it."""
        folders = [Path(self.cache_path)] if self.cache_path else []
        if not config.CACHE_DIR:  # type: ignore[attr-defined]
            folders.append(Path(self._dispatcher.py_func.__code__.co_filename).with_name("__pycache__"))
        return list(dict.fromkeys(folders))

    def _stored(self, signature: Any) -> bytes | None:
        for folder in self._folders:
            with suppress(OSError):
                content = (folder / self._file_name(signature)).read_bytes()
                code = content[_SEAL_BYTES:]
                if content[:_SEAL_BYTES] == self._seal(signature, code):
                    return code
        return None

    def holds(self, signature: Any) -> bool:
        return self._stored(signature) is not None

    def load_overload(self, signature: Any, context: Any) -> Any:
        code = self._stored(signature)
        if code is None:
            return None
        # numba would load all that it can compile, which takes longer than most plans.
        rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not self._storage or not self._storage.check_cachable(compiled):
            return
        code = serialize.dumps(self._storage.reduce(compiled))
        path = Path(str(self.cache_path), self._file_name(signature))
        with suppress(OSError):  # the next process compiles again
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # it may be read-only, or another user's
            with path.open("xb") as file:  # of two processes, only one writes
                file.write(self._seal(signature, code) + code)

    def _file_name(self, signature: Any) -> str:
        """Variants that are used side by side get a file each. A stale file is overwritten, so none pile up."""
        function = self._dispatcher.py_func
        processor = self._dispatcher.targetctx.codegen().magic_tuple()
        checks_bounds = bool(config.BOUNDSCHECK)  # type: ignore[attr-defined]
        variant = (str(signature), processor, sys.implementation.cache_tag, checks_bounds)
        tag = hashlib.sha256(repr(variant).encode()).hexdigest()[:16]
        return f"{function.__module__.rpartition('.')[2]}.{function.__name__}.{tag}.kernel"

    def _seal(self, signature: Any, code: bytes) -> bytes:
        origin = fingerprint(self._dispatcher, signature, self._compiled_with, _LIBRARIES)
        return hashlib.sha256(origin + code).digest()
