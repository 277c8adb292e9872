"""Named GPUs, for which a model can be scheduled though they are not present."""

from dataclasses import replace
from typing import Any

from clarinet.errors import InputError
from clarinet.kernels.targets import dot_products as dots
from clarinet.kernels.targets import families, sub_groups
from clarinet.kernels.targets.dot_products import DotProduct, first_known
from clarinet.kernels.targets.profile import Profile

_MALI_DOT = first_known(dots.ARM_ACCUMULATING, dots.KHRONOS)
_MIXED_DOT = first_known(dots.QUALCOMM, dots.KHRONOS_MIXED)
_KHRONOS_DOT = first_known(dots.KHRONOS, dots.KHRONOS_PACKED)
_AMD_DOT = first_known(dots.AMD_SDOT4, dots.AMD_SUDOT4, dots.KHRONOS)


def _gpu(family: Profile, compute_units: int, dot: DotProduct, **limits: Any) -> Profile:
    typical: dict[str, Any] = {
        "max_allocation": 1 << 30,
        "max_image_extent": 16384,
        "has_half_arithmetic": True,
    }
    if family.gains_from_sub_groups:
        typical["sub_groups"] = sub_groups.INTEL if family is families.INTEL else sub_groups.KHRONOS
    return replace(family, compute_units=compute_units, dot_product=dot, **typical | limits)


TARGETS = {
    "mali-g52": _gpu(families.MALI_BIFROST, 2, _MALI_DOT),
    "mali-g610": _gpu(families.MALI_VALHALL, 4, _MALI_DOT),
    "adreno-660": _gpu(families.EARLY_ADRENO, 3, _MIXED_DOT, max_group_size=1024),
    "adreno-740": _gpu(families.EARLY_ADRENO, 6, _MIXED_DOT, max_group_size=1024),
    "adreno-830": _gpu(families.ADRENO, 6, _KHRONOS_DOT, max_group_size=1024),
    # An Iris Xe with 96 execution units, and an Arc A770.
    "intel-xe": _gpu(families.INTEL, 6, _KHRONOS_DOT, max_group_size=512, local_memory=64 << 10),
    "intel-arc": _gpu(families.INTEL, 32, _KHRONOS_DOT, max_group_size=1024, local_memory=64 << 10),
    # A Radeon RX 6800, and an RX 7900 XTX.
    "amd-rdna2": _gpu(families.AMD, 30, _AMD_DOT, local_memory=64 << 10, has_float64=True),
    "amd-rdna3": _gpu(families.AMD, 48, _AMD_DOT, local_memory=64 << 10, has_float64=True),
    "apple-m1": _gpu(families.APPLE, 8, dots.PORTABLE, has_half_arithmetic=False),
    "v3d": _gpu(
        families.V3D,
        1,
        _KHRONOS_DOT,
        has_half_arithmetic=False,
        has_int64=False,
    ),
}


def target_named(name: object) -> Profile:
    if not isinstance(name, str) or name not in TARGETS:
        raise InputError(f"there is no target {name!r}; use one of {', '.join(TARGETS)}")
    return TARGETS[name]
