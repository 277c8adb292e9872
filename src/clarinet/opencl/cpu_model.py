"""Letting the embedded PoCL compile for AMD's CPUs from Zen 5 on.

Its LLVM calls a family that it does not know "generic", which its Clang then refuses as a target.
No setting names another model, so the name is changed where the driver keeps it.
"""

import ctypes

import pyopencl as cl

from clarinet.opencl.driver_environment import is_embedded

# Of the name's address in a device's structure, in the one build of PoCL that Clarinet pins.
_OFFSET = 640
# It is what that LLVM calls Zen 4 too, and is short enough to take the place of "generic".
_NEWEST_KNOWN = "znver3"


def name_unknown_model(device: cl.Device) -> None:
    if _needs_a_name(device):
        ctypes.CDLL(None).strcpy(_name_in(device), _NEWEST_KNOWN.encode())


def renaming(device: cl.Device) -> list[str]:
    """The offset and the name with which another process can do the same, if it has to."""
    return [str(_OFFSET), _NEWEST_KNOWN] if _needs_a_name(device) else []


def _needs_a_name(device: cl.Device) -> bool:
    # The version always has LLVM's own answer.
    is_unknown = device.version.endswith("-generic")
    if not (is_unknown and is_embedded(device) and device.vendor == "AuthenticAMD"):
        return False
    # A few old families are unknown too. They have no AVX, so a Zen's code would end the process.
    return device.native_vector_width_float >= 8


def _name_in(device: cl.Device) -> ctypes.c_char_p:
    return ctypes.c_char_p.from_address(device.int_ptr + _OFFSET)
