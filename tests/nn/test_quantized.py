"""How layers treat quantized tensors, beyond the rows of the tables."""

import numpy as np
import pytest
from support.arrays import assert_close
from support.harness import Case, check_cases, trace
from support.layer_cases import oracles
from support.layer_cases.table import Data, Maker, Variant

from clarinet import Quantization, nn
from clarinet.ir.primitives import Convolution, MatMul
from clarinet.passes import optimize

make = Maker("quint8", "quantized")
X = make(2, 4, 6, 6)
X.stored[0, 0, 0, :2] = X.quantization.zero_point[0]
BINARY = """
add subtract multiply divide floor_divide remainder maximum minimum matmul equal not_equal less
less_equal greater greater_equal logical_and logical_or logical_xor
"""
# The arguments of each call. Every other function of `nn` takes just the tensor.
CALLS = {
    "attention": "x, x, x",
    "argmax": "x, 1",
    "argmin": "x, 1",
    "avg_pool": "x, 2",
    "batch_norm": "x, x[0, :, 0, 0], abs(x[0, :, 0, 1]), x[0, :, 0, 2], x[0, :, 0, 3]",
    "batch_to_space": "x, (2, 1)",
    "broadcast_to": "x, (2, *x.shape)",
    "cast": "x, 'int32'",
    "channel_shuffle": "x, 2",
    "clip": "x, -1, 1",
    "concatenate": "[x, x * 2]",
    "conv": "x, x[..., :2, :2], x[0, 0, 0, :2]",
    "conv_transpose": "x, nn.moveaxis(x, 0, 1)[..., :2, :2], x[0, 0, 0, :2], stride=2",
    "depth_to_space": "x, 2",
    "expand_dims": "x, 1",
    "gather_nd": "x, [[1, 2]]",
    "gemm": "x, x, x, alpha=2, beta=3",
    "group_norm": "x, 2",
    "l2_pool": "x, 2",
    "linear": "x, x[0, 0], x[0, 1, 0]",
    "local_response_norm": "x, 3",
    "locally_connected": "x[:, :1, :2, :2], x[..., None, None, None][:, :2, 0]",
    "lstm": "x[0], x[0, 0], x[0, 1], x[0], x[1], x[0, :, 0]",
    "max_pool": "x, 2, padding=2",
    "moveaxis": "x, 0, 2",
    "pad": "x, 1",
    "power": "x, 2",
    "prod": "x, 0",
    "quantize": "x, Quantization(0.37, 1)",
    "reshape": "x, -1",
    "resize": "x, 9",
    "rnn": "x[0], x[0, 0], x[0, 1], x[0, 2], x[0, 3, 0]",
    "roi_pool": "x, [[1, 0, 1, 4, 9]], 3",
    "scatter_nd": "x, [[0]], x[1:]",
    "space_to_batch": "x, 2, padding=1",
    "space_to_depth": "x, 2",
    "split": "x, 2",
    "stack": "[x, x]",
    "strided_slice": "x, [1], [2]",
    "take": "x, [1]",
    "take_along_axis": "x, np.int32([[[[3, 1]]]])",
    "tile": "x, 2",
    "top_k": "x, 2",
    "where": "x, x, 1",
    **dict.fromkeys(BINARY.split(), "x, x[::-1]"),
}
ON_STORED_INTEGERS = {
    "dequantize",
    "fixed_point_multiply",
    "matmul_integer",
    "quantize_weights",
    "quantized",
}


def evaluate(call, **arguments):
    """The results' real values, and the graph."""
    variant = Variant(call, call, arguments, [])
    graph = trace(variant.function, *variant.inputs)
    results = zip(graph.evaluate(variant.inputs), graph.outputs, strict=True)
    reals = [Data(x, y.quantization).real.astype("f4") if y.quantization else x for x, y in results]
    return reals, graph


def products_in(graph):
    return [x.primitive for x in graph.nodes if isinstance(x.primitive, Convolution | MatMul)]


