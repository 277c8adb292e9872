"""From a template and its operands to a launch."""

import functools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from clarinet.ir import limits
from clarinet.ir.node import Precision, current_names
from clarinet.ir.types import FLOAT16, DType, Shape, ceil_div, round_up
from clarinet.kernels.accessors import Accessor, Rows
from clarinet.kernels.cheaper import cheapened
from clarinet.kernels.epilogues import Epilogue, Output
from clarinet.kernels.operands import Operand, Result, Storage
from clarinet.kernels.overflow import Blame
from clarinet.kernels.parameters import Parameters, Pointer
from clarinet.kernels.profile import Profile
from clarinet.kernels.sources import NAME, rendered, unravel

T = TypeVar("T")

# Rows up to this length get narrow vectors, and so kernels of their own, even if they may vary.
_LONGEST_SHORT_ROW = 4
_FLOATS_IN_A_LINE = 16
_VECTORS_IN_A_RUN, _VECTORS_IN_A_SHORT_ROW = 16, 4


@dataclass(frozen=True)
class Launch:
    """A kernel that takes a buffer and an offset for each of `memory`, and then `extents`."""

    name: str
    """The template's name and a digest of the source, so that equal kernels are built once."""
    source: str
    work_items: int
    group_size: int
    memory: tuple[Pointer, ...]
    extents: tuple[int, ...]
    node_names: tuple[str, ...]
    routine: str | None = None
    """The same as a function of a work-item's number, for a relay, if it is to run in one."""

    @property
    def storages(self) -> list[Storage]:
        return [pointer.storage for pointer in self.memory]


@dataclass
class Emitter:
    """Collects the launches for a graph.

    With `variable_extents`, sizes and strides reach the kernels as arguments and not as constants.
    They are a little slower, but serve other shapes too.
    """

    profile: Profile
    variable_extents: bool = False
    precision: Precision = "fp32"
    """That of the unit which is being emitted."""
    blame: Blame = field(default_factory=Blame)
    """Which flags that unit raises when it overflows half."""
    launches: list[Launch] = field(default_factory=list)
    decisions: dict[str, str] = field(default_factory=dict)
    """For the unit that is being emitted, the candidate that a tuner has picked for a question."""
    questions: dict[str, list[str]] = field(default_factory=dict)
    """What `choose` has been asked, with the candidates, for a tuner to read and to clear."""

    def choose(self, question: str, candidates: Sequence[T]) -> T:
        """One of `candidates`, which all compute the same: the first, unless a tuner knows better.

        The most promising come first. A candidate's `str` names it in tuning files.
        """
        by_name = {str(candidate): candidate for candidate in candidates}
        self.questions[question] = list(by_name)
        return by_name.get(self.decisions.get(question, ""), candidates[0])

    def at(self, precision: Precision, blame: Blame | None = None) -> "Emitter":
        """One that adds to the same launches, for a unit of this precision."""
        is_same = precision == self.precision and blame is None
        return self if is_same else replace(self, precision=precision, blame=blame or self.blame)

    def take(self) -> list[Launch]:
        """The launches since the last call."""
        taken, self.launches = self.launches, []
        return taken

    def vector_width(self, extent: int, *, is_fixed: bool = False) -> int:
        """The width of vector in which to go along an axis, whose extent weights may fix."""
        if self.variable_extents and not is_fixed and extent > _LONGEST_SHORT_ROW:
            return self.profile.vector_width
        return min(self.profile.vector_width, 1 << max(extent - 1, 0).bit_length())

    def line_width(self, channels: int) -> int:
        """The same for channels whose pixels lie far apart, where a CPU wants whole cache lines."""
        is_whole = self.profile.runs_items_in_turn and channels % _FLOATS_IN_A_LINE == 0
        return _FLOATS_IN_A_LINE if is_whole else self.vector_width(channels, is_fixed=True)


