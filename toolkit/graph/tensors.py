"""What planning and costing need to know of a tensor."""

import math
from typing import NamedTuple

UNKNOWN_RANK = (-2,)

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
