"""The same elements in another order, or with another meaning."""

from clarinet.errors import ModelError, UnsupportedError
from clarinet.ir import limits, shapes
from clarinet.ir.index_map import IndexMap
from clarinet.ir.node import Node, current_names
from clarinet.ir.primitives import View
from clarinet.ir.tensor.construction import (
    as_formulas,
    with_outputs,
)
from clarinet.ir.tensor.symbolic import Tensor
from clarinet.ir.types import (
    Quantization,
    Shape,
    TensorType,
)
from clarinet.symbolic import surely_equal


def view(x: Tensor, index_map: IndexMap) -> Tensor:
    """`x` through `index_map`. A view of a view is one view, and one that does nothing is none."""
    names = current_names()
    if x.node is not None and isinstance(x.node.primitive, View):
        index_map = index_map.of(x.node.primitive.index_map)
        names = tuple(dict.fromkeys((*x.node.names, *names)))
        (x,) = x.node.inputs
    if surely_equal(index_map.shape, x.extents) and index_map.is_dense:
        return x
    return as_formulas(with_outputs(Node(View(index_map), (x,), names))[0])


def is_view(x: Tensor) -> bool:
    return x.node is not None and isinstance(x.node.primitive, View)


def unview(x: Tensor) -> tuple[Tensor, IndexMap]:
    """The tensor that `x` is a view of, which may be `x` itself, and the view."""
    if x.node is not None and isinstance(x.node.primitive, View):
        return x.node.inputs[0], x.node.primitive.index_map
    return x, IndexMap.dense(x.extents)


def broadcast(x: Tensor, shape: Shape) -> Tensor:
    if surely_equal(x.extents, shape):
        return x
    if shapes.broadcast_shapes(shape, x.extents) != shape:
        raise ModelError(f"a tensor of shape {x.extents} cannot be broadcast to {shape}")
    # Where only a guard makes two extents equal, the view takes the formula that was asked for.
    pairs = zip(x.extents, shape[len(shape) - x.ndim :], strict=True)
    own = [1 if surely_equal(n, 1) or n != wanted else wanted for n, wanted in pairs]
    return view(x, IndexMap.dense(own).broadcast(shape))


def annotate(x: Tensor, quantization: Quantization | None) -> Tensor:
    """The same integers with another meaning.

    It takes a view that does nothing, which the first pass drops.
    """
    if x.quantization == quantization:
        return x
    limits.count_node()
    source, index_map = unview(x)
    node = Node(View(index_map), (source,))
    node.outputs = (Tensor(TensorType(x.extents, x.dtype, quantization), node),)
    return node.outputs[0]


def shared_quantization(*tensors: Tensor) -> Quantization | None:
    """The quantization that still holds after the tensors' elements are moved about."""
    first = tensors[0].quantization
    if any(x.quantization != first for x in tensors) or (first and first.axis is not None):
        raise UnsupportedError("moving quantized elements needs one scale; use nn.dequantize first")
    return first


def raw(x: Tensor) -> Tensor:
    """The stored numbers, without what they stand for."""
    return annotate(x, None)
