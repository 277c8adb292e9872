"""The least that a unit has to compute and to move, against which its time is judged."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

from clarinet.ir import primitives
from clarinet.ir.expression import Call, Expression
from clarinet.ir.node import Node
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.fusion.units import Unit
from clarinet.symbolic import Extent, minimum


class Cost(NamedTuple):
    operations: Extent
    nbytes: Extent


def cost_of(unit: Unit, inputs: Sequence[Operand], output: Operand) -> Cost:
    """Each operand counts once, and a convolution as the direct one, whatever the algorithm."""
    sizes = [
        minimum(x.index_map.size * x.dtype.itemsize, x.storage.nbytes) for x in (*inputs, output)
    ]
    first = primitives.producer_of(unit.nodes[0].primitive)
    if isinstance(first, primitives.Gather):  # It reads only what it picks.
        sizes[0] = minimum(sizes[0], sizes[-1])
    elif isinstance(first, primitives.QuantizedGather):
        sizes[1:-1] = (minimum(size, sizes[-1]) for size in sizes[1:-1])
    return Cost(sum(map(_operations, unit.nodes)), sum(sizes))


def total(costs: Collection[Cost]) -> Cost:
    return Cost(sum(x.operations for x in costs), sum(x.nbytes for x in costs))


def _operations(node: Node) -> int:
    primitive, outputs = node.primitive, node.outputs[0].numel
    each = _calls(primitive.epilogue) if isinstance(primitive, primitives.Fused) else 0
    match primitives.producer_of(primitive):
        case primitives.MatMul() | primitives.QuantizedMatMul():
            each += 2 * node.inputs[0].extents[-1]
        case primitives.Attention():
            keys, values = node.inputs[1:3]
            per_row = 2 * keys.extents[2] * (keys.extents[3] + values.extents[3])
            return each * outputs + per_row * math.prod(node.outputs[0].extents[:3])
        case primitives.Convolution():
            each += 2 * math.prod(node.inputs[1].extents[1:])
        case primitives.Pool(window=window):
            each += math.prod(window.size)
        case (
            primitives.Map(expression=expression)
            | primitives.Stencil(expression=expression)
            | primitives.Lookup(expression=expression)
        ):
            each += _calls(expression)
        case primitives.Reduce() | primitives.NormalizeRows() | primitives.Accumulate():
            return each * outputs + node.inputs[0].numel
        case primitives.Integrate():
            each += 2
    return each * outputs


def _calls(expression: Expression) -> int:
    return sum(isinstance(term, Call) for term in expression.terms)
