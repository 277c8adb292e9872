"""The few operations that every layer lowers to."""

from clarinet.ir.primitives.base import Primitive
from clarinet.ir.primitives.elementwise import Fused, Map, producer_of
from clarinet.ir.primitives.movement import (
    Concatenate,
    Gather,
    Pad,
    Padding,
    PadMode,
    Resample,
    View,
)
from clarinet.ir.primitives.opaque import Constant, Foreign
from clarinet.ir.primitives.products import Convolution, MatMul
from clarinet.ir.primitives.reduction import NormalizeRows, Reduce, ReduceKind
from clarinet.ir.primitives.sequential import Accumulate, Combination, Scatter, Sort, Suppress
from clarinet.ir.primitives.window import Pool, Window

__all__ = [
    "Accumulate",
    "Combination",
    "Concatenate",
    "Constant",
    "Convolution",
    "Foreign",
    "Fused",
    "Gather",
    "Map",
    "MatMul",
    "NormalizeRows",
    "Pad",
    "PadMode",
    "Padding",
    "Pool",
    "Primitive",
    "Reduce",
    "ReduceKind",
    "Resample",
    "Scatter",
    "Sort",
    "Suppress",
    "View",
    "Window",
    "producer_of",
]
