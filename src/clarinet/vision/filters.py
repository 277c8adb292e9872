"""Linear filters."""

import math

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir.primitives import Border
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import UINT8, Array
from clarinet.nn.arguments import Ints, PaddingLike, as_padding
from clarinet.vision.arguments import (
    BorderMode,
    Rounding,
    as_border,
    as_image,
    as_pixel_type,
    as_size,
    truncates,
)
from clarinet.vision.arithmetic import as_floats, divided, narrowed, sum_type
from clarinet.vision.calls import on_any_array
from clarinet.vision.windows import weighted_sum

# The Gaussian kernels that go without a sigma, as halves up to their middle.
_USUAL_GAUSSIANS = {1: (1,), 3: (1, 2), 5: (1, 4, 6), 7: (2, 7, 14, 18), 9: (4, 13, 30, 51, 60)}
_DIFFERENCE = np.array([-1, 0, 1])
_LARGEST_SOBEL = 11


@on_any_array
def pad(
    image: Tensor,
    padding: PaddingLike,
    *,
    border: BorderMode = "replicate",
    border_value: float = 0,
) -> Tensor:
    """`image` with a rim: so many pixels, or a number or a (before, after) pair for each axis."""
    mode, value = as_border(border, border_value, as_image(image).dtype)
    return nn.pad(image, [*as_padding(padding, 2), (0, 0)][: image.ndim], mode=mode, value=value)


@on_any_array
def box_blur(
    image: Tensor,
    size: Ints = 3,
    *,
    border: BorderMode = "replicate",
    border_value: float = 0,
    rounding: Rounding = "nearest",
) -> Tensor:
    """The mean of each window."""
    outside = as_border(border, border_value, as_image(image).dtype)
    ones = np.ones(as_size(size), int)
    total, area = weighted_sum(image, ones, outside), ones.size
    # OpenCV divides the small sums of bytes in fixed point, which leans upwards.
    leans = image.dtype == UINT8 and 1 < area <= 256 and not truncates(rounding)
    if leans and area.bit_count() == 1:
        total = total + 1
    return divided(total, area, rounding, halves_up=leans).astype(image.dtype)


@on_any_array
def gaussian_blur(
    image: Tensor,
    size: Ints = 5,
    *,
    sigma: float | tuple[float, float] = 0,
    border: BorderMode = "replicate",
    border_value: float = 0,
    rounding: Rounding = "nearest",
) -> Tensor:
    """A blur over a window of odd `size`. Without `sigma`, that follows from the size."""
    outside, sizes = as_border(border, border_value, as_image(image).dtype), as_size(size)
    if not all(n % 2 for n in sizes) or np.shape(sigma) not in ((), (2,)) or not np.min(sigma) >= 0:
        raise ModelError(f"size has to be odd and sigma not negative, unlike {size} and {sigma}")
    kernels = [
        _gaussian_kernel(n, s) for n, s in zip(sizes, np.broadcast_to(sigma, 2), strict=True)
    ]
    if image.dtype == UINT8:
        return smoothed(image, np.outer(*map(_in_256ths, kernels)), outside, rounding)
    return narrowed(weighted_sum(image, np.outer(*kernels), outside), image.dtype, rounding)


@on_any_array
def convolve(
    image: Tensor,
    kernel: ArrayLike,
    *,
    scale: float = 1,
    dtype: DTypeLike | None = None,
    border: BorderMode = "replicate",
    border_value: float = 0,
    rounding: Rounding = "nearest",
) -> Tensor:
    """The correlation with `kernel`, not flipped, over `scale`; zero stands for its sum."""
    outside = as_border(border, border_value, as_image(image).dtype)
    target, weights = as_pixel_type(dtype, image.dtype), _as_kernel(kernel)
    scale = scale or max(abs(weights.sum().item()), 1)
    total = weighted_sum(image, weights, outside)
    if scale >= 1 and scale % 1 == 0 and "f" not in (total.dtype.kind, target.kind):
        return narrowed(divided(total, int(scale), rounding), target)
    return narrowed(as_floats(total) / scale if scale != 1 else total, target, rounding)


