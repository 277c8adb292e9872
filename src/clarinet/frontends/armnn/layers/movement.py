"""Layers that only move elements, and those that make tensors from shapes."""

import itertools
from collections.abc import Sequence

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.armnn.registry import Named, layout_of, operator
from clarinet.frontends.armnn.tensors import Declared
from clarinet.frontends.tracing import extents
from clarinet.ir.primitives import PadMode
from clarinet.ir.shapes import invert_permutation, resolve_permutation
from clarinet.ir.tensor import Tensor, annotate, as_tensor, from_extents, raw, shared_quantization
from clarinet.ir.types import INT32, Shape, TensorType
from clarinet.nn.arguments import as_real
from clarinet.nn.scattering import Reduction

_PAD_MODES: dict[str, PadMode] = {
    "Constant": "constant",
    "Reflect": "reflect",
    "Symmetric": "symmetric",
}
_REDUCTIONS: dict[str, Reduction] = {
    "Add": "add",
    "Max": "maximum",
    "Min": "minimum",
    "Mul": "multiply",
    "Sub": "add",
    "Update": "replace",
}


@operator("Constant", copies=True)
def constant(*, tensor: Tensor) -> Tensor:
    return tensor


@operator("Reshape", copies=True)
def reshape(x: Tensor, *, target_shape: list[int]) -> Tensor:
    return x.reshape(target_shape)


@operator("Transpose", copies=True)
def transpose(x: Tensor, *, dim_mappings: list[int]) -> Tensor:
    return nn.transpose(x, dim_mappings)


@operator("Permute", copies=True)
def permute(x: Tensor, *, dim_mappings: list[int]) -> Tensor:
    """The mapping says where each axis goes."""
    return nn.transpose(x, invert_permutation(resolve_permutation(dim_mappings, x.ndim)))


@operator("Slice", copies=True)
def slice_(x: Tensor, *, begin: list[int], size: list[int]) -> Tensor:
    if not len(begin) == len(size) == x.ndim or any(
        start + n > extent for start, n, extent in zip(begin, size, x.extents, strict=True)
    ):
        raise ModelError(f"a part of {size} at {begin} does not lie in the shape {x.extents}")
    return x[*(slice(start, start + n) for start, n in zip(begin, size, strict=True))]


@operator("StridedSlice", copies=True)
def strided_slice(
    x: Tensor, *, begin: list[int], end: list[int], stride: list[int], options: Named
) -> Tensor:
    masks = {name: value for name, value in options.items() if name.endswith("_mask")}
    return nn.strided_slice(x, begin, end, stride, **masks)


@operator("Splitter")
def splitter(x: Tensor, *, places: list[list[int]] | None, sizes: list[list[int]]) -> list[Tensor]:
    if places is None or len(places) != len(sizes):
        raise ModelError("each of its views needs an origin and a size")
    return [slice_(x, begin=begin, size=size) for begin, size in zip(places, sizes, strict=True)]


@operator("Concat", "Merger")
def concat(
    first: Tensor, *others: Tensor, origins: list[list[int]], concat_axis: int, out: Declared | None
) -> Tensor:
    """The origins place the inputs, so scripts often leave the axis unset."""
    parts = [out.hold(x) if out else x for x in (first, *others)]
    ranks = {*map(len, origins), *(x.ndim for x in parts)}
    if len(origins) != len(parts) or len(ranks) > 1:
        raise ModelError(f"each of its {len(parts)} inputs needs an origin, and {first.ndim} axes")
    if not any(map(any, origins)):  # Where shapes are left open, so are the origins.
        return nn.concatenate(parts, concat_axis)
    return _assembled(list(zip(origins, parts, strict=True)), 0)


def _assembled(placed: Sequence[tuple[list[int], Tensor]], axis: int) -> Tensor:
    """Parts whose origins are equal before `axis`."""
    if axis == placed[0][1].ndim:
        if len(placed) > 1:
            raise ModelError(f"two of its inputs have the origin {placed[0][0]}")
        return placed[0][1]
    slabs: list[Tensor] = []
    ordered = sorted(placed, key=lambda part: part[0][axis])
    for start, group in itertools.groupby(ordered, lambda part: part[0][axis]):
        if start != sum(x.extents[axis] for x in slabs):
            raise UnsupportedError(f"its inputs leave a gap or overlap along axis {axis}")
        slabs.append(_assembled(list(group), axis + 1))
    return nn.concatenate(slabs, axis)


