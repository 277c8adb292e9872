"""Support vector machines."""

import itertools
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends import control
from clarinet.frontends.onnx.operators.ml.features import as_rows
from clarinet.frontends.onnx.operators.ml.linear import linear_scores
from clarinet.frontends.onnx.operators.ml.scores import (
    Transform,
    for_both_classes,
    label_of,
    matrix,
    transformed,
)
from clarinet.frontends.onnx.parameters import NonNegative, NonScalar
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.strings import Strings
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import FLOAT32, INT64

Kernel: TypeAlias = Literal["LINEAR", "POLY", "RBF", "SIGMOID"]

# The probabilities are an iterate, not a limit, so these have to be those of LIBSVM.
_LEAST_PROBABILITY, _MOST_ROUNDS, _TOLERANCE = 1e-7, 100, 0.005


def _kernel_values(
    x: Tensor, vectors: Sequence[float], count: int, kernel: Kernel, parameters: Sequence[float]
) -> Tensor:
    """For each sample and each support vector."""
    rows = as_rows(x).astype(FLOAT32)
    supports = matrix("support_vectors", vectors, count, rows.extents[1])
    gamma, offset, degree = matrix("kernel_params", parameters, 1, 3)[0].tolist()
    if kernel == "RBF":
        # Squares of large features would swamp their differences, unless they are centered.
        center = supports.mean(0)
        rows, supports = rows - center, supports - center
        squares = nn.sum(rows**2, 1, keepdims=True) + (supports**2).sum(1)
        return nn.exp(-gamma * nn.relu(squares - 2 * nn.matmul(rows, supports.T)))
    products = nn.matmul(rows, supports.T)
    if kernel == "LINEAR":
        return products
    scaled: Tensor = gamma * products + offset
    return nn.tanh(scaled) if kernel == "SIGMOID" else scaled**degree


@operator("ai.onnx.ml.SVMRegressor")
def svm_regressor(
    x: NonScalar,
    *,
    coefficients: Sequence[float],
    rho: Sequence[float],
    support_vectors: Sequence[float] = (),
    n_supports: NonNegative = 0,
    kernel_type: Kernel = "LINEAR",
    kernel_params: Sequence[float] = (0.0, 0.0, 0.0),
    one_class: int = 0,
    post_transform: Transform = "NONE",
) -> Tensor:
    if n_supports:
        x = _kernel_values(x, support_vectors, n_supports, kernel_type, kernel_params)
    score = linear_scores(x, coefficients, rho, 1)
    return nn.where(score > 0, 1.0, -1.0) if one_class else transformed(score, post_transform)


@operator("ai.onnx.ml.SVMClassifier")
def svm_classifier(
    x: NonScalar,
    *,
    coefficients: Sequence[float],
    rho: Sequence[float],
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[bytes] = (),
    support_vectors: Sequence[float] = (),
    vectors_per_class: Sequence[NonNegative] = (),
    kernel_type: Kernel = "LINEAR",
    kernel_params: Sequence[float] = (0.0, 0.0, 0.0),
    prob_a: Sequence[float] = (),
    prob_b: Sequence[float] = (),
    post_transform: Transform = "NONE",
) -> list[Tensor | Strings]:
    """Each pair of classes has a score, which is a vote for the first if it is above zero."""
    classes, count = len(classlabels_strings or classlabels_ints), sum(vectors_per_class)
    if not count:
        scores = linear_scores(x, coefficients, list(rho[:1]) * classes, classes)
        label = label_of(nn.argmax(scores, 1), classlabels_ints, classlabels_strings)
        return [label, transformed(scores, post_transform)]
    if len(vectors_per_class) != classes:
        raise ModelError(f"vectors_per_class is not for {classes} classes")

    duals = matrix("coefficients", coefficients, classes - 1, count)
    offsets = matrix("rho", rho, 1, classes * (classes - 1) // 2)
    limits.check_table(count + classes, offsets.size)
    firsts, seconds = np.triu_indices(classes, 1)
    owners = np.repeat(np.arange(classes), vectors_per_class)[:, None]
    weights = duals[seconds - 1].T * (owners == firsts) + duals[firsts].T * (owners == seconds)
    values = _kernel_values(x, support_vectors, count, kernel_type, kernel_params)
    scores = nn.matmul(values, weights) + offsets

    one_hot = np.eye(classes, dtype=FLOAT32)
    wins = nn.matmul((scores > 0).astype(FLOAT32), one_hot[firsts] - one_hot[seconds])
    votes = wins + one_hot[seconds].sum(0)
    label = label_of(nn.argmax(votes, 1), classlabels_ints, classlabels_strings)
    if prob_a:
        slopes, shifts = (matrix("prob_a or prob_b", v, *offsets.shape) for v in (prob_a, prob_b))
        scores = _pairwise_coupling(nn.sigmoid(-(scores * slopes + shifts)), classes)
    elif classes == 2:
        is_probability = post_transform != "NONE"
        return [label, for_both_classes(scores, post_transform, is_probability=is_probability)]
    return [label, transformed(scores, post_transform)]


def _pairwise_coupling(pairwise: Tensor, classes: int) -> Tensor:
    """Each class's probability from those of pairs, by the second method of Wu, Lin and Weng.

    It minimizes p·Qp for one class at a time, until each sample is near enough.
    """
    pairwise = nn.clip(pairwise, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    pair = np.zeros((classes, classes), INT64)
    for number, (i, j) in enumerate(itertools.combinations(range(classes), 2)):
        pair[i, j] = pair[j, i] = number
    spread, one_hot = nn.take(pairwise, pair, 1), np.eye(classes, dtype=FLOAT32)
    loses = nn.where(np.tri(classes, dtype=bool), spread, 1 - spread) * (1 - one_hot)
    q = one_hot * nn.sum(loses**2, 2, keepdims=True) - loses * loses.transpose(0, 2, 1)

    def gaps(p: Tensor) -> Tensor:
        slopes = nn.sum(q * p[:, None], 2)
        return nn.sum(p * slopes, 1, keepdims=True) - slopes

    def round_(_number: Tensor, state: Sequence[Tensor]) -> control.Round:
        p = state[0]
        is_far = nn.max(abs(gaps(p)), 1, keepdims=True) >= _TOLERANCE / classes
        for i in range(classes):
            step = gaps(p)[:, i, None] / q[:, i, i, None]
            p = (p + step * one_hot[i]) / (1 + step)
        goes_on = nn.sum(is_far.astype(FLOAT32)) > 0
        return control.Round(goes_on, [nn.where(is_far, p, state[0])])

    even = nn.broadcast_to(1 / classes, (pairwise.extents[0], classes))
    probabilities: Tensor = control.loop(round_, [even], as_tensor(_MOST_ROUNDS, INT64))[0][0]
    return probabilities
