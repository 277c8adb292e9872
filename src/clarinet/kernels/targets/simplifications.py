"""Ever plainer profiles, for a driver that refuses kernels."""

from collections.abc import Callable
from dataclasses import replace

from clarinet.kernels.targets.dot_products import PORTABLE
from clarinet.kernels.targets.profile import Profile


def _without_newest_features(profile: Profile) -> Profile:
    return replace(profile, has_warpgroups=False, has_grid_barrier=False)


def _in_plain_opencl(profile: Profile) -> Profile:
    return replace(
        profile,
        dot_product=PORTABLE,
        sub_groups=None,
        replaces_transcendentals=False,
        max_image_extent=0,
        has_tensor_cores=False,
        has_warpgroups=False,
        has_grid_barrier=False,
        has_half_arithmetic=False,
        has_persistent_kernel=False,
    )


def _in_few_registers(profile: Profile) -> Profile:
    return replace(
        _in_plain_opencl(profile),
        schedule="registers",
        vector_width=4,
        accumulators=min(profile.accumulators, 8),
        local_memory=0,
        max_group_size=min(profile.max_group_size, 64),
        declare_group_size=False,
    )


def _in_tiny_groups(profile: Profile) -> Profile:
    return replace(_in_few_registers(profile), accumulators=4, max_group_size=1)


SIMPLIFICATIONS: dict[str, Callable[[Profile], Profile]] = {
    "without wgmma or a megakernel": _without_newest_features,
    "in plain OpenCL": _in_plain_opencl,
    "with small tiles and no local memory": _in_few_registers,
    "in groups of one work-item": _in_tiny_groups,
}
"""What to try, one after another, when a driver refuses to build or to launch kernels."""
