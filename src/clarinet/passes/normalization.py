"""Finding the normalizations that an exporter wrote out as small operators.

Each becomes one `NormalizeRows`. The scale and bias that follow, like a GELU that is written out,
are only maps, and fusion takes care of those.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from clarinet.ir.expression import Call
from clarinet.ir.graph import Graph
from clarinet.ir.index_map import IndexMap
from clarinet.ir.node import Node, ancestors, named
from clarinet.ir.primitives import Map, NormalizeRows, Reduce, View
from clarinet.ir.shapes import invert_permutation
from clarinet.ir.tensor import Tensor, apply, unview
from clarinet.ir.types import FLOAT16, Shape
from clarinet.passes.patterns import number_in, operation_of
from clarinet.symbolic import surely_equal


class _Found(NamedTuple):
    primitive: NormalizeRows
    x: Tensor
    axes: Shape


def find_normalizations(graph: Graph) -> Graph:
    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        y = node.outputs[0]
        if y.dtype.kind != "f" or surely_equal(y.numel, 0):
            return None
        assert isinstance(node.primitive, Map)
        last = node.primitive.expression.terms[-1]
        patterns = _PATTERNS.get(last.operation, ()) if isinstance(last, Call) else ()
        if (found := next(filter(None, (pattern(y) for pattern in patterns)), None)) is None:
            return None
        x = new(_as_stored(graph, found.x, y))
        order = [*(axis for axis in range(x.ndim) if axis not in found.axes), *found.axes]
        moved = x.transpose(order)
        length = math.prod(x.extents[axis] for axis in found.axes)
        rows = moved.reshape(*moved.extents[: -len(found.axes)], length)
        replaced = ancestors([y], lambda tensor: tensor.is_constant or tensor is found.x)
        with named(*(name for part in replaced for name in part.names)):
            normalized = apply(found.primitive, rows).astype(y.dtype)
        return normalized.reshape(moved.extents).transpose(invert_permutation(order))

    return graph.rewrite(rule, of=Map)


def _as_stored(graph: Graph, x: Tensor, normalized: Tensor) -> Tensor:
    """The halves that `x` is a copy of, if they are stored anyway, as a residual stream is.

    The copy would be a launch. A map has to follow, so that the result is never rounded to half.
    """
    source, reader = _before_cast(x), graph.only_reader(normalized)
    is_fused = reader is not None and isinstance(reader.primitive, Map)
    return source if source.dtype == FLOAT16 and is_fused and graph.readers[source][1:] else x


def _softmax(y: Tensor) -> _Found | None:
    """``exp(x) / sum(exp(x))``, where `x` has had its maximum subtracted."""
    match operation_of(y):
        case ["divide", powers, total] if axes := _statistic(total, "sum", powers):
            match operation_of(powers):
                case ["exp", shifted] if (
                    x := _before_subtracting(shifted, "max", axes)
                ) is not None:
                    return _Found(NormalizeRows("softmax"), x, axes)
    return None


def _log_softmax(y: Tensor) -> _Found | None:
    """``x - log(sum(exp(x)))``, where `x` has had its maximum subtracted."""
    match operation_of(y):
        case ["subtract", shifted, logarithm]:
            match operation_of(_spread(logarithm)):
                case ["log", total] if reduction := _reduction(total, "sum"):
                    powers, axes = reduction
                    x = _before_subtracting(shifted, "max", axes)
                    if x is not None and operation_of(powers) == ["exp", shifted]:
                        return _Found(NormalizeRows("log_softmax"), x, axes)
    return None


def _standardization(y: Tensor) -> _Found | None:
    """``x / sqrt(mean(x ** 2) + epsilon)``, where `x` may have had its mean subtracted."""
    for x, root in _quotients(y):
        match operation_of(root):
            case ["sqrt", variance]:
                mean_square, epsilon = _less_a_number(variance)
            case _:
                continue
        if not (reduction := _reduction(mean_square, "mean")):
            continue
        squares, axes = reduction
        match operation_of(squares):
            case ["multiply", a, b] if a is b and _are_equal(a, x):
                if (source := _before_subtracting(x, "mean", axes)) is not None:
                    return _Found(NormalizeRows("standardize", epsilon), source, axes)
                return _Found(NormalizeRows("root_mean_square", epsilon), x, axes)
    return None


# By the operation that they end in.
_PATTERNS = {
    "divide": [_softmax, _standardization],
    "multiply": [_standardization],
    "subtract": [_log_softmax],
}


def _quotients(y: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The ways to read `y` as a tensor over another that is spread along some axes."""
    match operation_of(y):
        case ["divide", dividend, divisor] if surely_equal(dividend.extents, y.extents):
            return [(dividend, _spread(divisor))]
        case ["multiply", a, b]:
            return [
                (dividend, reciprocal[2])
                for dividend, factor in ((a, b), (b, a))
                if (reciprocal := operation_of(_spread(factor)))[:1] == ["divide"]
                and number_in(reciprocal[1]) == 1
                and surely_equal(dividend.extents, y.extents)
            ]
    return []


def _less_a_number(y: Tensor) -> tuple[Tensor, float]:
    match operation_of(y):
        case ["add", a, b]:
            for x, addend in ((a, b), (b, a)):
                if (number := number_in(addend)) is not None:
                    return x, number
    return y, 0.0


def _before_subtracting(y: Tensor, kind: str, axes: Shape) -> Tensor | None:
    """The `x` of ``y = x - kind(x, axes)``."""
    match operation_of(y):
        case ["subtract", Tensor() as x, statistic] if _statistic(statistic, kind, x) == axes:
            return x
    return None


def _statistic(y: Tensor, kind: str, x: Tensor) -> Shape:
    """The axes along which `y` repeats that reduction of `x`, if it does."""
    reduction = _reduction(_spread(y), kind)
    return reduction[1] if reduction and reduction[0] is x else ()


def _reduction(y: Tensor, kind: str) -> tuple[Tensor, Shape] | None:
    """What `y` is that reduction of, and over which axes. Half may be widened on the way."""
    wide = _before_cast(y) if y.dtype == FLOAT16 else y
    if wide.node and isinstance(reduce := wide.node.primitive, Reduce) and reduce.kind == kind:
        (x,) = wide.node.inputs
        return x if wide is y else _before_cast(x), reduce.axes
    return None


def _before_cast(y: Tensor) -> Tensor:
    match operation_of(y):
        case ["cast" | "narrow", Tensor() as x] if x.dtype.kind == "f":
            return x
    return y


def _spread(y: Tensor) -> Tensor:
    """What `y` is a plain broadcast of, with the same rank; or else `y`."""
    source, index_map = unview(y)
    fits = source.ndim == y.ndim and all(
        surely_equal(n, 1) or surely_equal(n, m)
        for n, m in zip(source.extents, y.extents, strict=True)
    )
    return (
        source if fits and index_map == IndexMap.dense(source.extents).broadcast(y.extents) else y
    )


def _are_equal(a: Tensor, b: Tensor, depth: int = 3) -> bool:
    """Some exporters subtract the mean twice over, once for each reader."""
    if a is b or not depth or a.node is None or b.node is None:
        return a is b
    return (
        isinstance(a.node.primitive, Map | View | Reduce)
        and a.node.primitive == b.node.primitive
        and len(a.node.inputs) == len(b.node.inputs)
        and all(_are_equal(*x, depth - 1) for x in zip(a.node.inputs, b.node.inputs, strict=True))
    )
