"""`nn.attention` against ONNX Runtime's operator, and what it refuses."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.onnx_cases.case import op

import clarinet
from clarinet import nn

random = Random()
Q, K, V = random(2, 4, 3, 8), random(2, 2, 7, 8), random(2, 2, 7, 6)
POSITIONS = np.arange(7)


def attention(*inputs, **options):
    return clarinet.Session(lambda q: nn.attention(q, *inputs, **options), device="reference")(Q)


def by_onnxruntime(mask, **attributes):
    spread = np.broadcast_to(mask, (2, 4, 3, 7)).copy()
    return op("Attention", Q, K, V, spread, opset=23, **attributes).expected()[0]


@pytest.mark.parametrize("mask", [random(7), random(2, 1, 3, 7), random(4, 1, 7) > -1])
def test_a_mask_a_scale_and_a_cap(mask):
    options = {"scale": 0.7, "softcap": 1.5}
    assert_close(attention(K, V, mask, **options), by_onnxruntime(mask, **options))


@pytest.mark.parametrize("window", [None, 2])
@pytest.mark.parametrize("lengths", [None, 5, [7, 4]])
def test_causal_queries_are_the_last_of_the_live_keys(lengths, window):
    own = np.reshape(7 if lengths is None else lengths, (-1, 1, 1, 1)) - [[3], [2], [1]]
    is_seen = (own >= POSITIONS) & (own - (window or 7) < POSITIONS)
    found = attention(K, V, causal=True, lengths=lengths, window=window)
    assert_close(found, by_onnxruntime(is_seen))


def test_what_lies_beyond_the_live_length_is_ignored():
    keys, values = (np.where(POSITIONS[:, None] < 4, x, np.float32("nan")) for x in (K, V))
    assert_close(attention(keys, values, lengths=4), by_onnxruntime(POSITIONS < 4))


def test_a_query_that_sees_nothing_gives_zeros():
    assert not attention(K, V, np.zeros(7, bool)).any()
    assert not attention(K[:, :, :0], V[:, :, :0]).any()


def test_memory_is_linear_in_the_length():
    """The scores would be 2**34 numbers."""
    feed = {"x": np.zeros((1, 1, 1 << 17, 8), "f4")}
    report = clarinet.tools.inspect(
        lambda x: nn.attention(x, x, x, causal=True), feed, target="mali-g610"
    )
    assert [step.kernel for step in report.steps][-1:] == ["flash_teams"]


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ((K[0], V[0]), {}, "batch, head, position, feature"),
        ((K, V[:, :, :5]), {}, "a value for each key"),
        ((V, V), {}, "the same features"),
        ((random(2, 3, 7, 8),) * 2, {}, "for each head of keys"),
        ((K, V, random(3, 6)), {}, "does not fit scores"),
        ((K, V, np.ones(7, "int64")), {}, "booleans or floats"),
        ((K, V), {"window": 2}, "needs causal"),
        ((K, V), {"window": 2.5, "causal": True}, "whole number, not 2.5"),
        ((K, V), {"window": 0, "causal": True}, "whole number, not 0"),
        ((K, V), {"lengths": 2.5}, "must be an integer"),
        ((K, V), {"lengths": [1, 2, 3]}, "one for each item"),
    ],
)
def test_misfits(inputs, options, message):
    with pytest.raises(clarinet.ModelError, match=message):
        attention(*inputs, **options)
