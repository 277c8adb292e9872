"""Lists of the pixels that a mask marks."""

from clarinet.errors import ModelError
from clarinet.ir.primitives import Accumulate, Locate, Reduce, Thin
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import INT32, UINT8
from clarinet.symbolic import Extent
from clarinet.vision.calls import Rows


def located(mask: Tensor, *values: Tensor, most: Extent | None = None) -> Rows:
    """Rows of x and y, and of a value if there are `values`, in row-major order.

    `most` has to be a bound that holds for every image.
    """
    mask = mask.astype(UINT8)
    counts = apply(Reduce("sum", (1,), INT32), mask)
    ends = apply(Accumulate("add"), counts[None]).reshape(mask.extents[0])
    return Rows(apply(Locate(mask.numel if most is None else most), mask, ends, *values), ends[-1])


def thinned(
    mask: Tensor, scores: Tensor, distance: float, spacing: tuple[int, int] = (1, 1)
) -> Tensor:
    """`mask` without those that are nearer than `distance` to a better one that stays."""
    if not 0 <= distance < 2**15:
        raise ModelError(f"min_distance has to be from 0 to 32767, not {distance!r}")
    if distance <= min(spacing):
        return mask
    return apply(Thin(distance, spacing), mask.astype(UINT8), scores)
