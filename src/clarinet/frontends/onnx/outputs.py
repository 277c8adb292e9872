"""Outputs that no device array can hold, as plain tensors and back. Their declared type says how.

| type | tensors |
|---|---|
| strings | the code points of each, along one more axis |
| bfloat16 | float32 |
| a sequence of tensors | all their elements, and their shapes |
| a sequence of maps | a row of values for each map, and those of the keys that all share |
| an optional | those of its value, and whether it has one |
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, TypeProto, ValueInfoProto, helper

from clarinet import nn
from clarinet.errors import ModelError, UnsupportedError
from clarinet.frontends.model import Packing
from clarinet.frontends.onnx import bfloat16
from clarinet.frontends.onnx.operators.containers import MapList, TensorList
from clarinet.frontends.onnx.strings import Strings, from_code_points
from clarinet.frontends.onnx.tensors import type_spelling
from clarinet.ir.tensor import Tensor, as_tensor, varying
from clarinet.ir.types import FLOAT32, INT32, Array


class _Codec(NamedTuple):
    """`pack` gives a tensor for each of `parts`, or None for a value of another type."""

    parts: list[str]
    pack: Callable[[Any], Sequence[Tensor] | None]
    unpack: Callable[..., Any]


class Output:
    def __init__(self, declared: ValueInfoProto) -> None:
        self._declared = declared
        self._codec = codec = _codec(declared.type)
        self._names = [declared.name, *(f"{declared.name} ({x})" for x in codec.parts[1:])]
        self.packing = None if codec is _TENSOR else Packing(self._names, codec.unpack)

    def tensors(self, value: object) -> dict[str, Tensor]:
        if (parts := self._codec.pack(value)) is None:
            raise ModelError(
                f"the output {self._declared.name!r} is not the "
                f"{type_spelling(self._declared.type)} that the model declares"
            )
        return dict(zip(self._names, parts, strict=True))


def _codec(type: TypeProto) -> _Codec:
    match type.WhichOneof("value"), type.sequence_type.elem_type.WhichOneof("value"):
        case "tensor_type" | None, _:
            return _tensor(type.tensor_type.elem_type)
        case "sequence_type", "tensor_type" | None:
            return _sequence(type.sequence_type.elem_type.tensor_type.elem_type)
        case "sequence_type", "map_type":
            return _maps(_tensor(type.sequence_type.elem_type.map_type.key_type))
        case "optional_type", _ if not type.optional_type.elem_type.HasField("optional_type"):
            return _optional(_codec(type.optional_type.elem_type))
    raise UnsupportedError(f"an output of type {type_spelling(type)} is not supported")


_TENSOR = _Codec(["values"], lambda x: [x] if isinstance(x, Tensor) else None, lambda x: x)
_TENSORS: dict[int, _Codec] = {
    TensorProto.STRING: _Codec(
        ["code points"],
        lambda x: [x.code_points()] if isinstance(x, Strings) else None,
        from_code_points,
    ),
    TensorProto.BFLOAT16: _Codec(
        ["values"],
        lambda x: [bfloat16.rounded(x)] if isinstance(x, Tensor) else None,
        lambda x: x.astype(helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)),
    ),
}
_NOTHING = np.zeros(0, FLOAT32)


def _tensor(element_type: int) -> _Codec:
    return _TENSORS.get(element_type, _TENSOR)


def _sequence(element_type: int) -> _Codec:
    element = _tensor(element_type)

    def pack(value: object) -> list[Tensor] | None:
        if not isinstance(value, TensorList) or element_type == TensorProto.STRING:
            return None
        flat = [x.reshape(x.numel) for x in value.items]
        shapes = [n for x in value.items for n in (x.ndim, *x.extents)]
        return [nn.concatenate(flat) if flat else as_tensor(_NOTHING), varying(shapes, INT32)]

    def unpack(elements: Array, shapes: Array) -> list[Array]:
        items, start, numbers = [], 0, iter(shapes.tolist())
        for rank in numbers:
            shape = [next(numbers) for _ in range(rank)]
            items.append(element.unpack(elements[start : start + math.prod(shape)].reshape(shape)))
            start += math.prod(shape)
        return items

    return _Codec(["elements", "shapes"], pack, unpack)


def _maps(key: _Codec) -> _Codec:
    def pack(value: object) -> list[Tensor] | None:
        keys = key.pack(value.keys) if isinstance(value, MapList) else None
        return [value.rows, *keys] if isinstance(value, MapList) and keys else None

    def unpack(rows: Array, keys: Array) -> list[dict[Any, float]]:
        labels = key.unpack(keys).tolist()
        order = sorted(range(len(labels)), key=labels.__getitem__)  # As in ONNX Runtime.
        return [{labels[i]: row[i] for i in order} for row in rows.tolist()]

    return _Codec(["values", "keys"], pack, unpack)


def _optional(inner: _Codec) -> _Codec:
    def pack(value: object) -> list[Tensor] | None:
        parts = [as_tensor(_NOTHING) for _ in inner.parts] if value is None else inner.pack(value)
        return None if parts is None else [*parts, as_tensor(value is not None)]

    def unpack(*parts: Array) -> Any:
        return inner.unpack(*parts[:-1]) if parts[-1] else None

    return _Codec([*inner.parts, "has value"], pack, unpack)
