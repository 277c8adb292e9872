"""On a CPU, where one launch serves any number of rows, and looks at it as it runs."""

from typing import Any

from clarinet.ir.primitives import QuantizedMatMul
from clarinet.ir.types import FLOAT32, INT8, round_up
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.gemm.packed.matrix import PackedMatrix, panel_width, whole_steps
from clarinet.kernels.targets.dot_products import PORTABLE, DotProduct

# So many rows share the work of expanding a panel.
_ROWS_IN_A_BLOCK = 128
# Up to here, expanding the weights again for each row is quicker than one tile.
_MOST_GEMV_ROWS = 3
# Expanded weights stay in the first cache.
_CHUNK_BYTES = 16 << 10
_ROUNDED_AT_ONCE = 16
_LINE_BYTES, _PREFETCHED_BYTES = 64, 2048


def emit_on_cpu(
    emitter: Emitter, product: QuantizedMatMul, x: Operand, matrix: PackedMatrix, result: Result
) -> None:
    dot = emitter.profile.dot_product
    if product.rounds_input and dot is not None and dot != PORTABLE:
        _emit_in_integers(emitter, whole_steps(emitter, x, matrix, x.dtype), matrix, result, dot)
        return
    profile, kernel = emitter.profile, KernelBuilder(emitter)
    kernel.input("x", whole_steps(emitter, x, matrix, FLOAT32))
    _launch(
        emitter,
        kernel,
        "ops/gemm/packed/gemm_packed.cl",
        matrix,
        result,
        tile_rows=profile.accumulators * profile.vector_width // panel_width(profile),
        run=max(matrix.per_word, 8),
        chunk=_CHUNK_BYTES // (panel_width(profile) * FLOAT32.itemsize),
        most_gemv_rows=_MOST_GEMV_ROWS,
    )


def _emit_in_integers(
    emitter: Emitter, x: Operand, matrix: PackedMatrix, result: Result, dot: DotProduct
) -> None:
    profile, bits = emitter.profile, matrix.packing.bits
    # Only the products of levels below a byte are small enough to sum a step of them in 16 bits.
    in_16_bits = profile.vector_width in dict(dot.short_sums) and bits < 8
    element = INT8 if in_16_bits else dot.element
    integers = Operand.fresh(x.shape, element)
    factors = Operand.fresh((x.shape[0], matrix.depth // matrix.packing.step, 2), FLOAT32)
    lanes = 4 // element.itemsize
    _emit_rounding(emitter, x, matrix, integers, factors, lanes)

    kernel = KernelBuilder(emitter)
    kernel.input("integers", integers)
    kernel.input("factors", factors)
    is_too_high = bits == 8 and element == INT8 and not dot.adds_128
    # A tile has sums both of integers and of floats.
    most_rows = profile.accumulators * profile.vector_width // panel_width(profile) * 2 // 3
    _launch(
        emitter,
        kernel,
        "ops/gemm/packed/gemm_packed_int8.cl",
        matrix,
        result,
        tile_rows=emitter.choose("rows of a tile", [most_rows, *range(6, 1, -1)]),
        lanes=lanes,
        mask=sum((2**bits - 1) << (32 // lanes * lane) for lane in range(lanes)),
        flips=is_too_high or dot.adds_128,
        lowered_by=128 * is_too_high,
        dot=f"{dot.name}_short" if in_16_bits else dot.name,
        widen=dot.name if in_16_bits else None,
    )


def _emit_rounding(
    emitter: Emitter,
    x: Operand,
    matrix: PackedMatrix,
    integers: Operand,
    factors: Operand,
    lanes: int,
) -> None:
    kernel, per_word = KernelBuilder(emitter), matrix.per_word
    kernel.input("x", x, _ROUNDED_AT_ONCE)
    kernel.destination("integers", integers, _ROUNDED_AT_ONCE)
    kernel.destination("factors", factors, 2)
    kernel.extent("depth", matrix.depth)
    block_size, fields = round_up(matrix.packing.block_size, matrix.packing.step), per_word // lanes
    order = (
        first + lane * fields + field
        for first in range(0, _ROUNDED_AT_ONCE, per_word)
        for field in range(fields)
        for lane in range(lanes)
    )
    kernel.launch(
        "ops/gemm/packed/round_rows.cl",
        kernel.grid(("row", x.shape[0], 1), ("start", matrix.depth, block_size)),
        block_size=block_size,
        step=matrix.packing.step,
        order="".join(f"{place:x}" for place in order),
    )


def _launch(
    emitter: Emitter,
    kernel: KernelBuilder,
    template: str,
    matrix: PackedMatrix,
    result: Result,
    **variables: Any,
) -> None:
    (rows, columns), profile = result.shape, emitter.profile
    width, panel = profile.vector_width, panel_width(profile)
    block_rows = round_up(_ROWS_IN_A_BLOCK, variables["tile_rows"])
    reader = matrix.declare(kernel, width)
    step_bytes = panel * matrix.packing.step * matrix.packing.bits // 8
    lines = range(_PREFETCHED_BYTES, _PREFETCHED_BYTES + step_bytes, _LINE_BYTES)
    kernel.output(result, width)
    kernel.extent("rows", rows)
    kernel.extent("columns", columns)
    kernel.extent("depth", matrix.depth)
    kernel.launch(
        template,
        kernel.grid(("first_row", rows, block_rows), ("first_column", columns, panel)),
        1,
        matrix=reader,
        prefetches=tuple(lines) if profile.inline_builtins else (),
        step=matrix.packing.step,
        vectors=panel // width,
        block_rows=block_rows,
        **variables,
    )
