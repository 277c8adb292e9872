"""Histograms of oriented gradients, as the Arm Compute Library defines them."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from clarinet import nn
from clarinet.errors import InputError, ModelError
from clarinet.ir.tensor import Tensor, as_tensor, elementwise, varying
from clarinet.ir.types import FLOAT32, INT32, UINT8
from clarinet.nn.arguments import Ints, check_choice
from clarinet.symbolic import Extent, maximum
from clarinet.vision.arguments import BorderMode, as_image, as_size
from clarinet.vision.calls import Rows, on_any_array
from clarinet.vision.filters import derivative
from clarinet.vision.pixels import magnitude, phase
from clarinet.vision.points import located, thinned
from clarinet.vision.positions import tabulated

BlockNorm: TypeAlias = Literal["l2hys", "l2", "l1"]
Size: TypeAlias = tuple[Extent, Extent]


@dataclass(frozen=True)
class _Layout:
    cell: Size
    block: Size
    block_stride: Size
    bins: int
    norm: BlockNorm
    clip: float
    signed: bool

    @staticmethod
    def checked(
        cell: Ints,
        block: Ints,
        block_stride: Ints,
        bins: int,
        norm: BlockNorm,
        clip: float,
        signed: bool,
    ) -> "_Layout":
        check_choice("norm", norm, BlockNorm)
        sizes = (
            as_size(cell, "cell"),
            as_size(block, "block"),
            as_size(block_stride, "block_stride"),
        )
        if np.mod(sizes[1:], sizes[0]).any():
            raise ModelError(
                f"block {block} and block_stride {block_stride} have to be whole cells of {cell}"
            )
        if bins not in range(2, 257):
            raise ModelError(f"bins has to be from 2 to 256, not {bins!r}")
        return _Layout(*sizes, int(bins), norm, clip, signed)

    @property
    def block_length(self) -> int:
        return int(np.floor_divide(self.block, self.cell).prod()) * self.bins

    def blocks_in(self, size: Sequence[Extent]) -> Size:
        return _places(size, self.block, self.block_stride)


class HogModel:
    """A linear classifier of the descriptors of windows.

    `coefficients` has a weight for each number of a window's descriptor, and then the bias. The
    other options are those of `hog_descriptor`.
    """

    def __init__(
        self,
        coefficients: ArrayLike,
        window: Ints = (128, 64),
        *,
        cell: Ints = 8,
        block: Ints = 16,
        block_stride: Ints = 8,
        bins: int = 9,
        norm: BlockNorm = "l2hys",
        clip: float = 0.2,
        signed: bool = False,
    ) -> None:
        try:
            self._layout = _Layout.checked(cell, block, block_stride, bins, norm, clip, signed)
            self._window = as_size(window, "window")
        except ModelError as error:
            raise InputError(f"HogModel: {error}") from None
        numbers = np.array(coefficients, FLOAT32).ravel()
        shape = *self._layout.blocks_in(self._window), self._layout.block_length
        if numbers.size != np.prod(shape) + 1 or not all(shape):
            raise InputError(
                f"HogModel: a window of {self._window} holds {shape[0]}x{shape[1]} blocks, "
                f"so it needs {np.prod(shape)} weights and a bias, not {numbers.size} coefficients"
            )
        self._weights, self._bias = numbers[:-1].reshape(1, *shape), numbers[-1:]


@on_any_array
def hog_gradient(
    image: Tensor,
    *,
    signed: bool = False,
    border: BorderMode = "replicate",
    border_value: float = 0,
) -> tuple[Tensor, Tensor]:
    """The `magnitude` and the `phase` of the `derivative`."""
    dx, dy = derivative(as_image(image, is_gray=True), border=border, border_value=border_value)
    return magnitude(dx, dy), phase(dx, dy, signed=signed)


@on_any_array
def hog_descriptor(
    image: Tensor,
    *,
    cell: Ints = 8,
    block: Ints = 16,
    block_stride: Ints = 8,
    bins: int = 9,
    norm: BlockNorm = "l2hys",
    clip: float = 0.2,
    signed: bool = False,
    border: BorderMode = "replicate",
    border_value: float = 0,
) -> Tensor:
    """float32 (block rows, block columns, cells * bins): the normalized histograms of each block.

    Sizes are in pixels. "l2hys" normalizes, limits each number to `clip`, and normalizes again.
    """
    layout = _Layout.checked(cell, block, block_stride, bins, norm, clip, signed)
    if not all(layout.blocks_in(as_image(image, is_gray=True).extents)):
        raise ModelError(f"an image of {image.extents} is smaller than a block of {layout.block}")
    gradient = hog_gradient(image, signed=signed, border=border, border_value=border_value)
    return _descriptor(layout, *gradient)


@on_any_array
def hog_detect(
    image: Tensor,
    models: HogModel | Sequence[HogModel],
    threshold: Tensor | None = None,
    *,
    stride: Ints | None = None,
    min_distance: float = 0,
    border: BorderMode = "replicate",
    border_value: float = 0,
) -> Rows:
    """float32 rows of x, y, width, height, score and model, for windows above `threshold`.

    That is zero by default. Windows are `stride` apart, by default a block's stride. From the best
    on, one is dropped if it is nearer than `min_distance` to one of the same model that was kept.
    """
    image, listed = (
        as_image(image, is_gray=True),
        models if isinstance(models, Sequence) else [models],
    )
    if not listed or not all(isinstance(x, HogModel) for x in listed):
        raise ModelError("models has to be a HogModel or a list of them")
    gradient = functools.cache(
        lambda signed: hog_gradient(image, signed=signed, border=border, border_value=border_value)
    )
    descriptor = functools.cache(lambda layout: _descriptor(layout, *gradient(layout.signed)))

    # All windows go into one column, in which each model has a grid.
    masks, scores, grids = [as_tensor([0], UINT8)], [as_tensor([0], FLOAT32)], []
    for number, model in enumerate(listed):
        layout = model._layout
        spacing = layout.block_stride if stride is None else as_size(stride, "stride")
        steps, rest = np.divmod(spacing, layout.block_stride)
        if rest.any():
            raise ModelError(f"stride {stride} has to be a multiple of {layout.block_stride}")
        if any(map(operator.lt, image.extents, model._window)):
            continue
        grid = _places(image.extents, model._window, spacing)
        score = nn.conv(
            descriptor(layout)[None],
            model._weights,
            model._bias,
            stride=steps.tolist(),
            layout="channels_last",
        )
        score = score[0, : grid[0], : grid[1], 0]
        mask = thinned(
            score > (0 if threshold is None else threshold), score, min_distance, spacing
        )
        grids.append((sum(x.numel for x in masks), grid[1], spacing, model._window, number))
        masks.append(mask.astype(UINT8).reshape(-1))
        scores.append(score.reshape(-1))
    found = located(nn.concatenate(masks)[None])
    places = nn.broadcast_to(found.rows[:, :1], (found.rows.extents[0], 6))
    rows = as_tensor(0, INT32)
    for start, columns, (down, across), (height, width), number in grids:
        place, length = places - varying(start, INT32), varying(columns, INT32)
        y = elementwise("divide", place, length)
        corner = (place - y * length) * [across, 0, 0, 0, 0, 0] + y * [0, down, 0, 0, 0, 0]
        rows = nn.where(place >= 0, corner + np.array([0, 0, width, height, 0, number]), rows)
    score = nn.take(nn.concatenate(scores), found.rows[:, 0])[:, None]
    return Rows(nn.where(np.arange(6) == 4, score, rows), found.count)


def _places(size: Sequence[Extent], window: Size, stride: Size) -> Size:
    """How often a window fits down and across."""
    sides = zip(size, window, stride, strict=True)
    rows, columns = (maximum((n - part) // step + 1, 0) for n, part, step in sides)
    return rows, columns


def _descriptor(layout: _Layout, lengths: Tensor, angles: Tensor) -> Tensor:
    cells = _cells(layout, lengths, angles)
    for axis, count in enumerate(layout.blocks_in(lengths.extents)):
        size, step = (x[axis] // layout.cell[axis] for x in (layout.block, layout.block_stride))
        cells = nn.take(cells, _members(count, size, step), 2 * axis)
    blocks = cells.transpose(0, 2, 1, 3, 4)
    blocks = blocks.reshape(*blocks.extents[:2], layout.block_length)

    def normalized(x: Tensor, floor: float) -> Tensor:
        return x / (
            nn.sqrt(nn.sum(abs(x) if layout.norm == "l1" else x * x, 2, keepdims=True)) + floor
        )

    blocks = normalized(blocks, 0.1 * layout.block_length)
    return normalized(nn.minimum(blocks, layout.clip), 1e-3) if layout.norm == "l2hys" else blocks


def _members(count: Extent, size: int, step: int) -> Tensor:
    """The cells of each block along an axis."""
    return tabulated(lambda blocks: blocks[:, None] * step + np.arange(size), count)


def _cells(layout: _Layout, lengths: Tensor, angles: Tensor) -> Tensor:
    """(rows, columns, bins). Each pixel splits its vote between the two nearest bins."""
    (height, width), bins = layout.cell, layout.bins
    rows, columns = lengths.extents[0] // height, lengths.extents[1] // width
    half_turn = np.pi if angles.dtype.kind == "f" else 180
    turn = (2 * np.pi if angles.dtype.kind == "f" else 255) if layout.signed else half_turn

    def votes(column: int) -> Tensor:
        length, angle = (
            x[: rows * height, column : columns * width : width, None].astype(FLOAT32)
            for x in (lengths, angles)
        )
        distance = abs(angle * (bins / turn) + (0.5 - np.arange(bins, dtype=FLOAT32)))
        return length * nn.maximum(1 - nn.minimum(distance, abs(bins - distance)), 0)

    lines = sum(map(votes, range(1, width)), votes(0))
    return nn.sum(lines.reshape(rows, height, columns, bins), 1)
