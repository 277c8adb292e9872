"""Flatbuffers as trees of plain records, read and written by a description of their tables."""

from dataclasses import dataclass
from enum import IntEnum
from types import SimpleNamespace
from typing import Any, TypeAlias

import flatbuffers
import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table as Cursor

from clarinet.errors import ModelError
from clarinet.frontends.damage import SIGNS_OF_DAMAGE, DamageError, access
from clarinet.ir.types import Array

_OFFSET_BYTES = 4


class Record(SimpleNamespace):
    """A table's fields. A table that is left out is None, and a vector that is left out empty."""


@dataclass(frozen=True)
class Number:
    flags: Any
    """Its class in `number_types`."""
    default: float = 0


@dataclass(frozen=True)
class Choice:
    """A byte. It is read as one of `members` if it is one, and may be written by its name."""

    members: type[IntEnum]
    default: int = 0


@dataclass(frozen=True)
class Numbers:
    flags: Any


@dataclass(frozen=True)
class Pair:
    """A struct of two unsigned integers."""


@dataclass(frozen=True)
class Text:
    pass


class Table:
    """Its fields are given in the order of their slots."""

    def __init__(self, **fields: "Field") -> None:
        self.fields = fields


@dataclass(frozen=True)
class Tables:
    table: Table


@dataclass(frozen=True)
class Union:
    """One of `tables`, by the name in the record's field `kind`."""

    tables: dict[str, Table | None]

    def chosen(self, record: Record) -> Table | None:
        kind = getattr(record, "kind", None)
        return self.tables.get(getattr(kind, "name", str(kind)))


Field: TypeAlias = Number | Choice | Numbers | Pair | Text | Table | Tables | Union


def choice(names: str, default: str | None = None) -> Choice:
    """The names are numbered from zero."""
    members: Any = IntEnum("Choice", names, start=0)  # type: ignore[misc]
    return Choice(members, members[default] if default else 0)


def union(tables: dict[str, Table], unnamed: Table | None = None) -> dict[str, Field]:
    """The two fields of a union. Its tables are numbered from one, and zero means `unnamed`."""
    every = {"Unnamed": unnamed, **tables}
    return {"kind": choice(" ".join(every)), "value": Union(every)}


def decode(content: bytes, root: Table) -> Record:
    """Vectors of numbers are views of `content`."""
    return _Decoder(content).table(0, root)


def encode(record: Record, root: Table, identifier: bytes) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(_write_table(builder, record, root), identifier)
    return bytes(builder.Output())


class _Decoder:
    def __init__(self, content: bytes) -> None:
        self._content, self._file = content, Cursor(content, 0)
        self._unread = len(content)

    def table(self, reference: int, table: Table) -> Record:
        self._spend(2 * _OFFSET_BYTES)
        cursor, record = access(Cursor, self._content, self._follow(reference)), Record()
        for slot, (name, field) in enumerate(table.fields.items()):
            offset = access(cursor.Offset, 4 + 2 * slot)
            declared = field.chosen(record) if isinstance(field, Union) else field
            setattr(record, name, self._value(cursor, offset, declared))
        return record

    def _value(self, cursor: Cursor, offset: int, field: Field | None) -> Any:
        place = cursor.Pos + offset
        match field:
            case Number(flags, default):
                return access(cursor.Get, flags, place) if offset else flags.py_type(default)
            case Choice(members, default):
                number = self._value(cursor, offset, Number(number_types.Uint8Flags, default))
                return members(number) if number < len(members) else number
            case Numbers(flags):
                return self._vector(cursor, offset, flags)
            case Text():
                data = self._vector(cursor, offset, number_types.Uint8Flags)
                return data.tobytes().decode(errors="replace")
            case Tables(table):
                count = len(self._vector(cursor, offset, number_types.Uint32Flags))
                first = self._follow(place) + _OFFSET_BYTES if count else 0
                self._unread += count * _OFFSET_BYTES  # Each table pays for its own reference.
                return [self.table(first + i * _OFFSET_BYTES, table) for i in range(count)]
            case Pair() if offset:
                return [access(cursor.Get, number_types.Uint32Flags, place + i) for i in (0, 4)]
            case Table() if offset:
                return self.table(place, field)
        return None

    def _vector(self, cursor: Cursor, offset: int, flags: Any) -> Array:
        if not offset:
            return np.zeros(0, flags.name)
        values: Array = access(cursor.GetVectorAsNumpy, flags, offset)
        self._spend(values.nbytes)
        return values

    def _follow(self, reference: int) -> int:
        return int(access(self._file.Indirect, reference))

    def _spend(self, size: int) -> None:
        """Offsets that lead to one place again and again could make a small file take any time."""
        self._unread -= size
        if self._unread < 0:
            raise DamageError


def _write_table(builder: flatbuffers.Builder, record: Record, table: Table) -> int:
    given = [
        (slot, name, field.chosen(record) if isinstance(field, Union) else field, value)
        for slot, (name, field) in enumerate(table.fields.items())
        if (value := getattr(record, name, None)) is not None
    ]
    try:
        offsets = {}
        for slot, name, field, value in given:  # noqa: B007  (the error names it)
            offsets[slot] = _write_outside(builder, field, value)
        builder.StartObject(len(table.fields))
        for slot, name, field, value in given:  # noqa: B007
            if offsets[slot]:
                builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
            else:
                _write_inside(builder, slot, field, value)
    except SIGNS_OF_DAMAGE:
        raise ModelError(f"a layer's {name} cannot be {value!r}") from None
    return int(builder.EndObject())


def _write_outside(builder: flatbuffers.Builder, field: Field | None, value: Any) -> int:
    """What a table refers to, and where that is."""
    match field:
        case Numbers(flags):
            numbers = value if isinstance(value, np.ndarray) else np.ravel(value).tolist()
            return int(builder.CreateNumpyVector(np.asarray(numbers, flags.name).reshape(-1)))
        case Text():
            return int(builder.CreateString(value))
        case Table():
            return _write_table(builder, value, field)
        case Tables(table):
            offsets = [_write_table(builder, x, table) for x in value]
            builder.StartVector(_OFFSET_BYTES, len(offsets), _OFFSET_BYTES)
            for offset in reversed(offsets):
                builder.PrependUOffsetTRelative(offset)
            return int(builder.EndVector())
    return 0


def _write_inside(builder: flatbuffers.Builder, slot: int, field: Field | None, value: Any) -> None:
    match field:
        case Number(flags):
            builder.PrependSlot(flags, slot, flags.py_type(value), None)
        case Choice(members):
            builder.PrependUint8Slot(slot, members[value] if type(value) is str else value, None)
        case Pair():
            first, second = value
            builder.PrependUint32(second)
            builder.PrependUint32(first)
            builder.Slot(slot)
