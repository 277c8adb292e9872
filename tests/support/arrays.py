"""Seeded data, and comparing results."""

import numpy as np

# Relative to an element and to the largest one: sums that cancel keep their terms' rounding.
TOLERANCES = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-12}


class Random:
    def __init__(self, seed=0):
        self.generator = np.random.default_rng(seed)

    def __call__(self, *shape, dtype="float32"):
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            return np.asarray(self.generator.standard_normal(shape), dtype)
        low, high = {"b": (0, 2), "u": (0, 100), "i": (-50, 50)}[dtype.kind]
        return np.asarray(self.generator.integers(low, high, shape), dtype)


def assert_close(found, expected, label=""):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), label
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(found, expected, err_msg=label)
        return
    tolerance = TOLERANCES[expected.dtype.name]
    largest = np.abs(expected[np.isfinite(expected)]).max(initial=0).item()
    np.testing.assert_allclose(found, expected, tolerance, tolerance * largest, err_msg=label)
