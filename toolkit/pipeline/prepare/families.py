"""The operator types that the rewrites treat alike."""

from toolkit.graph import optypes


def _types(names: str) -> frozenset[str]:
    return frozenset(names.split())


CONSTANTS = optypes.CONST | {"FileConstant"}
SHAPE_QUERIES = _types("Rank Shape ShapeN Size")
MATRIX_PRODUCTS = _types("BatchMatMul BatchMatMulV2 BatchMatMulV3 MatMul MatMulV2 MatMulV3")
CONVOLUTIONS = _types("""
    Conv2D Conv2DBackpropInput Conv2DBackpropInputD Conv2DCompress Conv2DTranspose Conv2DTransposeD Deconvolution
    DepthwiseConv2D
""")
ELEMENTWISE = _types("""
    Abs Add AddN Adds BNInferenceD Cast Ceil ClipByValue Cos Eltwise Elu Equal Erf Exp FastGelu Floor Gelu Greater
    HardSigmoid HardSwish LeakyRelu Less Log Maximum Minimum Mish Mul Muls Neg PRelu Pow RealDiv Reciprocal Relu Relu6
    Rsqrt SelectV2 Selu Sigmoid Sin Softplus Sqrt Square Sub Swish Tanh
""")
V1_CONTROL_FLOW = (
    optypes.ENTER
    | optypes.NEXT_ITERATION
    | _types(
        "Exit LoopCond Merge RefExit RefMerge RefSwitch StreamActive StreamMerge StreamSwitch StreamSwitchN Switch"
    )
)
