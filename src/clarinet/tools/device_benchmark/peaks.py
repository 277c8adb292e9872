"""The most that a device can compute and move, by kernels that do nothing else."""

import timeit
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from clarinet.kernels.codegen.rendering import prelude, rendered
from clarinet.kernels.targets.dot_products import PORTABLE
from clarinet.opencl import Buffer, Hardware, Kernel

_ROUNDS, _STEPS = 64, 8
_LONG_ENOUGH = 0.02
_MOST_WORK_ITEMS = 1 << 28
_REPEATS = 5
_STREAMED_BYTES = 256 << 20  # More than any cache holds.


class Peaks:
    def __init__(self, hardware: Hardware) -> None:
        self._context = hardware.open()
        self._profile = replace(hardware.profile, dot_product=hardware.dot_product)

    def arithmetic(self) -> Iterator[tuple[str, float]]:
        """Billions of operations a second, for each type that the device has instructions for."""
        profile, width = self._profile, self._profile.vector_width
        # Not `fma`, which Qualcomm's compiler emulates.
        yield "fp32", self._rate("float", width, "{sum} * a + b", 2)
        if profile.has_half_arithmetic:
            yield "fp16", self._rate("half", min(2 * width, 16), "{sum} * a + b", 2)
        if (dot := profile.dot_product) and dot != PORTABLE:
            step, products = f"{dot.name}_{width}(b, {{sum}}, {{sum}})", 4 // dot.element.itemsize
            yield "int8", self._rate("int", width, step, 2 * products)

    def bandwidth(self) -> float:
        """Gigabytes a second, read and written."""
        context, width = self._context, self._profile.vector_width
        room = min(_STREAMED_BYTES, self._profile.max_allocation, context.memory.size // 16)
        nbytes = 1 << room.bit_length() - 1
        # Pages that were never written may all be the same page.
        buffers = context.allocate(nbytes), context.upload(np.ones(nbytes // 4, np.float32))
        kernel = self._kernel("targets/peak_bandwidth.cl", *buffers, width=width)
        return 2 * nbytes / self._seconds(kernel, nbytes // (4 * width), _REPEATS) / 1e9

    def _rate(self, element: str, width: int, step: str, operations_a_lane: int) -> float:
        chains, out = self._profile.accumulators, self._context.allocate(64)
        sizes = {"width": width, "chains": chains, "rounds": _ROUNDS, "steps": _STEPS}
        template = "targets/peak_arithmetic.cl"
        kernel = self._kernel(template, out, 0, element=element, step=step, **sizes)
        work_items = self._profile.group_size * self._profile.compute_units
        while self._seconds(kernel, work_items, 2) < _LONG_ENOUGH and work_items < _MOST_WORK_ITEMS:
            work_items *= 2
        operations = work_items * _ROUNDS * _STEPS * chains * width * operations_a_lane
        return operations / self._seconds(kernel, work_items, _REPEATS) / 1e9

    def _kernel(self, template: str, *arguments: Buffer | int, **variables: Hashable) -> Kernel:
        name, source = rendered(template, self._profile, **variables)
        _held = self._context.programs.require({name: source}, prelude(self._profile))
        kernel = self._context.kernel(name)
        for position, argument in enumerate(arguments):
            kernel.bind(position, argument)
        return kernel

    def _seconds(self, kernel: Kernel, work_items: int, repeats: int) -> float:
        group_size = min(self._profile.group_size, 1 << kernel.max_group_size.bit_length() - 1)
        launch, finish = kernel.launcher(work_items, group_size), self._context.queue.finish
        # By the host's clock, since some drivers give every event a time of zero.
        return min(timeit.repeat(lambda: (launch(), finish()), repeat=repeats, number=1))
