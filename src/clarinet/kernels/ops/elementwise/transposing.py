"""Maps and copies whose operands lie in memory in two different orders."""

import math
from collections.abc import Iterable
from dataclasses import replace

from clarinet.ir.types import Shape, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.symbolic import Extent, is_multiple, surely_equal, typical

_ROWS_IN_A_TILE, _VECTORS_IN_A_TILE = 16, 4
# Fewer take a CPU no time either way, and the plain map is quicker to build.
_FEWEST_ELEMENTS = 1 << 15
# Both the rows and the columns of such a block stay in the nearest cache.
_SIDE = 32


def cover_coalesced(
    emitter: Emitter, kernel: KernelBuilder, shape: Shape, width: int, operands: Iterable[Operand]
) -> Extent:
    """As `KernelBuilder.cover`, but on a GPU in tiles if any of `operands` is transposed.

    A wave then takes a few vectors of many rows, and so uses whole sectors in both orders.
    """
    is_gpu = not emitter.profile.runs_items_in_turn
    is_large = len(shape) > 1 and typical(shape[-2]) >= _ROWS_IN_A_TILE
    if not (
        is_gpu and is_large and typical(shape[-1]) > width and any(map(_is_transposed, operands))
    ):
        return kernel.cover(shape, width)
    *outer, row, column = (f"o{i}" for i in range(len(shape)))
    rows, columns = kernel.extents("end", shape[-2:])
    kernel.each_vector(
        f"const int {row} = top + row_in_tile, {column} = left + column_in_tile;",
        f"if ({row} < {rows} && {column} < {columns})",
    )
    span = min(_VECTORS_IN_A_TILE, ceil_div(typical(shape[-1]), width)) * width
    return kernel.grid(
        *((name, extent, 1) for name, extent in zip(outer, shape, strict=False)),
        ("top", shape[-2], _ROWS_IN_A_TILE),
        ("left", shape[-1], span),
        ("row_in_tile", _ROWS_IN_A_TILE, 1),
        ("column_in_tile", span, width),
    )


def try_transposed_map(emitter: Emitter, result: Result) -> bool:
    """On a CPU, for a `result` of (rows, columns), whose first operand may lie transposed."""
    (height, columns), width = result.shape, emitter.profile.vector_width
    if not emitter.profile.runs_items_in_turn or result.table or not result.operands:
        return False
    x = result.operands[0]
    if x.index_map.base or x.dtype.itemsize != 4 or not _is_transposed(x):
        return False
    *outer, (rows, _) = x.index_map.axes[0]
    if min(typical(rows), typical(columns)) < width or typical(height * columns) < _FEWEST_ELEMENTS:
        return False
    matrices = math.prod(digit.extent for digit in outer)
    result = result.reshaped(matrices, rows, columns)
    kernel = KernelBuilder(emitter)
    kernel.input("x", result.operands[0].transposed(0, 2, 1), width)
    kernel.output(replace(result, operands=result.operands[1:]), width)
    kernel.extent("rows", rows)
    kernel.extent("columns", columns)
    kernel.launch(
        "ops/elementwise/map_transposed.cl",
        kernel.grid(("matrix", matrices, 1), ("top", rows, _SIDE), ("left", columns, _SIDE)),
        emitter.profile.tile_group_size,
        side=_SIDE,
        is_whole=is_multiple(rows, width),
    )
    return True


def _is_transposed(x: Operand) -> bool:
    """Whether an element's neighbour in memory is in the next row."""
    down = x.index_map.axes[-2]
    return bool(down) and surely_equal(down[-1].stride, 1) and not x.index_map.is_broadcast(-1)
