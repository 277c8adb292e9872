"""The StableHLO operators that LiteRT runs, and the two builtins that model parts of them."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import tflite

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.positions import coordinates, padded_with
from clarinet.frontends.tflite.operands import Integers, Scalar
from clarinet.frontends.tflite.reader import Subgraph
from clarinet.frontends.tflite.registry import Call, check_count, operator
from clarinet.frontends.tracing import numbers
from clarinet.ir.primitives import ReduceKind
from clarinet.ir.tensor import Tensor, as_tensor, elementwise, iota, raw
from clarinet.ir.types import BOOL, INT32, Shape, ceil_div, normalize_axis, with_extent
from clarinet.nn.arguments import as_axes, per_axis
from clarinet.nn.movement import gather
from clarinet.nn.reductions import reduce
from clarinet.nn.scattering import Reduction
from clarinet.symbolic import maximum

_BODIES: dict[str, Reduction] = {
    "ADD": "add",
    "LOGICAL_AND": "minimum",
    "LOGICAL_OR": "maximum",
    "MAXIMUM": "maximum",
    "MINIMUM": "minimum",
    "MUL": "multiply",
    "STABLEHLO_ADD": "add",
    "STABLEHLO_MAXIMUM": "maximum",
    "STABLEHLO_MINIMUM": "minimum",
    "STABLEHLO_MULTIPLY": "multiply",
}
_WINDOW_FUNCTIONS: dict[int, Reduction] = {
    tflite.ReduceWindowFunction.ADD: "add",
    tflite.ReduceWindowFunction.MUL: "multiply",
    tflite.ReduceWindowFunction.MINIMUM: "minimum",
    tflite.ReduceWindowFunction.MAXIMUM: "maximum",
    tflite.ReduceWindowFunction.ALL: "minimum",
    tflite.ReduceWindowFunction.ANY: "maximum",
}
_REDUCE_KINDS: dict[Reduction, ReduceKind] = {
    "add": "sum",
    "multiply": "prod",
    "minimum": "min",
    "maximum": "max",
}
_ON_BOOLEANS = {"add": "or", "maximum": "or", "multiply": "and", "minimum": "and"}


def _binary(operation: str, a: Tensor, b: Tensor) -> Tensor:
    """As in LiteRT, these work on the stored numbers."""
    name = _ON_BOOLEANS.get(operation, operation) if a.dtype == BOOL else operation
    return elementwise(name, raw(a), raw(b))


operator("STABLEHLO_ADD")(partial(_binary, "add"))
operator("STABLEHLO_AND")(partial(_binary, "and"))
operator("STABLEHLO_MAXIMUM")(partial(_binary, "maximum"))
operator("STABLEHLO_MINIMUM")(partial(_binary, "minimum"))
operator("STABLEHLO_MULTIPLY")(partial(_binary, "multiply"))


@operator("STABLEHLO_SHIFT_LEFT", only_moves=True)
def shift_left(x: Integers, shift: Integers) -> Tensor:
    width = 8 * x.dtype.itemsize
    return nn.where((shift >= 0) & (shift < width), x << (shift & width - 1), 0)


def _reduction_in(body: Subgraph) -> Reduction:
    """A body is one operator on its two inputs, or else gives the second as it is."""
    if len(body.inputs) == 2 and not body.instructions and body.outputs == body.inputs[1:]:
        return "replace"
    if len(body.instructions) == 1 and len(body.inputs) == 2:
        (step,) = body.instructions
        joins_inputs = sorted(step.inputs) == sorted(body.inputs) and step.outputs == body.outputs
        is_boolean = body.tensors[body.inputs[0]].dtype == BOOL
        name = "LOGICAL_AND" if step.name == "STABLEHLO_AND" and is_boolean else step.name
        if name in _BODIES and joins_inputs and not step.options.get("fused_activation_function"):
            return _BODIES[name]
    raise UnsupportedError("its body has to be one sum, product, minimum, maximum, AND or OR")


def _dilated(x: Tensor, dilations: Sequence[int], fill: Tensor) -> Tensor:
    """`x` with its elements so far apart along each axis, and `fill` between them."""
    for axis, step in enumerate(per_axis("dilation", dilations, x.ndim)):
        if step > 1 and (extent := x.extents[axis]):
            gaps = [(0, step - 1 if i == axis + 1 else 0) for i in range(x.ndim + 1)]
            padded = padded_with(nn.expand_dims(x, axis + 1), gaps, fill)
            joined = padded.reshape(with_extent(x.extents, axis, extent * step))
            x = joined[*[slice(None)] * axis, : 1 - step]
    return x


def _pad_or_crop(x: Tensor, low: Sequence[int], high: Sequence[int], fill: Tensor) -> Tensor:
    """Negative padding removes elements."""
    check_count("amounts of padding", [*low, *high], 2 * x.ndim)
    check_count("amounts of padding at the start", low, x.ndim)
    sides = list(zip(low, high, strict=True))
    x = padded_with(x, [(max(a, 0), max(b, 0)) for a, b in sides], fill)
    return x[*(slice(max(-a, 0), b if b < 0 else None) for a, b in sides)]


@operator("DILATE", only_moves=True)
def dilate(x: Tensor, dilations: Integers, fill: Scalar) -> Tensor:
    return _dilated(x, numbers(dilations), fill)


@operator("STABLEHLO_PAD", only_moves=True)
def pad(
    x: Tensor,
    fill: Scalar,
    *,
    edge_padding_low: list[int],
    edge_padding_high: list[int],
    interior_padding: list[int],
) -> Tensor:
    spread = _dilated(x, [n + 1 for n in interior_padding], fill)
    return _pad_or_crop(spread, edge_padding_low, edge_padding_high, fill)


def _reduce_windows(
    reduction: Reduction,
    x: Tensor,
    initial: Tensor,
    sizes: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
) -> Tensor:
    """One axis at a time, which takes fewer operations than whole windows do."""
    if reduction not in _REDUCE_KINDS:
        raise UnsupportedError("its body has to combine both of its inputs")
    dtype, kind = x.dtype, _REDUCE_KINDS[reduction]
    windows = zip(
        per_axis("the window's size", sizes, x.ndim),
        per_axis("stride", strides, x.ndim),
        per_axis("dilation", dilations, x.ndim),
        strict=True,
    )
    for axis, (size, stride, gap) in enumerate(windows):
        starts = maximum(x.extents[axis] - (size - 1) * gap, 0)
        if size == 1 or not starts:
            x = x[*[slice(None)] * axis, :starts:stride]
        else:
            taps = iota(ceil_div(starts, stride))[:, None] * stride + iota(size) * gap
            x = reduce(kind, nn.take(x, taps, axis), axis + 1, False).astype(dtype)
    return _binary(reduction, x, initial.reshape())


@operator("REDUCE_WINDOW", only_moves=True)
def reduce_window(
    x: Tensor,
    initial: Scalar,
    sizes: Integers,
    strides: Integers,
    dilations: Integers,
    *,
    reduce_function: int,
) -> Tensor:
    if reduce_function not in _WINDOW_FUNCTIONS:
        raise ModelError(f"there is no reduction with the number {reduce_function}")
    window = map(numbers, (sizes, strides, dilations))
    return _reduce_windows(_WINDOW_FUNCTIONS[reduce_function], x, initial, *window)


@operator("STABLEHLO_REDUCE_WINDOW", only_moves=True)
def reduce_padded_window(
    x: Tensor,
    initial: Scalar,
    *,
    call: Call,
    window_dimensions: list[int],
    window_strides: list[int],
    base_dilations: list[int],
    window_dilations: list[int],
    padding: list[int],
) -> Tensor:
    ones, padding = [1] * x.ndim, padding or [0] * 2 * x.ndim
    spread = _dilated(x, base_dilations or ones, initial)
    padded = _pad_or_crop(spread, padding[::2], padding[1::2], initial)
    window = window_dimensions, window_strides or ones, window_dilations or ones
    return _reduce_windows(_reduction_in(*call.subgraphs), padded, initial, *window)


def _starts(
    x: Tensor, indices: Tensor, vector_axis: int, axes: Sequence[int]
) -> tuple[dict[int, Tensor], Shape]:
    """Where along `axes` each slice of `x` starts, and the shape in which the slices are listed.

    The starts are shaped to broadcast against (slices, *a slice's shape).
    """
    vectors = indices[..., None] if vector_axis == indices.ndim else indices
    vectors = nn.moveaxis(vectors, normalize_axis(vector_axis, vectors.ndim), -1)
    *listed, depth = vectors.extents
    check_count("axes to index", axes, depth)
    wide = vectors if vectors.dtype.itemsize >= 4 else vectors.astype(INT32)
    columns = wide.reshape(math.prod(listed), *[1] * x.ndim, depth)
    return {axis: columns[..., i] for i, axis in enumerate(as_axes(axes, x.ndim))}, tuple(listed)


def _window_last(window_axes: Sequence[int], rank: int) -> Shape:
    """The order of axes that puts those within a slice after those that list the slices."""
    last = as_axes(window_axes, rank)
    return (*(axis for axis in range(rank) if axis not in last), *last)


@operator("STABLEHLO_GATHER", only_moves=True)
def gather_slices(
    x: Tensor,
    indices: Integers,
    *,
    offset_dims: list[int],
    collapsed_slice_dims: list[int],
    start_index_map: list[int],
    index_vector_dim: int,
    slice_sizes: list[int],
) -> Tensor:
    sizes = per_axis("slice_sizes", slice_sizes, x.ndim, least=0)
    if any(size > extent for size, extent in zip(sizes, x.extents, strict=True)):
        raise ModelError(f"slices of {sizes} do not fit into {x}")
    starts, listed = _starts(x, indices, index_vector_dim, start_index_map)
    shape = (math.prod(listed), *sizes)
    places = {0: as_tensor(0, INT32)} | {
        axis + 1: nn.clip(start, 0, x.extents[axis] - sizes[axis]).astype(INT32)
        + coordinates(shape, axis + 1)
        for axis, start in starts.items()
    }
    collapsed = as_axes(collapsed_slice_dims, x.ndim)
    kept = [size for axis, size in enumerate(sizes) if axis not in collapsed]
    check_count("offset_dims", offset_dims, len(kept))
    slices = gather(x[None], places, shape).reshape(*listed, *kept)
    return slices.transpose(np.argsort(_window_last(offset_dims, slices.ndim)).tolist())


@operator("STABLEHLO_SCATTER", only_moves=True)
def scatter_slices(
    x: Tensor,
    indices: Integers,
    updates: Tensor,
    *,
    call: Call,
    update_window_dims: list[int],
    inserted_window_dims: list[int],
    scatter_dims_to_operand_dims: list[int],
    index_vector_dim: int,
) -> Tensor:
    """Each element that lands outside is dropped."""
    starts, listed = _starts(x, indices, index_vector_dim, scatter_dims_to_operand_dims)
    updates = updates.transpose(_window_last(update_window_dims, updates.ndim))
    window_axes = [*update_window_dims, *inserted_window_dims]
    if (
        updates.extents[: updates.ndim - len(update_window_dims)] != listed
        or len(window_axes) != x.ndim
    ):
        raise ModelError(f"updates of {updates.extents} do not go with {indices} and {x}")
    slices = updates.reshape(math.prod(listed), *updates.extents[len(listed) :])
    slices = nn.expand_dims(slices, [axis + 1 for axis in as_axes(inserted_window_dims, x.ndim)])

    place, is_inside = as_tensor(0, INT32), as_tensor(True)
    for axis, extent in enumerate(x.extents):
        position = coordinates(slices.extents, axis + 1)
        if (start := starts.get(axis)) is not None:
            lowest = -slices.extents[axis + 1] if start.dtype.kind == "i" else 0
            position = position + nn.clip(start, lowest, extent).astype(INT32)
        place = place * extent + position
        is_inside = is_inside & (position >= 0) & (position < extent)
    places = nn.broadcast_to(nn.where(is_inside, place, x.numel), slices.extents)
    reduction = _reduction_in(*call.subgraphs)
    flat = nn.scatter_nd(x.reshape(x.numel), places[..., None], slices, reduction=reduction)
    return flat.reshape(x.extents)
