"""What an image's pixels have in common. Each channel is taken by itself."""

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir.formulas import mapped
from clarinet.ir.primitives import Count, Integrate
from clarinet.ir.tensor import Tensor, apply, as_tensor, elementwise, varying
from clarinet.ir.types import FLOAT32, INT32, INT64, UINT8, compute_type
from clarinet.nn.sequential import cumsum
from clarinet.vision.arguments import as_image
from clarinet.vision.arithmetic import as_floats, narrowed
from clarinet.vision.calls import Rows, on_any_array
from clarinet.vision.pixels import lookup
from clarinet.vision.points import located

_MOST_BINS = 1 << 16
_UINT32 = np.dtype(np.uint32)


@on_any_array
def histogram(image: Tensor, bins: int = 256, range: tuple[float, float] = (0, 256)) -> Tensor:
    """uint32 (bins) or (bins, channels): equal bins from ``range[0]`` to below ``range[1]``."""
    image = as_image(image)
    if not isinstance(bins, int) or not 0 < bins <= _MOST_BINS:
        raise ModelError(f"bins has to be a whole number from 1 to {_MOST_BINS}, not {bins!r}")
    if np.shape(range) != (2,) or not -np.inf < range[0] < range[1] < np.inf:
        raise ModelError(f"range has to be two rising numbers, not {range!r}")
    low, high = range
    if image.dtype == UINT8:  # It is quicker to count each value, and then to add up the bins.
        counts = _counted(image, 256)
        if (bins, low, high) != (256, 0, 256):
            places = np.floor((np.arange(256) - low) * bins / (high - low))
            is_in = (np.arange(bins)[:, None] == places).reshape(bins, 256, *[1] * (image.ndim - 2))
            counts = nn.sum(nn.where(is_in, counts, 0), 1)
        return counts.astype(_UINT32)
    if image.dtype.kind == "f" or low % 1 or high % 1:
        places_of = nn.minimum((as_floats(image) - low) * (bins / (high - low)), bins - 1)
    else:
        wide = (
            INT32 if max(abs(low), abs(high)) * bins < 2**30 and image.dtype.itemsize < 4 else INT64
        )
        image = image.astype(wide)
        places_of = elementwise("divide", (image - int(low)) * bins, int(high - low))
    is_inside = (image >= low) & (image < high)
    return _counted(nn.where(is_inside, places_of.astype(INT32), -1), bins).astype(_UINT32)


@on_any_array
def equalize_histogram(image: Tensor) -> Tensor:
    """A uint8 image with its values spread evenly. A flat one stays as it is."""
    if as_image(image).dtype != UINT8:
        raise ModelError(f"the image has to be uint8, not {image.dtype}; use convert_depth")
    seen = cumsum(_counted(image, 256), 0)
    pixels = varying(image.extents[0] * image.extents[1], INT32)
    darkest = nn.min(nn.where(seen > 0, seen, pixels), 0)
    spread = narrowed((seen - darkest) * (255 / (pixels - darkest).astype(FLOAT32)), UINT8)
    same = as_tensor(np.arange(256).reshape(256, *[1] * (image.ndim - 2)), UINT8)
    equalized: Tensor = lookup(image, nn.where(darkest < pixels, spread, same))
    return equalized


@on_any_array
def integral(image: Tensor) -> Tensor:
    """The sum of all pixels up to and with each one's row and column.

    uint8 gives uint32 while that cannot overflow, other integers int64, and floats floats.
    """
    height, width = as_image(image).extents[:2]
    dtype = compute_type(image.dtype) if image.dtype.kind == "f" else INT64
    if image.dtype == UINT8 and 255 * height * width < 2**32:
        dtype = _UINT32
    return apply(Integrate(dtype), image.reshape(height, width, -1)).reshape(image.extents)


@on_any_array
def mean_stddev(image: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the population's standard deviation, as floats."""
    if as_image(image).dtype != UINT8:
        mean = nn.mean(values := as_floats(image), (0, 1))
        return mean, nn.sqrt(nn.mean((values - mean) ** 2, (0, 1)))
    pixels = varying(image.extents[0] * image.extents[1], INT32)
    probabilities = mapped(nn.divide, _counted(image, 256), pixels)
    values = as_tensor(np.arange(256).reshape(256, *[1] * (image.ndim - 2)), FLOAT32)
    mean = nn.sum(probabilities * values, 0)
    return mean, nn.sqrt(nn.sum(probabilities * (values - mean) ** 2, 0))


@on_any_array
def min_max_locations(image: Tensor) -> tuple[Tensor, Tensor, Rows, Rows]:
    """The lowest and the highest value, and for each all of its places as int32 rows of x and y."""
    image = as_image(image, is_gray=True)
    lowest, highest = (extreme(extreme(image, 1)) for extreme in (nn.min, nn.max))
    return lowest, highest, located(nn.equal(image, lowest)), located(nn.equal(image, highest))


def _counted(image: Tensor, bins: int) -> Tensor:
    if image.ndim == 2:
        return apply(Count(bins), image.reshape(-1))
    return nn.stack([_counted(image[..., i], bins) for i in range(image.extents[2])], -1)
