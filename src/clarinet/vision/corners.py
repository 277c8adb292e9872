"""Corner detectors. Each gives float32 rows of x, y and strength, in row-major order."""

import functools

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir.formulas import Neighbours, mapped, stencil
from clarinet.ir.primitives import Border
from clarinet.ir.tensor import Tensor, as_tensor, broadcast, varying
from clarinet.ir.types import FLOAT32, INT32, UINT8, ceil_div
from clarinet.symbolic import Extent
from clarinet.vision.arguments import BorderMode, as_border, as_image
from clarinet.vision.arithmetic import sum_type
from clarinet.vision.calls import Rows, on_any_array
from clarinet.vision.filters import sobel
from clarinet.vision.points import located, thinned
from clarinet.vision.positions import indices
from clarinet.vision.ranks import is_peak
from clarinet.vision.windows import Combine

_RADIUS = 3
_HALF_CIRCLE = (-3, 0), (-3, 1), (-2, 2), (-1, 3), (0, 3), (1, 3), (2, 2), (3, 1)
_CIRCLE = (*_HALF_CIRCLE, *((-dy, -dx) for dy, dx in _HALF_CIRCLE))
_LARGEST_WINDOW = 15


@on_any_array
def fast_corners(image: Tensor, threshold: Tensor, suppress: bool = True) -> Rows:
    """FAST-9: pixels with an arc of 9 that is brighter, or darker, by more than `threshold`.

    The strength is the highest threshold at which it is one. With `suppress`, only those remain
    that are stronger than their neighbours.
    """
    image = as_image(image, is_gray=True)
    contrast = stencil(_contrast, image, border=Border())
    if contrast.dtype == UINT8 and threshold.dtype.kind in "iu":  # So that all stays in bytes.
        threshold = nn.cast(broadcast(threshold, image.extents), UINT8, saturate=True)
    is_corner = (contrast > threshold) & _has_a_whole_circle(*image.extents)
    contrast = nn.where(is_corner, contrast, 0)
    if suppress:
        strongest = functools.partial(is_peak, wins_ties=False)
        found = located(
            stencil(strongest, contrast, border=Border("constant")),
            contrast,
            most=_most_peaks(image),
        )
    else:
        found = located(contrast > 0, contrast)
    if image.dtype.kind == "f":
        return found
    return Rows(found.rows - as_tensor([0, 0, 1], FLOAT32), found.count)


@on_any_array
def harris_corners(
    image: Tensor,
    threshold: Tensor | None = None,
    *,
    k: float = 0.04,
    size: int = 3,
    window: int = 3,
    min_distance: float = 5,
    border: BorderMode = "replicate",
    border_value: float = 0,
) -> Rows:
    """The peaks of Harris's response above `threshold`, 1e-4 by default.

    `size` is that of the Sobel filter, and `window` that over which its products are summed. From
    the strongest on, a corner is dropped if it is nearer than `min_distance` to one that was kept.
    """
    image = as_image(image, is_gray=True)
    if size not in (3, 5, 7) or window not in range(1, _LARGEST_WINDOW + 1):
        raise ModelError(
            f"size has to be 3, 5 or 7 and window from 1 to {_LARGEST_WINDOW}, "
            f"not {size!r} and {window!r}"
        )
    dx, dy = sobel(image, size, border=border, border_value=border_value)
    scale: float = 1 / (2 ** (size - 1) * window * (255 if image.dtype == UINT8 else 1))
    steps = range(-(window // 2), window - window // 2)

    def response(dx: Neighbours, dy: Neighbours) -> Tensor:
        def moment(a: Neighbours, b: Neighbours) -> Tensor:
            rows = (
                _sum([a(i, j).astype(FLOAT32) * b(i, j).astype(FLOAT32) for j in steps])
                for i in steps
            )
            return _sum(list(rows)) * scale**2

        xx, xy, yy = moment(dx, dx), moment(dx, dy), moment(dy, dy)
        return xx * yy - xy * xy - k * (xx + yy) ** 2

    strength = stencil(response, dx, dy, border=as_border(border, 0, dx.dtype))
    peaks = stencil(is_peak, strength, border=Border("constant", -np.inf))
    peaks = peaks & (strength > (1e-4 if threshold is None else threshold))
    return located(thinned(peaks, strength, min_distance), strength, most=_most_peaks(image))


def _sum(terms: list[Tensor]) -> Tensor:
    return sum(terms[1:], terms[0])


def _has_a_whole_circle(height: Extent, width: Extent) -> Tensor:
    def formula(y: Tensor, x: Tensor, bottom: Tensor, right: Tensor) -> Tensor:
        return ((y >= _RADIUS) & (y < bottom)) & ((x >= _RADIUS) & (x < right))

    ends = (varying(n - _RADIUS, INT32) for n in (height, width))
    return mapped(formula, indices(height)[:, None], indices(width), *ends)


def _most_peaks(image: Tensor) -> Extent:
    """No two are neighbours."""
    return ceil_div(image.extents[0], 2) * ceil_div(image.extents[1], 2)


def _contrast(pixel: Neighbours) -> Tensor:
    """By how much the best arc of 9 is all brighter or all darker than the center."""
    circle, center = [pixel(*tap) for tap in _CIRCLE], pixel(0, 0)
    brighter = nn.maximum(_best_arc(circle, nn.minimum, nn.maximum), center)
    darker = nn.minimum(_best_arc(circle, nn.maximum, nn.minimum), center)
    dtype = center.dtype if center.dtype.kind == "u" else sum_type(center.dtype, 1, 1)
    brighter, center, darker = (x.astype(dtype) for x in (brighter, center, darker))
    return nn.maximum(brighter - center, center - darker)


def _best_arc(circle: list[Tensor], worst: Combine, best: Combine) -> Tensor:
    """Arcs of 8 at every other start, by doubling; each is part of two arcs of 9."""
    arcs = [worst(circle[i], circle[i + 1]) for i in range(0, 16, 2)]
    for step in (1, 2):
        arcs = [worst(arcs[i], arcs[(i + step) % 8]) for i in range(8)]
    ends = (best(circle[2 * i - 1], circle[(2 * i + 8) % 16]) for i in range(8))
    return functools.reduce(best, map(worst, arcs, ends))
