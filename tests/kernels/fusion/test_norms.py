"""Layer norms that share the launches of the products beside them, as in a transformer."""

from dataclasses import replace

import numpy as np
import pytest
from support.arrays import Random
from support.blocks import kinds, launches
from support.harness import PROFILES, Case, check_cases, count, trace

import clarinet
from clarinet import nn
from clarinet.ir.node import computing_in
from clarinet.kernels.ops.gemm.tensor_cores.tiles import TILES

random = Random()
MOBILE = replace(PROFILES["mobile"], items_to_fill_a_unit=1024)
TENSOR_CORES = replace(PROFILES["desktop"], has_tensor_cores=True, compute_units=132)


def linear(x, columns):
    depth, columns = int(x.extents[-1]), int(columns)
    weights = Random(columns)(depth, columns) / depth**0.5
    return nn.matmul(x, weights.astype(x.dtype)) + Random(1)(columns).astype(x.dtype)


def layer_norm(x):
    return nn.layer_norm(x, *Random(2)(2, int(x.extents[-1])).astype(x.dtype))


def rms_norm(x):
    gain = Random(3)(int(x.extents[-1]))
    return x / nn.sqrt(nn.mean(x * x, -1, keepdims=True) + 1e-5) * gain


def pre_norm(hidden, stream, norm=layer_norm):
    stream = stream + linear(nn.tanh(hidden), stream.extents[-1])
    branch = linear(norm(stream), 72)
    return branch, stream + linear(nn.tanh(branch), stream.extents[-1])


def post_norm(hidden, stream, norm=layer_norm):
    stream = norm(stream + linear(nn.tanh(hidden), stream.extents[-1]))
    branch = linear(stream, 72)
    return branch, stream + linear(nn.tanh(branch), stream.extents[-1])


def inputs(rows, width, dtype="f4"):
    return [random(*rows, n).astype(dtype) for n in (256, width)]


def with_input(function):
    """A product before it takes the activation, which would otherwise be a prologue."""
    return lambda x, stream: function(linear(x, 256), stream)


def test_the_norm_adds_up_a_split_product():
    case = Case("pre-norm", with_input(pre_norm), inputs((3,), 40))
    built = check_cases([case], "mobile", items_to_fill_a_unit=1024)
    assert count(built, "normalize_sums") == count(built, "normalize") == 1


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("profile", "dtype", "symbolic"),
    [("desktop", "f4", lambda _, axis: axis < 1), ("adreno", "f4", False), ("intel", "f4", False)],
)
def test_shapes_of_split_products(profile, dtype, symbolic):
    def reshaped(x, stream):
        y = linear(x, 4).reshape(-1, 4)
        return linear(layer_norm(y), 4) + y

    def one_size(function):
        return lambda x: with_input(function)(x[..., :256], x[..., 256:])

    cases = [
        Case(label, one_size(function), [random(*rows, 256 + width).astype(dtype)])
        for label, function, rows, width in [
            ("post-norm", post_norm, (2, 5), 100),
            ("RMS", lambda *x: pre_norm(*x, rms_norm), (3,), 64),
            ("a large mean", lambda x, y: pre_norm(x, y + 30), (7,), 24),
            ("reshaped", reshaped, (2, 3), 4),
        ]
    ]
    changes = {"items_to_fill_a_unit": 1024, "compute_units": 32}
    built = check_cases(cases, profile, symbolic=symbolic, **changes)
    assert count(built, "normalize_sums") == len(cases)


def with_outliers(stream):
    stream[..., [0, 37]] += [3000, -500]
    return stream


STREAMS = {
    "plain": lambda x: x,
    "a large mean": lambda x: x + 2000,
    "a mean for each row": lambda x: x + 100 * x[..., :1],
    "outliers": with_outliers,
    "small": lambda x: x / 100,
}


def relative_errors(function, arrays, **options):
    expected = trace(function, *arrays).evaluate(arrays)
    found = clarinet.Session(function, **options)(*arrays)
    pairs = zip(found, expected, strict=True)
    return [np.linalg.norm(x - y.astype("f8")) / np.linalg.norm(y.astype("f8")) for x, y in pairs]


