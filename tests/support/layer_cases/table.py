"""The tables in docs/layers.md, and the means to give each of their rows its cases."""

import itertools
import re
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from clarinet import Quantization, nn

PAGE = (Path(__file__).parents[3] / "docs" / "layers.md").read_text()
# A row's first cell, which names it, and its call.
ROWS = re.findall(r"^\| (`.*?) \| `(.*?)` \|", PAGE.partition("\n## Arm NN\n")[2], re.MULTILINE)
CALLS = {name.replace("`", ""): call for name, call in ROWS}

# A "q" marks a quantized type.
F = ("float32", "float16")
Q8 = ("quint8", "qint8")
NUMBERS = (*F, *Q8, "qint16", "int32")
ANY = (*NUMBERS, "bool")
LAYOUTS = ("channels_first", "channels_last")
BOTH = (False, True)


@dataclass(frozen=True)
class Data:
    """A tensor argument: an input of the traced function, unless it is constant."""

    stored: np.ndarray
    quantization: Quantization = None
    is_constant: bool = False

    @property
    def real(self):
        if self.quantization is None:
            kind = self.stored.dtype.kind
            return self.stored.astype({"f": np.float64, "b": bool}.get(kind, np.int64))
        shape = [-1 if axis == self.quantization.axis else 1 for axis in range(self.stored.ndim)]
        zero, scale = self.quantization.zero_point, self.quantization.scale
        return (self.stored.astype(float) - np.reshape(zero, shape)) * np.reshape(scale, shape)

    def like(self, real):
        """Real values, stored as these are."""
        if self.quantization:
            real = np.rint(real / self.quantization.scale[0]) + self.quantization.zero_point[0]
        return Data(np.asarray(real).astype(self.stored.dtype), self.quantization)

    def transpose(self, *order):
        """Like NumPy's, which lets the oracles' helpers for layouts serve both."""
        quantization = self.quantization
        if quantization and quantization.axis is not None:
            axis = order.index(quantization.axis)
            quantization = Quantization(quantization.scale, quantization.zero_point, axis)
        return replace(self, stored=self.stored.transpose(order), quantization=quantization)

    @property
    def ndim(self):
        return self.stored.ndim


class Maker:
    """Seeded data of one type. With "/channel", weights have a scale for each output."""

    def __init__(self, kind, seed, constant_weights=True):
        self.kind, _, self.per_channel = kind.partition("/")
        self.is_quantized = kind.startswith("q")
        self.generator = np.random.default_rng(zlib.crc32(seed.encode()))
        self.constant_weights = constant_weights

    def __call__(self, *shape, positive=False, kind=None):
        kind, generator = kind or self.kind, self.generator
        if kind == "bool":
            return Data(generator.random(shape) < 0.5)
        if kind.startswith("float"):
            return Data(generator.uniform(0.2 if positive else -4, 4, shape).astype(kind))
        if not kind.startswith("q"):
            low = 1 if positive else 0 if kind.startswith("u") else -9
            return Data(generator.integers(low, 10, shape).astype(kind))
        limits = np.iinfo(kind[1:])
        middle = (limits.min + limits.max + 1) // 2
        zero = 0 if kind == "qint16" else middle + int(generator.integers(3, 20))
        stored = generator.integers(zero + 1 if positive else limits.min, limits.max + 1, shape)
        scale = generator.uniform(6, 9) / (limits.max - limits.min)
        return Data(stored.astype(limits.dtype), Quantization(scale, zero))

    def weights(self, *shape):
        """Their outputs run along the first axis."""
        weights = self(*shape, kind="qint8" if self.per_channel else None)
        if self.per_channel:
            scales = self.generator.uniform(0.01, 0.03, shape[0])
            weights = replace(weights, quantization=Quantization(scales, axis=0))
        return replace(weights, is_constant=self.constant_weights)

    def bias(self, x, weights, *shape):
        """A bias whose last axis runs over the outputs, and its real values."""
        if not self.is_quantized:
            bias = self.weights(*shape)
            return bias, bias.real
        steps = self.generator.integers(-5000, 5000, shape).astype(np.int32)
        unit = x.quantization.scale[0] * np.array(weights.quantization.scale)
        return Data(steps, is_constant=self.constant_weights), steps * unit


@dataclass(frozen=True)
class Variant:
    """A row's call with values for its names, and what an oracle says that it gives."""

    label: str
    call: str
    arguments: dict
    expected: list

    @property
    def inputs(self):
        return [x.stored for x in _leaves(self.arguments) if not x.is_constant]

    def function(self, *inputs):
        """Runs the documented call."""
        tensors = iter(inputs)

        def bound(x):
            if isinstance(x, dict):
                return {name: bound(item) for name, item in x.items()}
            if not isinstance(x, Data):
                return [bound(item) for item in x] if isinstance(x, list) else x
            tensor = nn.cast(x.stored, x.stored.dtype) if x.is_constant else next(tensors)
            return nn.quantized(tensor, x.quantization) if x.quantization else tensor

        names = bound(self.arguments) | {"nn": nn, "np": np, "Quantization": Quantization}
        *statements, result = self.call.split("; ")
        exec("\n".join(statements), names)
        return eval(result, names)


def _leaves(x):
    """The `Data` in nested dicts and lists, in order."""
    if isinstance(x, dict | list):
        return [leaf for y in (x.values() if isinstance(x, dict) else x) for leaf in _leaves(y)]
    return [x] if isinstance(x, Data) else []


CASES = {}


def case(*rows, types, settings=({},), **choices):
    """Registers a function for some rows, to be called with every combination of its options.

    It gets a `Maker`, one dict of `settings` and one of each of `choices`, which the call sees too.
    It returns the call's other names and the results. A result in float64 is expected in the type
    that the layer computes for the data. With `run_time`, weights are inputs.
    """

    def register(function):
        for row in rows:
            assert row not in CASES, f"{row} has two cases"
            CASES[row] = function, types, settings, choices
        return function

    return register


def variants(row):
    function, types, settings, choices = CASES[row]
    for kind, setting, *chosen in itertools.product(types, settings, *choices.values()):
        options = {**setting, **dict(zip(choices, chosen, strict=True))}
        shown = {name: getattr(x, "__name__", x) for name, x in options.items()}
        make = Maker(kind, f"{kind} {shown}", not options.pop("run_time", False))
        arguments, results = function(make, **options)
        floats = "float16" if kind == "float16" else "float32"
        expected = [
            x if isinstance(x, Data) else Data(x.astype(floats) if x.dtype == float else x)
            for x in (results if isinstance(results, list) else [results])
        ]
        yield Variant(f"{row}: {kind} {shown}", CALLS[row], options | arguments, expected)
