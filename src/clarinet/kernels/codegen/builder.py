"""From a template and its operands to a launch."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from clarinet.ir import limits
from clarinet.ir.expression import Literal
from clarinet.ir.node import current_names
from clarinet.ir.types import FLOAT16, DType, Shape, ceil_div, round_up
from clarinet.kernels.codegen.accessors import Accessor
from clarinet.kernels.codegen.emitter import Emitter, Launch
from clarinet.kernels.codegen.epilogues import Epilogue, Output
from clarinet.kernels.codegen.merging import (
    CONSTANTS,
    Outline,
    Variant,
    merged,
    names_in,
    with_own_literals,
)
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.codegen.parameters import Parameters
from clarinet.kernels.codegen.peephole import with_peepholes
from clarinet.kernels.codegen.rendering import kernel_kind, rendered_kernel, unravel
from clarinet.kernels.codegen.requantizing import with_one_rounding
from clarinet.kernels.codegen.signature import Signature
from clarinet.symbolic import (
    Extent,
    is_multiple,
    is_static,
    mapped_extents,
    simplified,
    surely_equal,
)

_VECTORS_IN_A_RUN, _VECTORS_IN_A_SHORT_ROW = 16, 4
# A longer epilogue would take seconds to build for each vector of a tile. A CPU's limit takes in
# requantizing and a hard swish, which are a tenth faster for it.
_MOST_REPEATED_TERMS, _MOST_REPEATED_TERMS_ON_A_CPU = 10, 20


class KernelBuilder:
    def __init__(
        self, emitter: Emitter, *, is_generic: bool = False, may_merge: bool = False
    ) -> None:
        """A generic kernel takes even static extents as arguments, to serve several launches.

        A routine that `may_merge` with similar ones takes those in which they differ.
        """
        self._emitter, self._is_generic = emitter, is_generic
        self._may_merge = may_merge and emitter.profile.has_persistent_kernel
        self._literals: dict[str, Literal] = {}
        self.parameters = Parameters()
        self.uses_tensor_cores = False
        self._extents: dict[str, Extent] = {}
        self._hidden: dict[str, Extent] = {}
        self._variables: dict[str, Hashable] = {}
        self._grid: str | None = None
        self._group_grid: str | None = None

    def extent(self, name: str, value: Extent) -> str:
        """Declare a variable of the kernel: a constant, or an argument if `value` is symbolic."""
        self._extents[name] = value
        return name

    def number(self, name: str, value: Extent) -> int | str:
        """What a template prints for `value`: the number itself, or else a variable."""
        return simplified(value) if is_static(value) else self.extent(name, value)

    def argument(self, name: str, value: Extent) -> str:
        """Declare a variable whose value is hidden from the compiler, even if it is static."""
        self._extents.pop(name, None)
        self._hidden[name] = value
        return name

    def loop_end(self, name: str, value: Extent) -> str:
        """An extent, which is hidden from a compiler that would unroll the loop up to it."""
        declare = self.argument if self._emitter.profile.unrolls_eagerly else self.extent
        return declare(name, value)

    def extents(self, prefix: str, values: Sequence[Extent]) -> list[str]:
        return [self.extent(f"{prefix}{axis}", value) for axis, value in enumerate(values)]

    def input(
        self,
        name: str,
        operand: Operand,
        width: int = 1,
        widened: DType | None = None,
        *,
        is_shifted: bool = False,
    ) -> Accessor:
        """Make `operand` available to the template; with `widened`, its loads give that type.

        If it `is_shifted`, vectors are read from anywhere.
        """
        may_align = not self._emitter.profile.reads_in_place and not is_shifted
        accessor = self._accessor(name, operand, width, widened, may_align)
        return self._add(name, operand, "const ", accessor)

    def scratch(self, name: str, operand: Operand) -> None:
        """Memory that the kernel both writes and reads."""
        self._add(name, operand, "", self._accessor(name, operand, 1))

    def epilogue(self, name: str, result: Result, width: int) -> Epilogue:
        """That of `result`, for a value that the kernel goes on with and does not store."""
        operands = (self.input(f"{name}{i}", x, width) for i, x in enumerate(result.operands))
        table = self.input(f"{name}_table", result.table) if result.table else None
        profile = self._emitter.profile
        expression = with_peepholes(result.epilogue, joins_gates=profile.inline_builtins)
        if profile.has_wide_multiply or profile.inline_builtins:
            expression = with_one_rounding(expression, result)
        most = _MOST_REPEATED_TERMS_ON_A_CPU if profile.runs_items_in_turn else _MOST_REPEATED_TERMS
        is_short, names = len(expression.terms) <= most, {}
        if self._may_merge:
            expression, literals = with_own_literals(expression)
            names = {i: f"{name}_number{i}" for i in literals}
            self._literals |= zip(names.values(), literals.values(), strict=True)
        epilogue = self._variables[name] = Epilogue(
            expression, tuple(operands), width, table, is_short=is_short, literals=(*names.items(),)
        )
        return epilogue

    def destination(
        self, name: str, operand: Operand, width: int, *, is_shifted: bool = False
    ) -> Accessor:
        """An output without an epilogue."""
        accessor = self._accessor(name, operand, width, may_align=not is_shifted)
        beside = None if self.parameters.is_local(operand.storage) else name
        if address := self.overflow_flag(name, operand, beside):
            accessor = replace(accessor, overflow_flag=address)
        return self._add(name, operand, "", accessor)

    def overflow_flag(self, name: str, rounded: Operand, beside: str | None = "out") -> str | None:
        """The address of what to raise if `rounded` overflows half, unless nothing watches that.

        It is reached through the destination `beside`, if they share a buffer.
        """
        flags = self._emitter.overflow_flags
        if rounded.dtype != FLOAT16 or not (flag := flags.flag_for(rounded)):
            return None
        return self.flag(f"{name}_overflow", flag, beside if flags.share_the_arena else None)

    def flag(self, name: str, flag: Operand, through: str | None = None) -> str:
        """The address of `flag`, in the kernel."""
        self.parameters.add(name, "uchar", flag, through)
        return f"{name} + {name}_offset"

    def output(self, result: Result, width: int = 1, name: str = "out") -> Output:
        epilogue = self.epilogue(f"{name}_in", result, width)
        destination = self.destination(name, result.destination, width)
        tests_once = self.may_be_ragged(result.shape[-1], width)
        output = self._variables[name] = Output(destination, epilogue, tests_once)
        return output

    def may_be_ragged(self, length: Extent, width: int) -> bool:
        """Whether, on a CPU, it depends on the shape if a row is whole vectors."""
        is_unknown = not is_static(length) and not is_multiple(length, width)
        return is_unknown and self._emitter.profile.runs_items_in_turn

    def grid(
        self, *axes: tuple[str, Extent, int], of_groups: bool = False, keeps_axes: bool = False
    ) -> Extent:
        """Give each work-item, or each work-group, a point of a grid, and return their number.

        An axis is a coordinate's name, its extent and its step; the last varies fastest. The
        template declares the coordinates with ``{{ coordinates }}``. If it `keeps_axes` of one
        point, it is alike for more launches.
        """
        counts = [ceil_div(extent, step) for _, extent, step in axes]
        total = math.prod(counts)
        names, steps = [name for name, _, _ in axes], [step for _, _, step in axes]
        origin = []
        # Leading axes with one point would cost a division by an argument.
        has_arguments = (self._may_merge and not keeps_axes) or not is_static(*counts)
        while len(names) > 1 and surely_equal(counts[0], 1) and has_arguments:
            origin.append(f"const int {names[0]} = 0;")
            names, steps, counts = names[1:], steps[1:], counts[1:]
            has_arguments = not is_static(*counts)
        radices = [
            self.extent(f"{name}_steps", n) for name, n in zip(names[1:], counts[1:], strict=True)
        ]
        if of_groups:
            digits = unravel("get_group_id(0)", names, radices, steps)
            self._group_grid = "\n".join([*origin, digits])
            return total
        test = f"if (id >= {self.extent('items', total)}) return;"
        self._grid = "\n".join([test, *origin, unravel("id", names, radices, steps)])
        return total

    def cover(self, shape: Shape, width: int) -> Extent:
        """A grid for templates that make one vector after another, at coordinates o0, o1 and so on.

        They put ``{{ each_vector }}`` before their body. On a CPU that is a loop, so that not
        every vector has to find its coordinates by division.
        """
        steps, emitter = [*[1] * (len(shape) - 1), width], self._emitter
        runs, loops = steps.copy(), []
        if emitter.profile.runs_items_in_turn:
            is_short = is_static(shape[-1]) and shape[-1] <= _VECTORS_IN_A_SHORT_ROW * width
            if len(shape) > 1 and is_short:
                runs[-2:] = _VECTORS_IN_A_RUN, round_up(simplified(shape[-1]), width)
            else:
                runs[-1] *= _VECTORS_IN_A_RUN
        axes = []
        for i, (extent, step, run) in enumerate(zip(shape, steps, runs, strict=True)):
            axes.append((f"first{i}" if run > step else f"o{i}", extent, run))
            if run > step:
                end = f"min(first{i} + {run}, {self.extent(f'end{i}', extent)})"
                loops.append(f"for (int o{i} = first{i}; o{i} < {end}; o{i} += {step})")
        self.each_vector(*["#pragma nounroll"] * bool(loops), *loops)
        return self.grid(*axes)

    def each_vector(self, *lines: str) -> None:
        """What leads from the grid's coordinates to those of the vectors, as `cover` describes."""
        self._variables["each_vector"] = "\n".join(lines)

    def cover_output(self, result: Result, width: int) -> Extent:
        self.output(result, width)
        return self.cover(result.shape, width)

    def launch(
        self,
        template: str,
        work_items: Extent,
        group_size: int = 0,
        *,
        has_independent_items: bool = False,
        registers: int = 0,
        **variables: Hashable,
    ) -> None:
        """Work-items are independent if they know only ``{{ work_item }}``, as those of a grid do.

        Such a kernel is written as a routine on a device that has a persistent kernel.
        """
        profile, kind = self._emitter.profile, kernel_kind(template)
        group_size = min(group_size or self._free_group_size(kind), profile.max_group_size)
        # The places in a bundle are part of the source, and would differ from launch to launch.
        cheap_buffers = math.inf if self._is_generic else profile.cheap_buffers
        pointers, memory, aliases = self.parameters.declare(cheap_buffers)
        # Padded copies and partial sums are larger than any of the model's own tensors.
        numbers = (abs(n) for n in self._extents.values() if is_static(n))
        for n in (work_items, *(x.storage.size for x in memory), *numbers):
            limits.check(n, limits.MOST_ELEMENTS, f"elements for a {kind} kernel")
        # An extent that is pinned is still a formula, which no cache may keep.
        if not is_static(*self._extents.values()):
            variables = {name: mapped_extents(x, int) for name, x in variables.items()}
        is_routine = profile.has_persistent_kernel and (has_independent_items or bool(self._grid))
        signature = Signature(
            tuple(pointers), group_size if profile.declare_group_size else None, is_routine
        )
        named = {
            "constants": "\n".join([CONSTANTS, *aliases]),
            "work_item": signature.work_item,
            "coordinates": (
                f"const int id = {signature.work_item};\n{self._grid}"
                if self._grid
                else self._group_grid
            ),
            "group_size": group_size,
            # LLVM would take the first load out of a loop over it, and so lose the loop's pragma.
            "rolled_array": "const volatile" if profile.inline_builtins else "const",
            "spills_arrays": profile.spills_arrays,
            "has_avx512": profile.has_avx512 and profile.inline_builtins,
            "wave_size": profile.wave_size,
            "has_sub_groups": profile.sub_groups is not None,
            "has_warp_shuffles": profile.has_tensor_cores,
        }
        text = rendered_kernel(template, **named, **self._variables, **variables)
        extents, hidden = self._extents, self._hidden
        if self._is_generic:
            extents, hidden = {}, extents | hidden
        elif self._may_merge:
            extents = {name: n for name, n in extents.items() if name in names_in(text)}
        outline = Outline(template, text, signature, (*extents, *hidden, *self._literals))
        variant = Variant(outline, extents, hidden, self._literals)
        (name, source, routine), (arguments,) = merged([variant], profile)
        launch = Launch(
            name,
            source,
            round_up(work_items, group_size),
            group_size,
            tuple(memory),
            arguments,
            current_names(),
            routine,
            registers,
            self.uses_tensor_cores,
            variant if self._may_merge and is_routine else None,
            self._emitter.layer,
        )
        self._emitter.launches.append(launch)

    def _free_group_size(self, kind: str) -> int:
        usual = self._emitter.profile.group_size
        if self._grid is None:  # Only a plain grid runs in groups of any size.
            return usual
        return self._emitter.choose(f"{kind} group size", [usual, usual // 2, usual // 4])

    def _accessor(
        self,
        name: str,
        x: Operand,
        width: int,
        widened: DType | None = None,
        may_align: bool = True,
    ) -> Accessor:
        profile = self._emitter.profile
        return Accessor.declare(name, x, width, self.extent, profile, widened, may_align)

    def _add(self, name: str, operand: Operand, qualifier: str, accessor: Accessor) -> Accessor:
        self._variables[name] = accessor
        self.parameters.add(name, qualifier + accessor.element, operand)
        return accessor
