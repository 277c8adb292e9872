"""Concatenations that repeat an earlier one, as each layer of a DenseNet does."""

from collections import defaultdict
from collections.abc import Callable

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import Concatenate
from clarinet.ir.tensor import Tensor, apply


def nest_concatenations(graph: Graph) -> Graph:
    """One that starts or ends with all the parts of another takes that one instead.

    A tensor can be computed into only one place. Nested, they all grow in the memory of the last.
    """
    joined = defaultdict[int, dict[object, Tensor]](dict)  # By the number of parts.

    def rule(node: Node, new: Callable[[Tensor], Tensor]) -> Tensor | None:
        concatenate, parts, nested = node.primitive, node.inputs, None
        for count in sorted((n for n in joined if 1 < n < len(parts)), reverse=True):
            if (head := joined[count].get((concatenate, parts[:count]))) is not None:
                nested = head, *parts[count:]
            elif (tail := joined[count].get((concatenate, parts[-count:]))) is not None:
                nested = *parts[:-count], tail
            if nested:
                break
        joined[len(parts)][concatenate, parts] = node.outputs[0]
        return apply(concatenate, *map(new, nested)) if nested else None

    return graph.rewrite(rule, of=Concatenate)
