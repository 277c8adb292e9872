"""Gathering, by indices that come from data."""

from collections.abc import Sequence

from clarinet.ir.primitives import Gather
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result


def emit_gather(
    emitter: Emitter, gather: Gather, inputs: Sequence[Operand], result: Result
) -> None:
    x, *indices = inputs
    rank = len(x.shape)
    takes_whole_rows = rank - 1 not in gather.axes and all(
        index.index_map.is_broadcast(-1) for index in indices
    )
    width = emitter.vector_width(result.shape[-1]) if takes_whole_rows else 1
    kernel = KernelBuilder(emitter, may_merge=True)
    kernel.input("x", x, width)
    kernel.extents("extent", x.shape)
    by_axis = {
        axis: kernel.input(f"index{axis}", index)
        for axis, index in zip(gather.axes, indices, strict=True)
    }
    kernel.launch(
        "ops/movement/gather.cl",
        kernel.cover_output(result, width),
        rank=rank,
        by_axis=tuple(by_axis.items()),
    )
