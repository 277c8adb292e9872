"""The kernels that only some devices or shapes get, each forced in turn."""

import numpy as np
import pytest
from support import kernel_cases as cases
from support.arrays import Random
from support.harness import Case, check_cases, count, hardware, needs_groups_of
from support.kernel_cases import rounded

from clarinet import Quantization, nn
from clarinet.kernels.ops.convolution import separable_local
from clarinet.kernels.ops.gemm.tensor_cores import tiles as tensor_cores
from clarinet.nn.integer.softmax import softmax

random = Random()


@pytest.mark.parametrize("tile", tensor_cores.TILES, ids=str)
def test_each_tensor_core_tile_at_its_edges(tile, force, needs_tensor_cores):
    force("tensor cores", tile)
    rows, columns, depth = tile.rows, tile.columns, tile.depth // 2
    listed = [
        cases.matmul((2 * rows, 7 * depth), (7 * depth, columns), constant=True, dtype="float16"),
        cases.matmul((2, rows + 1, depth + 1), (2, depth + 1, columns - 1), dtype="float16"),
        cases.conv((1, rows - 1, 2, 24), columns + 1, (3, 3), padding=1, dtype="float16"),
        rounded(cases.conv((2, 9, 7, 20), 40, (3, 2), stride=2, padding="same"), "tf32"),
        cases.quantized_conv((1, 5, 9, 24), 35, (3, 3), -7, padding=1),
    ]
    schedule = check_cases(listed, "desktop", symbolic=tile.slices == 2)
    assert count(schedule, "gemm_tensor_cores") == len(listed)


def test_rows_are_normalized_in_registers(needs_tensor_cores):
    listed = [
        cases.layer(function, shape, dtype=dtype)
        for function in (nn.layer_norm, nn.softmax, nn.log_softmax)
        for shape, dtype in [((301, 100), "float16"), ((3, 772), "float32"), ((2, 31), "float32")]
    ]
    built = check_cases(listed, "desktop", has_tensor_cores=True)
    assert sum("value = row0" in step.source for step in built.steps) == 6
    assert all("shuffle_xor" in step.source for step in built.steps)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("precision", ["fp16", "tf32"])
def test_products_in_less_precision(precision, symbolic):
    if not hardware().has_tensor_cores and (symbolic or precision == "tf32"):
        pytest.skip("without tensor cores, these kernels are those of the other tests")
    listed = [x for x in cases.convolutions() + cases.matmuls() if x.inputs[0].dtype == np.float32]
    chosen = listed if hardware().has_tensor_cores else listed[1::6]
    check_cases([rounded(x, precision) for x in chosen], "desktop", symbolic=symbolic)


def separable_block(shape, filters, dtype, **options):
    channels, is_integer = shape[-1], dtype == "int8"
    first, second = (
        random(channels, 3, 3, 1, dtype=dtype),
        random(filters, 1, 1, channels, dtype=dtype),
    )

    def conv(x, weights, **options):
        if is_integer:
            x, weights = nn.quantized(x, Quantization(1, 5)), nn.quantized(weights, Quantization(1))
        return nn.conv(x, weights, **options, **cases.LAST)

    def function(x):
        y = conv(x, first, groups=channels, padding=1, **options)
        y = (y / 64).astype("int8") if is_integer else nn.relu6(y + 1)
        return conv(y, second) + 1

    return Case(f"separable {shape} {filters} {dtype}", function, [random(*shape, dtype=dtype)])


@pytest.mark.parametrize(
    "tile",
    [
        pytest.param(x, marks=[pytest.mark.sweep] if i % 7 else [])
        for i, x in enumerate(separable_local.TILES)
    ],
    ids=str,
)
def test_a_depthwise_convolution_and_its_pointwise_neighbour(tile, force):
    needs_groups_of(256)
    force("separable tile", tile)
    listed = [
        separable_block((2, 7, 9, 44), tile.columns + 3, "float32"),
        separable_block((1, 11, 5, 8), 16, "int8", stride=2),
        separable_block((1, 6, 6, 12), 7, "float16", dilation=2),
    ]
    schedule = check_cases(listed, "desktop", symbolic=tile.columns == 32)
    assert count(schedule, "separable") == len(listed)


@pytest.mark.parametrize("run", [16, 32])
def test_short_sums_in_half(run, force):
    if not hardware().profile.has_half_arithmetic:
        pytest.skip("the device has no half arithmetic")
    force("products summed in half", run)
    listed = [
        cases.matmul((9, 1031), (1031, 7), constant=True, dtype="float16"),
        cases.conv((1, 5, 4, 72), 9, (3, 3), padding=1, dtype="float16"),
    ]
    schedule = check_cases([rounded(x, "fp16") for x in listed], "mobile", has_half_arithmetic=True)
    assert sum("half4 part" in step.source for step in schedule.steps) == len(listed)


def test_small_steps_share_a_launch():
    table = random(300, 3, dtype="float16")

    def looked_up(x):
        rows = nn.take(table, x - nn.min(x, -1, keepdims=True) * 3)
        return rows.astype("float32") - nn.mean(abs(rows).astype("float32"), (1, 2), keepdims=True)

    listed = [
        Case("int8 softmax", lambda x: softmax(x, 0.05, x.dtype), [random(1, 1001, dtype="int8")]),
        Case("argmax", lambda x: nn.argmax(x, 0), [random(300, 3)]),
        Case("gather", looked_up, [random(2, 19, dtype="int64")]),
    ]
    schedule = check_cases(listed, "desktop")
    assert count(schedule, "single_group") == len(schedule.steps) == len(listed)


def test_small_constants_share_a_buffer():
    a, b, c = random(9), random(5, 1, dtype="int8"), random(9, dtype="float16")
    case = Case("constants", lambda x: nn.where(a > 0, x * a + b, c), [random(5, 9)])
    (step,) = check_cases([case], "desktop").steps
    assert len(step.arguments) == 3


def test_the_first_layers_copy_is_the_map_before_it(needs_tensor_cores):
    integers, weights = (
        cases.quantized_conv((2, 9, 8, 3), 8, (3, 3), 4, padding=1),
        random(5, 3, 3, 3),
    )
    mean = random(3, 1, 1)
    normalized = Case(
        "pixels",
        lambda x: nn.conv(x / 64 - mean, weights, padding=1),
        [random(1, 3, 7, 6, dtype="uint8")],
    )
    listed = [
        Case("int8", lambda x: integers.function(x ^ 5), integers.inputs),
        rounded(normalized, "fp16"),
    ]
    schedule = check_cases(listed, "desktop")
    assert count(schedule, "padded_map") == count(schedule, "gemm") == len(schedule.steps) / 2


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float16", marks=pytest.mark.sweep)])
def test_transposes_go_in_tiles(dtype):
    a, b = random(2, 37, 22, dtype=dtype), random(2, 22, 37, dtype=dtype)
    listed = [
        Case("map", lambda a, b: a + b.transpose(0, 2, 1), [a, b]),
        Case("padding", lambda b: nn.pad(b.transpose(0, 2, 1), ((0, 0), (1, 2), (0, 3))), [b]),
    ]
    steps = check_cases(listed, "desktop").steps
    assert all("row_in_tile" in step.source for step in steps)


def test_unaligned_vectors_go_in_aligned_pieces():
    case = Case("rows of 14", lambda x, bias: x + bias, [random(5, 14), random(14)])
    (step,) = check_cases([case], "desktop").steps
    assert "float2" in step.source
    assert "vload" not in step.source
    assert "vstore" not in step.source
