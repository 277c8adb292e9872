"""A map of a concatenation, as the epilogue of its parts."""

import pytest
from support.arrays import Random, assert_close
from support.blocks import conv
from support.harness import Case, check_cases, count, trace

from clarinet import nn
from clarinet.ir.primitives import Map
from clarinet.passes import optimize

random = Random()
X, SCALE = random(2, 5, 6, 12), random(12)


def branches(x):
    return [conv(x, 7, 3), nn.avg_pool(x[..., :5], 3, stride=1, padding=1, layout="channels_last")]


def joined(parts, axis=-1):
    return nn.concatenate(parts, axis)


def normalized(x):
    return x + nn.silu(SCALE * joined(branches(x)) + 1)


@pytest.mark.parametrize(
    ("maps", "function"),
    [
        (0, normalized),
        (0, lambda x: x - joined([nn.relu(conv(x, 8)) * x[..., 4:], conv(x, 4)])),
        (0, lambda x: joined([conv(x[:, :2], 12), conv(x[:, 2:], 12, 3)], 1) * x),
        (0, lambda x: joined(branches(x)) * joined(branches(x)[::-1])),
        (0, lambda x: nn.relu(joined([y := conv(x, 4), y]))),
        (1, lambda x: [nn.relu(y := joined(branches(x))), y]),
        (1, lambda x: [nn.relu(joined(parts := branches(x))), parts[0]]),
        (1, lambda x: nn.relu(joined([conv(x, 4), x]))),
    ],
)
def test_what_is_distributed(maps, function):
    graph = trace(function, X)
    result = optimize(graph)
    assert sum(isinstance(node.primitive, Map) for node in result.nodes) == maps
    for found, wanted in zip(result.evaluate([X]), graph.evaluate([X]), strict=True):
        assert_close(found, wanted)


def test_on_the_device():
    assert not count(
        check_cases([Case("normalized", normalized, [X])], symbolic=lambda _, axis: axis < 3), "map"
    )
