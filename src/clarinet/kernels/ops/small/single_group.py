"""Maps, gathers and reductions of small tensors, one after another in a single work-group.

Each would take a GPU far less time than its launch does.
"""

import math
from typing import NamedTuple

from clarinet.ir.primitives import Gather
from clarinet.ir.primitives.reduction import COMBINING_OPERATION, neutral_element
from clarinet.ir.types import INT32, INT64, DType
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.accessors import Accessor
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.epilogues import Output
from clarinet.kernels.ops.part import Part


class _Step(NamedTuple):
    kind: str
    shape: tuple[int, ...]
    out: Output
    x: Accessor | None = None
    indices: tuple[tuple[int, Accessor, int], ...] = ()
    """For a gather: each axis with its indices and its extent."""
    reduction: tuple[str, str, int] | None = None
    """The operation, its neutral element, and the length of a row."""


def try_single_group(emitter: Emitter, *parts: Part) -> bool:
    if not emitter.choose("fuse small steps", [True, False]):
        return False
    kernel, size = (
        KernelBuilder(emitter),
        min(emitter.profile.group_size, emitter.profile.max_group_size),
    )
    word = INT64 if emitter.profile.has_int64 else INT32  # Aligned for any type that it has.
    for part in parts[:-1]:
        kernel.parameters.keep_local(part.result.destination.storage, word)
    steps = tuple(_step(kernel, f"step{i}", part) for i, part in enumerate(parts))
    kernel.launch(
        "ops/small/single_group.cl", size, size, steps=steps, word=printing.memory_type(word)
    )
    return True


def _step(kernel: KernelBuilder, name: str, part: Part) -> _Step:
    primitive, inputs, result = part
    size = math.prod(result.shape)
    if primitive is None:
        return _Step("map", (size,), kernel.output(result.reshaped(size), name=name))
    x, *indices = inputs
    if isinstance(primitive, Gather):
        by_axis = tuple(
            (axis, kernel.input(f"{name}_index{axis}", index), x.shape[axis])
            for axis, index in zip(primitive.axes, indices, strict=True)
        )
        out = kernel.output(result, name=name)
        return _Step("gather", result.shape, out, kernel.input(f"{name}_x", x), by_axis)

    kept = [axis for axis in range(len(x.shape)) if axis not in primitive.axes]
    length = x.index_map.size // size
    rows = x.transposed(*kept, *primitive.axes).reshaped(size, length)
    dtype: DType = primitive.sum_type or x.dtype
    neutral = printing.number(neutral_element(primitive.kind, dtype), dtype)
    return _Step(
        "mean" if primitive.kind == "mean" else "reduce",
        (size,),
        kernel.output(result.reshaped(size), name=name),
        kernel.input(f"{name}_x", rows, 1, primitive.sum_type),
        reduction=(COMBINING_OPERATION[primitive.kind], neutral, length),
    )
