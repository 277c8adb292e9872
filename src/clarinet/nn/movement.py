"""Layers that only move elements. Most are views, which cost nothing."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.primitives import Concatenate, Gather, Pad, PadMode
from clarinet.ir.shapes import broadcast_shapes, invert_permutation
from clarinet.ir.tensor import (
    Tensor,
    TensorLike,
    annotate,
    apply,
    as_tensor,
    broadcast,
    common_type,
    raw,
    shared_quantization,
)
from clarinet.ir.types import normalize_axis, with_extent
from clarinet.nn.arguments import (
    Ints,
    Layout,
    PaddingLike,
    as_axes,
    as_ints,
    as_padding,
    check_choice,
    from_channels_last,
    per_axis,
    to_channels_last,
)

BlockOrder: TypeAlias = Literal["block_first", "channel_first"]


def reshape(x: TensorLike, shape: Ints) -> Tensor:
    """The same elements in another shape, in which one extent may be -1."""
    return as_tensor(x).reshape(shape)


def transpose(x: TensorLike, axes: Sequence[int] | None = None) -> Tensor:
    """Axis i of the result is axis ``axes[i]`` of `x`; by default the axes are reversed."""
    return as_tensor(x).transpose(() if axes is None else axes)


def moveaxis(x: TensorLike, source: int, destination: int) -> Tensor:
    """Move one axis and keep the order of the others."""
    x = as_tensor(x)
    order = list(range(x.ndim))
    order.insert(normalize_axis(destination, x.ndim), order.pop(normalize_axis(source, x.ndim)))
    return x.transpose(order)


def flatten(x: TensorLike, start: int = 0) -> Tensor:
    """Merge the axes from `start` on into one."""
    x = as_tensor(x)
    return x.reshape(*x.shape[:start], math.prod(x.shape[start:]))


def squeeze(x: TensorLike, axis: Ints | None = None) -> Tensor:
    """Drop the given axes of extent one, or all of them."""
    x = as_tensor(x)
    axes = as_axes([i for i, n in enumerate(x.shape) if n == 1] if axis is None else axis, x.ndim)
    if any(x.shape[i] != 1 for i in axes):
        raise ModelError(f"axis {axis} of shape {x.shape} cannot be squeezed: its extent is not 1")
    return x.reshape([n for i, n in enumerate(x.shape) if i not in axes])


def expand_dims(x: TensorLike, axis: Ints) -> Tensor:
    """Insert axes of extent one at the given positions of the result."""
    x = as_tensor(x)
    rank = x.ndim + len(as_ints(axis))
    axes, extents = as_axes(axis, rank), iter(x.shape)
    return x.reshape([1 if i in axes else next(extents) for i in range(rank)])


def broadcast_to(x: TensorLike, shape: Ints) -> Tensor:
    """Repeat `x` along new axes and those of extent one."""
    x = as_tensor(x)
    return annotate(broadcast(x, as_ints(shape)), shared_quantization(x))


def tile(x: TensorLike, repeats: Ints) -> Tensor:
    """Repeat the whole of `x` so many times along each axis."""
    x = as_tensor(x)
    pairs = list(zip(per_axis("repeats", repeats, x.ndim, least=0), x.shape, strict=True))
    copies = broadcast_to(expand_dims(x, range(0, 2 * x.ndim, 2)), [*itertools.chain(*pairs)])
    return copies.reshape([count * extent for count, extent in pairs])


def concatenate(tensors: Sequence[TensorLike], axis: int = 0) -> Tensor:
    """Join tensors along an axis that they have."""
    if not tensors:
        raise ModelError("there is nothing to concatenate")
    dtype = common_type([raw(x) if isinstance(x, Tensor) else x for x in tensors])
    quantization = shared_quantization(*map(as_tensor, tensors))
    parts = [x.astype(dtype) if isinstance(x, Tensor) else as_tensor(x, dtype) for x in tensors]
    parts = [x for x in parts if x.size] or parts
    joined = apply(Concatenate(normalize_axis(axis, parts[0].ndim)), *parts)
    return annotate(joined if len(parts) > 1 else parts[0], quantization)


def stack(tensors: Sequence[TensorLike], axis: int = 0) -> Tensor:
    """Join tensors along a new axis."""
    return concatenate([expand_dims(x, axis) for x in tensors], axis)


def split(x: TensorLike, sizes: Ints, axis: int = 0) -> list[Tensor]:
    """Cut `x` into so many equal parts, or into parts of the given sizes."""
    x = as_tensor(x)
    axis = normalize_axis(axis, x.ndim)
    extent, parts = x.shape[axis], as_ints(sizes)
    if not np.ndim(sizes):
        parts = (extent // max(parts[0], 1),) * parts[0]
    if sum(parts) != extent or any(n < 0 for n in parts):
        raise ModelError(f"an axis of {extent} cannot be split into parts of {sizes}")
    bounds = itertools.pairwise(itertools.accumulate(parts, initial=0))
    return [x[*[slice(None)] * axis, start:stop] for start, stop in bounds]


def pad(
    x: TensorLike, padding: PaddingLike, *, mode: PadMode = "constant", value: float = 0
) -> Tensor:
    """Extend each axis by a number of elements or a (before, after) pair, as `numpy.pad` does."""
    x = as_tensor(x)
    check_choice("mode", mode, PadMode)
    sides, quantization = as_padding(padding, x.ndim), shared_quantization(x)
    if not any(map(any, sides)):
        return x
    if quantization:
        value = float(round(value / quantization.scale[0]) + quantization.zero_point[0])
    fill = as_tensor(value, x.dtype).fold().item()
    return annotate(apply(Pad(sides, mode, fill), x), quantization)


def gather(x: Tensor, indices: dict[int, Tensor], shape: Sequence[int]) -> Tensor:
    """A tensor of `shape` that reads `x` at `indices` along the axes that are their keys."""
    spread = [broadcast(index, tuple(shape)) for index in indices.values()]
    return annotate(apply(Gather(tuple(indices)), x, *spread), shared_quantization(x))


def gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    """The slices of `x` at the points whose coordinates are in the last axis of `indices`."""
    *listed, depth = indices.shape
    if not 0 < depth <= x.ndim - batch_dims:
        raise ModelError(f"indices of shape {indices.shape} do not fit data of shape {x.shape}")
    batch, rest = x.shape[:batch_dims], x.shape[batch_dims + depth :]
    points = (*batch, math.prod(listed[batch_dims:]), *[1] * (depth - 1))
    coordinates = {
        batch_dims + i: indices[..., i].reshape(*points, *[1] * len(rest)) for i in range(depth)
    }
    return gather(x, coordinates, (*points, *rest)).reshape(*listed, *rest)


def take(x: TensorLike, indices: TensorLike, axis: int = 0) -> Tensor:
    """The slices along `axis` that `indices` name. An index outside the axis is clamped."""
    x, indices = as_tensor(x), as_tensor(indices)
    axis = normalize_axis(axis, x.ndim)
    along = indices.reshape(with_extent((1,) * x.ndim, axis, indices.size))
    taken = gather(x, {axis: along}, with_extent(x.shape, axis, indices.size))
    return taken.reshape(*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])


def take_along_axis(x: TensorLike, indices: TensorLike, axis: int = -1) -> Tensor:
    """For each index, the element at that position along `axis`, clamped, as in NumPy."""
    x, indices = as_tensor(x), as_tensor(indices)
    axis = normalize_axis(axis, x.ndim)
    shape = broadcast_shapes(with_extent(x.shape, axis, 1), indices.shape)
    return gather(broadcast_to(x, with_extent(shape, axis, x.shape[axis])), {axis: indices}, shape)


def channel_shuffle(x: TensorLike, groups: int, axis: int = 1) -> Tensor:
    """Interleave `groups` equal groups of channels, as ShuffleNet does."""
    last = moveaxis(x, axis, -1)
    mixed = moveaxis(last.reshape(*last.shape[:-1], groups, -1), -1, -2)
    return moveaxis(mixed.reshape(last.shape), -1, axis)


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
    batch, *spatial, _ = x.shape
    blocks = per_axis("block", block, len(spatial))
    axes = _block_axes(len(spatial), order)
    cells = (*blocks, -1) if order == "block_first" else (-1, *blocks)
    spread = x.reshape(batch, *spatial, *cells).transpose(axes)
    extents = [n * size for n, size in zip(spatial, blocks, strict=True)]
    return from_channels_last(spread.reshape(batch, *extents, -1), layout)


def space_to_depth(
    x: TensorLike,
    block: Ints,
    *,
    order: BlockOrder = "block_first",
    layout: Layout = "channels_first",
) -> Tensor:
    """Collect blocks of pixels into channels: the inverse of `depth_to_space`."""
    x = to_channels_last(as_tensor(x), layout)
    batch, *spatial, channels = x.shape
    blocks = per_axis("block", block, len(spatial))
    extents = [n // size for n, size in zip(spatial, blocks, strict=True)]
    cut = x.reshape(batch, *itertools.chain(*zip(extents, blocks, strict=True)), channels)
    collected = cut.transpose(invert_permutation(_block_axes(len(spatial), order)))
    return from_channels_last(collected.reshape(batch, *extents, -1), layout)


def _block_axes(rank: int, order: BlockOrder) -> list[int]:
    """The transpose that puts each axis of a block right after its spatial axis."""
    check_choice("order", order, BlockOrder)
    first_block, channel = (
        (rank + 1, 2 * rank + 1) if order == "block_first" else (rank + 2, rank + 1)
    )
    return [0, *(axis for i in range(rank) for axis in (1 + i, first_block + i)), channel]
