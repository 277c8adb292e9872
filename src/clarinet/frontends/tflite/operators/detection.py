"""From a detector's raw outputs to a short list of boxes."""

import math
from typing import Annotated, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.errors import UnsupportedError
from clarinet.frontends.detection import at_least_one, detection_post_process
from clarinet.frontends.tflite.flatbuffer import flexbuffer_map
from clarinet.frontends.tflite.operands import Integer, Operand, Scalar
from clarinet.frontends.tflite.registry import operator
from clarinet.frontends.tracing import numbers
from clarinet.ir.tensor import Tensor, iota
from clarinet.nn.sequential import suppress_overlaps

_Boxes: TypeAlias = Annotated[Tensor, Operand("f", rank=2)]
_Scores: TypeAlias = Annotated[Tensor, Operand("f", rank=1)]


operator("TFLite_Detection_PostProcess", custom_options=flexbuffer_map)(detection_post_process)


@operator("NON_MAX_SUPPRESSION_V4")
def non_max_suppression(
    boxes: _Boxes, scores: _Scores, count: Integer, overlap: Scalar, threshold: Scalar
) -> tuple[Tensor, Tensor]:
    boxes, scores = at_least_one(boxes, 0), at_least_one(scores, -math.inf)
    corners = boxes[:, :2], boxes[:, 2:]
    upright = nn.concatenate([nn.minimum(*corners), nn.maximum(*corners)], 1)
    # Here a box that just reaches the limit is dropped too.
    limit = np.float32(numbers(overlap)[0]) * (1 - 2**-24)
    (picks,) = suppress_overlaps(scores[None], upright, numbers(count)[0], float(limit))
    is_found = (picks >= 0) & (nn.take(scores, picks) > threshold)
    return nn.where(is_found, picks, 0), nn.sum(is_found)


@operator("NON_MAX_SUPPRESSION_V5")
def non_max_suppression_with_scores(
    boxes: _Boxes,
    scores: _Scores,
    count: Integer,
    overlap: Scalar,
    threshold: Scalar,
    sigma: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    if any(numbers(sigma)):
        raise UnsupportedError("soft suppression is not supported")
    picks, found = non_max_suppression(boxes, scores, count, overlap, threshold)
    picked_scores = nn.take(at_least_one(scores, 0), picks)
    return picks, nn.where(found > iota(picks.numel), picked_scores, 0), found
