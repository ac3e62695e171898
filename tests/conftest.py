"""Checks that hold after every test."""

import sys
from contextlib import suppress

import pytest

_reported = set()


@pytest.fixture(autouse=True)
def kernels_are_called_as_annotated():
    """Any other signature would be compiled during a user's call, even after `make lab`."""
    yield
    if "toolkit.jit" not in sys.modules:
        return
    from toolkit.jit.inventory import IMPORTED_KERNELS
    from toolkit.jit.signatures import VagueAnnotation, declared_signature

    for kernel in IMPORTED_KERNELS:
        for signature in kernel.overloads:
            if kernel.py_func.__module__.startswith("toolkit.") and (kernel, signature) not in _reported:
                _reported.add((kernel, signature))
                with suppress(VagueAnnotation):  # test_first_use.py reports that
                    assert signature == declared_signature(kernel.py_func), (
                        f"{kernel.__name__} got other types than its annotations say. See toolkit/jit/signatures.py."
                    )
