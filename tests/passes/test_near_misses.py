"""Each pattern of each pass: that it fires, and that what only looks like it keeps its value."""

import itertools

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import Case, check_cases, trace

from clarinet import nn
from clarinet.ir.formulas import stencil
from clarinet.ir.node import computing_in
from clarinet.ir.primitives import (
    Border,
    Concatenate,
    Convolution,
    Gather,
    Map,
    NormalizeRows,
    Pad,
    Stencil,
    View,
    producer_of,
)
from clarinet.passes import optimize
from clarinet.passes.concatenation import find_rolls
from clarinet.passes.folding import fold_affine, fold_padding, pool_first
from clarinet.passes.fusion import fuse
from clarinet.passes.layout import sink_views
from clarinet.passes.normalization import find_normalizations
from clarinet.passes.stencils import fuse_stencils

random = Random()
# Equal extents, so that no mistake about an axis is caught by a shape.
X = random(4, 4, 4, 4)
MATRIX, FILTERS, ROW = random(4, 4), random(4, 3, 3, 4), random(4)


def rewritten(rewrite, function, x=X):
    """What is left after one pass. That, and all passes together, must keep the value."""
    graph = trace(function, x)
    expected = graph.evaluate([x])
    for result in (optimize(graph), rewrite(graph)):
        for found, wanted in zip(result.evaluate([x]), expected, strict=True):
            assert_close(found, wanted)
    return result


def nodes_of(kind, graph):
    return [node for node in graph.nodes if isinstance(producer_of(node.primitive), kind)]


def each(functions):
    return pytest.mark.parametrize("function", functions.values(), ids=functions)


def mean(x, axis=-1):
    return nn.mean(x, axis, keepdims=True)


def total(x, axis=-1):
    return nn.sum(x, axis, keepdims=True)


def peak(x, axis=-1):
    return nn.max(x, axis, keepdims=True)


def root(x, axis=-1, epsilon=0.1):
    return nn.sqrt(mean(x * x, axis) + epsilon)


def normalizations(function, x=X):
    graph = rewritten(find_normalizations, function, x)
    return [node.primitive.kind for node in nodes_of(NormalizeRows, graph)]


