"""A ResNet in Transformers' format, with the framing that its settings ask for."""

import functools
import math
import os
from typing import Any

import numpy as np
from PIL import Image

from clarinet import nn, vision
from clarinet.errors import InputError
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import Array
from clarinet.models.checkpoint import Checkpoint
from clarinet.models.images import HUGE_PIXELS
from clarinet.models.preprocessing import Preprocessing, center_crop
from clarinet.models.resnet import ResNet
from clarinet.models.settings import Settings
from clarinet.runtime.arrays import Value, to_device
from clarinet.session import Session

_INTERPOLATIONS = {Image.Resampling.BILINEAR: "bilinear", Image.Resampling.BICUBIC: "bicubic"}
_SINGLE_LABEL, _MULTI_LABEL = "single_label_classification", "multi_label_classification"


class CheckpointClassifier:
    description = "a ResNet"

    def __init__(self, model: str | os.PathLike[str], options: dict[str, Any]) -> None:
        checkpoint = Checkpoint(model)
        config = checkpoint.settings("config.json")
        config.choice("model_type", ["resnet"])
        problem = config.choice("problem_type", [_SINGLE_LABEL, _MULTI_LABEL], _SINGLE_LABEL)
        self._steps = steps = Preprocessing.of(checkpoint.settings("preprocessor_config.json"))
        network = ResNet.of(config, checkpoint.weights())

        def probabilities(pixels: Tensor) -> Tensor:
            logits = network(steps.normalized(pixels).transpose(0, 3, 1, 2))
            are_exclusive = problem == _SINGLE_LABEL and logits.extents[-1] > 1
            return nn.softmax(logits) if are_exclusive else nn.sigmoid(logits)

        def resized(photo: Tensor) -> Tensor:
            size, interpolation = steps.resized(photo.extents), _INTERPOLATIONS[steps.resample]
            pixels: Tensor = vision.resize(photo, size, interpolation, antialias=True)
            return pixels[None]

        usual: dict[str, Any] = {"fallback": False, "specialize": steps.fixes_the_size}
        self.session = Session(probabilities, **usual | options)
        # Apart, so that the network's kernels do not depend on the photo's size.
        self._resize = Session(resized, device=self.session.device, fallback=False)
        (blank,) = self.session(np.zeros((1, *steps.usual_size, 3), np.uint8))
        self.labels, self.needed_side = _labels(config, len(blank)), steps.needed_side

    def probabilities(self, photo: Array) -> Array:
        scores: Array = np.asarray(self.session(self._framed(photo)))[0]
        return scores

    def _framed(self, photo: Array) -> Value:
        """A batch of the part of the photo that the network was trained to see."""
        photo = self._steps.trimmed(photo)
        if math.prod(self._steps.resized(photo.shape)) > HUGE_PIXELS and self._steps.size:
            raise InputError(f"a photo of {photo.shape[1]} x {photo.shape[0]} is too narrow")
        batch = self._resized(photo) if self._steps.size else photo[None]
        if crops := self._steps.crops:
            cropped: Array = functools.reduce(center_crop, crops, np.asarray(batch)[0])
            return cropped[None]
        return batch

    def _resized(self, photo: Array) -> Value:
        resample = self._steps.resample
        # Only Pillow has the other filters, and a huge photo may not fit on the device.
        if resample not in _INTERPOLATIONS or math.prod(photo.shape[:2]) > HUGE_PIXELS:
            height, width = self._steps.resized(photo.shape)
            return np.asarray(Image.fromarray(photo).resize((width, height), resample))[None]
        batch: Value = self._resize(to_device(photo, self.session.device))
        return batch


def _labels(config: Settings, count: int) -> list[str]:
    names = config.get("id2label")
    if names is None:
        return [f"LABEL_{i}" for i in range(count)]  # As Transformers names them.
    if not isinstance(names, dict) or any(names.get(str(i)) is None for i in range(count)):
        config.reject("id2label", f'an object with a name for each of "0" to "{count - 1}"')
    return [str(names[str(i)]) for i in range(count)]
