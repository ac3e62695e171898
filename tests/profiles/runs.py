"""A synthetic run, written in each form that the profilers write. Times are microseconds from `EPOCH_NS`."""

import json
import sqlite3
from contextlib import closing
from typing import NamedTuple

EPOCH_NS = 1_750_000_000_000_000_123
NO_ID = 2**32 - 1


class Task(NamedTuple):
    name: str
    stream: int | None
    """None for an HCCL operator."""
    start: float
    length: float
    type: str | None = None
    """The operator type; None for a task of the runtime."""
    launch: float | None = None
    step: int | None = None
    device: int = 0
    model: int = NO_ID


class Run(NamedTuple):
    tasks: list[Task]
    steps: tuple = ()
    """The number, start and end of each step on the host."""
    calls: tuple = ()
    """The name, start and length of host calls that launch nothing."""
    chip: str = "Ascend910B"

    @property
    def operators(self):
        return [task for task in self.tasks if task.type]


def _step(number, at):
    return [
        Task("matmul", 2, at + 100, 200, "MatMul", at + 95, number),
        Task("EVENT_RECORD", 2, at + 300, 0),
        Task("EVENT_WAIT", 4, at + 290, 10.5),
        Task(f"hcom_allReduce__7_{number}_1", None, at + 301, 299, "hcom_allReduce_", at + 120, number),
        Task("Notify Wait", 4, at + 301, 199),
        Task("SDMA", 4, at + 500, 100),
        Task("EVENT_RECORD", 4, at + 601, 0),
        Task("relu", 2, at + 301, 99, "Relu", at + 130, number),
        Task("EVENT_WAIT", 2, at + 400, 201.5),
        Task("add", 2, at + 602, 48, "Add", at + 140, number),
        Task("cast", 2, at + 850, 50, "Cast", at + 845, number),
    ]


TRAINING = Run(
    [Task("PROFILING_ENABLE", 0, -500, 0), *_step(7, 0), *_step(8, 1000)],
    steps=((7, 0, 950), (8, 1000, 1950)),
    calls=(("aclrtSynchronizeStream", 150, 690),),
)
# Step, computing, communication, overlapped and free. The gap between the steps belongs to the first.
TRAINING_SPLIT = [[7, 397, 299, 99, 403], [8, 397, 299, 99, 203]]


def ns(us):
    return EPOCH_NS + round(us * 1000)


def stamp(us):
    return f"{ns(us) // 1000}.{ns(us) % 1000:03}"


def kernel_details(run):
    lines = ["Step Id,Device_id,Model ID,Stream ID,Name,Type,Accelerator Core,Start Time(us),Duration(us),Block Dim"]
    for task in sorted(run.operators, key=lambda task: task.start):
        stream, core, blocks = ("N/A", "HCCL", 0) if task.stream is None else (task.stream, "AI_CORE", 8)
        step = "N/A" if task.step is None else task.step
        cells = [step, task.device, task.model, stream, task.name, task.type, core, f"{stamp(task.start)}\t"]
        lines.append(",".join(map(str, [*cells, task.length, blocks])))
    return "\n".join(lines) + "\n"


def event(name, pid, tid, start, length, **arguments):
    return {"name": name, "ph": "X", "pid": pid, "tid": tid, "ts": stamp(start), "dur": length, "args": arguments}


def process(pid, name, label):
    return [
        {"name": "process_name", "ph": "M", "pid": pid, "args": {"name": name}},
        {"name": "process_labels", "ph": "M", "pid": pid, "args": {"labels": label}},
    ]


def trace_events(run, task_type=None):
    """`task_type` is the type of every task, as "Other" is on a 910A. The names of the processes come last."""
    events = [event(f"ProfilerStep#{number}", 1, 1, start, end - start) for number, start, end in run.steps]
    events += [event(name, 2, 1, start, length) for name, start, length in run.calls]
    for number, task in enumerate(run.tasks):
        if task.stream is None:
            arguments = {"connection_id": number, "model id": task.model}
            events.append(event(task.name, 200 + task.device, 0, task.start, task.length, **arguments))
            events.append(event("Memcpy", 200 + task.device, 1, task.start, 1, **{"task type": "Memcpy"}))
        else:
            kind = task_type or ("AI_CORE" if task.type else task.name)
            arguments = {"Task Type": kind, "Physic Stream Id": task.stream, "Task Id": number, "Model Id": task.model}
            arguments |= {"connection_id": number} | ({"Block Dim": 8} if task.type else {})
            events.append(event(task.name, 100 + task.device, task.stream, task.start, task.length, **arguments))
        if task.launch is not None:
            events.append(event("Node@launch", 2, 1, task.launch, 2, connection_id=number))
    events += process(1, "Python", "CPU") + process(2, "CANN", "CPU")
    for device in sorted({task.device for task in run.tasks}):
        events += process(100 + device, "Ascend Hardware", f"NPU {device}")
        events += process(200 + device, "Communication", f"NPU {device}")
    return events


