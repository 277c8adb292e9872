"""The usual outputs of detectors: telling them apart, and making boxes of them."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from clarinet import nn
from clarinet.errors import InputError, ModelError, UnsupportedError
from clarinet.ir.tensor import Tensor, iota
from clarinet.ir.types import FLOAT32, INT32, Array
from clarinet.models.metadata import Metadata
from clarinet.models.pixels import PixelFormat
from clarinet.models.preprocessing import Size

HeadName: TypeAlias = Literal["ssd", "yolov5", "yolov8", "yolov10", "yolox"]

_PYRAMIDS = (8, 16, 32), (8, 16, 32, 64)
_ANCHORS_IN_A_CELL = 3
_LONGEST_FINISHED_LIST = 300
# Their rows go on after the classes, with a mask's coefficients or with keypoints.
_WIDER_TASKS = "segment", "pose"


class Candidates(NamedTuple):
    boxes: Tensor
    """In the pixels of the model's input."""
    scores: Tensor
    classes: Tensor


class Head(NamedTuple):
    name: HeadName
    decode: Callable[[Sequence[Tensor]], Candidates]
    class_count: int | None
    """None for a finished list, in which the model has suppressed overlaps itself."""
    framing: Literal["center", "top_left", "stretch"] = "center"
    pixels: PixelFormat = PixelFormat()


def head_of(
    name: str | None, blank: Sequence[Array], names: Sequence[str], size: Size, metadata: Metadata
) -> Head:
    """The head of that `name`, or else the one that the outputs for a `blank` image show."""
    choices = ", ".join(get_args(HeadName))
    if name not in (None, *get_args(HeadName)):
        raise InputError(f"head has to be one of {choices}, not {name!r}")
    if metadata.task == "obb":
        raise UnsupportedError("the model gives rotated boxes, which are not supported")
    shapes = " and ".join(str(list(x.shape)) for x in blank)
    tables = [i for i, x in enumerate(blank) if x.ndim == 3 and x.size]
    if name in (None, "ssd") and (head := _ssd(blank, metadata.output_names or names, size)):
        return head
    if not tables:
        raise ModelError(f"the model gives {shapes}, which are not the outputs of {choices}")
    if not (name := name or _recognized(blank, tables[0], size, metadata)):
        raise InputError(
            f"the model gives {shapes}, which does not tell its head; say with --head which of "
            f"{choices} it is"
        )
    if not (head := _yolo(name, tables[0], blank[tables[0]][0], size, metadata)):
        raise InputError(f"the model gives {shapes}, which does not fit the head {name}")
    return head


def _recognized(blank: Sequence[Array], index: int, size: Size, metadata: Metadata) -> str | None:
    table, is_wider = blank[index][0], metadata.task in _WIDER_TASKS
    # YOLOv5 may also give its raw grids, of five axes. Anything else may change what a row holds.
    if not is_wider and sum(x.ndim != 5 for x in blank) > 1:
        return None
    rows, columns = table.shape
    if _cells(size, columns) is not None:
        return "yolov8"
    if _cells(size, rows / _ANCHORS_IN_A_CELL) is not None:
        return "yolov5"
    if (cells := _cells(size, rows)) is not None:
        # Several models have a row for each cell, but only YOLOX leaves it to us to add its place.
        if not _has_places(table, cells):
            return "yolox"
        # With one more column, it may be a YOLOv6 or a YOLOX, whose pixels differ.
        return "yolov8" if metadata.labels and columns == 4 + len(metadata.labels) else None
    return "yolov10" if rows <= _LONGEST_FINISHED_LIST and (columns == 6 or is_wider) else None


def _has_places(table: Array, cells: Array) -> bool:
    """Whether each row's box lies near its cell, instead of being relative to it."""
    x = table[:, 0].astype(np.float64)
    return bool(np.ptp(x) > 0 and np.corrcoef(x, cells[:, 0] * cells[:, 2])[0, 1] > 0.8)


