import math

import numpy as np
import pytest

from clarinet.ir.index_map import IndexMap, Span


def random_view(generator, index_map, array):
    """The same random step, taken by an index map and by NumPy."""
    match generator.integers(4):
        case 0:
            order = generator.permutation(array.ndim).tolist()
            return index_map.transposed(order), array.transpose(order)
        case 1:
            shape, left = [], array.size
            for _ in range(generator.integers(4)):
                shape.append(
                    int(generator.choice([n for n in range(1, left + 1) if left % n == 0]))
                )
                left //= shape[-1]
            return index_map.reshaped([*shape, left]), array.reshape(*shape, left)
        case 2:
            steps = generator.choice([1, 1, 1, 2, -1, -2], array.ndim).tolist()
            slices = [slice(int(generator.integers(2)) or None, None, step) for step in steps]
            slices = [
                s if range(n)[s] else slice(None) for n, s in zip(array.shape, slices, strict=True)
            ]
            ranges = [range(n)[s] for n, s in zip(array.shape, slices, strict=True)]
            return index_map.sliced([Span(len(x), x.start, x.step) for x in ranges]), array[*slices]
    shape = (2, *(3 if n == 1 else n for n in array.shape))
    return index_map.broadcast(shape), np.broadcast_to(array, shape)


@pytest.mark.parametrize("seed", range(4))
def test_chains_of_views_match_numpy(seed):
    generator = np.random.default_rng(seed)
    for _ in range(400):
        shape = tuple(generator.integers(1, 7, generator.integers(1, 5)).tolist())
        source = np.arange(math.prod(shape)).reshape(shape)
        index_map, array = IndexMap.dense(shape), source
        for _ in range(5):
            index_map, array = random_view(generator, index_map, array)
            np.testing.assert_array_equal(index_map.apply(source), array, strict=True)
            if undo := index_map.inverse(shape):
                np.testing.assert_array_equal(undo.apply(array), source, strict=True)
            if order := index_map.permutation_of(shape):
                np.testing.assert_array_equal(source.transpose(order), array, strict=True)


def test_opposite_transposes_cancel():
    there = IndexMap.dense((2, 3, 4, 5)).transposed((0, 2, 3, 1))
    back = IndexMap.dense(there.shape).transposed((0, 3, 1, 2))
    assert back.of(there).is_dense
    assert there.inverse((2, 3, 4, 5)) == back


def test_flattening_a_transpose_needs_no_chain():
    flat = IndexMap.dense((3, 4)).transposed((1, 0)).reshaped((12,))
    assert flat == IndexMap((((4, 1), (3, 4)),))


def test_a_slice_has_no_inverse():
    assert IndexMap.dense((4,)).sliced([Span(3)]).inverse((4,)) is None
