"""``python -m toolkit.jit`` compiles every kernel that the cache lacks, so that no later call pauses."""

import sys

from toolkit import progress
from toolkit.jit.ahead import compile_missing, modules_by_urgency, start_helper
from toolkit.jit.display import DISPLAY, ONCE
from toolkit.jit.inventory import kernel_counts, kernels_of


def main() -> int:
    modules = modules_by_urgency()
    if not all(kernel._cache.cache_path for module in modules for kernel in kernels_of(module)):
        progress.announce("no folder can hold the compiled code. Set NUMBA_CACHE_DIR to a writable folder.")
        return 1
    DISPLAY.is_wanted = False
    total = sum(kernel_counts().values())
    has_compiled = False
    # The helper starts at the other end of the list, and the two meet in the middle.
    for kernel in progress.progress_bar(ONCE, total, iterable=compile_missing(reversed(modules)), unit=" parts"):
        if kernel.overloads and not has_compiled:
            has_compiled = True
            start_helper()
            if not progress.has_live_display():
                progress.announce(f"{ONCE}. This takes up to a minute.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
