"""Which two packed products of one input can share a launch, as those of SwiGLU do."""

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import QuantizedMatMul, producer_of
from clarinet.kernels.targets.profile import Profile


def find(graph: Graph, profile: Profile, first: Node) -> list[Node]:
    """`first` and the product whose epilogue alone reads it, or nothing."""
    product = producer_of(first.primitive)
    if profile.runs_items_in_turn or not isinstance(product, QuantizedMatMul):
        return []
    (y,) = first.outputs
    second = graph.only_reader(y)
    if second is None or producer_of(second.primitive) != product or y.dtype.kind != "f":
        return []
    return [first, second] if second.inputs[0] is first.inputs[0] else []
