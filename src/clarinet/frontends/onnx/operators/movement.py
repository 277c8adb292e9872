"""Operators that only move elements."""

import math
from typing import Literal, TypeAlias

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.model import numbers
from clarinet.frontends.onnx.parameters import Integers, IntList
from clarinet.frontends.onnx.registry import before_and_after, for_each_axis, operator
from clarinet.frontends.positions import padded_with
from clarinet.ir.primitives import PadMode
from clarinet.ir.shapes import broadcast_shapes
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import ceil_div, normalize_axis
from clarinet.nn.movement import BlockOrder, gather, gather_nd

_BlockMode: TypeAlias = Literal["DCR", "CRD"]
_BLOCK_ORDERS: dict[_BlockMode, BlockOrder] = {"DCR": "block_first", "CRD": "channel_first"}


@operator("Reshape")
def reshape(x: Tensor, shape: Integers, *, allowzero: int = 0) -> Tensor:
    wanted = numbers(shape)
    if not allowzero and 0 in wanted[x.ndim :]:
        raise ModelError(f"a zero in {wanted} copies an extent that the shape {x.extents} lacks")
    return x.reshape([n if n or allowzero else x.extents[i] for i, n in enumerate(wanted)])


@operator("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    return x.reshape(math.prod(x.extents[:axis]), math.prod(x.extents[axis:]))


@operator("Squeeze")
def squeeze(x: Tensor, axes: IntList | None = None) -> Tensor:
    return nn.squeeze(x, numbers(axes) or None)


@operator("Unsqueeze")
def unsqueeze(x: Tensor, axes: IntList) -> Tensor:
    return nn.expand_dims(x, numbers(axes))


@operator("Transpose")
def transpose(x: Tensor, *, perm: list[int] | None = None) -> Tensor:
    return nn.transpose(x, perm)


@operator("Expand")
def expand(x: Tensor, shape: Integers) -> Tensor:
    return nn.broadcast_to(x, broadcast_shapes(x.extents, tuple(numbers(shape))))


@operator("Tile")
def tile(x: Tensor, repeats: Integers) -> Tensor:
    return nn.tile(x, numbers(repeats))


@operator("Concat")
def concat(*tensors: Tensor, axis: int) -> Tensor:
    return nn.concatenate(tensors, axis)


@operator("Split")
def split(
    x: Tensor, split: IntList | None = None, *, axis: int = 0, num_outputs: int = 0, outputs: int
) -> list[Tensor]:
    extent = x.extents[normalize_axis(axis, x.ndim)]
    part = ceil_div(extent, outputs)
    sizes = numbers(split) or [min(part, max(extent - i * part, 0)) for i in range(outputs)]
    return nn.split(x, sizes, axis)


@operator("Slice")
def slice_(
    x: Tensor,
    starts: IntList,
    ends: IntList,
    axes: IntList | None = None,
    steps: IntList | None = None,
) -> Tensor:
    firsts = numbers(starts)
    index = [slice(None)] * x.ndim
    for axis, start, end, step in for_each_axis(
        numbers(axes) or range(len(firsts)),
        x.ndim,
        starts=firsts,
        ends=numbers(ends),
        steps=numbers(steps) or [1] * len(firsts),
    ):
        # Unlike Python, ONNX takes the first element if a backward slice starts before it.
        index[axis] = slice(max(start, -x.extents[axis]), end, step)
    return x[*index]


@operator("Pad")
def pad(
    x: Tensor,
    pads: IntList,
    value: Tensor | float | None = None,
    axes: Integers | None = None,
    *,
    mode: PadMode = "constant",
) -> Tensor:
    sides = [(0, 0)] * x.ndim
    for axis, pair in for_each_axis(
        numbers(axes) or range(x.ndim), x.ndim, pads=before_and_after(numbers(pads))
    ):
        sides[axis] = pair
    # Negative padding crops: before mirroring, but after filling, since it may reach into the fill.
    kept = [slice(max(-before, 0), min(after, 0) or None) for before, after in sides]
    added = [(max(before, 0), max(after, 0)) for before, after in sides]
    if mode != "constant":
        has_empty_batch = any(
            not n and not any(pair) for n, pair in zip(x.extents, added, strict=True)
        )
        return nn.pad(x[*kept], added, mode="constant" if has_empty_batch else mode)
    if isinstance(value, Tensor) and value.numel:
        return padded_with(x, added, value)[*kept]
    return nn.pad(x, added, value=(numbers(value) or [0])[0])[*kept]


@operator("Gather")
def gather_(x: Tensor, indices: Integers, *, axis: int = 0) -> Tensor:
    axis = normalize_axis(axis, x.ndim)
    if indices.is_constant and indices.ndim == 0:
        index = max(-x.extents[axis], min(*numbers(indices), x.extents[axis] - 1))
        return x[*[slice(None)] * axis, index]
    return nn.take(x, indices, axis)


@operator("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return gather(x, {normalize_axis(axis, x.ndim): indices}, indices.extents)


operator("GatherND")(gather_nd)


@operator("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: _BlockMode = "DCR") -> Tensor:
    return nn.depth_to_space(x, blocksize, order=_BLOCK_ORDERS[mode])


@operator("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: _BlockMode = "DCR") -> Tensor:
    return nn.space_to_depth(x, blocksize, order=_BLOCK_ORDERS[mode])
