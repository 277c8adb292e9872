"""Checking what a run is given against what the model declares."""

import itertools
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from clarinet.errors import InputError, OverflowWarning, warn
from clarinet.frontends.model import Model, TensorInfo, static_type
from clarinet.ir.captures import captured
from clarinet.ir.limits import MOST_ELEMENTS
from clarinet.ir.types import FLOAT16, FLOAT32, FLOAT64, Array, DType, Shape
from clarinet.runtime.arrays import DeviceArray, Value, as_host_array, to_device
from clarinet.runtime.device import Device
from clarinet.session.signatures import Shapes, Signature

if TYPE_CHECKING:
    from clarinet.ir.tensor import Tensor


def by_name(model: Model, values: Sequence[Any]) -> dict[str, Any]:
    if len(values) != len(model.inputs):
        raise InputError(
            f"the model takes {len(model.inputs)} inputs ({_names(model.inputs)}), "
            f"but got {len(values)}"
        )
    return {info.name: value for info, value in zip(model.inputs, values, strict=True)}


def declarations(model: Model, feed: Mapping[str, Any]) -> list[TensorInfo]:
    """The declaration of each input in `feed`, in the model's order."""
    if not isinstance(feed, Mapping):
        raise InputError(f"pass the inputs as a dict with the keys {_names(model.inputs)}")
    given = [info for info in (*model.inputs, *model.optional_inputs) if info.name in feed]
    if len(given) < len(feed):
        unknown = next(name for name in feed if all(info.name != name for info in given))
        raise InputError(f"the model has no input {unknown!r}; it takes {_names(model.inputs)}")
    if missing := [info for info in model.inputs if info.name not in feed]:
        raise InputError(f"no value was given for the input {_names(missing)}")
    return given


def shapes_of(model: Model, shapes: Mapping[str, Any] | Sequence[Any]) -> dict[str, Shapes]:
    """For `prepare`, which takes shapes or arrays."""
    if not isinstance(shapes, Mapping | Sequence):
        raise InputError(f"pass the shapes as a dict with the keys {_names(model.inputs)}")
    fixed = {x.name: type.shape for x in model.inputs if (type := static_type(x))}
    given = fixed | dict(shapes if isinstance(shapes, Mapping) else by_name(model, shapes))
    return {info.name: _shapes_of(info, given[info.name]) for info in declarations(model, given)}


def _shapes_of(info: TensorInfo, example: Any) -> Shapes:
    if isinstance(example, np.ndarray):
        example = _converted(info, example)
    if isinstance(example, np.ndarray | DeviceArray):
        _check_exact(info, example)
        return Shapes(example.shape, example.dtype, example)
    is_listed = isinstance(example, Sequence) and not isinstance(example, range)
    if not is_listed or not all(map(_is_extent, example)):
        raise InputError(
            f"input {info.name!r} needs a shape such as (1, 128) or (1, range(1, 513)), "
            f"not {example!r}"
        )
    for end in (0, -1):
        _check_shape(info, tuple(n[end] if isinstance(n, range) else int(n) for n in example))
    shape = tuple(n if isinstance(n, range) else int(n) for n in example)
    return Shapes(shape, info.dtype or FLOAT32)


def _is_extent(n: object) -> bool:
    if isinstance(n, range):
        return bool(n) and 0 <= min(n[0], n[-1]) <= max(n[0], n[-1]) <= MOST_ELEMENTS
    return isinstance(n, int | np.integer) and bool(n >= 0)


def check_sizes(model: Model, signature: Signature, sizes: Sequence[int]) -> None:
    """`sizes` start with the extents of all inputs."""
    declared, remaining = {x.name: x for x in (*model.inputs, *model.optional_inputs)}, iter(sizes)
    for name, _, rank in signature:
        _check_shape(declared[name], tuple(itertools.islice(remaining, rank)))


def checked_values(model: Model, feed: Mapping[str, Any], device: Device) -> dict[str, Value]:
    return {x.name: checked_value(x, feed[x.name], device) for x in declarations(model, feed)}


def checked_value(info: TensorInfo, value: Any, device: Device) -> Value:
    if isinstance(value, DeviceArray):
        if value.device != device:
            raise InputError(
                f"input {info.name!r} is on {value.device.name}, but the session runs on "
                f"{device.name}; use to_device(array, session.device)"
            )
        _check_shape(info, value.shape)
        if info.dtype is None or value.dtype == info.dtype:
            return value
        return to_device(_converted(info, value.numpy()), device)  # It may lack the wider type.
    array = _converted(info, value)
    _check_shape(info, array.shape)
    return array


