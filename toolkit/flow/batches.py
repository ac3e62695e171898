"""The two ways to batch an input of a flow node, and the tensor attributes that ask for them."""

from dataclasses import dataclass
from typing import Any, ClassVar

from toolkit.errors import GraphError
from toolkit.flow.faults import flag, whole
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
            "window": whole("the time batch's window", self.window, 1, or_else=-1),
            "batch_dim": whole("the time batch's batch_dim", self.batch_dim, -1),
            "drop_remainder": flag("the time batch's drop_remainder", self.drop_remainder),
        }

    def __str__(self) -> str:
        span = "each segment" if self.window == -1 else f"every {self.window} ms"
        extras = [f"along axis {self.batch_dim}"] * (self.batch_dim >= 0) + ["drop the rest"] * self.drop_remainder
        return ", ".join([span, *extras])


@dataclass(frozen=True)
class CountBatch(Batch):
    """Join `batch_size` items, or those that arrive within `timeout` ms. `slide_stride` makes batches overlap."""

    batch_size: int
    timeout: int = 0
    padding: bool = False
    slide_stride: int = 0

    FUNCTION = "_BuiltIn_CountBatch"
    TENSOR_ATTRS: ClassVar = {
        "batch_size": "_count_batch_batch_size",
        "timeout": "_count_batch_timeout",
        "padding": "_count_batch_padding",
        "slide_stride": "_count_batch_slide_stride",
    }

    def checked(self) -> dict[str, Any]:
        size = whole("the count batch's batch_size", self.batch_size, 1)
        return {
            "batch_size": size,
            "timeout": whole("the count batch's timeout", self.timeout, 0),
            "padding": flag("the count batch's padding", self.padding),
            "slide_stride": whole("the count batch's slide_stride", self.slide_stride, 0, size),
        }

    def __str__(self) -> str:
        extras = {
            f"or {self.timeout} ms": self.timeout,
            "padded": self.padding,
            f"sliding by {self.slide_stride}": self.slide_stride,
        }
        return ", ".join([f"{self.batch_size} items", *(text for text, applies in extras.items() if applies)])


KINDS: tuple[type[Batch], ...] = (TimeBatch, CountBatch)
IGNORED_ATTRS = (
    *("_time_batch_time_interval", "_time_batch_timeout", "_time_batch_flag", "_time_batch_padding"),
    *("_count_batch_dim", "_count_batch_flag", "_count_batch_drop_remainder"),
)
"""GE's builder stores these, but its compiler does not pass them on."""


def read_batch(tensor_attrs: Attrs) -> Batch | None:
    """Return the batch that the attributes of an input ask for, checked."""
    asked = [kind for kind in KINDS if next(iter(kind.TENSOR_ATTRS.values())) in tensor_attrs]
    if len(asked) > 1:
        raise GraphError("has both a time batch and a count batch. An input can have only one.")
    for kind in asked:
        given = {name: tensor_attrs[attr] for name, attr in kind.TENSOR_ATTRS.items() if attr in tensor_attrs}
        return kind(**kind(**given).checked())
    return None


def tensor_attrs(batch: Batch | None) -> dict[str, Any]:
    """Return the attributes with which an input asks for a batch."""
    if batch is not None and not isinstance(batch, KINDS):
        raise GraphError(f"a batch is one TimeBatch or one CountBatch, never both; found {batch!r:.120}.")
    return {batch.TENSOR_ATTRS[name]: value for name, value in batch.checked().items()} if batch else {}


def batch_node_name(consumer: str, kind: type[Batch], port: int) -> str:
    return f"{consumer}_{kind.FUNCTION}_{port}"
