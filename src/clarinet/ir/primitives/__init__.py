"""The few operations that every layer lowers to."""

from clarinet.ir.primitives.attention import Attention, AttentionInputs
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.primitives.elementwise import Fused, Map, producer_of
from clarinet.ir.primitives.features import Connect, Count, Locate, Thin
from clarinet.ir.primitives.formulas import Border, Lookup, Shortcut, Stencil, Tap
from clarinet.ir.primitives.movement import (
    Concatenate,
    Gather,
    Pad,
    Padding,
    PadMode,
    Reinterpret,
    Resample,
    Update,
    View,
)
from clarinet.ir.primitives.opaque import Constant, Foreign
from clarinet.ir.primitives.products import Convolution, MatMul
from clarinet.ir.primitives.quantized import (
    Dequantize,
    DequantizeLinear,
    Pack,
    QuantizedGather,
    QuantizedMatMul,
    QuantizeLinear,
)
from clarinet.ir.primitives.reduction import NormalizeRows, Reduce, ReduceKind
from clarinet.ir.primitives.sequential import (
    Accumulate,
    Combination,
    Integrate,
    Scatter,
    Sort,
    Suppress,
)
from clarinet.ir.primitives.sizes import Iota, Sizes
from clarinet.ir.primitives.window import Pool, Window

__all__ = [
    "Accumulate",
    "Attention",
    "AttentionInputs",
    "Border",
    "Combination",
    "Concatenate",
    "Connect",
    "Constant",
    "Convolution",
    "Count",
    "Dequantize",
    "DequantizeLinear",
    "Foreign",
    "Fused",
    "Gather",
    "Integrate",
    "Iota",
    "Locate",
    "Lookup",
    "Map",
    "MatMul",
    "NormalizeRows",
    "Pack",
    "Pad",
    "PadMode",
    "Padding",
    "Pool",
    "Primitive",
    "QuantizeLinear",
    "QuantizedGather",
    "QuantizedMatMul",
    "Reduce",
    "ReduceKind",
    "Reinterpret",
    "Resample",
    "Scatter",
    "Shortcut",
    "Sizes",
    "Sort",
    "Stencil",
    "Suppress",
    "Tap",
    "Thin",
    "Update",
    "View",
    "Window",
    "producer_of",
]
