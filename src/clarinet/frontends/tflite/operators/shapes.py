"""Operators that rearrange elements in a way that is known while tracing."""

from collections.abc import Sequence

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.positions import padded_with, stepped_range
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.operands import (
    AnyValue,
    Complex,
    Integer,
    IntegerMatrix,
    Integers,
    Scalar,
    Stored,
    StoredValue,
    Value,
)
from clarinet.frontends.tflite.registry import check_count, operator
from clarinet.frontends.tflite.tensors import Declared
from clarinet.frontends.tracing import extents, numbers
from clarinet.ir.shapes import broadcast_shapes
from clarinet.ir.tensor import Tensor, as_tensor, dequantized, raw
from clarinet.ir.types import INT32, normalize_axis
from clarinet.nn.elementwise import round_half_away
from clarinet.symbolic import Extent


def _pairs(paddings: Tensor) -> list[list[Extent]]:
    items, length = extents(paddings), paddings.shape[1]
    return [items[i * length : (i + 1) * length] for i in range(len(paddings))]


def _stored_zero(out: Declared) -> int:
    return out.zero_point if out.quantization else 0


@operator("DENSIFY", only_moves=True)
def densify(x: Stored) -> Stored:
    return x  # Sparse constants are made dense as they are read.


@operator("SHAPE")
def shape(x: StoredValue, *, out: Declared) -> Tensor:
    return as_tensor((x.real if isinstance(x, Complex) else x).extents, out.dtype)


@operator("RANK")
def rank(x: Stored) -> Tensor:
    return as_tensor(x.ndim, INT32)


@operator("RANGE")
def range_(start: Scalar, limit: Scalar, delta: Scalar) -> Tensor:
    start, limit, delta = map(dequantized, (start, limit, delta))
    if numbers(delta) == [0]:
        raise ModelError("its step is zero")
    return stepped_range(start, limit, delta)


@operator("BROADCAST_ARGS")
def broadcast_args(a: Integers, b: Integers) -> Tensor:
    return as_tensor(broadcast_shapes(tuple(extents(a)), tuple(extents(b))), a.dtype)


@operator("FILL", only_moves=True, shares_scale=True)
def fill(shape: Integers, value: Scalar) -> Tensor:
    return nn.broadcast_to(value.reshape(), extents(shape))


@operator("ZEROS_LIKE", only_moves=True)
def zeros_like(x: Tensor, *, out: Declared) -> Tensor:
    return nn.broadcast_to(as_tensor(_stored_zero(out), x.dtype), x.extents)


@operator("BROADCAST_TO", only_moves=True)
def broadcast_to(x: Tensor, shape: Integers) -> Tensor:
    return nn.broadcast_to(x, extents(shape))


@operator("RESHAPE", only_moves=True)
def reshape(x: Tensor, shape: Tensor | None = None, *, new_shape: Sequence[int] = ()) -> Tensor:
    if shape is not None and shape.ndim == 1 and shape.dtype.kind in "iu":
        return x.reshape(extents(shape))
    return x.reshape(() if not new_shape or new_shape == [0] else new_shape)  # [0] meant a scalar.


@operator("SQUEEZE", only_moves=True)
def squeeze(x: Tensor, *, squeeze_dims: Sequence[int] = ()) -> Tensor:
    return nn.squeeze(x, squeeze_dims or None)


@operator("EXPAND_DIMS", only_moves=True, shares_scale=True)
def expand_dims(x: Tensor, axis: Integer) -> Tensor:
    return nn.expand_dims(x, numbers(axis))


@operator("TRANSPOSE", only_moves=True)
def transpose(x: Tensor, order: Integers) -> Tensor:
    return x.transpose(numbers(order))


@operator("TILE", only_moves=True)
def tile(x: Tensor, multiples: Integers) -> Tensor:
    return nn.tile(x, extents(multiples))


@operator("REVERSE_V2", only_moves=True)
def reverse(x: Tensor, axes: Integers) -> Tensor:
    return nn.flip(x, sorted({normalize_axis(axis, x.ndim) for axis in numbers(axes)}))


@operator("SLICE", only_moves=True)
def slice_(x: Tensor, begin: Integers, size: Integers) -> Tensor:
    check_count("sizes", sizes := extents(size), begin.numel)
    pairs = zip(extents(begin), sizes, strict=True)
    return x[*(slice(start, None if count == -1 else start + count) for start, count in pairs)]


