"""Integer expansion: int64 in terms of 32-bit integers, for devices that emulate it or lack it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from clarinet.ir.expression import Argument, Call, Expression, Literal
from clarinet.ir.formulas import map_of, scalar_like
from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import (
    Concatenate,
    Convolution,
    Gather,
    Map,
    MatMul,
    Pad,
    Primitive,
    Reduce,
    Reinterpret,
    View,
)
from clarinet.ir.tensor import Tensor, apply, as_tensor, broadcast, unview, view
from clarinet.ir.types import INT8, INT16, INT32, INT64, UINT8, UINT32
from clarinet.nn.elementwise import equal, where
from clarinet.nn.integer.pairs import ON_NARROW_PAIRS, ON_PAIRS, Pair
from clarinet.symbolic import Extent, surely_at_most

_Value: TypeAlias = Tensor | Pair


def narrow_sums(graph: Graph) -> Graph:
    """A product that sums in int64 becomes one in int32, or one for each byte of its factors."""

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        product, (x, weights) = node.primitive, map(new, node.inputs)
        assert isinstance(product, MatMul | Convolution)
        depth = x.extents[-1] if isinstance(product, MatMul) else math.prod(weights.extents[1:])
        return _in_narrow_sums(product, x, weights, depth) if product.sum_type == INT64 else None

    return graph.rewrite(rule, of=MatMul).rewrite(rule, of=Convolution)


def _in_narrow_sums(
    product: MatMul | Convolution, x: Tensor, weights: Tensor, depth: Extent
) -> Tensor:
    largest = math.prod(max(-np.iinfo(y.dtype).min, np.iinfo(y.dtype).max) for y in (x, weights))
    if surely_at_most(depth, np.iinfo(INT32).max // largest):
        return apply(replace(product, sum_type=INT32), x, weights).astype(INT64)
    if x.dtype != INT16 or weights.dtype.itemsize > 1:
        return apply(product, x, weights)
    on_high = on_low = product
    if isinstance(product, Convolution):
        on_high, on_low = (replace(product, fill=byte) for byte in divmod(product.fill, 256))
    high = _in_narrow_sums(on_high, (x >> 8).astype(INT8), weights, depth)
    return (high << 8) + _in_narrow_sums(on_low, x.astype(UINT8), weights, depth)


def split_into_words(graph: Graph) -> Graph:
    """Each int64 tensor becomes a `Pair`, and is joined again only for what cannot take one."""
    pairs: dict[Tensor, Pair] = {}

    def value(x: Tensor) -> _Value:
        if x.dtype == INT64 and x not in pairs:
            pairs[x] = _split(x)
        return pairs.get(x, x)

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        types = {x.dtype for x in (*node.inputs, *node.outputs)}
        if isinstance(node.primitive, Map):
            types.update(term.dtype for term in node.primitive.expression.terms)
        if {x for x in types if x.itemsize == 8} != {INT64}:
            return None
        result = _on_pairs(node.primitive, [value(new(x)) for x in node.inputs])
        if not isinstance(result, Pair):
            return result
        pairs[joined := _joined(result)] = result
        return joined

    return graph.rewrite(rule)


def _split(x: Tensor) -> Pair:
    source, index_map = unview(x)
    words = apply(Reinterpret(UINT32), source.reshape(source.numel))
    low, high = (view(words[i::2], index_map) for i in range(2))
    is_narrow = x.is_constant and np.array_equal(value := source.fold(), value.astype(INT32))
    return Pair(low, high, is_narrow)


def _joined(x: Pair) -> Tensor:
    count = x.low.numel
    words = apply(Concatenate(1), x.low.reshape(count, 1), x.high.reshape(count, 1))
    return apply(Reinterpret(INT64), words.reshape(2 * count)).reshape(x.low.extents)


def _on_pairs(primitive: Primitive, inputs: Sequence[_Value]) -> _Value | None:
    pairs = [x for x in inputs if isinstance(x, Pair)]
    match primitive, *inputs:
        case Map(expression), *_:
            return _mapped(expression, inputs)
        case View(index_map), Pair(low, high, is_narrow):
            return Pair(view(low, index_map), view(high, index_map), is_narrow)
        case Concatenate(), *_:
            lows, highs = zip(*((x.low, x.high) for x in pairs), strict=True)
            is_narrow = all(x.is_narrow for x in pairs)
            return Pair(apply(primitive, *lows), apply(primitive, *highs), is_narrow)
        case Pad() as pad, Pair(low, high):
            fill = Pair.of_number(int(pad.value))
            low = apply(replace(pad, value=fill.low.fold().item()), low)
            return Pair(low, apply(replace(pad, value=fill.high.fold().item()), high))
        case Gather(), *_:
            data, *indices = inputs
            at = [x.saturated() if isinstance(x, Pair) else x for x in indices]
            if isinstance(data, Tensor):
                return apply(primitive, data, *at)
            low, high = (apply(primitive, word, *at) for word in (data.low, data.high))
            return Pair(low, high, data.is_narrow)
        case Reduce("sum") as reduce, Pair() as x:
            return _summed(reduce, x)
        case Reduce("sum") as reduce, Tensor() as x:
            wide = Pair.of(x)
            return _summed(reduce, replace(wide, high=broadcast(wide.high, x.extents)))
        case Reduce("max" | "min" as kind) as reduce, Pair(low, high, is_narrow):
            top = apply(reduce, high.astype(INT32)).astype(UINT32)
            rivals = where(equal(high, top), low, 0 if kind == "max" else np.iinfo(UINT32).max)
            return Pair(apply(reduce, rivals), top, is_narrow)
    return None


def _summed(reduce: Reduce, x: Pair) -> Pair | None:
    """The low word in halves, whose sums have room for their carries."""
    if math.prod(x.low.extents[axis] for axis in reduce.axes) > 2**16:
        return None
    parts = x.low & 0xFFFF, x.low >> 16, x.high
    low, middle, high = (apply(replace(reduce, sum_type=None), part) for part in parts)
    return Pair(low, high) + Pair(middle << 16, middle >> 16)


def _mapped(expression: Expression, inputs: Sequence[_Value]) -> _Value | None:
    """One map for each word, worked out on scalars so that no broadcast constant is spread out."""
    operands: dict[Tensor, Tensor] = {}

    def stand_in(x: Tensor) -> Tensor:
        operands[scalar := scalar_like(x)] = x
        return scalar

    values: list[_Value] = []
    for term in expression.terms:
        value: _Value | None
        if isinstance(term, Literal):
            is_wide = term.dtype == INT64
            value = Pair.of_number(term.value.item()) if is_wide else as_tensor(term.value)
        elif not isinstance(term, Argument):
            value = _called(term, [values[i] for i in term.operands])
        elif isinstance(x := inputs[term.position], Tensor):
            value = stand_in(x)
        elif x.is_narrow:
            value = Pair.of(stand_in(x.low).astype(INT32))
        else:
            value = Pair(stand_in(x.low), stand_in(x.high))
        if value is None:
            return None
        values.append(value)
    if isinstance(result := values[-1], Tensor):
        return map_of(result, operands)
    return Pair(map_of(result.low, operands), map_of(result.high, operands), result.is_narrow)


def _called(call: Call, operands: Sequence[_Value]) -> _Value | None:
    pairs = [x for x in operands if isinstance(x, Pair)]
    match call.operation, *operands:
        case "cast", Pair() as x:
            return x.astype(call.dtype)
        case "cast", Tensor() as x if call.dtype == INT64:
            return Pair.of(x)
    if pairs:
        known: dict[str, Callable[..., _Value]]
        known = ON_NARROW_PAIRS if all(x.is_narrow for x in pairs) else ON_PAIRS
        return known[call.operation](*operands) if call.operation in known else None
    tensors = [x for x in operands if isinstance(x, Tensor)]
    arguments = [Argument(i, x.dtype) for i, x in enumerate(tensors)]
    single = replace(call, operands=tuple(range(len(tensors))))
    return apply(Map(Expression((*arguments, single))), *tensors)
