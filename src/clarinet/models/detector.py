"""Finding objects in photos and in a camera's frames."""

import functools
import math
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from clarinet import nn, vision
from clarinet.errors import InputError, ModelError
from clarinet.frontends.loading import ModelSource
from clarinet.ir.tensor import Tensor, varying
from clarinet.ir.types import FLOAT32, UINT8, Array
from clarinet.models.heads import HeadName, head_of
from clarinet.models.image_model import ImageModel, PerChannel
from clarinet.models.images import Photo, as_array, reduced
from clarinet.models.labels import COCO_LABELS, Labels, fitted, label_of
from clarinet.models.video import Video
from clarinet.nn.arguments import Ints, check_choice
from clarinet.runtime.arrays import DeviceArray, to_device
from clarinet.session import Session
from clarinet.vision import formats
from clarinet.vision.formats import Format

_USUAL_SIDE = 640


class Detection(NamedTuple):
    label: str
    score: float
    box: tuple[float, float, float, float]
    """Left, top, right and bottom, in the photo's pixels."""
    class_id: int


class VideoFrame(NamedTuple):
    seconds: float
    rgb: Array
    detections: list[Detection]


class ObjectDetector:
    """An SSD or a YOLO from a model file, built for the device when this is constructed.

    Args:
        head: What the outputs hold. By default their shapes tell.
        labels: The classes' names, or a file of them. By default they are the metadata's.
        min_score: Only what scores above this is found.
        max_overlap: Of two boxes of a class that overlap by more, only the better stays.
        capacity: The most objects in an image.
        size: The height and the width of the input, if the model leaves them free.
        mean, std, bgr: The input is ``(pixel - mean) / std``. By default they are the metadata's,
            or else what is usual for the head.
        options: The keywords of `Session`.
    """

    def __init__(
        self,
        model: ModelSource,
        *,
        head: HeadName | None = None,
        labels: Labels | None = None,
        min_score: float = 0.35,
        max_overlap: float = 0.45,
        capacity: int = 100,
        size: Ints | None = None,
        mean: PerChannel | None = None,
        std: PerChannel | None = None,
        bgr: bool | None = None,
        **options: Any,
    ) -> None:
        for name, fraction in ("min_score", min_score), ("max_overlap", max_overlap):
            if not 0 <= fraction <= 1:
                raise InputError(f"{name} has to be from 0 to 1, not {fraction}")
        if capacity < 1:
            raise InputError(f"capacity has to be at least 1, not {capacity}")
        pixels = {"mean": mean, "std": std, "bgr": bgr}
        self._model = found = ImageModel(
            model, labels, size, pixels, options, usual_side=_USUAL_SIDE
        )
        self.session = found.session
        blank, names = found.blank_outputs(), [x.name for x in self.session.get_outputs()]
        notes = found.metadata._replace(labels=found.labels)
        self._head = head_of(head, blank, names, found.size, notes)
        self._pixels = found.pixel_format(self._head.pixels)
        self.head, self.labels = self._head.name, found.labels
        if count := self._head.class_count:
            is_coco = count == len(COCO_LABELS) and not self.labels
            self.labels = list(COCO_LABELS) if is_coco else fitted(self.labels, count)
        elif labels is not None and found.metadata.class_count:
            self.labels = fitted(self.labels, found.metadata.class_count)
        self._limits = min_score, max_overlap if count else math.inf, capacity
        self._stages: dict[Format, tuple[Session, Session]] = {}
        named = "COCO's" if self.labels and not found.labels else len(self.labels) or "no"
        self.description = (
            f"the {self.head} head, {found.describe(self._pixels)}, and {named} labels"
        )

    def detect(self, photo: Photo | DeviceArray, format: Format = "rgb") -> list[Detection]:
        """The objects in a file, a Pillow image or a uint8 array in `format`, the surest first."""
        if not isinstance(photo, np.ndarray | DeviceArray):
            photo, format = as_array(photo), "rgb"
        if photo.dtype != UINT8 or len(photo.shape) not in (2, 3) or 0 in photo.shape:
            raise InputError(f"expected an image of uint8, not {photo.dtype} {photo.shape}")
        scale = 1.0
        if isinstance(photo, np.ndarray) and format == "rgb" and photo.shape[2:] == (3,):
            whole, photo = photo, reduced(photo)
            scale = whole.shape[1] / photo.shape[1]
        # The network is a session apart, so that it starts from the cache, for photos of any size.
        # Arrays stay on the device between the three, and only the last is waited for.
        frame = photo if isinstance(photo, DeviceArray) else to_device(photo, self.session.device)
        try:
            before, after = self._stages.get(format) or self._sessions_for(format)
            batch = before(frame)
        except ModelError as error:  # Nothing of the model has been used yet.
            raise InputError(str(error)) from None
        rows = after(frame, *self._model.run(batch)).numpy()
        rows = rows[rows[:, 4] > -math.inf] * [scale, scale, scale, scale, 1, 1]
        return [
            Detection(
                label_of(self.labels, int(kind)), score, (left, top, right, bottom), int(kind)
            )
            for left, top, right, bottom, score, kind in rows.tolist()
        ]

    def detect_video(self, path: str | os.PathLike[str]) -> Iterator[VideoFrame]:
        """Each frame with its objects. A thread decodes the next frames meanwhile."""
        with Video(path) as video:
            for seconds, rgb in video:
                yield VideoFrame(seconds, rgb, self.detect(rgb))

    def _sessions_for(self, format: Format) -> tuple[Session, Session]:
        check_choice("format", format, Format)

        def after(frame: Tensor, *outputs: Tensor) -> Tensor:
            return self._rows(formats.planes(frame, format)[0], outputs)

        names = ["frame", *(f"output_{i}" for i in range(len(self.session.get_outputs())))]
        before, device = functools.partial(self._input, format), self.session.device
        self._stages[format] = (
            Session(before, device=device),
            Session(after, device=device, input_names=names),
        )
        return self._stages[format]

    def _input(self, format: Format, frame: Tensor) -> Tensor:
        size, colors, framing = (
            self._model.size,
            self._model.colors(self._pixels),
            self._head.framing,
        )
        formats.planes(frame, format)  # Checks its shape.
        # Colours are converted where there are fewer pixels, unless some share their chroma.
        if formats.is_yuv(format):
            frame, format = vision.convert_color(frame, format, "rgb"), "rgb"
        if framing == "stretch":
            image = vision.resize(frame, size)
        else:
            image = vision.letterbox(frame, size, center=framing == "center")
        return self._model.encode(vision.convert_color(image, format, colors), self._pixels)

    def _rows(self, plane: Tensor, outputs: tuple[Tensor, ...]) -> Tensor:
        """A box, its score and its class in each. Those that are not needed score -inf."""
        (min_score, max_overlap, capacity), size = self._limits, self._model.size
        boxes, scores, classes = self._head.decode(self._model.real_tensors(outputs))
        limits = {"min_score": min_score, "max_overlap": max_overlap}
        as_data = {key: varying(x, FLOAT32) for key, x in limits.items()}  # So they cost no build.
        best, _ = vision.nms(boxes, scores, classes, **as_data, capacity=capacity)
        if self._head.framing == "stretch":
            fractions = nn.clip(boxes[best] / np.tile(size[::-1], 2), 0, 1)
            found = fractions * varying(plane.extents[::-1] * 2, FLOAT32)
        else:
            is_centered = self._head.framing == "center"
            found = vision.unletterbox(boxes[best], plane.extents, size, center=is_centered)
        columns = nn.where(best >= 0, scores[best], -math.inf), classes[best].astype(FLOAT32)
        return nn.concatenate([found, nn.stack(columns, 1)], 1)
