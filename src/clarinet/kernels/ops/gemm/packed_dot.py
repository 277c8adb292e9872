"""Packed dot products: an integer GEMM on 32-bit words, each of which holds several channels."""

import math
from dataclasses import replace

import numpy as np

from clarinet.ir.expression import Argument, Call, ExpressionBuilder, Literal
from clarinet.ir.index_map import Digit, IndexMap
from clarinet.ir.primitives import Pad, Reduce
from clarinet.ir.tensor import apply, as_tensor
from clarinet.ir.types import INT8, INT32, UINT8, Array, DType, ceil_div
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.movement.copies import padded_copy
from clarinet.kernels.ops.reduction.reduce import emit_reduce
from clarinet.kernels.targets.dot_products import PORTABLE
from clarinet.symbolic import is_multiple, is_static, surely_equal


def with_packed_dot(emitter: Emitter, gemm: Gemm) -> Gemm:
    """`gemm` with its channels packed for the device's dot product, if its types allow that."""
    best = emitter.profile.dot_product
    if best is None or gemm.sum_type != INT32 or surely_equal(gemm.channels, 0):
        return gemm
    dot, offsets = best.for_types(gemm.x.dtype, gemm.weights.dtype), None
    if dot is None and _should_shift_into_bytes(emitter, gemm):
        offsets = _offsets(gemm.weights)
        if offsets is not None or gemm.weights.dtype == INT8:
            dot = replace(best, takes_unsigned=gemm.x.dtype == UINT8)
    if dot is None:
        return gemm
    if dot.bias:
        gemm = replace(gemm, result=_unbiased(gemm.result, dot.bias, _column_sums(emitter, gemm)))
    element = UINT8 if dot.takes_unsigned else dot.element
    if _should_join_taps(emitter, gemm, element):
        gemm = gemm.with_padded_input(emitter, element).with_joined_taps()
    channels = gemm.channels
    if gemm.window.is_padded and _word_map(gemm.x, element) is None:
        # It has to be copied anyway, so the copy may as well hold the padding.
        gemm = gemm.with_padded_input(emitter, element, -gemm.channels % _per_word(element))
    taps = math.prod(gemm.window.size)
    by_filter = gemm.weights.transposed(0, 2, 1).reshaped(gemm.groups, gemm.columns, taps, channels)
    weights = _as_words(emitter, by_filter, dot.element, offsets)
    return replace(
        gemm,
        x=_as_words(emitter, gemm.x, element),
        weights=weights.reshaped(gemm.groups, gemm.columns, taps * weights.shape[-1]).transposed(
            0, 2, 1
        ),
        fill=np.full(_per_word(element), gemm.fill, element).view(INT32).item(),
        dot_product=dot,
        offsets=Operand.constant(as_tensor(offsets)) if offsets is not None else None,
    )


def _should_join_taps(emitter: Emitter, gemm: Gemm, element: DType) -> bool:
    """Whether it halves the words, as for a spectrogram or a gray image, which pays for a copy."""
    if not (emitter.profile.runs_items_in_turn and gemm.window.size):
        return False
    taps, channels, per_word = gemm.window.size[-1], gemm.channels, _per_word(element)
    can_join = is_static(taps, channels) and surely_equal(gemm.window.dilation[-1], 1)
    return can_join and 2 * ceil_div(taps * channels, per_word) <= taps


def _should_shift_into_bytes(emitter: Emitter, gemm: Gemm) -> bool:
    """Whether a GPU's instruction is worth a further one for each row, which sums its inputs."""
    profile = emitter.profile
    if profile.runs_items_in_turn or profile.dot_product == PORTABLE or gemm.x.dtype.itemsize > 1:
        return False
    return emitter.choose("dot product for unsigned bytes", [True, False])


def _offsets(weights: Operand) -> Array | None:
    """What brings each column of constants into int8. Bytes less any zero point have one."""
    if weights.dtype == INT8 or (constant := weights.as_constant()) is None:
        return None
    values = constant.fold()
    low, high = (extreme(1, initial=0).astype(np.int64) for extreme in (values.min, values.max))
    return np.clip(0, high - 127, low + 128).astype(INT32) if (high - low < 256).all() else None


def _column_sums(emitter: Emitter, gemm: Gemm) -> Operand:
    reduce = Reduce("sum", (1,), INT32)
    if (constant := gemm.weights.as_constant()) is not None:
        return Operand.constant(apply(reduce, constant))
    sums = Operand.fresh((gemm.groups, 1, gemm.columns), INT32)
    emit_reduce(emitter, reduce, [gemm.weights], Result.plain(sums))
    return sums


def _unbiased(result: Result, bias: int, sums: Operand) -> Result:
    """`result`, for values that are too high by `sums` times `bias`, which is 128 or -128."""
    builder = ExpressionBuilder()
    value, *others, excess = (
        builder.add(Argument(position, dtype))
        for position, dtype in enumerate([INT32, *(x.dtype for x in result.operands), INT32])
    )
    seven = builder.add(Literal(np.int32(7).tobytes(), INT32))
    excess = builder.add(Call("shift_left", (excess, seven), INT32))
    value = builder.add(Call("subtract" if bias > 0 else "add", (value, excess), INT32))
    epilogue = builder.finish(builder.inline(result.epilogue, [value, *others]))
    spread = replace(sums, index_map=sums.index_map.broadcast(result.shape))
    return Result(result.destination, epilogue, (*result.operands, spread))


def _as_words(
    emitter: Emitter, x: Operand, element: DType, offsets: Array | None = None
) -> Operand:
    """The last axis of `x` as words of `element`s, the last word filled with zeros.

    The `offsets` of a constant's first two axes are subtracted, from those zeros too.
    """
    *outer, length = x.shape
    per_word, bits = _per_word(element), 8 * element.itemsize
    words = ceil_div(length, per_word)
    pad = Pad((*[(0, 0)] * len(outer), (0, words * per_word - length)))
    if (constant := x.as_constant()) is not None:
        parts = apply(pad, constant).reshape(*outer, words, per_word).astype(INT32)
        if offsets is not None:
            parts = parts - offsets[..., None, None, None]
        placed = (parts & (1 << bits) - 1) << np.arange(0, 32, bits)
        return Operand.constant(apply(Reduce("sum", (len(x.shape),)), placed)[..., 0])

    if (index_map := _word_map(x, element)) is None:
        x, index_map = padded_copy(emitter, x, pad, element), IndexMap.dense((*outer, words))
    return Operand(x.storage, index_map, INT32)


def _per_word(element: DType) -> int:
    return 4 // element.itemsize


def _word_map(x: Operand, element: DType) -> IndexMap | None:
    """The index map of `x` counted in words, if its rows already are whole and aligned ones."""
    index_map, per_word = x.index_map, _per_word(element)
    *outer, _ = index_map.axes
    length = index_map.shape[-1]
    multiples = [length, index_map.offset, *(digit.stride for axis in outer for digit in axis)]
    is_in_words = all(is_multiple(n, per_word) for n in multiples)
    if x.dtype != element or not index_map.is_contiguous(-1) or not is_in_words:
        return None
    axes = (tuple(Digit(extent, stride // per_word) for extent, stride in axis) for axis in outer)
    row = IndexMap.dense([length // per_word]).axes
    return IndexMap((*axes, *row), index_map.offset // per_word)
