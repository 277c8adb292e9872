"""The one primitive that holds a graph, and tracing a body into it."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from clarinet.ir import limits
from clarinet.ir.graph import Graph
from clarinet.ir.halves import narrowed, widened
from clarinet.ir.node import Node, ancestors
from clarinet.ir.primitives import Primitive
from clarinet.ir.tensor import Tensor, apply_all, is_view
from clarinet.ir.types import Array, TensorType
from clarinet.symbolic import Extent, is_static


@dataclass(frozen=True)
class Loop(Primitive):
    """Runs `body` up to `limit` times, and with `is_conditional` only while its first input holds.

    The first `carried` inputs are the state: the body's first outputs replace them for the next
    round, and the last ones are the loop's first outputs. Of each of the next `scanned` inputs, a
    round gets one row. The other inputs stay as they are. The body's other outputs are stacked,
    `limit` rows each; a row that no round reaches is undefined.
    """

    body: Graph
    carried: int
    scanned: int
    limit: Extent | None
    """A conditional loop's is static, and above zero."""
    is_conditional: bool

    @property
    def is_static(self) -> bool:
        inner = (x for node in self.body.nodes for x in (*node.inputs, *node.outputs))
        has_static_limit = self.limit is None or is_static(self.limit)
        return has_static_limit and all(x.is_static for x in (*inner, *self.body.outputs))

    @property
    def certain_rounds(self) -> Extent:
        """Those that no condition can spare it, times those of a loop within."""
        if self.is_conditional or self.limit is None:
            return 1
        loops = (x for x in (n.primitive for n in self.body.nodes) if type(x) is Loop)
        inner = [n for x in loops if is_static(n := x.certain_rounds)]
        return self.limit * max([1, *inner])

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        limits.check(self.certain_rounds, limits.MOST_ROUNDS, "rounds of a loop")
        rows, limit = self.body.outputs[self.carried :], 0 if self.limit is None else self.limit
        stacks = [TensorType((limit, *row.extents), row.dtype) for row in rows]
        return [*inputs[: self.carried], *stacks]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        types = self.infer([x.stored_type for x in self.body.inputs])[self.carried :]
        state, stacks = inputs[: self.carried], [np.zeros(x.shape, x.dtype) for x in types]
        end = self.carried + self.scanned
        for index in range(limits.MOST_ROUNDS if self.limit is None else self.limit):
            if self.is_conditional and not state[0]:
                break
            given = [x[index, ...] for x in inputs[self.carried : end]]
            results = self.body.evaluate([*state, *given, *inputs[end:]])
            state = results[: self.carried]
            for stack, row in zip(stacks, results[self.carried :], strict=True):
                stack[index] = row
        if self.limit is None and state[0]:
            raise limits.endless_loop()
        return [*state, *stacks]

    def fingerprint(self) -> str:
        return uuid.uuid4().hex


def all_nodes(graph: Graph) -> Iterator[Node]:
    """The graph's nodes, and those in the bodies of its loops."""
    for node in graph.nodes:
        yield node
        if isinstance(node.primitive, Loop):
            yield from all_nodes(node.primitive.body)


class LoopBuilder:
    """A body is traced once, on the stand-ins that this gives for a round's state and rows.

    Float16 goes round as float32, so that it cannot overflow on the way.
    """

    def __init__(self) -> None:
        self._symbols: dict[Tensor, Tensor] = {}

    def stand_in(self, type: TensorType) -> Tensor:
        symbol = Tensor(widened(Tensor(type)).type)
        self._symbols[given := narrowed(symbol, type.dtype)] = symbol
        return given

    def row_of(self, sequence: Tensor) -> Tensor:
        return self.stand_in(TensorType(sequence.extents[1:], sequence.dtype))

    def run(
        self,
        state: dict[Tensor, Tensor],
        sequences: dict[Tensor, Tensor],
        results: Sequence[Tensor],
        limit: Extent | None,
        is_conditional: bool = False,
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The last state and the stacks. `results` are a round's next state, and then its rows.

        The dicts have what each stand-in stands for. All that depends on none is computed once.
        """
        wide = {x: widened(x) for x in results}
        outputs, inside = [wide[x] for x in results], set(self._symbols.values())
        read = set(outputs)
        for node in ancestors(outputs, lambda x: x.is_constant):
            if not inside.isdisjoint(node.inputs):
                inside.update(node.outputs)
                read.update(node.inputs)
        given = state | {x: y for x, y in sequences.items() if self._symbols[x] in read}
        symbols = [self._symbols[x] for x in given]
        body, sources = Graph.cut(outputs, lambda x: x not in inside and not is_view(x), symbols)
        loop = Loop(body, len(state), len(given) - len(state), limit, is_conditional)
        found = apply_all(loop, *map(widened, given.values()), *sources[len(given) :])
        narrow = [narrowed(x, y.dtype) for x, y in zip(found, results, strict=True)]
        return narrow[: len(state)], narrow[len(state) :]
