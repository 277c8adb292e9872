"""Reading an image between its pixels."""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.ir.formulas import Fetch, lookup
from clarinet.ir.primitives import Border
from clarinet.ir.primitives.formulas import NEAR
from clarinet.ir.tensor import Tensor, as_tensor, elementwise, reinterpreted, varying
from clarinet.ir.types import INT32, UINT8
from clarinet.vision.arithmetic import as_floats

Method: TypeAlias = Literal["bilinear", "nearest", "floor"]

# Outside any image, and yet no sum of positions overflows.
_FAR = 2.0**24
# From here to twice as much, the lowest bit of a float32 is worth one.
_ROUNDER = 2**23
# A slanted row crosses lines, which a CPU does not fetch ahead by itself. Most warps go downwards.
_LINES_AHEAD = 4


def sampled(
    image: Tensor,
    place: Callable[..., tuple[Tensor, Tensor]],
    *operands: Tensor,
    method: Method,
    border: Border,
) -> Tensor:
    """`image` at the x and y that `place`, a formula, makes of `operands`.

    The result has their shape, and then the image's channels. Interpolating gives floats.
    """
    channels = int(math.prod(image.extents[2:]))
    # How many pixels side by side lie in one word, which a CPU loads at once.
    in_a_word = NEAR // channels if image.dtype == UINT8 and image.numel >= NEAR else 0
    reach = int(method == "bilinear")
    whole = nn.round if method == "nearest" else nn.floor

    def anywhere(fetch: Fetch, height: Tensor, width: Tensor, *scalars: Tensor) -> Tensor:
        *arguments, channel = scalars
        x, y = (nn.clip(z, -_FAR, _FAR) for z in place(*arguments))
        left, top = whole(x), whole(y)
        first_row, first_column = top.astype(INT32), left.astype(INT32)
        rows, columns = [first_row, first_row + 1], [first_column, first_column + 1]

        def pixel(i: int, j: int) -> Tensor:
            row, column = _inside(rows[i], height, border), _inside(columns[j], width, border)
            position = (row * width + column) * channels
            if in_a_word:
                start = nn.minimum(position, fetch.last - (NEAR - 1))
                value = fetch.near(start, 0, position - start + channel)
            else:
                value = fetch(position + channel)
            if border.mode != "constant":
                return value
            is_inside = nn.equal(row, rows[i]) & nn.equal(column, columns[j])
            return nn.where(is_inside, value, np.asarray(border.value, image.dtype))

        return _blended(pixel, x - left, y - top) if reach else pixel(0, 0)

    def in_the_interior(
        fetch: Fetch, height: Tensor, width: Tensor, *scalars: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """There nothing has to be clamped, and the four pixels lie at fixed distances."""
        *arguments, channel = scalars
        x, y = place(*arguments)
        left, top = whole(x), whole(y)
        row, column = _as_index(top), _as_index(left)
        start, line = (row * width + column) * channels, width * channels
        # The last rows are left out, since a word from there might end outside the image.
        sides = width, height - nn.maximum(NEAR - width, 1)
        right, bottom = (nn.minimum(n - reach, _ROUNDER) - 1 for n in sides)
        margin = column | row | (right - column) | (bottom - row)

        def pixel(i: int, j: int) -> Tensor:
            if in_a_word > j:
                return fetch.near(start, i * line, j * channels + channel)
            if in_a_word:
                return fetch.near(start, i * line + j * channels, channel)
            return fetch.near(start + channel, i * line + j * channels, 0)

        value = _blended(pixel, x - left, y - top) if reach else pixel(0, 0)
        return margin, value, start + _LINES_AHEAD * line

    if image.ndim == 3:
        operands = tuple(x[..., None] for x in operands)
    sides = (varying(n, INT32) for n in image.extents[:2])
    numbers = as_tensor(np.arange(channels) if image.ndim == 3 else 0, INT32)
    return lookup(anywhere, image, *sides, *operands, numbers, shortcut=in_the_interior)


def _blended(pixel: Callable[[int, int], Tensor], across: Tensor, down: Tensor) -> Tensor:
    upper, lower = (
        _between(as_floats(pixel(i, 0)), as_floats(pixel(i, 1)), across) for i in (0, 1)
    )
    return _between(upper, lower, down)


def _as_index(x: Tensor) -> Tensor:
    """For a whole number. If that is not from 0 to below `_ROUNDER`, then neither is the result.

    A cast would first look for NaN and for overflow.
    """
    return reinterpreted(x + _ROUNDER, INT32) - int(np.float32(_ROUNDER).view(INT32))


def _between(a: Tensor, b: Tensor, fraction: Tensor) -> Tensor:
    return a + (b - a) * fraction


def _inside(position: Tensor, extent: Tensor, border: Border) -> Tensor:
    if border.mode == "reflect":
        period = nn.maximum(2 * (extent - 1), 1)
        position = elementwise("fmod", abs(position), period)
        return nn.minimum(position, period - position)
    return nn.clip(position, 0, extent - 1)
