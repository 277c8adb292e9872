"""Layers that only move elements. Most are views, which cost nothing."""

import itertools
import math
from collections.abc import Sequence
from types import EllipsisType
from typing import Literal, TypeAlias

from clarinet.errors import ModelError
from clarinet.ir import limits
from clarinet.ir.primitives import Concatenate, Gather, Pad, PadMode
from clarinet.ir.shapes import broadcast_shapes
from clarinet.ir.tensor import (
    Tensor,
    TensorLike,
    annotate,
    apply,
    as_tensor,
    broadcast,
    common_type,
    dequantized,
    raw,
    shared_quantization,
)
from clarinet.ir.types import Quantization, normalize_axis, with_extent
from clarinet.nn.arguments import (
    Ints,
    PaddingLike,
    as_axes,
    as_extents,
    as_ints,
    as_padding,
    check_choice,
    extents_per_axis,
    is_single,
    permuted,
)
from clarinet.nn.packed import packed_rows
from clarinet.nn.quantization import quantize
from clarinet.symbolic import surely_equal

BlockOrder: TypeAlias = Literal["block_first", "channel_first"]
"""Which varies more slowly along the channels, the place in a block or the channel."""


def reshape(x: TensorLike, shape: Ints) -> Tensor:
    """The same elements in another shape, in which one extent may be -1."""
    return as_tensor(x).reshape(shape)


def transpose(x: TensorLike, axes: Sequence[int] | None = None) -> Tensor:
    """Axis i of the result is axis ``axes[i]`` of `x`; by default the axes are reversed."""
    x = as_tensor(x)
    return permuted(x, range(x.ndim)[::-1] if axes is None else as_ints(axes))


def moveaxis(x: TensorLike, source: int, destination: int) -> Tensor:
    """Move one axis and keep the order of the others."""
    x = as_tensor(x)
    order = list(range(x.ndim))
    order.insert(normalize_axis(destination, x.ndim), order.pop(normalize_axis(source, x.ndim)))
    return permuted(x, order)


def flip(x: TensorLike, axis: Ints | Tensor | None = None) -> Tensor:
    """Reverse the order of the elements along the given axes, or along all."""
    x = as_tensor(x)
    axes = as_axes(axis.fold().tolist() if isinstance(axis, Tensor) else axis, x.ndim)
    return x[*(slice(None, None, -1 if i in axes else 1) for i in range(x.ndim))]


