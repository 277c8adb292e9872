"""Three networks of well-known shapes, with seeded weights so that nothing is downloaded."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clarinet import nn
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import Array, Precision, Quantization, Shape

_AFTER_RELU6, _LINEAR = Quantization(6 / 255, -128), Quantization(1 / 8)


class Layers:
    """Those of one trace. It counts the operations of their products, two to a multiply-add."""

    def __init__(self) -> None:
        self.operations = 0
        self._random = np.random.default_rng(0)

    def conv(self, x: Tensor, filters: int, size: int, stride: int = 1, groups: int = 1) -> Tensor:
        weight = self._weight(x, filters, x.shape[1] // groups, size, size)
        bias = self._bias(filters)
        y = nn.conv(x, weight, bias, stride=stride, padding=size // 2, groups=groups)
        return self._counted(y, math.prod(weight.shape[1:]))

    def linear(self, x: Tensor, features: int) -> Tensor:
        depth = x.shape[-1]
        y = nn.linear(x, self._weight(x, features, depth), self._bias(features))
        return self._counted(y, depth)

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        return self._counted(nn.matmul(a, b), a.shape[-1])

    def _weight(self, x: Tensor, *shape: int) -> Tensor | Array:
        """Quantized if `x` is."""
        integers = self._random.integers(-127, 128, shape, np.int8)
        scale = math.sqrt(3 / math.prod(shape[1:])) / 127  # It keeps the variance.
        if x.quantization:
            return nn.quantized(integers, Quantization(scale))
        return np.asarray(integers * np.float32(scale))

    def _bias(self, count: int) -> Array:
        return self._random.standard_normal(count, np.float32) / 10

    def _counted(self, y: Tensor, depth: int) -> Tensor:
        self.operations += 2 * y.size * depth
        return y


def _resnet50(net: Layers, x: Tensor) -> Tensor:
    x = nn.max_pool(nn.relu(net.conv(x, 64, 7, 2)), 3, stride=2, padding=1)
    for stage, blocks in enumerate((3, 4, 6, 3)):
        width = 64 << stage
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            y = nn.relu(net.conv(nn.relu(net.conv(x, width, 1)), width, 3, stride))
            shortcut = x if block else net.conv(x, 4 * width, 1, stride)
            x = nn.relu(net.conv(y, 4 * width, 1) + shortcut)
    return net.linear(nn.global_avg_pool(x), 1000)


def _mobilenet_v2(net: Layers, x: Tensor) -> Tensor:
    def activated(x: Tensor) -> Tensor:
        return nn.quantize(x, _AFTER_RELU6)  # It saturates at 0 and 6.

    x = activated(net.conv(nn.quantize(x, Quantization(1 / 32)), 32, 3, 2))
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for stage, (filters, blocks, stride) in enumerate(stages):
        for block in range(blocks):
            y = activated(net.conv(x, 6 * x.shape[1], 1)) if stage else x
            y = activated(net.conv(y, y.shape[1], 3, 1 if block else stride, groups=y.shape[1]))
            y = net.conv(y, filters, 1)
            x = nn.quantize(y + x if block else y, _LINEAR)
    return net.linear(activated(nn.global_avg_pool(activated(net.conv(x, 1280, 1)))), 1000)


def _minilm(net: Layers, x: Tensor) -> Tensor:
    (length, width), heads = x.shape, 12
    for _ in range(6):
        queries, keys, values = (
            net.linear(x, width).reshape(length, heads, -1).transpose(1, 0, 2) for _ in range(3)
        )
        scores = net.matmul(queries, keys.transpose(0, 2, 1)) / math.sqrt(width // heads)
        mixed = net.matmul(nn.softmax(scores), values).transpose(1, 0, 2).reshape(length, width)
        x = nn.layer_norm(x + net.linear(mixed, width))
        x = nn.layer_norm(x + net.linear(nn.gelu(net.linear(x, 4 * width)), width))
    return x


class Network(NamedTuple):
    name: str
    arithmetic: str
    """The peak that it is held against, if the device has it, and otherwise that of fp32."""
    precision: Precision
    input_shape: Shape
    build: Callable[[Layers, Tensor], Tensor]


NETWORKS = (
    Network("ResNet-50", "fp32", "fp32", (1, 3, 224, 224), _resnet50),
    Network("MiniLM-L6", "fp16", "fp16", (128, 384), _minilm),
    Network("MobileNetV2", "int8", "fp32", (1, 3, 224, 224), _mobilenet_v2),
)