class KernelBuilder:
    def __init__(self, emitter: Emitter, *, rows_are_fixed: bool = False) -> None:
        """Rows are fixed if they run over channels, which are the same for every input."""
        self._emitter = emitter
        self._rows = Rows.FIXED
        if emitter.variable_extents and not rows_are_fixed:
            splits = emitter.profile.splits_unaligned_vectors
            self._rows = Rows.ANY_BUT_ALIGNED_IS_FASTER if splits else Rows.ANY
        self.parameters = Parameters()
        self._extents: dict[str, int] = {}
        self._variables: dict[str, Hashable] = {}

    def extent(self, name: str, value: int) -> str:
        """Declare a variable of the kernel that may differ from one input shape to the next."""
        self._extents[name] = value
        return name

    def extents(self, prefix: str, values: Sequence[int]) -> list[str]:
        return [self.extent(f"{prefix}{axis}", value) for axis, value in enumerate(values)]

    def input(
        self,
        name: str,
        operand: Operand,
        width: int = 1,
        widened: DType | None = None,
        *,
        is_padded: bool = False,
        is_shifted: bool = False,
    ) -> Accessor:
        """Make `operand` available to the template; with `widened`, its loads give that type.

        If it `is_padded`, its rows are whole vectors for every shape. If it `is_shifted`, vectors
        are read from anywhere.
        """
        rows = Rows.FIXED if is_padded else self._rows
        if is_shifted and rows != Rows.FIXED:
            rows = Rows.ANY
        may_align = not self._emitter.profile.reads_in_place and not is_shifted
        accessor = Accessor.declare(name, operand, width, self.extent, rows, widened, may_align)
        return self._add(name, operand, "const ", accessor)

    def scratch(self, name: str, operand: Operand) -> None:
        """Memory that the kernel both writes and reads."""
        self._add(name, operand, "", Accessor.declare(name, operand, 1, self.extent))

    def epilogue(self, name: str, result: Result, width: int) -> Epilogue:
        """That of `result`, for a value that the kernel goes on with and does not store."""
        result = cheapened(result)
        operands = (self.input(f"{name}{i}", x, width) for i, x in enumerate(result.operands))
        table = self.input(f"{name}_table", result.table) if result.table else None
        epilogue = self._variables[name] = Epilogue(result.epilogue, tuple(operands), width, table)
        return epilogue

    def destination(
        self, name: str, operand: Operand, width: int, *, is_shifted: bool = False
    ) -> Accessor:
        """An output without an epilogue."""
        accessor = Accessor.declare(
            name, operand, width, self.extent, self._rows, may_align=not is_shifted
        )
        if operand.dtype == FLOAT16 and (flag := self._emitter.blame.flag_for(operand)):
            accessor = replace(accessor, overflow_flag=self.flag(f"{name}_overflow", flag))
        return self._add(name, operand, "", accessor)

    def flag(self, name: str, flag: Operand) -> str:
        """The address of `flag`, in the kernel."""
        self.parameters.add(name, "uchar", flag)
        return f"{name} + {name}_offset"

    def output(self, result: Result, width: int = 1, name: str = "out") -> Output:
        epilogue = self.epilogue(f"{name}_in", result, width)
        destination = self.destination(name, result.destination, width)
        output = self._variables[name] = Output(destination, epilogue)
        return output

    def grid(self, *axes: tuple[str, int, int]) -> int:
        """Give each work-item a point of a grid, and return their number.

        An axis is a coordinate's name, its extent and its step; the last varies fastest. The
        template declares the coordinates with ``{{ coordinates }}``.
        """
        counts = [ceil_div(extent, step) for _, extent, step in axes]
        total = math.prod(counts)
        names = [name for name, _, _ in axes]
        radices = [
            self.extent(f"{name}_steps", n) for name, n in zip(names[1:], counts[1:], strict=True)
        ]
        guard = (
            f"const int id = get_global_id(0);\nif (id >= {self.extent('items', total)}) return;"
        )
        points = unravel("id", names, radices, [step for _, _, step in axes])
        self._variables["coordinates"] = f"{guard}\n{points}"
        return total

    def cover(self, shape: Shape, width: int) -> int:
        """A grid for templates that make one vector after another, at coordinates o0, o1 and so on.

        They put ``{{ each_vector }}`` before their body. On a CPU that is a loop, so that not
        every vector has to find its coordinates by division.
        """
        steps, emitter = [*[1] * (len(shape) - 1), width], self._emitter
        runs, loops = steps.copy(), []
        if emitter.profile.runs_items_in_turn:
            longest = (
                _LONGEST_SHORT_ROW if emitter.variable_extents else _VECTORS_IN_A_SHORT_ROW * width
            )
            if len(shape) > 1 and shape[-1] <= longest:
                runs[-2:] = _VECTORS_IN_A_RUN, round_up(shape[-1], width)
            else:
                runs[-1] *= _VECTORS_IN_A_RUN
        axes = []
        for i, (extent, step, run) in enumerate(zip(shape, steps, runs, strict=True)):
            axes.append((f"first{i}" if run > step else f"o{i}", extent, run))
            if run > step:
                end = f"min(first{i} + {run}, {self.extent(f'end{i}', extent)})"
                loops.append(f"for (int o{i} = first{i}; o{i} < {end}; o{i} += {step})")
        self._variables["each_vector"] = "\n".join(["#pragma nounroll"] * bool(loops) + loops)
        return self.grid(*axes)

    def launch(
        self, template: str, work_items: int, group_size: int = 0, **variables: Hashable
    ) -> None:
        profile = self._emitter.profile
        group_size = min(group_size or self._free_group_size(template), profile.max_group_size)
        arguments = self._extents if self._emitter.variable_extents else {}
        constants = {} if self._emitter.variable_extents else self._extents
        # The places in a bundle are part of the source, and would differ from shape to shape.
        cheap_buffers = math.inf if self._emitter.variable_extents else profile.cheap_buffers
        pointers, memory, aliases = self.parameters.declare(cheap_buffers)
        # Padded copies and partial sums are larger than any of the model's own tensors.
        sizes = [work_items, *(x.storage.size for x in memory), *map(abs, self._extents.values())]
        limits.check(max(sizes), limits.MOST_ELEMENTS, f"elements for a {template} kernel")
        declarations = [f"const int {name} = {n};" for name, n in constants.items()]
        parameters = ",\n".join(pointers + [f"const int {name}" for name in arguments])
        attribute = f"__attribute__((reqd_work_group_size({group_size}, 1, 1)))\n"
        start = (attribute if profile.declare_group_size else "") + f"kernel void {NAME}("
        named = {
            "signature": f"{start}\n{parameters})",
            "constants": "\n".join(declarations + aliases),
            "group_size": group_size,
        }
        name, source = rendered(template, profile, **named, **self._variables, **variables)
        launch = Launch(
            name,
            source,
            round_up(work_items, group_size),
            group_size,
            tuple(memory),
            tuple(arguments.values()),
            current_names(),
            _as_routine(name, source, start) if profile.has_relay else None,
        )
        self._emitter.launches.append(launch)

    def _free_group_size(self, template: str) -> int:
        usual = self._emitter.profile.group_size
        if "coordinates" not in self._variables:  # Only a plain grid runs in groups of any size.
            return usual
        return self._emitter.choose(f"{template} group size", [usual, usual // 2, usual // 4])

    def _add(self, name: str, operand: Operand, qualifier: str, accessor: Accessor) -> Accessor:
        self._variables[name] = accessor
        self.parameters.add(name, qualifier + accessor.element, operand)
        return accessor


@functools.lru_cache(maxsize=2048)
def _as_routine(name: str, source: str, start: str) -> str | None:
    """Work-items that work together have none."""
    if "get_local_id" in source:
        return None
    function = (
        f"static inline __attribute__((always_inline)) void routine_{name}(const int work_item,"
    )
    return source.replace(start.replace(NAME, name), function).replace(
        "get_global_id(0)", "work_item"
    )