def trace(run, **arguments):
    return json.dumps(trace_events(run, **arguments))


SCHEMA = """
CREATE TABLE STRING_IDS (id INTEGER PRIMARY KEY, value TEXT);
CREATE TABLE NPU_INFO (id INTEGER, name TEXT);
CREATE TABLE STEP_TIME (id INTEGER, startNs INTEGER, endNs INTEGER);
CREATE TABLE TASK (startNs INTEGER, endNs INTEGER, deviceId INTEGER, connectionId INTEGER, globalTaskId INTEGER,
    taskType INTEGER, contextId INTEGER, streamId INTEGER, taskId INTEGER, modelId INTEGER);
CREATE TABLE COMPUTE_TASK_INFO (name INTEGER, globalTaskId INTEGER, blockDim INTEGER, mixBlockDim INTEGER,
    taskType INTEGER, opType INTEGER);
CREATE TABLE COMMUNICATION_OP (opName INTEGER, startNs INTEGER, endNs INTEGER, connectionId INTEGER, opType INTEGER);
CREATE TABLE CANN_API (startNs INTEGER, endNs INTEGER, type INTEGER, connectionId INTEGER, name INTEGER);
"""


def write_database(path, run, then=""):
    """`then` is SQL that changes the finished database."""
    strings = {}
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:

        def insert(table, *cells):
            numbers = [strings.setdefault(cell, len(strings)) if isinstance(cell, str) else cell for cell in cells]
            connection.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(cells))})", numbers)

        connection.executescript(f"PRAGMA page_size = 512; PRAGMA synchronous = OFF; {SCHEMA}")
        connection.execute("INSERT INTO NPU_INFO VALUES (0, ?)", [run.chip])
        for number, start, end in run.steps:
            insert("STEP_TIME", number, ns(start), ns(end))
        for name, start, length in run.calls:
            insert("CANN_API", ns(start), ns(start + length), 20000, 10**6, name)
        for number, task in enumerate(run.tasks):
            times = ns(task.start), ns(task.start + task.length)
            if task.stream is None:
                insert("COMMUNICATION_OP", task.name, *times, number, task.type)
            else:
                kind = "KERNEL_AICORE" if task.type else task.name
                insert("TASK", *times, task.device, number, number, kind, NO_ID, task.stream, number, task.model)
                if task.type:
                    insert("COMPUTE_TASK_INFO", task.name, number, 8, 0, "AI_CORE", task.type)
            if task.launch is not None:
                insert("CANN_API", ns(task.launch), ns(task.launch + 2), 10000, number, "launch")
        connection.executemany("INSERT INTO STRING_IDS VALUES (?, ?)", [pair[::-1] for pair in strings.items()])
        connection.commit()
        connection.executescript(then)
    return path


FORMS = ("kernel_details.csv", "trace_view.json", "ascend_pytorch_profiler_0.db")


def write_run(folder, run, name):
    path = folder / name
    if path.suffix == ".db":
        return write_database(path, run)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(trace(run) if path.suffix == ".json" else kernel_details(run))
    return path


STEP_TRACE_TIME = """\
Device_id,Step,Computing,Communication(Not Overlapped),Overlapped,Communication,Free,Stage,Bubble,\
Communication(Not Overlapped and Exclude Receive),Preparing
0,7,397.25,200.0,99.0,299.0,403.5,1000,0,200.0,100.0
0,8,397.5,299.00000000000006,-5.7e-14,299.0,203.5,800,0,200.0,100.0
"""


def iteration_events(pid, model, iterations):
    """Each iteration is its number, start, fp, bp and end. It has one all-reduce, which starts at bp."""
    events = [{"name": "thread_name", "ph": "M", "pid": pid, "tid": 70001, "args": {"name": f"Model ID:{model}"}}]
    for number, start, fp, bp, end in iterations:
        own = {"Iteration ID": number}
        points = {"FP Start": stamp(fp), "BP End": stamp(bp), "Iteration End": stamp(end)}
        events += [
            event(f"Iteration {number}", pid, 70001, start, end - start, **own, **points),
            event(f"FP_BP Time {number}", pid, 70001, fp, bp - fp, **own),
            event(f"Reduce_{number}_0", pid, 70001, bp, 5, **own) | {"cat": "Reduce"},
            event("GetNext Time", pid, 70001, start, 1, **{"GetNext Start": stamp(start)}),
        ]
    return events
