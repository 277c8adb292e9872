"""QDQ models: an operator between DequantizeLinear and QuantizeLinear works on the integers.

Only the first half of that pattern needs recognizing. A product of dequantized tensors becomes
exact integer sums times the scales, and fusion appends the QuantizeLinear that follows. An operator
that only moves elements moves the integers.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from clarinet import nn
from clarinet.frontends.onnx.operators.products import scale_and_add, transposed_if
from clarinet.frontends.onnx.operators.quantized import (
    Dequantization,
    conv_integer,
    matmul_integer,
    origins,
)
from clarinet.frontends.onnx.registry import Operator
from clarinet.ir.halves import narrowed
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32

_MOVERS = {
    *("Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "Identity", "MaxPool", "Reshape"),
    *("Resize", "Slice", "SpaceToDepth", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"),
}
# Any more products of two differences of bytes might overflow int32.
_DEEPEST_SUM = (2**31 - 1) // 255**2


def on_integers(
    name: str,
    operator: Operator,
    inputs: Sequence[Tensor | None],
    attributes: Mapping[str, Any],
    outputs: int,
) -> Sequence[Tensor] | None:
    """The node's results, if it can be computed from the integers behind its inputs."""
    sources = [origins.get(x) if isinstance(x, Tensor) else None for x in inputs]
    first = sources[0] if sources else None
    if first is None or first.scale.numel > 1 or first.integers.dtype.itemsize > 1:
        return None
    if name in ("Conv", "Gemm", "MatMul") and len(sources) > 1 and (weights := sources[1]):
        operator.check(inputs, attributes)
        product = _product(name, first, weights, [*inputs, None][2], attributes)
        return None if product is None else [narrowed(product, first.dtype)]

    data = sources if name == "Concat" else sources[:1]
    if not _only_moves(name, attributes, outputs):
        return None
    if not all(x and x.has(first.scale, first.zero_point) for x in data) or first.scale.fold() <= 0:
        return None
    integers = [x.integers for x in data if x]
    return [first.of(y) for y in operator([*integers, *inputs[len(data) :]], attributes, outputs)]


def _only_moves(name: str, attributes: Mapping[str, Any], outputs: int) -> bool:
    if name == "Resize":  # A crop may reach outside the input, where it makes values up.
        crops = attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize"
        return attributes.get("mode", "nearest") == "nearest" and not crops
    return name in _MOVERS and not (name == "MaxPool" and outputs > 1)


def _product(
    name: str,
    x: Dequantization,
    weights: Dequantization,
    bias: Tensor | None,
    attributes: Mapping[str, Any],
) -> Tensor | None:
    is_transposed = bool(attributes.get("transB"))
    filter_axis = 0 if name == "Conv" else -2 if is_transposed else -1
    shape = weights.scale.extents
    if weights.integers.dtype.itemsize > 1 or weights.integers.ndim < 2:
        return None
    if shape and shape[filter_axis] != weights.scale.numel:
        return None  # A scale that varies along the sum cannot be taken out of it.
    extents = weights.integers.extents
    depth = math.prod(extents[1:]) if name == "Conv" else extents[-1 if is_transposed else -2]
    if depth > _DEEPEST_SUM:
        return None
    scales = x.scale.astype(FLOAT32) * weights.scale.reshape(-1)
    zero = weights.zero_point.reshape(-1)

    if name == "Conv":
        sums = conv_integer(x.integers, weights.integers, x.zero_point, zero, **attributes)
        result = nn.moveaxis(sums, 1, -1) * scales
        return nn.moveaxis(result if bias is None else result + bias, -1, 1)
    a = transposed_if(attributes.get("transA", 0), x.integers)
    b = transposed_if(is_transposed, weights.integers)
    product = matmul_integer(a, b, x.zero_point, zero) * scales
    return scale_and_add(product, bias, attributes.get("alpha", 1), attributes.get("beta", 1))
