"""Keeping in float32 the tensors that have been seen to overflow half."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from clarinet.ir.expression import Expression
from clarinet.ir.graph import Graph
from clarinet.ir.halves import widened
from clarinet.ir.loop import Loop, all_nodes
from clarinet.ir.node import Node, computing_in
from clarinet.ir.primitives import (
    Concatenate,
    Foreign,
    Gather,
    Map,
    Pad,
    Pool,
    Resample,
    Update,
    View,
    producer_of,
)
from clarinet.ir.tensor import Tensor, apply, apply_all, outgrows_half, unview, view
from clarinet.ir.types import FLOAT16, Precision
from clarinet.passes.constants import remembered
from clarinet.passes.precision import with_epilogue

Label: TypeAlias = tuple[str, ...]
"""The nodes that a fused one stands for. The last makes its tensor, however the others fuse."""

_PASSING_ON = Gather, Pad, Pool, Resample, Update
_outgrows_half = remembered(outgrows_half)


def widen(graph: Graph, overflowed: Collection[str]) -> tuple[Graph, dict[Node, Label]]:
    """`graph` without half where labels end in these, and the nodes that may still overflow."""
    labels = _labels(graph)
    if not any(label[-1] in overflowed for label in labels.values()) and not any(
        _is_too_large(x) for node in all_nodes(graph) for x in node.inputs
    ):
        return graph, labels
    widening = _Widening(labels, overflowed)
    return widening.applied(graph, graph.inputs), widening.at_risk


def _is_too_large(x: Tensor) -> bool:
    if not x.is_constant or x.dtype != FLOAT16:
        return False
    maker = node.primitive if (node := unview(x)[0].node) else None
    # Precision "fp16" has looked at the weights that it stores in half.
    is_checked = isinstance(maker, Map) and maker.expression.is_approximate
    return not is_checked and _outgrows_half(x)


def _in_float(constant: Tensor) -> Tensor:
    source, index_map = unview(constant)
    return view(widened(source), index_map)


def _labels(graph: Graph) -> dict[Node, Label]:
    """For the nodes that round to half, names that hold for other shapes too."""
    labels, counts = {}, Counter[str]()
    for node in all_nodes(graph):
        computes = not isinstance(node.primitive, View | Concatenate | Loop | Foreign)
        if computes and (node.precision == "fp16" or node.outputs[0].dtype == FLOAT16):
            counts[kind := type(producer_of(node.primitive)).__name__] += 1
            labels[node] = tuple(map(repr, node.names)) or (f"{kind} {counts[kind]}",)
    return labels


class _Widening:
    def __init__(self, labels: Mapping[Node, Label], overflowed: Collection[str]) -> None:
        self._labels, self._overflowed = labels, overflowed
        self.at_risk: dict[Node, Label] = {}

    def applied(self, graph: Graph, inputs: Sequence[Tensor]) -> Graph:
        """`inputs` may be wider than the graph's own. The outputs keep their types."""
        result = graph.rewrite(self._rule, inputs)
        pairs = zip(result.outputs, graph.outputs, strict=True)
        return Graph(result.inputs, tuple(x.astype(old.dtype) for x, old in pairs))

    def _rule(self, node: Node, new: Callable[[Tensor], Tensor]) -> Sequence[Tensor] | None:
        inputs = [_in_float(x) if _is_too_large(x) else new(x) for x in node.inputs]
        reads_wide = any(x.dtype != old.dtype for x, old in zip(inputs, node.inputs, strict=True))
        match primitive := node.primitive:
            case View():
                return None
            case Concatenate():
                return apply_all(primitive, *(map(widened, inputs) if reads_wide else inputs))
            case Foreign():
                pairs = zip(inputs, node.inputs, strict=True)
                return apply_all(primitive, *(x.astype(old.dtype) for x, old in pairs))
            case Loop(body):
                body = self.applied(body, [Tensor(x.stored_type) for x in inputs])
                return apply_all(replace(primitive, body=body), *inputs)

        label = self._labels.get(node)
        is_wide = label is not None and label[-1] in self._overflowed
        is_wide |= reads_wide and isinstance(primitive, _PASSING_ON)
        if is_wide and node.outputs[0].dtype == FLOAT16:
            primitive = with_epilogue(node, Expression.stored_in_float)
        elif primitive.infer([x.stored_type for x in inputs]) != [node.outputs[0].stored_type]:
            primitive = with_epilogue(node, lambda same: same)
        with computing_in(_with_floats_range(node) if is_wide or reads_wide else node.precision):
            output = apply(primitive, *inputs)
        if label and not is_wide and output.node:
            self.at_risk[output.node] = label
        return [output]


def _with_floats_range(node: Node) -> Precision:
    """tf32 has the digits of half, so tensor cores can go on multiplying."""
    is_in_half = node.precision == "fp16" or node.inputs[0].dtype == FLOAT16
    return "tf32" if is_in_half else node.precision
