"""Before version 7.2, PoCL's own loads and stores of halves crash unless the vector is aligned."""

import pytest
from support import kernel_cases as cases
from support.arrays import Random
from support.harness import Case, check_cases

from clarinet import nn


@pytest.mark.parametrize("profile", [None, "cpu", "mobile"])
def test_rows_of_halves_start_anywhere(profile):
    x = Random()(37, 19, dtype="float16")
    check_cases(
        [
            cases.layer(nn.max, (37, 19), 0, dtype="float16"),
            cases.layer(nn.softmax, (5, 21), dtype="float16"),
            Case("shifted", lambda x: x[:, 1:] * x[0, :-1], [x]),
            Case("side by side", lambda x: nn.concatenate([x[:, :3] + 1, x * 2], 1), [x]),
        ],
        profile,
    )
