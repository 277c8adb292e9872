"""Short runs of products are summed in half, which multiplies twice as fast as float does."""

from collections.abc import Sequence

from clarinet.ir.types import FLOAT16
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.gemm.problem import Gemm


def are_allowed(emitter: Emitter, gemm: Gemm) -> bool:
    is_in_half = emitter.precision == "fp16" and gemm.x.dtype == gemm.weights.dtype == FLOAT16
    return is_in_half and emitter.profile.has_half_arithmetic


def half_run(emitter: Emitter, gemm: Gemm, lengths: Sequence[int]) -> int:
    """How many products to sum in half before adding them to the float sums; 0 for none."""
    if not are_allowed(emitter, gemm):
        return 0
    usual = lengths[0] if emitter.profile.sums_in_half else 0
    return emitter.choose("products summed in half", [usual, *lengths, 0])


def declare_overflow_flag(emitter: Emitter, kernel: KernelBuilder) -> str | None:
    """The address of what to raise if such a sum overflows."""
    flag = emitter.overflow_flags.otherwise
    return kernel.flag("overflow", flag) if flag else None
