"""Layers on tensors with no elements."""

import contextlib
import itertools
import re
import warnings

import numpy as np
import pytest
from support.guesses import forbid_guesses
from support.harness import trace
from support.layer_cases import elementwise, movement, product, recurrent, window  # noqa: F401  (Importing them registers their cases.)
from support.layer_cases.table import CALLS, Maker, variants

import clarinet
from clarinet import nn

# The options that an empty axis cannot meet, which the oracles do not check.
MISFITS = "a window spanning|into 0 groups|a crop of|into parts of|2-D images"


def emptied(row, axis, monkeypatch):
    """The row's first variant without that axis of its data, if NumPy can compute it."""
    make, calls = Maker.__call__, itertools.count()

    def make_first_empty(self, *shape, **options):
        is_first = next(calls) == 0
        return make(
            self, *(0 if is_first and i == axis else n for i, n in enumerate(shape)), **options
        )

    with monkeypatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setattr(Maker, "__call__", make_first_empty)
        with contextlib.suppress(ValueError, IndexError, ZeroDivisionError):
            return next(variants(row))


@pytest.mark.parametrize("row", CALLS, ids=lambda row: row[:50])
def test_each_empty_axis_gives_numpys_shapes(row, monkeypatch):
    forbid_guesses(monkeypatch)
    for axis in range(5):
        if (variant := emptied(row, axis, monkeypatch)) is None:
            continue
        try:
            results = trace(variant.function, *variant.inputs).evaluate(variant.inputs)
        except clarinet.Error as error:
            assert re.search(MISFITS, str(error)), axis
            continue
        assert [x.shape for x in results] == [x.stored.shape for x in variant.expected], axis


@pytest.mark.parametrize(
    ("layer", "shape", "expected"),
    [
        (lambda x: nn.depth_to_space(x, 2), (1, 12, 0, 4), (1, 3, 0, 8)),
        (lambda x: nn.depth_to_space(x, 2, order="channel_first"), (0, 12, 0, 4), (0, 3, 0, 8)),
        (lambda x: nn.space_to_depth(x, 2), (1, 3, 0, 8), (1, 12, 0, 4)),
        (lambda x: nn.space_to_depth(x, 2), (1, 0, 4, 8), (1, 0, 2, 4)),
        (lambda x: nn.space_to_batch(x, 2), (3, 5, 0, 8), (12, 5, 0, 4)),
        (lambda x: nn.batch_to_space(x, 2), (12, 5, 0, 4), (3, 5, 0, 8)),
        (lambda x: nn.channel_shuffle(x, 2), (0, 0, 3), (0, 0, 3)),
        (lambda x: nn.group_norm(x, 2), (0, 4, 0, 3), (0, 4, 0, 3)),
        (lambda x: nn.instance_norm(x), (2, 0, 3), (2, 0, 3)),
        (lambda x: nn.local_response_norm(x, 3), (2, 0, 3), (2, 0, 3)),
        (lambda x: nn.conv_transpose(x, np.ones((3, 5, 2)), stride=2), (0, 3, 4), (0, 5, 8)),
        (lambda x: nn.conv_transpose(x, np.ones((3, 0, 2)), dilation=2), (2, 3, 4), (2, 0, 6)),
    ],
)
def test_the_shape_of_an_empty_result_on_the_device(layer, shape, expected):
    assert clarinet.Session(layer)(np.zeros(shape, np.float32)).shape == expected
