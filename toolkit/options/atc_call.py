"""The command line that atc records in a model. It is only taken apart as text, and never run.

atc joins its arguments with spaces and quotes none, so a flag ends where the next one begins.
"""

import re
from typing import NamedTuple

from toolkit.options.releases import VERSION

_NEXT_FLAG = re.compile(r"\s(?=--\w+(?:[=\s]|$))")
_FLAG = re.compile(r"(--\w+)[=\s]?(.*)", re.DOTALL)
_FOLDER_END = re.compile(r"[/\\]")
# As in Ascend/ascend-toolkit/8.0.RC1/bin and Ascend/cann-8.5.0/bin. The folder "latest" tells nothing.
_RELEASE_FOLDER = re.compile(
    rf"(?:^|/)(?:cann-|(?:Ascend|ascend-toolkit|nnae|nnrt|cann)/+)({VERSION.pattern})(?=/)", re.IGNORECASE
)
_NAME_A_FILE = ("--model", "--weight", "--output", "--insert_op_conf", "--fusion_switch_file")
_NAME_NODES = ("--input_shape", "--input_shape_range", "--input_fp16_nodes", "--out_nodes", "--output_type")


def _without_folders(flag: str, value: str) -> str:
    """A folder's last name may be the builder's own, so only the name of what is surely a file is kept."""
    if flag in _NAME_A_FILE:
        return _FOLDER_END.split(value)[-1]
    return value if flag in _NAME_NODES or not _FOLDER_END.search(value) else "..."


class AtcCall(NamedTuple):
    version: str | None
    """Of CANN, if the path of atc tells it."""
    flags: dict[str, str]
    """With their dashes. No value holds a folder."""

    def __str__(self) -> str:
        """Return the line without the builder's folders. It reads back as the same call."""
        program = f"cann-{self.version}/atc" if self.version else "atc"
        return " ".join([program, *(f"{flag}={value}" if value else flag for flag, value in self.flags.items())])


def read_atc_call(line: str) -> AtcCall:
    program, *arguments = _NEXT_FLAG.split(line)
    folder = _RELEASE_FOLDER.search(program)
    matches = filter(None, map(_FLAG.fullmatch, arguments))
    flags = {match[1]: _without_folders(match[1], match[2].strip()) for match in matches}
    return AtcCall(folder[1] if folder else None, flags)
