"""A serialized model without its weights, so that protobuf need not copy them into memory."""

import mmap
from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf.message import DecodeError

# The numbers of the fields on the way from the model to a weight's bytes.
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9
_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_SMALLEST_LEFT_OUT = 4096


class Outline(NamedTuple):
    content: bytes
    weights: dict[int, range]
    """For an initializer's position in the graph, where its bytes are in the whole model."""


class _Field(NamedTuple):
    number: int | None
    """None unless it holds bytes or a message."""
    start: int
    payload: range


def outline(model: bytes | mmap.mmap) -> Outline:
    weights: dict[int, range] = {}
    position = -1

    def copy(span: range, path: tuple[int, ...]) -> Iterator[bytes]:
        nonlocal position
        for number, start, payload in _fields(model, span):
            if number != path[0] or (number == _RAW_DATA and len(payload) < _SMALLEST_LEFT_OUT):
                yield model[start : payload.stop]
            elif number == _RAW_DATA:
                weights[position] = payload
            else:
                position += number == _INITIALIZER
                inner = b"".join(copy(payload, path[1:]))
                yield bytes([path[0] << 3 | _SIZED, *_encoded(len(inner))]) + inner

    content = b"".join(copy(range(len(model)), (_GRAPH, _INITIALIZER, _RAW_DATA)))
    return Outline(content, weights)


def _fields(data: bytes | mmap.mmap, span: range) -> Iterator[_Field]:
    start = span.start
    while start < span.stop:
        tag, at = _varint(data, start)
        if (kind := tag & 7) == _SIZED:
            size, at = _varint(data, at)
        elif kind == _VARINT:
            size = _varint(data, at)[1] - at
        else:
            size = _FIXED_SIZES.get(kind, len(data))
        if at + size > span.stop:
            raise DecodeError("a field does not end within its message")
        yield _Field(tag >> 3 if kind == _SIZED else None, start, range(at, at + size))
        start = at + size


def _varint(data: bytes | mmap.mmap, start: int) -> tuple[int, int]:
    """Its value and its end."""
    value = 0
    for i, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * i
        if byte < 0x80:
            return value, start + i + 1
    raise DecodeError("a number does not end")


def _encoded(value: int) -> Iterator[int]:
    while value >= 0x80:
        yield value & 0x7F | 0x80
        value >>= 7
    yield value
