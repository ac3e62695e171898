"""Finding all kernels of the package."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

IMPORTED_KERNELS: list[Any] = []
"""`kernel` adds each one."""

_PACKAGE = Path(__file__).parents[1]
_DECORATOR = b"\n@kernel"


@cache
def kernel_counts() -> dict[str, int]:
    """Count the kernels of each module that has some. Reading the source is far quicker than importing all of it."""
    counts = {}
    for file in sorted(_PACKAGE.rglob("*.py")):
        if count := file.read_bytes().count(_DECORATOR):
            parts = file.relative_to(_PACKAGE.parent).with_suffix("").parts
            counts[".".join(parts).removesuffix(".__init__")] = count
    return counts


def kernels_of(module: str) -> list[Any]:
    import_module(module)
    return [kernel for kernel in IMPORTED_KERNELS if kernel.py_func.__module__ == module]
