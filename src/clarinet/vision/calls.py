"""How a function of tensors is called: given tensors it joins their trace, and given arrays it runs
as a small session that is kept for the next such call."""

import functools
import inspect
import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from clarinet.errors import InputError, ModelError
from clarinet.ir.captures import captured
from clarinet.ir.limits import LimitError
from clarinet.ir.reads import read_count
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import FLOAT32, INT32, INT64, Array
from clarinet.runtime.arrays import DeviceArray, Value, as_host_array, first_rows, to_device
from clarinet.runtime.device import Device, DeviceLike, choose_device, hardware_of
from clarinet.session import Session

_MOST_SESSIONS = 64
_DATA = Tensor, Tensor | None, Tensor | float
_PLAIN = {int, float, str, bool}
_DEVICE = inspect.Parameter("device", inspect.Parameter.KEYWORD_ONLY, default="auto")


@dataclass(frozen=True)
class Rows:
    """A list whose length depends on the data. The caller gets the first `count` of `rows`."""

    rows: Tensor
    count: Tensor


def on_any_array(function: Callable[..., Any]) -> Callable[..., Any]:
    """Parameters that are annotated as tensors take arrays and numbers too; the rest are options.

    Only options are part of the kernels, so the former may change from call to call at no cost.
    """
    signature = inspect.signature(function)
    parameters = list(signature.parameters.values())
    positional = [x.name for x in parameters if x.kind != x.KEYWORD_ONLY]
    data = {x.name for x in parameters if x.annotation in _DATA}
    lists = {x.name for x in parameters if x.annotation == list[Tensor]}
    has_rows = "Rows" in str(signature.return_annotation)

    @functools.wraps(function)
    def call(*arguments: Any, device: DeviceLike = "auto", **keywords: Any) -> Any:
        given = dict(zip(positional, arguments, strict=False), **keywords)
        if len(given) != len(arguments) + len(keywords):
            signature.bind(*arguments, **keywords)  # Raises Python's own error.
        inputs: dict[tuple[str, int | None], Any] = {}
        options, is_tracing = {}, False
        for name, value in given.items():
            if name in lists:
                for i, x in enumerate(_listed(name, value)):
                    inputs[name, i] = _accepted(name, x)
                    is_tracing |= isinstance(x, Tensor)
            elif name in data and not (value is None is signature.parameters[name].default):
                inputs[name, None] = _accepted(name, value)
                is_tracing |= isinstance(value, Tensor)
            else:
                options[name] = value if type(value) in _PLAIN else _frozen(value)
        try:
            if is_tracing:
                tensors = {place: as_tensor(x) for place, x in inputs.items()}
                return _rebuilt(_traced(function, tensors, options), _trimmed_while_tracing)
            if not inputs:
                function(**options)  # Raises Python's own error.
            values = list(inputs.values())
            target = _device_for(values, device)
            program = _program(function, tuple(inputs), tuple(options.items()), target)
            return program.run_and_trim(values) if has_rows else program.run(values)
        except LimitError:
            raise
        except ModelError as error:
            raise InputError(f"{function.__name__}: {error}") from None

    call.__signature__ = signature.replace(parameters=[*parameters, _DEVICE])  # type: ignore[attr-defined]
    return call


class _Program:
    """A function with its options, on a device."""

    def __init__(
        self,
        function: Callable[..., Any],
        places: tuple[tuple[str, int | None], ...],
        options: tuple[tuple[str, Hashable], ...],
        device: Device,
    ) -> None:
        self._layout: Any = None

        def outputs(*tensors: Tensor) -> list[Tensor]:
            self._layout = _traced(function, dict(zip(places, tensors, strict=True)), dict(options))
            leaves: list[Any] = []
            _rebuilt(self._layout, leaves.append)
            return [y for x in leaves for y in ((x.rows, x.count) if isinstance(x, Rows) else (x,))]

        names = [name if index is None else f"{name}_{index}" for name, index in places]
        self._session = Session(outputs, device=device, input_names=names)
        hardware = hardware_of(device)
        self._works_in_place = hardware is not None and hardware.profile.reads_in_place

    def run(self, values: list[Value]) -> Any:
        results = self._session(*values)
        if not isinstance(results, list) and isinstance(self._layout, Tensor):
            return results
        pending = iter(results if isinstance(results, list) else [results])
        return _rebuilt(self._layout, lambda _: next(pending))

    def run_and_trim(self, values: list[Value]) -> Any:
        """The results stay on the device until the lists are cut to their length."""
        to_host = not any(isinstance(x, DeviceArray) for x in values)
        if to_host and not self._works_in_place:
            values = [to_device(values[0], self._session.device), *values[1:]]
        pending = iter(self._session(*values))

        def finished(leaf: Tensor | Rows) -> Value:
            result: Value = next(pending)
            if not isinstance(result, DeviceArray):
                return result[: next(pending).item()].copy() if isinstance(leaf, Rows) else result
            if isinstance(leaf, Rows):
                result = first_rows(result, next(pending).numpy().item())
            return result.numpy() if to_host else result

        return _rebuilt(self._layout, finished)


_program = functools.lru_cache(_MOST_SESSIONS)(_Program)


def _traced(
    function: Callable[..., Any],
    tensors: Mapping[tuple[str, int | None], Tensor],
    options: Mapping[str, Any],
) -> Any:
    arguments = dict(options)
    for (name, index), x in tensors.items():
        arguments[name] = x if index is None else [*arguments.get(name, ()), x]
    return function(**arguments)


def _rebuilt(result: Any, change: Callable[[Any], Any]) -> Any:
    """A function's result, which may be a list or a tuple, with each of its parts changed."""
    if not isinstance(result, list | tuple):
        return change(result)
    return getattr(result, "_make", type(result))([change(x) for x in result])


def _trimmed_while_tracing(leaf: Tensor | Rows) -> Tensor:
    return leaf.rows[: read_count(leaf.count)] if isinstance(leaf, Rows) else leaf


def _listed(name: str, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple) or not value:
        raise InputError(f"{name} has to be a list of images, not {type(value).__name__}")
    return list(value)


def _accepted(name: str, value: Any) -> Tensor | Value:
    """Python's numbers have 64 bits, which most devices are slow at or lack."""
    if isinstance(value, Tensor | DeviceArray):
        return value
    if type(value) is int and abs(value) < 2**31:
        return np.array(value, INT32)
    array = as_host_array(name, captured(value))
    if array.dtype.itemsize < 8:
        return array
    narrow: Array = array.astype(FLOAT32 if array.dtype.kind == "f" else INT32)
    return narrow if array.dtype.kind == "f" or (narrow == array).all() else array.astype(INT64)


def _frozen(option: Any) -> Any:
    if isinstance(option, np.ndarray | np.generic):
        option = captured(option).tolist()
    if isinstance(option, Tensor | DeviceArray | dict | set):
        raise InputError(f"an option has to be a plain value, not {type(option).__name__}")
    return tuple(map(_frozen, option)) if isinstance(option, list | tuple) else option


def _device_for(values: list[Value], wanted: DeviceLike) -> Device:
    if wanted == "auto":
        for x in values:
            if isinstance(x, DeviceArray):
                return x.device
    if isinstance(wanted, str):
        return _device_called(wanted, os.environ.get("CLARINET_DEVICE") if wanted == "auto" else "")
    return choose_device(wanted)


@functools.lru_cache(_MOST_SESSIONS)
def _device_called(name: str, _default: str | None) -> Device:
    """Choosing one takes as long as a GPU does for a small filter."""
    return choose_device(name)