@pytest.mark.parametrize("name", sorted({*nn.__all__} - ON_STORED_INTEGERS - {"quantized_lstm"}))
def test_no_layer_mistakes_stored_integers_for_real_values(name):
    call = f"nn.{name}({CALLS.get(name, 'x')})"
    (found, _), (expected, _) = (evaluate(call, x=x) for x in (X, Data(X.real.astype("f4"))))
    for pair in zip(found, expected, strict=True):
        assert_close(*pair)


def per_channel(x, axis):
    """With zero points that differ too."""
    steps = np.arange(x.stored.shape[axis])
    return Data(x.stored, Quantization(0.01 + 0.003 * steps, 120 + 5 * steps, axis))


@pytest.mark.parametrize(
    ("a", "b", "is_exact"),
    [
        (per_channel(make(3, 5), 0), per_channel(make(5, 4), 1), True),
        (per_channel(make(2, 3, 5), 0), make(5, 4), True),
        (per_channel(make(3, 5), 0), make(5), True),
        (make(5), per_channel(make(2, 5, 4), 2), True),
        (make(5), make(5), True),
        (make(3, 5, kind="qint16"), make(5, 4, kind="qint16"), True),
        (make(3, 5), per_channel(make(5, 4), 0), False),
        (per_channel(make(3, 5), 1), make(5, 4), False),
    ],
)
def test_a_product_is_exact_unless_a_scale_varies_along_the_sum(a, b, is_exact):
    (found,), graph = evaluate("nn.matmul(a, b)", a=a, b=b)
    assert_close(found, np.asarray(a.real @ b.real, np.float32))
    assert [x.sum_type is not None for x in products_in(graph)] == [is_exact]


def test_a_deep_sum_does_not_overflow():
    x = Data(np.full(40000, 255, np.uint8), Quantization(1))
    assert evaluate("nn.matmul(x, x)", x=x)[0] == [np.float32(40000 * 255**2)]


@pytest.mark.parametrize("axis", [0, 1])
def test_a_grouped_transposed_convolution_with_a_scale_for_each_channel(axis):
    x, w = make(1, 4, 3, 3), per_channel(make(4, 3, 3, 2), axis)
    (found,), _ = evaluate("nn.conv_transpose(x, w, 0.5, stride=2, groups=2)", x=x, w=w)
    options = np.full(3, 0.5), (2, 2), [(0, 0)] * 2, 0
    groups = [
        oracles.conv_transpose(x.real[:, part], w.real[part].swapaxes(0, 1), *options)
        for part in (slice(2), slice(2, 4))
    ]
    assert_close(found, np.concatenate(groups, 1).astype(np.float32))


PRODUCTS = {
    "conv": (3, 4, 2, 2),
    "conv_transpose": (4, 3, 2, 2),
    "locally_connected": (5, 5, 3, 4, 2, 2),
    "linear": (3, 6),
    "gemm": (6, 3),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_an_integer_product_is_rescaled_and_quantized_in_its_own_kernel(name):
    call = f"nn.quantize(nn.relu(nn.{name}(x, w, np.int32([1, 2, 3]))), Quantization(0.5), 'uint8')"
    _, graph = evaluate(call, x=X, w=make.weights(*PRODUCTS[name]))
    assert [x.sum_type for x in products_in(graph)] == [np.int32]
    stored = {output.dtype for node in optimize(graph).nodes for output in node.outputs}
    assert np.dtype("f4") not in stored


@pytest.mark.parametrize(
    ("rounding", "expected"),
    [("half_even", [-2, -2, 0, 0, 0, 2, 2]), ("half_away", [-3, -2, -1, 0, 1, 2, 3])],
)
def test_halves_are_rounded_as_asked(rounding, expected):
    x = Data(np.float32([-2.5, -1.5, -0.5, 0.49999997, 0.5, 1.5, 2.5]))
    (found,), _ = evaluate("nn.quantize(x, Quantization(1), rounding=how)", x=x, how=rounding)
    assert found.tolist() == expected


@pytest.mark.sweep
def test_every_layer_takes_quantized_tensors_on_the_device():
    names = sorted({*CALLS, "floor", "sign", "softmax"} - {"quantize", "floor_divide", "remainder"})
    calls = [Variant(name, f"nn.{name}({CALLS.get(name, 'x')})", {"x": X}, []) for name in names]
    check_cases([Case(x.label, x.function, x.inputs) for x in calls])
