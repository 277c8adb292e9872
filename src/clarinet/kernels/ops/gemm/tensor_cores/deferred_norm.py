"""A layer norm between two products, whose launches share its work.

No work-group of the first has a whole row. So it leaves the moments of each block of 32 columns,
and ``copy = (x - shift) * gain`` in half, where a block's shift is its mean or zero. The second
merges the moments, multiplies the copy, and makes up for the rest:

    norm(x) @ w = scale * (copy @ w + (shifts - mean) @ w_by_block) + bias @ w

`w_by_block` has each block's sum of ``gain * w``. A large mean never reaches a half, so it costs
no digits.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from clarinet import nn
from clarinet.ir.expression import Argument, Call, Expression, Literal
from clarinet.ir.index_map import Span
from clarinet.ir.primitives import NormalizeRows, Pad
from clarinet.ir.tensor import Tensor, apply, as_tensor
from clarinet.ir.types import FLOAT16, FLOAT32, ceil_div, round_up
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.gemm.split_sums import splits_before_a_norm
from clarinet.kernels.ops.gemm.tensor_cores.schedule import (
    Finisher,
    declare_epilogue,
    emit_with_tensor_cores,
)
from clarinet.kernels.ops.gemm.tensor_cores.tiles import Tile, tiles
from clarinet.kernels.ops.gemm.warpgroups import schedule as warpgroups
from clarinet.kernels.ops.part import Part

_BLOCK, _BLOCKS_IN_A_STEP, _LANES, _WARP = 32, 8, 8, 32
# The moments of its rows have to fit a warp's registers.
_LONGEST_ROW, _FURTHER_REGISTERS = 1536, 32
# With more, a warp takes as long over their start as the norm would by itself.
_MOST_SUMS_OF_A_WARP = 1024
_SUM = Expression((Argument(0, FLOAT32), Argument(1, FLOAT32), Call("add", (0, 1), FLOAT32)))


class _Affine(NamedTuple):
    """``x * gain + bias``, with a constant for each column. Without a gain, `x` has no part."""

    gain: Tensor | None
    bias: Tensor


def try_pre_norm(emitter: Emitter, first: Part, norm: Part, second: Part) -> bool:
    return _try_to_defer(emitter, first, norm, second, stores_norm=False)


def try_post_norm(emitter: Emitter, first: Part, norm: Part, second: Part) -> bool:
    """The second product also stores the norm's result, for the residual connection."""
    return _try_to_defer(emitter, first, norm, second, stores_norm=True)


