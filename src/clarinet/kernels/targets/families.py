"""The profile of each family of devices."""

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
    half_is_faster=True,
    sums_in_half=True,
    declare_group_size=False,
)
# Mesa's llvmpipe runs work-items side by side in a CPU's vector lanes, in groups of up to 32.
SOFTWARE_GPU = replace(MOBILE_GPU, group_size=32, tile_group_size=32, flush_interval=0)

MALI_VALHALL = replace(MOBILE_GPU, registers=64, wave_size=16, accumulators=4)
MALI_BIFROST = replace(MALI_VALHALL, wave_size=8)
ADRENO = replace(MOBILE_GPU, registers=128, wave_size=64)
# Up to the 740.
EARLY_ADRENO = replace(ADRENO, emulates_signed_dot=True)
V3D = replace(MOBILE_GPU, registers=32, wave_size=16, accumulators=4)
# A thread has 128 registers of eight words, which its 16 work-items share.
INTEL = replace(DESKTOP_GPU, registers=64, wave_size=16)
AMD = replace(DESKTOP_GPU, registers=128, wave_size=32)
APPLE = replace(DESKTOP_GPU, registers=128, wave_size=32)


_MOBILE_GPUS = ("mali", "immortalis", "adreno", "qualcomm", "powervr", "vivante", "v3d")


def gpu_family(name: str, *, has_local_memory: bool) -> Profile:
    """For a GPU of this name, whose local memory may be only ordinary memory."""
    is_mobile = not has_local_memory or any(word in name.lower() for word in _MOBILE_GPUS)
    return MOBILE_GPU if is_mobile else DESKTOP_GPU


def cpu_family(vector_width: int, machine: str) -> Profile:
    """For a CPU whose driver reports this width, and whose architecture has this name."""
    if machine.lower() in ("aarch64", "arm64"):  # NEON has 32 registers, and multiplies by a lane.
        return replace(CPU, vector_width=4, accumulators=20, depth_step=4)
    if vector_width == 16:  # AVX-512 has 32 too.
        return replace(CPU, vector_width=16, accumulators=24)
    return CPU if vector_width == 8 else replace(CPU, vector_width=4)
