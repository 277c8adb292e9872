"""Narrow groups of a convolution, merged so that they fill the tensor cores' tiles.

The merged weights are block diagonal. Multiplying their zeros takes less time than tiles that are
mostly empty do, but an infinite input then gives NaN in the groups that were merged with its own.
"""

from dataclasses import replace

import numpy as np

from clarinet import nn
from clarinet.ir.primitives import Convolution
from clarinet.ir.tensor import as_tensor
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.gemm.tensor_cores.schedule import element_type
from clarinet.symbolic import is_static

_COLUMNS_OF_A_TILE = 32


def with_merged_groups(
    emitter: Emitter, convolution: Convolution, x: Operand, weights: Operand
) -> tuple[Convolution, Operand]:
    groups, constant = convolution.groups, weights.as_constant()
    if constant is None or not is_static(groups) or groups == 1:
        return convolution, weights
    if not element_type(emitter, x.dtype, weights.dtype, convolution.sum_type):
        return convolution, weights
    filters, *taps, channels = constant.shape
    width = max(filters // groups, channels)
    most = _COLUMNS_OF_A_TILE // max(width, 1)
    merged = next((n for n in range(most, 1, -1) if groups % n == 0), 1)
    if merged == 1 or emitter.choose("merged groups", [merged, 1]) == 1:
        return convolution, weights
    by_group = constant.reshape(groups // merged, merged, -1, 1, channels)
    is_own = as_tensor(np.eye(merged, dtype=bool).reshape(merged, 1, merged, 1))
    blocks = nn.where(is_own, by_group, 0).reshape(filters, *taps, merged * channels)
    return replace(convolution, groups=groups // merged), Operand.constant(blocks)
