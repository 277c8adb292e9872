"""Ensembles of decision trees."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.operators.ml.features import as_rows
from clarinet.frontends.onnx.operators.ml.forest import (
    TESTS,
    Aggregate,
    Forest,
    Nodes,
    Votes,
    forest_of,
)
from clarinet.frontends.onnx.operators.ml.scores import (
    Transform,
    for_both_classes,
    label_of,
    transformed,
)
from clarinet.frontends.onnx.parameters import AttributesOf, NonScalar, Positive, Vector
from clarinet.frontends.onnx.registry import operator
from clarinet.frontends.onnx.strings import Strings
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import FLOAT32, FLOAT64, INT64, Array, DType

_LEAF = b"LEAF"
_IS_EQUAL, _IS_MEMBER = list(TESTS).index(b"BRANCH_EQ"), len(TESTS)


def _numbers(listed: Sequence[float], tensor: Tensor | None) -> Array:
    """Doubles come in an attribute of their own."""
    return np.asarray(listed if tensor is None else tensor.fold(), FLOAT64)


def _integers(values: Sequence[int]) -> Array:
    return np.array(values, INT64)


def _samples(x: Tensor) -> Tensor:
    return as_rows(x).astype(FLOAT64 if x.dtype == FLOAT64 else FLOAT32)


def _forest_by_ids(
    vote_trees: Sequence[int],
    votes: Votes,
    targets: int,
    aggregate: Aggregate,
    dtype: DType,
    *,
    nodes_treeids: Sequence[int],
    nodes_nodeids: Sequence[int],
    nodes_modes: Sequence[bytes],
    nodes_featureids: Sequence[int],
    nodes_truenodeids: Sequence[int],
    nodes_falsenodeids: Sequence[int],
    nodes_values: Sequence[float] = (),
    nodes_values_as_tensor: Vector | None = None,
    nodes_missing_value_tracks_true: Sequence[int] = (),
    nodes_hitrates: Sequence[float] = (),
    nodes_hitrates_as_tensor: Tensor | None = None,
) -> Forest:
    """Here a node goes by its tree's number and its own, and a tree's first node is its root."""
    count = len(nodes_treeids)
    lists = nodes_nodeids, nodes_modes, nodes_truenodeids, nodes_falsenodeids
    if any(len(x) != count for x in lists) or len(vote_trees) != len(votes.nodes):
        raise ModelError("the lists that describe its nodes or its leaves differ in length")
    places = {key: i for i, key in enumerate(zip(nodes_treeids, nodes_nodeids, strict=True))}

    def located(trees: Sequence[int], ids: Sequence[int]) -> Array:
        return _integers([places.get(key, -1) for key in zip(trees, ids, strict=True)])

    is_leaf = np.array([mode == _LEAF for mode in nodes_modes], bool)
    tests = {_LEAF: 0} | {mode: i for i, mode in enumerate(TESTS)}
    nodes = Nodes(
        _integers([tests.get(mode, -1) for mode in nodes_modes]),
        _integers(nodes_featureids),
        _numbers(nodes_values, nodes_values_as_tensor),
        np.where(is_leaf, np.arange(count), located(nodes_treeids, nodes_truenodeids)),
        np.where(is_leaf, np.arange(count), located(nodes_treeids, nodes_falsenodeids)),
        _integers(nodes_missing_value_tracks_true or [0] * count),
    )
    roots = np.unique(_integers(nodes_treeids), return_index=True)[1]
    votes = votes._replace(nodes=located(vote_trees, votes.nodes.tolist()))
    return forest_of(nodes, roots, votes, targets, aggregate, dtype)


def _with_base(scores: Tensor, base: Array) -> Tensor:
    if len(base) not in (0, 1, scores.extents[1]):
        raise ModelError(f"it has {len(base)} base values for {scores.extents[1]} scores")
    return scores + as_tensor(base, scores.dtype) if len(base) else scores


@operator("ai.onnx.ml.TreeEnsembleRegressor")
def tree_ensemble_regressor(
    x: NonScalar,
    *,
    n_targets: Positive,
    target_treeids: Sequence[int],
    target_nodeids: Sequence[int],
    target_ids: Sequence[int],
    target_weights: Sequence[float] = (),
    target_weights_as_tensor: Vector | None = None,
    base_values: Sequence[float] = (),
    base_values_as_tensor: Vector | None = None,
    aggregate_function: Aggregate = "SUM",
    post_transform: Transform = "NONE",
    kept: dict[Any, Forest],
    **nodes: Annotated[Any, AttributesOf(_forest_by_ids)],
) -> Tensor:
    rows = _samples(x)
    if rows.dtype not in kept:
        weights = _numbers(target_weights, target_weights_as_tensor)
        votes = Votes(_integers(target_nodeids), _integers(target_ids), weights)
        kept[rows.dtype] = _forest_by_ids(
            target_treeids, votes, n_targets, aggregate_function, rows.dtype, **nodes
        )
    forest, base = kept[rows.dtype], _numbers(base_values, base_values_as_tensor)
    scores = _with_base(forest.scores(forest.leaves(rows)), base)
    return transformed(scores, post_transform).astype(FLOAT32)


@operator("ai.onnx.ml.TreeEnsembleClassifier")
def tree_ensemble_classifier(
    x: NonScalar,
    *,
    class_treeids: Sequence[int],
    class_nodeids: Sequence[int],
    class_ids: Sequence[int],
    class_weights: Sequence[float] = (),
    class_weights_as_tensor: Vector | None = None,
    classlabels_int64s: Sequence[int] = (),
    classlabels_strings: Sequence[bytes] = (),
    base_values: Sequence[float] = (),
    base_values_as_tensor: Vector | None = None,
    post_transform: Transform = "NONE",
    kept: dict[Any, Forest],
    **nodes: Annotated[Any, AttributesOf(_forest_by_ids)],
) -> list[Tensor | Strings]:
    """With two classes, the leaves mostly have one score, which is for the second."""
    rows, classes = _samples(x), len(classlabels_strings or classlabels_int64s)
    weights = _numbers(class_weights, class_weights_as_tensor)
    if rows.dtype not in kept:
        votes = Votes(_integers(class_nodeids), _integers(class_ids), weights)
        kept[rows.dtype] = _forest_by_ids(class_treeids, votes, classes, "SUM", rows.dtype, **nodes)
    forest, base = kept[rows.dtype], _numbers(base_values, base_values_as_tensor)
    leaves = forest.leaves(rows)
    raw = _with_base(forest.scores(leaves), base)
    scores = transformed(raw, post_transform)

    if classes == 2 and len(set(class_ids)) == 1:
        score, is_probability = raw[:, class_ids[0], None], bool((weights >= 0).all())
        chosen = score[:, 0] > (0.5 if is_probability else 0)
        if class_ids[0] == 0 and len(base) < 2:
            scores = for_both_classes(score, post_transform, is_probability=is_probability)
    elif len(base) or (weights > 0).all():
        chosen = nn.argmax(raw, 1)
    else:  # A class without a vote loses even to one below zero.
        chosen = nn.argmax(nn.where(forest.voted(leaves), raw, -np.inf), 1)
    return [label_of(chosen, classlabels_int64s, classlabels_strings), scores.astype(FLOAT32)]


def _forest_by_positions(
    aggregate: Aggregate,
    dtype: DType,
    *,
    n_targets: Positive,
    tree_roots: Sequence[int],
    nodes_modes: Vector,
    nodes_featureids: Sequence[int],
    nodes_splits: Vector,
    nodes_truenodeids: Sequence[int],
    nodes_trueleafs: Sequence[int],
    nodes_falsenodeids: Sequence[int],
    nodes_falseleafs: Sequence[int],
    leaf_targetids: Sequence[int],
    leaf_weights: Vector,
    nodes_missing_value_tracks_true: Sequence[int] = (),
    nodes_hitrates: Tensor | None = None,
    membership_values: Vector | None = None,
) -> Forest:
    """Here branches and leaves are counted apart. A test of membership becomes a chain of tests."""
    count = nodes_modes.numel
    nan_is_true = nodes_missing_value_tracks_true or [0] * count
    lists = nodes_truenodeids, nodes_trueleafs, nodes_falsenodeids, nodes_falseleafs
    if any(len(x) != count for x in (*lists, nodes_featureids, nodes_splits, nan_is_true)):
        raise ModelError("the lists that describe its nodes differ in length")
    leaves = count + np.arange(len(leaf_targetids))
    if_true, if_false = (
        [child + count * bool(is_leaf) for child, is_leaf in zip(*pair, strict=True)]
        for pair in (lists[:2], lists[2:])
    )
    modes, splits = nodes_modes.fold().astype(INT64).tolist(), nodes_splits.fold().tolist()
    rows = list(zip(modes, nodes_featureids, splits, if_true, if_false, nan_is_true, strict=True))
    rows += [(0, 0, 0.0, leaf, leaf, 0) for leaf in leaves]

    members = _numbers((), membership_values)
    sets = iter(np.split(members, np.flatnonzero(np.isnan(members)) + 1))  # Each ends in NaN.
    for position in (i for i, mode in enumerate(modes) if mode == _IS_MEMBER):
        _, feature, _, found, otherwise, takes_nan = rows[position]
        if not len(values := next(sets, members[:0])[:-1]):
            raise ModelError("membership_values lacks a set for one of its tests")
        for value in values:
            rows.append((_IS_EQUAL, feature, value, found, otherwise, takes_nan))
            otherwise = len(rows) - 1
        rows[position] = rows[-1]

    columns = list(zip(*rows, strict=True)) or [()] * len(Nodes._fields)
    nodes = Nodes(*(np.array(x, FLOAT64 if i == 2 else INT64) for i, x in enumerate(columns)))
    votes = Votes(leaves, _integers(leaf_targetids), _numbers((), leaf_weights))
    return forest_of(nodes, _integers(tree_roots), votes, n_targets, aggregate, dtype)


@operator("ai.onnx.ml.TreeEnsemble")
def tree_ensemble(
    x: NonScalar,
    *,
    aggregate_function: Literal[0, 1, 2, 3] = 1,
    post_transform: Literal[0, 1, 2, 3, 4] = 0,
    kept: dict[Any, Forest],
    **nodes: Annotated[Any, AttributesOf(_forest_by_positions)],
) -> Tensor:
    rows = _samples(x)
    if rows.dtype not in kept:
        aggregate = get_args(Aggregate)[int(aggregate_function)]
        kept[rows.dtype] = _forest_by_positions(aggregate, rows.dtype, **nodes)
    scores = kept[rows.dtype].scores(kept[rows.dtype].leaves(rows))
    return transformed(scores, get_args(Transform)[int(post_transform)]).astype(x.dtype)