def all_on_host(values: Mapping[str, Value]) -> bool:
    """If they are, so are the results."""
    return not any(isinstance(x, DeviceArray) for x in values.values())


def is_tensor(value: object) -> TypeGuard["Tensor"]:
    """Whoever has one has imported the primitives, and the others need not wait for them."""
    return isinstance(value, getattr(sys.modules.get("clarinet.ir.tensor"), "Tensor", ()))


def checked_tensor(info: TensorInfo, value: Any) -> "Tensor":
    """An input of a session that is called inside a traced function."""
    from clarinet.ir.tensor import as_tensor

    tensor = value if is_tensor(value) else as_tensor(_converted(info, captured(value)))
    _check_exact(info, tensor)
    return tensor


def _converted(info: TensorInfo, value: Any) -> Array:
    """`value` in the declared type, if that loses nothing but the precision of floats."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.name == "bfloat16":
        value = value.astype(FLOAT32)
    array = as_host_array(f"input {info.name!r}", value)
    found = array.dtype
    # NumPy's float64 is mostly an accident, and most devices lack it.
    wanted = info.dtype or (FLOAT32 if found == FLOAT64 else found)
    if found == wanted:
        return array
    is_plain_numbers = not isinstance(value, np.ndarray | np.generic) and found.kind != "b"
    if wanted.kind == "f" and (found.kind == "f" or is_plain_numbers):
        with np.errstate(over="ignore"):
            converted = array.astype(wanted)
        if wanted == FLOAT16 and (np.isinf(converted) & np.isfinite(array)).any():
            warn(
                f"input {info.name!r} is float16, so its values beyond 65,504 become infinite",
                OverflowWarning,
            )
        return converted
    if is_plain_numbers and not array.size:  # NumPy takes an empty list for floats.
        return array.astype(wanted)
    if wanted.kind in "iu" and found.kind in "iu":
        converted = array.astype(wanted)
        if not np.array_equal(converted, array):
            raise InputError(f"input {info.name!r} has values that do not fit in {wanted}")
        return converted
    raise _wrong_type(info, found)


def _check_exact(info: TensorInfo, value: "Tensor | Value") -> None:
    if info.dtype is not None and value.dtype != info.dtype:
        raise _wrong_type(info, value.dtype)
    _check_shape(info, value.extents if is_tensor(value) else value.shape)


def _wrong_type(info: TensorInfo, found: DType) -> InputError:
    if info.quantization and info.dtype and found.kind == "f":
        scale, zero_point = info.quantization.scale[0], info.quantization.zero_point[0]
        limits = np.iinfo(info.dtype)
        return InputError(
            f"input {info.name!r} is quantized {info.dtype}, not {found}; convert it with "
            f"np.round(x / {scale:.8g} + {zero_point}).clip({limits.min}, {limits.max})"
            f'.astype("{info.dtype}")'
        )
    return InputError(
        f"input {info.name!r} has to be {info.dtype}, not {found}; scale it as the model expects "
        f'and convert it with astype("{info.dtype}")'
    )


def _check_shape(info: TensorInfo, shape: Shape) -> None:
    if fits(info, shape):
        return
    channels_first = (*shape[:-3], *shape[-1:], *shape[-3:-1])
    channels_last = (*shape[:-3], *shape[-2:], *shape[-3:-2])
    mends = {
        "add a batch axis with x[None]": (1, *shape),
        "move the channels first with x.transpose(0, 3, 1, 2)": channels_first,
        "move the channels last with x.transpose(0, 2, 3, 1)": channels_last,
        "use x.transpose(2, 0, 1)[None]": (1, *channels_first),
        "use x.transpose(1, 2, 0)[None]": (1, *channels_last),
    }
    mend = next(
        (
            f"; {m}"
            for m, s in mends.items()
            if fits(info, s) and ("transpose" not in m or len(s) == 4)
        ),
        "",
    )
    raise InputError(
        f"input {info.name!r} has to have the shape {info.shape}, not {list(shape)}{mend}"
    )


def fits(info: TensorInfo, shape: Shape) -> bool:
    return info.shape is None or (
        len(info.shape) == len(shape)
        and all(not isinstance(n, int) or n == m for n, m in zip(info.shape, shape, strict=True))
    )


def _names(infos: Sequence[TensorInfo]) -> str:
    return ", ".join(repr(info.name) for info in infos)
