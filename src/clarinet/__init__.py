"""Clarinet runs neural networks and image processing on any OpenCL device."""

import importlib
from typing import TYPE_CHECKING, Any

from clarinet.errors import (
    DeviceError,
    Error,
    FallbackWarning,
    InputError,
    ModelError,
    OverflowWarning,
    UnsupportedError,
)
from clarinet.gc_pause import paused_collection

if TYPE_CHECKING:
    from clarinet import backend, compat, models, nn, tools, vision
    from clarinet.frontends.model import TensorInfo
    from clarinet.ir.tensor import Tensor
    from clarinet.ir.types import Quantization
    from clarinet.runtime.arrays import DeviceArray, from_pyopencl, to_device
    from clarinet.runtime.device import Device, devices
    from clarinet.runtime.shared_arrays import SharedArray
    from clarinet.session import Session
    from clarinet.session.layers import LayerOutput
    from clarinet.session.placement import Placement

__version__ = "0.1.0"
__all__ = [
    "Device",
    "DeviceArray",
    "DeviceError",
    "Error",
    "FallbackWarning",
    "InputError",
    "LayerOutput",
    "ModelError",
    "OverflowWarning",
    "Placement",
    "Quantization",
    "Session",
    "SharedArray",
    "Tensor",
    "TensorInfo",
    "UnsupportedError",
    "backend",
    "compat",
    "devices",
    "from_pyopencl",
    "models",
    "nn",
    "to_device",
    "tools",
    "vision",
]

# Imported at first use, so that `import clarinet` and `clarinet --help` are instant.
_LAZY_NAMES = {
    "Device": "runtime.device",
    "DeviceArray": "runtime.arrays",
    "LayerOutput": "session.layers",
    "Placement": "session.placement",
    "Quantization": "ir.types",
    "Session": "session",
    "SharedArray": "runtime.shared_arrays",
    "Tensor": "ir.tensor",
    "TensorInfo": "frontends.model",
    "devices": "runtime.device",
    "from_pyopencl": "runtime.arrays",
    "to_device": "runtime.arrays",
}

if not TYPE_CHECKING:  # Or type checkers would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module 'clarinet' has no attribute {name!r}")
        with paused_collection(is_lasting=True):
            module = importlib.import_module(f"clarinet.{_LAZY_NAMES.get(name, name)}")
        globals()[name] = getattr(module, name) if name in _LAZY_NAMES else module
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
