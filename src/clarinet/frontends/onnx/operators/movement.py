"""Operators that only move elements."""

import math
from typing import Literal, TypeAlias

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.parameters import Integers, IntList
from clarinet.frontends.onnx.registry import before_and_after, for_each_axis, operator
from clarinet.frontends.positions import padded_with
from clarinet.frontends.tracing import extents, numbers
from clarinet.ir.primitives import PadMode
from clarinet.ir.shapes import broadcast_shapes
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import ceil_div, normalize_axis
from clarinet.nn.movement import BlockOrder, gather, gather_nd
from clarinet.symbolic import (
    Extent,
    exact_quotient,
    is_multiple,
    maximum,
    minimum,
    surely_at_most,
)

_BlockMode: TypeAlias = Literal["DCR", "CRD"]
_BLOCK_ORDERS: dict[_BlockMode, BlockOrder] = {"DCR": "block_first", "CRD": "channel_first"}


@operator("Reshape")
def reshape(x: Tensor, shape: Integers, *, allowzero: int = 0) -> Tensor:
    wanted = extents(shape)
    if not allowzero and 0 in wanted[x.ndim :]:
        raise ModelError(f"a zero in {wanted} copies an extent that the shape {x.extents} lacks")
    if not allowzero:
        wanted[: x.ndim] = map(_or_if_zero, wanted, x.extents)
    return x.reshape(wanted)


def _or_if_zero(n: Extent, copied: Extent) -> Extent:
    """``n or copied``, with no guard if a count makes both zero together."""
    times = exact_quotient(n, copied)
    is_moot = is_multiple(copied, n) or (times is not None and surely_at_most(1, times))
    return n if is_moot or n else copied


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
    return nn.broadcast_to(x, broadcast_shapes(x.extents, tuple(extents(shape))))


@operator("Tile")
def tile(x: Tensor, repeats: Integers) -> Tensor:
    return nn.tile(x, extents(repeats))


@operator("Concat")
def concat(*tensors: Tensor, axis: int) -> Tensor:
    return nn.concatenate(tensors, axis)


@operator("Split")
def split(
    x: Tensor, split: IntList | None = None, *, axis: int = 0, num_outputs: int = 0, outputs: int
) -> list[Tensor]:
    extent = x.extents[normalize_axis(axis, x.ndim)]
    part = ceil_div(extent, outputs)
    sizes = extents(split) or [minimum(part, maximum(extent - i * part, 0)) for i in range(outputs)]
    return nn.split(x, sizes, axis)


@operator("Slice")
def slice_(
    x: Tensor,
    starts: IntList,
    ends: IntList,
    axes: IntList | None = None,
    steps: IntList | None = None,
) -> Tensor:
    firsts = extents(starts)
    index = [slice(None)] * x.ndim
    for axis, start, end, step in for_each_axis(
        numbers(axes) or range(len(firsts)),
        x.ndim,
        starts=firsts,
        ends=extents(ends),
        steps=numbers(steps) or [1] * len(firsts),
    ):
        # Unlike Python, ONNX takes the first element if a backward slice starts before it.
        index[axis] = slice(maximum(start, -x.extents[axis]) if step < 0 else start, end, step)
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
        numbers(axes) or range(x.ndim), x.ndim, pads=before_and_after(extents(pads))
    ):
        sides[axis] = pair
    # Negative padding crops: before mirroring, but after filling, since it may reach into the fill.
    added = [(maximum(before, 0), maximum(after, 0)) for before, after in sides]

    def cropped(y: Tensor) -> Tensor:
        cuts = [(a - b, c - d) for (a, c), (b, d) in zip(added, sides, strict=True)]
        return y[*(slice(a, max(n - b, 0)) for (a, b), n in zip(cuts, y.extents, strict=True))]

    if mode != "constant":
        has_empty_batch = any(
            not n and not any(pair) for n, pair in zip(x.extents, added, strict=True)
        )
        return nn.pad(cropped(x), added, mode="constant" if has_empty_batch else mode)
    if isinstance(value, Tensor) and value.numel:
        return cropped(padded_with(x, added, value))
    return cropped(nn.pad(x, added, value=(numbers(value) or [0])[0]))


@operator("Gather")
def gather_(x: Tensor, indices: Integers, *, axis: int = 0) -> Tensor:
    axis = normalize_axis(axis, x.ndim)
    if not indices.needs_data and indices.ndim == 0:
        index = max(-x.extents[axis], min(*extents(indices), x.extents[axis] - 1))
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
