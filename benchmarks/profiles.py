"""Loading large databases and traces, and what a profile shows on its own."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import toolkit as tk
from benchmarks.measure import Figure, in_new_process, peak_megabytes
from tests.profiles import runs


def write_database(path: Path, tasks: int) -> Path:
    """Kernels of 20,000 names in steps of 10,000, each with its launch and one more host call, as in an eager run."""
    start = f"{runs.EPOCH_NS} + i * 31000"
    return runs.write_database(
        path,
        runs.TRAINING,
        f"""
        CREATE TEMP TABLE n AS WITH RECURSIVE c(i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM c LIMIT {tasks})
            SELECT i FROM c;
        INSERT INTO STRING_IDS SELECT i, 'model/layers_' || (i / 40) || '/attention/MatMul_' || i FROM n LIMIT 20000;
        INSERT INTO TASK SELECT {start}, {start} + 1000 + i % 9973 * 3, 0, i, i, 0, {runs.NO_ID}, 2 + i % 4,
            i % 65536, {runs.NO_ID} FROM n;
        INSERT INTO COMPUTE_TASK_INFO SELECT 100 + i % 20000, i, 20, 0, taskType, opType
            FROM n, (SELECT taskType, opType FROM COMPUTE_TASK_INFO LIMIT 1);
        INSERT INTO CANN_API SELECT {start} - 9000, {start} - 5000, 10000, i, 0 FROM n;
        INSERT INTO CANN_API SELECT {start} - 19000, {start} - 15000, 20000, i + {tasks}, 0 FROM n;
        INSERT INTO STEP_TIME SELECT i / 10000 + 9, {start} - 9500, {start} + 309990000 FROM n WHERE i % 10000 = 100;
        """,
    )


def _events_of_one_kernel() -> str:
    """The events that torch_npu writes for a kernel, in about the mix of a real trace. `$` stands for its number."""
    at = {"ts": "17$.123"}
    task = {"Model Id": runs.NO_ID, "Task Type": "AI_CORE", "Physic Stream Id": 2, "Task Id": 7, "connection_id": "#"}
    call = {"Thread Id": 1, "Mode": "launch", "level": "node", "id": "0", "item_id": "MatMul", "connection_id": "#"}
    flow = {"bp": "e", "name": "torch_to_npu", "id": "#", "pid": 1, "tid": 1, "cat": "async_npu"} | at
    events = [
        runs.event("aclnnAddmm_MatMulCommon_MatMulV2", 100, 2, 0, 6.75, **task) | at,
        runs.event("Node@launch", 2, 1, 0, 3.4678290315956, **call) | at,
        runs.event("AscendCL@aclnnAddmm", 2, 1, 0, 13.39, **call) | at,
        runs.event("aten::addmm", 1, 1, 0, 17.466, **{"Sequence number": -1, "Input Dims": "32,1024;1024,1024"}) | at,
        runs.event("Computing", 5, 0, 0, 6.75) | at,
        runs.event("Free", 5, 3, 0, 3.25) | at,
        *(flow | {"ph": phase, "cat": kind} for phase in "sf" for kind in ("async_npu", "HostToDevice")),
    ]
    return json.dumps(events)[1:-1].replace('"#"', "$") + ", "


def write_trace(path: Path, size: int) -> Path:
    pieces = _events_of_one_kernel().split("$")
    rest = runs.trace_events(runs.TRAINING) + runs.process(5, "Overlap Analysis", "NPU 0")
    with path.open("w") as file:
        file.write("[")
        for kernel in range(size // (len("".join(pieces)) + 14 * len(pieces))):
            file.write(str(50_000_000_010_000 + 10 * kernel).join(pieces))
        file.write(json.dumps(rest)[1:])
    return path


def timed_load(path: Path, warm_up: Path) -> tuple[float, float, float]:
    """Return the seconds of the load and of the summary, and the peak memory of the load."""
    tk.load_profile(warm_up).summary()
    start = time.process_time()
    profile = tk.load_profile(path)
    loaded = time.process_time()
    megabytes = peak_megabytes()
    profile.summary()
    return loaded - start, time.process_time() - loaded, megabytes


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        warm_up = runs.write_run(folder, runs.TRAINING, "small.json")
        load, summary, _ = in_new_process(timed_load, write_database(folder / "msprof_1.db", 1_000_000), warm_up)
        yield Figure("Load a database of a million tasks", load, "s", at_most=4)
        yield Figure("Split, costliest operators and waits of a million tasks", summary, "s", at_most=5)
        load, _, megabytes = in_new_process(timed_load, write_trace(folder / "trace_view.json", 10**9), warm_up)
        yield Figure("Load a trace of 1 GB", load, "s", at_most=20)
        yield Figure("Peak memory while loading it", megabytes, "MB", at_most=3000)
