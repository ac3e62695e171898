"""Run the benchmarks and print their tables as Markdown: ``python -m benchmarks [AREA ...]``."""

import argparse
import os
import platform
from importlib import import_module

from benchmarks import scaling

AREAS = (
    "planning",
    "prepare",
    "modules",
    "startup",
    "formats",
    "compiled",
    "profiles",
    "analysis",
    "memory",
    "optimize",
    "flow",
    "ui",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"{', '.join(AREAS)} or scaling; by default all")
    parser.add_argument("--largest", type=int, default=scaling.SIZES[-1], help="the most nodes that scaling tries")
    parser.add_argument("--shape", action="append", choices=list(scaling.SHAPES), help="limit scaling to this shape")
    arguments = parser.parse_args()
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}", flush=True)
    for area in arguments.areas or (*AREAS, "scaling"):
        print(f"\n## {area.capitalize()}\n", flush=True)
        if area == "scaling":
            print(scaling.tables(arguments.largest, arguments.shape or list(scaling.SHAPES)))
            continue
        print("| Figure | Measured | Target |\n| --- | --- | --- |")
        for figure in import_module(f"benchmarks.{area}").figures():
            print(figure.row(), flush=True)


if __name__ == "__main__":
    main()
