"""The OpenCL driver: discovery, programs, buffers and launches. Nothing else imports pyopencl."""

from clarinet.opencl.context import Buffer, BufferPool, Context, Kernel, driver_errors
from clarinet.opencl.discovery import Hardware, discover

__all__ = ["Buffer", "BufferPool", "Context", "Hardware", "Kernel", "discover", "driver_errors"]
