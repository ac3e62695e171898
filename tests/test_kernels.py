"""A kernel's machine code is reused exactly as long as it is right."""

import importlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import caching
from numba.core.codegen import JITCodeLibrary

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")

PARTS = """
from enum import IntEnum
from typing import NamedTuple
import numpy as np
from toolkit.jit import inner_kernel

IMPORTED = 1
ATTRIBUTE = 10
DEEP = 100
TABLE = np.array([1000])
UNUSED = 5

class Rule(IntEnum):
    FIRST = 10000

class Span(NamedTuple):
    low: int; high: int

class Work(NamedTuple):
    span: Span
    weight: float

@inner_kernel
def helper(value, extra=0):
    return value + DEEP + extra
"""
LOOPS = """
from trial import parts
from trial.parts import IMPORTED, TABLE, Rule, helper
from toolkit.jit import kernel

@kernel
def total(work):
    return helper(IMPORTED) + parts.ATTRIBUTE + TABLE[0] + Rule.FIRST.value + work.span.high

@kernel
def element(array, index):
    return array[index]
"""
TOTAL = 11_111


class Package:
    """Two modules on disk. Each `load` imports them afresh, as a new process would."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        for name, text in {"__init__": "", "parts": PARTS, "loops": LOOPS}.items():
            (folder / f"{name}.py").write_text(text)

    def forget(self):
        for name in ("trial", "trial.parts", "trial.loops"):
            sys.modules.pop(name, None)

    def load(self):
        self.forget()
        return importlib.import_module("trial.loops")

    def run(self):
        """Return the kernel's result, and whether it came from the cache."""
        loops = self.load()
        result = loops.total(loops.parts.Work(loops.parts.Span(low=7, high=0), 1.0))
        return result, bool(loops.total.stats.cache_hits)

    def edit(self, old, new):
        assert old in PARTS
        (self.folder / "parts.py").write_text(PARTS.replace(old, new))

    def cache_files(self):
        return sorted(self.folder.glob("__pycache__/*"))


@pytest.fixture
def package(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    trial = Package(tmp_path / "trial")
    yield trial
    trial.forget()


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("IMPORTED = 1", "IMPORTED = 2", 1),
        ("ATTRIBUTE = 10", "ATTRIBUTE = 20", 10),
        ("DEEP = 100", "DEEP = 200", 100),
        ("[1000]", "[2000]", 1000),
        ("FIRST = 10000", "FIRST = 20000", 10000),
        ("value + DEEP", "value - DEEP", -200),
        ("extra=0", "extra=3", 3),
        ("low: int; high: int", "high: int; low: int", 0),
    ],
)
def test_a_kernel_does_not_outlive_what_it_uses(package, old, new, change):
    assert package.run() == (TOTAL, False)
    files = package.cache_files()
    package.edit(old, new)
    assert package.run() == (TOTAL + change, False)
    assert package.run() == (TOTAL + change, True)
    assert package.cache_files() == files


def test_an_edit_to_something_else_compiles_nothing(package):
    package.run()
    package.edit("UNUSED = 5", "# A comment moves every line.\nUNUSED = 6")
    assert package.run() == (TOTAL, True)


def test_a_damaged_cache_is_rebuilt(package):
    package.run()
    for damage in (lambda _: b"", lambda old: old[: len(old) // 2], lambda old: old[:999] + b"?" * 99 + old[1098:]):
        for file in package.cache_files():
            file.write_bytes(damage(file.read_bytes()))
        assert package.run() == (TOTAL, False)
        assert package.run() == (TOTAL, True)


def test_a_cache_that_cannot_be_written_is_done_without(package):
    package.run()
    for file in package.cache_files():
        file.unlink()
        file.mkdir()
    assert package.run() == (TOTAL, False)


def test_kernels_run_with_no_cache_folder_at_all(package, monkeypatch):
    (blocked := package.folder / "__pycache__").touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(blocked))
    assert package.run() == package.run() == (TOTAL, False)


def test_code_with_bounds_checks_is_kept_apart(package, monkeypatch):
    first_half = np.arange(4)[:2]
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 0)
    assert package.load().element(first_half, 3) == 3
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        package.load().element(first_half, 3)
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 0)
    element = package.load().element
    assert element(first_half, 3) == 3
    assert element.stats.cache_hits


def test_ctrl_c_inside_a_callback_of_llvm_is_not_lost(package, monkeypatch):
    engine = package.load().total.targetctx.codegen()._engine._ee
    presses = [signal.SIGINT]

    def press_ctrl_c(module):
        if presses:
            signal.raise_signal(presses.pop())
        return JITCodeLibrary._object_getbuffer_hook(module)

    monkeypatch.setattr(engine, "_object_cache_getbuffer", press_ctrl_c)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    try:
        with pytest.raises(KeyboardInterrupt):
            package.run()
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
    assert package.run()[0] == TOTAL


LIST_FINGERPRINTS = """
import importlib, pkgutil, toolkit
from numba.extending import is_jitted
from toolkit.jit.fingerprint import fingerprint
for module in pkgutil.walk_packages(toolkit.__path__, "toolkit."):
    if not module.name.startswith("toolkit.ui") and not module.name.endswith("__main__"):
        for name, value in vars(importlib.import_module(module.name)).items():
            if is_jitted(value):
                print(module.name, name, fingerprint(value).hex())
"""


def test_every_kernel_has_the_same_fingerprint_in_every_process():
    def fingerprints(hash_seed):
        command = [sys.executable, "-c", LIST_FINGERPRINTS]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[1]).splitlines()

    first = fingerprints("1")
    assert len(first) > 50
    assert first == fingerprints("2")


def test_code_that_was_compiled_into_an_install_serves_a_user_who_cannot_write_there(package, monkeypatch):
    package.run()

    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(caching.CompileResultCacheImpl._locator_classes[1], "ensure_cache_path", refuse)
    monkeypatch.setenv("XDG_CACHE_HOME", str(package.folder.parent / "own"))
    assert package.run() == (TOTAL, True)
