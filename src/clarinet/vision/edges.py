"""Canny's edge detector."""

import functools

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir.formulas import Neighbours, stencil
from clarinet.ir.primitives import Border, Connect
from clarinet.ir.tensor import Tensor, apply, broadcast, reinterpreted
from clarinet.ir.types import FLOAT32, INT16, INT32, UINT8
from clarinet.nn.arguments import check_choice
from clarinet.vision.arguments import BorderMode, Norm, as_image
from clarinet.vision.arithmetic import divided
from clarinet.vision.calls import on_any_array
from clarinet.vision.filters import sobel

# The tangent of 22.5 degrees, in OpenCV's fixed point.
_TANGENT, _ONE = 13573, 1 << 15
# For each sector of directions, the neighbour before a pixel; the other is opposite.
_ACROSS_THE_EDGE = (0, -1), (-1, 0), (-1, -1), (-1, 1)


@on_any_array
def canny(
    image: Tensor,
    low: Tensor,
    high: Tensor,
    *,
    size: int = 3,
    norm: Norm = "l1",
    border: BorderMode = "replicate",
    border_value: float = 0,
) -> Tensor:
    """uint8, 255 on edges: ridges of the gradient above `high`, and onwards while above `low`.

    `size` is that of the Sobel filter. There is no blur before it. Of several channels, each pixel
    takes the one with the strongest gradient.
    """
    check_choice("norm", norm, Norm)
    if size not in (3, 5, 7):
        raise ModelError(f"size has to be 3, 5 or 7, not {size!r}")
    dx, dy = sobel(as_image(image), size, border=border, border_value=border_value)
    unit = 16 if size == 7 else 1
    is_exact = image.dtype.itemsize == 1
    dx, dy = (divided(x.astype(INT32 if is_exact else FLOAT32), unit, "nearest") for x in (dx, dy))
    packed = _packed(dx, dy, norm)
    if is_exact and (size, norm) == (3, "l1"):
        packed = packed.astype(INT16)
    if image.ndim == 3:
        packed = functools.reduce(_stronger, nn.moveaxis(packed, 2, 0))

    ridges = stencil(_non_maxima_suppressed, packed, border=Border("constant"))
    strength = ridges.astype(FLOAT32) * 0.25 if is_exact else reinterpreted(ridges, FLOAT32)
    kinds = []
    for bound in (low, high):
        limit = nn.maximum(broadcast(bound, ridges.extents).astype(FLOAT32), 0) * (1 / unit)
        kinds.append((strength > (limit**2 if norm == "l2" else limit)).astype(UINT8))
    return apply(Connect(), kinds[0] + kinds[1]) * np.uint8(255)


def _packed(dx: Tensor, dy: Tensor, norm: Norm) -> Tensor:
    """Integers that grow with the strength, and have the sector in their two lowest bits."""
    across, down = abs(dx), abs(dy) * _ONE
    diagonal = nn.where((dx < 0) ^ (dy < 0), np.int32(3), np.int32(2)).astype(INT32)
    steep = nn.where(down > across * (_TANGENT + 2 * _ONE), 1, diagonal)
    sector = nn.where(down < across * _TANGENT, 0, steep)
    strength = dx**2 + dy**2 if norm == "l2" else abs(dx) + abs(dy)
    return (reinterpreted(strength, INT32) & ~3 if dx.dtype.kind == "f" else strength << 2) | sector


def _stronger(a: Tensor, b: Tensor) -> Tensor:
    return nn.where(b & ~3 > a & ~3, b, a)


def _non_maxima_suppressed(pixel: Neighbours) -> Tensor:
    """The strength where it peaks across the edge, and else zero."""
    own, sector = pixel(0, 0) & ~3, pixel(0, 0) & 3
    rivals = []
    for dy, dx in _ACROSS_THE_EDGE:
        before, after = pixel(dy, dx) & ~3, pixel(-dy, -dx) & ~3
        # As in OpenCV, a plateau that runs along an axis keeps its first pixel.
        rivals.append(nn.maximum(before, after if dy and dx else after - 1))
    rival = rivals[0]
    for number in (1, 2, 3):
        rival = nn.where(nn.equal(sector, number), rivals[number], rival)
    return nn.where(own > rival, own, 0)
