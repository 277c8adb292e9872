"""Combining the pixels of a window, for windows of any size."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from clarinet.ir.formulas import Neighbours, stencil
from clarinet.ir.primitives import Border
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import Array, DType
from clarinet.vision.arithmetic import as_floats, sum_type

Tap: TypeAlias = tuple[int, int]
Combine: TypeAlias = Callable[[Tensor, Tensor], Tensor]

# A separable window up to this size would lose more by a second pass than it saves.
MOST_TAPS_IN_ONE_PASS = 49
# Bounds the time to build a kernel.
_MOST_TAPS_IN_A_KERNEL = 96


def taps_of(window: Array) -> list[Tap]:
    """Where its nonzero taps are from its center, which in an even size is the later of two."""
    return [
        (y - len(window) // 2, x - window.shape[1] // 2) for y, x in np.argwhere(window).tolist()
    ]


def combined(
    combine: Combine,
    term: Callable[..., Tensor],
    taps: Sequence[Tap],
    *images: Tensor,
    border: Border,
) -> Tensor:
    """The combination of ``term(tap, *neighbours)`` over `taps`."""

    def part(some: Sequence[Tap], *neighbours: Neighbours) -> Tensor:
        # Row by row, so that the windows below this one have those results in common with it.
        rows: dict[int, list[Tensor]] = {}
        for tap in some:
            rows.setdefault(tap[0], []).append(term(tap, *neighbours))
        return functools.reduce(combine, (functools.reduce(combine, x) for x in rows.values()))

    starts = range(0, len(taps), _MOST_TAPS_IN_A_KERNEL)
    parts = (functools.partial(part, taps[i : i + _MOST_TAPS_IN_A_KERNEL]) for i in starts)
    return functools.reduce(combine, (stencil(x, *images, border=border) for x in parts))


def weighted_sum(image: Tensor, weights: Array, border: Border) -> Tensor:
    """The correlation with `weights`. It is exact if they and the pixels are integers."""
    dtype = as_floats(image).dtype
    if weights.dtype.kind != "f":
        dtype = sum_type(image.dtype, *(int(np.maximum(x, 0).sum()) for x in (weights, -weights)))
    if not weights.any():
        return image.astype(dtype) * 0
    if (factors := _factors(weights)) is None:
        return _correlated(image, weights, dtype, border)
    column, row = factors
    if weights.size > MOST_TAPS_IN_ONE_PASS:
        across = weighted_sum(image, row[None], border)
        outside = border._replace(value=border.value * row.sum().item())
        return _correlated(across, column[:, None], dtype, outside)

    def in_one_pass(pixel: Neighbours) -> Tensor:
        def across(dy: int) -> Tensor:
            return _dot(row, lambda dx: pixel(dy, dx).astype(dtype))

        return _dot(column, across)

    return stencil(in_one_pass, image, border=border)


def _correlated(image: Tensor, weights: Array, dtype: DType, border: Border) -> Tensor:
    by_tap = dict(zip(taps_of(weights), weights[weights != 0].tolist(), strict=True))

    def term(tap: Tap, pixel: Neighbours) -> Tensor:
        return _times(pixel(*tap).astype(dtype), by_tap[tap])

    return combined(operator.add, term, list(by_tap), image, border=border)


def _dot(weights: Array, value: Callable[[int], Tensor]) -> Tensor:
    terms = enumerate(weights.tolist(), -(len(weights) // 2))
    return functools.reduce(operator.add, (_times(value(i), w) for i, w in terms if w))


def _times(x: Tensor, weight: float) -> Tensor:
    return x if weight == 1 else x * weight


def _factors(weights: Array) -> tuple[Array, Array] | None:
    """A column and a row whose product is `weights`, if there are such and that saves anything."""
    y, x = np.unravel_index(np.abs(weights).argmax(), weights.shape)
    if weights.dtype.kind == "f":
        column, row = weights[:, x], weights[y] / weights[y, x]
        is_product = np.allclose(np.outer(column, row), weights, rtol=3e-7, atol=0)
    else:
        row = weights[y] // np.gcd.reduce(weights[y]) * np.sign(weights[y, x])
        column = weights[:, x] // row[x]
        is_product = np.array_equal(np.outer(column, row), weights)
    return (column, row) if is_product and min(weights.shape) > 1 else None
