"""How a template's body is entered: as a kernel, or as a routine of the persistent kernel."""

import re
from typing import NamedTuple


class Parameter(NamedTuple):
    type: str
    name: str


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]
    group_size: int | None
    """What to tell the compiler, if anything."""
    is_routine: bool

    @property
    def work_item(self) -> str:
        """The expression for the work-item's number."""
        return "work_item" if self.is_routine else "get_global_id(0)"

    def of_body(self, name: str) -> str:
        if not self.is_routine:
            return self._of_kernel(name)
        items = "int work_item, const int end_item"
        qualifiers = "static __attribute__((noinline))"
        return f"{qualifiers} void routine_{name}({items},\n{self._declarations})"

    def calling_kernel(self, name: str) -> str:
        """For launching a routine by itself."""
        items = "get_global_id(0), get_global_id(0) + 1"
        arguments = ", ".join([items, *(x.name for x in self.parameters)])
        return f"{self._of_kernel(name)}\n{{\nroutine_{name}({arguments});\n}}"

    def _of_kernel(self, name: str) -> str:
        attribute = f"__attribute__((reqd_work_group_size({self.group_size}, 1, 1)))\n"
        return f"{attribute if self.group_size else ''}kernel void {name}(\n{self._declarations})"

    @property
    def _declarations(self) -> str:
        return ",\n".join(f"{type} {name}" for type, name in self.parameters)


def looped(routine: str) -> str:
    """With its body, which ends the source, in a loop over its work-items.

    The compiler would optimize a body that the loop called once by itself, and again when inlined.
    """
    opening = routine.index("{", routine.index("void routine_")) + 1
    body, _, rest = routine[opening:].rpartition("}")
    body = re.sub(r"\breturn\b", "goto next_item", body)
    loop = "#pragma nounroll\nfor (; work_item < end_item; work_item++) {"
    return f"{routine[:opening]}\n{loop}\n{{{body}}}\nnext_item:;\n}}\n}}{rest}"


def as_function(source: str, name: str, parameter: str) -> str:
    """The kernel `name` as a function to inline, which takes `parameter` before its own."""
    heading = rf"(__attribute__\(\(reqd_work_group_size.*\s+)?kernel void {name}\("
    function = f"static inline __attribute__((always_inline)) void {name}({parameter},"
    return re.sub(heading, function, source)


def kernels_in(source: str) -> int:
    """A library counts as its routines, and the persistent kernel that calls them as none."""
    return source.count("void routine_") or int("kernel void persistent_" not in source)
