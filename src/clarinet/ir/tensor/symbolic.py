"""The symbolic tensor."""

from __future__ import annotations

import functools
import hashlib
import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from clarinet.errors import ModelError
from clarinet.ir import limits, shapes
from clarinet.ir import tensor as functions  # They need this class, so methods look them up late.
from clarinet.ir.expression import Expression
from clarinet.ir.index_map import IndexMap
from clarinet.ir.node import Node, ancestors, as_declared
from clarinet.ir.primitives import Map
from clarinet.ir.reads import extents_in, read_bits
from clarinet.ir.types import (
    Array,
    DType,
    Quantization,
    Shape,
    TensorType,
)
from clarinet.symbolic import Extent, Symbolic, is_static

# Folded values up to this size, shapes above all, are kept; weights are computed again.
_LARGEST_KEPT_VALUE = 4096


def layer(name: str) -> Callable[..., Tensor]:
    """A function of `nn` as a method. Layers are made of tensors, so it is looked up late."""

    def method(*arguments: Any, **options: Any) -> Tensor:
        from clarinet import nn

        for unused in ("dtype", "out"):  # NumPy's functions call a method with these.
            if unused in options and options.pop(unused) is not None:
                raise ModelError(f"a tensor's {name} takes no {unused}; use clarinet.nn")
        result: Tensor = operator.attrgetter(name)(nn)(*arguments, **options)
        return result

    method.__doc__ = f"As `nn.{name}`."
    return method


