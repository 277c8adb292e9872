"""Linear models."""

from collections.abc import Sequence

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.operators.ml.features import as_rows
from clarinet.frontends.onnx.operators.ml.scores import (
    Transform,
    for_both_classes,
    label_of,
    matrix,
    transformed,
)
from clarinet.frontends.onnx.parameters import NonScalar, Positive
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.strings import Strings
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32


def linear_scores(
    x: Tensor, coefficients: Sequence[float], intercepts: Sequence[float], count: int
) -> Tensor:
    rows = as_rows(x).astype(FLOAT32)
    scores = nn.matmul(rows, matrix("coefficients", coefficients, count, rows.extents[1]).T)
    return scores + matrix("intercepts", intercepts, 1, count) if intercepts else scores


@operator("ai.onnx.ml.LinearRegressor")
def linear_regressor(
    x: NonScalar,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    post_transform: Transform = "NONE",
    targets: Positive = 1,
) -> Tensor:
    return transformed(linear_scores(x, coefficients, intercepts, targets), post_transform)


@operator("ai.onnx.ml.LinearClassifier")
def linear_classifier(
    x: NonScalar,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[bytes] = (),
    multi_class: int = 0,
    post_transform: Transform = "NONE",
) -> list[Tensor | Strings]:
    classes = len(classlabels_strings or classlabels_ints)
    count = len(intercepts) or len(coefficients) // max(as_rows(x).extents[1], 1)
    scores = linear_scores(x, coefficients, intercepts, count)
    if (count, classes) == (1, 2):
        chosen = scores[:, 0] > 0
        scores = for_both_classes(scores, post_transform, is_probability=True)
    elif count == classes:
        chosen, scores = nn.argmax(scores, 1), transformed(scores, post_transform)
    else:
        raise ModelError(f"it has {count} scores for {classes} labels")
    return [label_of(chosen, classlabels_ints, classlabels_strings), scores]
