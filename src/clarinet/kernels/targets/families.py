"""The profile of each family of devices."""

import re
from dataclasses import replace

from clarinet.kernels.targets.profile import Profile

CPU = Profile(
    schedule="registers",
    vector_width=8,
    accumulators=12,
    depth_step=1,
    group_size=256,
    tile_group_size=8,
    max_items_per_task=1,
)
DESKTOP_GPU = Profile(
    schedule="local",
    vector_width=4,
    accumulators=8,
    depth_step=4,
    group_size=256,
    tile_group_size=64,
    max_items_per_task=256,
    half_is_faster=True,
    cheap_buffers=4,
    launch_cost=600_000,
    recurrent_weight_bytes=1 << 20,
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
    max_items_per_task=32,
    flush_interval=24,
    launch_cost=2_400_000,
    half_is_faster=True,
    sums_in_half=True,
    emulates_int64=True,
    declare_group_size=False,
    splits_half_vectors=True,
    spills_arrays=True,
    unrolls_eagerly=True,
    widens_each_offset=True,
    replaces_transcendentals=True,
    items_to_fill_a_unit=1024,
)
# Mesa's llvmpipe runs work-items side by side in a CPU's vector lanes, in groups of up to 32.
SOFTWARE_GPU = replace(MOBILE_GPU, group_size=32, tile_group_size=32, flush_interval=0)

MALI_VALHALL = replace(
    MOBILE_GPU, registers=64, wave_size=16, accumulators=4, has_immediate_offsets=False
)
MALI_BIFROST = replace(MALI_VALHALL, wave_size=8)
ADRENO = replace(MOBILE_GPU, registers=128, wave_size=64, gains_from_sub_groups=True)
# Up to the 740.
EARLY_ADRENO = replace(ADRENO, emulates_signed_dot=True)
V3D = replace(MOBILE_GPU, registers=32, wave_size=16, accumulators=4)
AMD = replace(
    DESKTOP_GPU,
    registers=128,
    wave_size=32,
    gains_from_sub_groups=True,
    sums_in_half=True,
    widens_each_offset=True,
    replaces_transcendentals=True,
    splits_half_vectors=True,
    spills_arrays=True,
    unrolls_eagerly=True,
)
# A thread has 128 registers of eight words, and keeps some for itself. For a large tile it runs 8
# work-items, and not 16.
INTEL = replace(
    AMD, registers=112, wave_size=16, has_buffer_handles=True, packs_halves_of_two_items=True
)
APPLE = replace(DESKTOP_GPU, registers=128, wave_size=32, reserves_quad=True)


# The first pattern that is found in a GPU's description decides.
_GPU_FAMILIES = {
    r"nvidia": DESKTOP_GPU,
    r"mali-(t\d+|g(31|51|52|71|72|76)\b)": MALI_BIFROST,
    r"mali|immortalis": MALI_VALHALL,
    r"(adreno\D*|\bfd)(750|8\d\d)\b|adreno\S* x2": ADRENO,
    r"adreno|qualcomm": EARLY_ADRENO,
    r"v3d": V3D,
    r"powervr|vivante": MOBILE_GPU,
    r"intel": INTEL,
    r"\bamd\b|advanced micro devices|radeon": AMD,
    r"apple": APPLE,
}


def gpu_family(description: str, *, has_local_memory: bool) -> Profile:
    """For a GPU with this vendor, name and version.

    Its kind of local memory counts only if it is unknown, since Rusticl calls everyone's ordinary.
    """
    known = (x for pattern, x in _GPU_FAMILIES.items() if re.search(pattern, description.lower()))
    return next(known, DESKTOP_GPU if has_local_memory else MOBILE_GPU)


def is_timed(description: str) -> bool:
    """Whether its family's profile comes from timings on such a GPU."""
    return "nvidia" in description.lower()


def reported_per_compute_unit(family: Profile, name: str, *, is_mesa: bool) -> int:
    """How many of the units that a driver counts make the 128 lanes that cost models assume."""
    if family is INTEL and not is_mesa:  # It counts execution units, of 16 lanes from Xe2 on.
        # A driver that is older than the GPU names it by its PCI number.
        return 8 if re.search(r"\b(B\d{2,3}|1[34]0V|0x(e2|64)\w\w)\b", name) else 16
    # AMD's have 64 lanes, but its own driver counts them in pairs from RDNA on, which is gfx10.
    return 2 if family is AMD and (is_mesa or re.match(r"gfx[6-9]\w\w\b", name)) else 1


def cpu_family(vector_width: int, machine: str) -> Profile:
    """For a CPU whose driver reports this width, and whose architecture has this name."""
    if machine.lower() in ("aarch64", "arm64"):  # NEON has 32 registers, and multiplies by a lane.
        return replace(CPU, vector_width=4, accumulators=20, depth_step=4)
    if vector_width == 16:  # AVX-512 has 32 too.
        return replace(CPU, vector_width=16, accumulators=24)
    return CPU if vector_width == 8 else replace(CPU, vector_width=4)
