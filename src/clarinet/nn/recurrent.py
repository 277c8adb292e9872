"""Recurrent layers in floating point, unrolled over time.

A cell never sees the input itself. Its product with the weights is taken once for the whole
sequence, and only the product with the state is left for each step.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from clarinet.ir.tensor import Tensor
from clarinet.nn.activations import sigmoid, tanh
from clarinet.nn.elementwise import clip, where
from clarinet.nn.movement import split, stack
from clarinet.nn.normalization import layer_norm

Function: TypeAlias = Callable[[Tensor], Tensor]
State: TypeAlias = tuple[Tensor, ...]
"""The output comes first."""
Cell: TypeAlias = Callable[[Tensor, State], State]


def unroll(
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
    outputs, direction = [], -1 if reverse else 1
    for time in range(len(products))[::direction]:
        updated = cell(products[time], state)
        if lengths is None:
            outputs.append(updated[0])
            state = updated
        else:
            is_running = lengths[:, None] > time
            outputs.append(where(is_running, updated[0], 0))
            state = tuple(where(is_running, *pair) for pair in zip(updated, state, strict=True))
    return stack(outputs[::direction]), state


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
        units = hidden.shape[-1]
        gates = self.gate_activation(product[:, : 2 * units] + self.recurrent_gates(hidden))
        update, reset = split(gates, 2, -1)
        if self.reset_after_product:
            recalled = reset * self.recurrent_candidate(hidden)
        else:
            recalled = self.recurrent_candidate(reset * hidden)
        return (
            (1 - update) * self.activation(product[:, 2 * units :] + recalled) + update * hidden,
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

        def opening(name: str, cell: Tensor) -> Tensor:
            gate, x = by_name[name]
            if gate.peephole is not None:
                x = x + gate.peephole * cell
            if gate.norm_scale is not None:
                x = layer_norm(x, gate.norm_scale, gate.norm_bias, epsilon=1e-8)
            return self.cell_activation(x) if name == "cell" else self.gate_activation(x)

        keep = opening("forget", cell) if "forget" in by_name else 1 - opening("input", cell)
        admit = opening("input", cell) if "input" in by_name else 1 - keep
        cell = bounded(keep * cell + admit * opening("cell", cell), self.cell_clip)
        hidden = opening("output", cell) * self.output_activation(cell)
        return self.projection(hidden) if self.projection else hidden, cell
