"""Accessors: the only way in which a template reaches a tensor.

They turn coordinates into loads and stores, so no template knows about strides, views or storage
types. A vector always runs along the last axis and starts at a multiple of its width; lanes past
the end of that axis are neither read nor written.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from clarinet.ir.index_map import IndexMap
from clarinet.ir.types import BOOL, FLOAT16, UINT8, DType
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import (
    Extent,
    constant_factor,
    indicator,
    is_multiple,
    is_static,
    maximum,
    simplified,
    surely_equal,
)

DeclareExtent: TypeAlias = Callable[[str, Extent], str]

_WIDEST_GAP, _WIDEST_GAP_OF_BYTES = 4, 8


class StoredReader(NamedTuple):
    """Reads vectors in their stored type, which for half needs a device that computes in half."""

    element: str
    width: int
    is_aligned: bool = False

    @property
    def type(self) -> str:
        return printing.vector(self.element, self.width)

    def read(self, pointer: str) -> str:
        if self.is_aligned:
            return f"*(global const {self.type} *)({pointer})"
        return f"vload{self.width}(0, {pointer})" if self.width > 1 else f"*({pointer})"


@dataclass(frozen=True)
class Accessor:
    """Two that are equal print the same source, whatever the extents that they have declared."""

    name: str
    dtype: DType
    width: int
    _stored: DType
    _index: "_Index"
    _end: str | None
    """The length of a row, if that may not be whole vectors."""
    _whole_until: str | None
    _repeats: bool
    _contiguous: bool
    _aligned: bool
    _rest: int = 0
    """The lanes of a row's last vector, if they are contiguous and the same for every shape."""
    _gap: int = 0
    """The distance between lanes, if it is so small that whole vectors are worth loading."""
    _steps_by_axis: bool = False
    """Whether to add each axis to the pointer in turn, so that a loop keeps the outer ones' sum."""
    _has_half_vectors: bool = False
    """Whether to reach aligned halves through a pointer to their vector type."""
    _sums_offsets: bool = False
    """Whether to add the operand's offset to the index, and only that sum to the pointer."""
    _picks_words: bool = False
    """Whether to take bytes that lie apart from words, in which they are already widened."""
    _piece: int = 1
    """The lanes that are aligned together, if a whole vector is not."""
    overflow_flag: str | None = None
    """The address of what a store raises if a value is too large for half."""

    @staticmethod
    def declare(
        name: str,
        operand: Operand,
        width: int,
        extent: DeclareExtent,
        profile: Profile,
        widened: DType | None = None,
        may_align: bool = True,
    ) -> "Accessor":
        index_map = operand.index_map
        index, length = _Index.declare(name, index_map, extent), index_map.shape[-1]

        *slower, fastest = index_map.axes[-1] or [(1, 1)]
        in_one_run = not slower or is_multiple(fastest[0], width)
        repeats = in_one_run and surely_equal(fastest[1], 0)
        contiguous = in_one_run and surely_equal(fastest[1], 1) and index_map.base is None
        starts = [index_map.offset, *(digit.stride for digit in index_map.digits[:-1])]
        remainders = [start % width for start in starts if not is_multiple(start, width)]
        # Where it matters, an argument tells of alignment that depends on the shape.
        checks_alignment = (
            profile.splits_unaligned_vectors
            and bool(remainders)
            and not any(map(is_static, remainders))
        )
        aligned = may_align and contiguous and (checks_alignment or not remainders)
        checks_alignment &= aligned

        is_whole = is_multiple(length, width) and not checks_alignment
        end = whole_until = None if is_whole else extent(f"{name}_end", length)
        if checks_alignment:
            whole_until = extent(f"{name}_aligned_end", length * (1 - indicator(sum(remainders))))
        rest = length % width if contiguous and not checks_alignment else 0
        rest = simplified(rest) if is_static(rest) else 0
        gap = index_map.stride(-1)
        gap = gap if gap is not None and is_static(gap) else 0
        picks_words = profile.runs_items_in_turn and operand.dtype == UINT8
        widest = _WIDEST_GAP_OF_BYTES if picks_words else _WIDEST_GAP
        gap = simplified(gap) if 1 < gap <= min(widest, width) else 0
        by_axis = profile.runs_items_in_turn and not index_map.is_static
        half_vectors = profile.splits_half_vectors and profile.has_half_arithmetic
        in_pieces = profile.splits_unaligned_vectors and may_align and contiguous and not aligned
        layout = (
            repeats,
            contiguous,
            aligned,
            rest,
            gap,
            by_axis,
            half_vectors,
            profile.widens_each_offset,
            picks_words,
            math.gcd(width, *map(constant_factor, starts)) if in_pieces else 1,
        )
        return Accessor(
            name, widened or operand.dtype, width, operand.dtype, index, end, whole_until, *layout
        )

    @property
    def scalars(self) -> "Accessor":
        """The same memory, an element at a time."""
        return replace(self, width=1)

    @property
    def whole(self) -> "Accessor":
        """The same, for vectors that are known not to reach past the end of their row."""
        return (
            self if self._checks_alignment else replace(self, _end=None, _whole_until=None, _rest=0)
        )

    @property
    def _checks_alignment(self) -> bool:
        """Whether only an argument tells if its vectors are aligned."""
        return self._whole_until != self._end

    @property
    def as_stored(self) -> "StoredReader":
        return StoredReader(
            self.element,
            self.width,
            self._is_half_vector(self.width) and not self._checks_alignment,
        )

    def moved(self, distance: int | str) -> "Accessor":
        """The same for the elements that lie `distance` further on in memory."""
        terms = (*self._index.terms, (None, str(distance)))
        moved = replace(self, _index=_Index(terms, None), _aligned=False, _piece=1)
        return moved if distance else self

    @property
    def type(self) -> str:
        return printing.register_type(self.dtype, self.width)

    @property
    def element(self) -> str:
        return printing.memory_type(self._stored)

    @property
    def _scalar(self) -> str:
        """What reading an element gives."""
        return "float" if self._stored == FLOAT16 else self.element

    @property
    def _raw_type(self) -> str:
        return printing.vector(self._scalar, self.width)

    def pointer(self, *coordinates: str) -> str:
        """The address of an element. To step on from it, the last axis must be contiguous."""
        if self._sums_offsets:
            return f"{self.name} + ({self.name}_offset + {self._index.at(coordinates)})"
        plus = ") + (" if self._steps_by_axis else " + "
        return f"{self.name} + {self.name}_offset + ({self._index.at(coordinates, plus)})"

    def read(self, pointer: str) -> str:
        """The whole vector at `pointer`."""
        reader = replace(self, _aligned=False) if self._checks_alignment else self
        return self._decoded(reader._read(pointer, self.width))

    def load(self, *coordinates: str, fill: str | None = None) -> str:
        """The vector at `coordinates`, with `fill` or anything in the lanes past the end."""
        pointer, width = self.pointer(*coordinates), self.width
        if width == 1 or (self._contiguous and not self._end):
            return self.read(pointer)
        if self._gap and not self._end:
            return self._decoded(self._picked(pointer))
        if self._repeats and not (fill and self._end):
            return self._decoded(f"({self._raw_type})({self._read(pointer, 1)})")
        if self._rest:
            lanes = [self._read(f"{pointer} + {start}", n) for start, n in _pieces(self._rest)]
            lanes += [f"({self._scalar})({fill or 0})"] * (width - self._rest)
            gathered = printing.joined(self._raw_type, lanes)
        else:
            gathered = self._gathered(coordinates, fill)
        if self._contiguous or self._gap:
            whole = self._picked(pointer) if self._gap else self._read(pointer, width)
            gathered = f"({self.is_whole_at(coordinates)} ? {whole} : {gathered})"
        return self._decoded(gathered)

    def store(self, value: str, *coordinates: str) -> list[str]:
        lines, width = [], self.width
        if self.dtype == BOOL:
            raw_type = printing.vector("uchar", width)
            lines, value = [f"const {raw_type} bytes = convert_{raw_type}({value} & 1);"], "bytes"
        whole = self._write(self.pointer(*coordinates), value, width)
        if width == 1 or (self._contiguous and not self._end):
            return [*lines, whole]
        if self._rest:
            pointer = self.pointer(*coordinates)
            lanes = [
                self._write(f"{pointer} + {start}", printing.lanes(value, start, n), n)
                for start, n in _pieces(self._rest)
            ]
        else:
            *outer, first = coordinates
            lanes = []
            for i in range(width):
                at = f"{first} + {i}" if i else first
                write = self._write(self.pointer(*outer, at), printing.lane(value, i, width), 1)
                lanes.append(f"if ({at} < {self._end}) {write}" if self._end and i else write)
        if self._contiguous:
            lanes = [f"if ({self.is_whole_at(coordinates)}) {{", whole, "} else {", *lanes, "}"]
        return lines + lanes

    def _gathered(self, coordinates: Sequence[str], fill: str | None) -> str:
        """A lane at a time, and without branches, across which Rusticl loses lanes of bytes."""
        *outer, first = coordinates
        later = [f"{first} + {i}" for i in range(1, self.width)]
        if self._end:
            later = [f"min({at}, {self._end} - 1)" for at in later]
        reads = [self._read(self.pointer(*outer, at), 1) for at in (first, *later)]
        lanes = printing.joined(self._raw_type, reads)
        if not (fill and self._end):
            return lanes
        numbers = ", ".join(map(str, range(self.width)))
        exists = f"((int{self.width})({numbers}) < {self._end} - ({first}))"
        choices = [lanes, f"({self._raw_type})({fill})"]
        dtype = UINT8 if self._stored == BOOL else self._stored
        return f"({printing.operation('where', [exists, *choices], dtype, self.width)})"

    def _picked(self, pointer: str) -> str:
        """Lanes that are `_gap` apart, from vectors of which the last ends with the last lane."""
        if self._picks_words and self.width == printing.BYTES_IN_A_VECTOR:
            return f"spread_bytes{self._gap}({pointer})"
        width, places = self.width, range(0, self.width * self._gap, self._gap)
        parts = []
        for _, group in itertools.groupby(places, lambda place: place // width):
            taken = list(group)
            start = min(taken[0] // width * width, places[-1] + 1 - width)
            vector = self._read(f"{pointer} + {start}", width)
            parts += [printing.lane(vector, place - start, width) for place in taken]
        return printing.joined(self._raw_type, parts)

    def is_whole_at(self, coordinates: Sequence[str]) -> str:
        return f"{coordinates[-1]} + {self.width} <= {self._whole_until}"

    def _decoded(self, raw: str) -> str:
        if self.dtype == BOOL:
            return f"(convert_{self.type}({raw}) != 0)"
        return raw if self.dtype == self._stored else f"convert_{self.type}({raw})"

    def _read(self, pointer: str, width: int) -> str:
        if (piece := min(self._piece, width)) > 1:
            aligned = replace(self, _aligned=True, _piece=1)
            parts = [aligned._read(f"{pointer} + {i}", piece) for i in range(0, width, piece)]
            return printing.joined(printing.vector(self._scalar, width), parts)
        if self._stored == FLOAT16:
            if self._is_half_vector(width):
                return f"convert_float{width}(*(global const half{width} *)({pointer}))"
            return f"vload{self._half_suffix(width)}(0, {pointer})"
        if width == 1:
            return f"*({pointer})"
        if self._aligned:  # NVIDIA's compiler splits a vload into scalar loads.
            return f"*(global const {self.element}{width} *)({pointer})"
        return f"vload{width}(0, {pointer})"

    def _write(self, pointer: str, value: str, width: int) -> str:
        if (piece := min(self._piece, width)) > 1:
            aligned = replace(self, _aligned=True, _piece=1)
            parts = (
                aligned._write(f"{pointer} + {i}", printing.lanes(f"({value})", i, piece), piece)
                for i in range(0, width, piece)
            )
            return "\n".join(["{", *parts, "}"])
        if self._stored == FLOAT16:
            if self.overflow_flag:
                value = f"checked_for_half{width}({value}, {self.overflow_flag})"
            if self._is_half_vector(width):
                return f"*(global half{width} *)({pointer}) = convert_half{width}({value});"
            return f"vstore{self._half_suffix(width)}({value}, 0, {pointer});"
        if width == 1:
            return f"*({pointer}) = {value};"
        if self._aligned:
            return f"*(global {self.element}{width} *)({pointer}) = {value};"
        return f"vstore{width}({value}, 0, {pointer});"

    def _is_half_vector(self, width: int) -> bool:
        return self._has_half_vectors and self._aligned and width > 1

    def _half_suffix(self, width: int) -> str:
        return printing.vector("a_half" if self._aligned and width > 1 else "_half", width)


def _pieces(lanes: int) -> list[tuple[int, int]]:
    """The starts and the widths of the fewest vectors that cover so many lanes."""
    return [(lanes & -2 * width, width) for width in (8, 4, 2, 1) if lanes & width]


@dataclass(frozen=True)
class _Index:
    """An index map as terms to add up, each with the axis whose coordinate it needs."""

    terms: tuple[tuple[int | None, str], ...]
    base: "_Index | None"

    @staticmethod
    def declare(name: str, index_map: IndexMap, extent: DeclareExtent) -> "_Index":
        terms: list[tuple[int | None, str]] = []
        for axis, digits in enumerate(index_map.axes):
            for i, (size, stride) in enumerate(digits):
                if surely_equal(stride, 0):
                    continue
                label = f"{axis}_{i}" if len(digits) > 1 else f"{axis}"
                digit = f"{{{axis}}}"
                if len(digits) > 1:
                    # An empty operand may still have its address worked out.
                    place = maximum(math.prod(faster.extent for faster in digits[i + 1 :]), 1)
                    is_last = surely_equal(place, 1)
                    divide = "" if is_last else f" / {extent(f'{name}_place{label}', place)}"
                    radix = size if is_static(size) else maximum(size, 1)
                    wrap = f" % {extent(f'{name}_radix{label}', radix)}" if i else ""
                    digit = f"(int)((uint){digit}{divide}{wrap})"
                is_unit = surely_equal(stride, 1)
                scale = "" if is_unit else f" * {extent(f'{name}_stride{label}', stride)}"
                terms.append((axis, digit + scale))
        if index_map.base is None:
            return _Index(tuple(terms), None)
        terms.append((None, extent(f"{name}_start", index_map.offset)))
        return _Index(tuple(terms), _Index.declare(f"{name}_base", index_map.base, extent))

    def at(self, coordinates: Sequence[str], plus: str = " + ") -> str:
        wrapped = (f"({c})" if " " in c else c for c in coordinates)
        used = [term for axis, term in self.terms if axis is None or coordinates[axis] != "0"]
        text = (" + " if self.base else plus).join(used).format(*wrapped) or "0"
        return self.base.at([text]) if self.base else text
