"""Operators that ONNX Runtime had before ONNX did, or has under another name."""

from typing import Annotated, Any, Literal

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.operators import constants, movement, selection
from clarinet.frontends.onnx.operators.elementwise import identity
from clarinet.frontends.onnx.operators.microsoft.fused import fused_matmul
from clarinet.frontends.onnx.operators.positions import trilu
from clarinet.frontends.onnx.operators.sampling import grid_sample
from clarinet.frontends.onnx.operators.windows import conv_transpose
from clarinet.frontends.onnx.parameters import (
    AttributesOf,
    Integer,
    Integers,
    Matrix,
    Positive,
    Scalar,
    Spatial,
    Vector,
)
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.tracing import numbers
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor, iota
from clarinet.ir.types import INT32, normalize_axis

operator("com.microsoft.GatherND")(nn.gather_nd)
operator("com.microsoft.GridSample")(grid_sample)
operator("com.microsoft.Pad")(movement.pad)
operator("com.microsoft.SampleOp")(identity)
operator("com.microsoft.TransposeMatMul")(fused_matmul)
operator("com.microsoft.Trilu")(trilu)


@operator("com.microsoft.ExpandDims")
def expand_dims(x: Tensor, axis: Integer) -> Tensor:
    return nn.expand_dims(x, numbers(axis))


@operator("com.microsoft.Range")
def range_(start: Scalar, limit: Scalar, delta: Scalar | None = None) -> Tensor:
    return constants.range_(start, limit, as_tensor(1, start.dtype) if delta is None else delta)


@operator("com.microsoft.Unique")
def unique(x: Vector) -> list[Tensor]:
    values, _, inverse, counts = selection.unique(x, sorted=False)
    return [values, inverse, counts]


@operator("com.microsoft.ConvTransposeWithDynamicPads")
def conv_transpose_with_dynamic_pads(
    x: Spatial,
    weight: Spatial,
    pads: Integers | None = None,
    bias: Vector | None = None,
    **options: Annotated[Any, AttributesOf(conv_transpose)],
) -> Tensor:
    options["pads"] = numbers(pads)
    return conv_transpose(x, weight, bias, **options)


@operator("com.microsoft.MatMulInteger16")
def matmul_integer16(a: Integers, b: Integers) -> Tensor:
    product = nn.matmul(a.astype(INT32), b.astype(INT32))
    return product.astype("uint32") if a.dtype.kind == b.dtype.kind == "u" else product


@operator("com.microsoft.UnfoldTensor")
def unfold_tensor(x: Tensor, *, size: Positive, dim: int = -1, step: Positive = 1) -> Tensor:
    """Windows along `dim`, whose elements lie along a new last axis."""
    dim = normalize_axis(dim, x.ndim)
    if size > x.extents[dim]:
        raise ModelError(f"a window of {size} does not fit into an extent of {x.extents[dim]}")
    count = (x.extents[dim] - size) // step + 1
    limits.check_table(count, size)
    starts = iota(count) * min(step, limits.MOST_ELEMENTS)
    return nn.moveaxis(nn.take(x, starts[:, None] + iota(size), dim), dim + 1, -1)


@operator("com.microsoft.CDist")
def cdist(
    a: Matrix, b: Matrix, *, metric: Literal["sqeuclidean", "euclidean"] = "sqeuclidean"
) -> Tensor:
    """Between each row of `a` and each of `b`. Nearest neighbours from scikit-learn may use it."""
    squares = nn.sum(a**2, 1, keepdims=True) + nn.sum(b**2, 1)
    distances = nn.relu(squares - 2 * nn.matmul(a, b.transpose()))
    return nn.sqrt(distances) if metric == "euclidean" else distances
