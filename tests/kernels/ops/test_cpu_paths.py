"""The kernels and the spellings that CPUs get."""

import math

import numpy as np
import pytest
from scipy import special
from support import kernel_cases as cases
from support.arrays import Random
from support.harness import Case, built, check_cases, count, executor, hardware, trace

from clarinet import Session, nn

random = Random()
INT32 = np.iinfo(np.int32)


@pytest.mark.parametrize(
    ("tile", "profile", "symbolic"),
    [
        (2, "cpu", False),
        (4, "cpu", False),
        pytest.param(2, "mobile", True, marks=pytest.mark.sweep),
        (4, "mobile", True),
    ],
)
def test_winograd_at_its_edges(tile, profile, symbolic, force):
    force("winograd", tile)
    weight = random(16, 16, 3, 3)
    convolutions = [
        cases.conv((1, 1, 1, 8), 8, (3, 3), padding=1),
        cases.conv((2, 9, 7, 13), 17, (3, 3), padding=1),
        cases.conv((1, 8, 6, 32), 16, (3, 3)),
        cases.conv((1, 3, 5, 16), 9, (3, 3), padding=((3, 0), (1, 2))),
        cases.conv((1, 5, 5, 16), 16, (3, 3), padding=1, dtype="float16"),
        Case("channels first", lambda x: nn.conv(x, weight, padding=1), [random(1, 16, 6, 9)]),
    ]
    schedule = check_cases(convolutions, profile, symbolic=symbolic)
    assert count(schedule, "winograd_outputs") == len(convolutions)


@pytest.mark.parametrize(
    ("side", "channels", "options", "tile"),
    [(40, 48, {}, 4), (6, 320, {}, 2), (40, 8, {}, 0), (40, 48, {"stride": 2}, 0)],
)
def test_the_shape_decides_on_winograd(side, channels, options, tile):
    case = cases.conv((1, side, side, channels), channels, (3, 3), padding=1, **options)
    last = check_cases([case], "cpu").steps[-1]
    assert f"of {tile} by {tile} pixels" in last.source if tile else last.name.startswith("gemm")


def test_winograd_is_not_chosen_if_its_tiles_outgrow_a_buffer():
    case = cases.conv((1, 40, 40, 48), 48, (3, 3), padding=1)
    graph, nbytes = trace(case.function, *case.inputs), case.inputs[0].nbytes
    schedule = built(executor("cpu", max_allocation=2 * nbytes), graph)
    assert count(schedule, "winograd") == 0
    assert count(built(executor("cpu"), graph), "winograd") == 2


@pytest.mark.parametrize("profile", ["cpu", "avx512", "neon"])
def test_wide_images_with_an_interior_and_wide_panels(profile):
    weight = random(24, 3, 5, 3)
    check_cases(
        [
            cases.conv((2, 7, 41, 3), 64, (3, 3), stride=2, padding=1),
            cases.conv((1, 6, 23, 12), 48, (2, 3), dilation=2, padding=((0, 1), (2, 0))),
            Case("planes", lambda x: nn.conv(x, weight, padding=2), [random(2, 3, 9, 29)]),
            cases.conv((1, 7, 29, 20), 20, (3, 3), groups=20, padding=1),
            cases.conv((1, 9, 41, 16), 16, (5, 5), groups=16, stride=2, padding=2),
            cases.integer_conv((1, 5, 29, 32), 32, (3, 3), groups=32),
            cases.integer_conv((1, 5, 29, 3), 32, (3, 3)),
            cases.matmul((1, 64), (64, 40), constant=True),
            cases.matmul((301, 260), (260, 40), constant=True),
        ],
        profile,
        compute_units=3,
    )


def test_large_layers_sweep_their_panels_and_prefetch():
    weights = random(8, 40)
    product = Case(
        "tall", lambda x, y: nn.matmul(x, weights) + y, [random(3301, 8), random(3301, 40)]
    )
    depthwise = cases.conv((1, 90, 93, 16), 16, (3, 3), groups=16, stride=2, padding=1)
    steps = check_cases([product, depthwise], "cpu", compute_units=2).steps
    assert any("part_steps = 1;" in x.source and "panels = 3;" in x.source for x in steps)
    assert all(("prefetch" in x.source) == hardware().profile.inline_builtins for x in steps)


@pytest.mark.parametrize("symbolic", [False, True])
def test_depthwise_and_pointwise_in_one_kernel(symbolic, force):
    force("fuse depthwise and pointwise", True)

    def pair(shape, filters, stride):
        channels = shape[-1]
        spatial, mixing = random(channels, 3, 3, 1), random(filters, 1, 1, channels)
        bias = random(channels)

        def function(x):
            options = {"stride": stride, "padding": 1, "groups": channels}
            middle = nn.relu(nn.conv(x, spatial, bias, **options, **cases.LAST))
            return nn.tanh(nn.conv(middle, mixing / 8, **cases.LAST))

        return Case(f"{shape} to {filters}", function, [random(*shape)])

    pairs = [pair((2, 4, 29, 16), 21, 1), pair((1, 5, 51, 8), 8, 2), pair((1, 1, 24, 24), 40, 1)]
    schedule = check_cases(pairs, "cpu", symbolic=symbolic)
    assert count(schedule, "separable_registers") == len(schedule.steps) == len(pairs)


