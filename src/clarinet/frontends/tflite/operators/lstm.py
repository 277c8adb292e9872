"""TFLite's LSTM operands, handed to the cells in `nn`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.operands import Operand
from clarinet.frontends.tflite.operators.products import float_product
from clarinet.frontends.tflite.registry import Call
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir.tensor import Tensor, raw
from clarinet.ir.types import INT8, INT16, Quantization
from clarinet.nn.integer.lstm import Int8Cell, uint8_sums, uint8_update
from clarinet.nn.recurrent import GATES, Cell, LSTMWeights, State, float_lstm, scan


@dataclass(frozen=True)
class LSTMOptions:
    activation: int
    cell_clip: float
    projection_clip: float
    asymmetric: bool


def present(tensors: Sequence[Tensor | None], count: int) -> list[Tensor]:
    """So many inputs, of which none is left out."""
    given = [x for x in tensors if x is not None]
    if not len(given) == len(tensors) == count:
        raise ModelError(f"it needs {count} tensors of weights or state here, but has {len(given)}")
    return given


def weights_of(tensors: Sequence[Tensor | None], norms: Sequence[Tensor | None]) -> LSTMWeights:
    def by_gate(part: Sequence[Tensor | None], names: Sequence[str] = GATES) -> dict[str, Tensor]:
        return {
            name: x
            for name, x in zip(names, part, strict=False)
            if x is not None and tensors[GATES.index(name)] is not None
        }

    peepholes = by_gate(tensors[8:11], ("input", "forget", "output"))
    gates = by_gate(tensors[:4]), by_gate(tensors[4:8]), peepholes, by_gate(tensors[11:15])
    weights = LSTMWeights(*gates, by_gate(norms), tensors[15], tensors[16])
    names = list(weights.input)
    if names not in (list(GATES), list(GATES[1:])) or not (
        names == list(weights.recurrent) == list(weights.bias) == list(weights.norm or names)
    ):
        raise ModelError("some of its gates' weights are missing")
    matrices = [*weights.input.values(), *weights.recurrent.values(), weights.projection]
    vectors = [*weights.peephole.values(), *weights.bias.values(), *weights.norm.values()]
    for operand, group in ((Operand("iuf", rank=2), matrices), (Operand("iuf", rank=1), vectors)):
        for x in group:
            if x is not None:
                operand.check("weights", x)
                if q.zero_point(x):
                    raise UnsupportedError("an LSTM's weights cannot have a zero point")
    return weights


def run_lstm(
    x: Tensor,
    weights: LSTMWeights,
    state: tuple[Tensor, Tensor],
    options: LSTMOptions,
    intermediates: Sequence[Declared],
    reverse: bool,
) -> tuple[Tensor, State]:
    """The outputs and the last state for a (time, batch, features) input."""
    cell: Cell
    if x.dtype.kind == "f":
        multiply = partial(float_product, asymmetric=options.asymmetric)
        activation = partial(q.activate, activation=options.activation)
        clips = options.cell_clip, options.projection_clip
        cell, products = float_lstm(x, weights, multiply, activation, *clips)
    else:
        cell = _int8_cell(weights, *state, options, intermediates)
        products = cell.input_products(x)
    units, outputs_per_step = weights.recurrent["output"].extents
    hidden, cell_state = map(raw, state)
    start = hidden.reshape(x.extents[1], outputs_per_step), cell_state.reshape(x.extents[1], units)
    outputs, last = scan(cell, products, start, reverse=reverse)
    return outputs, tuple(new.reshape(old.extents) for new, old in zip(last, state, strict=True))


def _int8_cell(
    weights: LSTMWeights,
    hidden: Tensor,
    cell: Tensor,
    options: LSTMOptions,
    intermediates: Sequence[Declared],
) -> Int8Cell:
    """`intermediates` are the four gates' sums, and the hidden value before its projection."""
    if len(intermediates) != 5 or (hidden.dtype, cell.dtype) != (INT8, INT16):
        raise UnsupportedError("an integer LSTM needs int8 activations and an int16 cell")
    inner = intermediates[4]
    # Before a projection, LiteRT gives this the opposite sign, which shows where it saturates.
    zero_point = inner.zero_point if weights.projection is None else -inner.zero_point
    return Int8Cell(
        weights,
        Quantization(q.scale(hidden), q.zero_point(hidden)),
        Quantization(q.scale(cell)),
        Quantization(inner.scale, zero_point),
        {name: intermediates[GATES.index(name)].scale for name in weights.norm},
        options.cell_clip,
        options.projection_clip,
    )


def basic_lstm(x: Tensor, tensors: Sequence[Tensor | None], call: Call) -> list[Tensor]:
    """One step with a single matrix. Gives the output, the cell, and two intermediate results."""
    hidden, weights, bias, cell = present(tensors, 4)
    joined = nn.concatenate([raw(x), raw(hidden)], -1)
    if x.dtype.kind == "f":
        sums = nn.linear(joined, weights, bias)
        input_gate, cell_gate, forget_gate, output_gate = nn.split(sums, 4, -1)
        cell = nn.sigmoid(input_gate) * nn.tanh(cell_gate) + nn.sigmoid(forget_gate) * cell
        return [nn.sigmoid(output_gate) * nn.tanh(cell), cell, joined, sums]

    declared_bias = call.inputs[3]
    assert declared_bias is not None
    sums = uint8_sums(joined, weights, bias, declared_bias.scale)
    input_gate, cell_gate, forget_gate, output_gate = nn.split(sums, 4, -1)
    return [*uint8_update(input_gate, forget_gate, cell_gate, output_gate, cell), joined, sums]
