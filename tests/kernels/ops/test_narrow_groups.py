"""Groups of a convolution that are merged for the tensor cores."""

from dataclasses import replace

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.blocks import conv
from support.harness import hardware, trace
from support.tuned_units import TENSOR_CORES

import clarinet
from clarinet.ir.primitives import Convolution, Window
from clarinet.ir.tensor import as_tensor
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.convolution.narrow_groups import with_merged_groups

random = Random()
SHAPES = pytest.mark.parametrize(
    ("channels", "filters", "groups", "left"),
    [(64, 64, 16, 2), (18, 54, 6, 2), (56, 28, 7, 7), (96, 96, 3, 3)],
)


def merged(profile, convolution, x, weights):
    operands = Operand.fresh(x.shape, x.dtype), Operand.constant(as_tensor(weights))
    convolution, weights = with_merged_groups(Emitter(profile), convolution, *operands)
    return convolution, weights.as_constant().fold()


@SHAPES
def test_merged_weights_give_the_same(channels, filters, groups, left):
    x = random(1, 5, 4, channels).astype("f2")
    weights = random(filters, 3, 3, channels // groups).astype("f2")
    convolution = Convolution(Window((3, 3), (1, 1), (1, 1), ((1, 1), (1, 1))), groups)
    fewer, blocks = merged(TENSOR_CORES, convolution, x, weights)
    assert fewer.groups == left
    assert_close(*fewer.evaluate([x, blocks]), *convolution.evaluate([x, weights]))
    without = replace(TENSOR_CORES, has_tensor_cores=False)
    assert merged(without, convolution, x, weights)[0] == convolution


@SHAPES
def test_on_tensor_cores(channels, filters, groups, left):
    if not hardware().has_tensor_cores:
        pytest.skip("the device has no tensor cores")

    def layer(x):
        return conv(x, filters, 3, groups, stride=2)

    x = random(2, 9, 11, channels).astype("f2")
    (expected,) = trace(layer, x).evaluate([x])
    np.testing.assert_allclose(clarinet.Session(layer)(x), expected, rtol=1e-2, atol=1e-2)
