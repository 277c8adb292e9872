"""Hints for the values that a trace reads, which choose the case that is compiled.

No result comes from here. A run computes each value on the device, and checks the guards on it.
"""

from collections import deque
from collections.abc import Callable

from clarinet.ir.node import ancestors, as_declared
from clarinet.ir.tensor import Tensor, value_of
from clarinet.ir.types import Array
from clarinet.symbolic import Extent, ShapeEnv, formula_of

# A later read may need a tensor again, so this many bytes of the latest are kept.
_KEPT_BYTES = 128 << 20


class Hints:
    def __init__(self, env: ShapeEnv, given: Callable[[Tensor], Array]) -> None:
        """`given` has the values of the tensors that no node makes."""
        self._env, self._given = env, given
        self._values: dict[Tensor, Array] = {}
        self._spare: deque[Tensor] = deque()
        self._spare_bytes = 0

    def of(self, tensor: Tensor) -> Array:
        nodes = ancestors([tensor], lambda x: x in self._values or (x.is_constant and x.is_static))
        last_reader = {x: node for node in nodes for x in node.inputs}
        needed = {x for x in last_reader if x in self._values}
        self._spare = deque(x for x in self._spare if x not in needed)
        self._spare_bytes = sum(self._values[x].nbytes for x in self._spare)
        for node in nodes:
            results = node.evaluate(list(map(self._value, node.inputs)), self._hint)
            self._values.update(zip(node.outputs, results, strict=True))
            for x in dict.fromkeys(node.inputs):
                if last_reader[x] is node and x in self._values:
                    self._release(x)
        return as_declared([self._value(tensor)], [tensor])[0]

    def _value(self, x: Tensor) -> Array:
        if x in self._values:
            return self._values[x]
        return value_of(x) if x.is_constant else self._given(x)

    def _hint(self, n: Extent) -> int:
        return self._env.hint(formula_of(n))

    def _release(self, x: Tensor) -> None:
        self._spare.append(x)
        self._spare_bytes += self._values[x].nbytes
        while self._spare_bytes > _KEPT_BYTES:
            self._spare_bytes -= self._values.pop(self._spare.popleft()).nbytes
