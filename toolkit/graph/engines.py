"""GE's engines."""

from collections.abc import Mapping
from typing import NamedTuple

AICORE = "AIcoreEngine"
VECTOR = "VectorEngine"
DSA = "DSAEngine"
HCCL = "DNN_HCCL"
RTS = "DNN_VM_RTS"
AICPU = "DNN_VM_AICPU"
AICPU_ASCEND = "DNN_VM_AICPU_ASCEND"
DVPP = "DNN_VM_DVPP"
GE_LOCAL = "DNN_VM_GE_LOCAL"
HOST_CPU = "DNN_VM_HOST_CPU"
CUSTOM = "DNN_VM_CUSTOM"
FFTS_PLUS = "ffts_plus"


class Engine(NamedTuple):
    cost: int
    """A rank, not a time: the lower wins in placement, and when a partition picks a neighbour to follow."""
    independent: bool = False
    """Keeps its streams apart from other engines."""
    attach: bool = False
    """May use the stream of a neighbour from another engine."""
    skip: bool = False
    """Needs no stream of its own."""
    kernel_libs: tuple[str, ...] = ()


EngineTable = Mapping[str, Engine]

ENGINES: EngineTable = {
    CUSTOM: Engine(0, kernel_libs=("DNN_VM_CUSTOM_OP_STORE",)),
    AICORE: Engine(1, kernel_libs=(AICORE,)),
    FFTS_PLUS: Engine(1, attach=True, skip=True, kernel_libs=(FFTS_PLUS,)),
    VECTOR: Engine(2, kernel_libs=(VECTOR,)),
    DSA: Engine(2, kernel_libs=(DSA,)),
    HCCL: Engine(
        2,
        independent=True,
        kernel_libs=("ops_kernel_info_hccl", "ops_kernel_info_hccl_gradtune", "hvd_ops_kernel_info"),
    ),
    RTS: Engine(2, attach=True, kernel_libs=("DNN_VM_RTS_OP_STORE",)),
    "DNN_VM_RTS_FFTS_PLUS": Engine(2, attach=True, kernel_libs=("DNN_VM_RTS_FFTS_PLUS_OP_STORE",)),
    "DNN_VM_AICPU_FFTS_PLUS": Engine(2, attach=True),
    "DNN_VM_AICPU_ASCEND_FFTS_PLUS": Engine(2, attach=True),
    AICPU_ASCEND: Engine(3, attach=True, kernel_libs=("aicpu_ascend_kernel",)),
    AICPU: Engine(4, attach=True, kernel_libs=("aicpu_tf_kernel",)),
    DVPP: Engine(5, attach=True, kernel_libs=("dvpp_ops_kernel",)),
    GE_LOCAL: Engine(9, attach=True, skip=True, kernel_libs=("DNN_VM_GE_LOCAL_OP_STORE",)),
    HOST_CPU: Engine(10, attach=True, skip=True, kernel_libs=("DNN_VM_HOST_CPU_OP_STORE",)),
}

AICPU_ENGINES = frozenset(name for name in ENGINES if name.startswith(AICPU))
ENGINE_OF_LIB = {lib: name for name, engine in ENGINES.items() for lib in engine.kernel_libs}

# As `ge.exec.exclude_engines` spells them.
ENGINE_OF_SHORT_NAME = {
    "AiCore": AICORE,
    "AiVector": VECTOR,
    "Dsa": DSA,
    "Dvpp": DVPP,
    "AiCpuAscend": AICPU_ASCEND,
    "AiCpu": AICPU,
    "HostCpu": HOST_CPU,
    "Hccl": HCCL,
    "FftsPlus": FFTS_PLUS,
}
