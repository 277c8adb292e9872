"""The passes that make up for what a device lacks."""

import numpy as np
import pytest
from support import wide_cases
from support.harness import trace

from clarinet import Quantization, nn, vision
from clarinet.ir.tensor import elementwise
from clarinet.kernels.lowering import why_unsupported
from clarinet.kernels.targets.named import TARGETS
from clarinet.passes import correct_quotients, narrow_sums, optimize, split_into_words

CASES = [*wide_cases.arithmetic(), *wide_cases.movement(), *wide_cases.products()]


def in_words(graph):
    """The graph, and how many of its nodes a device without int64 would leave to the host."""
    graph = optimize(graph, legalizations=[narrow_sums, split_into_words])
    return graph, sum(bool(why_unsupported(node, TARGETS["v3d"])) for node in graph.nodes)


@pytest.mark.parametrize("case", CASES, ids=lambda x: x.label)
def test_words_give_what_int64_does(case):
    graph = trace(case.function, *case.inputs)
    expanded, on_host = in_words(graph)
    assert on_host == 0
    for found, wanted in zip(*(x.evaluate(case.inputs) for x in (expanded, graph)), strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)


def test_what_pairs_cannot_do_is_joined_for_the_host():
    inputs = wide_cases.each_with_each(wide_cases.EDGES, wide_cases.EDGES)
    graph = trace(lambda a, b: nn.sum(elementwise("divide", a[::2] + 1, b[::2])[:9] * 3), *inputs)
    expanded, on_host = in_words(graph)
    assert on_host == 1
    assert expanded.evaluate(inputs) == graph.evaluate(inputs)


@pytest.mark.parametrize(
    ("function", "corrected"),
    [
        (lambda x: nn.quantize(x, Quantization(0.3, 0)), 1),
        (lambda x: nn.round(x * (127 / nn.max(x / 3))), 2),
        (lambda x: x / 3, 0),
        (lambda x: nn.round(x) / 3, 0),
        (lambda x: nn.floor(nn.matmul(x / x, x)), 0),
        (lambda x: vision.warp_perspective(x, x, interpolation="nearest"), 1),
    ],
)
def test_only_quotients_that_decide_an_integer_are_corrected(function, corrected):
    graph = correct_quotients(trace(function, np.ones((3, 3), np.float32)))
    assert sum("nearest_quotient" in repr(x.primitive) for x in graph.nodes) == corrected
