"""Boxes, which are rows of left, top, right and bottom. A pixel's edges lie on whole numbers."""

import math
from typing import NamedTuple

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir.primitives import Border
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import FLOAT32
from clarinet.nn.arguments import Ints, check_choice, per_axis
from clarinet.nn.sequential import suppress_overlaps
from clarinet.vision.arguments import as_image, as_size
from clarinet.vision.arithmetic import narrowed
from clarinet.vision.calls import on_any_array
from clarinet.vision.positions import indices
from clarinet.vision.sampling import Method, sampled
from clarinet.vision.warps import Interpolation


class Picks(NamedTuple):
    positions: Tensor
    """Of the boxes that stay, the best first, and then -1 up to the capacity."""
    count: Tensor  # type: ignore[assignment]


@on_any_array
def nms(
    boxes: Tensor,
    scores: Tensor,
    classes: Tensor | None = None,
    *,
    min_score: Tensor | float = -math.inf,
    max_overlap: Tensor | float = 0.45,
    capacity: int = 100,
) -> Picks:
    """Greedy non-maximum suppression: the positions of the boxes that stay, and their count.

    A box stays if its score is above `min_score`, and its intersection over union with each better
    one that stays is at most `max_overlap`. With `classes`, only boxes of one class compete.
    Leading axes are a batch.
    """
    boxes, scores = _as_boxes(boxes), as_tensor(scores, FLOAT32)
    for name, x in ("scores", scores), ("classes", classes):
        if x is not None and x.extents != boxes.extents[:-1]:
            raise ModelError(f"boxes of {boxes.extents} need one of {name} each, not {x.extents}")
    if as_tensor(max_overlap).numel != 1:
        raise ModelError("max_overlap has to be one number")
    (capacity,) = per_axis("capacity", capacity, 1)
    contenders = nn.where(scores > min_score, scores, -math.inf)
    positions = suppress_overlaps(contenders, boxes, capacity, max_overlap, classes)
    return Picks(positions, nn.sum(positions >= 0, -1))


@on_any_array
def crop_and_resize(
    image: Tensor, boxes: Tensor, size: Ints, interpolation: Interpolation = "bilinear"
) -> Tensor:
    """A batch of what each of `boxes` holds of `image`, stretched to `size`.

    Where a box reaches outside, the image's edge is repeated.
    """
    check_choice("interpolation", interpolation, Interpolation)
    image, boxes, (height, width) = as_image(image), _as_boxes(boxes), as_size(size)

    def along(output: Tensor, start: Tensor, end: Tensor, count: int) -> Tensor:
        center = start + (output.astype(FLOAT32) + 0.5) * ((end - start) / count)
        if interpolation == "nearest":
            return center
        return nn.maximum(nn.minimum(center - 0.5, end - 1), start)  # No neighbour bleeds in.

    def place(column: Tensor, row: Tensor, *box: Tensor) -> tuple[Tensor, Tensor]:
        return along(column, box[0], box[2], width), along(row, box[1], box[3], height)

    edges = (boxes[..., i, None, None] for i in range(4))
    operands = indices(width), indices(height)[:, None], *edges
    method: Method = "floor" if interpolation == "nearest" else interpolation
    return narrowed(sampled(image, place, *operands, method=method, border=Border()), image.dtype)


def _as_boxes(boxes: Tensor) -> Tensor:
    if boxes.ndim < 2 or boxes.extents[-1] != 4:
        raise ModelError(f"boxes have to be rows of 4 numbers, but have the shape {boxes.extents}")
    return as_tensor(boxes, FLOAT32).reshape(*boxes.extents[:-1], 4)
