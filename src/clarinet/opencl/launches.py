"""Kernels with their arguments, and the cheapest way to launch them."""

import ctypes
import functools
import pickle
import sqlite3
from collections.abc import Callable, Sequence
from itertools import starmap
from typing import NamedTuple, cast

import pyopencl as cl

from clarinet.opencl.buffers import Buffer
from clarinet.opencl.faults import driver_errors, failure
from clarinet.opencl.internals import disable_pyopencls_cache, native_enqueue, set_int_argument

_LAUNCHING = driver_errors("launch a kernel", is_of_kernel=True)


class Kernel:
    """A kernel with arguments of its own. It does not keep the buffers bound to it alive."""

    def __init__(self, queue: cl.CommandQueue, program: cl.Program, name: str) -> None:
        self._queue = queue
        with _LAUNCHING:
            try:
                self.handle = cl.Kernel(program, name)
            except (OSError, sqlite3.Error, pickle.PickleError):
                disable_pyopencls_cache()  # It is damaged.
                self.handle = cl.Kernel(program, name)

    @property
    def max_group_size(self) -> int:
        """This can be below the device's limit, and is known only after building."""
        query = cl.kernel_work_group_info.WORK_GROUP_SIZE
        return cast(int, self.handle.get_work_group_info(query, self._queue.device))

    def bind(self, position: int, argument: Buffer | int) -> None:
        if isinstance(argument, int):
            set_int_argument(self.handle, position, argument)
        else:
            self.handle.set_arg(position, argument)

    def binder(self, position: int) -> Callable[[Buffer], None]:
        """`bind` for an argument that changes from run to run, with no Python on the way."""
        return functools.partial(self.handle.set_arg, position)

    def launcher(self, work_items: int, group_size: int) -> Callable[[], object]:
        """For a launch on its own. Those of a plan go in a `Batch`."""
        return functools.partial(BoundLaunch(self, work_items, group_size).enqueue, self._queue)


class BoundLaunch(NamedTuple):
    kernel: Kernel
    work_items: int
    group_size: int

    def enqueue(self, queue: cl.CommandQueue) -> cl.Event:
        sizes = (self.work_items,), (self.group_size,)
        with _LAUNCHING:
            return cl.enqueue_nd_range_kernel(queue, self.kernel.handle, *sizes)


class Batch:
    """Launches that are enqueued together, again and again.

    pyopencl makes an event for each launch, which takes a driver a quarter of its time. So this
    calls the driver itself, with arguments that are converted once.
    """

    def __init__(self, queue: cl.CommandQueue, launches: Sequence[BoundLaunch]) -> None:
        self._queue, self._launches = queue, launches
        self._enqueue = native_enqueue()
        pointer = ctypes.c_void_p.from_param
        self._arguments = [
            (
                *(pointer(queue.int_ptr), pointer(kernel.handle.int_ptr), 1, None),
                *(ctypes.byref(ctypes.c_size_t(size)) for size in sizes),
                *(0, None, None),  # No event to wait for, and none to make.
            )
            for kernel, *sizes in launches
        ]

    def enqueue(self) -> None:
        if self._enqueue is None:
            for launch in self._launches:
                launch.enqueue(self._queue)
            return
        for status in filter(None, starmap(self._enqueue, self._arguments)):  # A loop in C.
            cause = cl.status_code.to_string(status, "error %d")  # type: ignore[operator]
            raise failure("launch a kernel", status, cause, is_of_kernel=True)
