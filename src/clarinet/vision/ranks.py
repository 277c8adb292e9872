"""Filters that pick one of a window's pixels."""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir.formulas import Neighbours, stencil
from clarinet.ir.primitives import Border
from clarinet.ir.tensor import Tensor, as_tensor, broadcast, reinterpreted, varying
from clarinet.ir.types import INT32, Array, DType, compute_type
from clarinet.nn.arguments import Ints, check_choice
from clarinet.vision.arguments import BorderMode, as_border, as_image, as_size
from clarinet.vision.calls import on_any_array
from clarinet.vision.windows import MOST_TAPS_IN_ONE_PASS, Combine, Tap, combined, taps_of

NamedFootprint: TypeAlias = Literal["box", "cross", "disk"]
Footprint: TypeAlias = NamedFootprint | ArrayLike
"""By its name, or as a matrix that is not zero at its taps, and then has a size of its own."""
NamedRank: TypeAlias = Literal["min", "median", "max"]


@on_any_array
def rank_filter(
    image: Tensor,
    rank: int | NamedRank,
    size: Ints = 3,
    *,
    footprint: Footprint = "box",
    border: BorderMode = "replicate",
    border_value: float = 0,
) -> Tensor:
    """``sorted(window)[rank]`` for each window. The median is the later of two middles."""
    outside = as_border(border, border_value, as_image(image).dtype)
    window = _window(footprint, size)
    taps = taps_of(window)
    if isinstance(rank, str):
        check_choice("rank", rank, NamedRank)
        rank = {"min": 0, "median": len(taps) // 2, "max": -1}[rank]
    if rank not in range(-len(taps), len(taps)):
        raise ModelError(f"a window of {len(taps)} pixels has no rank {rank!r}")
    position = int(rank) % len(taps)
    if position in (0, len(taps) - 1):
        return _extreme(nn.maximum if position else nn.minimum, image, window, outside)
    if len(taps) > MOST_TAPS_IN_ONE_PASS:
        return _by_bisection(image, taps, position, outside)
    if window.shape == (3, 3) and (len(taps), position) == (9, 4):
        return stencil(_median_of_nine, image, border=outside)
    return stencil(
        lambda pixel: _sorted([pixel(*x) for x in taps])[position], image, border=outside
    )


@on_any_array
def dilate(
    image: Tensor,
    size: Ints = 3,
    *,
    footprint: Footprint = "box",
    border: BorderMode = "replicate",
    border_value: float = 0,
) -> Tensor:
    """The highest pixel of each window."""
    outside = as_border(border, border_value, as_image(image).dtype)
    return _extreme(nn.maximum, image, _window(footprint, size), outside)


@on_any_array
def erode(
    image: Tensor,
    size: Ints = 3,
    *,
    footprint: Footprint = "box",
    border: BorderMode = "replicate",
    border_value: float = 0,
) -> Tensor:
    """The lowest pixel of each window."""
    outside = as_border(border, border_value, as_image(image).dtype)
    return _extreme(nn.minimum, image, _window(footprint, size), outside)


@on_any_array
def median_blur(
    image: Tensor, size: Ints = 3, *, border: BorderMode = "replicate", border_value: float = 0
) -> Tensor:
    """The median of each window."""
    median: Tensor = rank_filter(image, "median", size, border=border, border_value=border_value)
    return median


@on_any_array
def suppress_non_maxima(
    image: Tensor, *, border: BorderMode = "replicate", border_value: float = 0
) -> Tensor:
    """Zero where a pixel is not the peak of its 3x3 window. Of equal ones, the last is."""
    outside = as_border(border, border_value, as_image(image).dtype)
    return stencil(lambda pixel: nn.where(is_peak(pixel), pixel(0, 0), 0), image, border=outside)


def is_peak(pixel: Neighbours, *, wins_ties: bool = True) -> Tensor:
    """If it `wins_ties`, it does so only over those that come before it."""
    own = pixel(0, 0)
    earlier, later = ([pixel(n, -1), pixel(n, 0), pixel(n, 1), pixel(0, n)] for n in (-1, 1))
    if not wins_ties:
        earlier, later = [], earlier + later
    if own.dtype.kind != "f":  # A maximum of floats has to look for NaN, and is slower to compare.
        earlier, later = ([functools.reduce(nn.maximum, x)] if x else [] for x in (earlier, later))
    return functools.reduce(operator.and_, [own >= x for x in earlier] + [own > x for x in later])


def _window(footprint: Footprint, size: Ints) -> Array:
    if not isinstance(footprint, str):
        window = np.asarray(footprint, object) != 0
        if np.ndim(window) != 2 or not window.any():
            raise ModelError("a footprint has to be a matrix that is not all zero")
        return np.asarray(window)
    check_choice("footprint", footprint, NamedFootprint)
    height, width = as_size(size)
    y, x = np.indices((height, width))
    if footprint == "cross":
        return np.asarray((y == height // 2) | (x == width // 2))
    in_disk = np.hypot((2 * y + 1) / height - 1, (2 * x + 1) / width - 1) <= 1
    return in_disk | (footprint == "box")


def _extreme(combine: Combine, image: Tensor, window: Array, border: Border) -> Tensor:
    is_separated = window.all() and window.size > MOST_TAPS_IN_ONE_PASS
    for part in [window[:1], window[:, :1]] if is_separated else [window]:
        image = combined(combine, lambda x, pixel: pixel(*x), taps_of(part), image, border=border)
    return image


def _median_of_nine(pixel: Neighbours) -> Tensor:
    """From its sorted rows, which it shares with the windows above and below it."""
    rows = (_sorted([pixel(dy, dx) for dx in (-1, 0, 1)]) for dy in (-1, 0, 1))
    lows, middles, highs = map(_sorted, zip(*rows, strict=True))
    return _sorted([lows[2], middles[1], highs[0]])[1]


def _sorted(values: Sequence[Tensor]) -> list[Tensor]:
    """What does not lead to the one that is used never reaches a kernel."""
    values = list(values)
    for i, j in _comparators(len(values)):
        values[i], values[j] = nn.minimum(values[i], values[j]), nn.maximum(values[i], values[j])
    return values


def _comparators(count: int) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort."""
    for run in (1 << n for n in range((count - 1).bit_length())):
        for gap in (run >> n for n in range(run.bit_length())):
            for start in range(gap % run, count - gap, 2 * gap):
                for i in range(start, min(start + gap, count - gap)):
                    if i // (2 * run) == (i + gap) // (2 * run):
                        yield i, i + gap


def _by_bisection(image: Tensor, taps: Sequence[Tap], position: int, border: Border) -> Tensor:
    """The highest value that at most `position` pixels are below, found bit by bit."""
    keys = _as_keys(image)
    fill = _as_keys(as_tensor(border.value, image.dtype)).fold().item()

    def is_below(tap: Tap, pixel: Neighbours, guess: Neighbours) -> Tensor:
        return (pixel(*tap) < guess(0, 0)).astype(INT32)

    found = broadcast(as_tensor(0, keys.dtype), image.extents)
    for bit in reversed(range(8 * keys.dtype.itemsize)):
        guess = found | varying(1 << bit, keys.dtype)
        below = combined(
            operator.add, is_below, taps, keys, guess, border=border._replace(value=fill)
        )
        found = nn.where(below <= position, guess, found)
    return _from_keys(found, image.dtype)


def _as_keys(x: Tensor) -> Tensor:
    """Unsigned integers in the same order."""
    x = x.astype(compute_type(x.dtype))
    bits = reinterpreted(x, np.dtype(f"u{x.dtype.itemsize}"))
    sign = as_tensor(1 << 8 * x.dtype.itemsize - 1, bits.dtype)
    if x.dtype.kind == "f":
        return nn.where(bits >= sign, ~bits, bits | sign)
    return bits ^ sign if x.dtype.kind == "i" else bits


def _from_keys(keys: Tensor, dtype: DType) -> Tensor:
    sign = as_tensor(1 << 8 * keys.dtype.itemsize - 1, keys.dtype)
    if dtype.kind != "u":
        keys = nn.where(keys >= sign, keys ^ sign, ~keys) if dtype.kind == "f" else keys ^ sign
    return reinterpreted(keys, compute_type(dtype)).astype(dtype)
