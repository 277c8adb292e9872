"""Where in the input each output of a resized axis lies."""

import itertools
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from clarinet.ir import limits
from clarinet.ir.operations import OPERATIONS
from clarinet.ir.tensor import Tensor, as_tensor, elementwise, iota
from clarinet.ir.types import FLOAT32, FLOAT64, INT32, INT64, Array
from clarinet.nn.elementwise import clip
from clarinet.symbolic import Extent, exact_quotient, indicator, is_static, maximum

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

_FLOAT32_STEPS = 2**23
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

    def nearest(self, rounding: Rounding, arithmetic: Arithmetic) -> Array:
        """The input that each output copies."""
        whole = rounded(self.positions(arithmetic), rounding)
        return np.clip(whole, 0, self.old - 1).astype(INT32)


def resizing(old: int, new: int, coordinates: Coordinates, scale: float | None = None) -> AxisMap:
    """`scale` replaces the ratio of the sizes. Symbolic sizes are pinned."""
    old, new = int(old), int(new)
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


@dataclass(frozen=True)
class AxisFormula:
    """An `AxisMap` for symbolic sizes, whose tables the device computes. It is in whole numbers.

    Output i lies at ``((2 * i + center) * span * inputs + shift) / (2 * outputs)``.
    """

    old: Extent
    new: Extent
    center: Extent
    span: Extent
    inputs: Extent
    outputs: Extent
    """The scale is so many of these to so many `inputs`."""
    shift: Extent

    def positions(self, arithmetic: Arithmetic) -> Tensor:
        """In float32, by the steps of `AxisMap.positions`. A device may divide less exactly."""
        center, span, inputs, outputs, shift = (
            as_tensor(n, FLOAT32)
            for n in (self.center, self.span, self.inputs, self.outputs, self.shift)
        )
        index = iota(self.new, FLOAT32) + center / 2
        if arithmetic == "onnx":
            return index * span / (outputs / inputs) + shift / (2 * outputs)
        return index * (span * inputs / outputs) + shift / (2 * outputs)

    def nearest(self, rounding: Rounding) -> Tensor:
        """The input that each output copies, in exact arithmetic."""
        step, unit = 2 * self.span * self.inputs, 2 * self.outputs
        offsets = {"floor": 0, "half_up": self.outputs, "half_down": self.outputs - 1}
        start = self.center * step // 2 + self.shift + offsets.get(rounding, unit - 1)
        fits = is_static(step, unit, start) and self.new * step + abs(start) + unit < 2**31
        dtype = INT32 if fits else INT64
        sums = iota(self.new, dtype) * as_tensor(step, dtype) + as_tensor(start, dtype)
        # The division rounds up only what is negative, and that is clipped anyway.
        whole = elementwise("divide", sums, as_tensor(unit, dtype)).astype(INT32)
        return clip(whole, 0, as_tensor(self.old - 1, INT32))


def resizing_formula(
    old: Extent, new: Extent, coordinates: Coordinates, scale: float | None = None
) -> AxisFormula:
    """As `resizing`, but it pins only where a scale is a fraction of very large numbers."""
    if scale is None:
        outputs, inputs = (new, old) if (times := exact_quotient(new, old)) is None else (times, 1)
    else:
        outputs, inputs = simplest_fraction(scale).as_integer_ratio()
        # The ratio of such sizes might be another fraction, and yet the same float32.
        if outputs * old >= _FLOAT32_STEPS // 2:
            outputs, inputs = resizing(old, new, "asymmetric", scale).scale.as_integer_ratio()
    if coordinates == "align_corners":
        return AxisFormula(old, new, 0, old - 1, 1, maximum(new - 1, 1), 0)
    centers = {"asymmetric": 0, "pytorch_half_pixel": indicator(new - 1)}
    center = centers.get(coordinates, 1)
    shift = 0 if coordinates == "tf_half_pixel_for_nn" else -center * outputs
    if coordinates == "half_pixel_symmetric":
        shift += old * outputs - new * inputs
    return AxisFormula(old, new, center, 1, inputs, outputs, shift)


def cropping(old: int, new: int, start: float, end: float) -> AxisMap:
    """Outputs from `start` to `end`, on a scale on which the inputs run from 0 to 1."""
    old, new = int(old), int(new)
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
