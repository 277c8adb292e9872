"""Symbolic tensors, and the ways to make one from others."""

from __future__ import annotations

import functools
import hashlib
import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from clarinet.errors import ModelError, UnsupportedError
from clarinet.ir import limits, shapes
from clarinet.ir.captures import captured
from clarinet.ir.expression import Argument, Call, Expression, ExpressionBuilder, Literal
from clarinet.ir.expression import cast as cast_array
from clarinet.ir.index_map import IndexMap
from clarinet.ir.node import Node, ancestors, as_declared, current_names
from clarinet.ir.operations import OPERATIONS
from clarinet.ir.primitives import Constant, Iota, Map, Primitive, Sizes, View
from clarinet.ir.reads import extents_in, read_bits
from clarinet.ir.size_folding import LONGEST_SHAPE, NoFormulaError, elements_of
from clarinet.ir.types import (
    BOOL,
    FLOAT16,
    FLOAT32,
    INT32,
    INT64,
    Array,
    DType,
    Quantization,
    Shape,
    TensorType,
    as_extent,
)
from clarinet.symbolic import Extent, Symbolic, is_static, simplified, surely_equal

# Folded values up to this size, shapes above all, are kept; weights are computed again.
_LARGEST_KEPT_VALUE = 4096


def _layer(name: str) -> Callable[..., Tensor]:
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
        self.stored_type = TensorType(type.shape, type.dtype) if type.quantization else type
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
        self.is_constant &= is_fixed or is_view(self)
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
        return annotate(view(self, index_map), shared_quantization(self))

    def astype(self, dtype: DTypeLike) -> Tensor:
        """Floats are truncated and saturate; integers wrap."""
        target = np.dtype(dtype)
        if target == self.dtype:
            return annotate(self, None)
        return apply(Map(Expression.conversion(self.dtype, target)), self)

    def sum(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """As `nn.sum`, but integers of 8 or 16 bits are widened, as NumPy does."""
        return _layer("sum")(self._widened(), axis, keepdims=keepdims)

    def prod(self, axis: int | Sequence[int] | None = None, *, keepdims: bool = False) -> Tensor:
        """As `nn.prod`, but integers of 8 or 16 bits are widened, as NumPy does."""
        return _layer("prod")(self._widened(), axis, keepdims=keepdims)

    def _widened(self) -> Tensor:
        is_narrow = self.dtype.kind in "iu" and self.dtype.itemsize < 4
        return self.astype("int64") if is_narrow and self.quantization is None else self

    mean = _layer("mean")
    max, min, argmax, argmin = _layer("max"), _layer("min"), _layer("argmax"), _layer("argmin")
    any, all = _layer("any"), _layer("all")
    __matmul__, _indexed_by_arrays = _layer("matmul"), _layer("indexing.indexed")

    def __rmatmul__(self, other: TensorLike) -> Tensor:
        return Tensor.__matmul__(other, self)

    def __add__(self, other: TensorLike) -> Tensor:
        return elementwise("add", self, other)

    def __sub__(self, other: TensorLike) -> Tensor:
        return elementwise("subtract", self, other)

    def __rsub__(self, other: TensorLike) -> Tensor:
        return elementwise("subtract", other, self)

    def __mul__(self, other: TensorLike) -> Tensor:
        return elementwise("multiply", self, other)

    def __truediv__(self, other: TensorLike) -> Tensor:
        return elementwise("divide", self, other, floating=True)

    def __rtruediv__(self, other: TensorLike) -> Tensor:
        return elementwise("divide", other, self, floating=True)

    def __pow__(self, exponent: TensorLike) -> Tensor:
        if isinstance(exponent, int | float) and exponent in (1, 2, 3, 4):
            return self if exponent == 1 else self * self ** (exponent - 1)  # Far cheaper.
        return elementwise("power", self, exponent, floating=True)

    def __neg__(self) -> Tensor:
        return elementwise("negative", self)

    def __abs__(self) -> Tensor:
        return elementwise("abs", self)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int | float | Symbolic | np.ndarray | np.generic):
            raise ModelError("== and != do not compare elements; use nn.equal or nn.not_equal")
        return self is other

    __hash__ = object.__hash__

    def __lt__(self, other: TensorLike) -> Tensor:
        return elementwise("less", self, other)

    def __le__(self, other: TensorLike) -> Tensor:
        return elementwise("less_equal", self, other)

    def __gt__(self, other: TensorLike) -> Tensor:
        return elementwise("less", other, self)

    def __ge__(self, other: TensorLike) -> Tensor:
        return elementwise("less_equal", other, self)

    def __and__(self, other: TensorLike) -> Tensor:
        return elementwise("and", self, other)

    def __or__(self, other: TensorLike) -> Tensor:
        return elementwise("or", self, other)

    def __xor__(self, other: TensorLike) -> Tensor:
        return elementwise("xor", self, other)

    def __lshift__(self, other: TensorLike) -> Tensor:
        return elementwise("shift_left", self, other)

    def __rshift__(self, other: TensorLike) -> Tensor:
        return elementwise("shift_right", self, other)

    def __invert__(self) -> Tensor:
        return elementwise("not", self)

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


