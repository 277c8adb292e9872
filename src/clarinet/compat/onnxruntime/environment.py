"""The module's own functions, which ask about the installation or set up the process."""

import enum
import itertools
import logging
import random
from typing import Any, NamedTuple

import numpy as np

import clarinet
from clarinet.compat import imports, routing
from clarinet.frontends.model import Model
from clarinet.opencl import forks
from clarinet.runtime.device import choose_device

VERSION = imports.VERSIONS["onnxruntime"]

_SEVERITIES = logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL
_seeds: list[random.Random] = []


def set_seed(seed: int) -> None:
    """For the random operators of later sessions. The numbers are not ONNX Runtime's."""
    _seeds[:] = [random.Random(seed)]
    if routing.active and (real := imports.real_onnxruntime()):
        real["set_seed"](seed)


def apply_seed(model: Model) -> None:
    for seeds, variable in itertools.product(_seeds, model.variables):
        if variable.is_random:
            variable.initial = np.array(seeds.getrandbits(32), variable.initial.dtype)


def get_device() -> str:
    if forks.has_lost_driver:
        from clarinet.compat import worker  # Slow to import.

        return worker.call(get_device)
    device = choose_device(routing.options_for({}).get("device", "auto"))
    return "GPU" if device.kind == "gpu" else "CPU"


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"Clarinet {clarinet.__version__}, with the interface of ONNX Runtime {VERSION}"


def print_debug_info() -> None:
    print(get_build_info(), *(x.name for x in clarinet.devices()), sep="\n")


def set_default_logger_severity(severity: int) -> None:
    logging.getLogger("clarinet").setLevel(_SEVERITIES[severity])


def get_ep_devices() -> list[Any]:
    """There are no plug-in providers to choose among."""
    return []


def has_collective_ops() -> bool:
    return False


def no_effect(*arguments: Any, **keywords: Any) -> None:
    """Clarinet has no telemetry, and none of the libraries, pools and arenas that this sets up."""


class OrtAllocatorType(enum.IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(enum.IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = CPU = -1
    DEFAULT = 0


class OrtMemoryInfo(NamedTuple):
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


class OrtArenaCfg:
    def __init__(self, *settings: Any) -> None:
        self._settings = settings
