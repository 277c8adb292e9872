"""Looking labels and categories up in tables."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.strings import Strings, labels
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import FLOAT32, INT32, INT64

Values: TypeAlias = Tensor | Strings


def _length(table: Values) -> int:
    return (table.indices if isinstance(table, Strings) else table).numel


def _positions(x: Values, keys: Values) -> Tensor:
    """Where each element last is among `keys`, or else their number. NaN finds NaN."""
    count = _length(keys)
    if isinstance(x, Strings) and isinstance(keys, Strings):
        places = {keys.vocabulary[k]: i for i, k in enumerate(keys.indices.fold().flat)}
        return nn.take(as_tensor([places.get(s, count) for s in x.vocabulary], INT32), x.indices)
    if isinstance(x, Strings) or isinstance(keys, Strings):
        raise ModelError("one of its input and its keys has strings, and the other numbers")
    if not count:
        return nn.broadcast_to(as_tensor(0, INT32), x.extents)

    table = keys.fold().ravel()
    order = np.argsort(table, kind="stable")  # NaN is last.
    ascending, x = as_tensor(table[order]), x.astype(keys.dtype)
    # A binary search for the last key that is not above x. A probe past the end reads the last.
    found = nn.broadcast_to(as_tensor(0, INT32), x.extents)
    for bit in reversed(range((count - 1).bit_length())):
        found = nn.where(nn.take(ascending, found + 2**bit) <= x, found + 2**bit, found)
    is_there = nn.equal(nn.take(ascending, found), x)
    positions = nn.where(is_there, nn.take(as_tensor(order, INT32), found), count)
    if np.isnan(table[order[-1]]):
        return nn.where(nn.equal(x, x), positions, int(order[-1]))
    return positions


def _translated(x: Values, keys: Values, values: Values, default: Values) -> list[Values]:
    if _length(keys) != _length(values) or _length(default) != 1:
        raise ModelError("it needs a value for each key, and one default")
    positions = _positions(x, keys)
    if isinstance(values, Strings) and isinstance(default, Strings):
        last = default.indices.reshape(1) + len(values.vocabulary)
        table = nn.concatenate([nn.flatten(values.indices), last])
        return [Strings(nn.take(table, positions), [*values.vocabulary, *default.vocabulary])]
    if isinstance(values, Strings) or isinstance(default, Strings):
        raise ModelError("one of its values and its default has strings, and the other numbers")
    table = nn.concatenate([nn.flatten(values), default.reshape(1).astype(values.dtype)])
    return [nn.take(table, positions)]


def _listed(floats: Sequence[float], integers: Sequence[int], texts: Sequence[bytes]) -> Values:
    return as_tensor(floats, FLOAT32) if floats else labels(integers, texts)


@operator("ai.onnx.ml.LabelEncoder", since=2)
def label_encoder(
    x: Values,
    *,
    keys_floats: Sequence[float] = (),
    keys_int64s: Sequence[int] = (),
    keys_strings: Sequence[bytes] = (),
    keys_tensor: Values | None = None,
    values_floats: Sequence[float] = (),
    values_int64s: Sequence[int] = (),
    values_strings: Sequence[bytes] = (),
    values_tensor: Values | None = None,
    default_float: float = -0.0,
    default_int64: int = -1,
    default_string: str = "_Unused",
    default_tensor: Values | None = None,
) -> list[Values]:
    keys, values, default = keys_tensor, values_tensor, default_tensor
    if keys is None:
        keys = _listed(keys_floats, keys_int64s, keys_strings)
    if values is None:
        values = _listed(values_floats, values_int64s, values_strings)
    if default is None and isinstance(values, Strings):
        default = Strings.of([default_string.encode()])
    elif default is None:
        assert isinstance(values, Tensor)
        default = as_tensor(default_float if values.dtype.kind == "f" else default_int64)
    return _translated(x, keys, values, default)


@operator("ai.onnx.ml.CategoryMapper")
def category_mapper(
    x: Values,
    *,
    cats_int64s: Sequence[int] = (),
    cats_strings: Sequence[bytes] = (),
    default_int64: int = -1,
    default_string: str = "_Unused",
) -> list[Values]:
    integers, texts = as_tensor(cats_int64s, INT64), Strings.of(cats_strings)
    if isinstance(x, Strings):
        return _translated(x, texts, integers, as_tensor(default_int64, INT64))
    return _translated(x, integers, texts, Strings.of([default_string.encode()]))


@operator("ai.onnx.ml.LabelEncoder")
def label_encoder_by_position(
    x: Values,
    *,
    classes_strings: Sequence[bytes] = (),
    default_int64: int = -1,
    default_string: str = "_Unused",
) -> list[Values]:
    return category_mapper(
        x,
        cats_int64s=range(len(classes_strings)),
        cats_strings=classes_strings,
        default_int64=default_int64,
        default_string=default_string,
    )


@operator("ai.onnx.ml.OneHotEncoder")
def one_hot_encoder(
    x: Values,
    *,
    cats_int64s: Sequence[int] = (),
    cats_strings: Sequence[bytes] = (),
    zeros: int = 1,
) -> Tensor:
    """An unknown category gives zeros in any case, since a kernel cannot raise an error."""
    categories = labels(cats_int64s, cats_strings)
    places = as_tensor(np.arange(_length(categories)), INT32)
    return nn.equal(_positions(x, categories)[..., None], places).astype(FLOAT32)
