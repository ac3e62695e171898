"""What the host's records say about the device's tasks: when each was launched, and in which step."""

import numpy as np

from toolkit.formats.profile.contents import Contents
from toolkit.formats.profile.data import NO_TIME, Rows, Spans
from toolkit.graph.arrays import NONE, Array, lookup, rows

_MOST_CLOCK_SKEW_NS = 1_000_000


def first_with(keys: Array, wanted: Array) -> Array:
    """Return the first position of each wanted key, or NONE."""
    order = np.argsort(keys, kind="stable")
    position = np.append(order, NONE)[np.searchsorted(keys[order], wanted)]
    return np.where(lookup(keys, position, 0) == wanted, position, NONE)


def launch_times(contents: Contents) -> Array:
    call = np.where(contents.connection == NONE, NONE, first_with(contents.calls.connection, contents.connection))
    launch = lookup(contents.calls.start_ns, call, NO_TIME)
    start = contents.tasks.start_ns
    return np.where(launch <= start + _MOST_CLOCK_SKEW_NS, np.minimum(launch, start), NO_TIME)


def _queue_times(contents: Contents, tasks: Rows) -> Array:
    """Return when Python asked for each task. Another thread launches it, perhaps after the step has ended."""
    starts, ends = contents.flow_starts, contents.flow_ends
    asked = lookup(starts.time_ns, first_with(starts.id, ends.id), NO_TIME)
    asked = lookup(asked, first_with(ends.time_ns, tasks.start_ns), NO_TIME)
    return asked if (asked != NO_TIME).any() else tasks.launch_ns


def device_steps(contents: Contents, tasks: Rows) -> Spans:
    """Return when the device ran each of the host's steps, by the rule of torch_npu's `get_step_range`.

    A step begins with the first task that was asked for in it. It ends with the last one, or on the host if later.
    """
    host = contents.host_steps
    if not len(host.number):
        return host
    host = Spans._make(column[np.argsort(host.start_ns, kind="stable")] for column in host)
    asked = _queue_times(contents, tasks)
    linked = rows(asked != NO_TIME)
    linked = linked[np.lexsort((tasks.start_ns[linked], asked[linked]))]
    first, end = np.searchsorted(asked[linked], [host.start_ns, host.end_ns])
    has_tasks = end > first
    start_ns = host.start_ns.copy()
    end_ns = host.end_ns.copy()
    start_ns[has_tasks] = tasks.start_ns[linked[first[has_tasks]]]
    end_ns[has_tasks] = np.maximum(end_ns[has_tasks], tasks.end_ns[linked[end[has_tasks] - 1]])
    return Spans(host.number, start_ns, end_ns)
