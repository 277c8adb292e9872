"""A product with split-K, and the layer norm of its rows in the launch that adds its parts up."""

import math

from clarinet.ir.types import FLOAT32, DType
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand
from clarinet.kernels.ops.gemm.dispatch import emit_gemm
from clarinet.kernels.ops.gemm.local import schedule as local
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.gemm.registers.schedule import split_counts
from clarinet.kernels.ops.gemm.tensor_cores import schedule as tensor_cores
from clarinet.kernels.ops.gemm.tensor_cores.tiles import cycles_by_tile
from clarinet.kernels.ops.gemm.warpgroups import schedule as warpgroups
from clarinet.kernels.ops.part import Part
from clarinet.kernels.ops.reduction.normalize_rows import can_hold_rows, emit_norm_of_sums
from clarinet.symbolic import is_multiple

_SPLITS, _CHANNELS_OF_A_STEP, _SHALLOWEST_PART = (2, 3, 4, 6, 8), 64, 768
# By a compute unit, beside tensor cores. Fitted to an H100.
_SUMS_ADDED_PER_CYCLE = 2


def try_norm_of_split_sums(emitter: Emitter, product: Part, norm: Part) -> bool:
    gemm = Gemm.of_layer(*product)
    if not can_hold_rows(emitter.profile, gemm.columns):
        return False
    splits = emitter.choose("split-K before a norm", splits_before_a_norm(emitter, gemm))
    if splits == 1:
        return False
    parts = _parts(gemm, splits)
    emit_gemm(emitter, gemm.split_into(parts))
    emit_norm_of_sums(emitter.for_layer(1), norm.primitive, parts, product.result, norm.result)
    return True


def splits_before_a_norm(emitter: Emitter, gemm: Gemm) -> list[int]:
    """The best guess first. Here, splitting costs no further launch."""
    profile = emitter.profile
    if element := tensor_cores.element_type(emitter, gemm.x.dtype, gemm.weights.dtype, None):
        return _splits_on_tensor_cores(emitter, gemm, element)
    if profile.schedule == "registers":
        return split_counts(emitter, gemm)
    tilings = local.tilings(profile, gemm, sums_in_half=False, launch_cost=0)
    return [*(n for tile, n in tilings if n == 1 or is_multiple(gemm.channels, n * tile.depth)), 1]


def _splits_on_tensor_cores(emitter: Emitter, gemm: Gemm, element: DType) -> list[int]:
    profile, (_, rows, columns, depth) = emitter.profile, gemm.typical_sizes
    adding = rows * columns / (_SUMS_ADDED_PER_CYCLE * profile.compute_units)

    def cycles(splits: int) -> float:
        split = gemm.split_into(_parts(gemm, splits))
        if profile.has_warpgroups and warpgroups.are_faster(emitter, split):
            return 0 if splits == 1 else math.inf
        multiplying = min(cycles_by_tile(profile, split, element).values(), default=0)
        return multiplying + (splits * adding if splits > 1 else 0)

    deep = (n for n in _SPLITS if depth >= n * _SHALLOWEST_PART)
    possible = (n for n in deep if is_multiple(gemm.channels, n * _CHANNELS_OF_A_STEP))
    return sorted([1, *possible], key=cycles)


def _parts(gemm: Gemm, splits: int) -> Operand:
    return Operand.fresh((splits, gemm.rows, gemm.columns), FLOAT32)
