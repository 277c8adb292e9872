"""Which RMS norms can be the prologue of the packed products that read them, as in a decoder."""

import math

from clarinet.ir.graph import Graph
from clarinet.ir.node import Node
from clarinet.ir.primitives import NormalizeRows, QuantizedMatMul, producer_of
from clarinet.kernels.fusion import gated
from clarinet.kernels.targets.profile import Profile


def find(graph: Graph, profile: Profile, first: Node) -> list[Node]:
    """`first` and the one product or the gated pair that alone reads it, or nothing."""
    norm = producer_of(first.primitive)
    is_rms_norm = isinstance(norm, NormalizeRows) and norm.kind == "root_mean_square"
    if profile.schedule != "local" or not is_rms_norm:
        return []
    (y,) = first.outputs
    reader = next(iter(graph.readers[y]), None)
    if reader is None or not isinstance(producer_of(reader.primitive), QuantizedMatMul):
        return []
    products = gated.find(graph, profile, reader) or [reader]
    fits = (
        graph.readers[y] == products
        and all(x.inputs[0] is y and y not in x.inputs[1:] for x in products)
        and first.inputs[0].dtype.itemsize <= 4
        # Every work-group repeats the norm, which for more rows would outweigh a launch.
        and math.prod(y.extents[:-1]) == 1
    )
    return [first, *products] if fits else []
