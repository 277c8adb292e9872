"""Correctly rounded division, for drivers whose own may be some units in the last place off."""

from collections.abc import Callable
from dataclasses import replace

from clarinet.ir.expression import Call, Expression, Term
from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import (
    Attention,
    Convolution,
    Lookup,
    Map,
    MatMul,
    NormalizeRows,
    QuantizedMatMul,
    Shortcut,
    Stencil,
)
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import FLOAT32

# Their float results depend on the order of a sum, and so differ between devices anyway.
_INEXACT = Attention, Convolution, MatMul, NormalizeRows, QuantizedMatMul
_FORMULAS = Lookup, Map, Stencil


def correct_quotients(graph: Graph) -> Graph:
    """Those that are later rounded to integers, as in quantizing, where a last bit can decide."""
    decisive: set[Node] = set()
    for node in reversed(graph.nodes):
        leads_on = any(not decisive.isdisjoint(graph.readers[x]) for x in node.outputs)
        if _rounds(node) or (leads_on and not isinstance(node.primitive, _INEXACT)):
            decisive.add(node)

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        if node not in decisive or not isinstance(formula := node.primitive, _FORMULAS):
            return None
        corrected = replace(formula, expression=_corrected(formula.expression))
        if corrected == formula:
            return None
        if isinstance(corrected, Lookup) and corrected.shortcut:
            corrected = replace(corrected, shortcut=Shortcut(*map(_corrected, corrected.shortcut)))
        return apply(corrected, *map(new, node.inputs))

    return graph.rewrite(rule) if decisive else graph


def _rounds(node: Node) -> bool:
    terms = node.primitive.expression.terms if isinstance(node.primitive, _FORMULAS) else ()
    return any(
        x.operation in ("round", "floor", "ceil")
        or (
            x.operation == "cast" and x.dtype.kind in "iu" and terms[x.operands[0]].dtype == FLOAT32
        )
        for x in terms
        if isinstance(x, Call)
    )


def _corrected(expression: Expression) -> Expression:
    def new(term: Term) -> Term:
        if isinstance(term, Call) and term.operation == "divide" and term.dtype == FLOAT32:
            return replace(term, operation="nearest_quotient")
        return term

    return Expression(tuple(map(new, expression.terms)))
