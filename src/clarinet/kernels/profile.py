"""Device profiles: everything that makes kernels differ from one device to another."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from clarinet.ir.types import DType
from clarinet.kernels.dot_products import PORTABLE, DotProduct


@dataclass(frozen=True)
class Profile:
    """The first fields suit a family of devices; the driver reports the rest."""

    schedule: Literal["registers", "local"]
    """Where matrix products keep their tiles."""
    vector_width: int
    """Floats in the widest vector that is worth using."""
    accumulators: int
    """Vectors of sums that a work-item can hold in registers, with room left for operands."""
    depth_step: int
    """Channels that the registers schedule reads at once. A CPU broadcasts one from memory."""
    group_size: int
    """Work-items in a group, where the algorithm does not care."""
    tile_group_size: int
    """The same, for kernels in which each work-item does a whole register tile."""
    team_size: int
    """The most work-items that may share one reduction through local memory."""
    flush_interval: int = 0
    """Launches between flushes, for drivers that otherwise start late; 0 for none."""
    declare_group_size: bool = True
    """Whether `reqd_work_group_size` helps the compiler."""
    half_is_faster: bool = False
    """Whether a product may take less time on operands that are stored in half."""
    sums_in_half: bool = False
    """Whether, if the device has half arithmetic, that multiplies faster than float does."""
    cheap_buffers: int = 64
    """How many buffers a kernel can take before each further one makes its launch slower."""
    splits_unaligned_vectors: bool = False
    """Whether the compiler turns a vector that may be unaligned into scalar loads."""
    inline_builtins: bool = False
    """Whether to replace small built-in functions that the driver would call out of line."""
    needs_aligned_halves: bool = False
    """Whether the driver's `vload_half` and `vstore_half` may crash on an unaligned vector."""
    has_avx512: bool = False
    """Whether the CPU has it. PoCL's library then uses it, though its compiler may not know to."""
    reads_in_place: bool = False
    """Whether kernels can read the host's own arrays, as fast wherever a vector starts."""
    has_relay: bool = False
    """Whether work-groups are threads that can share memory through Clang's atomics."""

    compute_units: int = 1
    max_group_size: int = 256
    local_memory: int = 32 << 10
    max_allocation: int = 128 << 20
    has_float64: bool = False
    has_int64: bool = True
    dot_product: DotProduct | None = None
    """Found by a probe, once a model needs it."""
    has_tensor_cores: bool = False
    """Whether a probe has run NVIDIA's `mma`, `ldmatrix` and `cp.async` in 96 KB of memory."""
    has_half_arithmetic: bool = False

    @property
    def runs_items_in_turn(self) -> bool:
        """Whether work-items are rounds of a loop, as on a CPU, so that few and long are best."""
        return self.team_size == 1

    @property
    def has_room_for_teams(self) -> bool:
        """In local memory, for a vector of the widest type from each work-item of a group."""
        return self.local_memory >= 8 * self.vector_width * self.group_size

    def supports(self, dtype: DType) -> bool:
        return dtype.itemsize < 8 or (self.has_float64 if dtype.kind == "f" else self.has_int64)


CPU = Profile(
    schedule="registers",
    vector_width=8,
    accumulators=12,
    depth_step=1,
    group_size=256,
    tile_group_size=8,
    team_size=1,
)
DESKTOP_GPU = Profile(
    schedule="local",
    vector_width=4,
    accumulators=8,
    depth_step=4,
    group_size=256,
    tile_group_size=64,
    team_size=256,
    half_is_faster=True,
    cheap_buffers=4,
    splits_unaligned_vectors=True,
)
# Mali's local memory is ordinary memory, and a declared group size slows Adreno down.
MOBILE_GPU = Profile(
    schedule="registers",
    vector_width=4,
    accumulators=8,
    depth_step=4,
    group_size=64,
    tile_group_size=64,
    team_size=32,
    flush_interval=24,
    half_is_faster=True,
    sums_in_half=True,
    declare_group_size=False,
)
# Mesa's llvmpipe runs work-items side by side in a CPU's vector lanes, in groups of up to 32.
SOFTWARE_GPU = replace(MOBILE_GPU, group_size=32, tile_group_size=32, flush_interval=0)


def cpu_family(vector_width: int, machine: str) -> Profile:
    """For a CPU whose driver reports this width, and whose architecture has this name."""
    if machine.lower() in ("aarch64", "arm64"):  # NEON has 32 registers, and multiplies by a lane.
        return replace(CPU, vector_width=4, accumulators=20, depth_step=4)
    if vector_width == 16:  # AVX-512 has 32 too.
        return replace(CPU, vector_width=16, accumulators=24)
    return CPU if vector_width == 8 else replace(CPU, vector_width=4)


def _in_plain_opencl(profile: Profile) -> Profile:
    return replace(
        profile,
        dot_product=PORTABLE,
        has_tensor_cores=False,
        has_half_arithmetic=False,
        has_relay=False,
    )


def _in_few_registers(profile: Profile) -> Profile:
    return replace(
        _in_plain_opencl(profile),
        schedule="registers",
        vector_width=4,
        accumulators=8,
        local_memory=0,
        max_group_size=min(profile.max_group_size, 64),
        declare_group_size=False,
    )


def _in_tiny_groups(profile: Profile) -> Profile:
    return replace(_in_few_registers(profile), accumulators=4, max_group_size=1)


SIMPLIFICATIONS: dict[str, Callable[[Profile], Profile]] = {
    "in plain OpenCL": _in_plain_opencl,
    "with small tiles and no local memory": _in_few_registers,
    "in groups of one work-item": _in_tiny_groups,
}
"""What to try, one after another, when a driver refuses to build or to launch kernels."""
