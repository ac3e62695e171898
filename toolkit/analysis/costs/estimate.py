"""How long a kernel takes on a chip: a floor, plus the longer of its time on the cores and its time in memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from toolkit.analysis.costs.constants import DYNAMIC_START, FITTED, SHORT_ROW_BYTES, Constants, Effort, generation
from toolkit.analysis.costs.device import LONGEST_US
from toolkit.analysis.costs.families import Family
from toolkit.analysis.costs.kernels import Kernels
from toolkit.graph.arrays import Array, Bools, Floats, Ints
from toolkit.graph.chips import FAMILIES, Chip

_FLOAT16_MULTIPLY_ADDS = 4096
_AICPU_FLOOR_US = 80
_AICPU_BYTES_PER_US = 4_000
_LINK_FLOOR_US = 30
_LINK_BYTES_PER_US = 100_000


class Times(NamedTuple):
    """One row per kernel, in microseconds."""

    floor_us: Floats
    """What it takes however small it is, with `start_us`."""
    start_us: Floats
    core_us: Floats
    """Its work on the cores, on an AI CPU or on the link."""
    memory_us: Floats

    @property
    def us(self) -> Floats:
        return np.minimum(self.floor_us + np.maximum(self.core_us, self.memory_us), LONGEST_US)

    def take(self, index: Array) -> Times:
        return Times._make(column[index] for column in self)

    def scaled(self, factors: Array) -> Times:
        return Times._make(column * factors for column in self)

    def with_start(self, start_us: Floats) -> Times:
        return self._replace(floor_us=self.floor_us - self.start_us + start_us, start_us=start_us)


def _peak_multiply_adds(bits: Floats, chip: Chip) -> Floats:
    """Per cycle and core. A cube unit without float32 computes in float16."""
    float32 = FAMILIES[chip.family].float32_multiply_adds or _FLOAT16_MULTIPLY_ADDS
    return np.select([bits <= 8, bits >= 32], [2.0 * _FLOAT16_MULTIPLY_ADDS, float32], _FLOAT16_MULTIPLY_ADDS)


def _on_cores(kernels: Kernels, cores: Ints, is_dynamic: Bools, chip: Chip, constants: Constants) -> Times:
    rates = constants.rates[generation(chip)]
    on_cube = kernels.multiply_adds > 0
    efforts = np.array([constants.efforts.get(family, Effort(1, 1)) for family in Family], np.float64)
    efforts[Family.PRODUCTS] = efforts[Family.ATTENTION]
    # A cube operator without shapes counts as an element-wise one.
    lacks_shapes = ~on_cube & (kernels.family >= Family.MATMUL)
    floors, passes = efforts[np.where(lacks_shapes, Family.ELEMENTWISE, kernels.family)].T
    start_us = rates.start_us * np.maximum(cores - 1, 0) * np.where(is_dynamic & (chip.vector > 0), DYNAMIC_START, 1)

    peak = _peak_multiply_adds(kernels.operand_bits, chip) * rates.cube_use
    cube_cycles = passes * kernels.multiply_adds / peak + kernels.bytes / rates.cube_rate
    vector_cycles = passes * (1 + SHORT_ROW_BYTES / kernels.row_bytes) * kernels.bytes / rates.vector_rate
    fused_cycles = rates.fused_passes * kernels.fused_bytes / rates.vector_rate
    core_us = (np.where(on_cube, cube_cycles, vector_cycles) + fused_cycles) / (np.maximum(cores, 1) * chip.mhz)

    # Weights always come from memory. Other tensors miss the L2 cache more often the larger they are.
    misses = np.minimum(kernels.bytes / chip.l2_bytes, 1)
    cold_bytes = kernels.weight_bytes + (kernels.bytes - kernels.weight_bytes) * misses
    memory_us = cold_bytes / (1000 * chip.memory_gb_s * rates.memory_use)
    return Times(rates.floor_us * floors + start_us, start_us, core_us, memory_us)


def estimate(kernels: Kernels, cores: Ints, is_dynamic: Bools, chip: Chip, constants: Constants = FITTED) -> Times:
    """Time each kernel on so many cores."""
    times = _on_cores(kernels, cores, is_dynamic, chip, constants)
    family = kernels.family
    floor_us, start_us, core_us, memory_us = times
    transfer_us = kernels.bytes / _LINK_BYTES_PER_US
    waits_for_link = (family == Family.MC2) & (_LINK_FLOOR_US + transfer_us > times.us)
    on_link = (family == Family.COLLECTIVE) | waits_for_link
    on_aicpu = family == Family.AICPU
    has_no_kernel = (family == Family.FREE) | (family == Family.PREFETCH)
    elsewhere = [has_no_kernel, on_link, on_aicpu]
    return Times(
        floor_us=np.select(elsewhere, [0.0, _LINK_FLOOR_US, _AICPU_FLOOR_US], floor_us),
        start_us=start_us * ~waits_for_link,
        core_us=np.select(elsewhere, [0.0, transfer_us, kernels.bytes / _AICPU_BYTES_PER_US], core_us),
        memory_us=memory_us * ~(on_aicpu | (family == Family.COLLECTIVE)),
    )
