"""Seeded random graphs of layers: fused and on the device, against the reference, unfused."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import PROFILES, Case, check_cases, executor, trace
from support.symbolic import Trace, shapes_to_try, traced_afresh

from clarinet import ModelError, nn
from clarinet.ir import shapes
from clarinet.ir.graph import Graph
from clarinet.ir.index_map import Span
from clarinet.nn.sequential import flat_nonzero
from clarinet.passes import optimize
from clarinet.runtime.guards import GuardedGraph
from clarinet.symbolic import formula_of, is_static, maximum, simplified

EXTENTS = [1, 2, 3, 4, 5, 7, 8, 12, 17]
LAYERS_IN_A_GRAPH = 8


class Grower:
    """Each method that starts with `add` takes a tensor of four axes and gives another."""

    def __init__(self, seed, x):
        self.generator, self.random = np.random.default_rng(seed), Random(seed)
        self.values = [x]

    def pick(self, options):
        return options[self.generator.integers(len(options))]

    def weights(self, *shape):
        return self.random(*shape) / np.float32(np.sqrt(np.prod(shape[1:])))

    def earlier(self, shape):
        """An earlier tensor, repeated and cut to `shape`, so that the graph is no mere chain."""
        x = self.pick(self.values)
        repeats = [-(-wanted // n) for wanted, n in zip(shape, x.shape, strict=True)]
        return nn.tile(x, repeats)[*map(slice, shape)]

    def add_convolution(self, x):
        groups, size = self.pick([1, 1, x.shape[1]]), (self.pick([1, 3]), self.pick([1, 2, 3]))
        filters = groups if groups > 1 else self.pick(EXTENTS)
        weight = self.weights(filters, x.shape[1] // groups, *size)
        options = {"stride": self.pick([1, 1, 2]), "groups": groups, "padding": "same"}
        return nn.conv(x, weight, self.weights(filters), **options)

    def add_transposed_convolution(self, x):
        return nn.conv_transpose(x[..., :5, :5], self.weights(x.shape[1], 3, 3, 2), stride=2)

    def add_linear(self, x):
        return nn.linear(x, self.weights(self.pick(EXTENTS), x.shape[-1]))

    def add_attention(self, x):
        scores = nn.matmul(x, self.earlier(x.shape).transpose(0, 1, 3, 2)) / x.shape[-1]
        return nn.matmul(nn.softmax(scores), x)

    def add_pooling(self, x):
        pool = self.pick([nn.max_pool, nn.avg_pool])
        return pool(x, self.pick([2, 3]), stride=self.pick([1, 2]), padding="same")

    def add_resizing(self, x):
        size = self.pick(EXTENTS), self.pick(EXTENTS)
        return nn.resize(x, size, mode=self.pick(["nearest", "linear"]))

    def add_batch_norm(self, x):
        return nn.batch_norm(x, *(abs(self.random(4, x.shape[1])) / 2 + 0.5))

    def add_normalization(self, x):
        axis = self.pick(range(4))
        if self.pick([True, False]):
            return self.pick([nn.softmax, nn.log_softmax])(x, axis)
        centered = x - nn.mean(x, axis, keepdims=True)
        return centered / nn.sqrt(nn.mean(centered**2, axis, keepdims=True) + 0.5)

    def add_activation(self, x):
        return self.pick([nn.relu, nn.tanh, nn.gelu, nn.hard_swish, nn.silu])(x)

    def add_arithmetic(self, x):
        other = self.earlier([self.pick([n, n, 1]) for n in x.shape])
        return self.pick([nn.add, nn.subtract, nn.maximum])(x, other) * nn.sigmoid(other)

    def add_selection(self, x):
        return nn.where(self.random(*x.shape[2:]) > 0, x, self.earlier(x.shape))

    def add_reduction(self, x):
        axes = self.generator.choice(4, self.pick([1, 2]), replace=False)
        return self.pick([nn.mean, nn.max])(x, axes, keepdims=True) + x

    def add_transpose(self, x):
        return x.transpose(self.generator.permutation(4))

    def add_reshape(self, x):
        return x.reshape(self.generator.permutation(x.shape))

    def add_slice(self, x):
        return x[*(slice(None, None, self.pick([1, 1, -1, 2])) for _ in x.shape)]

    def add_padding(self, x):
        sides = self.generator.integers(0, 2, (2, 2))
        return nn.pad(x, [0, 0, *sides], mode=self.pick(["constant", "constant", "edge"]))

    def add_concatenation(self, x):
        return nn.concatenate([x, self.earlier(x.shape)], self.pick(range(1, 4)))

    def add_gather(self, x):
        axis = self.pick(range(4))
        return nn.take(x, self.generator.integers(0, x.shape[axis], self.pick(EXTENTS[:6])), axis)


class AnyShapeGrower(Grower):
    """The same graph for any batch, height and width. The channels stay on the second axis."""

    add_linear = add_selection = Grower.add_activation

    def earlier(self, shape):
        """An earlier tensor, padded and cut to `shape`."""
        x = self.pick(self.values)
        more = [(0, maximum(wanted - n, 0)) for wanted, n in zip(shape, x.extents, strict=True)]
        return nn.pad(x, more, value=0.5)[*map(slice, shape)]

    def add_convolution(self, x):
        channels = x.extents[1]
        groups, size = self.pick([1, 1, channels]), (self.pick([1, 3]), self.pick([1, 2, 3]))
        filters = groups if groups > 1 else self.pick([*EXTENTS, 16])
        weight = self.weights(filters, channels // groups, *size)
        padding = self.pick(["same", "same", 1, 0])
        return nn.conv(x, weight, stride=self.pick([1, 1, 2]), groups=groups, padding=padding)

    def add_transposed_convolution(self, x):
        return nn.conv_transpose(x[..., :5], self.weights(x.extents[1], 3, 3, 2), stride=2)

    def add_attention(self, x):
        scores = nn.matmul(x, self.earlier(x.extents).transpose(0, 1, 3, 2)) / x.extents[-1]
        return nn.matmul(nn.softmax(scores), x)

    def add_batch_norm(self, x):
        return nn.batch_norm(x, *(abs(self.random(4, x.extents[1])) / 2 + 0.5))

    def add_arithmetic(self, x):
        other = self.earlier([self.pick([n, n, 1]) for n in x.extents])
        return self.pick([nn.add, nn.subtract, nn.maximum])(x, other) * nn.sigmoid(other)

    def add_transpose(self, x):
        return x.transpose(self.pick([(0, 1, 3, 2), (2, 1, 0, 3), (3, 1, 2, 0)]))

    def add_reshape(self, x):
        batch, channels, height, width = x.extents
        planes = self.pick([(width, height), (1, -1), (height * width, 1)])
        return x.reshape(batch, channels, *planes)

    def add_slice(self, x):
        parts = [slice(None), slice(None, None, -1), slice(None, None, 2), slice(-3, None)]
        return x[*(self.pick([*parts, slice(n // 2, None)]) for n in x.extents)]

    def add_concatenation(self, x):
        return nn.concatenate([x, self.earlier(x.extents)], self.pick(range(1, 4)))

    def add_gather(self, x):
        """A count that depends on the data, though on no rounding."""
        axis = self.pick([0, 2, 3])
        kept = flat_nonzero(nn.pad(self.values[0][0, 0, 0] > 0, [(1, 0)], value=True))
        return nn.take(x, kept, axis)


def case(seed, kind=Grower):
    def network(x):
        grower = kind(seed, x)
        layers = [getattr(grower, name) for name in dir(grower) if name.startswith("add")]
        for _ in range(LAYERS_IN_A_GRAPH):
            grower.values.append(grower.pick(layers)(grower.values[-1]))
        return [grower.values[-1], grower.pick(grower.values)]

    shape = np.random.default_rng(seed).choice(EXTENTS, 3)
    return Case(f"seed {seed}", network, [Random(seed)(1 + seed % 2, *shape)])


def test_the_passes_keep_a_graphs_meaning():
    for x in map(case, range(300)):
        graph = trace(x.function, *x.inputs)
        results = optimize(graph).evaluate(x.inputs), graph.evaluate(x.inputs)
        for found, wanted in zip(*results, strict=True):
            assert_close(found, wanted, x.label)


@pytest.mark.parametrize(
    "batch", [0, 1, *(pytest.param(n, marks=pytest.mark.sweep) for n in range(2, 32))]
)
def test_the_device_agrees_with_the_reference(batch):
    profile = list(PROFILES)[batch // 2 % len(PROFILES)] if batch > 1 else None
    cases = [case(seed) for seed in range(5 * batch, 5 * batch + 5)]
    check_cases(cases, profile, symbolic=bool(batch % 2))


def fitting_case(seed):
    """With a trace of it, or None if some window is larger than its input."""
    x = case(seed, AnyShapeGrower)
    try:
        return x, Trace(x.function, x.inputs, free=lambda _, axis: axis != 1)
    except ModelError:
        return None


def other_inputs(traced, seed):
    for (shape,) in shapes_to_try(traced, seed, drawn=2, longest=24, most_elements=6000):
        yield Random(seed)(*shape)


def assert_alike(found, expected, label):
    """At an extent of 1 a whole result may cancel to zero, so errors count against the inputs."""
    assert found.shape == expected.shape, label
    assert_close(*(np.append(x, np.float32(1)) for x in (found, expected)), label)


def check_optimized_traces(seeds):
    """Returns the number of other shapes that the traces have served."""
    served = 0
    for x, traced in filter(None, map(fitting_case, seeds)):
        traced.graph = optimize(traced.graph)
        for other in other_inputs(traced, 0):
            if graph := traced.at([other]):
                served += 1
                wanted = traced_afresh(x.function, [other])
                for found, expected in zip(graph.evaluate([other]), wanted, strict=True):
                    assert_alike(found, expected, f"{x.label} at {other.shape}")
    return served


@pytest.mark.parametrize(
    "first", [0, *(pytest.param(n, marks=pytest.mark.sweep) for n in range(30, 300, 30))]
)
def test_one_trace_is_right_wherever_its_guards_hold(first):
    assert check_optimized_traces(range(first, first + 30)) > 100


def test_a_missing_guard_is_found(monkeypatch):
    """Here a slice that the end of its axis cuts short is taken to be cut short at every size."""
    resolve = shapes._resolve_slice

    def unguarded(extent, part):
        if part == slice(None, 5) and extent.env.hint(formula_of(extent)) < 5:
            return Span(extent)
        return resolve(extent, part)

    monkeypatch.setattr(
        shapes, "_resolve_slice", lambda n, x: (resolve if is_static(n) else unguarded)(n, x)
    )
    with pytest.raises(AssertionError, match=r"seed \d+ at"):
        check_optimized_traces(range(30))


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(n, marks=pytest.mark.sweep) for n in range(2, 40))]
)
def test_one_executable_agrees_with_the_reference_wherever_its_guards_hold(seed):
    x, traced = next(filter(None, map(fitting_case, range(1000 * seed, 1000 * seed + 99))))
    graph = Graph(traced.inputs, (*traced.reads, *traced.graph.outputs)).mapped_extents(simplified)
    runner = executor(list(PROFILES)[seed % len(PROFILES)] if seed > 2 else None)
    executable = runner.compile(GuardedGraph(graph, traced.env, len(traced.reads)))
    served = 0
    for other in [*x.inputs, *other_inputs(traced, seed)]:
        if outcome := executable.run([other], list(other.shape)):
            served += 1
            wanted = traced_afresh(x.function, [other])
            for found, expected in zip(outcome[0], wanted, strict=True):
                assert_alike(found.numpy(), expected, f"{x.label} at {other.shape}")
    assert served > 1
