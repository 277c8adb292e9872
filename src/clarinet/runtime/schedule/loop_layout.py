"""How loops are scheduled: in which order, and where their rounds find their operands.

A round reads its rows and writes its results in place, so nothing is copied between rounds.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from clarinet.ir.expression import Argument, Call, ExpressionBuilder
from clarinet.ir.index_map import IndexMap
from clarinet.ir.loop import Loop
from clarinet.ir.node import Node
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import BOOL, DType, Shape, ceil_div, round_up
from clarinet.kernels.codegen.operands import Operand, Result, Storage, Window
from clarinet.kernels.targets.profile import Profile
from clarinet.runtime.costs import Cost
from clarinet.symbolic import Extent, indicator, is_multiple, is_static, simplified, surely_at_most

# Roughly what a core does in a nanosecond, and the nanoseconds that cores lose in sharing a step.
_OPERATIONS, _BYTES, _BARRIER = 64, 64, 1000
# Of the widest vector. Narrow elements may be read four to a lane.
_LANES, _NARROWEST_LANE = 16, 4


def in_waves(nodes: Sequence[Node], on_host: Collection[Node]) -> Iterator[list[Node]]:
    """`nodes` in groups and in an order that is still valid. Independent loops are a group."""
    ranks: dict[Node | None, int] = {}
    for node in nodes:  # A loop's rank is odd, and any other node's even.
        rank = round_up(max((ranks.get(x.node, 0) for x in node.inputs), default=0), 2)
        ranks[node] = rank + (isinstance(node.primitive, Loop) and node not in on_host)

    def group_of(node: Node) -> tuple[int, Node | None]:
        is_alone = isinstance(node.primitive, Loop) and node.primitive.is_conditional
        return ranks[node], node if is_alone else None

    ordered = sorted(nodes, key=ranks.__getitem__)
    return (list(group) for _, group in itertools.groupby(ordered, group_of))


def prefers_serial(costs: Sequence[Cost], steps: int, profile: Profile) -> Extent:
    """1 if loops whose rounds cost this much end sooner with a core each than with barriers."""
    if not profile.has_persistent_kernel:
        return 0
    cores, loops = profile.compute_units, len(costs)
    work = sum(x.operations // _OPERATIONS + x.nbytes // _BYTES for x in costs)
    return indicator(work // cores + steps * _BARRIER - work * ceil_div(loops, cores) // loops)


class Layout(NamedTuple):
    copies: list[tuple[Operand, Operand]]
    """The sequences that have to be copied first, and to where."""
    starts: list[tuple[Operand, Operand]]
    """The same for the first state."""
    inputs: list[Operand]
    """Of the body."""
    outputs: list[tuple[Tensor, Operand]]
    """Of the body. One that is both state and row is here once."""
    results: list[Operand | Result]
    """Where the loop's outputs are afterwards, or the map that fetches them."""


def lay_out(loop: Loop, operands: Sequence[Operand]) -> Layout:
    """The state goes back and forth between two rows, or on through the stack that keeps it."""
    layout = Layout([], [], [], [], [])
    following, rows = loop.body.outputs[: loop.carried], loop.body.outputs[loop.carried :]
    limit = 0 if loop.limit is None else loop.limit
    stacks: dict[Tensor, Operand] = {}
    pairs = []
    for start, tensor in zip(operands, following, strict=False):
        is_kept = not loop.is_conditional and any(x is tensor for x in rows)
        state = Rows.fresh(limit + 1 if is_kept else 2, start.shape, start.dtype)
        window = state.advancing if is_kept else state.alternating
        layout.starts.append((start, state.at(0)))
        layout.inputs.append(window(0))
        layout.outputs.append((tensor, window(1)))
        pairs.append(state)
        if is_kept:
            stacks[tensor] = state.stacked(1, limit)
        if loop.is_conditional:
            layout.results.append(_latest(state, pairs[0], limit))
        else:
            layout.results.append(state.at(limit if is_kept else limit % 2))

    end = loop.carried + loop.scanned
    for sequence in operands[loop.carried : end]:
        if (scanned := Rows.within(sequence)) is None:
            scanned = Rows.fresh(sequence.shape[0], sequence.shape[1:], sequence.dtype)
            layout.copies.append((sequence, scanned.stacked(0, sequence.shape[0])))
        layout.inputs.append(scanned.advancing())
    layout.inputs.extend(operands[end:])

    for tensor in rows:
        if tensor not in stacks:
            stack = Rows.fresh(limit, tensor.extents, tensor.dtype)
            layout.outputs.append((tensor, stack.advancing()))
            stacks[tensor] = stack.stacked(0, limit)
        layout.results.append(stacks[tensor])
    return layout


