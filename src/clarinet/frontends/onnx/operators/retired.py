"""Experimental operators that ONNX has dropped, but old exporters wrote and ONNX Runtime runs."""

from collections.abc import Sequence

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.operators.elementwise import identity
from clarinet.frontends.onnx.operators.movement import slice_
from clarinet.frontends.onnx.parameters import Floats, NonNegative, Rank4, Spatial
from clarinet.frontends.onnx.registry import operator
from clarinet.ir.halves import narrowed
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import compute_type

operator("DynamicSlice")(slice_)
operator("MemcpyFromHost")(identity)
operator("MemcpyToHost")(identity)


@operator("Affine")
def affine(x: Floats, *, alpha: float = 1.0, beta: float = 0.0) -> Tensor:
    return alpha * x + beta


@operator("Scale")
def scale_(x: Floats, *, scale: float = 1.0) -> Tensor:
    return scale * x


@operator("ScaledTanh")
def scaled_tanh(x: Floats, *, alpha: float, beta: float) -> Tensor:
    return alpha * nn.tanh(beta * x)


@operator("ParametricSoftplus")
def parametric_softplus(x: Floats, *, alpha: float, beta: float) -> Tensor:
    return alpha * nn.softplus(beta * x)


@operator("ImageScaler")
def image_scaler(x: Rank4, *, scale: float = 1.0, bias: Sequence[float] = ()) -> Tensor:
    if not bias:
        return scale * x
    if len(bias) != x.extents[1]:
        raise ModelError(f"bias has {len(bias)} numbers, but there are {x.extents[1]} channels")
    return scale * x + as_tensor(bias, x.dtype)[:, None, None]


@operator("Crop")
def crop(x: Rank4, *, border: Sequence[NonNegative], scale: Sequence[NonNegative] = ()) -> Tensor:
    """`scale` is the height and width of what is kept."""
    if len(border) != 4 or len(scale) not in (0, 2):
        raise ModelError("border needs four numbers, and scale two")
    left, top, right, bottom = border
    height, width = scale or (x.extents[2] - top - bottom, x.extents[3] - left - right)
    if not (0 <= height <= x.extents[2] - top and 0 <= width <= x.extents[3] - left):
        raise ModelError(f"the crop does not lie within an image of {x.extents[2:]}")
    return x[..., top : top + height, left : left + width]


def _standardized(x: Tensor, axes: Sequence[int], epsilon: float | None) -> Tensor:
    """Without `epsilon`, only centered."""
    wide = x.astype(compute_type(x.dtype))
    result = wide - nn.mean(wide, axes, keepdims=True)
    if epsilon is not None:
        result /= nn.sqrt(nn.mean(result**2, axes, keepdims=True)) + epsilon
    return narrowed(result, x.dtype)


@operator("MeanVarianceNormalization")
def mean_variance_normalization_of_images(
    x: Spatial, *, across_channels: int = 0, normalize_variance: int = 1
) -> Tensor:
    axes = [axis for axis in range(x.ndim) if across_channels or axis != 1]
    return _standardized(x, axes, 0.0 if normalize_variance else None)


@operator("MeanVarianceNormalization", since=9)
def mean_variance_normalization(
    x: Floats, *, axes: Sequence[int] = (0, 2, 3), epsilon: float = 1e-9
) -> Tensor:
    """The standard operator that took the experimental one's name."""
    return _standardized(x, axes or range(x.ndim), epsilon)
