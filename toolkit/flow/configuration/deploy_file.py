"""The deploy file, which says on which devices the flow nodes run.

The checks are those of GE's `CompileConfigJson::ReadDeployInfoFromJsonFile` and `DataFlowGraphAutoDeployer`.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import NamedTuple

from toolkit.errors import GraphError, did_you_mean
from toolkit.flow.checks import at
from toolkit.flow.configuration.json_values import Config, boolean, optional_list, optional_text

MAX_RANGE_END = 2**15 - 1
MAX_DEVICES_OF_RANGE = 2**16 - 1
MAX_INSTANCES = 1_000_000

_NUMBERS = r"[0-9]{1,5}(?:~[0-9]{1,5})?"
_DEVICES = re.compile(rf"(?:{_NUMBERS}:){{2,3}}{_NUMBERS}")
# GE's compiler passes `logic_device_id` on unseen. This is what its deployer then accepts.
_DEPLOYED_IDS = re.compile(r"\[?([0-9:,-]+)\]?")
_REDUNDANT = "redundant_logic_device_list"
_FILE_KEYS = ("deploy_info", "batch_deploy_info", "dynamic_schedule_enable", "keep_logic_device_order")
_NODE_KEYS = ("flow_node_name", "logic_device_id")
_BATCH_KEYS = ("flow_node_list", "logic_device_list", _REDUNDANT, "invoke_list")
_INVOKE_KEYS = ("invoke_name", "deploy_info_file", "logic_device_list", _REDUNDANT)


class Devices(NamedTuple):
    """One instance runs on each. With none, GE chooses when it loads the model."""

    regular: tuple[str, ...] = ()
    redundant: tuple[str, ...] = ()

    @classmethod
    def of_attrs(cls, listed: str, redundant: str) -> "Devices":
        """GE's list of all devices includes the redundant ones."""
        regular = split_ids(listed)
        spare = split_ids(redundant)
        for device in spare:
            if device in regular:
                regular.remove(device)
        return cls(tuple(regular), tuple(spare))

    @property
    def is_host(self) -> bool:
        return any("-1" in device for device in self.regular)


class Invoked(NamedTuple):
    """An entry of `invoke_list`. Its lists are still text, as GE reads them only if the key is in use."""

    file: str
    listed: str
    redundant: str


class Entry(NamedTuple):
    devices: Devices
    invoked: Mapping[str, Invoked] = {}


def split_ids(text: str) -> list[str]:
    return list(filter(None, text.replace(" ", "").strip("[]").split(",")))


def _numbers(part: str) -> list[str]:
    if "~" not in part:
        return [part]
    first, last = map(int, part.split("~"))
    if not first <= last <= MAX_RANGE_END:
        raise GraphError(f"The range {part} must rise, and end at {MAX_RANGE_END:,} at most.")
    return list(map(str, range(first, last + 1)))


def full_id(device: str) -> str:
    """An id is ``cluster:server:device:numa``, and the last may be left out."""
    return f"{device}:0" if device.count(":") == 2 else device


def in_order(devices: Iterable[str]) -> list[str]:
    return sorted(devices, key=lambda device: [(len(part), part) for part in device.split(":")])


def _required_text(entry: Config, key: str) -> str:
    if key not in entry:
        raise GraphError(f"{key!r} is missing.")
    return optional_text(entry, key)


