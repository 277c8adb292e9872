"""bfloat16, which is stored and computed as float32, and rounded at casts and the model's ends."""

import weakref
from collections.abc import Sequence

from clarinet.frontends.bfloat16 import nearest
from clarinet.ir.primitives import Constant, Dequantize
from clarinet.ir.tensor import Tensor, apply
from clarinet.ir.types import FLOAT32

_marked: weakref.WeakSet[Tensor] = weakref.WeakSet()


def marked(x: Tensor) -> Tensor:
    """Note that the model takes this float32 tensor for bfloat16."""
    _marked.add(x)
    return x


def is_marked(x: object) -> bool:
    return isinstance(x, Tensor) and x in _marked


def pass_on_mark(inputs: Sequence[object], results: Sequence[object]) -> None:
    """Casts apart, an operator's floats have the type of its first input that has floats."""
    floats = (x for x in inputs if isinstance(x, Tensor) and x.dtype.kind == "f")
    if _marked and is_marked(next(floats, None)):
        _marked.update(x for x in results if isinstance(x, Tensor) and x.dtype == FLOAT32)


def rounded(x: Tensor) -> Tensor:
    """The nearest bfloat16 numbers, with their mark."""
    return marked(nearest(x.astype(FLOAT32)))


def as_float32(x: Tensor) -> Tensor:
    """A new tensor, which has no mark. What was computed in float32 is rounded on its way out."""
    match x.node and x.node.primitive:
        case Dequantize(packing) if x.node and packing.element == "bfloat16":
            return apply(x.node.primitive, *x.node.inputs)
        case Constant():
            return x * 1
    return nearest(x)
