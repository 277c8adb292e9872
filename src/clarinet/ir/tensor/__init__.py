"""Symbolic tensors, and the ways to make one from others."""

from clarinet.ir.tensor.arithmetic import common_type, elementwise
from clarinet.ir.tensor.construction import (
    apply,
    apply_all,
    as_tensor,
    dequantized,
    from_extents,
    iota,
    outgrows_half,
    reinterpreted,
    value_of,
    varying,
    with_outputs,
)
from clarinet.ir.tensor.symbolic import Tensor, TensorLike
from clarinet.ir.tensor.views import (
    annotate,
    broadcast,
    is_view,
    raw,
    shared_quantization,
    unview,
    view,
)

__all__ = [
    "Tensor",
    "TensorLike",
    "annotate",
    "apply",
    "apply_all",
    "as_tensor",
    "broadcast",
    "common_type",
    "dequantized",
    "elementwise",
    "from_extents",
    "iota",
    "is_view",
    "outgrows_half",
    "raw",
    "reinterpreted",
    "shared_quantization",
    "unview",
    "value_of",
    "varying",
    "view",
    "with_outputs",
]