def _latest(state: "Rows", flags: "Rows", limit: int) -> Result:
    """Of a conditional loop's two rows, the one whose flag has ended it, or else the limit's."""
    shape, dtype, builder = state.row.shape, state.storage.dtype, ExpressionBuilder()
    types = BOOL, BOOL, dtype, dtype
    even_holds, odd_holds, even, odd = (builder.add(Argument(*x)) for x in enumerate(types))
    if_even_holds = builder.add(Call("where", (odd_holds, odd if limit % 2 else even, odd), dtype))
    chosen = builder.finish(builder.add(Call("where", (even_holds, if_even_holds, even), dtype)))
    holds = (flags.at(i).through(IndexMap.dense(()).broadcast(shape)) for i in (0, 1))
    return Result(Operand.fresh(shape, dtype), chosen, (*holds, state.at(0), state.at(1)))


class Rows(NamedTuple):
    """Tensors of one shape, at even distances in a storage. Each is as aligned as kernels need."""

    storage: Storage
    row: IndexMap
    start: Extent
    pitch: Extent

    @staticmethod
    def fresh(count: Extent, shape: Shape, dtype: DType) -> "Rows":
        row = IndexMap.dense(shape)
        granule = _granule(row.size, dtype)
        pitch = row.size if is_multiple(row.size, granule) else round_up(row.size, granule)
        return Rows(Storage(count * pitch, dtype), row, 0, pitch)

    @staticmethod
    def within(sequence: Operand) -> "Rows | None":
        """Those of `sequence`, if kernels can read them where they lie."""
        whole = sequence.index_map
        row, pitch = IndexMap(whole.axes[1:]), whole.stride(0) if whole.axes[0] else 0
        if whole.base or pitch is None or not all(surely_at_most(0, x.stride) for x in row.digits):
            return None
        granule = _granule(_reach(row), sequence.dtype)
        is_aligned = is_multiple(pitch, granule) and is_multiple(whole.offset, granule)
        return Rows(sequence.storage, row, whole.offset, pitch) if is_aligned else None

    def at(self, index: Extent) -> Operand:
        return Operand(self.storage, IndexMap(self.row.axes, self.start + index * self.pitch))

    def stacked(self, first: int, count: Extent) -> Operand:
        time = IndexMap.strided([count], [self.pitch])
        axes = (*time.axes, *self.row.axes)
        return Operand(self.storage, IndexMap(axes, self.start + first * self.pitch))

    def advancing(self, first: int = 0) -> Operand:
        """For a body: this row in the first round, and the next one in each round after it."""
        return self._window(first, self.pitch, alternates=False)

    def alternating(self, first: int) -> Operand:
        """For a body: this one of two rows in even rounds, and the other in odd ones."""
        return self._window(first, self.pitch * (1 - 2 * first), alternates=True)

    def _window(self, first: int, stride: Extent, alternates: bool) -> Operand:
        dtype = self.storage.dtype
        start = (self.start + first * self.pitch) * dtype.itemsize
        window = Window(self.storage, start, stride * dtype.itemsize, alternates)
        return Operand(Storage(_reach(self.row), dtype, window=window), self.row)


def _reach(row: IndexMap) -> Extent:
    return row.size if row.is_dense else 1 + sum((n - 1) * stride for n, stride in row.digits)


def _granule(size: Extent, dtype: DType) -> int:
    """The most elements that a kernel may access at once, of a row that has so many."""
    widest = _LANES * max(_NARROWEST_LANE // dtype.itemsize, 1)
    if not is_static(size):
        return widest
    return min(widest, 1 << max(simplified(size) - 1, 0).bit_length())
