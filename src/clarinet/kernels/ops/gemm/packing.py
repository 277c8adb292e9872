"""Packing: laying weights out in the order in which a kernel reads them."""

from dataclasses import replace

from clarinet.ir.index_map import IndexMap
from clarinet.ir.primitives import Pad
from clarinet.ir.tensor import apply
from clarinet.ir.types import ceil_div
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result, Storage
from clarinet.kernels.ops.movement.pad import emit_pad
from clarinet.symbolic import Extent, maximum, surely_at_most


def in_whole_blocks(emitter: Emitter, matrices: Operand, block: Extent) -> Operand:
    """As `pack_columns`, but matrices that are computed on every run stay in place if they can.

    That needs contiguous rows. The columns that complete the last block then hold anything.
    """
    index_map, storage = matrices.index_map, matrices.storage
    if not matrices.is_constant and index_map.is_contiguous(2) and index_map.stride(1) is not None:
        row = IndexMap.dense([_panels(index_map.shape[2], block) * block]).axes
        wider = replace(index_map, axes=(*index_map.axes[:2], *row))
        last = wider.offset + sum((n - 1) * maximum(stride, 0) for n, stride in wider.digits)
        is_inside = surely_at_most(last * matrices.dtype.itemsize + 1, storage.nbytes)
        if wider.base is None and not wider.is_empty and is_inside:
            return replace(matrices, index_map=wider)
    return pack_columns(emitter, matrices, block)


def pack_columns(emitter: Emitter, matrices: Operand, block: Extent) -> Operand:
    """(groups, depth, columns), stored as panels of `block` columns, the last filled with zeros.

    Constants are packed once, on loading. Anything else is packed by a launch on every run.
    """
    groups, depth, columns = matrices.shape
    panels = _panels(columns, block)
    pad = Pad(((0, 0), (0, 0), (0, panels * block - columns)))
    stored = IndexMap.dense((groups, panels, depth, block))
    index_map = stored.transposed((0, 2, 1, 3)).reshaped((groups, depth, panels * block))

    constant = matrices.as_constant()
    if constant is None:
        packed = Operand(Storage(stored.size, matrices.dtype), index_map)
        if not stored.is_empty:
            emit_pad(emitter, pad, [matrices], Result.plain(packed))
        return packed
    padded = apply(pad, constant) if columns % block else constant
    content = padded.reshape(groups, depth, panels, block).transpose(0, 2, 1, 3)
    return Operand(Storage(content.numel, content.dtype, content), index_map)


def _panels(columns: Extent, block: Extent) -> Extent:
    return 1 if surely_at_most(columns, block) else ceil_div(columns, block)
