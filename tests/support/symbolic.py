"""Tracing with symbolic extents, and checking that a trace is right wherever its guards hold."""

import numpy as np

from clarinet.ir.graph import Graph
from clarinet.ir.node import ancestors
from clarinet.ir.tensor import NotConstantError, Tensor, run_time_reader
from clarinet.ir.types import TensorType
from clarinet.symbolic import ShapeEnv, mapped_extents, new_symbol, simplified


class Trace:
    """`function` of tensors like `arrays`. `free(input, axis)` says which extents are symbolic."""

    def __init__(self, function, arrays, free=lambda input, axis: True, specialization="none"):
        self.env = env = ShapeEnv(specialization)
        inputs = []
        for i, x in enumerate(arrays):
            extents = [new_symbol(env, n) for n in x.shape]
            for axis, n in enumerate(extents):
                assert n > 0 if free(i, axis) and x.shape[axis] else n == x.shape[axis]
            inputs.append(Tensor(TensorType(tuple(map(simplified, extents)), x.dtype)))
        self.inputs, self.reads, self._arrays = tuple(inputs), [], arrays
        token = run_time_reader.set(self._read)
        try:
            outputs = function(*inputs)
        finally:
            run_time_reader.reset(token)
        outputs = tuple(outputs) if isinstance(outputs, list | tuple) else (outputs,)
        self.graph = Graph(self.inputs, outputs)

    def at(self, arrays):
        """The graph for these inputs, with plain extents, or None if a guard fails."""
        sizes = [n for x in arrays for n in x.shape]
        for stage in range(len(self.reads) + 1):
            if self.env.formulas(stage).compiled()(sizes) is None:
                return None
            if stage < len(self.reads):
                sizes += self._bits(self.reads[stage], arrays, sizes)
        return self.graph.mapped_extents(self.valuation(sizes))

    def valuation(self, sizes):
        return lambda n: self.env.formulas_for([], [n.polynomial]).compiled()(sizes)[0]

    def _bits(self, tensor, arrays, sizes):
        value_of = self.valuation(sizes)
        (x,) = Graph(self.inputs, (tensor,)).mapped_extents(value_of).evaluate(arrays)
        assert x.shape == mapped_extents(tensor.extents, value_of)
        x = x.ravel()
        return [int(n) for n in (x.view(f"i{x.itemsize}") if x.dtype.kind == "f" else x)]

    def _read(self, tensor):
        leaves = [x for node in ancestors([tensor], lambda _: False) for x in node.inputs]
        if tensor.size > 512 or any(not x.node and x not in self.inputs for x in [tensor, *leaves]):
            raise NotConstantError(tensor)
        values = self._bits(tensor, self._arrays, self.env.sizes)
        self.reads.append(tensor)
        self.env.stage += 1
        return [new_symbol(self.env, n, least=None) for n in values]


def traced_afresh(function, arrays):
    """The outputs of a trace that knows every size."""
    trace = Trace(function, arrays, specialization="exact")
    return trace.graph.evaluate([np.asarray(x) for x in arrays])
