"""An executable's aliased outputs: giving them memory, and making a run's results of them."""

from collections.abc import Callable, Mapping, Sequence

from clarinet.ir.types import Shape, with_extent
from clarinet.opencl import Context
from clarinet.runtime.aliasing import donation
from clarinet.runtime.aliasing.copy_on_write import can_map
from clarinet.runtime.aliasing.memory import Layout, Version
from clarinet.runtime.aliasing.results import (
    CacheArray,
    common_version,
    copy_into,
    is_fed_back_on_host,
)
from clarinet.runtime.arrays import DeviceArray, Value, buffer_of, snapshot
from clarinet.runtime.device import Device
from clarinet.runtime.executable import Alias, Executable, evaluated
from clarinet.runtime.plan import Place

# Fewer bytes are copied sooner than they are mapped, and offsets into more might overflow.
_PASSED_IN_A_FILE = range(256 << 10, 1 << 30)


class _Group:
    """Aliases whose outputs share a buffer. Most are alike, and are worked out once in a run."""

    def __init__(self, executable: Executable, aliases: Sequence[Alias]) -> None:
        self.inputs, self.outputs = [x.input for x in aliases], [x.output for x in aliases]
        self.slots = [executable.inputs + x.output for x in aliases]
        kinds = [(x._replace(input=0, output=0), executable.outputs[x.output]) for x in aliases]
        self._kinds = list(dict.fromkeys(kinds))
        self._kind_of = list(map(self._kinds.index, kinds))

    def __bool__(self) -> bool:
        return bool(self.inputs)

    def evaluated(self, results: Sequence[int]) -> tuple[list[Layout], list[Shape], list[int]]:
        """Also the outputs' shapes, and how many rows of each may be overwritten."""
        kinds: list[tuple[Layout, Shape, int]] = []
        for (_, _, axis, *numbers), (extents, dtype) in self._kinds:
            shape = tuple([evaluated(n, results) for n in extents])
            capacity, nbytes, header, saved, rows = (evaluated(n, results) for n in numbers)
            stored = with_extent(shape, axis, capacity)
            kinds.append((Layout(stored, dtype, axis, nbytes, header, saved), shape, rows))
        layouts, shapes, counts = zip(*[kinds[i] for i in self._kind_of], strict=True)
        return list(layouts), list(shapes), list(counts)


class AliasedOutputs:
    def __init__(
        self, executable: Executable, device: Device, context: Context, *, may_map: bool
    ) -> None:
        """With `may_map`, kernels can work in the host's memory."""
        self._device, self._context, self._may_map = device, context, may_map
        self._caches = _Group(executable, executable.caches)
        self._passed = _Group(executable, executable.passed)
        self.positions = {*self._caches.outputs, *self._passed.outputs}

    def run(
        self,
        enqueue: Callable[[], None],
        inputs: Sequence[Value],
        numbers: Sequence[int],
        places: dict[int, Place],
        targets: Mapping[int, DeviceArray],
    ) -> dict[int, DeviceArray]:
        """The results by position. `enqueue` starts the run, once `places` has theirs."""
        caches, passed = self._caches, self._passed
        results: dict[int, DeviceArray] = {}
        if passed:
            arrays, found = self._passed_on([inputs[i] for i in passed.inputs], numbers)
            places.update(zip(passed.inputs, found, strict=True))
            results.update(zip(passed.outputs, arrays, strict=True))

        def enqueue_in(found: Sequence[Place]) -> None:
            places.update(zip(caches.slots, found, strict=True))
            enqueue()

        if caches:
            pasts = [inputs[i] for i in caches.inputs]
            step = donation.Donation(self._context, pasts, *caches.evaluated(numbers), enqueue_in)
            # Keys and values come in pairs. A lone array is more likely an image or a recording
            # that is being joined, whose user counts on a contiguous result.
            version = step.run(in_a_file=len(pasts) > 1 and self._wants_a_file(pasts))
            results.update(zip(caches.outputs, self._arrays(version), strict=True))
        else:
            enqueue()
        for position in targets.keys() & self.positions:
            copy_into(results[position], targets[position])
        return results

    def _wants_a_file(self, inputs: Sequence[Value]) -> bool:
        """Only a loop that feeds its results back gains from one."""
        return self._may_map and is_fed_back_on_host(inputs[0]) and can_map()

    def _arrays(self, version: Version) -> list[DeviceArray]:
        return [CacheArray(self._device, version, i) for i in range(len(version.shapes))]

    def _passed_on(
        self, inputs: Sequence[Value], numbers: Sequence[int]
    ) -> tuple[list[DeviceArray], Sequence[Place]]:
        """Results with the values of `inputs`, and the places where kernels find those."""
        context = self._context
        if self._wants_a_file(inputs):
            layouts, shapes, _ = self._passed.evaluated(numbers)
            nbytes = sum(x.nbytes for x in layouts)
            if nbytes in _PASSED_IN_A_FILE and nbytes < context.memory.largest_buffer // 2:
                if (past := common_version(inputs)) and past.memory.layouts == layouts:
                    memory = past.memory
                else:
                    with context.aliasing:
                        memory = donation.copied(context, inputs, layouts, True)
                return self._arrays(Version(memory, shapes)), memory.places
        arrays = [snapshot(x, self._device, context) for x in inputs]
        for x in arrays:
            x._is_aliased = True
        return arrays, [(buffer_of(x), 0) for x in arrays]
