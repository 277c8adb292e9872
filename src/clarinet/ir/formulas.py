"""Formulas: Python code on scalar tensors, which becomes the expression of a single primitive."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from clarinet.ir.expression import Argument, Call, Expression, ExpressionBuilder, Literal
from clarinet.ir.node import ancestors
from clarinet.ir.primitives import Border, Lookup, Map, Shortcut, Stencil, Tap
from clarinet.ir.shapes import broadcast_shapes
from clarinet.ir.tensor import Tensor, apply, as_tensor, broadcast, elementwise, varying
from clarinet.ir.types import INT32, DType, TensorType

Neighbours: TypeAlias = Callable[[int, int], Tensor]
"""Gives the pixel that lies so far down and to the right."""


class Fetch(NamedTuple):
    """Reads a flat table."""

    dtype: DType
    last: Tensor
    """Its last position."""

    def __call__(self, position: Tensor) -> Tensor:
        """The element at `position`. One outside the table is clamped."""
        return self._at(elementwise("minimum", elementwise("maximum", position, 0), self.last))

    def inside(self, position: Tensor) -> Tensor:
        """The element at a `position` that is known to be inside the table."""
        return self._at(position)

    def near(self, start: Tensor, offset: Tensor | int, step: Tensor | int) -> Tensor:
        """The element at the sum of these, on the terms of `Lookup`. Nothing is clamped."""
        return self._at(start, as_tensor(offset, INT32), as_tensor(step, INT32))

    def _at(self, *terms: Tensor) -> Tensor:
        numbers = tuple(range(len(terms)))
        arguments = [Argument(i, INT32) for i in numbers]
        return apply(Map(Expression((*arguments, Call("fetch", numbers, self.dtype)))), *terms)


def expression_of(formula: Callable[..., Tensor], *dtypes: DType) -> Expression:
    """`formula` of arguments of these types."""
    symbols = list(map(_symbol, dtypes))
    return _flattened(formula(*symbols), symbols)


def mapped(formula: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """`formula` of `operands`, which are broadcast. It is one launch, whatever their shapes."""
    expression = expression_of(formula, *(x.dtype for x in operands))
    shape = broadcast_shapes(*(x.extents for x in operands))
    return apply(Map(expression), *(broadcast(x, shape) for x in operands))


def scalar_like(x: Tensor) -> Tensor:
    """A stand-in for each element of `x`, to write a formula on."""
    return _symbol(x.dtype)


def map_of(result: Tensor, operands: Mapping[Tensor, Tensor]) -> Tensor:
    """A formula's `result`, for the operand of each stand-in. It reads only those that it needs."""
    nodes = ancestors([result], lambda x: x.is_constant)
    read = {result, *(x for node in nodes for x in node.inputs)}
    if result in operands:
        return operands[result]
    if not (needed := [x for x in operands if x in read]):
        return broadcast(result, next(iter(operands.values())).extents)
    return apply(Map(_flattened(result, needed)), *(operands[x] for x in needed))


def stencil(formula: Callable[..., Tensor], *images: Tensor, border: Border) -> Tensor:
    """`formula` at every pixel. It gets `Neighbours` for each of `images`, which have one shape."""
    symbols: dict[Tap, Tensor] = {}

    def pixel(number: int, dy: int, dx: int) -> Tensor:
        tap = Tap(number, dy, dx, border) if dy or dx else Tap(number)
        return symbols.setdefault(tap, _symbol(images[number].dtype))

    result = formula(*(partial(pixel, number) for number in range(len(images))))
    return apply(Stencil(_flattened(result, list(symbols.values())), tuple(symbols)), *images)


def lookup(
    formula: Callable[..., Tensor],
    table: Tensor,
    *operands: Tensor,
    shortcut: Callable[..., tuple[Tensor, Tensor, Tensor]] | None = None,
) -> Tensor:
    """`formula` of a `Fetch` from `table` and of `operands`, which are broadcast.

    `shortcut` takes the same, and gives the parts of a `Shortcut`.
    """
    symbols, last = [_symbol(x.dtype) for x in operands], _symbol(INT32)
    arguments = Fetch(table.dtype, last), *symbols
    expression = _flattened(formula(*arguments), [*symbols, last])
    cheaper = None
    if shortcut:
        cheaper = Shortcut(*(_flattened(x, [*symbols, last]) for x in shortcut(*arguments)))
    shape = broadcast_shapes(*(x.extents for x in operands))
    spread = (broadcast(x, shape) for x in (*operands, varying(table.numel - 1, INT32)))
    return apply(Lookup(expression, cheaper), *spread, table.reshape(table.numel))


def _symbol(dtype: DType) -> Tensor:
    return Tensor(TensorType((), dtype))


def _flattened(result: Tensor, symbols: Sequence[Tensor]) -> Expression:
    builder = ExpressionBuilder()
    terms = {x: builder.add(Argument(i, x.dtype)) for i, x in enumerate(symbols)}

    def term(x: Tensor) -> int:
        return builder.add(Literal(x.fold().tobytes(), x.dtype)) if x.is_constant else terms[x]

    for node in ancestors([result], lambda x: x.is_constant):
        assert isinstance(node.primitive, Map)
        terms[node.outputs[0]] = builder.inline(
            node.primitive.expression, [*map(term, node.inputs)]
        )
    return builder.finish(term(result))
