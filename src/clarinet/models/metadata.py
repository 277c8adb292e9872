"""What a model's file says about its images and its classes."""

import json
import logging
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from clarinet.frontends.damage import DamageError
from clarinet.models.labels import labels_in, parse_labels
from clarinet.session.recipes import model_of, recipe_of
from clarinet.session.session import Session

logger = logging.getLogger(__name__)

# ONNX's Image.NominalPixelRange, as a mean and a standard deviation.
_RANGES: dict[str, dict[str, Any]] = {
    "nominalrange_0_255": {"mean": 0, "std": 1},
    "normalized_0_1": {"mean": 0, "std": 255},
    "normalized_1_1": {"mean": 127.5, "std": 127.5},
}


class Metadata(NamedTuple):
    labels: list[str]
    pixels: dict[str, Any]
    """Those of a `PixelFormat`'s fields that it gives."""
    size: tuple[int, ...] = ()
    task: str = ""
    output_names: tuple[str, ...] = ()
    class_count: int = 0
    """Of a detector whose outputs do not show it, or 0 if the file does not tell either."""


def metadata_of(session: Session) -> Metadata:
    if properties := model_of(session).metadata.get("custom_metadata_map"):
        return _of_properties(properties)
    source, _ = recipe_of(session)
    if isinstance(source, bytes) and source[4:8] == b"TFL3":
        return _of_tflite(source)
    return Metadata([], {})


def _of_properties(properties: Mapping[str, Any]) -> Metadata:
    """The keys are those of ONNX's own convention for images, and of Ultralytics' exports."""
    given = {key.lower(): value for key, value in properties.items()}
    pixels = dict(_RANGES.get(str(given.get("image.nominalpixelrange")).lower(), {}))
    if order := given.get("image.bitmappixelformat"):
        pixels["bgr"] = str(order).lower().startswith("bgr")
    names = given.get("names")
    labels = parse_labels(names) if isinstance(names, str) else labels_in(names)
    size = tuple(map(int, re.findall(r"[1-9]\d{0,4}", str(given.get("imgsz")))))
    return Metadata(labels, pixels, size, str(given.get("task", "")), class_count=len(labels))


def _of_tflite(content: bytes) -> Metadata:
    from clarinet.frontends.tflite import metadata  # Slow to import.

    try:
        if properties := metadata.packed_file(content, "metadata.json"):  # Ultralytics' own.
            return _of_properties(dict(json.loads(properties)))
        found, count = metadata.read_metadata(content), metadata.detected_classes(content)
    except (DamageError, TypeError, ValueError):
        logger.warning("The model's metadata is damaged, so its labels and scaling are not used")
        return Metadata([], {})
    labels = parse_labels((found.labels or b"").decode("utf-8-sig", "replace"))
    pixels = {"mean": found.mean, "std": found.std} if found.mean and found.std else {}
    return Metadata(labels, pixels, output_names=found.output_names, class_count=count)
