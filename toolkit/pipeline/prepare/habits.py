"""How the rewrites differ between chips. Each habit was seen in a build for one chip, and is assumed for its kin."""

from typing import NamedTuple

from toolkit.graph.chips import SS928, chip_family


class Habits(NamedTuple):
    absorbs_transposes: bool = False
    tiles_matrices: bool = True
    """Matrix products read and write FRACTAL_NZ."""
    joins_any_channels: bool = False
    """A concatenation stays in NC1HWC0 even if an input does not fill its last block of channels."""
    convolution_takes_chain: bool = True
    """Otherwise a convolution takes one activation, as a matrix product does."""
    convolution_takes_swish: bool = False
    has_proven_chains: bool = True
    """A real build shows that chains of element-wise operators are fused."""
    syncs_memory: bool = False
    """It needs CacheUpdate and AtomicAddrClean nodes."""


_OLD = Habits()
_310B = Habits(absorbs_transposes=True, joins_any_channels=True, convolution_takes_swish=True)
_910B = Habits(
    absorbs_transposes=True,
    tiles_matrices=False,
    joins_any_channels=True,
    convolution_takes_chain=False,
    has_proven_chains=False,
)
_BY_FAMILY = {"Ascend310B": _310B, "Ascend950": _310B, "Ascend910B": _910B, "Ascend910_93": _910B}


def habits_of(chip: str) -> Habits:
    if chip == SS928:
        return _OLD._replace(syncs_memory=True)
    return _BY_FAMILY.get(str(chip_family(chip)), _OLD)
