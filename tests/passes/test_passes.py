"""What the passes and the scheduler leave to launch, and that it still computes the same."""

import numpy as np
import pytest
from support.arrays import Random, assert_close
from support.harness import PROFILES, Case, check_cases, trace
from support.onnx_models import small_cnn

import clarinet
from clarinet import nn
from clarinet.ir.node import computing_in
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.passes import optimize
from clarinet.passes.fusion import MOST_OPERANDS
from clarinet.runtime.schedule import schedule

random = Random()
X = random(1, 6, 6, 8)
W1, W3 = random(8, 8, 1, 1), random(8, 8, 3, 3)
STATISTICS = np.abs(random(4, 8))


def launches(function, *arrays):
    graph = trace(function, *arrays)
    optimized = optimize(graph)
    for found, wanted in zip(optimized.evaluate(arrays), graph.evaluate(arrays), strict=True):
        assert_close(found, wanted)
    return schedule(optimized, Emitter(PROFILES["cpu"]), {}).steps


def kernels(channels_first_function):
    """The kernels for a channels-first network between channels-last ends."""
    steps = launches(
        lambda x: nn.moveaxis(channels_first_function(nn.moveaxis(x, -1, 1)), 1, -1), X
    )
    return [step.name.partition("_")[0] for step in steps]


def test_a_residual_block_is_one_launch_for_each_convolution():
    def block(x):
        y = nn.silu(nn.batch_norm(nn.conv(x, W3, STATISTICS[0], padding=1), *STATISTICS))
        return nn.relu(nn.batch_norm(nn.conv(y, W1), *STATISTICS) + x)

    assert kernels(block) == ["gemm", "gemm"]


def test_batch_norm_goes_into_the_weights():
    (launch,) = launches(
        lambda x: nn.batch_norm(nn.conv(nn.moveaxis(x, -1, 1), W1, W1[0, :, 0, 0]), *STATISTICS), X
    )
    assert [storage.size for storage in launch.storages] == [X.size, W1.size, 8, X.size]


def test_a_convolution_that_is_also_read_unscaled_keeps_its_weights():
    def function(x):
        y = nn.conv(x, W1)
        return nn.conv(nn.batch_norm(y, *STATISTICS), W1) + y

    assert kernels(function) == ["gemm", "map", "gemm"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, ["gemm"]), ({"value": 1}, ["pad", "gemm"]), ({"mode": "edge"}, ["pad", "gemm"])],
)
def test_only_zero_padding_goes_into_a_convolution(options, expected):
    padding = (0, 0, (1, 2), (0, 1))
    assert kernels(lambda x: nn.conv(nn.pad(x, padding, **options), W3, padding=1)) == expected


def test_transposes_cancel_across_other_layers():
    def function(x):
        y = nn.resize(nn.max_pool(nn.conv(x, W1), 2), (6, 6))
        gate = nn.sigmoid(nn.conv(nn.global_avg_pool(y, keepdims=True), W1))
        return nn.conv(y * gate, W1)

    assert kernels(function) == ["gemm", "pool", "resample", "reduce", "gemm", "map", "gemm"]


def test_concatenating_and_splitting_copy_nothing():
    def function(x):
        a = nn.conv(x, W1)
        joined = nn.concatenate([a, nn.concatenate([nn.conv(a, W1), nn.max_pool(a, 1)], 1)], 1)
        return nn.conv(joined[:, 4:12], W1) + joined[:, 16:]

    assert kernels(function) == ["gemm", "gemm", "pool", "gemm"]


def test_detection_heads_write_straight_into_the_output():
    def heads(x):
        x = nn.moveaxis(x, -1, 1)
        maps = [nn.conv(x, W1, stride=stride).reshape(1, 8, -1) for stride in (1, 2)]
        return nn.concatenate(maps, 2).transpose(0, 2, 1)

    assert len(launches(heads, X)) == 2
    check_cases([Case("heads", heads, [X])])


def test_a_map_fuses_across_a_reshape():
    assert len(launches(lambda x: nn.relu(nn.matmul(x, W1[..., 0, 0]).reshape(36, 2, 4)), X)) == 1


def test_shape_arithmetic_and_constants_fold():
    (launch,) = launches(lambda x: x.reshape(x.shape[1], -1) * nn.exp(nn.sum(W3) / 100), X)
    assert len(launch.storages) == 2


def centered(x, axes):
    return x - nn.mean(x, axes, keepdims=True)


