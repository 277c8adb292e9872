"""Naming what a photo shows."""

import os
from typing import NamedTuple

import numpy as np
from PIL import Image

from clarinet import nn, vision
from clarinet.errors import InputError, ModelError, UnsupportedError
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import Array
from clarinet.models.checkpoint import Checkpoint
from clarinet.models.images import as_rgb, read_image
from clarinet.models.resnet import ResNet
from clarinet.runtime.arrays import Value, to_device
from clarinet.runtime.device import DeviceLike
from clarinet.session import Session

# Checkpoints made for this size or more see the whole photo, squeezed, instead of its center.
_SMALLEST_UNCROPPED_SIZE = 384
_INTERPOLATIONS = {Image.Resampling.BILINEAR: "bilinear", Image.Resampling.BICUBIC: "bicubic"}


class Prediction(NamedTuple):
    label: str
    probability: float


class ImageClassifier:
    """A trained ResNet, downloaded and built for the device when this is constructed.

    `model` is a Hugging Face repository, or a folder with its config.json,
    preprocessor_config.json and model.safetensors.
    """

    def __init__(
        self, model: str | os.PathLike[str] = "microsoft/resnet-50", *, device: DeviceLike = "auto"
    ) -> None:
        checkpoint = Checkpoint(model)
        config = checkpoint.settings("config.json")
        if config.get("model_type") != "resnet" or config.get("hidden_act", "relu") != "relu":
            raise UnsupportedError(f"{checkpoint.name} is not a ResNet in Transformers' format")
        preprocessing = checkpoint.settings("preprocessor_config.json")
        network = ResNet(checkpoint.weights(), config)

        def probabilities(pixels: Tensor) -> Tensor:
            images = (pixels / 255 - preprocessing["image_mean"]) / preprocessing["image_std"]
            return nn.softmax(network(images.transpose(0, 3, 1, 2)))

        def resized(photo: Tensor) -> Tensor:
            interpolation = _INTERPOLATIONS[self._filter]
            pixels: Tensor = vision.resize(photo, self._size, interpolation, antialias=True)
            return pixels[None]

        self.session = Session(probabilities, device=device, fallback=False)
        # Apart, so that a photo of another size does not have the network traced again.
        self._resize = Session(resized, device=self.session.device, fallback=False)
        try:
            size = preprocessing["size"]
            self._size: int = size["shortest_edge"] if isinstance(size, dict) else size
            self._crop_share: float = preprocessing.get("crop_pct", 0.875)
            self._filter = Image.Resampling(preprocessing.get("resample", Image.Resampling.BICUBIC))
            (blank,) = self.session(np.zeros((1, self._size, self._size, 3), np.uint8))
            self._labels: list[str] = [config["id2label"][str(i)] for i in range(len(blank))]
        except KeyError as error:
            raise ModelError(f"{checkpoint.name} lacks {error}") from None

    def classify(
        self, photo: str | os.PathLike[str] | Image.Image | Array, *, top: int = 5
    ) -> list[Prediction]:
        """The likeliest classes of a file, a Pillow image or a (height, width, 3) uint8 array."""
        if isinstance(photo, np.ndarray):
            if photo.dtype != np.uint8 or photo.shape[2:] != (3,) or not photo.size:
                raise InputError(
                    f"expected uint8 (height, width, 3), not {photo.dtype} {photo.shape}"
                )
        else:
            photo = np.asarray(
                as_rgb(photo) if isinstance(photo, Image.Image) else read_image(photo)
            )
        (scores,) = np.asarray(self.session(self._framed(photo)))
        return [Prediction(self._labels[i], float(scores[i])) for i in np.argsort(-scores)[:top]]

    def _framed(self, photo: Array) -> Value:
        """A batch of the part of the photo that the network was trained to see."""
        if self._size < _SMALLEST_UNCROPPED_SIZE:
            side = max(round(min(photo.shape[:2]) * min(self._crop_share, 1)), 1)
            top, left = ((extent - side) // 2 for extent in photo.shape[:2])
            photo = photo[top : top + side, left : left + side]
        if self._filter not in _INTERPOLATIONS:  # Only Pillow has the other filters.
            return np.asarray(Image.fromarray(photo).resize((self._size,) * 2, self._filter))[None]
        pixels: Value = self._resize(to_device(photo, self.session.device))
        return pixels