def from_extents(values: Sequence[Extent], type: TensorType) -> Tensor:
    """The opposite of `extents_in`."""
    values = tuple(map(simplified, values))
    if is_static(*values):
        return as_tensor(np.reshape(np.array(values, type.dtype), type.shape))
    return with_outputs(Node(Sizes(values, type), ()))[0]


def iota(count: Extent, dtype: DType = INT32) -> Tensor:
    """The integers from zero up to `count`."""
    positions = apply(Iota(count))
    positions.varies = True
    return positions.astype(dtype)


def apply_all(primitive: Primitive, *inputs: Tensor) -> tuple[Tensor, ...]:
    return tuple(map(_as_formulas, with_outputs(Node(primitive, inputs))))


def _as_formulas(x: Tensor) -> Tensor:
    """Arithmetic on shapes gives further extents, and so costs a run no launch."""
    if x.needs_data or x.is_constant or x.dtype.kind == "f":
        return x
    try:
        return from_extents(elements_of(x).items, x.stored_type)
    except NoFormulaError:
        return x


def with_outputs(node: Node) -> tuple[Tensor, ...]:
    """Completes a new node."""
    limits.count_node()
    types = node.primitive.infer([x.stored_type for x in node.inputs])
    node.outputs = tuple([Tensor(type, node) for type in types])
    return node.outputs


def apply(primitive: Primitive, *inputs: Tensor) -> Tensor:
    (output,) = apply_all(primitive, *inputs)
    return output


def as_tensor(value: TensorLike, dtype: DType | None = None) -> Tensor:
    """`value` as a tensor of `dtype`. Without one, Python's floats become float32."""
    if isinstance(value, Tensor):
        return value if dtype is None else dequantized(value).astype(dtype)
    if _has_symbols(value):
        return _of_symbols(value).astype(INT64 if dtype is None else dtype)
    array = np.asarray(captured(value))
    if array.dtype.kind not in "biuf":
        raise ModelError(f"expected a tensor or numbers, not {type(value).__name__}")
    if dtype is None:
        is_python_float = array.dtype.kind == "f" and not isinstance(value, np.ndarray | np.generic)
        dtype = FLOAT32 if is_python_float else array.dtype.newbyteorder("=")
    if array.dtype != dtype or array.flags.writeable:  # Its owner could change it before folding.
        with np.errstate(over="ignore"):
            original, array = array, cast_array(array, dtype)
        if original.dtype.kind in "iu" and dtype.kind in "iu" and (original != array).any():
            raise ModelError(f"{value} does not fit in {dtype}; cast the tensor to a wider type")
    return apply(Constant(lambda: array, TensorType(array.shape, dtype)))


def _has_symbols(value: object) -> bool:
    if isinstance(value, list | tuple):
        return len(value) <= LONGEST_SHAPE and any(map(_has_symbols, value))
    return isinstance(value, Symbolic)


def _of_symbols(value: Any) -> Tensor:
    """An extent, or lists of them."""
    items, shape = [value], []
    while items and isinstance(items[0], list | tuple):
        shape.append(len(items[0]))
        items = [x for item in items for x in item]
    if any(isinstance(x, float) for x in items):
        return as_tensor(np.reshape([float(x) for x in items], shape))
    return from_extents(list(map(as_extent, items)), TensorType(tuple(shape), INT64))


