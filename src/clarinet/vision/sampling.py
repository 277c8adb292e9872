"""Reading an image between its pixels."""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.ir.formulas import Fetch, lookup
from clarinet.ir.primitives import Border
from clarinet.ir.tensor import Tensor, elementwise, varying
from clarinet.ir.types import INT32
from clarinet.vision.arithmetic import as_floats

Method: TypeAlias = Literal["bilinear", "nearest", "floor"]

# Outside any image, and yet no sum of positions overflows.
_FAR = 2.0**24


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

    def formula(fetch: Fetch, height: Tensor, width: Tensor, *scalars: Tensor) -> Tensor:
        arguments = scalars[:-1] if image.ndim == 3 else scalars

        def pixel(row: Tensor, column: Tensor) -> Tensor:
            position = _inside(row, height, border) * width + _inside(column, width, border)
            value = fetch(position * channels + scalars[-1] if image.ndim == 3 else position)
            if border.mode != "constant":
                return value
            is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            return nn.where(is_inside, value, np.asarray(border.value, image.dtype))

        x, y = (nn.clip(z, -_FAR, _FAR) for z in place(*arguments))
        left, top = map(nn.round if method == "nearest" else nn.floor, (x, y))
        row, column = top.astype(INT32), left.astype(INT32)
        if method != "bilinear":
            return pixel(row, column)
        upper, lower = (
            _between(as_floats(pixel(i, column)), as_floats(pixel(i, column + 1)), x - left)
            for i in (row, row + 1)
        )
        return _between(upper, lower, y - top)

    if image.ndim == 3:
        operands = (*(x[..., None] for x in operands), varying(np.arange(channels), INT32))
    return lookup(formula, image, *(varying(n, INT32) for n in image.extents[:2]), *operands)


def _between(a: Tensor, b: Tensor, fraction: Tensor) -> Tensor:
    return a + (b - a) * fraction


def _inside(position: Tensor, extent: Tensor, border: Border) -> Tensor:
    if border.mode == "reflect":
        period = nn.maximum(2 * (extent - 1), 1)
        position = elementwise("fmod", abs(position), period)
        return nn.minimum(position, period - position)
    return nn.clip(position, 0, extent - 1) if border.mode == "edge" else position