RMS_NORMS = {
    "divided": lambda x: x / root(x),
    "times the reciprocal": lambda x: x * (1 / root(x, (0, 2))),
    "epsilon first": lambda x: x / nn.sqrt(0.1 + mean(x * x)),
    "no epsilon": lambda x: x / nn.sqrt(mean(x * x)),
    "negative epsilon": lambda x: x / root(x, epsilon=-0.01),
    "infinite epsilon": lambda x: x / root(x, epsilon=np.inf),
    "NaN for epsilon": lambda x: x / root(x, epsilon=np.nan),
    "root is read too": lambda x: [x / (r := root(x)), r],
    "of a broadcast": lambda x: (y := nn.broadcast_to(x[..., :1], x.shape)) / root(y),
    "centered along another axis": lambda x: (y := x - mean(x, 0)) / root(y),
    "centered by another's mean": lambda x: (y := x - mean(x * 2)) / root(y),
    "centered by a sum": lambda x: (y := x - total(x)) / root(y),
    "centered the other way": lambda x: (y := mean(x) - x) / root(y),
    "mean is added": lambda x: (y := x + mean(x)) / root(y),
    "mean spreads along columns": lambda x: (y := x - nn.mean(x, -1)) / root(y),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@each(RMS_NORMS)
def test_an_rms_norm(function, dtype):
    assert normalizations(function, X.astype(dtype)) == ["root_mean_square"]


@each(
    {
        "centered once": lambda x: (y := x - mean(x)) / root(y),
        "centered twice": lambda x: (x - mean(x, 1)) / root(x - mean(x, 1), 1),
        "centered is an output": lambda x: [(y := x - mean(x)) / root(y), y],
    }
)
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_layer_norm(function, dtype):
    assert normalizations(function, X.astype(dtype)) == ["standardize"]


def joined(x, *rows):
    return nn.concatenate([x[row : row + 1] for row in rows])


def padded(x, value):
    return nn.pad(x, 1, value=value)


def starts_alike(x, longer_first):
    a, b, c = nn.split(x[:3], 3)
    short, long = nn.concatenate([a, b]), nn.concatenate([a, b, c])
    return long / root(short, 0) if longer_first else short / root(long, 0)


@each(
    {
        "a longer concatenation": lambda x: starts_alike(x, True),
        "a shorter concatenation": lambda x: starts_alike(x, False),
        "another concatenation": lambda x: joined(x, 0, 1) / root(joined(x, 0, 2)),
        "another slice": lambda x: x[:2] / root(x[2:]),
        "another factor": lambda x: x * 2 / root(x * 3),
        "another constant": lambda x: x * ROW / root(x * MATRIX),
        "another sign of zero": lambda x: (
            nn.sigmoid(1 / padded(x, 0.0)) / root(nn.sigmoid(1 / padded(x, -0.0)))
        ),
        "operands swapped": lambda x: (x - ROW) / root(ROW - x),
        "dividend is broadcast": lambda x: x[..., :1] / root(x),
        "root is of a part": lambda x: x / root(x[:1]),
        "root spreads along columns": lambda x: x / root(x)[..., 0],
        "root is flipped": lambda x: x / root(x)[::-1],
        "upside down": lambda x: root(x) / x,
        "times the root": lambda x: x * root(x),
        "twice the reciprocal": lambda x: x * (2 / root(x)),
        "root over one": lambda x: x * (root(x) / 1),
        "no root": lambda x: x / (mean(x * x) + 0.1),
        "sum": lambda x: x / nn.sqrt(total(x * x)),
        "no square": lambda x: x / nn.sqrt(mean(x * abs(x)) + 20),
        "doubled": lambda x: x / nn.sqrt(mean(x + x) + 20),
        "epsilon outside": lambda x: x / (nn.sqrt(mean(x * x)) + 0.1),
        "epsilon subtracted": lambda x: x / nn.sqrt(mean(x * x) - 0.01),
        "epsilon for each row": lambda x: x / root(x, epsilon=abs(ROW)[:, None]),
        "epsilon from the data": lambda x: x / root(x, epsilon=abs(x[0, 0, 0, 0])),
        "squares rounded": lambda x: x / nn.sqrt(mean((x * x).astype("f2").astype("f4"))),
    }
)
def test_not_a_standardization(function):
    assert not normalizations(function)


def probabilities(powers, axis=-1):
    return powers / total(powers, axis)


def log_probabilities(x, axis=-1):
    return x - nn.log(total(nn.exp(x), axis))


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("axis", [-1, 0, (1, 3)])
@pytest.mark.parametrize("odd", [0, -np.inf, np.inf, np.nan])
def test_a_softmax_and_its_logarithm(odd, axis, dtype):
    def function(x):
        shifted = x - peak(x, axis)
        return probabilities(nn.exp(shifted), axis), log_probabilities(shifted, axis), shifted

    x = np.where(X > 1.5, odd, X).astype(dtype)
    assert normalizations(function, x) == ["softmax", "log_softmax"]


@each(
    {
        "no maximum": lambda x: probabilities(nn.exp(x * 100)),
        "minimum": lambda x: probabilities(nn.exp(x - nn.min(x, -1, keepdims=True))),
        "maximum along another axis": lambda x: probabilities(nn.exp(x - peak(x, 0))),
        "maximum of another": lambda x: probabilities(nn.exp(x - peak(-x))),
        "maximum spreads along columns": lambda x: probabilities(nn.exp(x - nn.max(x, -1))),
        "subtracted the other way": lambda x: probabilities(nn.exp(peak(x) - x)),
        "another function": lambda x: probabilities(nn.sigmoid(x - peak(x))),
        "mean": lambda x: (y := nn.exp(x - peak(x))) / mean(y),
        "upside down": lambda x: total(y := nn.exp(x - peak(x))) / y,
        "sum spreads along columns": lambda x: (y := nn.exp(x - peak(x))) / nn.sum(y, -1),
        "sum plus one": lambda x: (y := nn.exp(x - peak(x))) / (total(y) + 1),
        "log along another axis": lambda x: log_probabilities(x - peak(x), 0),
        "log of a mean": lambda x: (y := x - peak(x)) - nn.log(mean(nn.exp(y))),
        "log of unshifted": lambda x: x - peak(x) - nn.log(total(nn.exp(x))),
        "log from unshifted": lambda x: x - nn.log(total(nn.exp(x - peak(x)))),
        "log first": lambda x: nn.log(total(nn.exp(y := x - peak(x)))) - y,
        "log spreads along columns": lambda x: (y := x - peak(x)) - nn.log(nn.sum(nn.exp(y), -1)),
    }
)
def test_not_a_softmax(function):
    assert not normalizations(function)


def conv(x, weights=FILTERS, **options):
    return nn.conv(x, weights, layout="channels_last", **options)


RIM = 0, (1, 2), (3, 0), 0
FOLDED_PADDING = {
    "plain": lambda x: conv(nn.pad(x, RIM)),
    "with more": lambda x: conv(nn.pad(x, RIM), padding=(2, 1), stride=2, dilation=2),
    "transposed": lambda x: conv(nn.pad(x, RIM).transpose(0, 2, 1, 3)),
    "channels first": lambda x: conv(nn.pad(x, (0, 0, 1, 2)).transpose(0, 2, 3, 1)),
    "axes of one": lambda x: conv(nn.pad(x[:1, :1], (0, 0, 2, 0)).transpose(1, 0, 2, 3), padding=1),
    "minus zero": lambda x: conv(nn.pad(x, RIM, value=-0.0)),
    "depthwise": lambda x: conv(nn.pad(x, RIM), FILTERS[..., :1], groups=4),
}
KEPT_PADDING = {
    "ones": lambda x: conv(nn.pad(x, RIM, value=1)),
    "NaN": lambda x: conv(nn.pad(x, RIM, value=np.nan)),
    "reflected": lambda x: conv(nn.pad(x, RIM, mode="reflect")),
    "batch": lambda x: conv(nn.pad(x, (1, 1, 1, 0))),
    "channels": lambda x: conv(nn.pad(x[..., :2], (0, 1, 1, 1))),
    "rows become the batch": lambda x: conv(nn.pad(x, RIM).transpose(1, 0, 2, 3)),
    "flipped": lambda x: conv(nn.pad(x, RIM)[:, ::-1]),
    "sliced": lambda x: conv(nn.pad(x, RIM)[:, 1:]),
    "reshaped": lambda x: conv(nn.pad(x, (0, 1, 0, 0)).reshape(4, 4, 6, 4)),
    "of the weights": lambda x: conv(x, nn.pad(x[:, :1, :1], (0, 1, 1, 0))),
    "of nothing": lambda x: conv(nn.pad(x[:, :0], (0, 2, 0, 0))),
    "also an output": lambda x: [conv(y := nn.pad(x, RIM)), y],
}


@each(FOLDED_PADDING)
def test_padding_that_joins_a_window(function):
    assert not nodes_of(Pad, rewritten(fold_padding, function))


@each(KEPT_PADDING)
def test_padding_that_does_not(function):
    assert nodes_of(Pad, rewritten(fold_padding, function))


PRODUCTS = {
    "convolution": conv,
    "grouped": lambda x: conv(x, FILTERS[..., :2], groups=2, padding=1),
    "matrix": lambda x: nn.matmul(x, MATRIX),
}
# Adding it and taking it away rounds a float32 to a whole number.
ROUNDER = 1.5 * 2**23


def multiplications(graph):
    terms = (term for node in nodes_of(Map, graph) for term in node.primitive.expression.terms)
    return sum(getattr(term, "operation", None) == "multiply" for term in terms)


@pytest.mark.parametrize("product", PRODUCTS.values(), ids=PRODUCTS)
class TestScaling:
    @each(
        {
            "number": lambda y: 3 * y,
            "row": lambda y: y * ROW,
            "chain": lambda y: (ROW + y) * MATRIX[0] * -2 + MATRIX[1],
            "zero for one filter": lambda y: (y + 1) * np.float32([0, 1, 1e-30, 2]),
            "then not per filter": lambda y: y * ROW + y.shape[0] * ROW[:, None, None, None],
            "then an output": lambda y: [z := y * ROW, z + 1],
            "then rounded": lambda y: y * ROW + ROUNDER + -ROUNDER,
            "then infinite": lambda y: y * ROW + np.inf,
        }
    )
    def test_that_goes_into_the_weights(self, product, function):
        assert not multiplications(rewritten(fold_affine, lambda x: function(product(x))))

    @each(
        {
            "along another axis": lambda y: y * ROW[:, None, None, None],
            "after a transpose": lambda y: y.transpose(3, 1, 2, 0) * ROW,
            "after a flip": lambda y: y[..., ::-1] * ROW,
            "square": lambda y: y * y,
            "by the data": lambda y: y * y[0, 0, 0],
            "after subtracting from": lambda y: (ROW - y) * 2,
            "after dividing into": lambda y: ROW / (abs(y) + 1) * 2,
            "after a maximum": lambda y: nn.relu(y) * -2,
            "after rounding": lambda y: (y + ROUNDER + -ROUNDER) * 2,
            "product is an output": lambda y: [y * ROW, y],
            "sum is read twice": lambda y: (z := y + ROW) * 2 + z,
            "infinite": lambda y: y * np.float32([np.inf, 1, 1, 1]),
            "NaN": lambda y: y * np.nan,
            "overflow on the way": lambda y: y * 1e38 * 1e-38,
        }
    )
    def test_that_does_not(self, product, function):
        assert multiplications(rewritten(fold_affine, lambda x: function(product(x))))


@pytest.mark.parametrize(
    ("inputs", "weights", "scale"), [(1e-25, 1e25, 1e25), (1e25, 1e-25, 1e-25)]
)
def test_a_scale_that_would_take_the_weights_out_of_range(inputs, weights, scale):
    rewritten(fold_affine, lambda x: nn.matmul(x, MATRIX * weights) * scale, X * inputs)


@each(
    {
        "weights on the left": lambda x: nn.matmul(MATRIX, x) * ROW,
        "weights for each batch": lambda x: nn.matmul(x, X) * ROW,
        "weights from the data": lambda x: nn.matmul(x, x[0, 0]) * ROW,
        "a vector of weights": lambda x: nn.matmul(x, ROW) * ROW,
        "one column, then spread": lambda x: nn.matmul(x, MATRIX[:, :1]) * ROW,
        "half": lambda x: nn.matmul(x.astype("float16") / 64, MATRIX * 64) * 1024,
        "integers": lambda x: nn.matmul(x.astype("int32"), (MATRIX * 9).astype("i4")) * 3,
    }
)
def test_a_product_whose_weights_take_no_scale(function):
    assert multiplications(rewritten(fold_affine, function))


def pooled(x, pool=nn.avg_pool, size=2, **options):
    return pool(x, size, layout="channels_last", **options)


def mixed(x, weights=MATRIX[:, None, None], **options):
    return nn.conv(x, weights, layout="channels_last", **options)


@pytest.mark.parametrize(
    ("moves", "function"),
    [
        (True, lambda x: pooled(mixed(x), stride=2)),
        (True, lambda x: pooled(mixed(x), size=3, stride=2, padding=1)),
        (False, lambda x: pooled(mixed(x), stride=1)),
        (False, lambda x: pooled(mixed(x), nn.max_pool, stride=2)),
        (False, lambda x: pooled(mixed(x, FILTERS, padding=1), stride=2)),
        (False, lambda x: pooled(mixed(x, padding=1), stride=2)),
        (False, lambda x: pooled(mixed(x, stride=2), stride=2)),
        (False, lambda x: pooled(nn.relu(mixed(x)), stride=2)),
        (False, lambda x: [pooled(y := mixed(x), stride=2), y]),
    ],
)
def test_a_pool_after_a_pointwise_convolution(moves, function):
    assert (
        isinstance(rewritten(pool_first, function).outputs[0].node.primitive, Convolution) == moves
    )


def rolled(x, axis, shift=1):
    return nn.concatenate(nn.split(x, [shift, x.shape[axis] - shift], axis)[::-1], axis)


def from_windows(x):
    return x.reshape(2, 2, 4, 4, 4).transpose(0, 2, 1, 3, 4).reshape(8, 8, 4)


@pytest.mark.parametrize(
    ("gathers", "concatenations", "function"),
    [
        (1, 0, lambda x: rolled(x, 1)),
        (1, 0, lambda x: rolled(x[:, ::-1, 1:], 1, 3)),
        (1, 0, lambda x: rolled(rolled(x, 2), 0, 2)),
        (1, 0, lambda x: rolled(rolled(from_windows(x), 0, 5), 1, 5)),
        (1, 0, lambda x: rolled(from_windows(x), 1, 3)),
        (2, 0, lambda x: rolled(rolled(x, 1), 1)),
        (2, 0, lambda x: [rolled(y := rolled(x, 1), 2), y]),
        (0, 1, lambda x: rolled(x, 3)),
        (0, 1, lambda x: nn.concatenate([x[:, 2:], x[:, :1]], 1)),
        (0, 1, lambda x: nn.concatenate([x[:, 1:], x[:, :2]], 1)),
        (0, 1, lambda x: nn.concatenate([x[:, 2:], (-x)[:, :2]], 1)),
        (0, 1, lambda x: nn.concatenate([x[:, 2:], x[::-1, :2]], 1)),
    ],
)
def test_a_roll(gathers, concatenations, function):
    graph = rewritten(find_rolls, function)
    assert [len(nodes_of(x, graph)) for x in (Gather, Concatenate)] == [gathers, concatenations]


INDICES = Random(1)(4, 4, 4, 4, dtype="int32") % 4
READERS = {
    "map": lambda y: y - ROW[:, None],
    "map of two layouts": lambda y: y - y.transpose(1, 2, 3, 0),
    "concatenation": lambda y: nn.concatenate([y[:, :1], X, -y], 1),
    "padding": lambda y: nn.pad(y, (0, (1, 2), (3, 0), 1), mode="reflect"),
    "reduction": lambda y: nn.max(y, (0, 2), keepdims=True),
    "gather": lambda y: nn.take_along_axis(y, INDICES[:, :3], 1),
    "gather of points": lambda y: nn.gather_nd(y, INDICES[0, 0, :, :2]),
    "resampling": lambda y: nn.resize(y, (3, 7)),
}
VIEWS = {
    "reshaped and transposed": lambda y: y.reshape(2, 8, 16).transpose().reshape(y.shape),
    "flipped": lambda y: y.transpose(2, 0, 3, 1)[:, ::-1],
    "broadcast": lambda y: nn.broadcast_to(y.transpose()[:, :1], y.shape),
    "as large, but of a part": lambda y: nn.tile(y.transpose()[::2], (2, 1, 1, 1)),
}


@each(READERS)
def test_any_view_before_any_reader(function):
    for order in itertools.permutations(range(4)):
        rewritten(sink_views, lambda x, order=order: function((-x).transpose(order)))
    for view in VIEWS.values():
        rewritten(sink_views, lambda x, view=view: [function(view(y := -x)), y])


@each(READERS)
def test_a_reader_takes_its_input_as_it_lies(function):
    graph = rewritten(sink_views, lambda x: function((-x).transpose(0, 3, 1, 2)))
    first, *rest = (node for node in graph.nodes if not isinstance(node.primitive, View))
    assert any(first.outputs[0] in node.inputs for node in rest)


FUSIONS = {
    "chain": (1, lambda x: 2 - nn.relu(conv(x)) / 3),
    "diamond": (1, lambda x: nn.relu(y := conv(x)) - nn.sigmoid(y)),
    "both zeros": (1, lambda x: 1 / (x * 0.0) - 1 / (x * -0.0)),
    "a step repeated": (1, lambda x: (x + 1) * 2 - (x + 1)),
    "through half": (1, lambda x: x.astype("float16").astype("float32") - x),
    "through a byte": (1, lambda x: ((x * 99).astype("int8") * 3).astype("float32")),
    "a sum that wraps": (2, lambda x: total((x * 99).astype("int8")).astype("int32")),
    "producer is an output": (2, lambda x: [nn.relu(y := conv(x)), y]),
    "map is an output": (2, lambda x: [-(y := nn.relu(conv(x))), y]),
    "two producers": (2, lambda x: peak(x) - total(x)),
    "one producer reads the other": (2, lambda x: (y := nn.softmax(x)) - nn.softmax(y)),
    "operand feeds the producer": (2, lambda x: (y := -x) - nn.softmax(y)),
    "producer is also read flipped": (3, lambda x: (y := nn.softmax(x)) - y[::-1]),
}


@pytest.mark.parametrize(("nodes", "function"), FUSIONS.values(), ids=FUSIONS)
def test_fusion(nodes, function):
    assert len(rewritten(fuse, function).nodes) == nodes


@pytest.mark.parametrize("after", [nn.relu, lambda y: y * ROW], ids=["fused", "folded"])
@pytest.mark.parametrize(
    ("own", "others", "expected"),
    [("fp32", "fp16", "fp32"), ("tf32", "fp16", "tf32"), ("fp32", "tf32", "fp32")],
)
def test_a_product_does_not_take_on_its_readers_lower_precision(own, others, expected, after):
    def function(x):
        with computing_in(own):
            y = conv(x)
        with computing_in(others):
            return after(y)

    (product,) = nodes_of(Convolution, rewritten(optimize, function))
    assert product.precision == expected


EDGE = Border()


def step(x, dy, dx, border=EDGE):
    return stencil(lambda at: at(dy, dx) - at(0, 0), x, border=border)


STENCILS = {
    "two directions": (1, lambda x: step(x, 0, 1) - step(x, 1, 0)),
    "two borders": (1, lambda x: step(x, 0, 1) - step(x, 0, 1, Border("reflect"))),
    "two fills": (
        1,
        lambda x: nn.subtract(*(step(x, 1, 0, Border("constant", n)) for n in (1, 2))),
    ),
    "two images": (1, lambda x: step(x, 0, 1) - step(x[::-1], 0, 1)),
    "with the image": (1, lambda x: x - step(x, 0, 1) * ROW),
    "one of another": (2, lambda x: (y := step(x, 0, 1)) - step(y, 1, 0)),
    "also an output": (2, lambda x: [(y := step(x, 0, 1)) - step(x, 1, 0), y]),
    "read flipped": (2, lambda x: step(x, 0, 1)[::-1] - step(x, 1, 0)),
}


@pytest.mark.parametrize(("stencils", "function"), STENCILS.values(), ids=STENCILS)
def test_stencils(stencils, function):
    graph = rewritten(lambda graph: fuse_stencils(fuse(graph)), function, X[0])
    assert len(nodes_of(Stencil, graph)) == stencils


@pytest.mark.sweep
@pytest.mark.parametrize("profile", ["cpu", "desktop"])
def test_on_the_device(profile):
    functions = RMS_NORMS | FOLDED_PADDING | KEPT_PADDING
    cases = [Case(label, function, [X]) for label, function in functions.items()]
    cases += [Case(label, function, [X]) for label, (_, function) in FUSIONS.items()]
    cases += [Case(label, function, [X[0]]) for label, (_, function) in STENCILS.items()]
    cases += [
        Case(f"{reader} of {view}", lambda x, f=f, g=g: f(g(-x)), [X])
        for (reader, f), (view, g) in itertools.product(READERS.items(), VIEWS.items())
    ]
    check_cases(cases, profile)
