"""The megakernel: a GPU's persistent kernel, in which a barrier takes the place of each launch.

Any small kernel can be one of its routines. Some of a work-group's warps then stand in for one of
that kernel's work-groups, with a barrier and a part of the local memory of their own.
"""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from clarinet.ir.types import round_up
from clarinet.kernels.codegen.emitter import Launch
from clarinet.kernels.codegen.rendering import rendered
from clarinet.kernels.codegen.signature import as_function
from clarinet.kernels.targets.profile import Profile

NARROW, WIDE = 256, 512
"""The sizes that its work-groups may have."""
MOST_ITEMS, MOST_BYTES, MOST_OPERATIONS = 2048, 256 << 10, 8 << 20
"""Of a step, for each compute unit. A larger one hides its launch, and needs more occupancy."""
_LOCAL_BYTES = 96 << 10
_WARP = 32
# The hardware has 16 named barriers, and the whole work-group needs one.
_MOST_VIRTUAL_GROUPS = 15
# Inlined routines run some 5% faster, but the time to build grows faster than their number.
_MOST_INLINED = 64
_LOCAL_ALIGNMENT = 128
_LOCAL_ARRAY = re.compile(r"local ([a-z]+)(\d*) (\w+)((?:\[\d+\])+)(?: __attribute__\S+)?;")
# With its space, since Hopper's instructions are marked by slashes without one.
_COMMENT = re.compile(r"// .*")
_NEEDS_A_REAL_GROUP = re.compile(
    r"\blocal (?!const)\w+ \w|get_(num_groups|\w+_size)|sub_group|wgmma"
)
_BYTES = {"char": 1, "short": 2, "half": 2, "int": 4, "float": 4, "long": 8, "double": 8}


class Routine(NamedTuple):
    name: str
    source: str
    group_size: int
    local_bytes: int
    """Of one virtual work-group."""
    operands: tuple[tuple[int, bool], ...]
    """The size of each one's elements, and whether only its offset is passed."""
    extents: int
    waits_itself: bool
    """Whether it starts on its constants before the earlier steps have ended."""

    def side_by_side(self, group_size: int) -> int:
        return side_by_side(self.group_size, self.local_bytes, group_size)


def side_by_side(virtual_size: int, local_bytes: int, group_size: int) -> int:
    """How many virtual work-groups one of the megakernel's runs at once."""
    with_memory = _LOCAL_BYTES // max(local_bytes, 1)
    return min(group_size // virtual_size, with_memory, _MOST_VIRTUAL_GROUPS)


def routine_of(launch: Launch) -> Routine | None:
    """Unless it needs more than a virtual work-group can have."""
    size, name = launch.group_size, f"{launch.name}_step"
    if size % _WARP or size > NARROW or any(x.is_image for x in launch.storages):
        return None
    source, local_bytes = _with_shared_local_memory(launch.source.replace(launch.name, name))
    if local_bytes > _LOCAL_BYTES or _NEEDS_A_REAL_GROUP.search(_COMMENT.sub("", source)):
        return None
    if waits_itself := "wait_for_inputs()" in source:
        # With it, a compiler would be free to load the inputs before the wait.
        source = source.replace("*restrict", "*")
    return Routine(
        name,
        as_function(source, name, "const VirtualGroup virtual_group"),
        size,
        local_bytes,
        tuple((x.itemsize, x.is_offset_only) for x in launch.memory),
        len(launch.extents),
        waits_itself,
    )


def megakernel(
    routines: Sequence[Routine], slots: int, group_size: int, profile: Profile
) -> tuple[str, str]:
    """Its name and its source. It takes `slots` buffers."""
    return rendered(
        "codegen/megakernel.cl",
        profile,
        routines=tuple(routines),
        inlines=len(routines) <= _MOST_INLINED,
        slots=slots,
        group_size=group_size,
        local_bytes=max(x.local_bytes * x.side_by_side(group_size) for x in routines),
    )


def _with_shared_local_memory(source: str) -> tuple[str, int]:
    """Only a kernel may declare local arrays, so each becomes a pointer into the caller's."""
    end = 0

    def pointer(match: re.Match[str]) -> str:
        nonlocal end
        element, width, name, axes = match.groups()
        lengths, start = [int(n) for n in re.findall(r"\d+", axes)], end
        nbytes = _BYTES[element.removeprefix("u")] * int(width or 1) * math.prod(lengths)
        end = round_up(start + nbytes, _LOCAL_ALIGNMENT)
        row = "".join(f"[{n}]" for n in lengths[1:])
        address = f"(local void *)(virtual_group.memory + {start})"
        return f"local {element}{width} (*{name}){row} = {address};"

    return _LOCAL_ARRAY.sub(pointer, source), end
