"""From a detector's raw outputs to a short list of boxes."""

import math

import numpy as np

from clarinet import nn
from clarinet.errors import UnsupportedError
from clarinet.frontends.model import numbers
from clarinet.frontends.tflite.reader import read_flexbuffer
from clarinet.frontends.tflite.registry import operator
from clarinet.ir.tensor import Tensor, dequantized, elementwise
from clarinet.ir.types import FLOAT32
from clarinet.nn.sequential import suppress_overlaps, top_k


@operator("TFLite_Detection_PostProcess")
def detection_post_process(
    encodings: Tensor, predictions: Tensor, anchors: Tensor, *, custom_options: bytes
) -> list[Tensor]:
    """Gives boxes, classes, scores and their count. The places that are not needed hold zeros."""
    options = read_flexbuffer(custom_options)
    most, per_box = options["max_detections"], options["max_classes_per_detection"]
    threshold, overlap = options["nms_score_threshold"], options["nms_iou_threshold"]
    (encodings,), (predictions,) = encodings, predictions
    spreads = [options[f"{part}_scale"] for part in "yxhw"]
    boxes = _decode(dequantized(encodings)[:, :4] / spreads, dequantized(anchors))
    scores = dequantized(predictions)[:, -options["num_classes"] :]  # Without the background.

    if options.get("use_regular_nms"):  # Each class by itself, and then the best of them all.
        per_class = min(options.get("detections_per_class", 100), most)
        survivors = suppress_overlaps(scores.transpose(), boxes, per_class, overlap)
        ranked = nn.where(
            survivors >= 0, nn.take_along_axis(scores.transpose(), survivors), -math.inf
        )
        best, places = top_k(nn.flatten(ranked), min(most, ranked.size))
        picks, is_found = nn.take(nn.flatten(survivors), places), best >= threshold
        best, classes = best[:, None], elementwise("divide", places, per_class)[:, None]
    else:  # Each box competes with its best class.
        (picks,) = suppress_overlaps(nn.max(scores, 1)[None], boxes, most, overlap)
        best, classes = top_k(nn.take(scores, picks), min(per_box, scores.shape[1]))
        is_found = (picks >= 0) & (best[:, 0] >= threshold)
        best, classes = (nn.pad(x, (0, (0, per_box - x.shape[1]))) for x in (best, classes))

    def listed(values: Tensor) -> Tensor:
        kept = nn.where(is_found.reshape(-1, *[1] * (values.ndim - 1)), values, 0).astype(FLOAT32)
        rows = kept.reshape(-1, *values.shape[2:])
        return nn.pad(rows, [(0, most * per_box - len(rows)), *[0] * (rows.ndim - 1)])[None]

    chosen = nn.broadcast_to(nn.take(boxes, picks)[:, None], (*best.shape, 4))
    return [listed(chosen), listed(classes), listed(best), nn.sum(is_found).astype(FLOAT32)[None]]


def _decode(offsets: Tensor, anchors: Tensor) -> Tensor:
    """From (y, x, height, width) relative to the anchors to (top, left, bottom, right)."""
    center = offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]
    half = 0.5 * nn.exp(offsets[:, 2:]) * anchors[:, 2:]
    return nn.concatenate([center - half, center + half], 1)


@operator("NON_MAX_SUPPRESSION_V4")
def non_max_suppression(
    boxes: Tensor, scores: Tensor, count: Tensor, overlap: Tensor, threshold: Tensor
) -> tuple[Tensor, Tensor]:
    corners = boxes[:, :2], boxes[:, 2:]
    upright = nn.concatenate([nn.minimum(*corners), nn.maximum(*corners)], 1)
    # Here a box that just reaches the limit is dropped too.
    limit = np.float32(numbers(overlap)[0]) * (1 - 2**-24)
    (picks,) = suppress_overlaps(scores[None], upright, numbers(count)[0], float(limit))
    is_found = (picks >= 0) & (nn.take(scores, picks) > threshold)
    return nn.where(is_found, picks, 0), nn.sum(is_found)


@operator("NON_MAX_SUPPRESSION_V5")
def non_max_suppression_with_scores(
    boxes: Tensor, scores: Tensor, count: Tensor, overlap: Tensor, threshold: Tensor, sigma: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    if any(numbers(sigma)):
        raise UnsupportedError("soft suppression is not supported")
    picks, found = non_max_suppression(boxes, scores, count, overlap, threshold)
    return picks, nn.where(found > range(len(picks)), nn.take(scores, picks), 0), found
