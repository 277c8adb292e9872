"""Stencils, on images whose rows hold their pixels' channels side by side."""

import math
from collections.abc import Sequence

from clarinet.ir.primitives import Stencil, Tap
from clarinet.ir.types import Shape, round_up
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.epilogues import Epilogue
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.codegen.peephole import with_peepholes
from clarinet.kernels.ops.movement.copies import with_contiguous_rows
from clarinet.symbolic import Extent, minimum

# A tile's rows share their loads and partial results, but each is another copy of the expression.
_MOST_ROWS, _MOST_TERMS_IN_A_TILE = 4, 800
_WIDEST_VECTOR, _VECTORS_IN_A_RUN = 16, 16


def emit_stencil(
    emitter: Emitter, stencil: Stencil, inputs: Sequence[Operand], result: Result
) -> None:
    height, width, *_ = result.shape
    channels, profile = math.prod(result.shape[2:]), emitter.profile
    expression = stencil.expression.then(result.epilogue, len(stencil.taps))
    expression = with_peepholes(expression)
    taps = (*stencil.taps, *(Tap(len(inputs) + i) for i in range(len(result.operands))))
    # Pixels are mostly narrower than floats, so more of them fit in a CPU's registers.
    lanes = _WIDEST_VECTOR if profile.runs_items_in_turn else profile.vector_width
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
