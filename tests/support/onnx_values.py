"""Comparing results that may be sequences, maps or optionals."""

import numpy as np

from support.arrays import assert_close


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, dict):
        assert list(found) == list(expected)
        assert_close(*(np.array(list(x.values()), np.float32) for x in (found, expected)))
    elif expected is not None:
        assert_close(found, expected)
