"""Recurrent operators. Their state is in variable tensors, which last from run to run."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, TypeAlias

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.tflite import quantized as q
from clarinet.frontends.tflite.operands import Matrices, Matrix, Operand
from clarinet.frontends.tflite.operators.lstm import (
    LSTMOptions,
    basic_lstm,
    present,
    run_lstm,
    weights_of,
)
from clarinet.frontends.tflite.operators.products import float_product
from clarinet.frontends.tflite.registry import Call, operator
from clarinet.frontends.tflite.tensors import Declared
from clarinet.ir.tensor import Tensor, dequantized, raw
from clarinet.ir.types import INT8, INT32
from clarinet.nn.integer.products import matmul_sums
from clarinet.nn.integer.rescaling import saturate
from clarinet.nn.recurrent import RNNCell, scan

_BASIC_KERNEL = 1
_Sequence: TypeAlias = Annotated[Tensor, Operand("iuf", rank=3)]
_Symmetric: TypeAlias = Annotated[Tensor, Operand("iuf", rank=2, is_symmetric=True)]


def _time_first(x: Tensor, time_major: bool) -> Tensor:
    """Also its own inverse."""
    return x if time_major else x.transpose(1, 0, 2)


def _lstm(
    x: Tensor,
    tensors: Sequence[Tensor | None],
    state_position: int,
    call: Call,
    options: LSTMOptions,
    *,
    state: Sequence[Tensor | None],
    norms: Sequence[Tensor | None] = (),
    reverse: bool = False,
) -> Tensor:
    hidden, cell = present(state, 2)
    weights = weights_of(tensors, norms)
    outputs, last = run_lstm(x, weights, (hidden, cell), options, call.intermediates, reverse)
    for position, value in enumerate(last, start=state_position):
        call.update(position, value)
    return outputs


@operator("UNIDIRECTIONAL_SEQUENCE_LSTM")
def sequence_lstm(
    x: _Sequence,
    *tensors: Tensor | None,
    call: Call,
    fused_activation_function: int,
    cell_clip: float,
    proj_clip: float,
    time_major: bool,
    asymmetric_quantize_inputs: bool,
) -> Tensor:
    options = LSTMOptions(
        fused_activation_function, cell_clip, proj_clip, asymmetric_quantize_inputs
    )
    sequence = _time_first(x, time_major)
    outputs = _lstm(
        sequence, tensors[:17], 18, call, options, state=tensors[17:19], norms=tensors[19:]
    )
    return _time_first(outputs, time_major)


@operator("LSTM")
def lstm(
    x: Matrix,
    *tensors: Tensor | None,
    call: Call,
    fused_activation_function: int,
    cell_clip: float,
    proj_clip: float,
    kernel_type: int,
    asymmetric_quantize_inputs: bool,
) -> Sequence[Tensor]:
    if kernel_type == _BASIC_KERNEL:
        outputs = basic_lstm(x, tensors, call)
        call.update(1, outputs[0])
        call.update(4, outputs[1])
        return outputs
    options = LSTMOptions(
        fused_activation_function, cell_clip, proj_clip, asymmetric_quantize_inputs
    )
    return list(
        _lstm(x[None], tensors[:17], 18, call, options, state=tensors[17:19], norms=tensors[19:])
    )


def _directions(
    x: Tensor, auxiliary: Tensor | None = None, *weights: Tensor | None
) -> tuple[Tensor, Tensor]:
    """The inputs of both directions. A second input with no weights is the backward layer's."""
    if any(w is not None and w.numel for w in weights):
        raise UnsupportedError("weights for an auxiliary input are not supported")
    return x, x if auxiliary is None or not auxiliary.numel else auxiliary


def _merged(outputs: Sequence[Tensor], time_major: bool, merge: bool) -> list[Tensor]:
    return [
        _time_first(y, time_major) for y in ([nn.concatenate(outputs, -1)] if merge else outputs)
    ]


