"""Which kernel multiplies by a packed matrix, and the one that gathers from it."""

import math
from collections.abc import Sequence
from dataclasses import replace

from clarinet.ir.primitives import MatMul, QuantizedGather, QuantizedMatMul
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.gemm.dispatch import emit_gemm
from clarinet.kernels.ops.gemm.packed.cpu import emit_on_cpu
from clarinet.kernels.ops.gemm.packed.gemv import emit_gemv, has_few_rows
from clarinet.kernels.ops.gemm.packed.matrix import PackedMatrix, whole_steps
from clarinet.kernels.ops.gemm.problem import Gemm
from clarinet.kernels.ops.part import Part


def emit_quantized_matmul(
    emitter: Emitter, product: QuantizedMatMul, inputs: Sequence[Operand], result: Result
) -> None:
    x, matrix, result = _as_matrices(emitter, Part(product, list(inputs), result))
    if emitter.profile.runs_items_in_turn:
        emit_on_cpu(emitter, product, x, matrix, result)
    elif has_few_rows(x.shape[0]):
        emit_gemv(emitter, x, [matrix], [result])
    else:
        x = whole_steps(emitter, x, matrix, x.dtype)
        expanded = Operand.fresh((matrix.depth, result.shape[1]), x.dtype)
        emit_gemm(emitter, replace(Gemm.of_matmul(MatMul(), x, expanded, result), packed=matrix))


def try_gated_gemv(emitter: Emitter, *parts: Part) -> bool:
    """Both products of a gated unit, as in SwiGLU, in one launch."""
    (x, _), matrices, results = zip(*(_as_matrices(emitter, part) for part in parts), strict=True)
    if not has_few_rows(x.shape[0]):
        return False
    emit_gemv(emitter, x, matrices, results)
    return True


def try_normalized_gemv(emitter: Emitter, norm: Part, *parts: Part) -> bool:
    """The RMS norm of one row and the products that read it, in one launch."""
    _, matrices, results = zip(*(_as_matrices(emitter, part) for part in parts), strict=True)
    depth = matrices[0].packing.depth
    if depth != matrices[0].depth or not emitter.profile.has_room_to_cooperate:
        return False
    emit_gemv(emitter, norm.inputs[0].reshaped(1, depth), matrices, results, norm)
    return True


def _as_matrices(emitter: Emitter, part: Part) -> tuple[Operand, PackedMatrix, Result]:
    (x, *weights), packing = part.inputs, part.primitive.packing
    rows, columns = math.prod(x.shape[:-1]), part.result.shape[-1]
    matrix = PackedMatrix.of(emitter.profile, packing, weights)
    return x.reshaped(rows, packing.depth), matrix, part.result.reshaped(rows, columns)


def emit_quantized_gather(
    emitter: Emitter, gather: QuantizedGather, inputs: Sequence[Operand], result: Result
) -> None:
    (indices, *table), (rows, depth) = inputs, result.shape
    kernel, width = KernelBuilder(emitter), emitter.profile.vector_width
    kernel.input("indices", indices)
    reader = PackedMatrix.of(emitter.profile, gather.packing, table).declare(kernel, 1)
    kernel.output(result, width)
    kernel.extent("count", table[0].shape[0])
    items = kernel.grid(("row", rows, 1), ("k", depth, width))
    kernel.launch("ops/gemm/packed/gather_packed.cl", items, matrix=reader)
