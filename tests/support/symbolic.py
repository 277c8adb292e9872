"""Tracing with symbolic extents, and checking that a trace is right wherever its guards hold."""

import itertools
import math

import numpy as np

from clarinet.ir.graph import Graph
from clarinet.ir.node import ancestors
from clarinet.ir.reads import NotConstantError, run_time_reader
from clarinet.ir.state import recording_variables
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import TensorType
from clarinet.symbolic import ShapeEnv, Symbolic, formula_of, mapped_extents, new_symbol, simplified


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
            with recording_variables() as self._accesses:
                outputs = function(*inputs)
        finally:
            run_time_reader.reset(token)
        outputs = tuple(outputs) if isinstance(outputs, list | tuple) else (outputs,)
        self.graph = Graph(self._leaves, outputs)

    @property
    def state(self):
        """The variables' initial values, which the graph takes after the arrays."""
        return [variable.initial for variable in self._accesses]

    @property
    def _leaves(self):
        return (*self.inputs, *(access.before for access in self._accesses.values()))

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
        graph = Graph(self._leaves, (tensor,)).mapped_extents(value_of)
        (x,) = graph.evaluate([*arrays, *self.state])
        assert x.shape == mapped_extents(tensor.extents, value_of)
        x = x.ravel()
        return [int(n) for n in (x.view(f"i{x.itemsize}") if x.dtype.kind == "f" else x)]

    def _read(self, tensor):
        leaves = [x for node in ancestors([tensor], lambda _: False) for x in node.inputs]
        known = set(self._leaves)
        if tensor.size > 512 or any(not x.node and x not in known for x in [tensor, *leaves]):
            raise NotConstantError(tensor)
        values = self._bits(tensor, self._arrays, self.env.sizes)
        self.reads.append(tensor)
        self.env.stage += 1
        return [new_symbol(self.env, n, least=None) for n in values]


def traced_afresh(function, arrays):
    """The outputs of a trace that knows every size."""
    trace = Trace(function, arrays, specialization="exact")
    return trace.graph.evaluate([*map(np.asarray, arrays), *trace.state])


def shapes_to_try(trace, seed=0, *, drawn=4, longest=600, most_elements=200_000):
    """Other shapes for the inputs: 0, 1, both sides of each guard's edge, and some at random.

    Axes vary alone, together with those that guards tie them to, and with all of the same extent.
    """
    extents = [n for x in trace.inputs for n in x.extents]
    sizes = trace.env.sizes[: len(extents)]
    free = [i for i, n in enumerate(extents) if isinstance(n, Symbolic)]
    tied = _classes(free, lambda i: formula_of(extents[i]))
    equal = _classes(free, sizes.__getitem__)
    verdicts = _verdicts(trace.env)

    found = []
    for axes in dict.fromkeys([*tied, *equal, *((i,) for i in free)]):

        def resized(n, axes=axes):
            return [n if i in axes else size for i, size in enumerate(sizes)]

        edges = _edges(lambda n, resized=resized: verdicts(resized(n)), sizes[axes[0]], longest)
        found += map(resized, sorted({0, 1, *edges}))

    # Each step is kept if the guards still hold, so that several axes come to differ at once.
    random, present = np.random.default_rng(seed), sizes
    for _ in range(drawn):
        for axes in [*tied, *equal]:
            n = sizes[axes[0]]
            n = int(random.choice([2 * n, n + 1, *random.integers(1, 2 * n + 4, 2)]))
            step = [n if i in axes else size for i, size in enumerate(present)]
            present = step if all(verdicts(step)) else present
        found.append(present)

    ends = list(itertools.accumulate((x.ndim for x in trace.inputs), initial=0))
    shapes = [
        tuple(tuple(x[a:b]) for a, b in itertools.pairwise(ends)) for x in found if x != sizes
    ]
    return [x for x in dict.fromkeys(shapes) if sum(map(math.prod, x)) <= most_elements]


def _classes(items, key):
    keys = {item: key(item) for item in items}
    return list(dict.fromkeys(tuple(x for x in items if keys[x] == keys[item]) for item in items))


def _verdicts(env):
    """From the inputs' extents to whether each guard holds that needs no data."""
    guards = [x for x in env.guards if not env.stage_of(x.polynomial)]
    values = env.formulas_for([], [x.polynomial for x in guards]).compiled()
    holds = {">=": lambda n: n >= 0, "==": lambda n: n == 0, "!=": lambda n: n != 0}
    return lambda sizes: [holds[x.relation](n) for x, n in zip(guards, values(sizes), strict=True)]


def _edges(verdicts, start, longest):
    """The neighbouring extents between which a verdict changes."""
    near = range(max(start - 8, 0), start + 9)
    samples = sorted({*range(9), *near, *(n for k in range(12) if (n := start << k) <= longest)})
    spans = list(itertools.pairwise([*samples, max(longest, samples[-1])]))
    while spans:
        low, high = spans.pop()
        if verdicts(low) == verdicts(high):
            continue
        if high - low == 1:
            yield from (low, high)
        else:
            spans += [(low, middle := (low + high) // 2), (middle, high)]


def resized_like(x, shape, random):
    """An array of `shape` whose elements are drawn from those of `x`, and so are in its range."""
    x = np.asarray(x)
    if x.shape == shape:
        return x
    return random.choice(x.ravel(), shape) if x.size else np.ones(shape, x.dtype)
