"""Attention's kernels, in each form and under each profile."""

import numpy as np
import pytest
from support.arrays import Random
from support.harness import PROFILES, Case, check_cases, hardware, needs_groups_of

from clarinet import nn
from clarinet.nn.attending import attend

random = Random()


def case(queries, keys, depth=16, width=16, heads=(4, 2), dtype="float32", *extras, **options):
    """Queries and keys lie by position, and values are transposed, so that no head is dense."""
    shapes = (queries, heads[0], depth), (keys, heads[1], depth), (heads[1], width, keys)

    def function(q, k, v, *rest):
        named = dict(zip([name for name, _ in extras], rest, strict=True))
        layer = attend if {"sinks", "starts"} & set(named) else nn.attention
        q, k, v = q.transpose(0, 2, 1, 3), k.transpose(0, 2, 1, 3), v.transpose(0, 1, 3, 2)
        return layer(q, k, v, **named, **options) + 1

    inputs = [random(2, *shape, dtype=dtype) for shape in shapes]
    label = f"{shapes} {dtype} {[name for name, _ in extras]} {options}"
    return Case(label, function, [*inputs, *(x for _, x in extras)])


def cache(queries, capacity, live, depth=16, heads=(6, 2), dtype="float32", **options):
    """What lies beyond the live length is NaN."""
    made = case(
        queries, capacity, depth, depth, heads, dtype, ("lengths", np.int32(live)), **options
    )
    for item, length in enumerate(live):
        made.inputs[1][item, length:] = made.inputs[2][item, ..., length:] = np.nan
    return made


def masked(queries, keys, **options):
    """The first query sees nothing."""
    mask = random(2, 1, queries, keys) > -0.5
    mask[:, :, 0] = False
    return case(queries, keys, 10, 7, (3, 3), "float32", ("mask", mask), **options)


def quick_cases():
    return [
        cache(37, 150, [131, 20], causal=True, window=70),
        cache(1, 2100, [2050, 3], dtype="float16", causal=True),
    ]


def further_cases():
    sinks, starts = ("sinks", random(4)), ("starts", np.int32([[5], [-3]]))
    return [
        masked(70, 67, softcap=2.0),
        masked(3, 21, causal=True),
        case(130, 130, 64, 64, (2, 1), "float16", causal=True),
        case(9, 40, 40, 136, (2, 2), "float32", ("mask", random(1, 2, 1, 40))),
        case(1, 33, 80, 136, (8, 1), scale=0.1),
        case(20, 19, 16, 16, (4, 2), "float32", sinks, starts),
        case(2, 2500, 16, 16, (4, 2), "float32", sinks, starts),
        case(5, 1, 1, 1),
        cache(1, 600, [0, 599], 64, causal=True, window=300),
        cache(6, 20, [0, 2], causal=True),
    ]


@pytest.mark.parametrize("profile", [None, "desktop"])
def test_a_prompt_and_a_token(profile):
    check_cases(quick_cases(), profile)


@pytest.mark.sweep
@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("profile", PROFILES)
def test_every_option(profile, symbolic):
    check_cases(quick_cases() + further_cases(), profile, symbolic=symbolic)


@pytest.mark.sweep
@pytest.mark.parametrize("profile", ["cpu", "desktop"])
def test_float64(profile):
    if not hardware().profile.has_float64:
        pytest.skip("the device has no float64")
    listed = [cache(n, 50, [45, 20], dtype="float64", causal=True) for n in (1, 19)]
    check_cases(listed, profile)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "tiling",
    [
        "decoding 16x16, 4 rows, 2 keys",
        "decoding 16x16, 2 rows, 1 keys",
        "direct 8x16, 2 rows, 2 keys",
        "staged 16x16, 4 rows, 2 keys",
    ],
)
def test_other_tilings(tiling, force):
    needs_groups_of(256)
    force("attention tiling", tiling)
    queries = 2 if tiling.startswith("decoding") else 70
    check_cases([cache(queries, 600, [555, 90], 64, causal=True)], "desktop")


@pytest.mark.sweep
def test_one_executable_serves_a_prompt_and_a_growing_cache():
    first, *others = (cache(n, m, [m, 3], causal=True) for n, m in ((9, 30), (1, 31), (2, 999)))

    def is_free(number, axis):
        return (number, axis) in ((0, 1), (1, 1), (2, 3))

    check_cases([first], "cpu", symbolic=is_free, others=[x.inputs for x in others])


@pytest.mark.parametrize(("warps", "wgmma"), [(2, False), (8, False), (4, True), (8, True)])
def test_on_tensor_cores(warps, wgmma, force, request):
    request.getfixturevalue("needs_warpgroups" if wgmma else "needs_tensor_cores")
    force("flash attention by warpgroups", wgmma)
    force("flash attention warps", warps)
    bias = "mask", random(2, 1, 77, 197, dtype="float16")
    listed = [
        case(128, 128, 64, 64, (3, 3), "float16"),
        case(77, 197, 32, 48, (2, 2), "float16", bias, softcap=3.0),
        case(20, 5, 128, 128, (4, 2), "float16", ("sinks", random(4))),
        case(70, 70, 40, 24, (2, 1), "float16", causal=True),
        case(65, 33, 80, 100, (1, 1), "float16"),
        cache(150, 400, [333, 0], 64, dtype="float16", causal=True, window=100),
    ]
    built = check_cases(listed, "desktop", symbolic=warps < 8)
    flashes = [x.source for x in built.steps if x.name.startswith("flash_tensor_cores")]
    assert ["wgmma" in source for source in flashes] == [wgmma] * len(listed)


@pytest.mark.sweep
def test_an_infinite_last_value_stays_infinite_in_decoding():
    random = Random()
    queries, keys, values = random(1, 2, 1, 8), random(1, 1, 5, 8), random(1, 1, 5, 8)
    values[0, 0, -1, 0] = np.inf
    check_cases([Case("infinite value", nn.attention, [queries, keys, values])], "desktop")
