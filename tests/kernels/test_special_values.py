"""NaN and infinity reach the same outputs as they do in the reference, and no others."""

import numpy as np
import pytest
from support import kernel_cases as cases
from support.arrays import Random
from support.harness import Case, check_cases

from clarinet import nn


def spoiled(case):
    """The case once with each special value, in one element of its first input."""
    for value in (np.nan, np.inf, -np.inf):
        x = case.inputs[0].copy()
        if x.dtype.kind == "f" and x.size:
            x.flat[x.size * 3 // 7] = value
            yield Case(f"{case.label} with {value}", case.function, [x, *case.inputs[1:]])


def activations():
    functions = [nn.relu, nn.relu6, nn.sigmoid, nn.tanh, nn.gelu, nn.silu, nn.hard_swish, nn.elu]
    functions += [nn.softplus, nn.mish, nn.leaky_relu, nn.hard_sigmoid]
    return [cases.layer(function, (19,)) for function in functions]


def network():
    weights = Random()(48, 48, 3, 3)

    def function(x):
        x = nn.max_pool(nn.relu(nn.conv(x, weights, padding=1)), 2)
        return [x, nn.softmax(x, 1)]

    return [Case("network", function, [Random(1)(1, 48, 40, 40)])]


FAMILIES = [cases.convolutions, cases.matmuls, cases.windows, cases.reductions, cases.movements]
FAMILIES += [activations, network]
QUICK = [(activations, "cpu"), (network, "cpu")]


@pytest.mark.parametrize(
    ("family", "profile"),
    [
        pytest.param(family, profile, marks=[pytest.mark.sweep] * ((family, profile) not in QUICK))
        for family in FAMILIES
        for profile in ("cpu", "mali", "desktop")
    ],
)
def test_special_values(family, profile):
    check_cases([x for case in family() for x in spoiled(case)], profile)
