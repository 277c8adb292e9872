"""Recurrent cells in floating point, and running any cell over time.

A cell never sees the input itself. Its product with the weights is taken once for the whole
sequence, and only the product with the state is left for each step.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.loop import LoopBuilder
from clarinet.ir.tensor import Tensor, annotate, dequantized, iota, raw
from clarinet.ir.types import Quantization
from clarinet.nn.activations import sigmoid, tanh
from clarinet.nn.elementwise import clip, where
from clarinet.nn.movement import concatenate, split, stack
from clarinet.nn.normalization import layer_norm
from clarinet.symbolic import is_static

Function: TypeAlias = Callable[[Tensor], Tensor]
State: TypeAlias = tuple[Tensor, ...]
"""The output comes first."""
Cell: TypeAlias = Callable[[Tensor, State], State]

GATES = ("input", "forget", "cell", "output")
# A loop first copies its state, which so few steps do not make up for.
_MOST_STEPS_WITHOUT_A_LOOP = 2


def scan(
    cell: Cell,
    products: Tensor,
    state: State,
    *,
    reverse: bool = False,
    lengths: Tensor | None = None,
) -> tuple[Tensor, State]:
    """The outputs and the last state, for the input's products (time, batch, width).

    Past its length, a sequence keeps its state and gives zeros.
    """
    steps, order = products.extents[0], slice(None, None, -1 if reverse else 1)
    sequences = [products]
    if lengths is not None:
        sequences.append(lengths[:, None] > iota(steps, lengths.dtype)[:, None, None])

    def step(state: State, product: Tensor, is_running: Tensor | None = None) -> State:
        updated = cell(product, state)
        if [x.stored_type for x in updated] != [x.stored_type for x in state]:
            raise ModelError(f"a step makes {list(updated)} of the state {list(state)}")
        if is_running is None:
            return updated
        return tuple(where(is_running, *pair) for pair in zip(updated, state, strict=True))

    if is_static(steps) and steps <= _MOST_STEPS_WITHOUT_A_LOOP:
        rows = []
        for time in range(steps)[order]:
            state = step(state, *(x[time] for x in sequences))
            rows.append(state[0])
        outputs = stack(rows) if rows else state[0][None][:0]
    else:
        loop = LoopBuilder()
        carried = {loop.stand_in(x.stored_type): x for x in state}
        scanned = {loop.row_of(x): x[order] for x in sequences}
        following = step(tuple(carried), *scanned)
        last, (outputs,) = loop.run(carried, scanned, [*following, following[0]], steps)
        state = tuple(last)
    return outputs[order] if lengths is None else where(sequences[1], outputs[order], 0), state


def bounded(x: Tensor, limit: float) -> Tensor:
    """`x` within plus and minus `limit`, where 0 means no limit."""
    return clip(x, -limit, limit) if limit > 0 else x


@dataclass(frozen=True)
class RNNCell:
    recurrent: Function
    activation: Function

    def __call__(self, product: Tensor, state: State) -> State:
        return (self.activation(product + self.recurrent(state[0])),)


@dataclass(frozen=True)
class GRUCell:
    """Products are ordered update, reset, candidate."""

    recurrent_gates: Function
    recurrent_candidate: Function
    gate_activation: Function
    activation: Function
    reset_after_product: bool

    def __call__(self, product: Tensor, state: State) -> State:
        (hidden,) = state
        units = hidden.extents[-1]
        gates = self.gate_activation(product[:, : 2 * units] + self.recurrent_gates(hidden))
        update, reset = split(gates, 2, -1)
        if self.reset_after_product:
            recurrent = reset * self.recurrent_candidate(hidden)
        else:
            recurrent = self.recurrent_candidate(reset * hidden)
        return (
            (1 - update) * self.activation(product[:, 2 * units :] + recurrent) + update * hidden,
        )


@dataclass(frozen=True)
class Gate:
    name: str
    """"input", "forget", "cell" or "output"."""
    peephole: Tensor | None = None
    norm_scale: Tensor | None = None
    norm_bias: Tensor | None = None


@dataclass(frozen=True)
class LSTMCell:
    """`gates` orders the products. If the input or forget gate is absent, the two are coupled."""

    gates: Sequence[Gate]
    recurrent: Function
    projection: Function | None = None
    gate_activation: Function = sigmoid
    cell_activation: Function = tanh
    output_activation: Function = tanh
    cell_clip: float = 0

    def __call__(self, product: Tensor, state: State) -> State:
        hidden, cell = state
        sums = split(product + self.recurrent(hidden), len(self.gates), -1)
        by_name = {gate.name: (gate, x) for gate, x in zip(self.gates, sums, strict=True)}

        def activated(name: str, cell: Tensor) -> Tensor:
            gate, x = by_name[name]
            if gate.peephole is not None:
                x = x + gate.peephole * cell
            if gate.norm_scale is not None:
                x = layer_norm(x, gate.norm_scale, gate.norm_bias, epsilon=1e-8)
            return self.cell_activation(x) if name == "cell" else self.gate_activation(x)

        forget_gate = (
            activated("forget", cell) if "forget" in by_name else 1 - activated("input", cell)
        )
        input_gate = activated("input", cell) if "input" in by_name else 1 - forget_gate
        cell = bounded(forget_gate * cell + input_gate * activated("cell", cell), self.cell_clip)
        hidden = activated("output", cell) * self.output_activation(cell)
        return self.projection(hidden) if self.projection else hidden, cell


@dataclass(frozen=True)
class LSTMWeights:
    """Each dict has those of `GATES` that exist, in order."""

    input: dict[str, Tensor]
    recurrent: dict[str, Tensor]
    peephole: dict[str, Tensor]
    bias: dict[str, Tensor]
    norm: dict[str, Tensor]
    projection: Tensor | None
    projection_bias: Tensor | None


def stacked(matrices: dict[str, Tensor]) -> Tensor:
    """All gates' weights as one matrix, with a scale for each row if they are integers."""
    joined = concatenate([raw(x) for x in matrices.values()])
    if joined.dtype.kind == "f":
        return joined
    scales = [np.resize(x.quantization.scale, len(x)) for x in matrices.values() if x.quantization]
    if len(scales) < len(matrices):
        raise ModelError("integer weights need a scale, but have none")
    return annotate(joined, Quantization(np.concatenate(scales), axis=0))


def float_lstm(
    x: Tensor,
    weights: LSTMWeights,
    multiply: Callable[[Tensor, Tensor], Tensor],
    activation: Function,
    cell_clip: float,
    projection_clip: float,
) -> tuple[LSTMCell, Tensor]:
    """The cell and the input's products, for `scan`. `multiply` is ``x @ matrix.T``."""

    def project(hidden: Tensor) -> Tensor:
        assert weights.projection is not None
        sums, bias = multiply(hidden, weights.projection), weights.projection_bias
        return bounded(sums if bias is None else sums + bias, projection_clip)

    peepholes = {name: dequantized(x) for name, x in weights.peephole.items()}
    recurrent = stacked(weights.recurrent)
    cell = LSTMCell(
        [Gate(x, peepholes.get(x), weights.norm.get(x), weights.bias[x]) for x in weights.input],
        lambda hidden: multiply(hidden, recurrent),
        None if weights.projection is None else project,
        cell_activation=activation,
        output_activation=activation,
        cell_clip=cell_clip,
    )
    products = multiply(x, stacked(weights.input))
    return cell, products if weights.norm else products + concatenate(list(weights.bias.values()))
