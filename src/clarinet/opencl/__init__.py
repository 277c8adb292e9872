"""The OpenCL driver: discovery, programs, buffers and launches. Nothing else imports pyopencl."""

from clarinet.opencl.buffers import Buffer, BufferPool
from clarinet.opencl.context import Context
from clarinet.opencl.discovery import Hardware, discover
from clarinet.opencl.faults import driver_errors
from clarinet.opencl.launches import BoundLaunch, Kernel
from clarinet.opencl.queues import Download, Event, Queue

__all__ = [
    "BoundLaunch",
    "Buffer",
    "BufferPool",
    "Context",
    "Download",
    "Event",
    "Hardware",
    "Kernel",
    "Queue",
    "discover",
    "driver_errors",
]
