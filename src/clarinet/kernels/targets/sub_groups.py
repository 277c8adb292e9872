"""Sub-groups, whose work-items exchange values without local memory, as drivers offer them.

Kernels keep to what every form has: the queries, and `sub_group_broadcast`, `sub_group_any`, the
reductions and the scans of a scalar `int`, `uint` or `float`. The compiler picks a sub-group's size
for each kernel, so they have to be right for any.
"""

from dataclasses import dataclass

from clarinet.kernels.targets.languages import NEEDS_OPENCL_C_2, NEEDS_OPENCL_C_3, enabling

_COMMON = """\
// A work-item's number in its group, by sub-groups. Nothing promises that `get_local_id` counts so.
#define item_by_sub_groups() ((int)(get_sub_group_id() * get_max_sub_group_size() + get_sub_group_local_id()))
"""  # noqa: E501


@dataclass(frozen=True)
class SubGroups:
    name: str
    condition: str
    """A preprocessor test that holds where the compiler may have them in this form."""
    language: str = ""
    """The line that asks for a later version of the language, if only that has them."""

    def source(self) -> str:
        return self.language + enabling("cl_khr_subgroups") + _COMMON


INTEL = SubGroups("intel", "defined(cl_intel_subgroups)")
KHRONOS = SubGroups(
    "khronos", "defined(__opencl_c_subgroups) || defined(cl_khr_subgroups)", NEEDS_OPENCL_C_3
)

CANDIDATES = (
    INTEL,
    KHRONOS,
    SubGroups("khronos_cl2", "defined(cl_khr_subgroups)", NEEDS_OPENCL_C_2),
)
"""In order of preference. A device uses the first that passes a probe, or else none."""