def _try_to_defer(
    emitter: Emitter, first: Part, norm: Part, second: Part, *, stores_norm: bool
) -> bool:
    before, after = Gemm.of_layer(*first), Gemm.of_layer(*second)
    rows, length, flags = before.rows, before.columns, emitter.overflow_flags
    factors = before.x, before.weights, after.weights
    if any(x.dtype != FLOAT16 for x in factors) or length % _BLOCK or length > _LONGEST_ROW:
        return False
    # The copy raises the first product's flag. Once it has, that product no longer has one.
    flag = flags.flag_for(first.result.destination)
    affine, weights = _as_affine(norm.result.reshaped(rows, length)), after.weights.as_constant()
    if not affine or affine.gain is None or weights is None or (flags.otherwise and not flag):
        return False
    pays = _pays(emitter, before, after)
    if not emitter.choose("deferred norm", [pays, not pays]):
        return False

    deferred = _Deferred(
        norm.primitive,
        affine.gain,
        Operand.fresh((1, rows, length), FLOAT16),
        Operand.fresh((rows, 2 * round_up(length // _BLOCK, _BLOCKS_IN_A_STEP)), FLOAT32),
    )
    flags = flags._replace(by_destination={**flags.by_destination, deferred.copy.storage: flag})
    emitter = emitter.at(emitter.precision, flags)
    _emit(emitter, before, deferred.declare_first)

    matrix = weights.reshape(length, after.columns).astype(FLOAT32)
    bias = Operand.constant(nn.matmul(affine.bias.reshape(1, length), matrix))
    after = replace(after, x=deferred.copy, result=_with_bias(after.result, bias))
    kept = (first.result.destination, norm.result) if stores_norm else None
    _emit(emitter.for_layer(2), after, partial(deferred.declare_second, matrix, kept))
    return True


def _pays(emitter: Emitter, before: Gemm, after: Gemm) -> bool:
    """If both products are small enough for sliced-K, and split-K does not gain more."""
    profile = emitter.profile
    if profile.has_warpgroups and any(warpgroups.are_faster(emitter, x) for x in (before, after)):
        return False
    first, second = (tiles(profile, x, FLOAT16)[0] for x in (before, after))
    is_light = second.warp_rows * second.warp_columns <= _MOST_SUMS_OF_A_WARP
    are_sliced = first.slices > 1 and second.slices > 1
    return is_light and are_sliced and splits_before_a_norm(emitter, before)[0] == 1


def _emit(
    emitter: Emitter, gemm: Gemm, declare: Callable[[KernelBuilder, Gemm, Tile], Finisher]
) -> None:
    sliced = [x for x in tiles(emitter.profile, gemm, FLOAT16) if x.slices > 1]
    emit_with_tensor_cores(emitter, gemm, FLOAT16, emitter.choose("tensor cores", sliced), declare)


class _Deferred(NamedTuple):
    norm: NormalizeRows
    gain: Tensor
    copy: Operand
    moments: Operand
    """(rows, 2 * blocks): each block's mean, and the sum of its squared distances from that."""

    @property
    def centers(self) -> bool:
        return self.norm.kind == "standardize"

    def declare_first(self, kernel: KernelBuilder, gemm: Gemm, tile: Tile) -> Finisher:
        kernel.epilogue("maps", gemm.result, tile.result_width)
        kernel.destination("out", gemm.result.destination, tile.result_width)
        kernel.destination("copy", self.copy, tile.result_width)
        kernel.destination("moments", self.moments, 2)
        kernel.input("gain", Operand.constant(self.gain), tile.result_width)
        return Finisher("ops/gemm/tensor_cores/norm_moments.cl", {"centers": self.centers})

    def declare_second(
        self,
        matrix: Tensor,
        kept: tuple[Operand, Result] | None,
        kernel: KernelBuilder,
        gemm: Gemm,
        tile: Tile,
    ) -> Finisher:
        """`kept` is the norm's input and its result, if that is to be stored."""
        shape = self.copy.shape[1:]
        kernel.input("moments", self.moments, 4)
        if self.centers:
            kernel.input("by_block", _by_block(self.gain, matrix), 2)
        if kept:
            source, result = kept
            kernel.input("source", source.reshaped(*shape), _LANES)
            kernel.epilogue("affine", result.reshaped(*shape), _LANES)
            kernel.destination("normalized", result.destination.reshaped(*shape), _LANES)
        variables = declare_epilogue(kernel, gemm, tile).variables | {
            "blocks": shape[1] // _BLOCK,
            "centers": self.centers,
            "stores_norm": bool(kept),
            "epsilon": printing.number(self.norm.epsilon, FLOAT32),
        }
        groups = ceil_div(gemm.rows, tile.group_size // _WARP) if kept else 0
        return Finisher(
            "ops/gemm/tensor_cores/norm_from_moments.cl", variables, groups, _FURTHER_REGISTERS
        )


def _by_block(gain: Tensor, matrix: Tensor) -> Operand:
    """(columns, blocks), with zeros up to whole fragments."""
    length, columns = matrix.extents
    blocks = length // _BLOCK
    sums = nn.matmul(gain.reshape(blocks, 1, _BLOCK), matrix.reshape(blocks, _BLOCK, columns))
    pad = Pad(((0, 0), (0, -blocks % _BLOCKS_IN_A_STEP)))
    return Operand.constant(apply(pad, sums.reshape(blocks, columns).transpose(1, 0)))


def _with_bias(result: Result, bias: Operand) -> Result:
    operands = bias.broadcast(result.shape), *result.operands
    return replace(result, epilogue=_SUM.then(result.epilogue, 2), operands=operands)


def _as_affine(result: Result) -> _Affine | None:
    """What its epilogue does to each column of a matrix, if that is all that it does."""
    length = result.shape[1]
    zeros = as_tensor(np.zeros(length, FLOAT32))
    arguments = [_Affine(zeros + 1, zeros)]
    for x in result.operands:
        row = x.sliced([Span(1), Span(length)]).as_constant()
        if row is None or not x.index_map.is_broadcast(0):
            return None
        arguments.append(_Affine(None, row.reshape(length).astype(FLOAT32)))
    values: list[_Affine] = []
    for term in result.epilogue.terms:
        if term.dtype not in (FLOAT16, FLOAT32):
            return None
        if isinstance(term, Argument):
            values.append(arguments[term.position])
        elif isinstance(term, Literal):
            values.append(_Affine(None, zeros + float(term.value)))
        elif term.only_rounds:
            values.append(values[term.operands[0]])
        elif term.operation in ("add", "multiply"):
            a, b = sorted((values[i] for i in term.operands), key=lambda x: x.gain is None)
            if b.gain is not None:
                return None
            is_sum = term.operation == "add"
            gain = a.gain if is_sum or a.gain is None else a.gain * b.bias
            values.append(_Affine(gain, a.bias + b.bias if is_sum else a.bias * b.bias))
        else:
            return None
    return values[-1]
