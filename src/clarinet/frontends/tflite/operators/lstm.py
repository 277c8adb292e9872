"""TFLite's LSTM cells: float, int8 with a 16-bit cell, and the older uint8 one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.operators.products import float_product
from clarinet.frontends.tflite.quantized import rescaled, scale, single, zero_point
from clarinet.frontends.tflite.registry import Call
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir.tensor import Tensor, annotate, elementwise, raw
from clarinet.ir.types import INT8, INT16, INT32, INT64, UINT8, Array, Quantization
from clarinet.nn.integer.functions import Q15, inverse_sqrt, sigmoid16, tanh16
from clarinet.nn.integer.products import centered, matmul_sums
from clarinet.nn.integer.rescaling import Multiplier, rounding_shift, saturate
from clarinet.nn.recurrent import Gate, LSTMCell, State, bounded, unroll

_GATES = ("input", "forget", "cell", "output")
_GATE_SCALE = 2**-12  # Of a gate's sum: three integer bits.


@dataclass(frozen=True)
class LSTMOptions:
    activation: int
    cell_clip: float
    projection_clip: float
    asymmetric: bool


@dataclass(frozen=True)
class LSTMWeights:
    """Each dict has the gates that exist, in order."""

    input: dict[str, Tensor]
    recurrent: dict[str, Tensor]
    peephole: dict[str, Tensor]
    bias: dict[str, Tensor]
    norm: dict[str, Tensor]
    projection: Tensor | None
    projection_bias: Tensor | None

    @classmethod
    def from_inputs(cls, tensors: Sequence[Tensor | None], norms: Sequence[Tensor | None]) -> Self:
        def by_gate(
            part: Sequence[Tensor | None], names: Sequence[str] = _GATES
        ) -> dict[str, Tensor]:
            pairs = zip(names, part, strict=False)
            return {
                name: x
                for name, x in pairs
                if x is not None and tensors[_GATES.index(name)] is not None
            }

        peepholes = by_gate(tensors[8:11], ("input", "forget", "output"))
        gates = by_gate(tensors[:4]), by_gate(tensors[4:8]), peepholes, by_gate(tensors[11:15])
        return cls(*gates, by_gate(norms), tensors[15], tensors[16])


def _stacked(matrices: dict[str, Tensor]) -> Tensor:
    """All gates' weights as one matrix, with a scale for each row if they are quantized."""
    joined = nn.concatenate([raw(x) for x in matrices.values()])
    if joined.dtype.kind == "f":
        return joined
    return annotate(
        joined,
        Quantization(
            np.concatenate([np.resize(q.scales(x), len(x)) for x in matrices.values()]), axis=0
        ),
    )


def run_lstm(
    x: Tensor,
    weights: LSTMWeights,
    state: tuple[Tensor, Tensor],
    options: LSTMOptions,
    intermediates: Sequence[Declared],
    reverse: bool,
) -> tuple[Tensor, State]:
    """The outputs and the last state for a (time, batch, features) input."""
    start = tuple(raw(value).reshape(x.shape[1], -1) for value in state)
    if x.dtype.kind == "f":
        cell, products = (
            _float_cell(weights, options),
            float_product(x, _stacked(weights.input), options.asymmetric),
        )
        if not weights.norm:
            products = products + nn.concatenate(list(weights.bias.values()))
        outputs, last = unroll(cell, products, start, reverse=reverse)
    else:
        integer_cell = _IntegerCell(weights, *state, options, intermediates)
        outputs, last = unroll(integer_cell, integer_cell.input_products(x), start, reverse=reverse)
    return outputs, tuple(new.reshape(old.shape) for new, old in zip(last, state, strict=True))


def _float_cell(weights: LSTMWeights, options: LSTMOptions) -> LSTMCell:
    def project(hidden: Tensor) -> Tensor:
        assert weights.projection is not None
        sums = float_product(hidden, weights.projection, options.asymmetric)
        bias = weights.projection_bias
        return bounded(sums if bias is None else sums + bias, options.projection_clip)

    peepholes = {name: q.real(x) for name, x in weights.peephole.items()}
    activation = partial(q.activate, activation=options.activation)
    return LSTMCell(
        [Gate(x, peepholes.get(x), weights.norm.get(x), weights.bias[x]) for x in weights.input],
        partial(float_product, weights=_stacked(weights.recurrent), asymmetric=options.asymmetric),
        None if weights.projection is None else project,
        cell_activation=activation,
        output_activation=activation,
        cell_clip=options.cell_clip,
    )


