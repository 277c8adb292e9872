"""Operators that only move elements."""

import math

from clarinet import nn
from clarinet.frontends.model import numbers
from clarinet.frontends.onnx.registry import IntList, before_and_after, operator
from clarinet.frontends.positions import padded_with
from clarinet.ir.primitives import PadMode
from clarinet.ir.shapes import broadcast_shapes
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import ceil_div, normalize_axis
from clarinet.nn.movement import BlockOrder, gather, gather_nd

_BLOCK_ORDERS: dict[str, BlockOrder] = {"DCR": "block_first", "CRD": "channel_first"}


@operator("Reshape")
def reshape(x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    return x.reshape([n if n or allowzero else x.shape[i] for i, n in enumerate(numbers(shape))])


@operator("Flatten")
def flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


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
def expand(x: Tensor, shape: Tensor) -> Tensor:
    return nn.broadcast_to(x, broadcast_shapes(x.shape, tuple(numbers(shape))))


@operator("Tile")
def tile(x: Tensor, repeats: Tensor) -> Tensor:
    return nn.tile(x, numbers(repeats))


@operator("Concat")
def concat(*tensors: Tensor, axis: int) -> Tensor:
    return nn.concatenate(tensors, axis)


@operator("Split")
def split(
    x: Tensor, split: IntList | None = None, *, axis: int = 0, num_outputs: int = 0, outputs: int
) -> list[Tensor]:
    extent = x.shape[normalize_axis(axis, x.ndim)]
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
    count = len(numbers(starts))
    index = [slice(None)] * x.ndim
    for axis, start, end, step in zip(
        numbers(axes) or range(count),
        numbers(starts),
        numbers(ends),
        numbers(steps) or [1] * count,
        strict=True,
    ):
        # Unlike Python, ONNX takes the first element if a backward slice starts before it.
        index[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[*index]


@operator("Pad")
def pad(
    x: Tensor,
    pads: IntList,
    value: Tensor | float | None = None,
    axes: Tensor | None = None,
    *,
    mode: PadMode = "constant",
) -> Tensor:
    sides = [(0, 0)] * x.ndim
    for axis, pair in zip(
        numbers(axes) or range(x.ndim), before_and_after(numbers(pads)), strict=True
    ):
        sides[axis] = pair
    # Negative padding crops: before mirroring, but after filling, since it may reach into the fill.
    kept = [slice(max(-before, 0), min(after, 0) or None) for before, after in sides]
    added = [(max(before, 0), max(after, 0)) for before, after in sides]
    if mode != "constant":
        has_empty_batch = any(
            not n and not any(pair) for n, pair in zip(x.shape, added, strict=True)
        )
        return nn.pad(x[*kept], added, mode="constant" if has_empty_batch else mode)
    if isinstance(value, Tensor) and value.size:
        return padded_with(x, added, value)[*kept]
    return nn.pad(x, added, value=(numbers(value) or [0])[0])[*kept]


@operator("Gather")
def gather_(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = normalize_axis(axis, x.ndim)
    if indices.is_constant and indices.ndim == 0:
        index = max(-x.shape[axis], min(*numbers(indices), x.shape[axis] - 1))
        return x[*[slice(None)] * axis, index]
    return nn.take(x, indices, axis)


@operator("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return gather(x, {normalize_axis(axis, x.ndim): indices}, indices.shape)


operator("GatherND")(gather_nd)


@operator("DepthToSpace")
def depth_to_space(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    return nn.depth_to_space(x, blocksize, order=_BLOCK_ORDERS[mode])


@operator("SpaceToDepth")
def space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    return nn.space_to_depth(x, blocksize, order=_BLOCK_ORDERS[mode])
