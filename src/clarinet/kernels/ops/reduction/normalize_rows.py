"""Softmax, layer norm and their kin, in one kernel."""

import math
from collections.abc import Sequence

from clarinet.ir.primitives import NormalizeRows
from clarinet.ir.types import FLOAT32, ceil_div, compute_type
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.reduction.cooperative import cooperating_items, group_size_for
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent, is_multiple, is_static, simplified

_MOST_HELD_ELEMENTS = 64
# Of a softmax's powers, in a CPU's nearest cache.
_KEPT_VECTORS = 256


def emit_normalize_rows(
    emitter: Emitter, normalize: NormalizeRows, inputs: Sequence[Operand], result: Result
) -> None:
    (x,) = inputs
    rows, length = math.prod(x.shape[:-1]), x.shape[-1]
    width = emitter.vector_width(length)
    items_per_task = cooperating_items(emitter, rows, ceil_div(length, width), neighbours=1)
    keeps_powers = (
        normalize.kind == "softmax"
        and emitter.profile.runs_items_in_turn
        and compute_type(x.dtype) == FLOAT32
    )
    kernel = KernelBuilder(emitter)
    kernel.input("x", x.reshaped(rows, length), width)
    kernel.output(result.reshaped(rows, length), width)
    kernel.extent("length", length)
    kernel.extent("tasks", rows)
    kernel.launch(
        "ops/reduction/normalize_rows.cl",
        rows * items_per_task,
        group_size_for(emitter, length),
        has_independent_items=items_per_task == 1,
        items_per_task=items_per_task,
        held=_held_vectors(emitter.profile, length, width, items_per_task),
        kind=normalize.kind,
        kept=_KEPT_VECTORS if keeps_powers else 0,
        epsilon=printing.number(normalize.epsilon, x.dtype),
    )


def _held_vectors(profile: Profile, length: Extent, width: int, items: int) -> int:
    """How many of a row each work-item keeps in registers, or 0 if each pass reads them again."""
    if not (profile.has_tensor_cores and is_static(length) and is_multiple(length, width)):
        return 0
    vectors = ceil_div(simplified(length), width * items)
    return vectors if vectors * width <= _MOST_HELD_ELEMENTS else 0