@dataclass(frozen=True)
class _IntegerCell:
    """int8 activations and weights; the gates and the cell have 16 bits."""

    weights: LSTMWeights
    hidden: Tensor
    cell: Tensor
    options: LSTMOptions
    intermediates: Sequence[Declared]
    """The four gates' sums, and the hidden value before its projection."""

    def __post_init__(self) -> None:
        if len(self.intermediates) != 5 or (self.hidden.dtype, self.cell.dtype) != (INT8, INT16):
            raise UnsupportedError("an integer LSTM needs int8 activations and an int16 cell")

    def input_products(self, x: Tensor) -> Tensor:
        bias = None if self.weights.norm else nn.concatenate(list(self.weights.bias.values()))
        return saturate(self._products(x, x, self.weights.input, bias), INT16).astype(INT16)

    def __call__(self, product: Tensor, state: State) -> State:
        hidden, cell = state[0], state[1].astype(INT32)
        both = saturate(
            self._products(hidden, self.hidden, self.weights.recurrent) + product, INT16
        )
        names = list(self.weights.input)
        sums = dict(zip(names, nn.split(both.astype(INT16), len(names), -1), strict=True))
        point = self._cell_point

        keep = sigmoid16(self._gate("forget", sums, cell))
        admit = sigmoid16(self._gate("input", sums, cell)) if "input" in sums else Q15.one - keep
        news = rounding_shift(admit * tanh16(self._gate("cell", sums, cell)), 30 - point)
        cell = saturate(rounding_shift(keep * cell, 15) + news, INT16)
        cell = bounded(cell, min(int(self.options.cell_clip * 2**point), 32767))

        shown = sigmoid16(self._gate("output", sums, cell)) * tanh16(cell, 15 - point)
        return self._output(shown), cell.astype(INT16)

    @property
    def _cell_point(self) -> int:
        point = -round(math.log2(scale(self.cell)))
        if not 9 <= point <= 15:
            raise ModelError("the scale of its cell has to be a power of two from 2**-15 to 2**-9")
        return point

    def _gate_scale(self, name: str) -> np.float32:
        return single(
            self.intermediates[_GATES.index(name)].scale if self.weights.norm else _GATE_SCALE
        )

    def _products(
        self, x: Tensor, like: Tensor, matrices: dict[str, Tensor], bias: Tensor | None = None
    ) -> Tensor:
        """`x`, quantized as `like` is, times all gates' weights, each on its gate's scale."""
        factors: list[Array] = [
            np.full(len(w), single(scale(w)) * single(scale(like)) / self._gate_scale(name))
            for name, w in matrices.items()
        ]
        sums = matmul_sums(x, zero_point(like), raw(_stacked(matrices)).transpose(), bias)
        return Multiplier.of(np.concatenate(factors)).rounding_twice(sums)

    def _gate(self, name: str, sums: dict[str, Tensor], cell: Tensor) -> Tensor:
        x = sums[name]
        if (peephole := self.weights.peephole.get(name)) is not None:
            factor = single(2.0**-self._cell_point * scale(peephole)) / self._gate_scale(name)
            x = saturate(rescaled(raw(peephole) * cell, factor) + x, INT16)
        if (norm := self.weights.norm.get(name)) is not None:
            x = _layer_norm(x.astype(INT32), norm, self.weights.bias[name])
        return x

    def _output(self, shown: Tensor) -> Tensor:
        projection, inner = self.weights.projection, self.intermediates[4]
        steps = rescaled(shown, single(2**-30 / inner.scale))
        if projection is None:
            return q.finish(steps, inner)
        # LiteRT applies this zero point with the opposite sign, which shows where it saturates.
        zero, step = -inner.zero_point, single(scale(self.hidden))
        hidden = saturate(steps + zero, INT8).astype(INT8)
        sums = matmul_sums(hidden, zero, raw(projection).transpose(), self.weights.projection_bias)
        factor = single(scale(projection)) * single(inner.scale) / step
        stored = saturate(rescaled(sums, factor) + zero_point(self.hidden), INT8)
        return bounded(stored, min(int(single(self.options.projection_clip) / step), 127)).astype(
            INT8
        )


def _layer_norm(x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    """With ten more bits for the mean, and a result with three integer bits."""
    divide, count = partial(elementwise, "divide"), x.shape[-1]
    mean = divide(nn.sum(x, -1, keepdims=True) * 1024, count)
    squares = nn.sum(x.astype(INT64) ** 2, -1, keepdims=True) * (2**20 // count)
    variance = divide(squares - mean.astype(INT64) ** 2, 2**20).astype(INT32)
    variance = nn.where(variance < 1, max(1, int(10000 * single(scale(weights)))), variance)
    standard = inverse_sqrt(variance).rounding_twice(x * 1024 - mean)
    scaled = rounding_shift(standard.astype(INT64) * raw(weights) + bias, 10).astype(INT32)
    return saturate(rescaled(scaled, scale(weights) / _GATE_SCALE), INT16)


def basic_lstm(x: Tensor, tensors: Sequence[Tensor | None], call: Call) -> list[Tensor]:
    """One step with a single matrix. Gives the output, the cell, and two intermediate results."""
    hidden, weights, bias, cell = (tensor for tensor in tensors if tensor is not None)
    joined = nn.concatenate([raw(x), raw(hidden)], -1)
    if x.dtype.kind == "f":
        sums = nn.linear(joined, weights, bias)
        admit, news, keep, show = nn.split(sums, 4, -1)
        cell = nn.sigmoid(admit) * nn.tanh(news) + nn.sigmoid(keep) * cell
        return [nn.sigmoid(show) * nn.tanh(cell), cell, joined, sums]

    declared_bias = call.inputs[3]
    assert declared_bias is not None
    products = matmul_sums(joined, 128, centered(weights, zero_point(weights)).transpose(), bias)
    sums = Multiplier.of(declared_bias.scale / _GATE_SCALE).rounding_twice_up(products)
    sums = saturate(sums, INT16).astype(INT16)
    admit, news, keep, show = nn.split(sums, 4, -1)
    # The cell has four integer bits.
    added = rounding_shift(Q15.multiply(sigmoid16(admit), tanh16(news)), 4)
    cell = saturate(added + Q15.multiply(sigmoid16(keep), raw(cell)), INT16)
    shown = rounding_shift(Q15.multiply(sigmoid16(show), tanh16(Q15.doubled(cell, 1))), 8)
    return [(saturate(shown, INT8) + 128).astype(UINT8), cell.astype(INT16), joined, sums]
