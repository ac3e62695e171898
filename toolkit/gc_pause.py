"""Pausing Python's cycle collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 50_000


@contextmanager
def gc_paused(makes_garbage: bool = False) -> Iterator[None]:
    """Converting a graph or compiling a kernel makes millions of objects, and looking for cycles among them is slow."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if not makes_garbage:
                _age_new_objects()
            gc.enable()


def _age_new_objects() -> None:
    """Move lasting objects to the oldest generation at once. The collector would first visit each of them twice."""
    # A program that has frozen its own objects must keep them so. Python 3.12 starts with a few hundred.
    if gc.get_count()[0] > _MANY_OBJECTS and gc.get_freeze_count() < 1_000:
        gc.freeze()
        gc.unfreeze()
