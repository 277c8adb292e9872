"""The one primitive that holds a graph."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from clarinet.ir import limits
from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import Primitive
from clarinet.ir.types import Array, TensorType


@dataclass(frozen=True)
class Loop(Primitive):
    """Runs `body` up to `limit` times, and with `is_conditional` only while its first input holds.

    The first `carried` inputs are the state: the body's first outputs replace them for the next
    round, and the last ones are the loop's first outputs. The other inputs stay as they are. The
    body's other outputs are stacked, `limit` rows each; a row that no round reaches is undefined.
    """

    body: Graph
    carried: int
    limit: int | None
    is_conditional: bool

    @property
    def certain_rounds(self) -> int:
        """Those that no condition can spare it, times those of a loop within."""
        inner = [
            x.certain_rounds for x in (n.primitive for n in self.body.nodes) if type(x) is Loop
        ]
        return 1 if self.is_conditional else (self.limit or 0) * max([1, *inner])

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        limits.check(self.certain_rounds, limits.MOST_ROUNDS, "rounds of a loop")
        rows = self.body.outputs[self.carried :]
        stacks = [TensorType((self.limit or 0, *row.extents), row.dtype) for row in rows]
        return [*inputs[: self.carried], *stacks]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        types = self.infer([x.type for x in self.body.inputs])[self.carried :]
        state, stacks = inputs[: self.carried], [np.zeros(x.shape, x.dtype) for x in types]
        for index in rounds(self.limit):
            if self.is_conditional and not state[0]:
                break
            results = self.body.evaluate([*state, *inputs[self.carried :]])
            state = results[: self.carried]
            for stack, row in zip(stacks, results[self.carried :], strict=True):
                stack[index] = row
        return [*state, *stacks]

    def fingerprint(self) -> str:
        return uuid.uuid4().hex


def rounds(limit: int | None) -> Iterator[int]:
    """A loop without a limit has to leave by its condition, or this raises an error."""
    yield from range(limits.MOST_ROUNDS if limit is None else limit)
    if limit is None:
        raise limits.LimitError(f"a loop has not ended after {limits.MOST_ROUNDS:,} rounds")


def all_nodes(graph: Graph) -> Iterator[Node]:
    """The graph's nodes, and those in the bodies of its loops."""
    for node in graph.nodes:
        yield node
        if isinstance(node.primitive, Loop):
            yield from all_nodes(node.primitive.body)
