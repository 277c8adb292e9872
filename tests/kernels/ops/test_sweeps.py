"""Too many kernels for the quick suite: `make sweep` runs these."""

import itertools

import numpy as np
import pytest
from support import kernel_cases as cases
from support.harness import PROFILES, check_cases, executor

from clarinet import nn

pytestmark = [pytest.mark.sweep, pytest.mark.parametrize("profile", PROFILES)]

AWKWARD = [1, 2, 3, 5, 7, 8, 9, 13, 15, 16, 17, 31, 32, 33, 63, 65, 127, 129]


def dtypes(profile):
    return cases.DTYPES + ["float64"] * executor(profile).profile.has_float64


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("family", cases.FAMILIES)
def test_every_family_in_every_mode(family, profile, symbolic):
    check_cases(family(), profile, symbolic=symbolic)


@pytest.mark.parametrize("length", [1, 19])
def test_every_operation_in_every_type(profile, length):
    check_cases(cases.operations(dtypes(profile), length), profile)


@pytest.mark.parametrize("length", [1, 19])
def test_every_cast(profile, length):
    check_cases(cases.casts(list(itertools.permutations(dtypes(profile), 2)), length), profile)


@pytest.mark.parametrize("seed", range(6))
def test_random_shapes(profile, seed):
    generator = np.random.default_rng(seed)

    def pick(options=AWKWARD):
        return options[generator.integers(len(options))]

    drawn = []
    for _ in range(6):
        rows, depth, columns, channels = pick(), pick(), pick(), pick(AWKWARD[:14])
        image = (pick([1, 2]), pick(AWKWARD[:9]), pick(AWKWARD[:11]))
        size, groups = (pick([1, 2, 3, 5]), pick([1, 3, 4])), pick([1, 1, 2, 3])
        window = {"stride": pick([1, 2, 3]), "dilation": pick([1, 2]), "padding": "same"}
        drawn += [
            cases.matmul((rows, depth), (depth, columns), constant=pick([True, False])),
            cases.conv(
                (*image, channels * groups), columns * groups, size, groups=groups, **window
            ),
            cases.conv((*image, channels), channels * groups, size, groups=channels, **window),
            cases.layer(
                pick([nn.max_pool, nn.avg_pool]), (*image, channels), size, **window, **cases.LAST
            ),
            cases.layer(pick([nn.sum, nn.max]), (rows, depth, channels), pick([0, 1, 2, (0, 2)])),
            cases.layer(pick([nn.softmax, nn.layer_norm]), (rows, columns)),
        ]
    check_cases(drawn, profile, symbolic=bool(seed % 2))
