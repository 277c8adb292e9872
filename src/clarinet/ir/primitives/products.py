"""Primitives that sum products: matrix multiplication and convolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clarinet.errors import ModelError
from clarinet.ir.primitives.base import Primitive
from clarinet.ir.primitives.window import Window
from clarinet.ir.types import Array, DType, TensorType, compute_type


@dataclass(frozen=True)
class MatMul(Primitive):
    """(*batch, rows, depth) times (*batch, depth, columns).

    With `sum_type`, the inputs may be any narrower integers, and the result has that type.
    """

    sum_type: DType | None = None

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        a, b = inputs
        _check_factors(inputs, self.sum_type)
        if a.shape[-1] != b.shape[-2] or a.shape[:-2] != b.shape[:-2]:
            raise ModelError(f"matrices of shapes {a.shape} and {b.shape} cannot be multiplied")
        return [TensorType((*a.shape[:-1], b.shape[-1]), self.sum_type or a.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        a, b = inputs
        return [np.matmul(a, b, dtype=self.sum_type or compute_type(a.dtype))]


@dataclass(frozen=True)
class Convolution(Primitive):
    """Correlates (batch, *spatial, channels) with weights (filters, *window, channels / groups).

    A bias is not part of it: like an activation, it is a map that fusion appends. The padding
    holds `fill`, and `sum_type` is as for `MatMul`.
    """

    window: Window
    groups: int
    sum_type: DType | None = None
    fill: int = 0

    def infer(self, inputs: Sequence[TensorType]) -> list[TensorType]:
        x, weights = inputs
        _check_factors(inputs, self.sum_type)
        batch, *spatial, channels = x.shape
        filters, depth = weights.shape[0], weights.shape[-1]
        if self.groups < 1 or filters % self.groups:
            raise ModelError(f"{filters} filters cannot be split into {self.groups} groups")
        if channels != depth * self.groups:
            raise ModelError(
                f"the input has {channels} channels, but the weights expect {depth * self.groups}"
            )
        if weights.shape[1:-1] != self.window.size:
            raise ModelError(f"weights of shape {weights.shape} do not fit {self.window.size}")
        if self.fill and not np.iinfo(x.dtype).min <= self.fill <= np.iinfo(x.dtype).max:
            raise ModelError(f"the input's zero point, {self.fill}, does not fit in {x.dtype}")
        extents = self.window.output_extents(tuple(spatial))
        return [TensorType((batch, *extents, filters), self.sum_type or x.dtype)]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        (output,) = self.infer([TensorType(x.shape, x.dtype) for x in inputs])
        x, weights = (array.astype(compute_type(output.dtype), copy=False) for array in inputs)
        pixels, filters = np.prod(output.shape[:-1]), len(weights) // self.groups
        depth, taps = weights.shape[-1], np.prod(self.window.size)
        by_tap = weights.reshape(self.groups, filters, taps, depth).transpose(2, 0, 3, 1)
        total = np.zeros((self.groups, pixels, filters), x.dtype)
        for tap, matrices in zip(self.window.taps(x, self.fill), by_tap, strict=True):
            total += tap.reshape(pixels, self.groups, depth).swapaxes(0, 1) @ matrices.copy()
        return [total.swapaxes(0, 1).reshape(output.shape)]


def _check_factors(inputs: Sequence[TensorType], sum_type: DType | None) -> None:
    if sum_type is not None and sum_type.kind != "f" and any(x.dtype.kind == "f" for x in inputs):
        raise ModelError(f"products of floats cannot be summed in {sum_type}")
