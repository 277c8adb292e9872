"""Decision trees as tables. Every sample goes down every tree, a level at a time."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.ir import limits
from clarinet.ir.tensor import Tensor, as_tensor
from clarinet.ir.types import INT32, Array, DType

Aggregate: TypeAlias = Literal["AVERAGE", "SUM", "MIN", "MAX"]

# Whether a test holds if the feature is below the threshold, at it, above it, or NaN.
TESTS = {
    b"BRANCH_LEQ": (True, True, False, False),
    b"BRANCH_LT": (True, False, False, False),
    b"BRANCH_GTE": (False, True, True, False),
    b"BRANCH_GT": (False, False, True, False),
    b"BRANCH_EQ": (False, True, False, False),
    b"BRANCH_NEQ": (True, False, True, True),
}


class Nodes(NamedTuple):
    """Of all trees, an element for each. A leaf is its own child."""

    tests: Array
    """A position in `TESTS`."""
    features: Array
    thresholds: Array
    if_true: Array
    if_false: Array
    nan_is_true: Array


class Votes(NamedTuple):
    nodes: Array
    targets: Array
    weights: Array


@dataclass(frozen=True)
class Forest:
    roots: Tensor
    depth: int
    least_features: int
    features: Tensor
    thresholds: Tensor
    children: Tensor
    """For each node, one for each of the four outcomes in `TESTS`."""
    weights: Tensor
    """A row for each node, with a number for each target."""
    has_vote: Tensor
    aggregate: Aggregate

    def leaves(self, rows: Tensor) -> Tensor:
        """For each sample and each tree."""
        if rows.extents[1] < self.least_features:
            raise ModelError(f"it needs {self.least_features} features, not {rows.extents[1]}")
        nodes = nn.broadcast_to(self.roots, (rows.extents[0], self.roots.numel))
        for _ in range(self.depth):
            x = nn.take_along_axis(rows, nn.take(self.features, nodes), 1)
            edge = nn.take(self.thresholds, nodes)
            outcome = nn.where(nn.equal(x, x), (x >= edge).astype(INT32) + (x > edge), 3)
            nodes = nn.take(self.children, 4 * nodes + outcome)
        return nodes

    def scores(self, leaves: Tensor) -> Tensor:
        weights = nn.take(self.weights, leaves)
        if self.aggregate in ("SUM", "AVERAGE"):
            return (nn.sum if self.aggregate == "SUM" else nn.mean)(weights, 1)
        extreme = (nn.min if self.aggregate == "MIN" else nn.max)(weights, 1)
        return nn.where(self.voted(leaves), extreme, 0)

    def voted(self, leaves: Tensor) -> Tensor:
        """Whether any of a sample's leaves has a vote for each target."""
        return nn.max(nn.take(self.has_vote, leaves), 1) > 0


def forest_of(
    nodes: Nodes, roots: Array, votes: Votes, targets: int, aggregate: Aggregate, dtype: DType
) -> Forest:
    count = len(nodes.tests)
    for name, lists in (("nodes", nodes), ("leaves", votes)):
        if any(x.shape != lists[0].shape for x in lists):
            raise ModelError(f"the lists that describe its {name} differ in length")
    for name, indices, end in (
        ("node", np.concatenate([roots, nodes.if_true, nodes.if_false, votes.nodes]), count),
        ("target", votes.targets, targets),
        ("kind of test", nodes.tests, len(TESTS)),
    ):
        if ((indices < 0) | (indices >= end)).any():
            raise ModelError(f"it refers to a {name} that it does not have")
    is_branch = nodes.if_true != np.arange(count)
    if not len(roots) or (nodes.features[is_branch] < 0).any():
        raise ModelError("it has no tree, or tests a feature below 0")

    holds = np.array(list(TESTS.values()))[nodes.tests]
    holds[:, 3] |= nodes.nan_is_true != 0
    children = np.where(holds, nodes.if_true[:, None], nodes.if_false[:, None])

    limits.check_table(count, targets)
    combine, start = {"MIN": (np.minimum, np.inf), "MAX": (np.maximum, -np.inf)}.get(
        aggregate, (np.add, 0.0)
    )
    weights, has_vote = np.full((count, targets), start), np.zeros((count, targets), "uint8")
    combine.at(weights, (votes.nodes, votes.targets), votes.weights)
    has_vote[votes.nodes, votes.targets] = 1
    features = np.where(is_branch, nodes.features, 0)
    return Forest(
        as_tensor(roots, INT32),
        _depth(roots, children),
        int(features.max()) + 1,
        as_tensor(features, INT32),
        as_tensor(nodes.thresholds, dtype),
        as_tensor(children.ravel(), INT32),
        as_tensor(weights, dtype),
        as_tensor(has_vote),
        aggregate,
    )


def _depth(roots: Array, children: Array) -> int:
    is_branch = (children != np.arange(len(children))[:, None]).any(1)
    level = roots
    for depth in range(min(len(children), limits.MOST_UNROLLED) + 1):
        if not len(level := level[is_branch[level]]):
            return depth
        level = np.unique(children[level])
    raise ModelError(f"a tree has a cycle, or more than {limits.MOST_UNROLLED:,} levels")
