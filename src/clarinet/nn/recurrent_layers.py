"""RNN and LSTM layers, for one step or a whole sequence."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from clarinet.errors import ModelError
from clarinet.ir.tensor import Tensor, TensorLike, annotate, as_tensor, raw
from clarinet.ir.types import INT8, INT16, INT32, UINT8, DType, Quantization, Shape
from clarinet.nn.activations import tanh
from clarinet.nn.arguments import as_float
from clarinet.nn.integer.lstm import Int8Cell, uint8_sums, uint8_update
from clarinet.nn.movement import broadcast_to, concatenate, split
from clarinet.nn.products import linear
from clarinet.nn.recurrent import (
    GATES,
    Cell,
    Function,
    LSTMWeights,
    RNNCell,
    State,
    float_lstm,
    scan,
)

PerGate: TypeAlias = Sequence[TensorLike] | TensorLike
"""An item for each gate: a list, or a tensor whose first axis runs over the gates."""

_UINT8_ACTIVATIONS, _UINT8_CELL = Quantization(1 / 128, 128), Quantization(2**-11)


def rnn(
    x: TensorLike,
    hidden: TensorLike,
    weight: TensorLike,
    recurrent: TensorLike,
    bias: TensorLike | None = None,
    *,
    activation: Function | None = tanh,
    batch_first: bool = False,
) -> tuple[Tensor, Tensor]:
    """``hidden = activation(linear(x, weight, bias) + linear(hidden, recurrent))`` at each step.

    `x` is one step (batch, features), or (time, batch, features), or with `batch_first`
    (batch, time, features). Gives the outputs, laid out alike, and the last `hidden`.
    """
    x = as_float(x)
    sequence = _time_first(x, batch_first)
    hidden, weight, recurrent = (as_tensor(y, x.dtype) for y in (hidden, weight, recurrent))
    units = weight.extents[:1]
    _check_shape("weight", weight, (*units, x.extents[-1]))
    _check_shape("recurrent", recurrent, units * 2)
    _check_shape("hidden", hidden, (sequence.extents[1], *units))
    cell = RNNCell(partial(linear, weight=recurrent), _as_function(activation))
    outputs, (hidden,) = scan(cell, linear(sequence, weight, bias), (hidden,))
    return _laid_out_like(x, outputs, batch_first), hidden


def lstm(
    x: TensorLike,
    hidden: TensorLike,
    cell: TensorLike,
    weight: PerGate,
    recurrent: PerGate,
    bias: PerGate | None = None,
    *,
    peephole: PerGate | None = None,
    norm: PerGate | None = None,
    projection: TensorLike | None = None,
    projection_bias: TensorLike | None = None,
    activation: Function | None = tanh,
    cell_clip: float = 0,
    projection_clip: float = 0,
    batch_first: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """An LSTM on an `x` as for `rnn`. Gives the outputs, and the last `hidden` and `cell`.

    `weight`, `recurrent`, `bias` and `norm` have an item for the input, forget, cell and output
    gates, and `peephole` for all but the cell gate. Without the first, the input gate is one minus
    the forget gate. With `norm`, each gate's sum is standardized and scaled before its bias is
    added. `activation` serves the cell gate and the output. A clip of 0 is no limit.
    """
    x = as_float(x)
    sequence, state = (
        _time_first(x, batch_first),
        (as_tensor(hidden, x.dtype), as_tensor(cell, x.dtype)),
    )
    given = weight, recurrent, bias, peephole, norm, projection, projection_bias
    weights = _lstm_weights(sequence, state, lambda _, y: as_tensor(y, x.dtype), *given)
    step, products = float_lstm(
        sequence, weights, linear, _as_function(activation), cell_clip, projection_clip
    )
    outputs, (hidden, cell) = scan(step, products, state)
    return _laid_out_like(x, outputs, batch_first), hidden, cell


def quantized_lstm(
    x: TensorLike,
    hidden: TensorLike,
    cell: TensorLike,
    weight: PerGate,
    recurrent: PerGate,
    bias: PerGate | None = None,
    *,
    peephole: PerGate | None = None,
    norm: PerGate | None = None,
    gate_scales: Sequence[float] | None = None,
    projection: TensorLike | None = None,
    projection_bias: TensorLike | None = None,
    projection_input: Quantization | None = None,
    cell_clip: float = 0,
    projection_clip: float = 0,
    batch_first: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """`lstm` with tanh in integer arithmetic; the results are quantized as the state is.

    `x`, `hidden` and the matrices are int8, the matrices symmetric; `cell`, `peephole` and `norm`
    are symmetric int16, and the biases plain integers. `norm` needs the `gate_scales` of the sums
    that it standardizes, and `projection` the quantization of its input.

    With uint8 it is the older cell, which has four gates and no options. Its `x` and `hidden` have
    scale 1/128 and zero point 128, its `cell` has scale 2**-11, and its matrices share one
    quantization.
    """
    x, hidden, cell = as_tensor(x), as_tensor(hidden), as_tensor(cell)
    narrow = UINT8 if x.dtype == UINT8 else INT8
    _quantization("x", x, narrow)
    meanings = _quantization("hidden", hidden, narrow), _quantization("cell", cell, INT16, True)
    sequence, state = _time_first(x, batch_first), (raw(hidden), raw(cell))
    given = weight, recurrent, bias, peephole, norm, projection, projection_bias
    weights = _lstm_weights(sequence, state, partial(_as_integers, narrow), *given)

    step: Cell
    if narrow == UINT8:
        if (x.quantization, *meanings) != (_UINT8_ACTIVATIONS, _UINT8_ACTIVATIONS, _UINT8_CELL):
            raise ModelError(
                "a uint8 LSTM needs x and hidden with scale 1/128 and zero point 128, "
                "and a cell with scale 2**-11"
            )
        if len(weights.input) < 4 or cell_clip or any(y is not None for y in given[3:]):
            raise ModelError("a uint8 LSTM has four gates and no options; use int8 for those")
        step, products = _uint8_cell(weights), raw(sequence)
    else:
        if not math.log2(meanings[1].scale[0]).is_integer():
            raise ModelError(f"the cell's scale must be a power of two, not {meanings[1].scale[0]}")
        if (projection is None) != (projection_input is None):
            raise ModelError("projection and projection_input go together; pass both or neither")
        scales = [] if gate_scales is None else list(gate_scales)
        if weights.norm and (len(scales) != len(weights.norm) or min(scales) <= 0):
            raise ModelError(f"norm needs {len(weights.norm)} positive gate_scales, not {scales}")
        by_gate = dict(zip(weights.norm, scales, strict=False))
        inner = projection_input or meanings[0]
        step = Int8Cell(weights, *meanings, inner, by_gate, cell_clip, projection_clip)
        products = step.input_products(sequence)
    outputs, last = scan(step, products, state)
    hidden, cell = map(annotate, last, meanings)
    return _laid_out_like(x, annotate(outputs, meanings[0]), batch_first), hidden, cell


def _uint8_cell(weights: LSTMWeights) -> Cell:
    """It multiplies the input together with the output, so it takes the input itself."""
    sides = [concatenate(list(side.values())) for side in (weights.input, weights.recurrent)]
    matrix, bias = concatenate(sides, -1), concatenate(list(weights.bias.values()))
    if matrix.quantization is None:
        raise ModelError("all matrices of a uint8 LSTM need the same scale and zero point")
    unit = matrix.quantization.scale[0] * _UINT8_ACTIVATIONS.scale[0]

    def step(x: Tensor, state: State) -> State:
        sums = uint8_sums(concatenate([x, state[0]], -1), matrix, bias, unit)
        input_gate, forget_gate, cell_gate, output_gate = split(sums, 4, -1)
        return uint8_update(input_gate, forget_gate, cell_gate, output_gate, state[1])

    return step


def _lstm_weights(
    sequence: Tensor,
    state: State,
    convert: Callable[[str, TensorLike], Tensor],
    weight: PerGate,
    recurrent: PerGate,
    bias: PerGate | None,
    peephole: PerGate | None,
    norm: PerGate | None,
    projection: TensorLike | None,
    projection_bias: TensorLike | None,
) -> LSTMWeights:
    """The arguments by gate, converted and checked against the input and the state."""
    (_, batch, features), (hidden, cell) = sequence.extents, state
    _check_shape("cell", cell, (batch, *cell.extents[-1:]))
    units = cell.extents[-1]
    width = units if projection is None or not hidden.ndim else hidden.extents[-1]
    _check_shape("hidden", hidden, (batch, width))
    matrices = _items(weight)
    if len(matrices) not in (3, 4):
        raise ModelError(f"weight needs a matrix for each of 3 or 4 gates, not {len(matrices)}")
    if projection is None and projection_bias is not None:
        raise ModelError("projection_bias needs a projection")
    gates = GATES[-len(matrices) :]

    def checked(name: str, value: TensorLike, *shape: int) -> Tensor:
        tensor = convert(name, value)
        _check_shape(name, tensor, shape)
        return tensor

    def by_gate(name: str, values: PerGate | None, *shape: int) -> dict[str, Tensor]:
        if values is None:
            return {}
        names = [gate for gate in gates if (name, gate) != ("peephole", "cell")]
        if len(items := _items(values)) != len(names):
            raise ModelError(f"{name} needs an item for each gate of {names}, not {len(items)}")
        return {gate: checked(name, y, *shape) for gate, y in zip(names, items, strict=True)}

    return LSTMWeights(
        by_gate("weight", matrices, units, features),
        by_gate("recurrent", recurrent, units, width),
        by_gate("peephole", peephole, units),
        by_gate("bias", broadcast_to(0, (len(gates), units)) if bias is None else bias, units),
        by_gate("norm", norm, units),
        None if projection is None else checked("projection", projection, width, units),
        None if projection_bias is None else checked("projection_bias", projection_bias, width),
    )


def _items(values: PerGate) -> list[TensorLike]:
    if isinstance(values, Sequence):
        return list(values)
    whole = as_tensor(values)
    if not whole.ndim:
        return []
    if (scales := whole.quantization) is None or scales.axis is None:
        return list(whole)
    if scales.axis % whole.ndim:
        raise ModelError("the scales of a tensor of several gates must run along its first axis")
    return list(map(annotate, raw(whole), map(Quantization, scales.scale, scales.zero_point)))


def _as_integers(narrow: DType, name: str, value: TensorLike) -> Tensor:
    x = as_tensor(value)
    if name.endswith("bias"):
        if x.dtype.kind not in "iu":
            raise ModelError(f"{name} must hold integers, not {x.dtype}")
        return x.astype(INT32)
    dtype = INT16 if name in ("peephole", "norm") else narrow
    _quantization(name, x, dtype, is_symmetric=dtype != UINT8)
    return x


def _quantization(name: str, x: Tensor, dtype: DType, is_symmetric: bool = False) -> Quantization:
    quantization = x.quantization
    if x.dtype != dtype or quantization is None or quantization.axis is not None:
        raise ModelError(f"{name} must be {dtype} with one scale from nn.quantized, unlike {x}")
    if is_symmetric and quantization.zero_point != (0,):
        raise ModelError(f"the zero point of {name} must be 0, not {quantization.zero_point[0]}")
    return quantization


def _check_shape(name: str, x: Tensor, shape: Shape) -> None:
    if x.extents != shape:
        raise ModelError(f"{name} needs the shape {shape}, not {x.extents}")


def _as_function(activation: Function | None) -> Function:
    if activation is not None and not callable(activation):
        raise ModelError(f"activation must be a function such as nn.tanh, not {activation!r}")
    return activation or (lambda x: x)


def _time_first(x: Tensor, batch_first: bool) -> Tensor:
    if x.ndim not in (2, 3):
        raise ModelError(f"expected one step of 2 axes or a sequence of 3, not {x}")
    sequence = x[None] if x.ndim == 2 else x.transpose(1, 0, 2) if batch_first else x
    if not sequence.extents[0]:
        raise ModelError(f"the sequence {x} has no steps")
    return sequence


def _laid_out_like(x: Tensor, outputs: Tensor, batch_first: bool) -> Tensor:
    return outputs[0] if x.ndim == 2 else _time_first(outputs, batch_first)