def varying(value: ArrayLike, dtype: DType) -> Tensor:
    """A tensor of numbers that may differ in another trace or round, such as extents.

    Even where they are plain numbers, they are never written into a kernel's source, where each
    value would need a kernel of its own.
    """
    constant = as_tensor(value, dtype)
    constant.varies = True
    return constant


def view(x: Tensor, index_map: IndexMap) -> Tensor:
    """`x` through `index_map`. A view of a view is one view, and one that does nothing is none."""
    names = current_names()
    if x.node is not None and isinstance(x.node.primitive, View):
        index_map = index_map.of(x.node.primitive.index_map)
        names = tuple(dict.fromkeys((*x.node.names, *names)))
        (x,) = x.node.inputs
    if surely_equal(index_map.shape, x.extents) and index_map.is_dense:
        return x
    return _as_formulas(with_outputs(Node(View(index_map), (x,), names))[0])


def value_of(constant: Tensor) -> Array:
    """As `fold`, but in float32 if it has overflowed half."""
    return constant._folded()


def outgrows_half(constant: Tensor) -> bool:
    """Whether it is float16, but is computed from others and comes out too large for that."""
    is_computed = constant.node is not None and bool(constant.node.inputs)
    return constant.dtype == FLOAT16 and is_computed and value_of(constant).dtype != FLOAT16


def reinterpreted(x: Tensor, dtype: DType) -> Tensor:
    """The same bits. Not for float16, which kernels hold as float32."""
    return apply(Map(Expression.conversion(x.dtype, dtype, "reinterpret")), x)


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


def dequantized(x: Tensor) -> Tensor:
    """The real numbers that a quantized tensor stands for, in float32; any other as it is."""
    return x if x.quantization is None else _layer("weights.real_values")(x)


def common_type(operands: Sequence[TensorLike], *, floating: bool = False) -> DType:
    """The type in which to compute on `operands`. A quantized tensor counts as float32."""
    strong = [FLOAT32 if x.quantization else x.dtype for x in operands if isinstance(x, Tensor)]
    weak = [
        INT64 if _has_symbols(x) else np.asarray(x).dtype
        for x in operands
        if not isinstance(x, Tensor)
    ]
    return shapes.promote(strong, [*weak, FLOAT32] if floating else weak)


def elementwise(operation: str, *operands: TensorLike, floating: bool = False) -> Tensor:
    """An entry of `OPERATIONS` on operands that are promoted and broadcast first."""
    definition = OPERATIONS[operation]
    conditions = 1 if operation == "where" else 0
    dtype = common_type(operands[conditions:], floating=floating)
    if definition.spelling(dtype) is None:
        raise ModelError(f"{operation} is not defined for {dtype}")
    tensors = [as_tensor(x, BOOL if i < conditions else dtype) for i, x in enumerate(operands)]
    shape = shapes.broadcast_shapes(*(x.extents for x in tensors))

    inputs = list(dict.fromkeys(x for x in tensors if not _is_literal(x)))
    inputs = inputs or tensors[:1]
    terms = tuple(
        (inputs.index(x) if x in inputs else x.fold().tobytes(), x.dtype) for x in tensors
    )
    primitive = _single_call(operation, terms, BOOL if definition.is_predicate else dtype)
    return apply(primitive, *(broadcast(x, shape) for x in inputs))


def _is_literal(x: Tensor) -> bool:
    return x.is_constant and x.is_static and x.numel == 1 and not x.varies and not outgrows_half(x)


@functools.lru_cache(maxsize=1024)
def _single_call(
    operation: str, operands: tuple[tuple[int | bytes, DType], ...], dtype: DType
) -> Map:
    """An operand is an argument's position, or a number's bits."""
    builder = ExpressionBuilder()
    terms = (Argument(x, type) if isinstance(x, int) else Literal(x, type) for x, type in operands)
    return Map(builder.finish(builder.add(Call(operation, tuple(map(builder.add, terms)), dtype))))
