"""From an SSD's raw outputs to a short list of boxes, as in TFLite and Arm NN."""

import math

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor, dequantized, elementwise
from clarinet.ir.types import FLOAT32
from clarinet.nn.sequential import suppress_overlaps, top_k
from clarinet.symbolic import minimum


def detection_post_process(
    encodings: Tensor,
    predictions: Tensor,
    anchors: Tensor,
    *,
    max_detections: int,
    max_classes_per_detection: int,
    num_classes: int,
    nms_score_threshold: float,
    nms_iou_threshold: float,
    y_scale: float,
    x_scale: float,
    h_scale: float,
    w_scale: float,
    use_regular_nms: bool = False,
    detections_per_class: int = 100,
) -> list[Tensor]:
    """Gives boxes, classes, scores and their count. The places that are not needed hold zeros."""
    if (encodings.ndim, predictions.ndim, anchors.ndim) != (3, 3, 2):
        raise ModelError("it needs 3 axes for the boxes and for the scores, and 2 for the anchors")
    most, per_box = max_detections, max_classes_per_detection
    threshold, overlap = nms_score_threshold, nms_iou_threshold
    if min(most, per_box, num_classes, detections_per_class if use_regular_nms else 1) < 1:
        raise ModelError("its numbers of detections and classes have to be positive")
    limits.check_table(most, per_box)
    if not encodings.extents[:2] == predictions.extents[:2] == (1, anchors.extents[0]):
        raise ModelError(f"it needs one image, with a box and scores for {len(anchors)} anchors")
    spreads = [y_scale, x_scale, h_scale, w_scale]
    boxes = _decode(dequantized(encodings)[0, :, :4] / spreads, dequantized(anchors))
    scores = dequantized(predictions)[0, :, -num_classes:]  # Without the background.
    boxes, scores = at_least_one(boxes, 0), at_least_one(scores, -math.inf)

    if use_regular_nms:  # Each class by itself, and then the best of them all.
        per_class = min(detections_per_class, most)
        survivors = suppress_overlaps(scores.transpose(), boxes, per_class, overlap)
        ranked = nn.where(
            survivors >= 0, nn.take_along_axis(scores.transpose(), survivors), -math.inf
        )
        best, places = top_k(nn.flatten(ranked), minimum(most, ranked.numel))
        picks, is_found = nn.take(nn.flatten(survivors), places), best >= threshold
        best, classes = best[:, None], elementwise("divide", places, per_class)[:, None]
    else:  # Each box competes with its best class.
        (picks,) = suppress_overlaps(nn.max(scores, 1)[None], boxes, most, overlap)
        best, classes = top_k(nn.take(scores, picks), min(per_box, scores.extents[1]))
        is_found = (picks >= 0) & (best[:, 0] >= threshold)
        best, classes = (nn.pad(x, (0, (0, per_box - x.extents[1]))) for x in (best, classes))

    def listed(values: Tensor) -> Tensor:
        kept = nn.where(is_found[:, *[None] * (values.ndim - 1)], values, 0).astype(FLOAT32)
        rows = kept.reshape(math.prod(values.extents[:2]), *values.extents[2:])
        return nn.pad(rows, [(0, most * per_box - rows.extents[0]), *[0] * (rows.ndim - 1)])[None]

    chosen = nn.broadcast_to(nn.take(boxes, picks)[:, None], (*best.extents, 4))
    return [listed(chosen), listed(classes), listed(best), nn.sum(is_found).astype(FLOAT32)[None]]


def at_least_one(rows: Tensor, filler: float) -> Tensor:
    """The unused places of a list pick some row too, so there has to be one."""
    return (
        rows
        if rows.extents[0]
        else nn.broadcast_to(as_tensor(filler, rows.dtype), (1, *rows.extents[1:]))
    )


def _decode(offsets: Tensor, anchors: Tensor) -> Tensor:
    """From (y, x, height, width) relative to the anchors to (top, left, bottom, right)."""
    center = offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]
    half = 0.5 * nn.exp(offsets[:, 2:]) * anchors[:, 2:]
    return nn.concatenate([center - half, center + half], 1)
