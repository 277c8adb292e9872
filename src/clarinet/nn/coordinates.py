"""Where in the input each output of a resized axis lies."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from clarinet.ir import limits
from clarinet.ir.operations import OPERATIONS
from clarinet.ir.tensor import Tensor, elementwise
from clarinet.ir.types import FLOAT32, FLOAT64, INT32, Array

Coordinates: TypeAlias = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
]
Rounding: TypeAlias = Literal["half_up", "half_down", "floor", "ceil"]
Arithmetic: TypeAlias = Literal["exact", "onnx", "tensorflow", "opencv"]
"""Each library rounds positions in its own way, and their last bit can decide between pixels."""

Positions = TypeVar("Positions", Tensor, Array)

_ZERO, _HALF, _ONE = Fraction(0), Fraction(1, 2), Fraction(1)
_ROUNDINGS: dict[Rounding, tuple[str, float]] = {
    "half_up": ("floor", 0.5),
    "half_down": ("ceil", -0.5),
    "floor": ("floor", 0),
    "ceil": ("ceil", 0),
}


@dataclass(frozen=True)
class AxisMap:
    """Output i of `new` lies at ``(i + center) * span / scale + shift`` among `old` inputs."""

    old: int
    new: int
    center: Fraction
    span: Fraction
    scale: Fraction
    shift: Fraction

    def positions(self, arithmetic: Arithmetic) -> Array:
        step = self.span / self.scale
        if arithmetic == "exact":
            # One division of whole numbers: a tie or an integer comes out as just that.
            start = self.center * step + self.shift
            unit = math.lcm(step.denominator, start.denominator)
            steps = limits.counting(self.new, FLOAT64) * float(step * unit)
            return (steps + float(start * unit)) / float(unit)
        index = limits.counting(self.new, FLOAT64 if arithmetic == "opencv" else FLOAT32)
        index = index + float(self.center)
        if arithmetic == "onnx":
            return index * float(self.span) / float(self.scale) + float(self.shift)
        factor = float(step) if arithmetic == "tensorflow" else self.span / float(self.scale)
        return index * factor + float(self.shift)

    def fixed_point_positions(self, bits: int) -> Array:
        """With so many fractional bits. As in TFLite, the step is rounded before it is repeated."""
        step = math.floor(self.span / self.scale * 2**bits + _HALF)
        start = math.floor(self.center * step) + math.floor(self.shift * 2**bits)
        return np.asarray(limits.counting(self.new) * step + start)

    def nearest(self, rounding: Rounding, arithmetic: Arithmetic) -> Array:
        """The input that each output copies."""
        whole = rounded(self.positions(arithmetic), rounding)
        return np.clip(whole, 0, self.old - 1).astype(INT32)


def resizing(old: int, new: int, coordinates: Coordinates, scale: float | None = None) -> AxisMap:
    """`scale` replaces the ratio of the sizes."""
    ratio = Fraction(new, old)
    if scale is not None and np.float32(scale) != np.float32(ratio):
        ratio = simplest_fraction(scale)
    if coordinates == "align_corners":
        return AxisMap(old, new, _ZERO, Fraction(old - 1), Fraction(max(new - 1, 1)), _ZERO)
    if coordinates == "asymmetric" or (coordinates == "pytorch_half_pixel" and new == 1):
        return AxisMap(old, new, _ZERO, _ONE, ratio, _ZERO)
    shift = _ZERO if coordinates == "tf_half_pixel_for_nn" else -_HALF
    if coordinates == "half_pixel_symmetric":
        shift += (old - new / ratio) / 2
    return AxisMap(old, new, _HALF, _ONE, ratio, shift)


def cropping(old: int, new: int, start: float, end: float) -> AxisMap:
    """Outputs from `start` to `end`, on a scale on which the inputs run from 0 to 1."""
    first, last = (simplest_fraction(x) * (old - 1) for x in (start, end))
    if new == 1:
        return AxisMap(old, new, _HALF, last - first, _ONE, first)
    return AxisMap(old, new, _ZERO, last - first, Fraction(new - 1), first)


def simplest_fraction(number: float) -> Fraction:
    """What a float32 stands for: 7/10 for 0.7, whose bits say a little less."""
    stored = np.float32(number)
    guesses = (Fraction(float(stored)).limit_denominator(2**n) for n in itertools.count())
    return next(guess for guess in guesses if np.float32(guess) == stored)


def rounded(positions: Positions, rounding: Rounding) -> Positions:
    operation, offset = _ROUNDINGS[rounding]
    if offset:
        positions = positions + offset
    if isinstance(positions, Tensor):
        return elementwise(operation, positions)
    return np.asarray(OPERATIONS[operation].numpy(positions))