@pytest.mark.parametrize(("profile", "symbolic"), [("cpu", False), ("mobile", True)])
def test_a_matrix_times_a_vector(profile, symbolic):
    matrix = random(19, 37)
    products = [
        cases.matmul((17, 33), (33, 1)),
        cases.matmul((2, 3, 64), (2, 64, 1), dtype="float16"),
        Case("constant matrix", lambda x: nn.matmul(matrix, x), [random(37)]),
        Case(
            "one query",
            lambda q, k: nn.matmul(q, k.transpose(0, 2, 1)),
            [random(2, 1, 24), random(2, 9, 24)],
        ),
    ]
    schedule = check_cases(products, profile, symbolic=symbolic)
    assert count(schedule, "gemv") == len(schedule.steps) == len(products)


def test_a_mean_for_each_colour_keeps_the_vectors():
    mean = random(3)
    schedule = check_cases([Case("colours", lambda x: x - mean, [random(5, 7, 3)])], "cpu")
    assert "float8" in schedule.steps[0].source


@pytest.mark.parametrize(
    ("function", "exact", "reach", "bound"),
    [
        (nn.exp, np.exp, 86.9, 4e-7),
        (nn.tanh, np.tanh, 12, 4e-7),
        (nn.erf, np.vectorize(math.erf), 6, 4e-7),
        (nn.sigmoid, lambda x: 1 / (1 + np.exp(-x.astype(float))), 86.9, 2e-6),
    ],
)
def test_the_stated_error_of_our_own_functions(function, exact, reach, bound):
    if not hardware().profile.inline_builtins:
        pytest.skip("the device uses its driver's functions")
    session = Session(lambda x: function(x))
    magnitudes = np.concatenate([np.linspace(0, reach, 400_000)[1:], np.geomspace(1e-30, 1, 9999)])
    x = np.concatenate([magnitudes, -magnitudes]).astype(np.float32)
    assert np.abs(session(x) / exact(x.astype(float)) - 1).max() <= bound
    ends = np.array([np.nan, np.inf, -np.inf, 1e30, -1e30, 0, 200, -200], np.float32)
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(session(ends), exact(ends).astype(np.float32))


def test_the_gates_of_gelu_and_silu_keep_their_digits():
    x = np.concatenate([np.linspace(-9, 9, 200_001), [-1e30, -200, 200, 1e30]], dtype=np.float32)
    gate, silu = Session(lambda x: [nn.erf(x) + 1, nn.silu(x)])(x)
    np.testing.assert_allclose(gate, special.erfc(-x.astype(float)), rtol=0, atol=5e-7)
    np.testing.assert_allclose(silu, x * special.expit(x.astype(float)), rtol=2e-6, atol=1e-30)


def test_the_last_two_tiles_share_out_any_rows():
    weights = random(96, 96)
    listed = [Case("product", lambda x: x @ weights, [random(20, 96)])]
    others = [[random(rows, 96)] for rows in range(1, 20)]
    check_cases(listed, "cpu", symbolic=lambda _, axis: axis == 0, others=others)


def test_a_transposed_operand_is_read_in_squares():
    def scaled(x, y):
        return x.transpose(0, 2, 1) * 2 + y

    def inputs(batch, rows, columns):
        return [random(batch, rows, columns), random(batch, columns, rows)]

    others = [inputs(3, 8, 40), inputs(1, 1, 5), inputs(2, 67, 33)]
    listed = [Case("scaled", scaled, inputs(2, 13, 19))]
    assert count(check_cases(listed, "cpu", symbolic=True, others=others), "map_transposed") == 1


@pytest.mark.sweep
@pytest.mark.parametrize("profile", ["cpu", "sse", "avx512"])
@pytest.mark.parametrize("shape", [(2, 128, 128), (3, 101, 123), (1, 17, 2001)], ids=str)
def test_large_transposes(shape, profile):
    listed = [
        Case(dtype, lambda x: x.transpose(0, 2, 1), [random(*shape, dtype=dtype)])
        for dtype in ("float32", "int32")
    ]
    assert count(check_cases(listed, profile), "map_transposed") == 2


def test_no_lane_spoils_another():
    angles, exponents = random(64) / 100, random(64, dtype="float64")
    angles[::4], exponents[::3] = np.inf, 0
    listed = [Case("angles", lambda x: [nn.sin(x), nn.cos(x)], [angles])]
    if hardware().profile.has_float64:
        listed.append(Case("powers", lambda a, b: a**b, [np.linspace(0.5, 3, 64), exponents]))
    check_cases(listed)
