"""Quantizing weights on loading, and quantizations with bits and blocks."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import trace

from clarinet import ModelError, Quantization, nn

random = Random()
WEIGHTS = random(6, 80)


def steps_of(graph):
    return [type(x.primitive).__name__ for x in graph.nodes if x.inputs[1:]]


@pytest.mark.parametrize("block_size", [None, 16, 32, 7])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_a_weight_is_within_a_step(bits, block_size):
    found = nn.quantize_weights(WEIGHTS, bits, block_size).fold()
    for first in range(0, 80, block_size or 80):
        block = np.s_[:, first : first + (block_size or 80)]
        step = np.abs(WEIGHTS[block]).max(1, keepdims=True) / 2 ** (bits - 1)
        error = np.abs(found[block] - WEIGHTS[block]) / step
        assert error.max() < 1.1
        assert np.median(error) < 0.4


@pytest.mark.parametrize("size", [1e-7, 1e-20, 1e9])
@pytest.mark.parametrize("bits", [4, 8])
def test_a_row_beyond_the_range_of_half_is_rounded_as_finely(bits, size):
    weights = random(2000, 80)  # More than are rounded at a time.
    weights[-1] *= size
    error = np.abs(nn.quantize_weights(weights, bits).fold() - weights).max(1)
    assert (error < 1.1 * np.abs(weights).max(1) / 2 ** (bits - 1)).all()


def test_products_and_lookups_read_it_packed():
    table, tokens = nn.quantize_weights(WEIGHTS), np.int32([5, 0, -2])
    graph = trace(lambda tokens: nn.take(table, tokens) @ table.T, tokens)
    assert steps_of(graph) == ["QuantizedGather", "QuantizedMatMul"]
    assert_close(graph.evaluate([tokens])[0], table.fold()[tokens] @ table.fold().T)


def test_a_product_across_the_blocks_gets_floats():
    table, x = nn.quantize_weights(WEIGHTS), random(2, 6)
    graph = trace(lambda x: x @ table, x)
    assert steps_of(graph) == ["MatMul"]
    assert_close(graph.evaluate([x])[0], x @ table.fold())


def test_integers_with_bits_and_blocks():
    scales, zeros = np.abs(random(6, 5)) / 4 + 0.1, random(6, 5, dtype="uint8") % 16
    quantization = Quantization(scales, zeros, axis=1, bits=4, block_size=16)
    scale, zero = (np.repeat(x, 16, 1).astype("float32") for x in (scales, zeros))
    levels = nn.quantize(WEIGHTS, quantization, "uint8").fold()
    assert_close(levels, np.clip(np.rint(WEIGHTS / scale) + zero, 0, 15).astype("uint8"))

    x = random(3, 80)
    graph = trace(lambda x: nn.linear(x, nn.quantized(levels, quantization)), x)
    assert steps_of(graph) == ["QuantizedMatMul"]
    assert_close(graph.evaluate([x])[0], x @ ((levels - zero) * scale).T)
    graph = trace(lambda levels: nn.dequantize(levels, quantization), levels)
    assert_close(graph.evaluate([levels])[0], (levels - zero) * scale)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.quantize_weights(WEIGHTS, 3), "bits must be 2, 4 or 8"),
        (lambda: nn.quantize_weights(WEIGHTS, 4, 0), "block_size must be"),
        (lambda: nn.quantize_weights(WEIGHTS[0]), "must be a matrix"),
        (lambda: nn.quantize_weights(WEIGHTS * np.nan), "must be finite"),
        (lambda: nn.linear(random(2, 79), nn.quantize_weights(WEIGHTS)), "cannot be multiplied"),
        (lambda: nn.quantized(np.int8([8]), Quantization(1, bits=4)), "do not fit in 4 bits"),
        (lambda: nn.quantize(WEIGHTS, Quantization([1, 2], axis=1, block_size=16)), "blocks of 16"),
    ],
)
def test_misfits(call, message):
    with pytest.raises(ModelError, match=message):
        call()
