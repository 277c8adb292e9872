"""One trace of each call in docs/layers.md is right wherever its guards hold."""

import random

import pytest
from support.any_shape import check_other_shapes
from support.layer_cases import elementwise, movement, product, recurrent, window  # noqa: F401
from support.layer_cases.table import CASES, variants

# These calls have no input, or ask for `x.shape`, which pins it.
ONE_SHAPE = {"CLDepthConcatenateLayer", "Constant", "Fill", "Pooling2d, Pooling3d strides of 0"}


def checked(variant, **options):
    return check_other_shapes(variant.label, variant.function, variant.inputs, **options)


@pytest.mark.parametrize("row", CASES)
def test_layer_is_right_at_other_shapes(row):
    assert bool(checked(next(variants(row)), most=2).shapes) == (row not in ONE_SHAPE)


@pytest.mark.sweep
@pytest.mark.parametrize("row", CASES)
def test_layer_is_right_at_other_shapes_with_other_types_and_options(row):
    every = list(variants(row))
    for variant in random.Random(row).sample(every, min(len(every), 6)):
        checked(variant, most=8, seed=1)


def test_nine_layers_in_ten_serve_other_shapes():
    assert len(ONE_SHAPE) < len(CASES) / 10
