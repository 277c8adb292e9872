"""RNN, GRU and LSTM, in either direction or both."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.operators.elementwise import identity, softsign, thresholded_relu
from clarinet.frontends.onnx.parameters import AttributesOf, Matrix, Rank3, Vector
from clarinet.frontends.onnx.registry import operator
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.nn.recurrent import Cell, Function, Gate, GRUCell, LSTMCell, RNNCell, bounded, scan

# Each with the defaults of its alpha and beta, as far as it has them.
_ACTIVATIONS: dict[str, tuple[Callable[..., Tensor], tuple[float, ...]]] = {
    "affine": (lambda x, alpha, beta: alpha * x + beta, (1, 0)),
    "elu": (nn.elu, (1,)),
    "hardsigmoid": (nn.hard_sigmoid, (0.2, 0.5)),
    "leakyrelu": (nn.leaky_relu, (0.01,)),
    "relu": (nn.relu, ()),
    "scaledtanh": (lambda x, alpha, beta: alpha * nn.tanh(beta * x), (1, 1)),
    "sigmoid": (nn.sigmoid, ()),
    "softplus": (nn.softplus, ()),
    "softsign": (softsign, ()),
    "tanh": (nn.tanh, ()),
    "thresholdedrelu": (lambda x, alpha: thresholded_relu(x, alpha=alpha), (1,)),
}


@dataclass(frozen=True)
class _Direction:
    index: int
    recurrent: Tensor
    recurrent_bias: Tensor
    activations: list[Function]
    clip: float
    before_product: Function

    def clipped(self, position: int) -> Function:
        return lambda x: self.activations[position](bounded(x, self.clip))

    def product(self, rows: slice = slice(None)) -> Function:
        weight, bias = self.recurrent[rows], self.recurrent_bias[rows]
        return lambda x: nn.linear(self.before_product(x), weight, bias)


def _activation(name: str, parameters: Sequence[Iterator[float]]) -> Function:
    if name.lower() not in _ACTIVATIONS:
        raise ModelError(f"there is no activation {name!r}")
    function, defaults = _ACTIVATIONS[name.lower()]
    values = [next(given, default) for given, default in zip(parameters, defaults, strict=False)]
    return lambda x: function(x, *values)


def _run(
    make_cell: Callable[[_Direction], Cell],
    usual_activations: list[str],
    x: Tensor,
    weights: Tensor,
    recurrent: Tensor,
    biases: Tensor | None,
    lengths: Tensor | None,
    *initial: Tensor | None,
    activation_alpha: Sequence[float] = (),
    activation_beta: Sequence[float] = (),
    activations: Sequence[bytes] = (),
    clip: float = 0,
    direction: Literal["forward", "reverse", "bidirectional"] = "forward",
    hidden_size: int = 0,
    layout: int = 0,
    before_product: Function = identity,
) -> list[Tensor]:
    """`before_product` is no attribute: it lets a quantized layer round what meets its weights."""
    if len(weights) != (2 if direction == "bidirectional" else 1):
        raise ModelError(f"a {direction} layer cannot have weights for {len(weights)} directions")

    def laid_out(value: Tensor) -> Tensor:  # Between batch first and batch second.
        return value.transpose(1, 0, 2) if layout else value

    x, count = before_product(laid_out(x)), len(usual_activations)
    names = [name.decode(errors="replace") for name in activations] or usual_activations * len(
        weights
    )
    if len(names) < count * len(weights):
        raise ModelError(f"it needs {count} activations for each direction, not {names}")
    parameters = iter(activation_alpha), iter(activation_beta)
    functions = [_activation(name, parameters) for name in names]
    zero = as_tensor(0, x.dtype)
    if biases is None:
        biases = nn.broadcast_to(zero, (len(weights), 2 * weights.extents[1]))
    blank = nn.broadcast_to(zero, (len(weights), x.extents[1], recurrent.extents[-1]))
    starts = [blank if value is None else laid_out(value) for value in initial]

    outputs, ends = [], []
    for i in range(len(weights)):
        input_bias, recurrent_bias = nn.split(biases[i], 2)
        own = functions[i * count :]
        cell = make_cell(_Direction(i, recurrent[i], recurrent_bias, own, clip, before_product))
        products, state = nn.linear(x, weights[i], input_bias), tuple(start[i] for start in starts)
        reverse = direction == "reverse" or i == 1
        sequence, last = scan(cell, products, state, reverse=reverse, lengths=lengths)
        outputs.append(sequence)
        ends.append(last)
    joined = nn.stack(outputs, 1)
    states = [laid_out(nn.stack(values)) for values in zip(*ends, strict=True)]
    return [joined.transpose(2, 0, 1, 3) if layout else joined, *states]


_Options: TypeAlias = Annotated[Any, AttributesOf(_run)]


@operator("RNN")
def rnn(
    x: Rank3,
    weights: Rank3,
    recurrent: Rank3,
    biases: Matrix | None = None,
    lengths: Vector | None = None,
    hidden: Rank3 | None = None,
    **options: _Options,
) -> list[Tensor]:
    def cell(direction: _Direction) -> Cell:
        return RNNCell(direction.product(), direction.clipped(0))

    return _run(cell, ["tanh"], x, weights, recurrent, biases, lengths, hidden, **options)


@operator("GRU")
def gru(
    x: Rank3,
    weights: Rank3,
    recurrent: Rank3,
    biases: Matrix | None = None,
    lengths: Vector | None = None,
    hidden: Rank3 | None = None,
    *,
    linear_before_reset: int = 0,
    **options: _Options,
) -> list[Tensor]:
    def cell(direction: _Direction) -> Cell:
        gates = 2 * recurrent.extents[-1]
        return GRUCell(
            direction.product(slice(gates)),
            direction.product(slice(gates, None)),
            direction.clipped(0),
            direction.clipped(1),
            reset_after_product=bool(linear_before_reset),
        )

    usual = ["sigmoid", "tanh"]
    return _run(cell, usual, x, weights, recurrent, biases, lengths, hidden, **options)


@operator("LSTM")
def lstm(
    x: Rank3,
    weights: Rank3,
    recurrent: Rank3,
    biases: Matrix | None = None,
    lengths: Vector | None = None,
    hidden: Rank3 | None = None,
    memory: Rank3 | None = None,
    peepholes: Matrix | None = None,
    *,
    input_forget: int = 0,
    **options: _Options,
) -> list[Tensor]:
    def cell(direction: _Direction) -> Cell:
        names = ["input", "output", "unused" if input_forget else "forget", "cell"]
        looks = [] if peepholes is None else nn.split(peepholes[direction.index], 3)
        return LSTMCell(
            [Gate(name, *looks[i : i + 1]) for i, name in enumerate(names)],
            direction.product(),
            gate_activation=direction.clipped(0),
            cell_activation=direction.clipped(1),
            output_activation=direction.activations[2],
        )

    usual = ["sigmoid", "tanh", "tanh"]
    return _run(cell, usual, x, weights, recurrent, biases, lengths, hidden, memory, **options)
