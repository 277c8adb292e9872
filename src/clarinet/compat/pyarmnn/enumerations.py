"""Arm NN's enumerations. pyarmnn has a constant for each member, such as `DataLayout_NHWC`."""

from enum import IntEnum

ActivationFunction = IntEnum(
    "ActivationFunction",
    "Sigmoid TanH Linear ReLu BoundedReLu SoftReLu LeakyReLu Abs Sqrt Square Elu HardSwish Gelu",
    start=0,
)
ArgMinMaxFunction = IntEnum("ArgMinMaxFunction", "Min Max", start=0)
BinaryOperation = IntEnum(
    "BinaryOperation", "Add Div Maximum Minimum Mul Sub SqDiff Power FloorDiv", start=0
)
ComparisonOperation = IntEnum(
    "ComparisonOperation", "Equal Greater GreaterOrEqual Less LessOrEqual NotEqual", start=0
)
DataLayout = IntEnum("DataLayout", "NCHW NHWC NDHWC NCDHW", start=1)
LogicalBinaryOperation = IntEnum("LogicalBinaryOperation", "LogicalAnd LogicalOr", start=0)
NormalizationAlgorithmChannel = IntEnum("NormalizationAlgorithmChannel", "Across Within", start=0)
NormalizationAlgorithmMethod = IntEnum(
    "NormalizationAlgorithmMethod", "LocalBrightness LocalContrast", start=0
)
OutputShapeRounding = IntEnum("OutputShapeRounding", "Floor Ceiling", start=0)
PaddingMethod = IntEnum("PaddingMethod", "IgnoreValue Exclude", start=0)
PaddingMode = IntEnum("PaddingMode", "Constant Reflect Symmetric", start=0)
PoolingAlgorithm = IntEnum("PoolingAlgorithm", "Max Average L2", start=0)
ReduceOperation = IntEnum("ReduceOperation", "Sum Max Mean Min Prod", start=0)
ResizeMethod = IntEnum("ResizeMethod", "Bilinear NearestNeighbor", start=0)
ScatterNdFunction = IntEnum("ScatterNdFunction", "Update Add Sub Max Min Mul", start=0)
UnaryOperation = IntEnum(
    "UnaryOperation", "Abs Exp Sqrt Rsqrt Neg LogicalNot Log Sin Ceil", start=0
)

CONSTANTS = {
    f"{name}_{member.name}": member.value
    for name, kind in list(globals().items())
    if isinstance(kind, type) and issubclass(kind, IntEnum)
    for member in kind
}
