"""Attention that is written out: what is found, and what only looks like it."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import trace

from clarinet import nn
from clarinet.ir.primitives import Attention, View, producer_of
from clarinet.passes import optimize

random = Random()
X = random(4, 8, 8)


def optimized(function, *inputs):
    """The nodes that compute, which have to keep the value."""
    graph = trace(function, *inputs)
    result = optimize(graph)
    for found, wanted in zip(result.evaluate(inputs), graph.evaluate(inputs), strict=True):
        assert_close(found, wanted)
    return [node for node in result.nodes if not isinstance(node.primitive, View)]


def each(table):
    return pytest.mark.parametrize(("is_found", "function"), table.values(), ids=table)


def scores(x):
    return nn.matmul(x, x.transpose(0, 2, 1))


def is_nan(x):
    return nn.not_equal(x, x)


def mixed(x, change=lambda probabilities: probabilities):
    return nn.matmul(change(nn.softmax(scores(x))), x)


@each(
    {
        "plain": (True, mixed),
        "zero for NaN": (True, lambda x: mixed(x, lambda y: nn.where(is_nan(y), 0, y))),
        "one for NaN": (False, lambda x: mixed(x, lambda y: nn.where(is_nan(y), 1, y))),
        "zero but for NaN": (False, lambda x: mixed(x, lambda y: nn.where(is_nan(y), y, 0))),
        "zeroed rows": (True, lambda x: mixed(x, lambda y: nn.where(x[..., :1] > 0, 0, y))),
        "zeroed columns": (False, lambda x: mixed(x, lambda y: nn.where(x[:, :1] > 0, 0, y))),
        "scaled probabilities": (False, lambda x: mixed(x, lambda y: y * 2)),
        "transposed probabilities": (False, lambda x: mixed(x, lambda y: y.transpose(0, 2, 1))),
        "channels first": (True, lambda x: x @ nn.softmax(scores(x)).transpose(0, 2, 1)),
        "channels first, with queries and keys of two lengths": (
            True,
            lambda x: nn.matmul(x[:, :3], nn.softmax(x[:, :5] @ x).transpose(0, 2, 1)),
        ),
        "another axis": (False, lambda x: nn.matmul(nn.softmax(scores(x), 1), x)),
        "log-softmax": (False, lambda x: nn.matmul(nn.log_softmax(scores(x)), x)),
        "probabilities on the right": (False, lambda x: nn.matmul(x, nn.softmax(scores(x)))),
        "probabilities on both sides": (False, lambda x: nn.matmul(y := nn.softmax(scores(x)), y)),
        "probabilities are added": (False, lambda x: nn.matmul(y := nn.softmax(scores(x)), x) + y),
        "probabilities are an output": (
            False,
            lambda x: [nn.matmul(y := nn.softmax(scores(x)), x), y],
        ),
        "scores are an output": (False, lambda x: [nn.matmul(nn.softmax(y := scores(x)), x), y]),
        "in half": (True, lambda x: mixed(x.astype("float16"))),
        "constant values": (False, lambda x: nn.matmul(nn.softmax(scores(x)), X)),
        "capped": (True, lambda x: nn.softmax(nn.tanh(scores(x)) * 3 + x) @ x),
        "masked": (True, lambda x: nn.softmax(nn.where(x[:, :1] > -1, scores(x), -1e9)) @ x),
        "two products": (True, lambda x: nn.softmax(scores(x) + scores(x * 2)) @ x),
        "one head": (True, lambda x: nn.softmax(x[0] @ x[1]) @ x[2]),
        "heads apart for the mask": (
            True,
            lambda x: nn.softmax((scores(x).reshape(2, 2, 8, 8) + x[0]).reshape(4, 8, 8)) @ x,
        ),
        "other rows": (
            False,
            lambda x: nn.softmax(scores(x).reshape(4, 4, 16)).reshape(4, 8, 8) @ x,
        ),
        "transposed scores": (False, lambda x: nn.softmax((x @ -x).transpose(0, 2, 1)) @ x),
    }
)
def test_what_is_found(is_found, function):
    nodes = optimized(function, X / 2)
    assert any(isinstance(producer_of(x.primitive), Attention) for x in nodes) == is_found


def test_repeated_and_scaled_keys_are_read_where_they_lie():
    def repeated(x):
        return nn.broadcast_to(x[:, :, None], (2, 2, 3, 9, 4)).reshape(2, 6, 9, 4)

    def function(q, k, v):
        return nn.softmax((q * 0.5) @ (repeated(k).transpose(0, 1, 3, 2) * 0.7)) @ repeated(v)

    (node,) = optimized(function, random(2, 6, 5, 4), random(2, 2, 9, 4), random(2, 2, 9, 4))
    assert [x.shape[1] for x in node.inputs] == [6, 2, 2]


def test_a_scale_that_is_computed_is_an_operand_of_the_scoring():
    def function(x, scale):
        return nn.softmax((x * scale) @ (scale * x.transpose(0, 1, 3, 2))) @ x

    *others, node = optimized(function, random(2, 3, 5, 4), random(1))
    assert len(node.inputs) == 4
    assert all(x.outputs[0].size == 1 for x in others)


@pytest.mark.parametrize("is_guarded", [False, True])
def test_a_row_that_is_all_masked_stays_what_it_was(is_guarded):
    def function(x, mask):
        y = nn.softmax(scores(x) + mask)
        return (nn.where(is_nan(y), 0, y) if is_guarded else y) @ x

    assert len(optimized(function, X, np.float32([[-np.inf]] + [[0]] * 7))) == 1
