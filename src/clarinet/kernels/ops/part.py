"""A node as the emitter of a fused kernel sees it."""

from typing import Any, NamedTuple

from clarinet.kernels.codegen.operands import Operand, Result


class Part(NamedTuple):
    primitive: Any
    """Without its epilogue, which `result` has; None for a plain map."""
    inputs: list[Operand]
    result: Result