class DeployFile:
    """`entries` is by deploy name: a flow node's alias, or else its name."""

    def __init__(self, content: Config) -> None:
        self.entries: dict[str, Entry] = {}
        self.ignored: list[str] = []
        """What the file sets in vain."""
        self._instances = 0
        if not content.keys() & _FILE_KEYS[:2]:
            raise GraphError("GE needs 'batch_deploy_info' or 'deploy_info' in it.")
        self._note_unknown_keys(content, _FILE_KEYS)
        self._uses_redundant = boolean(content, "dynamic_schedule_enable")
        self._keeps_order = boolean(content, "keep_logic_device_order")
        for position, entry in enumerate(optional_list(content, "deploy_info", of_objects=True)):
            with at(f"'deploy_info', entry {position}"):
                self._read_node(entry)
        for position, entry in enumerate(optional_list(content, "batch_deploy_info", of_objects=True)):
            with at(f"'batch_deploy_info', entry {position}"):
                self._read_batch(entry)

    def _note_unknown_keys(self, entry: Config, known: tuple[str, ...]) -> None:
        for key in entry:
            if key not in known:
                self.ignored.append(f"GE ignores the key {key!r} there.{did_you_mean(str(key), known)}")

    def _sorted(self, devices: list[str]) -> tuple[str, ...]:
        return tuple(devices if self._keeps_order else in_order(devices))

    def _count(self, instances: int) -> None:
        self._instances += instances
        if self._instances > MAX_INSTANCES:
            raise GraphError(f"The file asks for more than {MAX_INSTANCES:,} instances, the limit.")

    def _expanded(self, key: str, items: list[str]) -> Iterator[str]:
        for item in items:
            if not _DEVICES.fullmatch(item):
                raise GraphError(
                    f"{key!r} has {item!r:.60}. GE needs 3 or 4 numbers or ranges for each device, and no spaces, "
                    "as in '0:0:0:0,0:0:2~3:0'."
                )
            parts = list(map(_numbers, item.split(":")))
            count = math.prod(map(len, parts))
            if count > MAX_DEVICES_OF_RANGE:
                raise GraphError(f"{key!r} has {item}, which is {count:,} devices. GE allows {MAX_DEVICES_OF_RANGE:,}.")
            self._count(count)
            yield from map(":".join, product(*parts))

    def _redundant(self, text: str) -> tuple[str, ...]:
        return tuple(self._expanded(_REDUNDANT, text.split(","))) if text else ()

    def _used(self, redundant: str) -> str:
        if redundant and not self._uses_redundant:
            self.ignored.append(f"GE ignores {_REDUNDANT!r}, because 'dynamic_schedule_enable' is not true.")
            return ""
        return redundant

    def _add(self, name: str, entry: Entry) -> None:
        if name in self.entries:
            raise GraphError(f"The flow node {name!r} is listed twice.")
        self.entries[name] = entry

    def _read_node(self, entry: Config) -> None:
        self._note_unknown_keys(entry, _NODE_KEYS)
        name = _required_text(entry, "flow_node_name")
        listed = _required_text(entry, "logic_device_id").replace(" ", "")
        if listed and not _DEPLOYED_IDS.fullmatch(listed):
            raise GraphError(
                f"'logic_device_id' is {listed!r:.60}, but GE can deploy only to ids such as '0:0:1:0'. "
                "A range needs 'batch_deploy_info'."
            )
        self._add(name, Entry(Devices(self._sorted(split_ids(listed)))))

    def _read_batch(self, entry: Config) -> None:
        self._note_unknown_keys(entry, _BATCH_KEYS)
        names = entry.get("flow_node_list")
        if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
            raise GraphError(f"'flow_node_list' must be a list of names, not {names!r:.60}.")
        regular = list(self._expanded("logic_device_list", _required_text(entry, "logic_device_list").split(",")))
        redundant = optional_text(entry, _REDUNDANT)
        spare = self._redundant(redundant)  # GE checks it even where it ignores it
        devices = Devices(self._sorted(regular), spare if self._used(redundant) else ())
        self._count(max(len(names) - 1, 0) * (len(regular) + len(spare)))
        invoked = self._read_invoked(entry)
        for name in names:
            self._add(name, Entry(devices, invoked))

    def _read_invoked(self, batch: Config) -> dict[str, Invoked]:
        invoked: dict[str, Invoked] = {}
        for position, entry in enumerate(optional_list(batch, "invoke_list", of_objects=True)):
            with at(f"'invoke_list', entry {position}"):
                self._note_unknown_keys(entry, _INVOKE_KEYS)
                key = _required_text(entry, "invoke_name")
                file, listed, redundant = (optional_text(entry, each) for each in _INVOKE_KEYS[1:])
                if key in invoked:
                    raise GraphError(f"The key {key!r} is listed twice.")
                if redundant and not listed:
                    raise GraphError(f"{_REDUNDANT!r} needs 'logic_device_list' beside it.")
                if file and listed:
                    raise GraphError("It has both 'deploy_info_file' and 'logic_device_list'. GE allows only one.")
                invoked[key] = Invoked(file, listed, self._used(redundant))
        return invoked

    def devices_of(self, invoked: Invoked) -> Devices:
        """Here GE sorts first, and expands the ranges afterwards."""
        items = list(self._sorted(invoked.listed.split(",")))
        return Devices(tuple(self._expanded("logic_device_list", items)), self._redundant(invoked.redundant))
