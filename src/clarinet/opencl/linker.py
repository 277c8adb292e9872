"""Linking at load time: where the code of a library of routines lies, for a kernel to call it."""

import threading
import weakref
from collections import deque
from collections.abc import Callable

import numpy as np
import pyopencl as cl

from clarinet.opencl import shared_objects
from clarinet.opencl.faults import KernelRefusedError, driver_errors
from clarinet.opencl.launches import Kernel
from clarinet.opencl.programs import Program


class Linker:
    """PoCL unloads the kernels that it has not launched for longest, and a library is launched
    only once. So its code is pinned while its program lives, and until the queued work is done.
    """

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue, self._lock = queue, threading.Lock()
        self._entries: weakref.WeakKeyDictionary[Program, dict[str, int]]
        self._entries = weakref.WeakKeyDictionary()
        self._dropped: deque[Callable[[], object]] = deque()
        self._draining: deque[tuple[cl.Event, Callable[[], object]]] = deque()

    def entry(self, program: Program, library: str) -> int:
        """The address of the library's function. It is valid while `program` is held."""
        with self._lock, driver_errors("link kernels", is_of_kernel=True):
            entries = self._entries.setdefault(program, {})
            if library not in entries:
                self._unpin_unused()
                address = self._asked(program, library)
                if (unpin := shared_objects.pin(address)) is None:
                    raise KernelRefusedError("the OpenCL driver's kernels cannot call each other")
                weakref.finalize(program, self._dropped.append, unpin).atexit = False
                entries[library] = address
            return entries[library]

    def _asked(self, program: Program, library: str) -> int:
        # On a queue of its own, which has no earlier runs to wait for.
        queue = cl.CommandQueue(self._queue.context, self._queue.device)
        answer = np.zeros(1, np.uint64)
        buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=answer)
        kernel = Kernel(queue, program, library)
        kernel.bind(0, buffer)
        kernel.launcher(1, 1)()
        cl.enqueue_copy(queue, answer, buffer)
        return int(answer[0])

    def _unpin_unused(self) -> None:
        while self._dropped:
            self._draining.append((cl.enqueue_marker(self._queue), self._dropped.popleft()))
        done = cl.command_execution_status.COMPLETE
        while self._draining and self._draining[0][0].command_execution_status <= done:
            self._draining.popleft()[1]()
