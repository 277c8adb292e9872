"""Maps that only move the bytes of each pixel, as a change of the channels' order does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from clarinet.ir.expression import Argument, Call, Expression, Literal
from clarinet.ir.types import UINT8
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.accessors import Accessor
from clarinet.kernels.codegen.operands import Operand
from clarinet.symbolic import is_static, simplified

_PIXELS, _PIXELS_IN_A_BLOCK = printing.BYTES_IN_A_VECTOR, 4
_LONGEST_PIXEL = printing.BYTES_IN_A_VECTOR // _PIXELS_IN_A_BLOCK


class Shuffle(NamedTuple):
    """A vector of pixels is loaded in blocks of four, and each store is a shuffle of those."""

    source: Accessor
    stride: int
    picks: tuple[int | Literal, ...]
    """For each channel, how far its byte lies from that of `source`, or else its value."""

    @property
    def starts(self) -> list[int]:
        """Those of the blocks, none of which reaches past the last byte that is needed."""
        distances = [x for x in self.picks if isinstance(x, int)]
        last = (_PIXELS - 1) * self.stride + max(distances) + 1 - printing.BYTES_IN_A_VECTOR
        pixels = range(0, _PIXELS, _PIXELS_IN_A_BLOCK)
        return [min(pixel * self.stride + min(distances), last) for pixel in pixels]

    def byte(self, prefix: str, pixel: int, channel: int) -> str:
        pick, block = self.picks[channel], pixel // _PIXELS_IN_A_BLOCK
        if isinstance(pick, Literal):
            return printing.splat(pick.value.item(), UINT8, 1)
        place = pixel * self.stride + pick - self.starts[block]
        return printing.lane(f"{prefix}{block}", place, printing.BYTES_IN_A_VECTOR)


def as_shuffle(
    expressions: Sequence[Expression],
    operands: Sequence[Sequence[Operand]],
    accessors: Sequence[Sequence[Accessor]],
) -> Shuffle | None:
    """If that is all they do. Each channel has an expression, and operands of (rows, pixels)."""
    terms = list(map(_chosen_term, expressions))
    read = {c: x.position for c, x in enumerate(terms) if isinstance(x, Argument)}
    if not read or any(isinstance(x, Call) for x in terms):
        return None
    channel, position = next(iter(read.items()))
    first, picks = operands[channel][position], []
    for c, term in enumerate(terms):
        picks.append(term if isinstance(term, Literal) else _distance(first, operands[c][read[c]]))
    stride, distances = first.stride(1), [x for x in picks if isinstance(x, int)]
    if None in picks or not is_static(stride):
        return None
    if not max(distances) - min(distances) < stride <= _LONGEST_PIXEL:
        return None
    found = tuple(x for x in picks if x is not None)
    return Shuffle(accessors[channel][position], simplified(stride), found)


def _chosen_term(expression: Expression) -> Argument | Literal | Call:
    """The result, after the choices that depend on literals alone."""
    terms, term = expression.terms, expression.terms[-1]
    while isinstance(term, Call) and term.operation == "where":
        test = terms[term.operands[0]]
        if not isinstance(test, Call) or test.operation != "equal":
            break
        a, b = (terms[i] for i in test.operands)
        if not (isinstance(a, Literal) and isinstance(b, Literal)):
            break
        term = terms[term.operands[1 if a.value == b.value else 2]]
    return term


def _distance(first: Operand, other: Operand) -> int | None:
    """If `other` is `first`, moved by a fixed number of elements."""
    distance = other.index_map.offset - first.index_map.offset
    moved = replace(first, index_map=replace(first.index_map, offset=other.index_map.offset))
    return simplified(distance) if is_static(distance) and moved == other else None
