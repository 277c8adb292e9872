"""What a NumPy user writes on a tensor gives what NumPy gives."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import Case, check_cases

import clarinet
from clarinet import nn

X = Random()(3, 4, 5, 2)
ROWS = np.int32([[2, -1, 0], [1, 1, -3]])
W = Random()(2, 5)
EXPRESSIONS = [
    "x.T",
    "x @ W",
    "W @ x",
    "x[0, 0].T @ x[1, 1, :, 0]",
    *(f"x.{name}()" for name in ("sum", "mean", "max", "min", "argmax", "argmin", "any", "all")),
    "x.prod(-1)",
    "x.sum(axis=(0, 2), keepdims=True)",
    "x.argmax(1)",
    "x.argmin(keepdims=True)",
    "(x > 1).any(2)",
    "(x > -1).all(-1)",
    "x[i]",
    "x[[2, 0]]",
    "x[[]]",
    "x[:, i]",
    "x[..., i[0], 1]",
    "x[i, i[0]]",
    "x[i, :, ROWS[:1]]",
    "x[1, ::-2, i]",
    "x[None, 1:, i, None, 2]",
    "x[:, i, ..., i[0, 2]]",
    "x[:, i, ..., i, :]",
    "x[:, i[0, 0]]",
    "x[x > 0]",
    "x[x > 9]",
    "x[:, x[0, :, :, 0] > 0, 1]",
    "x[[True, False, True], :, [1, 4]]",
]


def run(function, *inputs):
    return clarinet.Session(function, device="reference")(*inputs)


def test_sums_and_products_of_pixels_do_not_wrap_round():
    total, product = run(lambda x: (x.sum(), x.prod(1)), pixels := np.uint8([[200, 100], [3, 255]]))
    assert (total, product.tolist()) == (pixels.sum(), pixels.prod(1).tolist())


@pytest.mark.parametrize("text", EXPRESSIONS)
def test_an_expression(text):
    function = eval(f"lambda x, i: {text}")
    found, expected = run(function, X, ROWS), np.asarray(function(X, ROWS))
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_close(found, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x[[3]]", "index 3 is out of range"),
        ("x[[0.5]]", "has to hold integers"),
        ("x[[True, False]]", "does not fit"),
        ("x[[0, 1], [0, 1, 2]]", "cannot be broadcast"),
        ("x[0, 0, 0, 0, [0]]", "too many indices"),
        ("nn.top_k(x, 3)", "3 elements cannot be taken"),
        ("nn.top_k(x, 0.5)", "whole number"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(clarinet.ModelError, match=message):
        run(eval(f"lambda x: {text}"), X)


@pytest.mark.parametrize("axis", [0, 2, -1])
def test_sorting(axis):
    x = X.round(1)
    x[0, 0, 0, 0] = np.nan
    np.testing.assert_array_equal(run(lambda x: nn.sort(x, axis), x), np.sort(x, axis))
    descending = -np.sort(-x, axis)
    np.testing.assert_array_equal(run(lambda x: nn.sort(x, axis, descending=True), x), descending)
    values, positions = run(lambda x: nn.top_k(x, 2, axis), x)
    np.testing.assert_array_equal(values, descending.take([0, 1], axis))
    expected = np.argsort(-x, axis, kind="stable").take([0, 1], axis)
    np.testing.assert_array_equal(positions, expected, strict=True)


@pytest.mark.sweep
def test_on_the_device():
    texts = [x for x in EXPRESSIONS if "[x >" not in x and "> 0, " not in x]
    texts += ["nn.sort(x, 1)", "nn.top_k(x, 3, 2)"]
    check_cases([Case(x, eval(f"lambda x, i: {x}"), [X, ROWS]) for x in texts])