class Tensor:
    """A value in a function that is being traced: its shape and type, but not its elements.

    Tensors take NumPy's operators, its indexing and its reductions. For `==` there is `nn.equal`.
    """

    __array_ufunc__ = None  # So that `array + tensor` comes to __radd__.

    def __init__(self, type: TensorType, node: Node | None = None) -> None:
        self.type = type
        self.node = node
        self.extents: Shape = type.shape
        """Its shape, in which sizes that may vary are symbolic."""
        self.dtype: DType = type.dtype
        self.numel: Extent = math.prod(type.shape)
        self.quantization: Quantization | None = type.quantization
        is_annotated = type.quantization or type.bits
        self.stored_type = TensorType(type.shape, type.dtype) if is_annotated else type
        self.is_static: bool = is_static(*type.shape) and (not node or node.primitive.is_static)
        """Whether neither its shape nor the way in which it is made has symbolic extents."""
        self.needs_data: bool = node is None
        """Whether its value depends on more than constants and extents."""
        self.is_constant: bool = node is not None
        """Whether it has one value for all runs, or is a view of a tensor that has."""
        self.varies: bool = False
        """Whether it is made from a `varying` constant, and so stays out of kernels' sources."""
        is_fixed = self.is_static
        for x in node.inputs if node else ():
            self.needs_data |= x.needs_data
            self.is_constant &= x.is_constant
            self.varies |= x.varies
            is_fixed &= x.is_static
        self.is_constant &= is_fixed or functions.is_view(self)
        self._value: Array | None = None
        self._fingerprint = ""
        self._derived: dict[Hashable, Any] | None = None
        (_check_static_shape if self.is_static else limits.check_shape)(type.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        """Plain integers. A trace that asks for them holds for this shape alone."""
        return tuple(map(int, self.extents))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def ndim(self) -> int:
        return len(self.extents)

    def fold(self) -> Array:
        """The value. That of a constant is not computed before somebody asks for it.

        Any other is pinned, after a run has read it if need be: the trace holds for it alone.
        """
        if self.needs_data:
            bits = [int(n) for n in read_bits(self)]
            stored_as = f"i{self.dtype.itemsize}" if self.dtype.kind == "f" else self.dtype
            return np.array(bits, stored_as).view(self.dtype).reshape(self.shape)
        return as_declared([self._folded()], [self])[0] if self._value is None else self._value

    def _folded(self) -> Array:
        if self._value is not None:
            return self._value
        values: dict[Tensor, Array] = {}
        for node in ancestors([self], lambda x: x._value is not None):
            inputs = [values[x] if x._value is None else x._value for x in node.inputs]
            for output, value in zip(node.outputs, node.evaluate(inputs), strict=True):
                values[output] = value
                if value.size <= _LARGEST_KEPT_VALUE and value.dtype == output.dtype:
                    output._value = value.copy()  # A view would keep all of its base alive.
        return values[self] if self._value is None else self._value

    def fingerprint(self) -> str:
        """Tells constants apart without folding them, so that executables can share weights."""
        for node in ancestors([self], lambda x: bool(x._fingerprint)):
            recipe = node.primitive.fingerprint(), [x._fingerprint for x in node.inputs]
            for position, output in enumerate(node.outputs):
                text = repr((recipe, position, output.stored_type))
                output._fingerprint = hashlib.sha256(text.encode()).hexdigest()
        return self._fingerprint

    def reshape(self, *shape: Extent | Sequence[Extent]) -> Tensor:
        resolved = shapes.resolve_reshape(self.extents, _flat(shape))
        return self._seen_through(IndexMap.dense(resolved))

    def transpose(self, *axes: int | Sequence[int]) -> Tensor:
        order = shapes.resolve_permutation(_flat(axes) or range(self.ndim)[::-1], self.ndim)
        return self._seen_through(IndexMap.dense(self.extents).transposed(order))

    @property
    def T(self) -> Tensor:  # noqa: N802
        return self.transpose()

    def __getitem__(self, index: Any) -> Tensor:
        items = index if isinstance(index, tuple) else (index,)
        if any(isinstance(item, Tensor | np.ndarray | list) for item in items):
            return self._indexed_by_arrays(items)
        spans, shape = shapes.resolve_index(self.extents, index)
        return self._seen_through(IndexMap.dense(self.extents).sliced(spans).reshaped(shape))

    def _seen_through(self, index_map: IndexMap) -> Tensor:
        return functions.annotate(
            functions.view(self, index_map), functions.shared_quantization(self)
        )

    def astype(self, dtype: DTypeLike) -> Tensor:
        """Floats are truncated and saturate; integers wrap."""
        target = np.dtype(dtype)
        if target == self.dtype:
            return functions.annotate(self, None)
        return functions.apply(Map(Expression.conversion(self.dtype, target)), self)

    def sum(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """As `nn.sum`, but integers of 8 or 16 bits are widened, as NumPy does."""
        return layer("sum")(self._widened(), axis, keepdims=keepdims)

    def prod(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """As `nn.prod`, but integers of 8 or 16 bits are widened, as NumPy does."""
        return layer("prod")(self._widened(), axis, keepdims=keepdims)

    def _widened(self) -> Tensor:
        is_narrow = self.dtype.kind in "iu" and self.dtype.itemsize < 4
        return self.astype("int64") if is_narrow and self.quantization is None else self

    mean = layer("mean")
    max, min, argmax, argmin = layer("max"), layer("min"), layer("argmax"), layer("argmin")
    any, all = layer("any"), layer("all")
    __matmul__, _indexed_by_arrays = layer("matmul"), layer("indexing.indexed")

    def __rmatmul__(self, other: TensorLike) -> Tensor:
        return Tensor.__matmul__(other, self)

    def __add__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("add", self, other)

    def __sub__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("subtract", self, other)

    def __rsub__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("subtract", other, self)

    def __mul__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("multiply", self, other)

    def __truediv__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("divide", self, other, floating=True)

    def __rtruediv__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("divide", other, self, floating=True)

    def __pow__(self, exponent: TensorLike) -> Tensor:
        if isinstance(exponent, int | float) and exponent in (1, 2, 3, 4):
            return self if exponent == 1 else self * self ** (exponent - 1)  # Far cheaper.
        return functions.elementwise("power", self, exponent, floating=True)

    def __neg__(self) -> Tensor:
        return functions.elementwise("negative", self)

    def __abs__(self) -> Tensor:
        return functions.elementwise("abs", self)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | float | Symbolic | np.ndarray | np.generic):
            raise ModelError("== and != do not compare elements; use nn.equal or nn.not_equal")
        return self is other

    __hash__ = object.__hash__

    def __lt__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("less", self, other)

    def __le__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("less_equal", self, other)

    def __gt__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("less", other, self)

    def __ge__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("less_equal", other, self)

    def __and__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("and", self, other)

    def __or__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("or", self, other)

    def __xor__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("xor", self, other)

    def __lshift__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("shift_left", self, other)

    def __rshift__(self, other: TensorLike) -> Tensor:
        return functions.elementwise("shift_right", self, other)

    def __invert__(self) -> Tensor:
        return functions.elementwise("not", self)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __len__(self) -> int:
        return int(self.extents[0])

    def __iter__(self) -> Iterator[Tensor]:
        return (self[i] for i in limits.unrolled(len(self), "slices"))

    def __bool__(self) -> bool:
        return bool(
            self.fold() if self.dtype.kind == "f" or self.size != 1 else extents_in(self)[0]
        )

    def __array__(self, *_: object, **__: object) -> NoReturn:
        raise ModelError(f"NumPy cannot compute on {self} while it is traced; use clarinet.nn")

    def __repr__(self) -> str:
        return f"Tensor({self.dtype}{list(self.extents)})"


TensorLike: TypeAlias = Tensor | ArrayLike


_check_static_shape = functools.lru_cache(maxsize=4096)(limits.check_shape)


def _flat(arguments: Sequence[Any]) -> list[Extent]:
    """Takes both ``f(2, 3)`` and ``f((2, 3))``."""
    parts = (x if isinstance(x, tuple | list) else [x] for x in arguments)
    items = (x for part in parts for x in part)
    return [
        n
        for x in items
        for n in ([x] if type(x) is int or isinstance(x, Symbolic) else map(int, np.ravel(x)))
    ]
