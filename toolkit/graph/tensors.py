"""What planning and costing need to know of a tensor."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

UNKNOWN_RANK = (-2,)

# The layouts in which AI Core operators store tensors, padded to whole blocks.
IMAGE_FORMAT = "NC1HWC0"
TILED_FORMAT = "FRACTAL_NZ"
BLOCK = 16

ORIGIN_SHAPE = "origin_shape"
ORIGIN_DTYPE = "origin_data_type"
_HAS_ORIGIN_SHAPE = "origin_shape_initialized"
ORIGIN_ATTRS = (ORIGIN_SHAPE, ORIGIN_DTYPE, _HAS_ORIGIN_SHAPE)
"""The attributes in which a GE tensor descriptor keeps what the tensor was at first."""

_TYPES_BY_BITS = {
    0: "undefined string string_ref",
    1: "uint1",
    2: "int2 uint2",
    4: "int4 float4_e2m1 float4_e1m2 hifloat4",
    6: "float6_e3m2 float6_e2m3",
    8: "int8 uint8 bool dual_sub_int8 dual_sub_uint8 qint8 quint8 hifloat8 float8_e5m2 float8_e4m3fn float8_e8m0",
    16: "float16 int16 uint16 qint16 quint16 bf16",
    32: "float int32 uint32 qint32 complex32",
    40: "dual",
    64: "int64 uint64 double complex64 resource variant",
    128: "complex128",
}
ELEMENT_BITS = {name: bits for bits, names in _TYPES_BY_BITS.items() for name in names.split()}


class Tensor(NamedTuple):
    shape: tuple[int, ...]
    """-1 for an unknown size, UNKNOWN_RANK for an unknown rank."""
    dtype: str = "float"
    """GE's name in lower case, without ``DT_``."""
    format: str = ""
    shape_range: tuple[tuple[int, int], ...] = ()
    origin_shape: tuple[int, ...] | None = None
    """The shape before GE chose a device layout, where the file records it."""
    origin_dtype: str = ""
    """The data type before GE changed the precision, where the file records it."""

    @property
    def logical_shape(self) -> tuple[int, ...]:
        """The shape as the model's author knows it, whatever the layout."""
        return self.shape if self.origin_shape is None else self.origin_shape

    @property
    def logical_dtype(self) -> str:
        return self.origin_dtype or self.dtype

    @property
    def is_unknown(self) -> bool:
        return any(size < 0 for size in self.shape)

    @property
    def elements(self) -> int:
        """The number of elements, with each unknown size counted as 1."""
        return math.prod(size for size in self.shape if size >= 0)

    @property
    def bytes(self) -> int:
        return -(-self.elements * ELEMENT_BITS.get(self.dtype, 0) // 8)

    @property
    def upper_bound(self) -> int | None:
        """The most elements that the tensor can hold, or None if its shape range does not say."""
        if not self.is_unknown:
            return self.elements
        if self.shape == UNKNOWN_RANK or len(self.shape_range) != len(self.shape):
            return None
        highs = [high for _, high in self.shape_range]
        return None if min(highs) < 0 else math.prod(highs)

    def with_origin(self, attrs: Mapping[str, Any]) -> "Tensor":
        """Take the origin shape and data type from the attributes of a tensor descriptor."""
        sizes = attrs.get(ORIGIN_SHAPE)
        is_shape = isinstance(sizes, list) and all(type(size) is int for size in sizes)
        # Newer releases write an empty list also where the shape was never set.
        is_set = is_shape and (sizes or (not self.shape and attrs.get(_HAS_ORIGIN_SHAPE, True)))
        dtype = dtype_named(attrs.get(ORIGIN_DTYPE))
        return self._replace(
            origin_shape=tuple(attrs[ORIGIN_SHAPE]) if is_set else None,
            origin_dtype="" if dtype == "undefined" else dtype,
        )

    def origin_attrs(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """Return a descriptor's attributes, changed where they must be to tell this tensor's origin."""
        told = self.with_origin(attrs)
        changed = dict(attrs)
        if self.origin_shape is not None and told.origin_shape != self.origin_shape:
            changed[ORIGIN_SHAPE] = list(self.origin_shape)
            changed[_HAS_ORIGIN_SHAPE] = True
        if self.origin_dtype and told.origin_dtype != self.origin_dtype:
            changed[ORIGIN_DTYPE] = "DT_" + self.origin_dtype.upper().replace("BF16", "BFLOAT16")
        return changed


def dtype_named(name: object) -> str:
    """Return the data type that GE writes as text, such as ``DT_FLOAT16``, or "undefined"."""
    dtype = str(name).lower().removeprefix("dt_").replace("bfloat16", "bf16")
    return dtype if dtype in ELEMENT_BITS else "undefined"


def is_stored_for_device(tensor: Tensor) -> bool:
    return tensor.format.startswith((IMAGE_FORMAT, "FRACTAL"))


def _blocks(size: int) -> int:
    return size if size < 0 else -(-size // BLOCK)


def image_sizes(tensor: Tensor) -> tuple[int, ...]:
    """Return N, C, H and W."""
    shape = tensor.shape
    return (shape[0], shape[3], shape[1], shape[2]) if tensor.format == "NHWC" else shape


def as_image(tensor: Tensor) -> Tensor:
    if len(tensor.shape) != 4 or is_stored_for_device(tensor):
        return tensor
    batch, channels, height, width = image_sizes(tensor)
    shape = (batch, _blocks(channels), height, width, BLOCK)
    return tensor._replace(shape=shape, format=IMAGE_FORMAT, shape_range=(), origin_shape=tensor.shape)


def as_tiles(tensor: Tensor) -> Tensor:
    if len(tensor.shape) < 2 or is_stored_for_device(tensor):
        return tensor
    *batch, height, width = tensor.shape
    shape = (*batch, _blocks(width), _blocks(height), BLOCK, BLOCK)
    return tensor._replace(shape=shape, format=TILED_FORMAT, shape_range=(), origin_shape=tensor.shape)