def spread(x, axes):
    return nn.sqrt(nn.mean(x**2, axes, keepdims=True) + 1e-3)


def powers(x, axes):
    shifted = x - nn.max(x, axes, keepdims=True)
    return shifted, (raised := nn.exp(shifted)), nn.sum(raised, axes, keepdims=True)


WRITTEN_OUT = {
    "layer norm": lambda x, axes: (y := centered(x, axes)) / spread(y, axes) * 2 + STATISTICS[0],
    "centered twice": lambda x, axes: centered(x, axes) * (1 / spread(centered(x, axes), axes)),
    "rms norm": lambda x, axes: (1 / spread(x, axes)) * x,
    "softmax": lambda x, axes: nn.divide(*powers(x, axes)[1:]),
    "log softmax": lambda x, axes: (parts := powers(x, axes))[0] - nn.log(parts[2]),
}


@pytest.mark.parametrize("axes", [-1, 1, (1, 3)])
@pytest.mark.parametrize("name", WRITTEN_OUT)
def test_a_normalization_that_is_written_out_is_one_launch(name, axes):
    (launch,) = launches(lambda x: WRITTEN_OUT[name](x, axes), X)
    assert launch.name.startswith("normalize_rows")


@pytest.mark.parametrize(
    "function",
    [
        lambda x: centered(x, 1) / spread(centered(x, 1), 2),
        lambda x: centered(x, 1) / spread(centered(x, 2), 1),
        lambda x: x / spread(x, 1).transpose(0, 2, 1, 3),
        lambda x: x * (2 / spread(x, 3)),
        lambda x: (y := powers(x, 1)[1]) / nn.sum(y, 2, keepdims=True),
        lambda x: powers(x, 1)[1] / powers(x * 2, 1)[2],
    ],
)
def test_what_only_looks_like_a_normalization_keeps_its_meaning(function):
    assert len(launches(function, X)) > 1


def test_a_gelu_that_is_written_out_joins_its_product():
    def function(x):
        y = nn.matmul(x, W1[..., 0, 0]) + STATISTICS[0]
        return y * (nn.erf(y / 1.4142135) + 1) * 0.5

    assert len(launches(function, X)) == 1


def test_a_wide_fusion_is_split():
    arrays = [random(5) for _ in range(40)]
    steps = launches(lambda *xs: sum(xs), *arrays)
    assert max(len(step.storages) for step in steps) == MOST_OPERANDS + 1
    assert len(steps) == 5


def test_a_deep_graph_does_not_overflow_the_stack():
    def deep(x):
        for _ in range(3000):
            x = -x
        return x

    assert len(launches(deep, X)) < 50


def test_launches_carry_the_models_names():
    session = clarinet.Session(small_cnn(), device="reference")
    names = [step.node_names for step in launches(session, random(1, 3, 8, 8))]
    assert names[-3:] == [("conv", "norm", "relu"), ("pool",), ("classifier",)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_dense_block_grows_in_place(order):
    def block(x):
        features = [nn.conv(x, W1)]
        for count in range(1, 5):
            joined = nn.concatenate(features[::order], 1)
            features.append(nn.conv(joined, Random(count)(8, 8 * count, 1, 1) / 4))
        return nn.concatenate(features[::order], 1)

    assert kernels(block) == ["gemm"] * 5


def test_concatenations_that_only_look_nested_keep_their_values():
    def function(x):
        a, b, c = -x, x * 2, x + 1
        orders = [([a, b], 3), ([a, b, c], 2), ([b, a, c], 3), ([c, a, b, c], 3), ([a, b, a, b], 3)]
        return [nn.concatenate(parts, axis) for parts, axis in orders]

    launches(function, X)


@pytest.mark.parametrize("symbolic", [False, lambda _, axis: axis == 0])
def test_a_gpu_copies_the_parts_of_a_concatenation_in_one_launch(symbolic):
    def function(x):
        return nn.concatenate([x[:, :, ::2, 1:], x[:, ::-1, 1::2], x[:, :, 3:, :5]], -1)

    case = Case("parts", function, [random(2, 3, 6, 8)])
    assert len(check_cases([case], "mobile", symbolic=symbolic).steps) == 1


def test_a_layer_scale_stays_out_of_weights_that_are_stored_in_half():
    def function(x):
        with computing_in("fp16"):
            return nn.matmul(nn.relu(x), W1[:, :, 0, 0]) * np.full(8, 1e-6, "f") + x

    assert optimize(trace(function, X)).nodes[-1].inputs[1].dtype == np.float16
