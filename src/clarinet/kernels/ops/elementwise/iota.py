"""Counting up to an extent that is symbolic. Any other range is a constant."""

from collections.abc import Sequence

from clarinet.ir.primitives import Iota
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result


def emit_iota(emitter: Emitter, iota: Iota, _: Sequence[Operand], result: Result) -> None:
    kernel = KernelBuilder(emitter)
    items = kernel.cover_output(result, emitter.vector_width(iota.count))
    kernel.launch("ops/elementwise/iota.cl", items)
