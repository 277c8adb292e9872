"""Operators on integers so large that a sum, a square or a float32 on the way would lose them."""

import math

import numpy as np
import pytest
from support.arrays import assert_close
from support.harness import Case, check_cases
from support.onnx_cases.case import op

import clarinet

MOST, LEAST = 2**31 - 1, -(2**31)
POSITIVE = [[30000, 40000, 0], [MOST, MOST, MOST - 2], [2**24 + 1] * 3, [99999999, 14142, 1]]
POSITIVE += [[46341, 1, 1], [3, 4, 12], [10**9 + 25, -(10**9), 0]]
ROWS = [*POSITIVE, [LEAST, LEAST, LEAST + 1], [2**30, 2**30, -(2**30)], [-7, 2, 0], [0, 0, 0]]
TIMES = [[2**62 + 1, 2**62 + 2, 2**62 + 4], [-(2**62) - 1, -(2**62) - 2, -(2**62) - 4], [-1, 0, 0]]


def by_row(name, rows, dtype, formula=None):
    """With a `formula` on Python's integers where float64, and so ONNX Runtime, is too short."""
    oracle = formula and {"oracle": lambda *_: [np.array([*map(formula, rows)], dtype)]}
    return op(name, np.array(rows, dtype), [1], opset=18, keepdims=0, **oracle or {})


def truncated_mean(row):
    return abs(sum(row)) // len(row) * (1 if sum(row) > 0 else -1)


CASES = [
    *(by_row(f"Reduce{x}", ROWS, "i4") for x in ("Sum", "Mean", "Prod", "L1", "L2", "SumSquare")),
    *(by_row(f"Reduce{x}", ROWS, "i8") for x in ("Sum", "Mean", "L1", "L2")),
    *(by_row("ReduceLogSum", POSITIVE, dtype) for dtype in ("i4", "i8")),
    by_row("ReduceLogSumExp", [[2**24 + 1, 0, -5], [-3, -4, -9], [10**9] * 3], "i4"),
    by_row("ReduceLogSumExp", [[3, 4], [0, 2**32 - 1]], "u4", max),
    *(by_row(f"Reduce{x}", TIMES, "i8") for x in ("Prod", "L1", "SumSquare")),
    by_row("ReduceMean", TIMES, "i8", truncated_mean),
    by_row(
        "ReduceL2", [[3 * 10**10, 4 * 10**10], [2**35 - 1, 1]], "i8", lambda x: int(math.hypot(*x))
    ),
    op("Pow", np.int32([MOST, 99999999, 10**8, 46340**2 - 1, 0]), np.float32(0.5)),
    op(
        "Mean",
        np.int32([MOST, -7]),
        np.int32(MOST),
        oracle=lambda *_: [np.int32([MOST, 2**30 - 4])],
    ),
]


def session_of(case):
    return clarinet.Session(case.model, device="reference", fallback=False)


@pytest.mark.parametrize("case", CASES, ids=lambda x: f"{x.name}-{x.inputs[0].dtype}")
def test_the_result_is_exact_or_saturates(case):
    assert_close(session_of(case).run(None, case.feed)[0], case.expected()[0])


def on_the_device(cases):
    check_cases([Case(x.label, session_of(x), list(x.feed.values())) for x in cases])


def test_the_norm_on_the_device():
    on_the_device([by_row("ReduceL2", ROWS, "i4")])


@pytest.mark.sweep
def test_all_on_the_device():
    on_the_device(CASES)
