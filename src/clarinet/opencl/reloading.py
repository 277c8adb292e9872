"""Hopper's own instructions, which NVIDIA's OpenCL compiler refuses, through reloaded PTX.

It compiles for `sm_90` only, and `wgmma` needs `sm_90a`. But its binaries are PTX text. So a
kernel has such lines as marked comments in its assembly, and its binary is loaded a second time,
for the other target and with the marks removed.
"""

import re

from clarinet.opencl.faults import KernelRefusedError

_MARK = "//sm_90a "


def needs_reloading(code: str | bytes) -> bool:
    return _MARK in code if isinstance(code, str) else _MARK.encode() in code


def for_hopper(binary: bytes) -> bytes:
    """What to load in place of one that needs reloading."""
    text, targets = re.subn(rb"(?m)^\.target\s+sm_90\b", b".target sm_90a", binary)
    if targets != 1:
        raise KernelRefusedError("the OpenCL driver's binary is not PTX for Hopper")
    kernels = re.split(rb"(?=\.entry\b)", text.replace(_MARK.encode(), b""))
    return b"".join(map(_with_known_registers, kernels))


def _with_known_registers(kernel: bytes) -> bytes:
    """The assembler ignores `setmaxnreg` unless it knows how many work-groups share a unit."""
    if b"setmaxnreg" not in kernel:
        return kernel
    return re.sub(rb"(?m)^\.reqntid\b.*$", rb"\g<0>\n.minnctapersm 1", kernel, count=1)
