"""Stencils, on images whose rows hold their pixels' channels side by side."""

import math
import statistics
from collections.abc import Sequence

from clarinet.ir.expression import Call, Expression
from clarinet.ir.primitives import Stencil, Tap
from clarinet.ir.types import BOOL, Shape, round_up
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.epilogues import Epilogue
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.codegen.peephole import with_peepholes
from clarinet.kernels.ops.movement.copies import with_contiguous_rows
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent, minimum

# A tile's rows share their loads and partial results, but each is another copy of the expression.
_MOST_ROWS, _MOST_TERMS_IN_A_TILE = 4, 800
_WIDEST_VECTOR, _VECTORS_IN_A_RUN = 16, 128
# What PoCL's prelude can do on integers in vectors that are wider than OpenCL's.
_ON_WIDER_VECTORS = {
    *("minimum", "maximum", "add", "subtract", "multiply", "shift_right", "cast", "where"),
    *("less", "less_equal", "equal", "not_equal", "and", "or", "xor", "not"),
}


def emit_stencil(
    emitter: Emitter, stencil: Stencil, inputs: Sequence[Operand], result: Result
) -> None:
    height, width, *_ = result.shape
    channels, profile = math.prod(result.shape[2:]), emitter.profile
    expression = stencil.expression.then(result.epilogue, len(stencil.taps))
    expression = with_peepholes(expression)
    taps = (*stencil.taps, *(Tap(len(inputs) + i) for i in range(len(result.operands))))
    run = _VECTORS_IN_A_RUN if profile.runs_items_in_turn else 1
    most = min(max(_MOST_TERMS_IN_A_TILE // len(expression.terms), 1), _MOST_ROWS)
    rows = emitter.choose("rows of a tile", [most, *range(1, most)])

    *operands, destination = (
        x.reshaped(height, width * channels)
        for x in (*inputs, *result.operands, result.destination)
    )
    # A CPU's vectors are so wide that the elements of those at the border would take half its time.
    moves_inwards = profile.runs_items_in_turn and all(
        x.index_map.stride(-1) is not None for x in (*operands, destination)
    )
    lanes = profile.vector_width
    if profile.runs_items_in_turn:
        lanes = _cpu_lanes(profile, expression, (*operands, destination))
    kernel, sources = KernelBuilder(emitter), []
    for i, x in enumerate(operands):
        if is_shifted := any(tap.dx for tap in taps if tap.input == i):
            x = with_contiguous_rows(emitter, x)
        sources.append(kernel.input(f"x{i}", x, lanes, is_shifted=is_shifted or moves_inwards))
    kernel.destination("out", destination, lanes, is_shifted=moves_inwards)
    kernel.extent("height", height)
    kernel.extent("width", width)
    items = kernel.grid(("top", height, rows), ("start", width * channels, lanes * run))
    if not profile.runs_items_in_turn:
        items += _declare_border(kernel, taps, (height, width, channels), rows, lanes)
    kernel.launch(
        "ops/image/stencil.cl",
        items,
        profile.tile_group_size if profile.runs_items_in_turn else 0,
        sources=tuple(sources),
        taps=taps,
        fills=tuple(printing.splat(x.border.value, sources[x.input].dtype, 1) for x in taps),
        on_vectors=Epilogue(expression, (), lanes),
        on_scalars=Epilogue(expression, (), 1),
        channels=kernel.number("channels", channels),
        rows=rows,
        run=run,
        runs_along_lines=profile.runs_items_in_turn,
        moves_inwards=moves_inwards,
    )


def _cpu_lanes(profile: Profile, expression: Expression, operands: Sequence[Operand]) -> int:
    """As many as fill a register, in the type that most of the work is done in."""
    calls = [x for x in expression.terms if isinstance(x, Call)]
    size = statistics.median_low([x.dtype.itemsize for x in calls if x.dtype != BOOL] or [1])
    lanes = profile.vector_width * max(4 // size, 1)
    can_be_wider = (
        profile.inline_builtins
        and all(x.operation in _ON_WIDER_VECTORS for x in calls)
        and all(x.dtype.kind != "f" and x.dtype.itemsize <= 4 for x in expression.terms)
        and all(x.index_map.is_contiguous(-1) or x.index_map.is_broadcast(-1) for x in operands)
        and all(x.index_map.base is None for x in operands)
    )
    widest = (4 if profile.has_avx512 else 2) * _WIDEST_VECTOR
    return min(lanes, widest if can_be_wider else _WIDEST_VECTOR)


def _declare_border(
    kernel: KernelBuilder, taps: Sequence[Tap], shape: Shape, rows: int, lanes: int
) -> Extent:
    """A frame that holds every element which no whole tile makes. Returns its work-items."""
    height, width, channels = shape
    line, across = width * channels, [0, *(tap.dx for tap in taps)]
    filled = [0, *(tap.dy for tap in taps if tap.border.mode == "constant")]
    top, left = round_up(-min(filled), rows), round_up(-min(across) * channels, lanes)
    lines = minimum(top + max(filled) + rows - 1, height)
    columns = minimum(left + max(across) * channels + lanes - 1, line)
    kernel.extent("top_lines", minimum(top, lines))
    kernel.extent("border_lines", lines)
    kernel.extent("left_columns", minimum(left, columns))
    kernel.extent("border_columns", columns)
    return lines * line + height * columns