@operator("Stack")
def stack(first: Tensor, *others: Tensor, axis: int) -> Tensor:
    return nn.stack([first, *others], axis)


@operator("Tile")
def tile(x: Tensor, *, multiples: list[int]) -> Tensor:
    return nn.tile(x, multiples)


@operator("Pad")
def pad(
    x: Tensor, *, pad_list: list[int], pad_value: float, padding_mode: str, out: Declared | None
) -> Tensor:
    """The value is a stored number of the output."""
    x = out.hold(x) if out else x
    value = nn.cast(pad_value, x.dtype, saturate=True).fold().item()
    padded = nn.pad(raw(x), _pairs(pad_list), mode=_PAD_MODES[padding_mode], value=value)
    return annotate(padded, shared_quantization(x))


@operator("SpaceToBatchNd")
def space_to_batch(
    x: Tensor, *, block_shape: list[int], pad_list: list[int], data_layout: str
) -> Tensor:
    layout = layout_of(data_layout)
    return nn.space_to_batch(x, block_shape, padding=_pairs(pad_list), layout=layout)


@operator("BatchToSpaceNd")
def batch_to_space(
    x: Tensor, *, block_shape: list[int], crops: list[int], data_layout: str
) -> Tensor:
    return nn.batch_to_space(x, block_shape, crop=_pairs(crops), layout=layout_of(data_layout))


def _pairs(sides: list[int]) -> list[list[int]]:
    return [sides[i : i + 2] for i in range(0, len(sides), 2)]


@operator("SpaceToDepth", rank=4)
def space_to_depth(x: Tensor, *, block_size: int, data_layout: str) -> Tensor:
    return nn.space_to_depth(x, block_size, layout=layout_of(data_layout))


@operator("DepthToSpace", rank=4, copies=True)
def depth_to_space(x: Tensor, *, block_size: int, data_layout: str) -> Tensor:
    return nn.depth_to_space(x, block_size, layout=layout_of(data_layout))


@operator("ChannelShuffle")
def channel_shuffle(x: Tensor, *, num_groups: int, axis: int) -> Tensor:
    return nn.channel_shuffle(x, num_groups, axis)


@operator("ReverseV2")
def reverse(x: Tensor, axes: Tensor) -> Tensor:
    if _integers(axes).is_constant:
        return nn.flip(x, extents(axes))
    y = raw(x)  # Choosing on the device keeps one trace for all axes.
    for axis in range(x.ndim):
        is_named = nn.max(nn.equal(axes, axis) | nn.equal(axes, axis - x.ndim))
        y = nn.where(is_named, nn.flip(y, axis), y)
    return annotate(y, shared_quantization(x))


@operator("Gather")
def gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return nn.take(x, _integers(indices), axis)


@operator("GatherNd")
def gather_nd(x: Tensor, indices: Tensor) -> Tensor:
    return nn.gather_nd(x, _integers(indices))


@operator("ScatterNd")
def scatter_nd(
    x: Tensor,
    indices: Tensor,
    updates: Tensor,
    *,
    function: str,
    input_enabled: bool,
    axis_enabled: bool,
    out: Declared | None,
) -> Tensor:
    """Without an input, `x` is the shape of one that holds zeros."""
    if axis_enabled:
        raise UnsupportedError("scattering along an axis is not supported")
    if not input_enabled:
        updates = as_real(updates)
        x = nn.broadcast_to(as_tensor(0, updates.dtype), _shape(x, out))
    updates = -updates if function == "Sub" else updates
    return nn.scatter_nd(x, _integers(indices), updates, reduction=_REDUCTIONS[function])


@operator("Fill")
def fill(shape: Tensor, *, value: float, out: Declared | None) -> Tensor:
    element = as_tensor(value)
    return nn.broadcast_to(out.hold(element) if out else element, _shape(shape, out))


def _shape(given: Tensor, out: Declared | None) -> Shape:
    """Arm NN goes by the declared one, which spares a run from reading the other."""
    return (out and out.static_shape) or tuple(extents(_integers(given)))


def _integers(x: Tensor) -> Tensor:
    if x.dtype.kind not in "iu":
        raise ModelError(f"its indices, axes or shape have to be integers, not {x.dtype}")
    return raw(x)


@operator("Rank")
def rank(x: Tensor) -> Tensor:
    return as_tensor(x.ndim, INT32)


@operator("Shape")
def shape(x: Tensor) -> Tensor:
    return from_extents(x.extents, TensorType((x.ndim,), INT32))
