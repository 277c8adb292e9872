"""Running kernels on the calling thread, as PoCL's `basic` device does.

Waking the driver's workers, and then being woken by them, takes longer than a tiny model does.
"""

import contextlib
import ctypes
import os
from pathlib import Path

import pyopencl as cl

from clarinet.opencl.affinity import pinning_new_threads
from clarinet.opencl.programs import Program, Programs

_DEVICES = "POCL_DEVICES"
_ID_IN_A_BINARY = slice(8, 16)
_GET_DEVICE_IDS = 2  # Its place in a driver's dispatch table.


def add_device() -> int | None:
    """Starts the embedded PoCL with that device too, and returns its handle.

    This has to come before the loader starts the drivers, since any other PoCL would read the same
    setting, and hide its GPUs.
    """
    libraries = list(Path(cl.__file__).with_name(".libs").glob("libpocl-*.so"))
    if _DEVICES in os.environ or len(libraries) != 1:
        return None
    os.environ[_DEVICES] = "basic pthread"
    try:
        with contextlib.suppress(OSError, AttributeError), pinning_new_threads():
            devices = _start(ctypes.CDLL(str(libraries[0])))
            return devices[0] if len(devices) == 2 else None
    finally:
        del os.environ[_DEVICES]
    return None


def _start(driver: ctypes.CDLL) -> list[int]:
    """Lists its devices as the loader would."""
    pointer, uint = ctypes.c_void_p, ctypes.c_uint
    platform, devices = ctypes.POINTER(ctypes.POINTER(pointer))(), (pointer * 2)()
    if driver.POclIcdGetPlatformIDsKHR(1, ctypes.byref(platform), None):
        return []
    signature = ctypes.CFUNCTYPE(ctypes.c_int, pointer, ctypes.c_uint64, uint, pointer, pointer)
    get_devices = signature(platform[0][_GET_DEVICE_IDS])
    get_devices(platform, cl.device_type.CPU, len(devices), devices, None)
    return list(filter(None, devices))


class RelabelledPrograms(Programs):
    """The programs of the workers' device, which need no second build.

    Both devices run the same machine code. Only an ID in a binary's header tells them apart.
    """

    def __init__(self, context: cl.Context, device: cl.Device, originals: Programs) -> None:
        super().__init__(context, device, is_cached=False)
        self._originals = originals

    def __getitem__(self, kernel: str) -> Program:
        with self._loading:
            if (program := self._by_kernel.get(kernel)) is None:
                binary = bytearray(self._originals._binary_of(self._originals[kernel]))
                binary[_ID_IN_A_BINARY] = _id_of(self._device)
                self._publish(program := self._built(bytes(binary), [kernel]))
            return program


def _id_of(device: cl.Device) -> bytes:
    """The FNV-1 hash of the target that its version names."""
    digest = 0xCBF29CE484222325
    for byte in device.version.partition("HSTR: ")[2].encode():
        digest = digest * 0x100000001B3 % 2**64 ^ byte
    return digest.to_bytes(8, "little")
