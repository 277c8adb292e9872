"""Kernels that are built once, for symbolic extents, and then run on other shapes."""

import pytest
from support.arrays import Random
from support.harness import Case, check_cases, count

from clarinet import nn
from clarinet.ir.tensor import as_tensor, iota

LAST = {"layout": "channels_last"}
PROFILES = ["cpu", pytest.param("mobile", marks=pytest.mark.sweep), "desktop"]


def check_shapes(function, shapes, profile, fixed_axes=(), dtype="float32"):
    first, *others = ([Random(sum(shape))(*shape, dtype=dtype)] for shape in shapes)
    return check_cases(
        [Case(function.__name__, function, first)],
        profile,
        symbolic=lambda _, axis: axis not in fixed_axes,
        others=others,
    )


@pytest.mark.parametrize("profile", PROFILES)
def test_rows_of_any_length(profile):
    table = Random()(40, 40)

    def rows(x):
        height, width = x.extents
        scores = nn.matmul(x, x.transpose()) * 0.125
        shifted = x + as_tensor(table)[:height, :width] + iota(width).astype("float32")
        return [nn.matmul(nn.softmax(scores), x), nn.sum(shifted, 0), nn.pad(x, (1, (0, 2)))]

    check_shapes(rows, [(5, 19), (1, 1), (16, 32), (33, 7)], profile)


@pytest.mark.parametrize("profile", PROFILES)
def test_extents_that_come_to_zero(profile):
    def all_but_the_first(x):
        rest = x[1:]
        return [nn.sum(rest, 0), nn.matmul(rest.transpose(), rest), nn.pad(rest, (1, 0)), -rest]

    check_shapes(all_but_the_first, [(4, 5), (1, 5), (2, 5)], profile, fixed_axes=[1])


@pytest.mark.parametrize("profile", PROFILES)
def test_images_of_any_size(profile):
    random = Random()
    first, filters, pointwise = random(8, 3, 3, 3), random(8, 3, 3, 1), random(8, 1, 1, 8)

    def network(x):
        x = nn.conv(x, first, stride=2, padding="same", **LAST)
        x = nn.conv(nn.conv(x, filters, groups=8, padding=1, **LAST), pointwise, **LAST)
        return nn.avg_pool(nn.relu(x), 3, stride=2, padding="same", **LAST)

    shapes = [(2, 9, 14, 3), (1, 1, 1, 3), (1, 8, 64, 3), (3, 5, 37, 3)]
    built = check_shapes(network, shapes, profile, fixed_axes=[3])
    assert profile != "cpu" or count(built, "separable_registers") == 1


def test_a_last_tile_of_every_height():
    weights = Random()(129, 72)

    def dense(x):
        return nn.matmul(x, weights)

    shapes = [(rows, 129) for rows in (*range(1, 14), 73, 1500)]
    check_shapes(dense, shapes, "cpu", fixed_axes=[1])
