"""Where a stream stood still, and what it waited for.

A profile has no event ids. A wait is paired with the record that another stream passed just before the wait ended.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from toolkit.analysis.profile.recording import Recording, full_recording
from toolkit.analysis.simulate.intervals import Busy
from toolkit.formats.profile.contents import joined
from toolkit.formats.profile.data import NO_TIME, ProfileData, Role, is_work
from toolkit.graph.arrays import NONE, Array, Bools, Ints, arange, filled, ints, lookup, positions_in, rows

SHORTEST_NS = 10_000
"""Shorter gaps are what it takes to start a task."""
_INSTANT_NS = 1000
# How long after its record a wait may end. In real runs it is under 1 us on a 910B, and up to 35 us on a 910A.
_LAG_OF_TIMED_WAIT_NS = 5000
_LAG_OF_INSTANT_WAIT_NS = 50_000
_LONGEST_LAUNCH_LAG_NS = 250_000
_CANDIDATES = 8


class Cause(IntEnum):
    EVENT = 0
    HOST = 1
    COPY = 2
    UNKNOWN = 3


class Waits(NamedTuple):
    task: Ints
    """The operator or copy that waited, as a row of the recording's tasks."""
    operator: Ints
    """The same, or the operator behind that copy."""
    start_ns: Array
    end_ns: Array
    cause: Ints
    blocker: Ints
    """For an event, the operator or copy after which it was recorded; else NONE."""
    host_call: Ints
    """For the host, the row of `long_calls` in which it spent most of the wait; else NONE."""


class _StreamOrder:
    def __init__(self, recording: Recording) -> None:
        self._stream = recording.tasks.stream
        self._order = np.lexsort((recording.end, recording.start, self._stream))
        self._place = positions_in(self._order, len(self._order))

    def _nearest(self, order: Array, place: Array, is_such: Bools) -> Ints:
        latest = np.maximum.accumulate(np.where(is_such[order], arange(len(order)), NONE))
        task = lookup(order, np.append(NONE, latest)[place])
        is_on_stream = (lookup(self._stream, task) == self._stream) & (self._stream != NONE)
        return ints(np.where(is_on_stream, task, NONE))

    def previous(self, is_such: Bools) -> Ints:
        """Return, per task, the last such task before it on its stream, or NONE."""
        return self._nearest(self._order, self._place, is_such)

    def following(self, is_such: Bools) -> Ints:
        return self._nearest(self._order[::-1], len(self._order) - 1 - self._place, is_such)

    def running_sum(self, values: Array) -> Array:
        return np.cumsum(values[self._order])[self._place]


def _arrival_times(recording: Recording) -> Array:
    """Return when each task could have started at the earliest, given its launch; NO_TIME if that is not known."""
    launch = recording.tasks.launch_ns
    known = recording.work[launch[recording.work] != NO_TIME]
    if not len(known):
        return launch
    lag = min(int(np.percentile(recording.start[known] - launch[known], 5)), _LONGEST_LAUNCH_LAG_NS)
    return np.where(launch == NO_TIME, NO_TIME, np.minimum(launch + lag, recording.start))


def _releasing_records(recording: Recording, waits: Ints, lag: int) -> Ints:
    """Return the record that ended each wait; NONE if no record fits, or those of two streams fit alike."""
    records = rows(recording.tasks.role == Role.RECORD)
    records = records[np.argsort(recording.start[records], kind="stable")]
    stream = recording.tasks.stream
    released = recording.end[waits]
    after = np.searchsorted(recording.start[records], released + _INSTANT_NS, side="right")
    candidates = lookup(records, (after[:, None] - 1 - np.arange(_CANDIDATES)).clip(min=NONE))
    distance = np.abs(released[:, None] - lookup(recording.start, candidates, 0)).astype(np.float64)
    distance[(candidates == NONE) | (distance > lag) | (stream[candidates] == stream[waits, None])] = np.inf
    nearest = distance.min(axis=1)
    best = candidates[arange(len(waits)), distance.argmin(axis=1)]
    rival = np.where(stream[candidates] == stream[best, None], np.inf, distance).min(axis=1)
    return ints(np.where(rival > 2 * nearest + _INSTANT_NS, best, NONE))


