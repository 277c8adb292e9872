"""Random numbers, made on the device by hashing each element's position with a key.

A node's key is a variable, which moves on with every run.
"""

import math
import secrets
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from clarinet import nn
from clarinet.frontends.onnx.graphs import Instruction
from clarinet.frontends.onnx.parameters import Matrix, NonNegative
from clarinet.frontends.onnx.registry import find_operator, operator
from clarinet.frontends.onnx.tensors import dtype_of
from clarinet.ir import limits
from clarinet.ir.state import Variable
from clarinet.ir.tensor import Tensor, iota
from clarinet.ir.types import FLOAT32, DType

_UINT32 = np.dtype(np.uint32)
_GOLDEN_RATIO = 0x9E3779B9  # Of 2**32: a step that visits every key, and spreads them well.


def _mixed(x: Tensor) -> Tensor:
    """A bijection in which each bit of the result depends on all of `x` (Wellons's constants)."""
    x = (x ^ x >> 16) * 0x7FEB352D
    x = (x ^ x >> 15) * 0x846CA68B
    return x ^ x >> 16


def _key(seed: float | None, kept: dict[str, Variable]) -> Variable:
    if "key" not in kept:
        start = secrets.randbits(32) if seed is None else np.float32(seed).view(_UINT32)
        kept["key"] = Variable(np.array(start, _UINT32), is_random=seed is None)
    return kept["key"]


def keys_of(nodes: Iterable[Instruction]) -> list[Variable]:
    """Made before any trace, so that a stored executable can name them."""
    found = ((x, find_operator(x.operator, x.opset)) for x in nodes)
    return [
        _key(seed, node.kept)
        for node, known in found
        if known and {"seed", "kept"} <= known.signature.parameters.keys()
        if isinstance(seed := node.attributes.get("seed"), float | None)
    ]


def _uniform(shape: Sequence[int], seed: float | None, kept: dict[str, Any]) -> Tensor:
    """Strictly between 0 and 1."""
    limits.check_shape(shape)
    variable = _key(seed, kept)
    variable.write(key := variable.read() + _GOLDEN_RATIO)
    positions = iota(math.prod(shape), _UINT32).reshape(shape)
    return ((_mixed(_mixed(positions + _mixed(key)) ^ key) >> 9).astype(FLOAT32) + 0.5) * 2**-23


def _type(dtype: int, like: Tensor | None) -> DType:
    return dtype_of(dtype) if dtype else FLOAT32 if like is None else like.dtype


@operator("RandomUniform")
@operator("RandomUniformLike")
def uniform(
    like: Tensor | None = None,
    *,
    shape: Sequence[NonNegative] = (),
    dtype: int = 0,
    low: float = 0.0,
    high: float = 1.0,
    seed: float | None = None,
    kept: dict[str, Any],
) -> Tensor:
    unit = _uniform(shape if like is None else like.extents, seed, kept)
    return (low + (high - low) * unit).astype(_type(dtype, like))


@operator("RandomNormal")
@operator("RandomNormalLike")
def normal(
    like: Tensor | None = None,
    *,
    shape: Sequence[NonNegative] = (),
    dtype: int = 0,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
    kept: dict[str, Any],
) -> Tensor:
    size, turn = (_uniform(shape if like is None else like.extents, seed, kept) for _ in range(2))
    standard = nn.sqrt(-2 * nn.log(size)) * nn.cos(2 * math.pi * turn)  # Box and Muller's way.
    return (mean + scale * standard).astype(_type(dtype, like))


@operator("Bernoulli")
def bernoulli(
    chance: Tensor, *, dtype: int = 0, seed: float | None = None, kept: dict[str, Any]
) -> Tensor:
    return (_uniform(chance.extents, seed, kept) < chance).astype(_type(dtype, chance))


@operator("Multinomial")
def multinomial(
    logits: Matrix,
    *,
    dtype: int = 6,
    sample_size: NonNegative = 1,
    seed: float | None = None,
    kept: dict[str, Any],
) -> Tensor:
    """With Gumbel's noise added, each class is the largest just as often as it should be drawn."""
    unit = _uniform((logits.extents[0], sample_size, logits.extents[1]), seed, kept)
    return nn.argmax(logits[:, None] - nn.log(-nn.log(unit)), -1).astype(dtype_of(dtype))
