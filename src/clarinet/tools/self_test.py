"""A self-test for a driver that nobody has tried: each family of kernels against the reference."""

import platform
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np

import clarinet
from clarinet import nn, vision
from clarinet.errors import FallbackWarning
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import Array, Precision, Shape
from clarinet.nn import sequential
from clarinet.opencl import Hardware
from clarinet.runtime.device import Device
from clarinet.runtime.measuring import current_measurement, measured_profile, summary_of_measuring
from clarinet.session import Session
from clarinet.tools.comparison import TOLERANCES, errors_of


class Check(NamedTuple):
    name: str
    function: Callable[[Tensor], Sequence[Tensor]]
    shapes: Sequence[Shape]
    """The second and later ones get kernels that take their extents as arguments."""
    dtype: str = "float32"
    precision: Precision = "fp32"


class Outcome(NamedTuple):
    passed: bool
    remark: str
    seconds: float


def _random(*shape: int, dtype: str = "float32") -> Array:
    values = np.random.default_rng(shape).uniform(-1, 1, shape)
    return values.astype(dtype) if "float" in dtype else (values * 128).astype(int).astype(dtype)


def _functions(x: Tensor) -> list[Tensor]:
    return [nn.gelu(x) + nn.sigmoid(x) * nn.sin(x) - nn.tanh(x), nn.log(x), nn.argmax(x, 1)]


def _movement(x: Tensor) -> list[Tensor]:
    padded = nn.pad(x.transpose(2, 0, 1), (0, 1, 2), mode="reflect")
    return [nn.concatenate([padded, padded[::-1]], 1), nn.take(x, np.array([4, 0, -1]), 1)]


def _reductions(x: Tensor) -> list[Tensor]:
    return [nn.softmax(x), nn.layer_norm(x), nn.mean(x, 0), nn.max(x)]


def _attention(x: Tensor) -> list[Tensor]:
    queries = nn.matmul(x, _random(32, 32) / 16)
    return [nn.matmul(nn.softmax(nn.matmul(queries, x.transpose(0, 2, 1))), x)]


def _convolutions(x: Tensor) -> list[Tensor]:
    x = nn.relu(nn.conv(x, _random(48, 3, 3, 3), _random(48), stride=2, padding=1))
    x = nn.relu(nn.conv(x, _random(48, 48, 3, 3) / 8, padding=1)) + x
    x = nn.conv(nn.conv(x, _random(48, 1, 3, 3), padding=1, groups=48), _random(19, 48, 1, 1))
    return [nn.max_pool(x, 3, stride=2)]


def _integers(x: Tensor) -> list[Tensor]:
    sums = nn.matmul_integer(x, _random(37, 21, dtype="int8"))
    return [sums, (sums >> 9).astype("int8")]


def _sequences(x: Tensor) -> list[Tensor]:
    return [sequential.cumsum(x, 1), *sequential.top_k(x, 5)]


def _images(x: Tensor) -> list[Tensor]:
    smooth = vision.gaussian_blur(x)
    return [smooth, vision.equalize_histogram(x), vision.canny(smooth, 20, 60)]


CHECKS = (
    Check("functions", _functions, [(13, 37)]),
    Check("movement", _movement, [(3, 5, 7)]),
    Check("reductions", _reductions, [(7, 1021)]),
    Check("products at three sizes", _attention, [(2, 67, 32), (1, 5, 32), (3, 130, 32)]),
    Check("convolutions", _convolutions, [(1, 3, 79, 83)]),
    Check("convolutions in fp16", _convolutions, [(2, 3, 19, 23)], precision="fp16"),
    Check("8-bit products", _integers, [(29, 37)], "int8"),
    Check("scans and sorting", _sequences, [(3, 131)]),
    Check("images", _images, [(41, 67)], "uint8"),
    Check("large transfers", lambda x: [x + 1], [(1_000_003,)], "int32"),
)


def run_check(check: Check, device: Device) -> Outcome:
    start = time.perf_counter()
    try:
        with warnings.catch_warnings(action="ignore", category=FallbackWarning):
            worst, on_host = _worst_error(check, device)
    except Exception as error:
        return Outcome(False, f"{type(error).__name__}: {error}", time.perf_counter() - start)
    tolerance = TOLERANCES[check.precision] if "float" in check.dtype else 0
    remark = f"relative error {worst:.1g}" + ", partly on the host" * on_host
    return Outcome(worst <= tolerance, remark, time.perf_counter() - start)


def _worst_error(check: Check, device: Device) -> tuple[float, bool]:
    reference, errors = Session(check.function, device="reference"), []
    with Session(check.function, device=device, precision=check.precision) as session:
        for shape in check.shapes:
            feed = {"x": _random(*shape, dtype=check.dtype)}
            pairs = zip(session.run(None, feed), reference.run(None, feed), strict=True)
            errors += [errors_of(*pair)[0] for pair in pairs]
        return max(errors), any(x.where == "host" for x in session.placement)


def facts(hardware: Hardware) -> Iterator[tuple[str, Any]]:
    """What a bug report should say of the software and the device."""
    yield "Clarinet", clarinet.__version__
    yield "Python", f"{platform.python_version()} on {platform.platform()}"
    yield "packages", ", ".join(f"{x} {metadata.version(x)}" for x in ("pyopencl", "numpy"))
    yield "device", f"{hardware.name} ({hardware.kind}, {hardware.memory / 2**30:.1f} GiB)"
    yield "driver", hardware.driver
    yield "versions", hardware.versions
    yield "extensions", " ".join(hardware.extensions)
    profile = measured_profile(hardware)
    yield "profile", ", ".join(f"{key}={x}" for key, x in vars(profile).items() if x)
    if measured := current_measurement(hardware):
        yield "first use", summary_of_measuring(hardware)
        yield "trials", "; ".join(f"{name}: {x}" for name, x in measured.trials.items())
