"""Kernels with their arguments, and the cheapest way to launch them."""

import ctypes
import functools
import pickle
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, repeat, starmap
from typing import NamedTuple, cast

import numpy as np
import pyopencl as cl

from clarinet.ir.types import Array
from clarinet.opencl.buffers import Buffer
from clarinet.opencl.faults import driver_errors, failure
from clarinet.opencl.internals import (
    disable_pyopencls_cache,
    native_enqueue,
    native_set_argument,
    set_int_argument,
)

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
        device, query = self._queue.device, cl.kernel_work_group_info
        limit = self.handle.get_work_group_info(query.WORK_GROUP_SIZE, device)
        if "NVIDIA" not in device.platform.name:
            return limit
        # That driver always says 256, though it fits a kernel to the size that it declares.
        declared = self.handle.get_work_group_info(query.COMPILE_WORK_GROUP_SIZE, device)
        return max(limit, cast(list[int], declared)[0])

    def bind(self, position: int, argument: Buffer | int) -> None:
        if isinstance(argument, int):
            set_int_argument(self.handle, position, argument)
        else:
            self.handle.set_arg(position, argument)

    def binder(self, position: int) -> Callable[[Buffer], None]:
        """`bind` for an argument that changes from run to run, with no Python on the way."""
        return functools.partial(self.handle.set_arg, position)

    def binding_each(self, position: int, values: Iterable[int]) -> Iterator[int | None]:
        """Taking an item binds the next value, with no Python on the way. See `perform`."""
        if (set_argument := native_set_argument()) is None:
            return map(functools.partial(self.bind, position), values)
        handle = ctypes.c_void_p.from_param(self.handle.int_ptr)
        size = ctypes.c_size_t.from_param(ctypes.sizeof(ctypes.c_int32))
        pointers = map(ctypes.byref, map(ctypes.c_int32, values))
        return map(set_argument, repeat(handle), repeat(position), repeat(size), pointers)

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
        self._work_items = np.zeros(len(launches), np.uintp)
        pointer = ctypes.c_void_p.from_param
        self._every = [
            (
                *(pointer(queue.int_ptr), pointer(kernel.handle.int_ptr), 1, None),
                *(pointer(address), ctypes.byref(ctypes.c_size_t(group_size))),
                *(0, None, None),  # No event to wait for, and none to make.
            )
            for (kernel, _, group_size), address in zip(
                launches, _addresses(self._work_items), strict=True
            )
        ]
        self.resize(np.array([x.work_items for x in launches]))

    def resize(self, work_items: Array) -> None:
        """A launch that has none is skipped."""
        self._work_items[:] = work_items
        are_all_run = np.count_nonzero(work_items) == len(work_items)
        self._arguments = self._every if are_all_run else list(compress(self._every, work_items))

    def forget(self) -> None:
        """Call this when its kernels' arguments change, which a recording of it would miss."""

    def enqueue(self) -> None:
        if self._enqueue is None:
            for launch in self._resized():
                launch.enqueue(self._queue)
            return
        for status in filter(None, starmap(self._enqueue, self._arguments)):  # A loop in C.
            raise _refusal(status)

    def repeated(self) -> list[Iterator[int | None]]:
        """Taking an item from each in turn enqueues the launches once more. See `perform`."""
        if self._enqueue is None:
            return [starmap(self.enqueue, repeat(()))]
        return [starmap(self._enqueue, repeat(arguments)) for arguments in self._arguments]

    def _resized(self) -> list[BoundLaunch]:
        pairs = zip(self._launches, self._work_items.tolist(), strict=True)
        return [launch._replace(work_items=count) for launch, count in pairs if count]


class IntArguments:
    """Kernels' arguments that are set together, again and again, by the driver itself too."""

    def __init__(self, arguments: Sequence[tuple[Kernel, int]]) -> None:
        """Each is a kernel and a position."""
        self._arguments, self._set = arguments, native_set_argument()
        self._values, self._are_set = np.zeros(len(arguments), np.int32), False
        pointer, size = (
            ctypes.c_void_p.from_param,
            ctypes.c_size_t.from_param(self._values.itemsize),
        )
        self._calls = [
            (pointer(kernel.handle.int_ptr), position, size, pointer(address))
            for (kernel, position), address in zip(arguments, _addresses(self._values), strict=True)
        ]

    def set(self, values: Array) -> None:
        stale = (values != self._values).tolist() if self._are_set else [True] * len(values)
        self._are_set, self._values[:] = False, values  # In case this is interrupted.
        if self._set is None:
            pairs = zip(self._arguments, values.tolist(), strict=True)
            for (kernel, position), value in compress(pairs, stale):
                kernel.bind(position, value)
        else:
            for status in filter(None, starmap(self._set, compress(self._calls, stale))):
                raise _refusal(status)
        self._are_set = True


def perform(calls: Iterable[Sequence[int | None]]) -> None:
    """Take all of `calls`, whose items are what the driver has answered, by a loop in C."""
    for statuses in filter(any, calls):
        raise _refusal(next(filter(None, statuses)))


def _addresses(array: Array) -> range:
    return range(array.ctypes.data, array.ctypes.data + array.nbytes, array.itemsize)


def _refusal(status: int) -> Exception:
    cause = cl.status_code.to_string(status, "error %d")  # type: ignore[operator]
    return failure("launch a kernel", status, cause, is_of_kernel=True)
