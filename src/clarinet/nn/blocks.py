"""Trading blocks of pixels for channels or for items of the batch."""

import itertools
import math

from clarinet.errors import ModelError
from clarinet.ir.shapes import invert_permutation
from clarinet.ir.tensor import Tensor, TensorLike, as_tensor
from clarinet.ir.types import Shape
from clarinet.nn.arguments import (
    Ints,
    Layout,
    PaddingLike,
    as_padding,
    check_choice,
    from_channels_last,
    per_axis,
    to_channels_last,
)
from clarinet.nn.movement import BlockOrder, flatten, pad


def depth_to_space(
    x: TensorLike,
    block: Ints,
    *,
    order: BlockOrder = "block_first",
    layout: Layout = "channels_first",
) -> Tensor:
    """Spread channels over blocks of pixels.

    "block_first" is TensorFlow's order and ONNX's DCR; "channel_first" is PyTorch's pixel shuffle.
    """
    x = to_channels_last(as_tensor(x), layout)
    batch, *spatial, _ = x.extents
    blocks = per_axis("block", block, len(spatial))
    if x.extents[-1] % math.prod(blocks):
        raise ModelError(f"{x.extents[-1]} channels cannot be spread over blocks of {blocks}")
    axes = _block_axes(len(spatial), order)
    channels = x.extents[-1] // math.prod(blocks)
    depth_axes = (*blocks, channels) if order == "block_first" else (channels, *blocks)
    spread = x.reshape(batch, *spatial, *depth_axes).transpose(axes)
    extents = [n * size for n, size in zip(spatial, blocks, strict=True)]
    return from_channels_last(spread.reshape(batch, *extents, channels), layout)


def space_to_depth(
    x: TensorLike,
    block: Ints,
    *,
    order: BlockOrder = "block_first",
    layout: Layout = "channels_first",
) -> Tensor:
    """Collect blocks of pixels into channels: the inverse of `depth_to_space`."""
    x = to_channels_last(as_tensor(x), layout)
    cut = _cut(x, per_axis("block", block, x.ndim - 2))
    collected = cut.transpose(invert_permutation(_block_axes(x.ndim - 2, order)))
    return from_channels_last(flatten(collected, x.ndim - 1), layout)


def space_to_batch(
    x: TensorLike, block: Ints, *, padding: PaddingLike = 0, layout: Layout = "channels_first"
) -> Tensor:
    """Pad with zeros, and give each place in a block a copy of the batch, as TensorFlow does."""
    x = to_channels_last(as_tensor(x), layout)
    padded = pad(x, [0, *as_padding(padding, x.ndim - 2), 0])
    cut = _cut(padded, per_axis("block", block, x.ndim - 2))
    inner, outer = range(2, cut.ndim - 1, 2), range(1, cut.ndim - 1, 2)
    batches = cut.transpose(*inner, 0, *outer, -1)
    items = math.prod(batches.extents[: x.ndim - 1])
    return from_channels_last(batches.reshape(items, *cut.extents[1:-1:2], x.extents[-1]), layout)


def batch_to_space(
    x: TensorLike, block: Ints, *, crop: PaddingLike = 0, layout: Layout = "channels_first"
) -> Tensor:
    """The inverse of `space_to_batch`, with `crop` in the place of its padding."""
    x = to_channels_last(as_tensor(x), layout)
    rank = x.ndim - 2
    blocks, crops = per_axis("block", block, rank), as_padding(crop, rank)
    extents = [n * size for n, size in zip(x.extents[1:-1], blocks, strict=True)]
    if x.extents[0] % math.prod(blocks):
        raise ModelError(f"a batch of {x.extents[0]} cannot be spread over blocks of {blocks}")
    if any(sum(sides) > n for sides, n in zip(crops, extents, strict=True)):
        raise ModelError(f"a crop of {crop} is more than the extents {tuple(extents)}")
    items = x.extents[0] // math.prod(blocks)
    cut = x.reshape(*blocks, items, *x.extents[1:])
    interleaved = cut.transpose(
        rank, *(axis for i in range(rank) for axis in (rank + 1 + i, i)), -1
    )
    kept = [slice(before, n - after) for (before, after), n in zip(crops, extents, strict=True)]
    return from_channels_last(interleaved.reshape(items, *extents, x.extents[-1])[:, *kept], layout)


def _cut(x: Tensor, blocks: Shape) -> Tensor:
    """Each spatial axis as two: the block, and the place in it."""
    batch, *spatial, channels = x.extents
    if any(n % size for n, size in zip(spatial, blocks, strict=True)):
        raise ModelError(f"extents of {tuple(spatial)} cannot be cut into blocks of {blocks}")
    pairs = [(n // size, size) for n, size in zip(spatial, blocks, strict=True)]
    return x.reshape(batch, *itertools.chain(*pairs), channels)


def _block_axes(rank: int, order: BlockOrder) -> list[int]:
    """The transpose that puts each axis of a block right after its spatial axis."""
    check_choice("order", order, BlockOrder)
    first_block, channel = (
        (rank + 1, 2 * rank + 1) if order == "block_first" else (rank + 2, rank + 1)
    )
    return [0, *(axis for i in range(rank) for axis in (1 + i, first_block + i)), channel]
