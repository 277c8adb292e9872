"""The GEMM on Hopper's wgmma. Only its choice and its weights' layout can be tested elsewhere."""

from dataclasses import replace

import numpy as np
import pytest
from support import kernel_cases as cases
from support.arrays import Random, assert_close
from support.harness import PROFILES, Case, check_cases, count, hardware, trace
from support.kernel_cases import rounded

from clarinet import Session, nn
from clarinet.ir.tensor import as_tensor
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.gemm.warpgroups.schedule import TILES
from clarinet.kernels.ops.gemm.warpgroups.weights import swizzled
from clarinet.opencl import KernelRefusedError, programs
from clarinet.passes import optimize
from clarinet.runtime.schedule import schedule

HOPPER = replace(
    PROFILES["desktop"],
    compute_units=132,
    max_group_size=1024,
    has_tensor_cores=True,
    has_warpgroups=True,
)
random = Random()


def whole_numbers(*shape):
    """So small that their sums are exact in half."""
    return np.round(random(*shape, dtype="float16"))


@pytest.mark.parametrize("tile", TILES, ids=str)
def test_each_tile_at_its_edges(tile, force, needs_warpgroups):
    """With two units, each team takes several tiles, and the ring goes round many times."""
    force("tensor cores", tile)
    rows, columns = tile.rows, tile.columns
    weights = whole_numbers(200, columns + 40)
    listed = [
        cases.matmul((9 * rows, 704), (704, 2 * columns), constant=True, dtype="float16"),
        cases.matmul((3, rows + 1, 65), (3, 65, columns - 1), dtype="float16"),
        cases.conv((1, rows - 1, 5, 24), columns + 1, (3, 3), padding=1, dtype="float16"),
        rounded(cases.conv((2, 30, 30, 3), 40, (3, 3), stride=2, padding=1), "fp16"),
        Case(
            "into float",
            lambda x, y: nn.matmul(x, weights).astype("float32") + y,
            [whole_numbers(rows + 3, 200), random(rows + 3, columns + 40)],
        ),
    ]
    limits = {"compute_units": 2, "max_group_size": 1024}
    built = check_cases(listed, "desktop", symbolic=tile.teams == 2, **limits)
    assert count(built, "gemm_warpgroups") == len(listed)


def test_an_images_taps_are_fetched_a_line_at_a_time(force, needs_warpgroups):
    """What lies beside a window must not reach its sums, not even times zero."""
    force("tensor cores", TILES[-1])
    listed = [
        cases.conv((2, 20, 22, 3), 24, (7, 7), stride=2, padding=3, dtype="float16"),
        cases.conv((1, 9, 12, 12), 8, (2, 3), stride=2, dtype="float16"),
        rounded(cases.conv((1, 16, 24, 3), 40, (4, 4), stride=4), "fp16"),
    ]
    for case in listed[:2]:
        case.inputs[0][0, 4, 8] = np.nan
    built = check_cases(listed, "desktop", max_group_size=1024)
    assert sum("cp_async_part" in step.source for step in built.steps) == 2


def large_product():
    x, weights = (whole_numbers(*shape).astype("float32") for shape in [(4000, 520), (520, 1001)])
    return Session(lambda x: nn.matmul(x, weights), precision="fp16"), x, x @ weights


def test_a_sessions_kernels_come_back_from_the_cache(needs_warpgroups):
    session, x, expected = large_product()
    np.testing.assert_array_equal(session(x), expected)

    context = hardware().open()
    names = [name for name in context.programs._by_kernel if name.startswith("gemm_warpgroups")]
    fresh = programs.Programs(context._context, context._device)
    assert names
    assert fresh.require(dict.fromkeys(names, "no C"))


def test_a_refusal_leaves_mma_sync(needs_warpgroups, monkeypatch, caplog, may_simplify):
    require = programs.Programs.require

    def refusing(self, sources, *arguments, **options):
        if any(name.startswith("gemm_warpgroups") for name in sources):
            raise KernelRefusedError("it will not")
        return require(self, sources, *arguments, **options)

    monkeypatch.setattr(programs.Programs, "require", refusing)
    session, x, expected = large_product()
    assert_close(session(x), expected)
    assert caplog.text.count("Trying slower kernels") == caplog.text.count("without wgmma") == 1


@pytest.mark.parametrize(
    ("shape", "size", "stride", "changes", "kernel"),
    [
        ((32, 28, 28, 128), 3, 1, {}, "gemm_warpgroups"),
        ((32, 28, 28, 128), 3, 1, {"has_warpgroups": False}, "gemm_tensor_cores"),
        ((32, 28, 28, 128), 3, 1, {"max_group_size": 256}, "gemm_tensor_cores"),
        ((1, 28, 28, 128), 3, 1, {}, "gemm_tensor_cores"),
        ((8, 128, 128, 3), 5, 2, {}, "gemm_warpgroups"),
        ((8, 128, 128, 3), 5, 1, {}, "gemm_tensor_cores"),
    ],
)
def test_which_products_get_it(shape, size, stride, changes, kernel):
    x, weights = np.zeros(shape, "float16"), np.ones((128, size, size, shape[-1]), "float16")
    graph = trace(lambda x: nn.conv(x, weights, stride=stride, padding=2, **cases.LAST), x)
    last = schedule(optimize(graph), Emitter(replace(HOPPER, **changes)), {}).steps[-1]
    assert last.name.startswith(kernel)


@pytest.mark.parametrize("width", [4, 8])
def test_each_lane_gets_neighbouring_columns(width):
    by_filter = random(2, 45, 72, dtype="float16")
    stored = swizzled(as_tensor(by_filter), width).as_constant().fold()
    assert stored.shape == (2, 2, 64, 64)
    padded = np.pad(by_filter, ((0, 0), (0, 19), (0, 56)))
    for column in range(64):
        block, lane, element = column // (4 * width), column // width % 4, column % width
        place = 4 * width * block + 8 * (element // 2) + 2 * lane + element % 2
        chunks = stored[:, :, place].reshape(2, 2, 8, 8)[:, :, np.arange(8) ^ place % 8]
        np.testing.assert_array_equal(chunks.reshape(2, 128), padded[:, column])
