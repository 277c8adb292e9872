"""Kernels that make each vector of the output from a few of the input: copies and their kin."""

from collections.abc import Sequence

from clarinet.ir.expression import Expression
from clarinet.ir.index_map import IndexMap
from clarinet.ir.primitives import Gather, Map, Pad, Resample
from clarinet.ir.tensor import apply
from clarinet.ir.types import FLOAT16, FLOAT32, DType, TensorType
from clarinet.kernels import printing
from clarinet.kernels.builder import Emitter, KernelBuilder
from clarinet.kernels.maps import emit_map
from clarinet.kernels.operands import Operand, Result, Storage

# More taps than this come from a scale, and so differ from one input shape to the next.
_MOST_FIXED_TAPS = 4


def emit_copy(emitter: Emitter, source: Operand, destination: Operand) -> None:
    if source.index_map.size:
        emit_map(emitter, Result(destination, Expression.identity(source.dtype), (source,)))


def with_contiguous_rows(emitter: Emitter, x: Operand) -> Operand:
    """`x`, or a copy of it if its last axis is not contiguous."""
    if x.index_map.stride(-1) == 1:
        return x
    copy = Operand.fresh(x.shape, x.dtype)
    emit_copy(emitter, x, copy)
    return copy


def padded_copy(emitter: Emitter, x: Operand, pad: Pad, dtype: DType) -> Operand:
    """`x`, padded and converted, in row-major order. A constant's is made once, on loading."""
    conversion = Expression.conversion(x.dtype, dtype)
    if (x.dtype, dtype) == (FLOAT32, FLOAT16):
        conversion = Expression.identity(FLOAT32).stored_in_half()
    if (constant := x.as_constant()) is not None:
        content = apply(pad, apply(Map(conversion), constant))
        return Operand(Storage(content.size, dtype, content), IndexMap.dense(content.shape))
    (padded,) = pad.infer([TensorType(x.shape, dtype)])
    copy = Operand.fresh(padded.shape, dtype)
    emit_pad(emitter, pad, [x], Result(copy, conversion))
    return copy


def emit_pad(emitter: Emitter, pad: Pad, inputs: Sequence[Operand], result: Result) -> None:
    (x,) = inputs
    before, after = pad.padding[-1]
    rows_stay_aligned = not before and (not after or pad.mode == "constant")
    width = emitter.vector_width(result.shape[-1]) if rows_stay_aligned else 1
    kernel = KernelBuilder(emitter)
    kernel.input("x", x, width)
    kernel.extents("extent", x.shape)
    kernel.extents("before", [before for before, _ in pad.padding])
    kernel.launch(
        "pad",
        _cover(kernel, result, width),
        rank=len(x.shape),
        padded=tuple(axis for axis, sides in enumerate(pad.padding) if any(sides)),
        mode=pad.mode,
        value=printing.number(pad.value, x.dtype),
        filled=printing.splat(pad.value, x.dtype, width),
    )


def emit_padded_map(emitter: Emitter, pad: Pad, source: Result, destination: Operand) -> None:
    """The map `source`, written with a constant padding into `destination` and not its own."""
    kernel = KernelBuilder(emitter)
    kernel.epilogue("source", source, 1)
    kernel.extents("extent", source.shape)
    kernel.extents("before", [before for before, _ in pad.padding])
    items = _cover(kernel, Result.plain(destination), 1)
    filled = printing.splat(pad.value, destination.dtype, 1)
    type = printing.register_type(destination.dtype)
    kernel.launch("padded_map", items, rank=len(source.shape), type=type, filled=filled)


def emit_gather(
    emitter: Emitter, gather: Gather, inputs: Sequence[Operand], result: Result
) -> None:
    x, *indices = inputs
    rank = len(x.shape)
    takes_whole_rows = rank - 1 not in gather.axes and all(
        index.index_map.is_broadcast(-1) for index in indices
    )
    width = emitter.vector_width(result.shape[-1]) if takes_whole_rows else 1
    kernel = KernelBuilder(emitter)
    kernel.input("x", x, width)
    kernel.extents("extent", x.shape)
    by_axis = {
        axis: kernel.input(f"index{axis}", index)
        for axis, index in zip(gather.axes, indices, strict=True)
    }
    kernel.launch(
        "gather", _cover(kernel, result, width), rank=rank, by_axis=tuple(by_axis.items())
    )


def emit_resample(
    emitter: Emitter, resample: Resample, inputs: Sequence[Operand], result: Result
) -> None:
    x, *tables = inputs
    rank = len(x.shape)
    width = 1 if rank - 1 in resample.axes else emitter.vector_width(x.shape[-1])
    kernel = KernelBuilder(emitter)
    is_exact = x.dtype.kind != "f"
    kernel.input("x", x, width, tables[-1].dtype if is_exact else None)
    filters = {
        axis: (
            taps
            if (taps := positions.shape[1]) <= _MOST_FIXED_TAPS
            else kernel.extent(f"taps{axis}", taps),
            kernel.input(f"positions{axis}", positions),
            kernel.input(f"weights{axis}", weights),
        )
        for axis, positions, weights in zip(resample.axes, tables[::2], tables[1::2], strict=True)
    }
    kernel.launch(
        "resample",
        _cover(kernel, result, width),
        rank=rank,
        by_axis=tuple(filters.items()),
        is_exact=is_exact,
    )


def _cover(kernel: KernelBuilder, result: Result, width: int) -> int:
    kernel.output(result, width)
    return kernel.cover(result.shape, width)
