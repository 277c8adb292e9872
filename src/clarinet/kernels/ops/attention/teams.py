"""Attention by teams of work-items that exchange their scores through local memory, for GPUs."""

from typing import NamedTuple

from clarinet.ir.types import FLOAT32, ceil_div
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.ops.attention.problem import Problem
from clarinet.kernels.ops.attention.splits import Splits
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import typical

# A second launch costs about as much as a work-group's way through so many keys, and a step of a
# megakernel a quarter of that.
_KEYS_IN_A_SPLIT = 1024


class Tiling(NamedTuple):
    teams: int
    lanes: int
    """Work-items in a team."""
    rows: int
    """Of a team."""
    keys: int
    """That a lane scores at once."""
    columns: int
    """Vectors of a row that a lane sums. Wider heads take several work-groups."""
    divides_keys: bool
    """Whether the teams have the same rows and different keys, rather than the reverse."""
    stages_keys: bool = False
    """Whether the teams fetch a block of keys into local memory together."""

    def __str__(self) -> str:
        kind = "decoding" if self.divides_keys else "staged" if self.stages_keys else "direct"
        return f"{kind} {self.teams}x{self.lanes}, {self.rows} rows, {self.keys} keys"

    def local_bytes(self, problem: Problem) -> int:
        team_keys = self.lanes * self.keys
        numbers = self.teams * self.rows * (self.lanes + team_keys + 1)
        numbers += self.stages_keys * team_keys * (problem.depth + 8)
        numbers += self.divides_keys * self.teams * self.lanes * self.rows * self.columns * 4
        return numbers * problem.dtype.itemsize


def tilings(profile: Profile, problem: Problem, is_decoding: bool) -> list[Tiling]:
    """Those that fit the device, the most promising first."""
    vectors, items = ceil_div(problem.width, 4), min(profile.group_size, profile.max_group_size)
    lanes = min(max(_power_of_two(vectors), 8), 16, items)
    teams, columns = items // lanes, min(ceil_div(vectors, lanes), 2)
    rows = _power_of_two(problem.sharing * typical(problem.query_count))
    most_rows = min(rows, max(profile.registers // (16 * columns + 16), 1), 4)
    heights = [n for n in (4, 2, 1) if n <= most_rows]
    if is_decoding:
        # Rows that share a work-group read their keys once, but leave other units idle.
        heads = typical(problem.batch * problem.heads)
        heights.sort(key=lambda n: n > 1 and heads // n < profile.compute_units)
        listed = [Tiling(teams, lanes, n, k, columns, True) for k in (1, 2) for n in heights]
    else:
        stagings = [True, False] if profile.schedule == "local" else [False]
        listed = [
            Tiling(count, lanes, n, keys, columns, False, is_staged)
            for n in heights[:2]
            for is_staged in stagings
            for keys in ((2, 1) if profile.has_few_registers else (4, 2))
            for count in dict.fromkeys((teams, max(teams // 2, 1)))
        ]
    return [x for x in listed if x.local_bytes(problem) <= profile.local_memory]


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def emit_with_teams(emitter: Emitter, problem: Problem, tiling: Tiling) -> None:
    kernel, profile, splits = KernelBuilder(emitter), emitter.profile, None
    rows, items = problem.sharing * problem.query_count, tiling.teams * tiling.lanes
    if tiling.divides_keys:
        tasks = problem.batch * problem.key_heads * ceil_div(rows, tiling.rows)
        keys = _KEYS_IN_A_SPLIT // (4 if profile.has_grid_barrier else 1)
        splits = Splits.of(emitter, problem, problem.query_count, tasks, keys)
    kernel.output(problem.result, 4)
    kernel.loop_end("depth_end", problem.depth)
    # If it knows that the loop has one round at most, PoCL miscompiles the barriers in it.
    kernel.argument("block_size", tiling.keys * (items if splits else tiling.lanes))
    groups = kernel.grid(
        ("batch", problem.batch, 1),
        ("key_head", problem.key_heads, 1),
        ("split", splits.count if splits else 1, 1),
        ("first_row", rows, tiling.rows * (1 if splits else tiling.teams)),
        ("first_column", problem.width, 4 * tiling.lanes * tiling.columns),
        of_groups=True,
    )
    is_rounded = problem.dtype == FLOAT32 and problem.inputs.values.dtype != FLOAT32
    kernel.launch(
        "ops/attention/flash_teams.cl",
        groups * items,
        items,
        lanes=tiling.lanes,
        rows=tiling.rows,
        keys_in_a_lane=tiling.keys,
        columns=tiling.columns,
        divides_keys=tiling.divides_keys,
        stages_keys=tiling.stages_keys,
        # Decoding waits for memory, so it wants many loads in flight.
        unrolling=1 if profile.unrolls_eagerly else 16 if splits else 4,
        exp="native_exp" if is_rounded else "exp",
        may_split=splits is not None and splits.declare(kernel, 4),
        **problem.declare(kernel, 4, 1),
    )
    if splits:
        splits.merge(emitter, problem)
