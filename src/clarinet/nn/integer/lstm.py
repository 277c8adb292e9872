"""LSTM cells in integers: the int8 one with all its variants, and the older uint8 one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.tensor import Tensor, elementwise, raw
from clarinet.ir.types import INT8, INT16, INT32, INT64, UINT8, Array, Quantization
from clarinet.nn import reductions
from clarinet.nn.elementwise import where
from clarinet.nn.integer.functions import Q15, inverse_sqrt, sigmoid16, tanh16
from clarinet.nn.integer.products import centered, matmul_sums
from clarinet.nn.integer.rescaling import Multiplier, rounding_shift, saturate
from clarinet.nn.movement import concatenate, split
from clarinet.nn.recurrent import LSTMWeights, State, bounded, stacked

GATE_SCALE = 2**-12
"""Of a gate's sum as it enters the activation: three integer bits."""


@dataclass(frozen=True)
class Int8Cell:
    """int8 activations and symmetric weights; the gates and the cell have 16 bits.

    The multipliers are worked out in float32 where TFLite does so, because their last bit shows.
    """

    weights: LSTMWeights
    hidden: Quantization
    cell: Quantization
    inner: Quantization
    """Of the hidden value before its projection."""
    gate_scales: Mapping[str, float]
    """Of each gate's sum before its layer norm."""
    cell_clip: float
    projection_clip: float

    def input_products(self, x: Tensor) -> Tensor:
        bias = None if self.weights.norm else concatenate(list(self.weights.bias.values()))
        products = self._products(x, _quantization(x), self.weights.input, bias)
        return saturate(products, INT16).astype(INT16)

    def __call__(self, product: Tensor, state: State) -> State:
        hidden, cell = state[0], state[1].astype(INT32)
        recurrent = self._products(hidden, self.hidden, self.weights.recurrent)
        both = saturate(recurrent + product, INT16).astype(INT16)
        names = list(self.weights.input)
        sums = dict(zip(names, split(both, len(names), -1), strict=True))
        point = self._cell_point

        forget_gate = sigmoid16(self._gate("forget", sums, cell))
        if "input" in sums:
            input_gate = sigmoid16(self._gate("input", sums, cell))
        else:
            input_gate = Q15.one - forget_gate
        cell_gate = tanh16(self._gate("cell", sums, cell))
        added = rounding_shift(input_gate * cell_gate, 30 - point)
        cell = saturate(rounding_shift(forget_gate * cell, 15) + added, INT16)
        cell = bounded(cell, min(int(self.cell_clip * 2**point), 32767))

        gated = sigmoid16(self._gate("output", sums, cell)) * tanh16(cell, 15 - point)
        return self._output(gated).astype(INT8), cell.astype(INT16)

    @property
    def _cell_point(self) -> int:
        point = -round(math.log2(self.cell.scale[0]))
        if not 9 <= point <= 15:
            raise ModelError("the scale of its cell has to be a power of two from 2**-15 to 2**-9")
        return point

    def _gate_scale(self, name: str) -> np.float32:
        return np.float32(self.gate_scales[name] if self.weights.norm else GATE_SCALE)

    def _products(
        self,
        x: Tensor,
        quantization: Quantization,
        matrices: dict[str, Tensor],
        bias: Tensor | None = None,
    ) -> Tensor:
        """`x` times all gates' weights, each on its gate's scale."""
        step = np.float32(quantization.scale[0])
        factors: list[Array] = [
            np.full(len(w), np.float32(_scale(w)) * step / self._gate_scale(name))
            for name, w in matrices.items()
        ]
        sums = matmul_sums(x, quantization.zero_point[0], raw(stacked(matrices)).transpose(), bias)
        return _rescaled(sums, np.concatenate(factors))

    def _gate(self, name: str, sums: dict[str, Tensor], cell: Tensor) -> Tensor:
        x = sums[name]
        if (peephole := self.weights.peephole.get(name)) is not None:
            factor = np.float32(2.0**-self._cell_point * _scale(peephole)) / self._gate_scale(name)
            x = saturate(_rescaled(raw(peephole) * cell, factor) + x, INT16)
        if (norm := self.weights.norm.get(name)) is not None:
            x = _layer_norm(x.astype(INT32), norm, self.weights.bias[name])
        return x

    def _output(self, gated: Tensor) -> Tensor:
        projection = self.weights.projection
        inner_step, zero = self.inner.scale[0], self.inner.zero_point[0]
        hidden = saturate(_rescaled(gated, np.float32(2**-30 / inner_step)) + zero, INT8)
        if projection is None:
            return hidden
        matrix, step = raw(projection).transpose(), np.float32(self.hidden.scale[0])
        sums = matmul_sums(hidden.astype(INT8), zero, matrix, self.weights.projection_bias)
        factor = np.float32(_scale(projection)) * np.float32(inner_step) / step
        stored = saturate(_rescaled(sums, factor) + self.hidden.zero_point[0], INT8)
        return bounded(stored, min(int(np.float32(self.projection_clip) / step), 127))


def _layer_norm(x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    """With ten more bits for the mean, and a result with three integer bits."""
    count = x.extents[-1]
    mean = elementwise("divide", reductions.sum(x, -1, keepdims=True) * 1024, count)
    squares = reductions.sum(x.astype(INT64) ** 2, -1, keepdims=True) * (2**20 // count)
    variance = ((squares - mean.astype(INT64) ** 2) >> 20).astype(INT32)
    step = np.float32(min(_scale(weights), 2**17))  # So that the product fits in int32.
    variance = where(variance < 1, max(1, int(np.float32(10000) * step)), variance)
    standard = inverse_sqrt(variance).rounding_twice(x * 1024 - mean)
    scaled = rounding_shift(standard.astype(INT64) * raw(weights) + bias, 10).astype(INT32)
    return saturate(_rescaled(scaled, _scale(weights) / GATE_SCALE), INT16)


def uint8_sums(joined: Tensor, weights: Tensor, bias: Tensor, unit: float) -> Tensor:
    """All gates' sums, from the input and the output side by side; `unit` is the bias's scale."""
    matrix = centered(weights, _quantization(weights).zero_point[0]).transpose()
    sums = Multiplier.of(unit / GATE_SCALE).rounding_twice_up(
        matmul_sums(joined, 128, matrix, bias)
    )
    return saturate(sums, INT16).astype(INT16)


def uint8_update(
    input_gate: Tensor, forget_gate: Tensor, cell_gate: Tensor, output_gate: Tensor, cell: Tensor
) -> State:
    """The next output and cell, from the four gates' sums. The cell has four integer bits."""
    added = rounding_shift(Q15.multiply(sigmoid16(input_gate), tanh16(cell_gate)), 4)
    cell = saturate(added + Q15.multiply(sigmoid16(forget_gate), raw(cell)), INT16)
    gated = rounding_shift(Q15.multiply(sigmoid16(output_gate), tanh16(Q15.doubled(cell, 1))), 8)
    return (saturate(gated, INT8) + 128).astype(UINT8), cell.astype(INT16)


def _rescaled(x: Tensor, factor: Array | float | np.float32) -> Tensor:
    return Multiplier.of(factor).rounding_twice(x)


def _quantization(x: Tensor) -> Quantization:
    if x.quantization is None:
        raise ModelError(f"{x} needs a scale and a zero point, but has none")
    return x.quantization


def _scale(x: Tensor) -> float:
    return _quantization(x).scale[0]
