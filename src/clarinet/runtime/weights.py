"""The weights that the executables of one session share."""

import weakref
from collections.abc import Collection, Iterator

import numpy as np

from clarinet.ir.types import UINT8, Array, round_up
from clarinet.kernels.codegen.layout import ALIGNMENT
from clarinet.kernels.targets.profile import Profile
from clarinet.opencl import Buffer, Context
from clarinet.runtime.executable import SMALL_WEIGHT_BYTES, Weight, Weights
from clarinet.runtime.plan import Region


class SharedWeights:
    """A buffer lives for as long as any executable reads a weight in it.

    Each buffer slows a launch down. So a GPU with memory of its own gets them in slabs, and so does
    a CPU's persistent kernel if they are small.
    """

    def __init__(self, context: Context, largest_slab: int, profile: Profile) -> None:
        self._context, self._largest_slab = context, largest_slab
        self._largest_member = largest_slab
        if context.shares_host_memory:
            self._largest_member = SMALL_WEIGHT_BYTES if profile.has_persistent_kernel else -1
        self._buffers: weakref.WeakValueDictionary[str, Buffer] = weakref.WeakValueDictionary()
        self._offsets: weakref.WeakKeyDictionary[Buffer, dict[str, int]]
        self._offsets = weakref.WeakKeyDictionary()

    def upload(self, weights: Collection[Weight], contents: Weights) -> dict[str, Region]:
        regions = {}
        for weight in weights:
            if (buffer := self._buffers.get(weight.key)) is not None:
                regions[weight.key] = Region(buffer, self._offsets[buffer][weight.key])
        for slab in self._slabs([x for x in weights if x.key not in regions]):
            buffer, offsets = self._uploaded(slab, contents)
            self._offsets[buffer] = offsets
            for key, offset in offsets.items():
                self._buffers[key], regions[key] = buffer, Region(buffer, offset)
        return regions

    def _slabs(self, weights: list[Weight]) -> Iterator[list[Weight]]:
        slab: list[Weight] = []
        end = 0
        for weight in weights:
            if weight.image or weight.nbytes > self._largest_member:
                yield [weight]
                continue
            if slab and end + weight.nbytes > self._largest_slab:
                yield slab
                slab, end = [], 0
            slab.append(weight)
            end += round_up(weight.nbytes, ALIGNMENT)
        if slab:
            yield slab

    def _uploaded(self, slab: list[Weight], contents: Weights) -> tuple[Buffer, dict[str, int]]:
        if len(slab) == 1:
            return self._alone(slab[0], contents(slab[0].key)), {slab[0].key: 0}
        offsets, end = {}, 0
        for weight in slab:
            offsets[weight.key] = start = round_up(end, ALIGNMENT)
            end = start + weight.nbytes
        if self._context.shares_host_memory:  # A write would wait for the queue.
            content = np.zeros(end, UINT8)
            for key, offset in offsets.items():
                part = contents(key).ravel().view(UINT8)
                content[offset : offset + part.size] = part
            return self._context.upload(content), offsets
        buffer = self._context.allocate(end)
        for key, offset in offsets.items():
            self._context.queue.write(buffer, contents(key), offset)
        return buffer, offsets

    def _alone(self, weight: Weight, content: Array) -> Buffer:
        if weight.image is None:
            return self._context.upload(content)
        height, width, dtype = weight.image
        return self._context.upload_image(content.ravel().view(dtype).reshape(height, width, 4))
