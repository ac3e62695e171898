"""How many cores a kernel uses, and the limits on that."""

from typing import NamedTuple

import numpy as np

from toolkit.analysis.costs.device import Device
from toolkit.analysis.costs.families import WITHOUT_CORES, Family
from toolkit.analysis.costs.kernels import Kernels
from toolkit.graph.arrays import NONE, Array, Ints, ints, lookup
from toolkit.graph.attributes import CORE_LIMITS
from toolkit.graph.data import GraphData
from toolkit.options.recorded import recorded_options
from toolkit.pipeline.framework.settings import FileOptions
from toolkit.schedule.data import Schedule

_CUBE_ELEMENTS_PER_CORE = 256
_VECTOR_ELEMENTS_PER_CORE = 1024
_KERNELS_THAT_TELL = 10


class Limits(NamedTuple):
    """The most cores that each node may use, or NONE."""

    cube: Array
    vector: Array

    def take(self, index: Array) -> "Limits":
        return Limits(lookup(self.cube, index), lookup(self.vector, index))


def _limit(value: object) -> int:
    text = str(value).strip()
    return int(text) if text.isdecimal() and len(text) < 10 and int(text) > 0 else NONE


def core_limits(graph: GraphData) -> Limits:
    """Return each node's own limits. GE stores them as text."""
    return Limits._make(graph.attr(name).map(_limit, NONE, np.int64) for name in CORE_LIMITS)


def limits_in_force(graph: GraphData) -> Limits:
    """A node without a limit of its own has the graph's, which `ge.aicoreNum` gives as ``cube|vector``."""
    options = recorded_options(graph)
    cube, _, vector = str(options.get("ge.aicoreNum", "")).partition("|")
    of_graph = _limit(cube), _limit(vector or options.get("ge.vectorcoreNum"))
    pairs = zip(core_limits(graph), of_graph, strict=True)
    return Limits._make(np.where(own == NONE, shared, own) for own, shared in pairs)


def _is_built_for_another_chip(schedule: Schedule, kernels: Kernels, recorded: Array, device: Device) -> bool:
    """If the file names no chip, its block dims tell: many kernels could fill the device, and none uses half of it."""
    if chip := FileOptions(schedule.input).values.get("chip"):
        return bool(chip != device.chip)
    could_fill = (recorded > 0) & (wanted_cores(kernels, np.full_like(recorded, NONE)) >= device.cube)
    return bool(np.count_nonzero(could_fill) >= _KERNELS_THAT_TELL and 2 * recorded.max() < device.cube)


def block_dims(schedule: Schedule, kernels: Kernels, device: Device) -> Array:
    """Return each kernel's recorded block dim, or NONE. Those of a build for another chip do not count."""
    recorded = schedule.graph.number("tvm_blockdim")
    if (recorded > 0).any() and _is_built_for_another_chip(schedule, kernels, recorded, device):
        return np.full_like(recorded, NONE)
    return recorded


def wanted_cores(kernels: Kernels, block_dim: Array) -> Array:
    """Return the cores that each kernel could use: its recorded block dim, or else as many as its size can feed."""
    per_core = np.where(kernels.multiply_adds > 0, _CUBE_ELEMENTS_PER_CORE, _VECTOR_ELEMENTS_PER_CORE)
    wanted = np.where(block_dim > 0, block_dim, np.maximum(np.ceil(kernels.elements / per_core), 1))
    return np.where(np.isin(kernels.family, WITHOUT_CORES), 0, wanted)


def granted_cores(kernels: Kernels, wanted: Array, device: Device, limits: Limits | None = None) -> Ints:
    """Cap the cores by the device and the limits. Blocks beyond them run in waves."""
    from_cube = (kernels.multiply_adds > 0) | (device.vector == 0)
    cores = np.minimum(wanted, np.where(from_cube, device.cube, device.vector))
    if limits is None:
        return ints(cores)
    limit = np.where(from_cube, limits.cube, limits.vector)
    return ints(np.where(limit == NONE, cores, np.minimum(cores, limit)))


def held_cores(kernels: Kernels, cores: Ints, device: Device, limits: Limits) -> tuple[Ints, Ints]:
    """Return the cube and the vector cores that each kernel holds. Some cube kernels keep both kinds busy."""
    if device.vector == 0:
        return cores, np.zeros_like(cores)
    on_cube = kernels.multiply_adds > 0
    is_mixed = (kernels.family == Family.ATTENTION) | (kernels.family == Family.PRODUCTS)
    beside = np.minimum(2 * cores, np.where(limits.vector == NONE, device.vector, limits.vector)) * is_mixed
    return ints(cores * on_cube), ints(np.where(on_cube, beside, cores))
