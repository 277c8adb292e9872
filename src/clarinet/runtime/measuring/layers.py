"""The layers on which profiles are timed. They are few, since each takes a driver long to build."""

from typing import NamedTuple

import numpy as np

from clarinet import nn
from clarinet.ir.graph import Graph
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32, Array, TensorType
from clarinet.kernels.targets.profile import Profile

_CHANNELS, _EXPANDED, _DEPTH = 64, 192, 1024
_UNITS_OF_A_SMALL_GPU = 8


class Sample(NamedTuple):
    graph: Graph
    input: Array
    expected: Array


def typical_layers(profile: Profile) -> Sample:
    """Twice a 3x3 convolution and an inverted residual block, then a deep product of few rows."""
    random = np.random.default_rng(0)

    def weight(*shape: int) -> Array:
        return random.standard_normal(shape, np.float32) / np.float32(np.prod(shape[1:]) ** 0.5)

    def conv(x: Tensor, filters: int, size: int, groups: int = 1) -> Tensor:
        taps = weight(filters, size, size, x.extents[-1] // groups)
        bias, padding = weight(filters), size // 2
        return nn.conv(x, taps, bias, padding=padding, groups=groups, layout="channels_last")

    side = 28 if profile.compute_units <= _UNITS_OF_A_SMALL_GPU else 56
    image = random.standard_normal((1, side, side, _CHANNELS), np.float32)
    x = source = Tensor(TensorType(image.shape, FLOAT32))
    for _ in range(2):
        x = nn.relu(conv(x, _CHANNELS, 3))
        expanded = nn.relu(conv(nn.relu(conv(x, _EXPANDED, 1)), _EXPANDED, 3, groups=_EXPANDED))
        x = x + conv(expanded, _CHANNELS, 1)
    graph = Graph((source,), (nn.linear(x.reshape(-1, _DEPTH), weight(256, _DEPTH)),))
    (expected,) = graph.evaluate([image])
    return Sample(graph, image, expected)
