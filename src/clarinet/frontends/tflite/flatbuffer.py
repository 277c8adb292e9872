"""Reading flatbuffers and flexbuffers that may be damaged."""

import struct
from typing import Any

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers, number_types

from clarinet.errors import ModelError
from clarinet.frontends.damage import SIGNS_OF_DAMAGE, DamageError, access
from clarinet.ir.limits import MOST_NODES
from clarinet.ir.types import Array


def names_of(enumeration: type) -> dict[int, str]:
    return {value: name for name, value in vars(enumeration).items() if not name.startswith("_")}


def check_indices(indices: list[int], count: int) -> None:
    if not all(0 <= index < count for index in indices):
        raise DamageError


class Table:
    """A table, whose fields go by the names of their generated accessors."""

    def __init__(self, generated: Any) -> None:
        self._generated = generated
        self._table: flatbuffers.table.Table = generated._tab

    @classmethod
    def root(cls, kind: Any, content: bytes) -> "Table":
        return cls(access(kind.GetRootAs, content))

    def __getitem__(self, field: str) -> Any:
        return access(getattr(self._generated, field))

    def text(self, field: str) -> str:
        return (self[field] or b"").decode(errors="replace")

    def array(self, field: str) -> Array:
        values = self[f"{field}AsNumpy"]  # This gives 0 for a vector that is absent.
        return values if isinstance(values, np.ndarray) else np.zeros(0, np.uint8)

    def numbers(self, field: str) -> list[Any]:
        return list(self.array(field).tolist())

    def table(self, field: str) -> "Table | None":
        return None if (generated := self[field]) is None else Table(generated)

    def tables(self, field: str) -> list["Table"]:
        if (length := self[f"{field}Length"]) > min(len(self._table.Bytes), MOST_NODES):
            raise DamageError
        accessor = getattr(self._generated, field)
        return [Table(access(accessor, i)) for i in range(length)]

    def union(self, field: str, kind: Any) -> "Table | None":
        """The table in a union, given its generated class."""
        if (table := self[field]) is None:
            return None
        generated = kind()
        access(generated.Init, table.Bytes, table.Pos)
        return Table(generated)

    # Fields that are newer than the generated classes go by their position in the schema.

    def slot_length(self, slot: int) -> int:
        return int(access(self._table.VectorLen, offset)) if (offset := self._offset(slot)) else 0

    def int32_slot(self, slot: int) -> int:
        return int(access(self._table.GetSlot, 4 + 2 * slot, 0, number_types.Int32Flags))

    def int32_vector_slot(self, slot: int) -> list[int]:
        if not (offset := self._offset(slot)):
            return []
        return list(access(self._table.GetVectorAsNumpy, number_types.Int32Flags, offset).tolist())

    def byte_slot(self, slot: int) -> int:
        return int(access(self._table.GetSlot, 4 + 2 * slot, 0, number_types.Uint8Flags))

    def float_vector_slot(self, slot: int) -> list[float]:
        if not (offset := self._offset(slot)):
            return []
        return list(access(self._table.GetVectorAsNumpy, number_types.Float32Flags, offset))

    def text_slot(self, slot: int) -> str:
        offset = self._offset(slot)
        text: bytes = access(self._table.String, self._table.Pos + offset) if offset else b""
        return text.decode(errors="replace")

    def table_slot(self, slot: int) -> "Table | None":
        return self._table_at(self._table.Pos + offset) if (offset := self._offset(slot)) else None

    def tables_slot(self, slot: int) -> list["Table"]:
        if (length := self.slot_length(slot)) > len(self._table.Bytes):
            raise DamageError
        start = access(self._table.Vector, self._offset(slot)) if length else 0
        return [self._table_at(start + 4 * i) for i in range(length)]

    def _table_at(self, reference: int) -> "Table":
        generated = Unnamed()
        access(generated.Init, self._table.Bytes, access(self._table.Indirect, reference))
        return Table(generated)

    def _offset(self, slot: int) -> int:
        return int(access(self._table.Offset, 4 + 2 * slot))


class Unnamed:
    """Stands in for the generated class of a table that is newer than the `tflite` package."""

    @classmethod
    def GetRootAs(cls, content: bytes) -> "Unnamed":  # noqa: N802
        root = cls()
        root.Init(content, *struct.unpack_from("<I", content))
        return root

    def Init(self, content: bytes, position: int) -> None:  # noqa: N802
        self._tab = flatbuffers.table.Table(content, position)


def span(content: bytes, offset: int, size: int) -> Array:
    """A large model keeps its weights and custom options after the flatbuffer."""
    if offset + size > len(content):
        raise DamageError
    return np.frombuffer(content, np.uint8, size, offset)


def flexbuffer_map(content: bytes) -> dict[str, Any]:
    try:
        loaded = flexbuffers.Loads(content)
    except (*SIGNS_OF_DAMAGE, RecursionError):
        loaded = None
    if not isinstance(loaded, dict):
        raise ModelError("its options are damaged")
    return loaded
