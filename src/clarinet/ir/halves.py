"""Float16 tensors that may be kept in float32 if their values outgrow half's range."""

from collections.abc import Collection

from clarinet.ir.expression import Expression
from clarinet.ir.graph import Graph
from clarinet.ir.primitives import Map
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import FLOAT16, FLOAT32, DType, TensorType


def narrowed(x: Tensor, dtype: DType) -> Tensor:
    """`x.astype(dtype)`, except that a value beyond half's range does not become infinite yet.

    It is for a result that was only computed in a wider type, and whose readers may use it so.
    """
    if dtype != FLOAT16 or x.dtype == FLOAT16:
        return x.astype(dtype)
    return apply(Map(Expression.conversion(FLOAT32, FLOAT16, "narrow")), x.astype(FLOAT32))


def widened(x: Tensor) -> Tensor:
    return x.astype(FLOAT32) if x.dtype == FLOAT16 else x


def with_wide_inputs(graph: Graph, inputs: Collection[Tensor]) -> Graph:
    """`graph`, taking those of `inputs` that are float16 in float32."""
    fresh = {x: Tensor(TensorType(x.extents, FLOAT32)) for x in inputs if x.dtype == FLOAT16}
    if not fresh:
        return graph
    stand_ins = [narrowed(fresh[x], FLOAT16) if x in fresh else x for x in graph.inputs]
    outputs = graph.rewrite(lambda *_: None, stand_ins).outputs
    return Graph(tuple(fresh.get(x, x) for x in graph.inputs), outputs)
