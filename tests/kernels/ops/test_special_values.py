"""NaN and infinity reach the same outputs as they do in the reference, and no others."""

import numpy as np
import pytest
from support import kernel_cases as cases
from support.harness import Case, check_cases, count

from clarinet import nn


def spoiled(case):
    """The case once with each special value, in one element of its first input."""
    for value in (np.nan, np.inf, -np.inf):
        x = case.inputs[0].copy()
        if x.dtype.kind == "f" and x.size:
            x.flat[x.size * 3 // 7] = value
            yield Case(f"{case.label} with {value}", case.function, [x, *case.inputs[1:]])


def root(x):
    return nn.power(x, np.float32([0.5]))


def activations():
    functions = [nn.relu, nn.relu6, nn.sigmoid, nn.tanh, nn.gelu, nn.silu, nn.hard_swish, nn.elu]
    functions += [nn.softplus, nn.mish, nn.leaky_relu, nn.hard_sigmoid, root]
    return [cases.layer(function, (19,)) for function in functions]


FAMILIES = [cases.convolutions, cases.matmuls, cases.windows, cases.reductions, cases.movements]
FAMILIES += [activations]
QUICK = [(activations, "cpu")]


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


@pytest.mark.parametrize("profile", ["cpu", pytest.param("mobile", marks=pytest.mark.sweep)])
@pytest.mark.parametrize("tile", [2, 4])
def test_winograd_does_not_spread_them(tile, profile, force):
    force("winograd", tile)
    case = cases.conv((36, 9, 7, 9), 17, (3, 3), padding=1)
    for image, (row, column) in enumerate(np.ndindex(6, 6)):  # Each place in a patch.
        case.inputs[0][image, row + 3, column, image % 9] = [np.nan, np.inf, -np.inf][image % 5 % 3]
    assert count(check_cases([case], profile), "winograd_outputs") == 1
