"""What TFLite's quantized operators have in common."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.tflite.elements import narrow_bits
from clarinet.frontends.tflite.tensors import Blocks, Declared
from clarinet.ir.tensor import Tensor, annotate, as_tensor, dequantized, raw
from clarinet.ir.types import FLOAT32, INT8, INT32, UINT8, Array, Quantization, normalize_axis
from clarinet.nn.elementwise import round_half_away
from clarinet.nn.integer.functions import every_value, look_up
from clarinet.nn.integer.rescaling import Multiplier, round_away
from clarinet.nn.weights import dequantized_blocks

NONE, RELU, RELU_N1_TO_1, RELU6, TANH, SIGN_BIT, SIGMOID = range(7)
BOUNDS: dict[int, tuple[float | None, float | None]] = {
    NONE: (None, None),
    RELU: (0, None),
    RELU_N1_TO_1: (-1, 1),
    RELU6: (0, 6),
}


def scales(x: Tensor) -> Array:
    """One for the tensor or one for each channel, as float64."""
    if x.quantization is None:
        raise ModelError(f"its input {x} needs a scale and a zero point, but has none")
    return np.array(x.quantization.scale)


def scale(x: Tensor) -> float:
    return float(scales(x)[0])


def zero_point(x: Tensor) -> int:
    return x.quantization.zero_point[0] if x.quantization else 0


def levels(x: Tensor) -> Tensor:
    """The steps from real zero, in int32."""
    return x.astype(INT32) - zero_point(x) if zero_point(x) else x.astype(INT32)


def as_signed(weights: Tensor) -> Tensor:
    """Old converters declared dynamic-range weights unsigned, but stored them signed."""
    if (
        weights.dtype != UINT8
        or weights.quantization is None
        or any(weights.quantization.zero_point)
    ):
        return weights
    return annotate(weights.astype(INT8), weights.quantization)


def activate(x: Tensor, activation: int) -> Tensor:
    """A fused activation, on real numbers."""
    if activation in BOUNDS:
        return nn.clip(x, *BOUNDS[activation])
    if activation not in (TANH, SIGMOID):
        raise UnsupportedError(f"fused activation number {activation} is not supported")
    return nn.tanh(x) if activation == TANH else nn.sigmoid(x)


def limit(x: Tensor, out: Declared, bounds: tuple[float | None, float | None]) -> Tensor:
    """Stored integers, clipped to real `bounds` and to the output's type, which they then take."""
    if out.dtype.kind not in "iu":
        raise UnsupportedError(f"it cannot make {out.dtype} from these inputs")
    limits = np.iinfo(out.dtype)

    def stored(bound: float | None, default: int) -> int:
        if bound is None:
            return default
        steps = round_away(np.nan_to_num(np.float32(bound) / np.float32(out.scale)))
        return min(max(int(steps) + out.zero_point, limits.min), limits.max)

    low, high = map(stored, bounds, (limits.min, limits.max))
    return nn.clip(x, low, high).astype(out.dtype)


def bounds_of(activation: int) -> tuple[float | None, float | None]:
    if activation not in BOUNDS:
        raise UnsupportedError("a quantized operator can only have a ReLU fused into it")
    return BOUNDS[activation]


def finish(steps: Tensor, out: Declared, activation: int = NONE) -> Tensor:
    """From steps of the output's scale to its stored integers."""
    return limit(steps + out.zero_point if out.zero_point else steps, out, bounds_of(activation))


def rescaled(x: Tensor, factor: float | np.float32) -> Tensor:
    return Multiplier.of(factor).rounding_twice(x)


def quantize(x: Tensor, out: Declared) -> Tensor:
    # Asking for a scale that is missing raises the error that names the tensor.
    quantization = out.quantization or Quantization(out.scale, out.zero_point)
    return raw(nn.quantize(x, quantization, out.dtype, rounding="half_away"))


def real(x: Tensor, declared: Declared) -> Tensor:
    """What `x` stands for under any quantization, in float32. Without one, it is `x`."""
    if declared.blocks is not None:
        return dequantize_blocks(x, declared.blocks, narrow_bits(declared.type_name))
    if (quantization := declared.quantization) is None:
        return x
    axis, count = quantization.axis, len(quantization.scale)
    if axis is not None and x.extents[normalize_axis(axis, x.ndim)] != count:
        raise ModelError(f"{count} scales do not go with axis {axis} of shape {x.extents}")
    if x.dtype.kind in "iu" and x.dtype.itemsize <= 2:  # Wider ones may not fit its int32.
        return dequantized(annotate(x, quantization))
    step, zero = (x.astype(FLOAT32) for x in quantization.parameters(x.ndim))
    return (x.astype(FLOAT32) - zero if zero.any() else x.astype(FLOAT32)) * step


def dequantize_blocks(x: Tensor, blocks: Blocks, bits: int | None = None) -> Tensor:
    grid = blocks.scales.extents
    if x.ndim != len(grid):
        raise ModelError(f"a grid of {grid} blocks does not go with the shape {x.extents}")
    pairs = [
        (count, extent // max(count, 1)) for extent, count in zip(x.extents, grid, strict=True)
    ]
    if x.ndim == 2 and x.is_constant and x.dtype in (INT8, UINT8) and 1 in (n for _, n in pairs):
        axis = int(pairs[0][1] == 1)
        zeros = as_tensor(0) if blocks.zero_points is None else blocks.zero_points
        return dequantized_blocks(raw(x), blocks.scales, zeros, axis, pairs[axis][1], bits)
    steps, spread = x.reshape(*pairs).astype(FLOAT32), [(count, 1) for count in grid]
    if blocks.zero_points is not None:
        steps = steps - blocks.zero_points.reshape(*spread).astype(FLOAT32)
    return (steps * blocks.scales.reshape(*spread).astype(FLOAT32)).reshape(x.extents)


def as_real(declared: Declared) -> Declared:
    """The declaration that goes with `real`."""
    if not declared.is_quantized:
        return declared
    return replace(declared, type_name="FLOAT32", quantization=None, blocks=None)


def from_real(x: Tensor, out: Declared) -> Tensor:
    """Real numbers as `out` stores them."""
    if out.blocks is not None:
        raise UnsupportedError("an operator's result cannot be quantized in blocks")
    if out.quantization:
        return quantize(x, out)
    return x.astype(out.dtype) if x.dtype.kind == out.dtype.kind == "f" else x


def tabulated(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """A function of each element, folded into a lookup table while tracing."""
    table = function(annotate(every_value(x.dtype), x.quantization))
    return look_up(table, raw(x), x.dtype)


def elementwise_real(function: Callable[[Tensor], Tensor], x: Tensor, out: Declared) -> Tensor:
    """A function of real numbers, on floats as it is and on quantized tensors as a table."""
    if x.quantization is None:
        return function(x)

    def entry(value: Tensor) -> Tensor:
        steps = function(nn.dequantize(value)) * (1 / np.float32(out.scale))
        return (round_half_away(steps) + out.zero_point).astype(out.dtype)

    return tabulated(entry, x)


def through_floats(function: Callable[..., Tensor], out: Declared, *inputs: Tensor) -> Tensor:
    """For the few operators with no integer form here; docs/tflite.md lists them."""
    result = function(*map(dequantized, inputs))
    return from_real(result, out) if result.dtype.kind == "f" else result
