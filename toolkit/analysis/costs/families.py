"""The family of an operator, which decides the law by which it is timed."""

import re
from enum import IntEnum, auto
from functools import lru_cache

import numpy as np

from toolkit.graph import engines, optypes
from toolkit.graph.arrays import Ints, ints
from toolkit.graph.attributes import LABEL_NODE
from toolkit.graph.data import GraphData
from toolkit.graph.optypes import MC2_PATTERN


class Family(IntEnum):
    FREE = 0
    ELEMENTWISE = auto()
    COPY = auto()
    REDUCE = auto()
    LAYOUT = auto()
    GATHER = auto()
    MATMUL = auto()
    CONV = auto()
    ATTENTION = auto()
    PRODUCTS = auto()
    """Several matrix products in one kernel."""
    MC2 = auto()
    """A kernel that also communicates."""
    PREFETCH = auto()
    COLLECTIVE = auto()
    AICPU = auto()


CUBE_FAMILIES = (Family.MATMUL, Family.CONV, Family.ATTENTION, Family.PRODUCTS)
WITHOUT_CORES = (Family.FREE, Family.PREFETCH, Family.COLLECTIVE, Family.AICPU)

# The first pattern that is found in a type decides. They cover the names of GE, ONNX and torchair.
_PATTERNS = {
    Family.PREFETCH: r"^Cmo",
    Family.MC2: MC2_PATTERN,
    Family.ATTENTION: r"^(?!.*Deformable).*Attention(Score|Infer|Grad|V\d|$)",
    Family.CONV: r"^(Depthwise|Deformable|Deform|Quant|QLinear|Extend)?Conv(2[Dd]|3D|Transpose|Integer|$)|^Deconv"
    r"|^FusedDbnDw",
    Family.MATMUL: r"Mat[Mm]ul|^(Gemm(V\d)?|GEMM|FullyConnection|Einsum)$",
    Family.PRODUCTS: r"LSTM|GRU|RNN|^MlaProlog|^FFN$",
    Family.GATHER: r"Gather(?!Stats)|Scatter|^Index|Segment|^Embedding|OneHot|NLL|Cache",
    Family.LAYOUT: r"Transpose|TransData|AsStrided|DepthToSpace|SpaceTo|Permute",
    Family.COPY: r"Slice|Split|Concat|Tile|Broadcast|^Expand$|^Pad|Pack|TensorMove",
    Family.REDUCE: r"Softmax|(Layer|Rms|RMS|Group|Instance|Lp|Deep)Norm|BNTraining|DynamicQuant|Rotary|Rope|Reduce"
    r"|SquareSum|BiasAddGrad|ArgM|Pool|Resize|Upsample|TopK|Sort|NonZero|Cum[sS]um|NMS|NonMax",
}


@lru_cache(maxsize=4096)
def family_of_type(op_type: str) -> Family:
    """Return the family of a type that runs on AI Core."""
    return next((family for family, pattern in _PATTERNS.items() if re.search(pattern, op_type)), Family.ELEMENTWISE)


def families(graph: GraphData) -> Ints:
    """Return each node's Family. Its engine decides whether it is free, on an AI CPU or an HCCL operator."""
    op_type = graph.nodes.type
    engine = graph.nodes.engine
    is_free = engine.isin({engines.GE_LOCAL, engines.HOST_CPU}) | op_type.equals(optypes.NET_OUTPUT)
    is_free |= graph.has_subgraphs | graph.flag("_no_task") | graph.has(LABEL_NODE)
    by_engine = [is_free, engine.equals(engines.HCCL), engine.isin(engines.AICPU_ENGINES)]
    by_type = op_type.map(family_of_type, Family.ELEMENTWISE, np.int32)
    return ints(np.select(by_engine, [Family.FREE, Family.COLLECTIVE, Family.AICPU], by_type))
