"""The two ways to batch an input of a flow node, and the tensor attributes that ask for them."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from toolkit.errors import GraphError, OptionError
from toolkit.flow.checks import flag, whole
from toolkit.graph.source import Attrs


@dataclass(frozen=True)
class Batch:
    """Settings are checked where they are used, so that an error can name the node and port."""

    FUNCTION: ClassVar[str]
    TENSOR_ATTRS: ClassVar[dict[str, str]]
    """By field, which is also the function's attribute. The first one asks for the batch."""

    def checked(self) -> dict[str, Any]:
        """Return the attributes of the built-in function."""
        raise NotImplementedError


@dataclass(frozen=True)
class TimeBatch(Batch):
    """Join the data of `window` ms along `batch_dim`. A window of -1 joins each segment; axis -1 is a new first one."""

    window: int
    batch_dim: int = -1
    drop_remainder: bool = False

    FUNCTION = "_BuiltIn_TimeBatch"
    TENSOR_ATTRS: ClassVar = {
        "window": "_time_batch_window",
        "batch_dim": "_time_batch_dim",
        "drop_remainder": "_time_batch_drop_remainder",
    }

    def checked(self) -> dict[str, Any]:
        return {
            "window": whole("The time batch's window", self.window, 1, or_else=-1),
            "batch_dim": whole("The time batch's batch_dim", self.batch_dim, -1),
            "drop_remainder": flag("The time batch's drop_remainder", self.drop_remainder),
        }

    def __str__(self) -> str:
        parts = ["each segment" if self.window == -1 else f"every {self.window} ms"]
        if self.batch_dim >= 0:
            parts.append(f"along axis {self.batch_dim}")
        if self.drop_remainder:
            parts.append("drop the rest")
        return ", ".join(parts)


@dataclass(frozen=True)
class CountBatch(Batch):
    """Join `batch_size` items, or those that arrive within `timeout` ms. `slide_stride` makes batches overlap.

    Only `batch_size` can be given by position.
    """

    batch_size: int
    _: KW_ONLY
    slide_stride: int = 0
    timeout: int = 0
    padding: bool = False

    FUNCTION = "_BuiltIn_CountBatch"
    TENSOR_ATTRS: ClassVar = {
        "batch_size": "_count_batch_batch_size",
        "timeout": "_count_batch_timeout",
        "padding": "_count_batch_padding",
        "slide_stride": "_count_batch_slide_stride",
    }

    def __new__(cls, *by_position: Any, **by_name: Any) -> "CountBatch":
        # Programs exist that mean a stride by the second argument, and others a timeout. Neither may change silently.
        if len(by_position) > 1:
            size, second = by_position[:2]
            raise OptionError(
                f"CountBatch takes only batch_size by position. Write CountBatch({size!r}, slide_stride={second!r}), "
                f"which is what the second argument means in GE's Python API, or CountBatch({size!r}, "
                f"timeout={second!r})."
            )
        return super().__new__(cls)

    def checked(self) -> dict[str, Any]:
        size = whole("The count batch's batch_size", self.batch_size, 1)
        return {
            "batch_size": size,
            "timeout": whole("The count batch's timeout", self.timeout, 0),
            "padding": flag("The count batch's padding", self.padding),
            "slide_stride": whole("The count batch's slide_stride", self.slide_stride, 0, size),
        }

    def __str__(self) -> str:
        parts = [f"{self.batch_size} items"]
        if self.timeout:
            parts.append(f"or {self.timeout} ms")
        if self.padding:
            parts.append("padded")
        if self.slide_stride:
            parts.append(f"sliding by {self.slide_stride}")
        return ", ".join(parts)


KINDS: tuple[type[Batch], ...] = (TimeBatch, CountBatch)
IGNORED_ATTRS = (
    *("_time_batch_time_interval", "_time_batch_timeout", "_time_batch_flag", "_time_batch_padding"),
    *("_count_batch_dim", "_count_batch_flag", "_count_batch_drop_remainder"),
)
"""GE's builder stores these, but its compiler does not pass them on."""


def read_batch(tensor_attrs: Attrs) -> Batch | None:
    """Return the batch that the attributes of an input ask for, checked."""
    if not tensor_attrs:
        return None
    asked = [kind for kind in KINDS if next(iter(kind.TENSOR_ATTRS.values())) in tensor_attrs]
    if not asked:
        return None
    if len(asked) > 1:
        raise GraphError("The input has both a time batch and a count batch. It can have only one.")
    kind = asked[0]
    given = {name: tensor_attrs[attr] for name, attr in kind.TENSOR_ATTRS.items() if attr in tensor_attrs}
    return kind(**kind(**given).checked())


def tensor_attrs(batch: Batch | None) -> dict[str, Any]:
    """Return the attributes with which an input asks for a batch."""
    if batch is not None and not isinstance(batch, KINDS):
        raise GraphError(f"A batch is one TimeBatch or one CountBatch, never both. This is {batch!r:.120}.")
    return {batch.TENSOR_ATTRS[name]: value for name, value in batch.checked().items()} if batch else {}


def batch_node_name(consumer: str, kind: type[Batch], port: int) -> str:
    return f"{consumer}_{kind.FUNCTION}_{port}"