def _event_waits(recording: Recording, order: _StreamOrder, arrival: Array) -> Waits:
    role = recording.tasks.role
    start, end = recording.start, recording.end
    takes_time = is_work(recording.tasks) | (role == Role.COPY)
    waiting = order.following(takes_time)
    waits = rows((role == Role.WAIT) & (waiting != NONE))
    are_timed = (end[waits] - start[waits] > _INSTANT_NS).any()
    record = _releasing_records(recording, waits, _LAG_OF_TIMED_WAIT_NS if are_timed else _LAG_OF_INSTANT_WAIT_NS)
    since = start[waits]
    if not are_timed:
        # An Ascend 910A shows only the moment at which a wait ends. The stream stood still since its last task.
        before = order.previous(takes_time | (role == Role.WAIT))[waits]
        ready = np.maximum(lookup(end, before, recording.origin_ns), arrival[waiting[waits]])
        since = np.where(lookup(start, record, NO_TIME) > ready, ready, since)
    blocker = lookup(order.previous(takes_time), record)
    blocker = ints(np.where(lookup(end, blocker, NO_TIME) > since, blocker, NONE))
    operator = order.following(is_work(recording.tasks))[waits]
    task = waiting[waits]
    held_up = ints(np.where(operator == NONE, task, operator))
    return Waits(task, held_up, since, end[waits], filled(len(waits), Cause.EVENT), blocker, filled(len(waits)))


def _longest_calls(recording: Recording, since: Array, until: Array) -> Ints:
    """Return the host's call that ends within each stretch and fills at least half of it, or NONE."""
    calls = recording.profile.long_calls
    by_end = np.argsort(calls.end_ns, kind="stable")
    ended = np.searchsorted(calls.end_ns[by_end], until, side="right")
    best = filled(len(since))
    longest = (until - since) // 2
    for back in range(1, _CANDIDATES + 1):
        call = lookup(by_end, (ended - back).clip(min=NONE))
        shared = lookup(calls.end_ns, call, 0) - np.maximum(lookup(calls.start_ns, call, 0), since)
        best = np.where(shared > longest, call, best)
        longest = np.maximum(shared, longest)
    return ints(best)


def _idle_since(busy: Busy, time: Array) -> Array:
    """Return when the last busy stretch before each time ended; the time itself if none did, or one still runs."""
    begun = np.searchsorted(busy.start, time, side="left") - 1
    return np.where(begun == NONE, time, np.minimum(lookup(busy.end, begun), time))


def _other_waits(recording: Recording, order: _StreamOrder, arrival: Array, events: Waits) -> Waits:
    """An idle stream only counts while nothing computes. Otherwise each side stream would wait for most of a step."""
    tasks = recording.tasks
    work = recording.work
    start = recording.start[work]
    is_kernel = tasks.role[work] == Role.COMPUTING
    since = np.where(is_kernel, _idle_since(recording.computing, start), _idle_since(recording.working, start))
    before = order.previous(is_work(tasks))[work]
    since = np.maximum(since, lookup(recording.end, before, NO_TIME))
    # What an event explains is listed already.
    released = np.full(len(tasks.role), NO_TIME)
    np.maximum.at(released, events.operator, events.end_ns)
    since = np.maximum(since, released[work])

    long = rows(start - since >= SHORTEST_NS)
    work, since, start, before = (column[long] for column in (work, since, start, before))
    half = (start - since) // 2
    copied = order.running_sum(np.where(tasks.role == Role.COPY, recording.end - recording.start, 0))
    copying = np.minimum(
        np.where(before == NONE, 0, copied[work] - copied[before]),
        recording.busy(tasks.role == Role.COPY).within(since, start),
    )
    cause = np.select([copying > half, arrival[work] > since + half], [Cause.COPY, Cause.HOST], Cause.UNKNOWN)
    call = np.where(cause == Cause.HOST, _longest_calls(recording, since, start), NONE)
    return Waits(work, work, since, start, ints(cause), filled(len(work)), ints(call))


def _longest_first(profile: ProfileData) -> Waits:
    recording = full_recording(profile)
    order = _StreamOrder(recording)
    arrival = _arrival_times(recording)
    events = _event_waits(recording, order, arrival)
    events = Waits._make(column[events.end_ns - events.start_ns >= SHORTEST_NS] for column in events)
    waits = joined([events, _other_waits(recording, order, arrival, events)])
    by_length = np.lexsort((waits.start_ns, waits.start_ns - waits.end_ns))
    return Waits._make(column[by_length] for column in waits)


def longest_waits(profile: ProfileData) -> Waits:
    """Return the waits of `full_recording(profile)`, the longest first."""
    return profile.derived(_longest_first)
