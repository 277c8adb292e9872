"""The OpenCL driver: discovery, programs, buffers and launches. Nothing else imports pyopencl."""

from clarinet.opencl.affinity import KeepingThisCore
from clarinet.opencl.buffers import Buffer, BufferPool
from clarinet.opencl.cache import BinaryCache
from clarinet.opencl.context import Context
from clarinet.opencl.discovery import Hardware, advice_without_devices, discover
from clarinet.opencl.exchange import NativeQueue, adopt, hardware_on, lend
from clarinet.opencl.faults import KernelRefusedError, driver_errors
from clarinet.opencl.forks import check as check_process
from clarinet.opencl.host_visible import HostVisibleMemory
from clarinet.opencl.launches import Batch, BoundLaunch, IntArguments, Kernel
from clarinet.opencl.programs import Program
from clarinet.opencl.queues import Download, Event, Queue, Rows

__all__ = [
    "Batch",
    "BinaryCache",
    "BoundLaunch",
    "Buffer",
    "BufferPool",
    "Context",
    "Download",
    "Event",
    "Hardware",
    "HostVisibleMemory",
    "IntArguments",
    "KeepingThisCore",
    "Kernel",
    "KernelRefusedError",
    "NativeQueue",
    "Program",
    "Queue",
    "Rows",
    "adopt",
    "advice_without_devices",
    "check_process",
    "discover",
    "driver_errors",
    "hardware_on",
    "lend",
]
