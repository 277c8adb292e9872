"""One trace of each call in docs/layers.md is right wherever its guards hold."""

import pytest
from support.any_shape import check_other_shapes
from support.layer_cases import elementwise, movement, product, recurrent, window  # noqa: F401
from support.layer_cases.table import CASES, variants

# These calls ask for a plain shape, have no input, or have weights that fit one shape alone.
ONE_SHAPE = set()


def checked(variant, **options):
    return check_other_shapes(variant.label, variant.function, variant.inputs, **options)


@pytest.mark.parametrize("row", CASES)
def test_layer_is_right_at_other_shapes(row):
    assert bool(checked(next(variants(row)), most=3).shapes) == (row not in ONE_SHAPE)


@pytest.mark.sweep
@pytest.mark.parametrize("row", CASES)
def test_layer_is_right_at_other_shapes_with_every_type_and_option(row):
    for variant in variants(row):
        checked(variant, most=6, seed=1)


def test_most_layers_serve_other_shapes():
    assert len(ONE_SHAPE) < len(CASES) / 8
