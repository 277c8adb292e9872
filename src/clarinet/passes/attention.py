"""Finding the attention that an exporter wrote out as two products and a softmax."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from clarinet import nn
from clarinet.ir.expression import Argument, Call, Expression, ExpressionBuilder, Literal
from clarinet.ir.graph import Graph
from clarinet.ir.index_map import IndexMap
from clarinet.ir.node import Node, computing_in, named
from clarinet.ir.primitives import Attention, Map, MatMul, NormalizeRows, View
from clarinet.ir.tensor import Tensor, apply, broadcast, unview, view
from clarinet.ir.types import DType, Shape, compute_type
from clarinet.passes.fusion import highest_precision
from clarinet.passes.patterns import number_in, operation_of
from clarinet.symbolic import is_static, surely_at_most, surely_equal

# Beyond these, plain products are faster, and kernels take too many arguments.
_WIDEST_HEAD, _MOST_MAPS = 512, 8


class _Found(NamedTuple):
    nodes: list[Node]
    """From the first product to the second."""
    scoring: list[Node]
    """Those between the first product and the softmax."""
    zeroes_nan: bool
    zeroed_rows: Tensor | None
    """Where a map zeroes whole rows of the probabilities."""
    is_transposed: bool
    """Whether the second product is ``values @ probabilities.T``, as channels-first models have."""


def find_attention(graph: Graph) -> Graph:
    candidates = (_from_product(graph, x) for x in graph.nodes if _is_product(x))
    by_last = {found.nodes[-1]: found for found in candidates if found}

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        if (found := by_last.get(node)) is None:
            return None
        names = (name for part in found.nodes for name in part.names)
        with named(*names), computing_in(highest_precision(found.nodes[0], node)):
            return _attention(found, new)

    return graph.rewrite(rule, of=MatMul) if by_last else graph


def _is_product(node: Node) -> bool:
    """Of floats that both vary: constant weights are better off packed."""
    is_plain = node.primitive == MatMul() and node.outputs[0].dtype.kind == "f"
    is_empty = any(surely_equal(x.numel, 0) for x in node.inputs)
    return is_plain and not is_empty and not node.inputs[1].is_constant


def _from_product(graph: Graph, first: Node) -> _Found | None:
    scoring = _run_from(graph, first, _is_scoring)
    softmax = graph.only_reader([first, *scoring][-1].outputs[0])
    if softmax is None or softmax.primitive != NormalizeRows("softmax"):
        return None
    after = [softmax, *_run_from(graph, softmax, _is_cast)]
    nan_guard = _nan_guard(graph, after[-1].outputs[0])
    row_guard, zeroed_rows = _row_guard(graph, after[-1].outputs[0])
    if guard := nan_guard or row_guard:
        after += [*guard, *_run_from(graph, guard[-1], _is_cast)]
    last = graph.only_reader(probabilities := after[-1].outputs[0])
    if is_transposed := bool(last and _swaps_last_axes(last)):
        assert last is not None
        after.append(last)
        last = graph.only_reader(last.outputs[0])
    if last is None or not _is_product(last):
        return None
    own, values = reversed(last.inputs) if is_transposed else last.inputs
    if own is not after[-1].outputs[0] or values is own or values.is_constant:
        return None
    queries, keys = first.inputs
    widths = keys.extents[-2], values.extents[-2 if is_transposed else -1]
    fits = (
        probabilities.extents[-2:] == first.outputs[0].extents[-2:]
        and compute_type(queries.dtype) == compute_type(values.dtype)
        # The kernels would pin a width that varies, as an image's does in attention over channels.
        and is_static(*widths)
        and max(widths) <= _WIDEST_HEAD
        and sum(isinstance(x.primitive, Map) for x in scoring) <= _MOST_MAPS
    )
    nodes = [first, *scoring, *after, last]
    return _Found(nodes, scoring, bool(nan_guard), zeroed_rows, is_transposed) if fits else None


def _run_from(graph: Graph, node: Node, is_wanted: Callable[[Node], bool]) -> list[Node]:
    """The wanted maps and the reshapes that follow, while each is the only reader of the last."""
    nodes = [node]
    while (reader := graph.only_reader(nodes[-1].outputs[0])) and (
        is_wanted(reader) or _keeps_rows(reader)
    ):
        nodes.append(reader)
    return nodes[1:]


def _keeps_rows(node: Node) -> bool:
    if not isinstance(node.primitive, View) or not node.primitive.index_map.is_dense:
        return False
    (x,), (y,) = node.inputs, node.outputs
    return surely_equal(x.numel, y.numel) and surely_equal(x.extents[-1:], y.extents[-1:])


def _swaps_last_axes(node: Node) -> bool:
    (x, *_), primitive = node.inputs, node.primitive
    if not isinstance(primitive, View) or x.ndim < 2 or _keeps_rows(node):
        return False
    return primitive.index_map == _swapped(IndexMap.dense(x.extents))


def _swapped(index_map: IndexMap) -> IndexMap:
    *outer, rows, columns = range(len(index_map.axes))
    return index_map.transposed((*outer, columns, rows))


def _is_scoring(node: Node) -> bool:
    """Nothing in it may need a type that the device lacks."""
    if not isinstance(node.primitive, Map):
        return False
    return all(term.dtype.kind in "fb" for term in node.primitive.expression.terms)


def _is_cast(node: Node) -> bool:
    y = node.outputs[0]
    return y.dtype.kind == "f" and operation_of(y)[:1] in (["cast"], ["narrow"])


def _nan_guard(graph: Graph, x: Tensor) -> list[Node]:
    """The nodes of ``where(x != x, 0, x)``, if nothing else reads `x`."""
    match graph.readers[x]:
        case [Node() as test, Node() as choice] if graph.only_reader(test.outputs[0]) is choice:
            match operation_of(test.outputs[0]), operation_of(choice.outputs[0]):
                case ["not_equal", a, b], ["where", _, zero, c] if a is b is c is x:
                    return [test, choice] if number_in(zero) == 0 else []
    return []


def _row_guard(graph: Graph, x: Tensor) -> tuple[list[Node], Tensor | None]:
    """The node and the condition of ``where(condition, 0, x)``, if that is one for each row."""
    if node := graph.only_reader(x):
        match operation_of(node.outputs[0]):
            case ["where", condition, zero, y] if y is x and number_in(zero) == 0:
                if condition.ndim and unview(condition)[1].is_broadcast(-1):
                    return [node], condition
    return [], None


def _attention(found: _Found, new: Callable[[Tensor], Tensor]) -> Tensor:
    first, last = found.nodes[0], found.nodes[-1]
    *outer, count, length = first.outputs[0].extents
    # Some exporters multiply with heads and batch in one axis, and part them for the mask.
    shapes = (node.outputs[0].extents for node in found.nodes[: -1 - found.is_transposed])
    *outer, _, _ = max((x for x in shapes if surely_equal(x[-2:], (count, length))), key=len)
    batch, heads = (outer[0], math.prod(outer[1:])) if outer[1:] else (1, math.prod(outer))

    def by_head(x: Tensor, rows: Shape) -> Tensor:
        return view(x, IndexMap.dense((batch, heads, *rows)))

    (queries, query_scale), (keys, key_scale) = (_unscaled(new(x)) for x in first.inputs)
    values = new(last.inputs[0 if found.is_transposed else 1])
    if found.is_transposed:
        values = view(values, _swapped(IndexMap.dense(values.extents)))
    factors = queries, keys, values
    queries, keys, values = (by_head(x, x.extents[-2:]) for x in factors)
    scoring, operands = _scoring(first, found.scoring, query_scale + key_scale, new)
    result = apply(
        Attention(scoring, zeroed="undefined" if found.zeroes_nan else "none"),
        queries,
        *_unrepeated(keys.transpose(0, 1, 3, 2), values),
        *(by_head(x, (count, length)) for x in operands),
    )
    if found.zeroed_rows is not None:
        source, index_map = unview(new(found.zeroed_rows))
        rows = by_head(view(source, replace(index_map, axes=index_map.axes[:-1])), (count, 1))
        result = nn.where(rows.transpose(0, 2, 1, 3), 0, result)
    (y,) = last.outputs
    order = (0, 2, 3, 1) if found.is_transposed else (0, 2, 1, 3)
    return view(result.astype(y.dtype).transpose(order), IndexMap.dense(y.extents))


def _unscaled(x: Tensor) -> tuple[Tensor, list[Tensor]]:
    """What `x` is a multiple of, and the factor, if it is one. Scaling it could take a launch."""
    source, index_map = unview(x)
    match operation_of(source):
        case ["multiply", a, b]:
            for y, (factor, _) in (a, unview(b)), (b, unview(a)):
                if surely_equal(factor.numel, 1) and surely_equal(y.extents, source.extents):
                    return view(y, index_map), [factor]
    return x, []


def _scoring(
    product: Node, nodes: Sequence[Node], factors: Sequence[Tensor], new: Callable[[Tensor], Tensor]
) -> tuple[Expression, list[Tensor]]:
    """The factors and the maps as one expression of the product, and its further operands."""
    builder, (scores,) = ExpressionBuilder(), product.outputs
    wide = compute_type(scores.dtype)
    term, operands = builder.add(Argument(0, wide)), list[Tensor]()
    if factors:
        scale = functools.reduce(operator.mul, (x.astype(wide).reshape(()) for x in factors))
        if (number := number_in(scale)) is None:  # As when it comes from the shape of a head.
            operands.append(broadcast(scale, scores.extents))
        factor = Argument(1, wide) if number is None else _literal(number, wide)
        term = builder.add(Call("multiply", (term, builder.add(factor)), wide))
    for node in nodes:
        if isinstance(node.primitive, Map):
            terms = {scores: term}
            for x in node.inputs:
                if x not in terms:
                    operands.append(new(x))
                    terms[x] = builder.add(Argument(len(operands), x.dtype))
            term = builder.inline(node.primitive.expression, [terms[x] for x in node.inputs])
        (scores,) = node.outputs
    return builder.finish(term), operands


def _literal(number: float, dtype: DType) -> Literal:
    return Literal(dtype.type(number).tobytes(), dtype)


def _unrepeated(*tensors: Tensor) -> Sequence[Tensor]:
    """Keys and values with each head once, if a view repeats them for the queries that share it."""
    views = [unview(x) for x in tensors]
    repeats = [index_map.axes[1][-1] for _, index_map in views if index_map.axes[1]]
    are_repeated = len(repeats) == len(views) and all(
        surely_equal(x.stride, 0) and surely_equal(x.extent, repeats[0].extent) for x in repeats
    )
    if not are_repeated or not surely_at_most(1, repeats[0].extent):
        return tensors
    return [view(x, replace(y, axes=(y.axes[0], y.axes[1][:-1], *y.axes[2:]))) for x, y in views]
