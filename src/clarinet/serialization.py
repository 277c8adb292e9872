"""Typed records as JSON and back, by their annotations. Reading one runs nothing from the text."""

import dataclasses
import functools
import json
import re
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

T = TypeVar("T")

_SCALARS = (int, float, str, bool, types.NoneType)
_NUMERIC_TYPE = re.compile(r"[<>|][biuf][1248]")


class NotDataError(ValueError):
    """A value or a text does not have the type that it should, or that type is not plain data."""


class _Codec(NamedTuple):
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


def encode(record: object) -> bytes:
    """One line for a named tuple or a dataclass."""
    return json.dumps(_codec(type(record)).encode(record), separators=(",", ":")).encode()  # type: ignore[arg-type]


def decode(kind: type[T], text: bytes) -> T:
    try:
        record: T = _codec(kind).decode(json.loads(text))  # type: ignore[arg-type]
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise NotDataError(f"this is no {kind.__name__}: {error}") from None
    return record


@functools.cache
def _codec(annotation: Any) -> _Codec:
    kind, parts = _class_of(annotation), typing.get_args(annotation)
    if kind in _SCALARS:
        check = _checker(kind)
        return _Codec(lambda x: check(x.item() if isinstance(x, np.generic) else x), check)
    if kind is bytes:
        return _Codec(bytes.hex, bytes.fromhex)
    if kind is np.dtype:
        return _Codec(lambda x: _numeric_type(x.str).str, _numeric_type)
    if kind is Literal:
        return _Codec(*[lambda x: x if x in parts else _refuse(x)] * 2)
    if kind in (typing.Union, types.UnionType):
        return _union(parts)
    if kind is list or (kind is tuple and parts[-1] is ...):
        return _sequence(kind, _codec(parts[0]))
    if kind is tuple:
        return _fixed(lambda: parts, lambda *items: items, tuple)
    if kind in (dict, Mapping) and parts[0] is str:
        return _mapping(_codec(parts[1]))
    if hasattr(kind, "_fields") or dataclasses.is_dataclass(kind):
        return _record(kind)
    return _Codec(_refuse, _refuse)


def _class_of(annotation: Any) -> Any:
    return typing.get_origin(annotation) or annotation


def _refuse(value: object) -> Any:
    raise NotDataError(f"a {type(value).__name__} is out of place")


def _checker(kind: type) -> Callable[[Any], Any]:
    return lambda x: x if type(x) is kind else _refuse(x)


_as_list, _as_dict, _as_text = _checker(list), _checker(dict), _checker(str)


def _numeric_type(text: str) -> Any:
    return np.dtype(text) if _NUMERIC_TYPE.fullmatch(text) else _refuse(text)


def _sequence(kind: type, item: _Codec) -> _Codec:
    return _Codec(
        lambda items: list(map(item.encode, items)),
        lambda items: kind(map(item.decode, _as_list(items))),
    )


def _mapping(item: _Codec) -> _Codec:
    return _Codec(
        lambda items: {_as_text(key): item.encode(x) for key, x in items.items()},
        lambda items: {key: item.decode(x) for key, x in _as_dict(items).items()},
    )


def _record(kind: Any) -> _Codec:
    hints = functools.cache(lambda: typing.get_type_hints(kind))

    def fields(record: Any) -> list[Any]:
        return [getattr(record, x) for x in hints()] if type(record) is kind else _refuse(record)

    return _fixed(lambda: tuple(hints().values()), kind, fields)


def _fixed(
    annotations: Callable[[], tuple[Any, ...]],
    make: Callable[..., Any],
    take_apart: Callable[[Any], Any],
) -> _Codec:
    """The annotations are looked at only when they are needed, since a record may hold its like."""
    codecs = functools.cache(lambda: list(map(_codec, annotations())))
    return _Codec(
        lambda whole: [c.encode(x) for c, x in zip(codecs(), take_apart(whole), strict=True)],
        lambda items: make(*[c.decode(x) for c, x in zip(codecs(), _as_list(items), strict=True)]),
    )


def _union(members: tuple[Any, ...]) -> _Codec:
    """A scalar stands for itself, and anything else comes after the name of its class."""
    scalars = {x for x in members if x in _SCALARS}
    others = {_class_of(x): _codec(x) for x in members if x not in scalars}
    decoders = {kind.__name__: codec.decode for kind, codec in others.items()}

    def encode_member(value: Any) -> Any:
        if type(value := value.item() if isinstance(value, np.generic) else value) in scalars:
            return value
        exact = [type(value)] if type(value) in others else []
        kind = next(iter(exact or [x for x in others if isinstance(value, x)]), None)
        return [kind.__name__, others[kind].encode(value)] if kind else _refuse(value)

    def decode_member(value: Any) -> Any:
        if type(value) in scalars:
            return value
        name, content = _as_list(value)
        return decoders[name](content)

    return _Codec(encode_member, decode_member)
