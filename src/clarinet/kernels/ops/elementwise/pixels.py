"""Storing pixels of a few channels. Vectors run along the pixels: channels would not fill them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clarinet.ir.expression import Argument, Call, Expression, Literal
from clarinet.ir.index_map import Span
from clarinet.ir.types import INT32, UINT8
from clarinet.kernels.codegen.accessors import Accessor
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.epilogues import Epilogue
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.codegen.peephole import with_peepholes
from clarinet.kernels.ops.elementwise.shuffles import Shuffle, as_shuffle
from clarinet.symbolic import is_static, simplified

# Channels up to this far apart are so in every image; those in planes are not.
_LARGEST_FIXED_DISTANCE = 4
_BYTES_IN_A_REGISTER = 16


@dataclass(frozen=True)
class PixelOutput:
    """What `store_pixels` in pixels.cl takes."""

    epilogues: tuple[Epilogue, ...]
    """One for each channel."""
    stores: tuple[Accessor, ...]
    """One for each channel, or one for whole lines if the channels are interleaved."""
    packs_bytes: bool
    _literals: tuple[tuple[Literal | None, ...], ...]
    """For each channel, those of the epilogue's arguments that are known."""
    is_whole: bool = False
    shuffle: Shuffle | None = None
    """What stands for the epilogues, if they only move bytes."""

    @property
    def width(self) -> int:
        return self.stores[0].width

    @property
    def whole(self) -> "PixelOutput":
        """The same, for vectors that are known not to reach past the end of their row."""
        epilogues, stores = (x.whole for x in self.epilogues), (x.whole for x in self.stores)
        return replace(self, epilogues=tuple(epilogues), stores=tuple(stores), is_whole=True)

    @property
    def scalars(self) -> "PixelOutput":
        """The same, a pixel at a time."""
        epilogues, stores = (x.scalars for x in self.epilogues), (x.scalars for x in self.stores)
        return PixelOutput(tuple(epilogues), tuple(stores), False, self._literals, is_whole=True)

    @property
    def before_packing(self) -> list[Epilogue]:
        """Those that give ints, which packing them into bytes is left to saturate."""
        return [replace(x, expression=_unsaturated(x.expression)) for x in self.epilogues]

    def computing(self, expression: Expression) -> "PixelOutput":
        """The same, with another epilogue of the same arguments."""
        expression = with_peepholes(expression)
        epilogues = (
            replace(x, expression=_with_literals(expression, known))
            for x, known in zip(self.epilogues, self._literals, strict=True)
        )
        return replace(self, epilogues=tuple(epilogues))


def pixel_output(
    emitter: Emitter, kernel: KernelBuilder, result: Result, width: int, *, has_value: bool
) -> PixelOutput:
    """For a `result` of (rows, pixels, channels). A plain map's epilogue takes no value."""
    rows, pixels, channels = result.shape
    is_cpu = emitter.profile.runs_items_in_turn

    def channel(x: Operand, number: int) -> Operand:
        return x.sliced([Span(rows), Span(pixels), Span(1, number)]).reshaped(rows, pixels)

    def planes(accessor: Accessor, x: Operand) -> list[Accessor]:
        distances = (channel(x, i).index_map.offset - x.index_map.offset for i in range(channels))
        return [
            accessor.moved(
                n
                if is_static(n) and abs(n) <= _LARGEST_FIXED_DISTANCE
                else kernel.extent(f"{accessor.name}_plane{i}", n)
            )
            for i, n in enumerate(distances)
        ]

    first = kernel.epilogue("in", result.rearranged(lambda x: channel(x, 0)), width)
    if is_cpu and result.table and result.table.index_map.is_contiguous(0):
        first = replace(first, shares_fetches=True)
    by_operand = list(map(planes, first.operands, result.operands))
    epilogues, literals = [], []
    for i in range(channels):
        epilogues.append(replace(first, operands=tuple(x[i] for x in by_operand)))
        known = (_literal(channel(x, i)) if is_cpu else None for x in result.operands)
        literals.append((*[None] * has_value, *known))

    lines = result.destination.reshaped(rows, pixels * channels)
    kernel.extent("line_length", pixels * channels)
    if is_interleaved := lines.index_map.is_contiguous(-1):
        stores = [kernel.destination("out", lines, width)]
    else:
        plane = kernel.destination("out", channel(result.destination, 0), width)
        stores = planes(plane, result.destination)
    has_bytes = is_cpu and is_interleaved and lines.dtype == UINT8
    packs_bytes = has_bytes and channels > 1 and width * min(channels, 4) >= _BYTES_IN_A_REGISTER
    output = PixelOutput(tuple(epilogues), tuple(stores), packs_bytes, tuple(literals))
    output = output.computing(result.epilogue)
    if not packs_bytes or has_value or result.table or width != _BYTES_IN_A_REGISTER:
        return output
    shuffle = as_shuffle(
        [x.expression for x in output.epilogues],
        [[channel(x, i) for x in result.operands] for i in range(channels)],
        [x.operands for x in output.epilogues],
    )
    return replace(output, shuffle=shuffle)


def _unsaturated(expression: Expression) -> Expression:
    """An int32 that saturates to the byte which `expression` gives."""
    terms, last = expression.terms, len(expression.terms) - 1

    def unbounded(index: int | None, operation: str, bound: int) -> int | None:
        term = terms[index] if index is not None else None
        if not isinstance(term, Call) or term.operation != operation:
            return None
        is_bound = terms[term.operands[1]] == Literal(np.int32(bound).tobytes(), INT32)
        return term.operands[0] if is_bound else None

    if isinstance(cast := terms[last], Call) and cast.operation == "cast":
        value = unbounded(unbounded(cast.operands[0], "at_most", 255), "at_least", 0)
        if value is not None:
            return Expression(terms[: value + 1])
    return Expression((*terms, Call("cast", (last,), INT32)))


def _literal(x: Operand) -> Literal | None:
    """The integer that is all of `x`, such as a channel's weight, if it is known and stays."""
    content, index_map = x.storage.content, x.index_map
    if content is None or content.varies or not content.is_static or x.read_as:
        return None
    is_one = index_map.base is None and all(map(index_map.is_broadcast, (0, 1)))
    if not (is_one and x.dtype.kind in "iu" and is_static(index_map.offset)):
        return None
    return Literal(content.fold().flat[simplified(index_map.offset)].tobytes(), x.dtype)


def _with_literals(expression: Expression, by_argument: Sequence[Literal | None]) -> Expression:
    """The compiler then drops what a channel does not need, such as a product by zero."""
    terms = ((isinstance(x, Argument) and by_argument[x.position]) or x for x in expression.terms)
    return Expression(tuple(terms))
