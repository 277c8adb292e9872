"""The arrays that show a version of the caches, on the device or on the host."""

import math
import weakref
from collections.abc import Callable, Sequence

from clarinet.ir.types import Array
from clarinet.opencl import Buffer, Rows, driver_errors
from clarinet.runtime.aliasing.copy_on_write import PrivateMapping
from clarinet.runtime.aliasing.memory import Version
from clarinet.runtime.arrays import DeviceArray, Value, buffer_of, context_of, writable_buffer_of
from clarinet.runtime.device import Device

_COPYING = driver_errors("copy a cache")

_returned: weakref.WeakValueDictionary[int, Array] = weakref.WeakValueDictionary()
"""By `id`, the ordinary NumPy arrays that were given out for an aliased output."""


class CacheArray(DeviceArray):
    """It moves to a buffer of its own when it is used as anything but the same cache."""

    _is_aliased, _buffer, _on_host, _is_exposed = True, None, None, False

    def __init__(self, device: Device, version: Version, index: int) -> None:
        self.device, self._index = device, index
        self.shape, self.dtype = version.shapes[index], version.memory.layouts[index].dtype
        self._version: Version | None = version

    @property
    def _axis(self) -> int:
        assert self._version is not None
        return self._version.memory.layouts[self._index].axis

    def _materialized(self) -> Buffer:
        if version := self._version:
            context = version.memory.context
            with context.aliasing, _COPYING:
                if self._buffer is None:
                    buffer = context.pool.allocate(context.pool.rounded(self._nbytes))
                    self._copy_into(buffer)
                    self._buffer, self._version = buffer, None
        assert self._buffer is not None
        return self._buffer

    def _copy_into(self, buffer: Buffer) -> None:
        assert self._version is not None
        pitch = math.prod(self.shape[self._axis :]) * self.dtype.itemsize
        self._version.copy(self._index, Rows(buffer, 0, pitch))


def copy_into(result: DeviceArray, target: DeviceArray) -> None:
    context, buffer = context_of(target.device), writable_buffer_of(target)
    with context.aliasing:
        if isinstance(result, CacheArray):
            result._copy_into(buffer)
        else:
            context.queue.copy((buffer_of(result), 0), (buffer, 0), result._nbytes)


def is_cache_view(x: Array) -> bool:
    base: object = x.base
    return type(base) is PrivateMapping


def common_version(arrays: Sequence[Value]) -> Version | None:
    """That whose caches they are, in order and unchanged."""
    if isinstance(first := arrays[0], CacheArray):
        version = first._version
        for index, x in enumerate(arrays):
            if type(x) is not CacheArray or x._version is not version or x._index != index:
                return None
        return version
    if not isinstance(mapping := getattr(first, "base", None), PrivateMapping):
        return None
    version, views = mapping.owner
    if len(views) != len(arrays):
        return None
    for x, view, shape, strides in zip(
        arrays, views, version.shapes, version.memory.strides, strict=True
    ):
        if view() is not x or x.shape != shape or x.strides != strides:
            return None
    return None if mapping.is_written() else version


def is_fed_back_on_host(x: Value) -> bool:
    """Whether it is a NumPy array that a run has given out for an aliased output."""
    array = x._on_host if isinstance(x, DeviceArray) else x
    return array is not None and (is_cache_view(array) or id(array) in _returned)


def as_numpy(
    results: Sequence[DeviceArray], download: Callable[[Sequence[DeviceArray]], list[Array]]
) -> list[Array]:
    """Caches that lie in a file are shown where they are, and `download` gives the others."""
    shown: dict[Version, list[Array]] = {}
    found: list[Array | None] = []
    for x in results:
        if type(x) is CacheArray and (version := x._version) and version.memory.file:
            if version not in shown:
                shown[version] = _views(version)
            found.append(shown[version][x._index])
        else:
            found.append(None)
    others = [x for x, view in zip(results, found, strict=True) if view is None]
    copies = download(others)
    for x, copy in zip(others, copies, strict=True):
        if x._is_aliased:
            _returned[id(copy)] = copy
    remaining = iter(copies)
    return [next(remaining) if view is None else view for view in found]


def _views(version: Version) -> list[Array]:
    memory = version.memory
    assert memory.file is not None
    memory.context.queue.finish()
    mapping = memory.file.mapped_privately()
    views = [memory.view(index, shape, mapping) for index, shape in enumerate(version.shapes)]
    mapping.owner = version, list(map(weakref.ref, views))
    version.mapping = weakref.ref(mapping)
    return views