@operator("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(
    x: _Sequence,
    *tensors: Tensor | None,
    call: Call,
    fused_activation_function: int,
    cell_clip: float,
    proj_clip: float,
    merge_outputs: bool,
    time_major: bool,
    asymmetric_quantize_inputs: bool,
) -> list[Tensor]:
    options = LSTMOptions(
        fused_activation_function, cell_clip, proj_clip, asymmetric_quantize_inputs
    )
    outputs = [
        _lstm(
            _time_first(sequence, time_major),
            tensors[17 * i : 17 * (i + 1)],
            35 + 2 * i,
            call,
            options,
            state=tensors[34 + 2 * i : 36 + 2 * i],
            reverse=i == 1,
        )
        for i, sequence in enumerate(_directions(x, *tensors[38:]))
    ]
    return _merged(outputs, time_major, merge_outputs)


def _rnn(
    x: Tensor,
    tensors: Sequence[Tensor | None],
    position: int,
    call: Call,
    activation: int,
    asymmetric: bool,
) -> Tensor:
    """`position` is that of the state among the inputs; the second state runs backwards."""
    weights, recurrent, bias, hidden = present(tensors, 4)
    if x.dtype.kind != "f":
        raise UnsupportedError("an RNN takes only floats")
    cell = RNNCell(
        partial(float_product, weights=recurrent, asymmetric=asymmetric),
        partial(q.activate, activation=activation),
    )
    products = float_product(x, weights, asymmetric) + bias
    outputs, (last,) = scan(cell, products, (hidden,), reverse=position > 4)
    call.update(position, last)
    return outputs


@operator("RNN", "UNIDIRECTIONAL_SEQUENCE_RNN")
def rnn(
    x: Matrices,
    *tensors: Tensor,
    call: Call,
    fused_activation_function: int,
    asymmetric_quantize_inputs: bool,
    time_major: bool = True,
) -> Tensor:
    sequence = x[None] if x.ndim == 2 else _time_first(x, time_major)
    outputs = _rnn(
        sequence, tensors, 4, call, fused_activation_function, asymmetric_quantize_inputs
    )
    return outputs[0] if x.ndim == 2 else _time_first(outputs, time_major)


@operator("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(
    x: _Sequence,
    *tensors: Tensor | None,
    call: Call,
    fused_activation_function: int,
    asymmetric_quantize_inputs: bool,
    time_major: bool,
    merge_outputs: bool,
) -> list[Tensor]:
    options = call, fused_activation_function, asymmetric_quantize_inputs
    outputs = [
        _rnn(_time_first(sequence, time_major), tensors[4 * i : 4 * i + 4], 4 * i + 4, *options)
        for i, sequence in enumerate(_directions(x, *tensors[8:]))
    ]
    return _merged(outputs, time_major, merge_outputs)


@operator("SVDF")
def svdf(
    x: Matrix,
    feature_weights: _Symmetric,
    time_weights: _Symmetric,
    bias: Tensor | None,
    state: _Symmetric,
    *,
    out: Declared,
    call: Call,
    rank: int,
    fused_activation_function: int,
    asymmetric_quantize_inputs: bool,
) -> Tensor:
    """Each filter remembers its latest features, and `rank` filters add up to one output."""
    if x.dtype.kind != "f" and x.dtype != INT8:
        raise UnsupportedError(f"it takes floats or int8, not {x.dtype}")
    if rank < 1 or len(time_weights) % rank:
        raise ModelError(f"{len(time_weights)} filters cannot be added up in groups of {rank}")
    if x.dtype.kind == "f":
        features, taps = (
            float_product(x, feature_weights, asymmetric_quantize_inputs),
            dequantized(q.as_signed(time_weights)),
        )
    else:
        sums = matmul_sums(x, q.zero_point(x), raw(feature_weights).transpose())
        steps = q.rescaled(sums, q.scale(x) * q.scale(feature_weights) / q.scale(state))
        features, taps = (
            saturate(steps, state.dtype).astype(state.dtype),
            time_weights.astype(INT32),
        )
    memory = raw(state).reshape(len(x), *time_weights.extents)
    memory = nn.concatenate([memory[..., 1:], features[..., None]], -1)
    call.update(4, memory.reshape(state.extents))

    groups = len(time_weights) // rank, rank * time_weights.extents[-1]
    sums = nn.sum((memory * taps).reshape(len(x), *groups), -1)
    sums = sums if bias is None else sums + bias
    if x.dtype.kind == "f":
        return q.activate(sums, fused_activation_function)
    return q.finish(q.rescaled(sums, q.scale(state) * q.scale(time_weights) / out.scale), out)
