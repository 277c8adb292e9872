"""Reading a tensor between its elements, at positions that are known only at run time."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from clarinet import nn
from clarinet.ir.halves import narrowed
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import INT32, DType
from clarinet.nn.movement import gather
from clarinet.nn.resizing import cubic_weights


@dataclass(frozen=True)
class Taps:
    """The elements along one axis that make up each sample, and their weights.

    The first axis of both tensors counts the taps; the others broadcast against the result.
    """

    indices: Tensor
    weights: Tensor

    def clamped(self, extent: Tensor) -> "Taps":
        return Taps(nn.clip(self.indices, 0, extent - 1), self.weights)

    def zero_outside(self, extent: Tensor) -> "Taps":
        is_inside = (self.indices >= 0) & (self.indices < extent)
        return Taps(self.indices, nn.where(is_inside, self.weights, 0))

    def mirrored(self, extent: Tensor, *, repeat_edge: bool) -> "Taps":
        period = nn.maximum(2 * (extent - 1 + repeat_edge), 1)
        folded = nn.remainder(self.indices, period)
        return Taps(nn.minimum(folded, period - repeat_edge - folded), self.weights)


def _neighbours(positions: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """The `reach` elements on either side of each position, and how far away they are."""
    steps = np.arange(1 - reach, reach + 1).reshape(-1, *[1] * positions.ndim)
    below = nn.floor(positions)
    return (below + steps).astype(INT32), abs(positions - below - steps)


def nearest_taps(positions: Tensor) -> Taps:
    return Taps(nn.round(positions).astype(INT32)[None], as_tensor([1], positions.dtype))


def linear_taps(positions: Tensor) -> Taps:
    indices, distance = _neighbours(positions, 1)
    return Taps(indices, 1 - distance)


def cubic_taps(positions: Tensor, a: float = -0.75) -> Taps:
    indices, distance = _neighbours(positions, 2)
    return Taps(indices, nn.where(distance <= 1, *cubic_weights(distance, a)))


def interpolate(
    x: Tensor,
    taps: Mapping[int, Taps],
    shape: Sequence[int],
    combine: Callable[[Tensor, Tensor], Tensor] = nn.add,
) -> Tensor:
    """Samples of `x` in a tensor of `shape`, given the taps along some of its axes.

    Each combination of taps is one gather, with the weighing and the sum fused into it, so nothing
    larger than the result is stored.
    """

    def term(choice: Sequence[int]) -> Tensor:
        chosen = list(zip(taps.items(), choice, strict=True))
        values = gather(x, {axis: along.indices[i] for (axis, along), i in chosen}, shape)
        return reduce(nn.multiply, (along.weights[i] for (_, along), i in chosen), values)

    choices = itertools.product(*(range(len(along.indices)) for along in taps.values()))
    return reduce(combine, map(term, choices))


def rounded_to(samples: Tensor, dtype: DType) -> Tensor:
    """Samples in the type of the tensor that they were taken from."""
    return narrowed(samples if dtype.kind == "f" else nn.round(samples), dtype)
