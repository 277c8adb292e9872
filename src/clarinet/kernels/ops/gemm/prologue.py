"""A map as the prologue of the product or the pointwise convolution that reads it."""

import math
from dataclasses import replace

from clarinet.ir.types import ceil_div
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.gemm.dispatch import emit_gemm
from clarinet.kernels.ops.gemm.local import schedule as local
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.gemm.registers.schedule import panel_shape
from clarinet.kernels.ops.gemm.tensor_cores import schedule as tensor_cores
from clarinet.kernels.ops.gemm.tensor_cores.operands import CHUNK, widest_fetch
from clarinet.kernels.ops.gemm.tensor_cores.tiles import tiles
from clarinet.kernels.ops.part import Part
from clarinet.kernels.ops.prologue import as_prologue, choose_prologue, repeats_elements
from clarinet.symbolic import surely_equal, typical

# Operations for each element: on tensor cores it is unpacked, checked and packed again, and
# otherwise the further operands are loaded.
_REPACKING, _LOADING = 3, 1


def try_gemm_with_prologue(emitter: Emitter, first: Part, second: Part) -> bool:
    gemm = Gemm.of_layer(*second)
    if gemm.window.size or not (found := as_prologue(first.result, gemm.x.index_map)):
        return False
    x, prologue = found
    # Every schedule loads whole vectors, and a second large operand would be read again and again.
    is_aligned = widest_fetch(x, gemm.x.dtype) == CHUNK
    are_small = surely_equal(gemm.rows, 1) or all(map(repeats_elements, prologue.operands))
    if not is_aligned or not are_small:
        return False
    gemm = replace(gemm, x=x, prologue=prologue)
    element = tensor_cores.element_type(emitter, x.dtype, gemm.weights.dtype, gemm.sum_type)
    if element and element != x.dtype:
        return False
    if element:
        columns = tiles(emitter.profile, gemm, element)[0].columns
    elif emitter.profile.schedule == "local":
        columns = local.TILES[0].columns
    else:
        columns = math.prod(panel_shape(emitter, gemm.columns))
    repeats = ceil_div(typical(gemm.columns), columns)
    if not choose_prologue(emitter, prologue, repeats, _REPACKING if element else _LOADING):
        return False
    emit_gemm(emitter, gemm)
    return True
