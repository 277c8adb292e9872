"""Einsum, as views, sums and matrix products."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from clarinet import nn
from clarinet.errors import ModelError
from clarinet.frontends.onnx.registry import operator
from clarinet.ir.index_map import IndexMap
from clarinet.ir.shapes import broadcast_shapes
from clarinet.ir.tensor import Tensor, view
from clarinet.symbolic import surely_equal, typical

_ELLIPSIS = "..."
_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


@dataclass(frozen=True, eq=False)
class _Operand:
    """A tensor with a distinct label for each axis."""

    tensor: Tensor
    labels: list[str]

    @property
    def extents(self) -> dict[str, int]:
        return dict(zip(self.labels, self.tensor.extents, strict=True))

    def grouped(self, *groups: Sequence[str]) -> Tensor:
        """The tensor with one axis for each group of labels. A label that it lacks has extent 1."""
        order = [self.labels.index(a) for group in groups for a in group if a in self.labels]
        shape = [math.prod(self.extents.get(a, 1) for a in group) for group in groups]
        return self.tensor.transpose(order).reshape(shape)

    def summed_to(self, kept: Collection[str]) -> "_Operand":
        axes = [i for i, label in enumerate(self.labels) if label not in kept]
        return _Operand(nn.sum(self.tensor, axes), [a for a in self.labels if a in kept])


@operator("Einsum")
def einsum(*tensors: Tensor, equation: str) -> Tensor:
    terms, result = _parse(equation, [x.ndim for x in tensors])
    extents: dict[str, int] = {}
    for x, labels in zip(tensors, terms, strict=True):
        for label, extent in zip(labels, x.extents, strict=True):
            try:
                (extents[label],) = broadcast_shapes((extents.get(label, 1),), (extent,))
            except ModelError:
                message = f"{label!r} stands for axes of {extents[label]} and {extent}"
                raise ModelError(message) from None
    operands = [_labelled(x, labels, extents) for x, labels in zip(tensors, terms, strict=True)]

    def needed_after(pair: Sequence[_Operand]) -> set[str]:
        return {*result, *(a for other in operands if other not in pair for a in other.labels)}

    def size_of_product(pair: Sequence[_Operand]) -> int:
        return math.prod(
            typical(extents[a]) for a in needed_after(pair) & {*pair[0].labels, *pair[1].labels}
        )

    while len(operands) > 1:
        pair = min(itertools.combinations(operands, 2), key=size_of_product)
        operands = [_product(*pair, needed_after(pair)), *(x for x in operands if x not in pair)]
    return operands[0].summed_to(result).grouped(*([label] for label in result))


def _parse(equation: str, ranks: Sequence[int]) -> tuple[list[list[str]], list[str]]:
    """The labels of each operand's axes, and of the result's."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    texts = left.split(",")
    if len(texts) != len(ranks):
        raise ModelError(f"the equation {equation!r} is not for {len(ranks)} operands")

    def labels(text: str, unnamed: int) -> list[str]:
        if not (match := _TERM.fullmatch(text)):
            raise ModelError(f"{text!r} in the equation {equation!r} is not a list of axes")
        # The axes under an ellipsis are numbered from the right, as they broadcast.
        middle = [f"{_ELLIPSIS}{i}" for i in range(unnamed, 0, -1)] if match[2] else []
        return [*match[1], *middle, *match[3]]

    unnamed = [rank - len(labels(text, 0)) for text, rank in zip(texts, ranks, strict=True)]
    terms = list(map(labels, texts, unnamed))
    if not arrow:
        counts = Counter(filter(str.isalpha, left))
        right = _ELLIPSIS + "".join(sorted(label for label, n in counts.items() if n == 1))
    result = labels(right, max(unnamed))
    known = {label for term in terms for label in term}
    if list(map(len, terms)) != list(ranks) or len(known.intersection(result)) < len(result):
        raise ModelError(f"the equation {equation!r} does not fit operands of ranks {list(ranks)}")
    return terms, result


def _labelled(x: Tensor, labels: Sequence[str], whole: Mapping[str, int]) -> _Operand:
    """Takes the diagonal of axes with one label, and drops those of extent 1, which broadcast."""
    extents: dict[str, int] = {}
    strides: Counter[str] = Counter()
    for axis, label in enumerate(labels):
        if not surely_equal(x.extents[axis], 1) and x.extents[axis] == whole[label]:
            extents[label] = x.extents[axis]
            strides[label] += math.prod(x.extents[axis + 1 :])
    index_map = IndexMap.strided(list(extents.values()), list(strides.values()))
    return _Operand(view(x, index_map), list(extents))


def _product(a: _Operand, b: _Operand, needed: set[str]) -> _Operand:
    a, b = a.summed_to({*needed, *b.labels}), b.summed_to({*needed, *a.labels})
    batch = [label for label in a.labels if label in b.labels and label in needed]
    depth = [label for label in a.labels if label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    left, right = a.grouped(batch, rows, depth), b.grouped(batch, depth, columns)
    product = nn.matmul(left, right) if depth else left * right
    labels, extents = [*batch, *rows, *columns], a.extents | b.extents
    return _Operand(product.reshape([extents[label] for label in labels]), labels)
