"""Sequences, maps and optionals. They exist only while tracing; an empty optional is None."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.parameters import Integer, Integers
from clarinet.frontends.onnx.registry import Subgraph, operator
from clarinet.frontends.onnx.strings import Strings, labels
from clarinet.frontends.tracing import numbers
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor, varying
from clarinet.ir.types import INT64, normalize_axis


@dataclass(frozen=True, eq=False)
class TensorList:
    items: tuple[Tensor, ...]

    def index(self, position: Tensor, *, may_be_end: bool = False) -> int:
        (index,), count = numbers(position), len(self.items)
        if not -count <= index < count + may_be_end:
            raise ModelError(f"position {index} is outside a sequence of {count}")
        return int(index + count if index < 0 else index)


@dataclass(frozen=True, eq=False)
class MapList:
    """A sequence of maps that share their `keys`. Each has a row of values."""

    keys: Tensor | Strings
    rows: Tensor


@operator("SequenceConstruct")
def construct(*tensors: Tensor) -> list[TensorList]:
    if not all(isinstance(x, Tensor) and x.dtype == tensors[0].dtype for x in tensors):
        raise ModelError("the items of a sequence must be tensors of one type")
    return [TensorList(tensors)]


@operator("SequenceEmpty")
def empty(*, dtype: int = 0) -> list[TensorList]:
    return construct()


@operator("SequenceLength")
def length(sequence: TensorList) -> Tensor:
    return varying(len(sequence.items), INT64)


@operator("SequenceAt")
def at(sequence: TensorList, position: Integer) -> Tensor:
    return sequence.items[sequence.index(position)]


@operator("SequenceInsert")
def insert(sequence: TensorList, x: Tensor, position: Integer | None = None) -> list[TensorList]:
    items = sequence.items
    index = len(items) if position is None else sequence.index(position, may_be_end=True)
    return construct(*items[:index], x, *items[index:])


@operator("SequenceErase")
def erase(sequence: TensorList, position: Integer | None = None) -> list[TensorList]:
    index = sequence.index(as_tensor(-1) if position is None else position)
    return construct(*sequence.items[:index], *sequence.items[index + 1 :])


@operator("SequenceMap")
def map_(first: TensorList, *others: TensorList | Tensor, body: Subgraph) -> list[TensorList]:
    if any(isinstance(x, TensorList) and len(x.items) != len(first.items) for x in others):
        raise ModelError("its sequences differ in length")
    results = [
        body.trace(item, *(x.items[i] if isinstance(x, TensorList) else x for x in others))
        for i, item in enumerate(first.items)
    ]
    return [construct(*(x[i] for x in results))[0] for i in range(len(body.outputs))]


@operator("SplitToSequence")
def split(
    x: Tensor, sizes: Integers | None = None, *, axis: int = 0, keepdims: int = 1
) -> list[TensorList]:
    axis, parts = normalize_axis(axis, x.ndim), numbers(sizes) or [1]
    if sizes is None or sizes.ndim == 0:  # One size for all but the last.
        if parts[0] < 1:
            raise ModelError(f"a part cannot have the size {parts[0]}")
        whole, rest = divmod(x.extents[axis], parts[0])
        limits.check(whole, limits.MOST_UNROLLED, "parts")
        parts = parts * whole + [rest] * bool(rest)
    pieces = nn.split(x, parts, axis)
    return construct(*(y if keepdims or sizes is not None else nn.squeeze(y, axis) for y in pieces))


@operator("ConcatFromSequence")
def concatenate(sequence: TensorList, *, axis: int, new_axis: int = 0) -> Tensor:
    return (nn.stack if new_axis else nn.concatenate)(sequence.items, axis)


@operator("ai.onnx.ml.ZipMap")
def zip_map(
    x: Tensor, *, classlabels_int64s: Sequence[int] = (), classlabels_strings: Sequence[bytes] = ()
) -> list[MapList]:
    count = len(classlabels_strings or classlabels_int64s)
    if x.ndim not in (1, 2) or x.extents[-1] != count:
        raise ModelError(f"{count} labels do not fit values of the shape {x.extents}")
    keys = labels(classlabels_int64s, classlabels_strings)
    return [MapList(keys, x if x.ndim == 2 else x[None])]


@operator("Optional")
def optional(value: Any = None, *, type: object = None) -> list[Any]:
    return [value]


@operator("OptionalHasElement")
def has_element(value: Any = None) -> Tensor:
    return as_tensor(value is not None)


@operator("OptionalGetElement")
def get_element(value: Any = None) -> list[Any]:
    if value is None:
        raise ModelError("the optional is empty")
    return [value]
