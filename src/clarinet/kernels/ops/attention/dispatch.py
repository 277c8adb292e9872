"""Which kernel computes attention: tensor cores, teams, or independent work-items."""

from collections.abc import Sequence

from clarinet.ir.primitives import Attention
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.attention.problem import Problem
from clarinet.kernels.ops.attention.registers import emit_in_registers
from clarinet.kernels.ops.attention.teams import emit_with_teams, tilings
from clarinet.kernels.ops.attention.tensor_cores import try_tensor_cores
from clarinet.symbolic import typical

WIDEST_HEAD = 1024
"""A CPU keeps a tile of queries and of their sums on its stack."""
_MOST_QUERIES_IN_DECODING = 4


def emit_attention(
    emitter: Emitter, attention: Attention, inputs: Sequence[Operand], result: Result
) -> None:
    problem, profile = Problem.of(attention, inputs, result), emitter.profile
    if not profile.runs_items_in_turn:
        is_decoding = typical(problem.query_count) <= _MOST_QUERIES_IN_DECODING
        if not is_decoding and try_tensor_cores(emitter, problem):
            return
        if fitting := tilings(profile, problem, is_decoding):
            emit_with_teams(emitter, problem, emitter.choose("attention tiling", fitting))
            return
    emit_in_registers(emitter, problem)
