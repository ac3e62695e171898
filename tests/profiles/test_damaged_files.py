"""Mutated profiles of every form. For more: ``python -m tests.profiles.test_damaged_files COUNT [FIRST_SEED]``."""

import json
import random
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import pytest

import toolkit as tk
from tests.formats.files import write
from tests.formats.fuzzing import mutated
from tests.profiles import runs
from toolkit.views.catalogue import PROFILE_VIEWS

_CELLS = [None, -1, 0, 1, 2, 7, 2**32 - 1, 2**63 - 1, -(2**63), 1.5, 1e300, "", "7", "x", "1,2", b"\xff"]
_VALUES = [*_CELLS[:-1], [], {}, [1], True, "N/A", "HCCL", "EVENT_WAIT", "Iteration 1", runs.stamp(0), "9" * 15]


def _events():
    flows = [{"ph": phase, "cat": "async_npu", "id": 1, "ts": runs.stamp(at)} for phase, at in (("s", 50), ("f", 100))]
    analysis = [*runs.process(5, "Overlap Analysis", "NPU 0"), runs.event("Free", 5, 3, 60, 30)]
    return runs.trace_events(runs.TRAINING) + flows + analysis + runs.iteration_events(100, 3, [(1, 0, 10, 60, 900)])


@cache
def _files():
    with tempfile.TemporaryDirectory() as folder:
        database = runs.write_database(Path(folder) / "a.db", runs.TRAINING).read_bytes()
    texts = {
        "trace.json": json.dumps(_events()),
        "step_trace.json": json.dumps(runs.iteration_events(9, 3, [(1, 0, 10, 60, 100), (2, 200, 210, 260, 300)])),
        "kernel_details.csv": runs.kernel_details(runs.TRAINING),
        "step_trace_time.csv": runs.STEP_TRACE_TIME,
    }
    return {name: text.encode() for name, text in texts.items()} | {"msprof.db": database}


def _with_other_bytes(rng, folder):
    name, content = rng.choice(list(_files().items()))
    return write(folder, name, mutated(rng, content))


def _with_other_cells(rng, folder):
    path = write(folder, "msprof.db", _files()["msprof.db"])
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA synchronous = OFF")
        columns = connection.execute(
            "SELECT m.name, c.name FROM sqlite_master m, pragma_table_info(m.name) c"
        ).fetchall()
        for table, column in rng.sample(columns, rng.randint(1, 3)):
            with suppress(sqlite3.IntegrityError):
                change = f"UPDATE {table} SET {column} = ? WHERE rowid % ? = 0"
                connection.execute(change, [rng.choice(_CELLS), rng.randint(1, 6)])
        connection.commit()
    return path


def _with_other_fields(rng, folder):
    events = _events()
    for event in rng.sample(events, rng.randint(1, 6)):
        fields = rng.choice([event, event.get("args") or event])
        fields[rng.choice(list(fields))] = rng.choice(_VALUES)
    return write(folder, "trace.json", json.dumps(events))


def use_mutant(seed, folder):
    """Anything but a ToolkitError that names the file is a fault."""
    rng = random.Random(seed)
    path = rng.choice([_with_other_bytes, _with_other_bytes, _with_other_cells, _with_other_fields])(rng, folder)
    try:
        profile = tk.load_profile(path)
    except tk.ToolkitError as error:
        assert str(path) in str(error)
        return "refused"
    assert repr(profile.summary()).startswith("Profile")
    with suppress(tk.ProfileError):
        assert profile.plot().svg.startswith("<svg")
    for view in PROFILE_VIEWS:
        with suppress(tk.ProfileError):
            table = getattr(profile, view.name)
            lengths = [name for name in table if name.endswith("_us") and view.is_everyday and name != "start_us"]
            assert path.name == "step_trace_time.csv" or not (table[lengths] < 0).any(axis=None)
    return "loaded"


@pytest.mark.filterwarnings("error")
def test_a_mutated_profile_is_shown_or_refused(tmp_path):
    assert {use_mutant(seed, tmp_path) for seed in range(120)} == {"loaded", "refused"}


def main(count, first_seed=0):
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first_seed, first_seed + count):
            try:
                outcomes[use_mutant(seed, Path(folder))] += 1
            except Exception as error:
                outcomes["faults"] += 1
                print(seed, repr(error)[:200], flush=True)
    print(dict(outcomes))
    return bool(outcomes["faults"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
