"""ResNet, as the example of building a network by hand.

A network is a plain function of tensors, and its weights are plain arrays. The names and options
are those of Hugging Face's ResNet checkpoints.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from clarinet import nn
from clarinet.ir.tensor import Tensor
from clarinet.models.checkpoint import Weights
from clarinet.models.settings import Settings


@dataclass(frozen=True)
class ResNet:
    weights: Weights
    depths: Sequence[int]
    has_bottlenecks: bool
    downsample_in_first_stage: bool
    downsample_in_bottleneck: bool

    @classmethod
    def of(cls, config: Settings, weights: Weights) -> Self:
        config.choice("hidden_act", ["relu"], "relu")
        if config.integer("num_channels", 3) != 3:
            config.refuse("num_channels", "only RGB is supported")
        if config.get("quantization_config"):
            config.refuse("quantization_config", "only weights in floating point are supported")
        return cls(
            weights,
            config.counts("depths", config.get("depths", [3, 4, 6, 3]), "a list of counts"),
            config.choice("layer_type", ["basic", "bottleneck"], "bottleneck") == "bottleneck",
            config.flag("downsample_in_first_stage"),
            config.flag("downsample_in_bottleneck"),
        )

    def __call__(self, images: Tensor) -> Tensor:
        """From normalized images (batch, 3, height, width) to logits (batch, classes)."""
        x = nn.relu(self._conv_norm(images, "resnet.embedder.embedder", stride=2))
        x = nn.max_pool(x, 3, stride=2, padding=1)
        for stage, blocks in enumerate(self.depths):
            halves = stage > 0 or self.downsample_in_first_stage
            for block in range(blocks):
                name = f"resnet.encoder.stages.{stage}.layers.{block}"
                x = self._residual_block(x, name, stride=2 if halves and block == 0 else 1)
        features = nn.global_avg_pool(x)
        return nn.linear(
            features, self.weights["classifier.1.weight"], self.weights["classifier.1.bias"]
        )

    def _residual_block(self, x: Tensor, name: str, stride: int) -> Tensor:
        if not self.has_bottlenecks:
            strides = [stride, 1]
        elif self.downsample_in_bottleneck:
            strides = [stride, 1, 1]
        else:
            strides = [1, stride, 1]
        y = x
        for i, step in enumerate(strides):
            y = self._conv_norm(nn.relu(y) if i else y, f"{name}.layer.{i}", step)
        if stride != 1 or y.extents != x.extents:
            x = self._conv_norm(x, f"{name}.shortcut", stride)
        return nn.relu(x + y)

    def _conv_norm(self, x: Tensor, name: str, stride: int) -> Tensor:
        weight = self.weights[f"{name}.convolution.weight"]
        mean, variance, scale, bias = (
            self.weights[f"{name}.normalization.{part}"]
            for part in ("running_mean", "running_var", "weight", "bias")
        )
        x = nn.conv(x, weight, stride=stride, padding=weight.shape[-1] // 2)
        return nn.batch_norm(x, mean, variance, scale, bias)
