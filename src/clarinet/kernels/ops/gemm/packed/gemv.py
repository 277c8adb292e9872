"""On a GPU, the product of one or a few rows, whose time goes into reading the weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from clarinet.ir.types import FLOAT32, ceil_div
from clarinet.kernels.codegen import printing
from clarinet.kernels.codegen.builder import KernelBuilder
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.operands import Operand, Result
from clarinet.kernels.ops.gemm.packed.matrix import PackedMatrix, whole_steps
from clarinet.kernels.ops.part import Part
from clarinet.kernels.targets.profile import Profile
from clarinet.symbolic import Extent, typical

_MOST_ROWS = 8
# A work-item's columns, whose words are one load of 16 bytes, and how many such it has in flight.
_COLUMNS, _WORDS_IN_A_STEP = 4, 4
# So many work-items read a whole cache line.
_FEWEST_ACROSS = 4
# Work-items that keep enough loads in flight, where the profile has no number.
_ITEMS_IN_A_UNIT, _LEAN_ITEMS_IN_A_UNIT = 2048, 512
_MOST_ADDED_AT_ONCE = 8


class Split(NamedTuple):
    across: int
    slices: int
    """Sliced-K: how many work-items each sum a part of the depth."""
    step: int

    def __str__(self) -> str:
        return f"{self.across} across, {self.slices} slices, steps of {self.step}"

    @property
    def rounds(self) -> list[tuple[int, int]]:
        """Of adding the slices up: how many each leaves, and of how many those are sums."""
        rounds, left = [], self.slices
        while left > 1:
            count = min(left, _MOST_ADDED_AT_ONCE)
            rounds.append((left := left // count, count))
        return rounds


def has_few_rows(rows: Extent) -> bool:
    """A guard, since the kernels differ."""
    return bool(rows <= _MOST_ROWS)


def emit_gemv(
    emitter: Emitter,
    x: Operand,
    matrices: Sequence[PackedMatrix],
    results: Sequence[Result],
    norm: Part | None = None,
) -> None:
    """With `norm`, an RMS norm, `x` is the one row that goes into that."""
    profile, matrix, (rows, columns) = emitter.profile, matrices[0], results[0].shape
    most_rows = (4 if profile.schedule == "local" else 2) // len(matrices)
    tile_rows = 1 if rows == 1 else most_rows
    is_lean = _is_lean(profile, tile_rows)
    splits = _splits(profile, matrix, typical(columns), tile_rows * len(matrices), is_lean)
    split = emitter.choose("packed GEMV", splits)

    kernel = KernelBuilder(emitter)
    width = min(split.step, 8 if profile.schedule == "local" else 4)
    kernel.input("x", whole_steps(emitter, x, matrix, x.dtype), width)
    if norm:
        kernel.epilogue("normalized", norm.result.reshaped(*x.shape), width)
    readers = tuple(y.declare(kernel, _COLUMNS, f"weights{i}") for i, y in enumerate(matrices))
    if is_lean:
        kernel.argument("hidden_zero", 0)
        readers = tuple(reader._replace(hides_exponents=True) for reader in readers)
    gate_position = _declare_results(kernel, *results)
    kernel.extent("rows", rows)
    kernel.extent("columns", columns)
    kernel.loop_end("depth", matrix.depth)
    across = ("first_column", columns, split.across * _COLUMNS)
    group_size = split.across * split.slices
    # Two matrices leave no registers for a further step's words.
    is_pipelined = is_lean and len(matrices) == 1
    staged_vectors = matrix.depth // 4 + matrix.depth // 32 + 1
    local_bytes = (staged_vectors + len(matrices) * group_size) * 16 + 4 * group_size
    is_staged = is_lean and width == 8 and local_bytes <= profile.local_memory
    is_rolled = is_pipelined or profile.unrolls_eagerly or tile_rows > 1
    kernel.launch(
        "ops/gemm/packed/gemv_packed.cl",
        kernel.grid(across, ("first_row", rows, tile_rows), of_groups=True) * group_size,
        group_size,
        matrices=readers,
        split=split,
        epsilon=printing.number(norm.primitive.epsilon, FLOAT32) if norm else None,
        tile_rows=tile_rows,
        gate_position=gate_position,
        is_ragged=bool(matrix.depth % (split.slices * split.step)),
        is_pipelined=is_pipelined,
        staged_vectors=staged_vectors if is_staged else 0,
        unrolled=1 if is_rolled else 4 // len(matrices),
    )


def _is_lean(profile: Profile, tile_rows: int) -> bool:
    """Whether few work-items, each with many registers, do better than many that hide latency."""
    return tile_rows == 1 and profile.schedule == "local" and profile.registers > 128


def _declare_results(kernel: KernelBuilder, first: Result, second: Result | None = None) -> int:
    """Returns the place of the first among the operands of the second."""
    if second is None:
        kernel.output(first, _COLUMNS)
        return 0
    operands = list(second.operands)
    position = [x.storage for x in operands].index(first.destination.storage)
    del operands[position]
    kernel.epilogue("gate", first, _COLUMNS)
    kernel.epilogue("last", replace(second, operands=tuple(operands)), _COLUMNS)
    kernel.destination("out", second.destination, _COLUMNS)
    return position


def _splits(
    profile: Profile, matrix: PackedMatrix, columns: int, sums: int, is_lean: bool
) -> list[Split]:
    """First the fewest slices that fill the device, and then the neighbours of that."""
    group = min(profile.group_size, profile.max_group_size)
    step = min(matrix.packing.step, _WORDS_IN_A_STEP * max(matrix.per_word, 2))
    # Adreno's compiler spills what a whole step expands, if there are several sums.
    if profile.has_few_registers or (sums > 1 and profile.schedule != "local"):
        step = max(step // 2 // sums, matrix.per_word, 4)
    if profile.local_memory < sums * group * _COLUMNS * 4:
        return [Split(group, 1, step)]
    in_a_unit = _LEAN_ITEMS_IN_A_UNIT if is_lean else _ITEMS_IN_A_UNIT
    fill = profile.items_to_fill or in_a_unit * profile.compute_units
    wanted = min(ceil_div(fill * _COLUMNS, columns), matrix.depth // step, group // _FEWEST_ACROSS)
    usual = 1 << max(wanted, 1).bit_length() - 1
    return [
        Split(size // slices, slices, depth)
        for depth in (step, max(step // 2, matrix.per_word, 4))
        for size in (group, group // 2)
        for slices in (usual, 2 * usual, usual // 2, usual // 4)
        if 1 <= slices <= size
    ]
