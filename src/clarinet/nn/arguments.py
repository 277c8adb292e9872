"""The options that several layers share, and how they are read."""

import operator
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir import limits
from clarinet.ir.primitives import Padding, Window
from clarinet.ir.shapes import resolve_permutation
from clarinet.ir.tensor import (
    Tensor,
    TensorLike,
    annotate,
    as_tensor,
    common_type,
    dequantized,
    raw,
)
from clarinet.ir.types import Array, Quantization, Shape, as_extent, ceil_div, normalize_axis
from clarinet.symbolic import Extent, Symbolic, maximum

Layout: TypeAlias = Literal["channels_first", "channels_last"]
Ints: TypeAlias = int | Sequence[int]
PaddingLike: TypeAlias = int | Sequence[int | Sequence[int]]
NamedPadding: TypeAlias = Literal["valid", "same", "same_lower"]


def check_choice(name: str, value: object, choices: Any) -> None:
    """`choices` is a `Literal` type."""
    if value not in get_args(choices):
        listed = ", ".join(map(repr, get_args(choices)))
        raise ModelError(f"{name} must be one of {listed}, not {value!r}")


def as_float(x: TensorLike) -> Tensor:
    return as_tensor(x, common_type([x], floating=True))


def as_real(x: TensorLike) -> Tensor:
    """A tensor of the numbers that `x` stands for; plain integers stay integers."""
    return dequantized(as_tensor(x))


def as_ints(values: Ints) -> Shape:
    try:
        return tuple(map(operator.index, np.ravel(values)))
    except TypeError:
        raise ModelError(f"expected whole numbers, not {values}") from None


def is_single(values: object) -> bool:
    """Whether it is one number, and no list. `np.ndim` would pin an extent."""
    if isinstance(values, Symbolic | list | tuple):
        return isinstance(values, Symbolic)
    return not np.ndim(values)  # type: ignore[arg-type]


def as_extents(values: Ints) -> Shape:
    """As `as_ints`, but symbolic ones stay so."""
    items = values if isinstance(values, list | tuple) else [values]
    if not any(isinstance(n, Symbolic) for n in items):
        return as_ints(values)
    try:
        return tuple(map(as_extent, items))
    except TypeError:
        raise ModelError(f"expected whole numbers, not {values}") from None


def as_axes(axis: Ints | None, rank: int) -> Shape:
    """Distinct axes counted from the front; None stands for all."""
    axes = tuple(normalize_axis(i, rank) for i in as_ints(range(rank) if axis is None else axis))
    if len(set(axes)) < len(axes):
        raise ModelError(f"an axis is repeated in {axis}")
    return axes


def per_axis(name: str, values: Ints, rank: int, least: int = 1) -> Shape:
    """One number for each of `rank` axes, from one for all or one for each."""
    return as_ints(extents_per_axis(name, values, rank, least))


def extents_per_axis(name: str, values: Ints, rank: int, least: int = 1) -> Shape:
    """The same for numbers that may be symbolic."""
    numbers = as_extents(values) * (rank if is_single(values) else 1)
    if len(numbers) != rank or any(n < least for n in numbers):
        raise ModelError(f"{name} needs {rank} numbers of at least {least}, not {values}")
    return numbers


def as_padding(padding: PaddingLike, rank: int) -> Padding:
    """(before, after) for each axis, from a number, or a number or a pair for each axis."""
    items = [padding] * rank if isinstance(padding, int | np.integer | Symbolic) else list(padding)
    if len(items) != rank:
        raise ModelError(f"padding needs a number or a pair for each of {rank} axes, not {padding}")
    sides = [extents_per_axis("padding", item, 2, least=0) for item in items]
    return tuple((before, after) for before, after in sides)


def split_padding(total: Extent, *, more_before: bool) -> tuple[Extent, Extent]:
    before = ceil_div(total, 2) if more_before else total // 2
    return before, total - before


def as_window(
    spatial: Shape, size: Ints, stride: Ints, dilation: Ints, padding: PaddingLike | NamedPadding
) -> Window:
    rank = len(spatial)
    if rank < 1:
        raise ModelError("a window needs an input with batch, channel and spatial axes")
    steps = (
        per_axis("the window's size", size, rank),
        per_axis("stride", stride, rank),
        per_axis("dilation", dilation, rank),
    )
    if not isinstance(padding, str):
        return Window(*steps, as_padding(padding, rank))
    check_choice("padding", padding, NamedPadding)
    valid = Window(*steps, as_padding(0, rank))
    if padding == "valid":
        return valid
    totals = [
        maximum((ceil_div(n, step) - 1) * step + span - n, 0)
        for n, step, span in zip(spatial, valid.stride, valid.span, strict=True)
    ]
    lower = padding == "same_lower"
    return Window(*steps, tuple(split_padding(total, more_before=lower) for total in totals))


def window_keywords(window: Window) -> dict[str, Any]:
    """The inverse of `as_window`: the keywords that give a layer this window, but for its size."""
    return {"stride": window.stride, "padding": window.padding, "dilation": window.dilation}


def tap_positions(window: Window, spatial: Shape) -> list[Array]:
    """For each axis, where in the padded input each output's taps lie: (outputs, taps)."""
    outputs = window.output_extents(spatial)
    for count, size in zip(outputs, window.size, strict=True):
        limits.check_table(count, size)
    return [
        np.arange(count)[:, None] * step + np.arange(size) * gap
        for count, step, size, gap in zip(
            outputs, window.stride, window.size, window.dilation, strict=True
        )
    ]


def permuted(x: Tensor, order: Sequence[int]) -> Tensor:
    """A transpose that takes a scale for each channel along with its axis."""
    quantization = x.quantization
    if quantization is None or quantization.axis is None:
        return x.transpose(order)
    if quantization.block_size:
        return dequantized(x).transpose(order)
    axis = resolve_permutation(order, x.ndim).index(normalize_axis(quantization.axis, x.ndim))
    moved = Quantization(quantization.scale, quantization.zero_point, axis, quantization.bits)
    return annotate(raw(x).transpose(order), moved)


def to_channels_last(x: Tensor, layout: Layout) -> Tensor:
    """Primitives are channels-last; the layout pass cancels these transposes again."""
    check_choice("layout", layout, Layout)
    if x.ndim < 2:
        raise ModelError(f"expected batch and channel axes, but the shape is {x.extents}")
    return x if layout == "channels_last" else permuted(x, (0, *range(2, x.ndim), 1))


def from_channels_last(x: Tensor, layout: Layout) -> Tensor:
    return x if layout == "channels_last" else permuted(x, (0, -1, *range(1, x.ndim - 1)))
