"""Scalar expressions: what a map computes for each element."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from clarinet.ir.operations import OPERATIONS
from clarinet.ir.types import FLOAT16, FLOAT32, Array, DType, compute_type


@dataclass(frozen=True)
class Argument:
    position: int
    dtype: DType


@dataclass(frozen=True)
class Literal:
    bits: bytes  # Not a number: 0.0 would equal -0.0, and NaN would not equal itself.
    dtype: DType

    @property
    def value(self) -> Array:
        return np.frombuffer(self.bits, self.dtype).reshape(())


@dataclass(frozen=True)
class Call:
    """An entry of `OPERATIONS`, a conversion or a `Lookup`'s "fetch", of earlier terms.

    The conversions are "cast", "reinterpret" and "narrow", which is a cast to float16 that leaves
    a value beyond that range as it is.
    """

    operation: str
    operands: tuple[int, ...]
    dtype: DType

    @property
    def only_rounds(self) -> bool:
        """Whether it converts to a type of floats, and so changes no more than the last digits."""
        return self.operation in ("cast", "narrow", "store_as_half") and self.dtype.kind == "f"


Term: TypeAlias = Argument | Literal | Call


@dataclass(frozen=True)
class Expression:
    """Terms in order of evaluation; the last one is the result."""

    terms: tuple[Term, ...]

    @staticmethod
    def identity(dtype: DType) -> Expression:
        return Expression((Argument(0, dtype),))

    @staticmethod
    def conversion(source: DType, target: DType, operation: str = "cast") -> Expression:
        if source == target:
            return Expression.identity(source)
        return Expression((Argument(0, source), Call(operation, (0,), target)))

    @property
    def dtype(self) -> DType:
        return self.terms[-1].dtype

    @property
    def is_approximate(self) -> bool:
        """Whether it is `stored_in_half`, so that the last bits of its steps do not matter."""
        return isinstance(last := self.terms[-1], Call) and last.operation == "store_as_half"

    def stored_in_half(self) -> Expression:
        """The same, but as float16."""
        return Expression((*self.terms, Call("store_as_half", (len(self.terms) - 1,), FLOAT16)))

    def stored_in_float(self) -> Expression:
        """This float16 result with the same digits, so that what was equal to it still is."""
        last = len(self.terms) - 1
        rounded, wide = Call("narrow", (last,), FLOAT16), Call("cast", (last + 1,), FLOAT32)
        return Expression((*self.terms, rounded, wide))

    def then(self, epilogue: Expression, arity: int) -> Expression:
        """`epilogue` of this result, with its other arguments after the `arity` of this one."""
        builder = ExpressionBuilder()
        value = builder.inline(self, builder.arguments(self, range(arity)))
        others = builder.arguments(epilogue, [None, *range(arity, arity + len(epilogue.terms))])
        return builder.finish(builder.inline(epilogue, others | {0: value}))

    def evaluate(self, arguments: Sequence[Array], table: Array | None = None) -> Array:
        """The result, in the type in which it is computed."""
        values: list[Array] = []
        for term in self.terms:
            if isinstance(term, Argument):
                value = arguments[term.position]
            elif isinstance(term, Literal):
                value = term.value
            elif term.operation == "cast":
                value = cast(values[term.operands[0]], term.dtype)
            elif term.operation == "narrow":
                value = in_half_if_it_fits(values[term.operands[0]])
            elif term.operation == "reinterpret":
                value = values[term.operands[0]].view(term.dtype)
            elif term.operation == "fetch" and table is not None:
                value = table[sum(values[i] for i in term.operands)]
            else:
                value = OPERATIONS[term.operation].numpy(*(values[i] for i in term.operands))
            values.append(np.asarray(value, compute_type(term.dtype)))
        return values[-1]


class ExpressionBuilder:
    """Collects terms, keeping one of each. A term is referred to by its index."""

    def __init__(self) -> None:
        self._terms: dict[Term, int] = {}

    def add(self, term: Term) -> int:
        return self._terms.setdefault(term, len(self._terms))

    def arguments(self, expression: Expression, positions: Sequence[int | None]) -> dict[int, int]:
        """Terms for the arguments of `expression`, moved to `positions`; None leaves one out."""
        return {
            term.position: self.add(Argument(position, term.dtype))
            for term in expression.terms
            if isinstance(term, Argument) and (position := positions[term.position]) is not None
        }

    def inline(self, expression: Expression, arguments: Sequence[int] | Mapping[int, int]) -> int:
        """Add `expression` with the given terms in place of its arguments."""
        index: list[int] = []
        for term in expression.terms:
            if isinstance(term, Call):
                term = replace(term, operands=tuple(index[i] for i in term.operands))
            index.append(arguments[term.position] if isinstance(term, Argument) else self.add(term))
        return index[-1]

    def finish(self, result: int) -> Expression:
        return Expression(tuple(self._terms)[: result + 1])


def in_half_if_it_fits(value: Array) -> Array:
    """Rounded to float16, but of type float32 if any finite element would become infinite."""
    rounded = np.asarray(value, FLOAT16)
    if rounded is value or not np.isinf(rounded).any():
        return rounded
    overflows = np.isinf(rounded) & np.isfinite(value)
    return np.where(overflows, value, rounded).astype(FLOAT32) if overflows.any() else rounded


def cast(value: Array, dtype: DType) -> Array:
    """Floats are truncated and saturate, NaN becoming zero; integers wrap."""
    if value.dtype.kind != "f" or dtype.kind not in "iu":
        return value.astype(dtype)
    limits = np.iinfo(dtype)
    wide = np.nan_to_num(value.astype(np.float64))
    too_high = wide >= limits.max  # Compared, not clipped: a float cannot hold int64's highest.
    inside = np.where(too_high, 0, np.maximum(wide, limits.min)).astype(dtype)
    return np.where(too_high, np.asarray(limits.max, dtype), inside)
