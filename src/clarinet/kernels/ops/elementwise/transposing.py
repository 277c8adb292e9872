"""A GPU's grid for maps and copies whose operands lie in memory in two different orders."""

from collections.abc import Iterable

from clarinet.ir.types import Shape, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.symbolic import Extent, surely_equal, typical

_ROWS_IN_A_TILE, _VECTORS_IN_A_TILE = 16, 4


def cover_coalesced(
    emitter: Emitter, kernel: KernelBuilder, shape: Shape, width: int, operands: Iterable[Operand]
) -> Extent:
    """As `KernelBuilder.cover`, but in tiles if any of `operands` is transposed.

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


def _is_transposed(x: Operand) -> bool:
    """Whether an element's neighbour in memory is in the next row."""
    down = x.index_map.axes[-2]
    return bool(down) and surely_equal(down[-1].stride, 1) and not x.index_map.is_broadcast(-1)