def strided_slice(
    x: TensorLike,
    begin: Sequence[int],
    end: Sequence[int],
    stride: Sequence[int] | None = None,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    """Indexing, spelled as TensorFlow does: item i of the index is ``begin[i]:end[i]:stride[i]``.

    Bit i of a mask leaves out that item's begin or end, or makes it ``...``, None or ``begin[i]``.
    """
    starts, stops = as_extents(begin), as_extents(end)
    steps = (1,) * len(starts) if stride is None else as_ints(stride)
    if not len(starts) == len(stops) == len(steps):
        raise ModelError(f"begin {starts}, end {stops} and stride {steps} differ in length")
    index: list[int | slice | EllipsisType | None] = []
    for i, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        bit = 1 << i
        if ellipsis_mask & bit:
            index.append(...)
        elif new_axis_mask & bit:
            index.append(None)
        elif shrink_axis_mask & bit:
            index.append(0 if begin_mask & bit else start)
        elif step == 0:
            raise ModelError(f"a stride cannot be zero, as one of {steps} is")
        else:
            index.append(
                slice(None if begin_mask & bit else start, None if end_mask & bit else stop, step)
            )
    return as_tensor(x)[*index]


def flatten(x: TensorLike, start: int = 0) -> Tensor:
    """Merge the axes from `start` on into one."""
    x = as_tensor(x)
    return x.reshape(*x.extents[:start], math.prod(x.extents[start:]))


def squeeze(x: TensorLike, axis: Ints | None = None) -> Tensor:
    """Drop the given axes of extent one, or all of them."""
    x = as_tensor(x)
    axes = as_axes([i for i, n in enumerate(x.extents) if n == 1] if axis is None else axis, x.ndim)
    if any(x.extents[i] != 1 for i in axes):
        raise ModelError(
            f"axis {axis} of shape {x.extents} cannot be squeezed: its extent is not 1"
        )
    return x.reshape([n for i, n in enumerate(x.extents) if i not in axes])


def expand_dims(x: TensorLike, axis: Ints) -> Tensor:
    """Insert axes of extent one at the given positions of the result."""
    x = as_tensor(x)
    rank = x.ndim + len(as_ints(axis))
    axes, extents = as_axes(axis, rank), iter(x.extents)
    return x.reshape([1 if i in axes else next(extents) for i in range(rank)])


def broadcast_to(x: TensorLike, shape: Ints) -> Tensor:
    """Repeat `x` along new axes and those of extent one."""
    x = as_tensor(x)
    return annotate(broadcast(x, as_extents(shape)), shared_quantization(x))


def tile(x: TensorLike, repeats: Ints) -> Tensor:
    """Repeat the whole of `x` so many times along each axis."""
    x = as_tensor(x)
    pairs = list(zip(extents_per_axis("repeats", repeats, x.ndim, least=0), x.extents, strict=True))
    copies = broadcast_to(expand_dims(x, range(0, 2 * x.ndim, 2)), [*itertools.chain(*pairs)])
    return copies.reshape([count * extent for count, extent in pairs])


def alike(tensors: Sequence[TensorLike]) -> tuple[list[Tensor], Quantization | None]:
    """Tensors of one type, whose elements can be mixed, and what those stand for.

    They are the stored integers if all have one scale and zero point, and else the real values.
    """
    first, *others = {x.quantization if isinstance(x, Tensor) else None for x in tensors}
    quantization = first if first and first.axis is None and not others else None
    if quantization:
        tensors = [raw(as_tensor(x)) for x in tensors]
    dtype = common_type(tensors)
    return [as_tensor(x, dtype) for x in tensors], quantization


def concatenate(tensors: Sequence[TensorLike], axis: int = 0) -> Tensor:
    """Join tensors along an axis that they have. If they are quantized differently, as floats."""
    if not tensors:
        raise ModelError("there is nothing to concatenate")
    parts, quantization = alike(tensors)
    parts = [x for x in parts if not surely_equal(x.numel, 0)] or parts
    across = [with_extent(x.extents, axis % max(x.ndim, 1), 0) for x in parts]
    if any(shape != across[0] for shape in across):  # An empty part may have any shape.
        parts = [x for x in parts if x.numel] or parts
    joined = apply(Concatenate(normalize_axis(axis, parts[0].ndim)), *parts)
    return annotate(joined if len(parts) > 1 else parts[0], quantization)


def stack(tensors: Sequence[TensorLike], axis: int = 0) -> Tensor:
    """Join tensors along a new axis."""
    return concatenate([expand_dims(x, axis) for x in tensors], axis)


def split(x: TensorLike, sizes: Ints, axis: int = 0) -> list[Tensor]:
    """Cut `x` into so many equal parts, or into parts of the given sizes."""
    x = as_tensor(x)
    axis = normalize_axis(axis, x.ndim)
    extent, parts = x.extents[axis], as_extents(sizes)
    limits.check(parts[0] if is_single(sizes) else len(parts), limits.MOST_UNROLLED, "parts")
    if is_single(sizes):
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
    if all(surely_equal(pair, (0, 0)) for pair in sides):
        return x
    return annotate(apply(Pad(sides, mode, stored_as(value, x)), x), quantization)


def stored_as(value: float, like: Tensor) -> float:
    """The number that stands for `value` among the elements of `like`."""
    quantization, dtype = shared_quantization(like), like.dtype
    stored = quantize(value, quantization, dtype) if quantization else as_tensor(value, dtype)
    number: float = stored.fold().item()
    return number


def gather(x: Tensor, indices: dict[int, Tensor], shape: Sequence[int]) -> Tensor:
    """A tensor of `shape` that reads `x` at `indices` along the axes that are their keys."""
    spread = [broadcast(index, tuple(shape)) for index in indices.values()]
    return annotate(apply(Gather(tuple(indices)), x, *spread), shared_quantization(x))


def gather_nd(x: TensorLike, indices: TensorLike, *, batch_dims: int = 0) -> Tensor:
    """The slices of `x` at the points whose coordinates are in the last axis of `indices`.

    Both share their first `batch_dims` axes. A coordinate outside its axis is clamped.
    """
    x, indices = as_tensor(x), as_tensor(indices)
    *listed, depth = indices.extents or (0,)
    if not 0 < depth <= x.ndim - batch_dims or not 0 <= batch_dims < indices.ndim:
        raise ModelError(f"indices of shape {indices.extents} do not fit data of shape {x.extents}")
    batch, rest = x.extents[:batch_dims], x.extents[batch_dims + depth :]
    points = (*batch, math.prod(listed[batch_dims:]), *[1] * (depth - 1))
    coordinates = {
        batch_dims + i: indices[..., i].reshape(*points, *[1] * len(rest)) for i in range(depth)
    }
    return gather(x, coordinates, (*points, *rest)).reshape(*listed, *rest)


def take(x: TensorLike, indices: TensorLike, axis: int = 0) -> Tensor:
    """The slices along `axis` that `indices` name. An index outside the axis is clamped."""
    x, indices = as_tensor(x), as_tensor(indices)
    axis = normalize_axis(axis, x.ndim)
    if x.quantization and x.quantization.axis is not None:
        x = dequantized(x)
    is_lookup = axis == 0 and not indices.is_constant and indices.dtype.kind in "iu"
    taken = packed_rows(x, indices.reshape(indices.numel)) if is_lookup else None
    if taken is None:
        along = indices.reshape(with_extent((1,) * x.ndim, axis, indices.numel))
        taken = gather(x, {axis: along}, with_extent(x.extents, axis, indices.numel))
    return taken.reshape(*x.extents[:axis], *indices.extents, *x.extents[axis + 1 :])


def take_along_axis(x: TensorLike, indices: TensorLike, axis: int = -1) -> Tensor:
    """For each index, the element at that position along `axis`, clamped, as in NumPy."""
    x, indices = as_tensor(x), as_tensor(indices)
    axis = normalize_axis(axis, x.ndim)
    shape = broadcast_shapes(with_extent(x.extents, axis, 1), indices.extents)
    return gather(
        broadcast_to(x, with_extent(shape, axis, x.extents[axis])), {axis: indices}, shape
    )


def channel_shuffle(x: TensorLike, groups: int, axis: int = 1) -> Tensor:
    """Interleave `groups` equal groups of channels, as ShuffleNet does."""
    last = moveaxis(x, axis, -1)
    if groups < 1 or last.extents[-1] % groups:
        raise ModelError(f"{last.extents[-1]} channels cannot be split into {groups} groups")
    mixed = moveaxis(last.reshape(*last.extents[:-1], groups, last.extents[-1] // groups), -1, -2)
    return moveaxis(mixed.reshape(last.extents), -1, axis)