@pytest.mark.parametrize(
    ("block", "norm", "rows", "width"),
    [
        (pre_norm, layer_norm, (197,), 768),
        (post_norm, layer_norm, (2, 19), 352),
        (post_norm, rms_norm, (5,), 96),
    ],
)
def test_a_deferred_norm_keeps_its_digits(needs_tensor_cores, block, norm, rows, width):
    function = with_input(lambda *x: block(*x, norm))
    session = clarinet.Session(function, precision="fp16")
    for label, change in STREAMS.items():
        hidden, stream = inputs(rows, width)
        arrays = hidden, change(stream)
        expected = trace(function, *arrays).evaluate(arrays)
        for found, wanted in zip(session(*arrays), expected, strict=True):
            assert np.linalg.norm(found - wanted) < 1.5e-3 * np.linalg.norm(wanted), label


@pytest.mark.sweep
@pytest.mark.parametrize("tile", [x for x in TILES if x.slices > 1], ids=str)
def test_a_deferred_norm_in_each_tile(needs_tensor_cores, force, tile):
    force("deferred norm", True)
    force("tensor cores", tile)
    force("layer 2: tensor cores", tile)
    hidden, stream = inputs((101,), 352)
    errors = relative_errors(with_input(post_norm), [hidden, stream + 50], precision="fp16")
    assert max(errors) < 1.5e-3


def test_a_deep_product_on_tensor_cores_is_split(needs_tensor_cores):
    def function(x, stream):
        return post_norm(linear(x, 3072), stream)

    assert max(relative_errors(function, inputs((45,), 128), precision="fp16")) < 1.5e-3


def test_a_deferred_norm_of_halves(needs_tensor_cores):
    assert max(relative_errors(with_input(post_norm), inputs((33,), 64, "f2"))) < 3e-3


def test_a_stream_beyond_half_gets_a_norm_of_its_own(needs_tensor_cores):
    hidden, stream = inputs((9,), 64)
    with pytest.warns(clarinet.OverflowWarning):
        errors = relative_errors(with_input(pre_norm), [hidden, stream * 1e6], precision="fp16")
    assert max(errors) < 1.5e-3


def norms(function, profile, precision="fp32", rows=5, width=64):
    def traced(x):
        with computing_in(precision):
            return function(linear(x, 256), x[:, :width])

    names = kinds(launches(traced, np.zeros((rows, 256), "f4"), profile))
    return [x for x in names if x.startswith("normalize")]


@pytest.mark.parametrize("block", [pre_norm, post_norm])
def test_it_is_for_where_it_pays(block):
    assert norms(block, TENSOR_CORES, "fp16") == []
    assert norms(block, TENSOR_CORES, "fp16", rows=50_000) == ["normalize_rows"]
    deep = norms(lambda x, y: block(linear(x, 3072), y), TENSOR_CORES, "fp16")
    assert deep == ["normalize_sums"]
    assert norms(block, MOBILE) == ["normalize_sums"]
    assert norms(block, MOBILE, rows=5000) == ["normalize_rows"]
    assert norms(block, PROFILES["cpu"]) == ["normalize_rows"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x, _: [layer_norm(y := linear(x, 64)), y],
        lambda x, _: layer_norm(y := linear(x, 64)) * y,
        lambda x, _: [linear(y := linear(x, 64), 8), layer_norm(y)],
        lambda x, _: layer_norm(linear(x, 64).transpose(1, 0)),
        lambda x, _: layer_norm(linear(x, 64).reshape(-1, 32)),
        lambda x, _: layer_norm(linear(x, 62)),
        lambda x, _: nn.softmax(linear(x, 64)),
    ],
)
def test_what_only_looks_like_a_split_product_and_its_norm(function):
    assert norms(function, MOBILE) == ["normalize_rows"]


@pytest.mark.parametrize(
    ("norm", "width"),
    [
        (layer_norm, 40),
        (lambda x: nn.relu(layer_norm(x)), 64),
        (lambda x: (y := layer_norm(x)) * y, 64),
        (lambda x: layer_norm(x) * Random(4)(5, 1), 64),
    ],
)
def test_what_cannot_be_deferred(norm, width):
    assert norms(lambda *x: pre_norm(*x, norm), TENSOR_CORES, "fp16", width=width)