def _cells(size: Size, count: float) -> Array | None:
    """The column, the row and the stride of each cell, if a usual pyramid of grids has `count`."""
    for strides in _PYRAMIDS:
        grids = [(math.ceil(size[0] / n), math.ceil(size[1] / n)) for n in strides]
        if sum(map(math.prod, grids)) == count:
            levels = zip(grids, strides, strict=True)
            return np.array([(x, y, n) for grid, n in levels for y, x in np.ndindex(grid)], FLOAT32)
    return None


def _yolo(name: str, index: int, blank: Array, size: Size, notes: Metadata) -> Head | None:
    shape = blank.shape
    is_transposed = name == "yolov8" and _cells(size, shape[0]) is None and shape[0] < shape[1]
    is_transposed |= name == "yolov8" and _cells(size, shape[1]) is not None
    rows, columns = shape[::-1] if is_transposed else shape
    first_class = 4 if name == "yolov8" else 5
    count = columns - first_class
    if notes.task in _WIDER_TASKS and notes.labels:
        count = min(count, len(notes.labels))
    cells = _cells(size, rows) if name == "yolox" else None
    is_decoded = cells is not None and _has_places(blank, cells)

    def finished(outputs: Sequence[Tensor]) -> Candidates:
        table = outputs[index][0]
        return Candidates(_in_pixels(table[:, :4], size), table[:, 4], table[:, 5].astype(INT32))

    def dense(outputs: Sequence[Tensor]) -> Candidates:
        table = outputs[index][0].T if is_transposed else outputs[index][0]
        if cells is None or is_decoded:
            center, sides = nn.split(_in_pixels(table[:, :4], size), 2, 1)
        else:
            center = (table[:, :2] + cells[:, :2]) * cells[:, 2:]
            sides = nn.exp(table[:, 2:4]) * cells[:, 2:]
        by_class = table[:, first_class : first_class + count]
        scores = by_class.max(1) if name == "yolov8" else by_class.max(1) * table[:, 4]
        boxes = nn.concatenate([center - sides / 2, center + sides / 2], 1)
        return Candidates(boxes, scores, by_class.argmax(1).astype(INT32))

    match name:
        case "yolov10" if columns == 6 or (columns > 6 and notes.task in _WIDER_TASKS):
            return Head("yolov10", finished, None)
        case "yolox" if count > 0 and cells is not None:
            return Head("yolox", dense, count, "top_left", PixelFormat(std=(1.0,), bgr=True))
        case "yolov5" | "yolov8" if count > 0:
            return Head(name, dense, count)
    return None


def _in_pixels(boxes: Tensor, size: Size) -> Tensor:
    """Exports for TFLite give fractions of the input. No detector's boxes are all so few pixels."""
    return nn.where(boxes.max() < 4, boxes * np.tile(size[::-1], 2), boxes)


def _ssd(blank: Sequence[Array], names: Sequence[str], size: Size) -> Head | None:
    """What TFLite_Detection_PostProcess gives: boxes, classes, scores and a count, in any order."""
    by_rank = [[i for i, x in enumerate(blank) if x.ndim == rank] for rank in (3, 2, 1)]
    if list(map(len, by_rank)) != [1, 2, 1] or len(blank) != 4:
        return None
    (boxes,), lists, (count,) = by_rank
    if any((*blank[i].shape, 4) != blank[boxes].shape for i in lists):
        return None
    # TensorFlow 1's exports start with the boxes and the classes, and 2's with the scores.
    classes, scores = lists if boxes < lists[0] else lists[::-1]
    if len(names) == len(blank) and re.search("score", names[classes], re.IGNORECASE):
        classes, scores = scores, classes

    def decode(outputs: Sequence[Tensor]) -> Candidates:
        is_found = iota(outputs[scores].extents[1]) < outputs[count][0]
        return Candidates(
            outputs[boxes][0][:, [1, 0, 3, 2]] * np.tile(size[::-1], 2),
            nn.where(is_found, outputs[scores][0], -math.inf),
            outputs[classes][0].astype(INT32),
        )

    return Head("ssd", decode, None, "stretch", PixelFormat((127.5,), (127.5,)))