@operator("STRIDED_SLICE", only_moves=True)
def strided_slice(
    x: Tensor,
    begin: Integers,
    end: Integers,
    strides: Integers,
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    offset: bool = False,
) -> Tensor:
    starts, stops = extents(begin), extents(end)
    check_count("ends", stops, len(starts))
    if offset:  # The ends are lengths, and one that comes up to zero from below means the very end.
        for i, (start, length) in enumerate(zip(starts, stops, strict=True)):
            stops[i] = start + length
            end_mask |= (start < 0 and stops[i] == 0) << i
    return nn.strided_slice(
        x,
        starts,
        stops,
        numbers(strides),
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )


@operator("CONCATENATION")
def concatenation(
    *tensors: AnyValue, out: Declared, axis: int = 0, fused_activation_function: int = q.NONE
) -> Value:
    if any(isinstance(x, Complex) != (out.dtype.kind == "c") for x in tensors):
        raise ModelError("either all of its tensors are complex, or none")
    if out.dtype.kind == "c":
        return Complex._make(nn.concatenate(parts, axis) for parts in zip(*tensors, strict=True))

    def on_the_outputs_scale(x: Value) -> Tensor:
        assert isinstance(x, Tensor)
        if x.quantization is None or x.quantization == out.quantization:
            return raw(x)
        ratio = np.float32(q.scale(x)) * np.reciprocal(np.float32(out.scale))
        shift = np.float32(-q.zero_point(x)) * ratio
        return q.tabulated(
            lambda value: (round_half_away(raw(value) * ratio + shift) + out.zero_point).astype(
                out.dtype
            ),
            x,
        )

    joined = nn.concatenate([on_the_outputs_scale(x) for x in tensors], axis)
    return joined if out.quantization else q.activate(joined, fused_activation_function)


@operator("PACK", only_moves=True, shares_scale=True)
def pack(*tensors: Tensor, axis: int = 0) -> Tensor:
    return nn.stack(tensors, axis)


@operator("UNPACK", only_moves=True, shares_scale=True)
def unpack(x: Tensor, *, axis: int = 0) -> list[Tensor]:
    return list(nn.moveaxis(x, axis, 0))


@operator("SPLIT", only_moves=True)
def split(axis: Integer, x: Tensor, *, num_splits: int) -> list[Tensor]:
    return nn.split(x, num_splits, *numbers(axis))


@operator("SPLIT_V", only_moves=True)
def split_v(x: Tensor, sizes: Integers, axis: Integer) -> list[Tensor]:
    (along,), parts = numbers(axis), extents(sizes)
    rest = x.extents[normalize_axis(along, x.ndim)] - sum(n for n in parts if n >= 0)
    return nn.split(x, [rest if n < 0 else n for n in parts], along)


@operator("PAD")
@operator("PADV2", shares_scale=True)
def pad(
    x: Tensor, paddings: IntegerMatrix, value: Tensor | None = None, *, out: Declared
) -> Tensor:
    if value is None or not value.numel:
        return nn.pad(raw(x), _pairs(paddings), value=_stored_zero(out))
    if value.numel > 1:
        raise ModelError(f"it pads with one value, not {value.numel}")
    return padded_with(raw(x), _pairs(paddings), raw(value))


@operator("MIRROR_PAD", only_moves=True, shares_scale=True)
def mirror_pad(x: Tensor, paddings: IntegerMatrix, *, mode: int = 0) -> Tensor:
    return nn.pad(x, _pairs(paddings), mode="symmetric" if mode else "reflect")


@operator("DEPTH_TO_SPACE", only_moves=True)
def depth_to_space(x: Tensor, *, block_size: int) -> Tensor:
    return nn.depth_to_space(x, block_size, layout="channels_last")


@operator("SPACE_TO_DEPTH", only_moves=True)
def space_to_depth(x: Tensor, *, block_size: int) -> Tensor:
    return nn.space_to_depth(x, block_size, layout="channels_last")


@operator("SPACE_TO_BATCH_ND", shares_scale=True)
def space_to_batch(x: Tensor, block: Integers, paddings: IntegerMatrix) -> Tensor:
    return nn.space_to_batch(x, numbers(block), padding=_pairs(paddings), layout="channels_last")


@operator("BATCH_TO_SPACE_ND", only_moves=True, shares_scale=True)
def batch_to_space(x: Tensor, block: Integers, crops: IntegerMatrix) -> Tensor:
    return nn.batch_to_space(x, numbers(block), crop=_pairs(crops), layout="channels_last")
