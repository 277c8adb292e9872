"""From a template and its operands to a launch."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from clarinet.ir import limits
from clarinet.ir.node import current_names
from clarinet.ir.types import FLOAT16, DType, Shape, ceil_div, round_up
from clarinet.kernels.codegen.accessors import Accessor
from clarinet.kernels.codegen.emitter import Emitter, Launch
from clarinet.kernels.codegen.epilogues import Epilogue, Output
from clarinet.kernels.codegen.extents import declare_extents
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.codegen.parameters import Parameters
from clarinet.kernels.codegen.peephole import with_peepholes
from clarinet.kernels.codegen.rendering import kernel_kind, rendered_kernel, unravel
from clarinet.kernels.codegen.requantizing import with_one_rounding
from clarinet.kernels.codegen.signature import Parameter, Signature
from clarinet.symbolic import (
    Extent,
    is_multiple,
    is_static,
    mapped_extents,
    simplified,
    surely_equal,
)

_VECTORS_IN_A_RUN, _VECTORS_IN_A_SHORT_ROW = 16, 4


class KernelBuilder:
    def __init__(self, emitter: Emitter, *, is_generic: bool = False) -> None:
        """A generic kernel takes even static extents as arguments, to serve several launches."""
        self._emitter, self._is_generic = emitter, is_generic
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
        if profile.has_wide_multiply or (profile.inline_builtins and not profile.has_avx512):
            expression = with_one_rounding(expression, result)
        epilogue = self._variables[name] = Epilogue(expression, tuple(operands), width, table)
        return epilogue

    def destination(
        self, name: str, operand: Operand, width: int, *, is_shifted: bool = False
    ) -> Accessor:
        """An output without an epilogue."""
        accessor = self._accessor(name, operand, width, may_align=not is_shifted)
        flags = self._emitter.overflow_flags
        if operand.dtype == FLOAT16 and (flag := flags.flag_for(operand)):
            is_near = flags.share_the_arena and not self.parameters.is_local(operand.storage)
            address = self.flag(f"{name}_overflow", flag, through=name if is_near else None)
            accessor = replace(accessor, overflow_flag=address)
        return self._add(name, operand, "", accessor)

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

    def grid(self, *axes: tuple[str, Extent, int], of_groups: bool = False) -> Extent:
        """Give each work-item, or each work-group, a point of a grid, and return their number.

        An axis is a coordinate's name, its extent and its step; the last varies fastest. The
        template declares the coordinates with ``{{ coordinates }}``.
        """
        counts = [ceil_div(extent, step) for _, extent, step in axes]
        total = math.prod(counts)
        names, steps = [name for name, _, _ in axes], [step for _, _, step in axes]
        origin = []
        # Leading axes with one point would cost a division by an argument.
        while len(names) > 1 and surely_equal(counts[0], 1) and not is_static(*counts):
            origin.append(f"const int {names[0]} = 0;")
            names, steps, counts = names[1:], steps[1:], counts[1:]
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
        arguments, declarations = (
            (self._extents, []) if self._is_generic else declare_extents(self._extents)
        )
        # The places in a bundle are part of the source, and would differ from launch to launch.
        cheap_buffers = math.inf if self._is_generic else profile.cheap_buffers
        pointers, memory, aliases = self.parameters.declare(cheap_buffers)
        # Padded copies and partial sums are larger than any of the model's own tensors.
        numbers = (abs(n) for n in self._extents.values() if is_static(n))
        for n in (work_items, *(x.storage.size for x in memory), *numbers):
            limits.check(n, limits.MOST_ELEMENTS, f"elements for a {kind} kernel")
        if arguments:  # An extent that is pinned is still a formula, which no cache may keep.
            variables = {name: mapped_extents(x, int) for name, x in variables.items()}
        is_routine = profile.has_persistent_kernel and (has_independent_items or bool(self._grid))
        arguments = arguments | self._hidden
        signature = Signature(
            (*pointers, *(Parameter("const int", name) for name in arguments)),
            group_size if profile.declare_group_size else None,
            is_routine,
        )
        named = {
            "constants": "\n".join(declarations + aliases),
            "work_item": signature.work_item,
            "coordinates": (
                f"const int id = {signature.work_item};\n{self._grid}"
                if self._grid
                else self._group_grid
            ),
            "group_size": group_size,
            "spills_arrays": profile.spills_arrays,
            "wave_size": profile.wave_size,
            "has_sub_groups": profile.sub_groups is not None,
            "has_warp_shuffles": profile.has_tensor_cores,
        }
        name, source, routine = rendered_kernel(
            template, profile, signature, **named, **self._variables, **variables
        )
        launch = Launch(
            name,
            source,
            round_up(work_items, group_size),
            group_size,
            tuple(memory),
            tuple(arguments.values()),
            current_names(),
            routine,
            registers,
            self.uses_tensor_cores,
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
