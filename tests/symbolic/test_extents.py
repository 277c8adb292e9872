"""A program gives on symbolic extents what it would on plain ones, wherever its guards hold."""

import itertools
import operator
import random

import numpy as np
import pytest

from clarinet.symbolic import (
    ShapeEnv,
    divide,
    formula_of,
    is_multiple,
    is_static,
    maximum,
    minimum,
    new_symbol,
    surely_at_most,
    surely_equal,
    typical,
)

SIZES = list(itertools.product(range(7), range(7), (0, 1, 5)))
ARITHMETIC = [
    *(operator.add, operator.sub, operator.mul, maximum, minimum) * 2,
    lambda a, _: a // 2,
    lambda a, _: (a + 2) // 3,
    lambda a, _: a % 4,
    lambda a, _: a // -3,
    lambda a, b: a // b if b > 0 else abs(a),
    lambda a, b: a % b if b > 0 else -a,
]
DECISIONS = [
    min,
    max,
    lambda a, b: a + 1 if a == b else b,
    lambda a, b: a if a else b,
    lambda a, b: a * 2 if a >= 3 else b,
    lambda a, _: len(range(a)),
]


def program(seed, sizes):
    chance, values = random.Random(seed), [*sizes, 1, 2, 3]
    for _ in range(9):
        function = chance.choice(ARITHMETIC * 2 + DECISIONS)
        values.append(function(chance.choice(values), chance.choice(values[:3] + values[-2:])))
    return values


def traced(seed, hints):
    env = ShapeEnv()
    return env, program(seed, [new_symbol(env, n) for n in hints])


@pytest.mark.parametrize("first", range(0, 90, 30))
def test_traces_are_right_and_divide_the_sizes_among_them(first):
    for seed in range(first, first + 30):
        regions = []
        for hints in random.Random(seed).sample(SIZES, 3):
            env, values = traced(seed, hints)
            pairs = list(itertools.permutations(range(len(values)), 2))
            at_most = [(i, j) for i, j in pairs if surely_at_most(values[i], values[j])]
            equal = [(i, j) for i, j in pairs if surely_equal(values[i], values[j])]
            even = [i for i, n in enumerate(values) if is_multiple(n, 2)]
            formulas = env.formulas(0, list(map(formula_of, values)))
            evaluate = formulas.compiled()
            served = {x: results for x in SIZES if (results := evaluate(x)) is not None}
            assert hints in served
            assert formulas.hold(np.transpose(SIZES)).tolist() == [x in served for x in SIZES]
            for sizes, results in served.items():
                assert results == program(seed, sizes), (seed, hints, sizes)
                assert all(results[i] <= results[j] for i, j in at_most)
                assert all(results[i] == results[j] for i, j in equal)
                assert all(results[i] % 2 == 0 for i in even)
            regions.append(set(served))
        assert all(a == b or not a & b for a, b in itertools.combinations(regions, 2)), seed


@pytest.mark.parametrize(
    "use",
    [
        int,
        float,
        hash,
        str,
        range,
        np.arange,
        np.zeros,
        lambda n: np.array([n, 1]),
        lambda n: n / 2,
    ],
)
def test_whatever_needs_the_number_pins_it(use):
    env = ShapeEnv()
    n = new_symbol(env, 5)
    assert not isinstance(n, int)
    assert repr(use(n)) == repr(use(5))
    evaluate = env.formulas(0).compiled()
    assert (evaluate([5]), evaluate([6])) == ([], None)
    assert not is_static(n)


@pytest.mark.parametrize("end", [2**63 - 1, 2**63 + 1, 2**70])
def test_guards_on_arrays_are_exact_beyond_int64(end):
    env = ShapeEnv()
    n = new_symbol(env, 5, least=None)
    assert minimum(n + end, 2 * n + end - 3) - end < 7
    assert env.formulas(0).hold([np.arange(9)]).tolist() == [n < 7 for n in range(9)]


def test_strided_extents_compare_without_a_guard():
    env = ShapeEnv()
    n = new_symbol(env, 37)
    assert ((n + 1) // 2 + 1) // 2 == (n + 3) // 4
    assert is_multiple(n + -n % 8, 8)
    assert surely_equal(divide(3 * n * n + n, n), (3 * n + 1, 0))
    assert not env.guards


@pytest.mark.parametrize(("size", "least", "most"), [(2, 1, 3), (4, 4, 15), (63, 16, 63)])
def test_a_class_has_one_typical_size(size, least, most):
    env = ShapeEnv("classes")
    assert typical(new_symbol(env, size)) == 2 * least
    served = env.formulas(0).hold([np.arange(300)])
    assert np.flatnonzero(served).tolist() == list(range(least, most + 1))
