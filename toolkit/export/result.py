"""What an export tells its user."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from toolkit.notes import notes_about, notes_table
from toolkit.words import counted

UNTESTED = "This file has not been run against CANN. Check GE's result before you rely on it."


def micros(us: float) -> str:
    """In ASCII, as the sources of the passes are."""
    return f"{us:,.1f} us"


@dataclass(frozen=True, repr=False)
class Export:
    """A written file, with the steps to use it. It displays as that text."""

    path: Path
    what: str
    steps: tuple[str, ...]
    warnings: tuple[str, ...]
    nodes: int
    """How many nodes of the plan the file is about."""
    unreached: tuple[str, ...] = ()
    """Those of them that the route cannot address, because GE makes them later."""
    makespan_us: float | None = None
    """The simulated step with the file as written. None for a file of costs, and if sizes are unknown."""
    without_us: float | None = None
    """The simulated step without the file."""
    caveats: tuple[str, ...] = ()
    """What qualifies those two times."""
    chip: str | None = None
    """The chip that they were simulated on."""

    @property
    def notes(self) -> pd.DataFrame:
        """One row per thing that the file cannot say, or that you must know to use it."""
        return notes_table(notes_about("warning", "export", self.warnings))

    @property
    def unreached_share(self) -> float:
        return len(self.unreached) / max(self.nodes, 1)

    def _times(self) -> list[str]:
        if self.makespan_us is None or self.without_us is None:
            return list(self.caveats)
        times = (
            f"Simulated step on {self.chip}: {micros(self.makespan_us)} with this export, "
            f"{micros(self.without_us)} without it."
        )
        return [times, *self.caveats]

    def instructions(self) -> list[str]:
        steps = [f"{number}. {step}".replace("\n", "\n     ") for number, step in enumerate(self.steps, start=1)]
        return "\n".join([*self._times(), *steps, *(f"Note: {note}" for note in (*self.warnings, UNTESTED))]).split(
            "\n"
        )

    def as_comment(self, mark: str) -> str:
        """Return the instructions as comment lines. They quote users' text, which must not end a line."""
        return "\n".join(f"{mark} {line.encode('unicode_escape').decode()}" for line in self.instructions())

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return "\n".join([f"Wrote {self.path}: {self.what} for {counted(self.nodes, 'node')}.", *self.instructions()])
