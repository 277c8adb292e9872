"""Layers that read one input: which become one, and that nothing is then copied."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import Case, check_cases, trace

from clarinet import nn
from clarinet.ir.primitives import Convolution, MatMul, producer_of
from clarinet.passes import optimize

# Equal extents, so that no mistake about an axis is caught by a shape.
random = Random()
X, MATRIX, ROW = random(8, 8, 8, 8), random(8, 8) / 3, random(8)


def products(function, x=X, for_gpu=True):
    graph = trace(function, x)
    optimized = optimize(graph, for_gpu=for_gpu)
    for found, wanted in zip(optimized.evaluate([x]), graph.evaluate([x]), strict=True):
        assert_close(found, wanted)
    return sum(isinstance(producer_of(x.primitive), Convolution | MatMul) for x in optimized.nodes)


def layer(x, seed, finish=nn.add, columns=8):
    random = Random(seed)
    return finish(nn.matmul(x, random(8, columns) / 3), random(columns))


def scores(a, b):
    return nn.matmul(a.transpose(0, 2, 1, 3), b.transpose(0, 2, 3, 1))


@pytest.mark.parametrize(
    ("count", "function"),
    [
        (2, lambda x: scores(layer(x, 1), layer(x, 2))),
        (2, lambda x: scores(nn.relu(layer(x, 1)), nn.relu(layer(x, 2)))),
        (2, lambda x: scores(nn.matmul(x, MATRIX), nn.matmul(x, -MATRIX))),
        (2, lambda x: scores(layer(x[:, ::-1], 1), layer(x[:, ::-1], 2))),
        (3, lambda x: scores(layer(x, 1), layer(-x, 2))),
        (3, lambda x: scores(layer(x, 1), layer(x.transpose(1, 0, 2, 3), 2))),
        (3, lambda x: scores(layer(x, 1), layer(x, 2, nn.subtract))),
        (3, lambda x: scores(layer(x, 1), layer(x, 2, lambda y, bias: y + bias[:, None]))),
        (3, lambda x: scores(layer(x, 1), layer(x, 2, lambda y, _: y + x))),
        (3, lambda x: scores(layer(x, 1), nn.matmul(x, X) + ROW)),
        (3, lambda x: scores(layer(x, 1), nn.matmul(MATRIX, x) + ROW)),
        (3, lambda x: scores(layer(x, 1), nn.relu(layer(x, 2)))),
        (3, lambda x: scores(layer(x, 1, columns=6), layer(x, 2, columns=6))),
        (3, lambda x: [scores(layer(x, 1), y := layer(x, 2)), y]),
        (3, lambda x: [scores(layer(x, 1), (y := nn.matmul(x, MATRIX)) + ROW), y]),
    ],
)
def test_sibling_layers(count, function):
    assert products(function) == count


def test_a_cpu_merges_only_products_in_half():
    def function(x):
        return scores(layer(x, 1), layer(x, 2))

    assert products(function, X.astype("f2"), for_gpu=False) == 2
    assert products(function, for_gpu=False) == 3
    assert products(inception, for_gpu=False) == 7


def conv(x, seed, filters=8, size=1, **options):
    random, options = Random(seed), {"padding": size // 2, "layout": "channels_last"} | options
    weights = random(filters, size, size, x.extents[-1] // options.get("groups", 1)) / (4 * size)
    return nn.relu(nn.conv(x, weights, random(filters), **options))


def inception(x):
    branches = conv(x, 1), conv(conv(x, 2, 16), 3, size=3), conv(conv(x, 4), 5, size=3)
    return conv(conv(nn.concatenate(branches, -1), 6), 7)


@pytest.mark.parametrize(
    ("count", "first", "second"),
    [
        (3, {}, {"filters": 16}),
        (3, {"size": 3, "stride": 2}, {"size": 3, "stride": 2}),
        (4, {}, {"size": 3}),
        (4, {}, {"stride": 2}),
        (4, {"groups": 2}, {"groups": 2}),
    ],
)
def test_sibling_convolutions(count, first, second):
    assert (
        products(lambda x: [conv(conv(x, 1, **first), 3), conv(conv(x, 2, **second), 4)]) == count
    )


@pytest.mark.parametrize("symbolic", [False, lambda _, axis: axis < 3])
def test_a_merged_layer_writes_straight_into_a_concatenation(symbolic):
    built = check_cases(
        [Case("inception", inception, [random(2, 3, 5, 8)])], "mobile", symbolic=symbolic
    )
    assert [step.name.partition("_")[0] for step in built.steps] == ["gemm"] * 5


def test_a_concatenation_that_is_an_output_gets_a_copy():
    def function(x):
        return nn.concatenate([conv(x, 1), conv(conv(x, 2), 3)], -1)

    check_cases([Case("output", function, [np.abs(random(1, 3, 5, 8))])], "mobile")
