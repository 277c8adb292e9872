"""Pyramidal Lucas-Kanade tracking."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.control import Round, loop
from clarinet.ir.primitives import Border
from clarinet.ir.tensor import Tensor, as_tensor, varying
from clarinet.ir.types import FLOAT32, INT32, INT64
from clarinet.nn.arguments import Ints
from clarinet.vision.arguments import BorderMode, as_border, as_image, as_size, check_same_size
from clarinet.vision.calls import on_any_array
from clarinet.vision.filters import scharr
from clarinet.vision.pyramids import gaussian_pyramid
from clarinet.vision.sampling import sampled

# Scharr's filter gives this many times the slope.
_SCHARR_GAIN = 32
# The units of OpenCV's and ACL's bounds on the gradients' matrix.
_MATRIX_UNIT = 2.0**20
_LEAST_DETERMINANT = 1e-7


@on_any_array
def optical_flow(
    previous: Tensor,
    current: Tensor,
    points: Tensor,
    *,
    guesses: Tensor | None = None,
    window: Ints = 21,
    levels: int = 4,
    iterations: int = 30,
    epsilon: float = 0.01,
    min_eigenvalue: float = 1e-4,
    border: BorderMode = "replicate",
    border_value: float = 0,
) -> tuple[Tensor, Tensor]:
    """Where `points` of `previous` are in `current`, as float32 rows, and whether each was found.

    A row starts with x and y. At each level, a point moves `iterations` times at most, or until a
    step is shorter than `epsilon`. It is lost if it leaves the image or its window lacks texture.
    """
    previous, current = (as_image(x, is_gray=True) for x in (previous, current))
    check_same_size(previous=previous, current=current)
    starts = _as_points(points, "points")
    ends = starts if guesses is None else _as_points(guesses, "guesses")
    check_same_size(points=starts, guesses=ends)
    if not isinstance(iterations, int) or iterations < 1:
        raise ModelError(f"iterations has to be a whole number above zero, not {iterations!r}")
    size = as_size(window, "window")
    outside = as_border(border, border_value, previous.dtype)
    options = {"border": border, "border_value": border_value}
    pairs = list(
        zip(*(gaussian_pyramid(x, levels, **options) for x in (previous, current)), strict=True)
    )
    # A level that the window does not fit in would only mislead.
    pairs = pairs[:1] + [x for x in pairs[1:] if all(map(operator.gt, x[0].extents, size))]

    ends = ends / 2 ** len(pairs)
    for level, (old, new) in reversed(list(enumerate(pairs))):
        tracker = _Tracker(old, scharr(old, **options), starts / 2**level, size, outside)
        is_textured = tracker.is_textured(min_eigenvalue)
        ends = tracker.follow(new, ends * 2, is_textured, iterations, epsilon)
    limits = nn.broadcast_to(varying(previous.extents[::-1], INT32), ends.extents)
    is_inside = (nn.minimum(starts, ends) >= -0.5) & (nn.maximum(starts, ends) <= limits - 0.5)
    return ends, is_textured[:, 0] & is_inside[:, 0] & is_inside[:, 1]


class _Tracker:
    """The windows round some points of one level. Each is a row of its pixels."""

    def __init__(
        self,
        image: Tensor,
        gradients: Sequence[Tensor],
        points: Tensor,
        size: tuple[int, int],
        border: Border,
    ) -> None:
        self._border, self._area = border, size[0] * size[1]
        dy, dx = np.indices(size).reshape(2, -1) - (np.array(size)[:, None] - 1) / 2
        self._offsets = as_tensor(dx, FLOAT32), as_tensor(dy, FLOAT32)
        self._template = self._windows(image, points, border)
        # What lies outside the image does not move with it, so it gets no say.
        self._dx, self._dy = (self._windows(x, points, Border("constant")) for x in gradients)
        self._xx, self._xy, self._yy = (
            _summed(a * b) / _MATRIX_UNIT
            for a, b in ((self._dx, self._dx), (self._dx, self._dy), (self._dy, self._dy))
        )
        self._determinant = self._xx * self._yy - self._xy**2

    def is_textured(self, min_eigenvalue: float) -> Tensor:
        spread = nn.sqrt((self._xx - self._yy) ** 2 + 4 * self._xy**2)
        eigenvalue = (self._xx + self._yy - spread) / (2 * self._area)
        return (eigenvalue >= min_eigenvalue) & (self._determinant >= _LEAST_DETERMINANT)

    def follow(
        self, image: Tensor, points: Tensor, moves: Tensor, iterations: int, epsilon: float
    ) -> Tensor:
        scale = _SCHARR_GAIN / _MATRIX_UNIT / self._determinant
        for_x, for_y = (
            nn.concatenate(column, 1) * scale
            for column in ([-self._yy, self._xy], [self._xy, -self._xx])
        )

        def step(_: Tensor, state: Sequence[Any]) -> Round:
            points, moves = state
            error = self._windows(image, points, self._border) - self._template
            shift = _summed(error * self._dx) * for_x + _summed(error * self._dy) * for_y
            points = nn.where(moves, points + shift, points)
            moves = moves & (_summed(shift**2) > epsilon**2)
            return Round(nn.max(moves), [points, moves])

        state, _ = loop(step, [points, moves], as_tensor(iterations, INT64))
        return as_tensor(state[0])

    def _windows(self, image: Tensor, points: Tensor, border: Border) -> Tensor:
        def place(x: Tensor, y: Tensor, dx: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
            return x + dx, y + dy

        operands = points[:, :1], points[:, 1:], *self._offsets
        return sampled(image, place, *operands, method="bilinear", border=border)


def _summed(rows: Tensor) -> Tensor:
    return nn.sum(rows, 1, keepdims=True)


def _as_points(points: Tensor, name: str) -> Tensor:
    has_rows = points.ndim == 2 and points.extents[1] >= 2
    if not has_rows and not points.numel:
        return points.reshape(0, 2).astype(FLOAT32)
    if not has_rows:
        raise ModelError(f"{name} has to be rows that start with x and y, not of {points.extents}")
    return points[:, :2].astype(FLOAT32)
