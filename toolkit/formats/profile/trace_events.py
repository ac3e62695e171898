"""The events of a file in Chrome's trace format. They are decoded in batches, as a trace can have gigabytes."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from toolkit.errors import ProfileError
from toolkit.formats import limits
from toolkit.formats.input_file import InputFile

_BATCH = 5000
# Python's json module writes these words, and msprof has them as bandwidths.
_NOT_FINITE = re.compile(rb'":\s*(NaN|-?Infinity)(?=\s*[,}])')
_BYTE_OF_ERROR = re.compile(r"\(byte (\d+)\)")


class Arguments(msgspec.Struct, frozen=True, gc=False):
    name: Any = None
    labels: Any = None
    task_type: Any = msgspec.field(default=None, name="Task Type")
    stream: Any = msgspec.field(default=None, name="Stream Id")
    physical_stream: Any = msgspec.field(default=None, name="Physic Stream Id")
    task: Any = msgspec.field(default=None, name="Task Id")
    model_id: Any = msgspec.field(default=None, name="Model Id")
    block_dim: Any = msgspec.field(default=None, name="Block Dim")
    block_num: Any = msgspec.field(default=None, name="Block Num")
    mix_block_dim: Any = msgspec.field(default=None, name="Mix Block Dim")
    mix_block_num: Any = msgspec.field(default=None, name="Mix Block Num")
    connection_id: Any = None
    hccl_model_id: Any = msgspec.field(default=None, name="model id")
    hccl_task_type: Any = msgspec.field(default=None, name="task type")
    iteration: Any = msgspec.field(default=None, name="Iteration ID")
    fp_start: Any = msgspec.field(default=None, name="FP Start")
    bp_end: Any = msgspec.field(default=None, name="BP End")
    iteration_end: Any = msgspec.field(default=None, name="Iteration End")
    get_next_start: Any = msgspec.field(default=None, name="GetNext Start")


class Event(msgspec.Struct, gc=False):
    """In a field of any type, a number with a fraction stays text, because a float would round the start times."""

    ph: Any = None
    name: Any = ""
    cat: Any = None
    pid: int | float | str | None = None
    tid: int | float | str | None = None
    ts: Any = ""
    dur: float | str | None = None
    id: int | float | str | None = None
    args: Arguments = Arguments()


_EVENTS = msgspec.json.Decoder(list[Event], float_hook=str)
_ANYTHING = msgspec.json.Decoder(float_hook=str)


class _Wrapped(msgspec.Struct):
    events: list[msgspec.Raw] = msgspec.field(default_factory=list, name="traceEvents")


def _content(file: InputFile) -> bytearray:
    file.check_size("the profile", limits.MAX_PROFILE_BYTES)
    content = bytearray()
    for chunk in file.chunks():
        content += chunk
        limits.check_size(file.place, "the profile", len(content), limits.MAX_PROFILE_BYTES)
    return content


def _blank_out_non_finite(content: bytearray) -> bool:
    places = [match.span(1) for match in _NOT_FINITE.finditer(content)]
    for start, end in places:
        content[start:end] = b'""'.ljust(end - start)
    return bool(places)


def _not_json(place: str, content: bytearray, error: Exception) -> ProfileError:
    byte = _BYTE_OF_ERROR.search(str(error))
    if byte is None:
        return ProfileError(f"{place}: its JSON breaks off. The file may be truncated.")
    position = int(byte[1])
    line = content.count(b"\n", 0, position) + 1
    column = position - content.rfind(b"\n", 0, position)
    cause = str(error)[: byte.start()].removeprefix("JSON is malformed:").strip()
    return ProfileError(f"{place}: line {line:,}, column {column:,}: not JSON: {cause}.")


def _undecoded(place: str, content: bytearray) -> list[msgspec.Raw]:
    while True:
        try:
            document = msgspec.json.decode(content, type=list[msgspec.Raw] | _Wrapped)
        except msgspec.ValidationError:
            return []
        except RecursionError:
            raise ProfileError(f"{place}: its JSON is nested too deeply.") from None
        except msgspec.DecodeError as error:
            if not _blank_out_non_finite(content):
                raise _not_json(place, content, error) from None
        else:
            return document.events if isinstance(document, _Wrapped) else document


def _in_usual_form(event: Any) -> Any:
    """What is no object becomes an event without a phase, and arguments that are none are left out."""
    if not isinstance(event, dict):
        return {}
    return event if isinstance(event.get("args"), dict) else event | {"args": {}}


class Events:
    def __init__(self, file: InputFile) -> None:
        self.place = file.place
        self._undecoded = _undecoded(file.place, _content(file))

    def _decode_one(self, position: int) -> Event:
        try:
            return msgspec.convert(_in_usual_form(_ANYTHING.decode(self._undecoded[position])), Event)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ProfileError(f"{self.place}: event {position:,} cannot be read: {error}.") from None

    def _batches(self, needle: bytes = b"") -> Iterator[tuple[int, list[Event]]]:
        for first in range(0, len(self._undecoded), _BATCH):
            batch = self._undecoded[first : first + _BATCH]
            text = b",".join(batch)
            if needle in text:
                try:
                    events = _EVENTS.decode(b"[%b]" % text)
                except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                    events = list(map(self._decode_one, range(first, first + len(batch))))
                yield first, events

    def metadata(self) -> list[Event]:
        """Return the events that name processes and threads. They can stand anywhere."""
        return [event for _, events in self._batches(b'"M"') for event in events if event.ph == "M"]

    def batches(self) -> Iterator[Iterator[tuple[int, Event]]]:
        """Yield all events, each with its position."""
        return (enumerate(events, first) for first, events in self._batches())
