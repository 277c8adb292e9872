"""Naming what a photo shows."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from clarinet import vision
from clarinet.errors import InputError, ModelError
from clarinet.frontends.loading import ModelSource
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import Array
from clarinet.models.checkpoint_classifier import CheckpointClassifier
from clarinet.models.image_model import ImageModel, PerChannel
from clarinet.models.images import Photo, as_array
from clarinet.models.labels import Labels, fitted, label_of, read_labels
from clarinet.models.pixels import PixelFormat
from clarinet.nn.arguments import Ints
from clarinet.runtime.arrays import to_device
from clarinet.session.recipes import model_of
from clarinet.session.session import Session

MODEL_SUFFIXES = (".onnx", ".tflite", ".armnn")
_USUAL_SIDE = 224
_GIVING_PROBABILITIES = {"logistic", "qlinearsigmoid", "qlinearsoftmax", "sigmoid", "softmax"}
_KEEPING_VALUES = {
    *("cast", "constant", "flatten", "identity", "reshape", "squeeze"),
    *("dequantize", "dequantizelinear", "quantize", "quantizelinear"),
}


class Prediction(NamedTuple):
    label: str
    probability: float


class ImageClassifier:
    """A trained classifier, built for the device when this is constructed.

    Args:
        model: An ONNX, TFLite or Arm NN model. Or a ResNet in Transformers' format: a Hugging Face
            repository, as owner/name or owner/name@revision, or a folder with its config.json,
            preprocessor_config.json and model.safetensors.
        labels: The classes' names, or a file of them. By default they are the model's own.
        size: The height and the width of the input, if a file leaves them free.
        mean, std, bgr: A file's input is ``(pixel - mean) / std``. By default they are the
            metadata's, or else give RGB from 0 to 1.
        options: The keywords of `Session`.
    """

    def __init__(
        self,
        model: ModelSource = "microsoft/resnet-50",
        *,
        labels: Labels | None = None,
        size: Ints | None = None,
        mean: PerChannel | None = None,
        std: PerChannel | None = None,
        bgr: bool | None = None,
        **options: Any,
    ) -> None:
        pixels = {"mean": mean, "std": std, "bgr": bgr}
        self._network: CheckpointClassifier | _FileClassifier
        if not isinstance(model, str | os.PathLike) or names_a_file(model):
            found = ImageModel(model, labels, size, pixels, options, usual_side=_USUAL_SIDE)
            self._network = _FileClassifier(found)
            self.labels = self._network.labels
        elif given := [key for key, x in {"size": size, **pixels}.items() if x is not None]:
            raise InputError(f"a checkpoint's own settings decide {given[0]}")
        else:
            named = [] if labels is None else read_labels(labels)
            self._network = CheckpointClassifier(model, options)
            self.labels = fitted(named, len(self._network.labels)) or self._network.labels
        self.session = self._network.session
        self.description = f"{self._network.description}, and {len(self.labels) or 'no'} labels"

    def classify(self, photo: Photo, *, top: int = 5) -> list[Prediction]:
        """The likeliest classes of a file, a Pillow image or a (height, width, 3) uint8 array."""
        scores = self._network.probabilities(read_for(self, photo))
        best = np.argsort(-scores, kind="stable")[:top].tolist()
        return [Prediction(label_of(self.labels, i), float(scores[i])) for i in best]


def read_for(classifier: ImageClassifier, photo: Photo) -> Array:
    """A photo, in as much detail as the classifier can use."""
    return as_array(photo, classifier._network.needed_side)


def names_a_file(model: str | os.PathLike[str]) -> bool:
    path = Path(model)
    return path.is_file() or (path.suffix.lower() in MODEL_SUFFIXES and not path.is_dir())


class _FileClassifier:
    """It sees the whole photo, which Pillow stretches as it does for `clarinet run`."""

    def __init__(self, model: ImageModel) -> None:
        self._model, self.session, self.needed_side = model, model.session, max(model.size)
        pixels, blank = model.pixel_format(PixelFormat()), model.blank_outputs()
        self.description = model.describe(pixels)
        if not (rows := [i for i, x in enumerate(blank) if _holds_scores(x)]):
            shapes = " and ".join(str(list(x.shape)) for x in blank)
            raise ModelError(
                f"the model gives {shapes}, and not a score for each class; for a detector, use "
                "`clarinet detect`"
            )
        self._output = rows[0]
        scores = _first_row(blank[self._output])
        self.labels = fitted(model.labels, len(scores))
        operators = (x.operator.lower() for x in reversed(model_of(self.session).nodes))
        last = next((x for x in operators if x not in _KEEPING_VALUES), None)
        adds_up = scores.min() >= 0 and math.isclose(scores.sum(), 1, abs_tol=1e-3)
        self._gives_logits = not adds_up and last not in _GIVING_PROBABILITIES

        def batch(image: Tensor) -> Tensor:
            return model.encode(vision.convert_color(image, "rgb", model.colors(pixels)), pixels)

        self._batch = Session(batch, device=self.session.device, specialize=True)
        self._batch.prepare([np.zeros((*model.size, 3), np.uint8)])

    def probabilities(self, photo: Array) -> Array:
        image = Image.fromarray(photo).resize(self._model.size[::-1], Image.Resampling.BILINEAR)
        outputs = self._model.run(self._batch(to_device(np.asarray(image), self.session.device)))
        scores = _first_row(self._model.real_arrays(outputs)[self._output])
        if not self._gives_logits:
            return scores
        rivals = scores if len(scores) > 1 else [0, *scores]  # Softmax against 0 is a sigmoid.
        probabilities: Array = np.exp(scores - np.logaddexp.reduce(rivals))
        return probabilities


def _holds_scores(x: Array) -> bool:
    return x.dtype.kind == "f" and x.size > 0 and sum(n > 1 for n in x.shape[1:]) <= 1


def _first_row(x: Array) -> Array:
    return np.ravel(x[0] if x.ndim > 1 else x).astype(np.float64)