@on_any_array
def derivative(
    image: Tensor, *, border: BorderMode = "replicate", border_value: float = 0
) -> tuple[Tensor, Tensor]:
    """(dx, dy) by the kernel [-1, 0, 1]. uint8 gives int16."""
    outside = as_border(border, border_value, as_image(image).dtype)
    return _gradients(image, _DIFFERENCE[None], outside)


@on_any_array
def sobel(
    image: Tensor, size: int = 3, *, border: BorderMode = "replicate", border_value: float = 0
) -> tuple[Tensor, Tensor]:
    """(dx, dy), not normalized. uint8 gives int16, and from a size of 7 on int32."""
    outside = as_border(border, border_value, as_image(image).dtype)
    if size not in range(1, _LARGEST_SOBEL + 1, 2):
        raise ModelError(f"size has to be odd and from 1 to {_LARGEST_SOBEL}, not {size!r}")
    slope = np.convolve(_DIFFERENCE, binomial(max(size - 2, 1)))
    return _gradients(image, np.outer(binomial(size), slope), outside)


@on_any_array
def scharr(
    image: Tensor, *, border: BorderMode = "replicate", border_value: float = 0
) -> tuple[Tensor, Tensor]:
    """(dx, dy) by [3, 10, 3] times [-1, 0, 1]. uint8 gives int16."""
    outside = as_border(border, border_value, as_image(image).dtype)
    return _gradients(image, np.outer([3, 10, 3], _DIFFERENCE), outside)


def smoothed(image: Tensor, weights: Array, border: Border, rounding: Rounding) -> Tensor:
    """The weighted mean of each window, for weights that are whole and not negative."""
    total = weighted_sum(image, weights, border)
    return divided(total, weights.sum().item(), rounding, halves_up=True).astype(image.dtype)


def binomial(size: int) -> Array:
    return np.array([math.comb(int(size) - 1, i) for i in range(int(size))])


def _gradients(image: Tensor, across: Array, border: Border) -> tuple[Tensor, Tensor]:
    gain = np.maximum(across, 0).sum().item()
    dtype = sum_type(image.dtype, gain, gain, signed=True)
    dx, dy = (weighted_sum(image, x, border).astype(dtype) for x in (across, across.T))
    return dx, dy


def _gaussian_kernel(size: int, sigma: float) -> Array:
    if not sigma and (half := _USUAL_GAUSSIANS.get(size)):
        kernel = np.array([*half, *half[-2::-1]], float)
    else:
        sigma = sigma or 0.15 * size + 0.35
        kernel = np.exp(-((np.arange(size) - size // 2) ** 2) / (2 * sigma**2))
    return np.asarray(kernel / kernel.sum())


def _in_256ths(kernel: Array) -> Array:
    """Rounded as OpenCV does, each error going to the next weight inwards; then in lowest terms."""
    half = np.diff(np.rint(np.cumsum(kernel[: len(kernel) // 2] * 256)), prepend=0).astype(int)
    weights = np.array([*half, 256 - 2 * half.sum(), *half[::-1]])
    return np.asarray(weights // np.gcd.reduce(weights))


def _as_kernel(kernel: ArrayLike) -> Array:
    """Of integers if its values are whole."""
    try:
        weights = np.array(kernel, float)
    except (TypeError, ValueError):
        weights = np.zeros(0)
    if weights.ndim != 2 or not weights.size or not np.isfinite(weights).all():
        raise ModelError(f"kernel has to be a matrix of finite numbers, not {kernel!r:.80}")
    is_whole = (weights % 1 == 0).all() and np.abs(weights).sum() < 2**31
    return weights.astype(int) if is_whole else weights
