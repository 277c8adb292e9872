"""From an optimized graph to a flat list of steps over symbolic storage.

Views cost nothing here: their readers get another index map into the same storage. Concatenations
and the graph's outputs mostly cost nothing either, since their producers write straight into them.
In the same way, the operands of a matrix product are computed in the layout that it reads.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from clarinet.ir.expression import Expression
from clarinet.ir.graph import Graph
from clarinet.ir.index_map import IndexMap, Span
from clarinet.ir.loop import Loop
from clarinet.ir.node import Node, ancestors, as_declared, current_names, named
from clarinet.ir.primitives import Concatenate, Sizes, View
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import Array
from clarinet.kernels.codegen.emitter import Emitter, Launch
from clarinet.kernels.codegen.operands import Operand, Result, Storage
from clarinet.kernels.codegen.overflow import OverflowFlags
from clarinet.kernels.fusion.patterns import find_units
from clarinet.kernels.fusion.units import Unit
from clarinet.kernels.lowering import emit_unit, preferred_places
from clarinet.kernels.ops.elementwise.map import emit_map
from clarinet.kernels.ops.movement.copies import emit_copy
from clarinet.kernels.ops.part import Part
from clarinet.kernels.ops.small.recurrence import Cell, try_recurrence
from clarinet.runtime.costs import Cost, cost_of, total
from clarinet.runtime.loop_layout import Layout, in_waves, lay_out, prefers_serial
from clarinet.symbolic import Extent, surely_equal


@dataclass(frozen=True)
class HostStep:
    """Reads its inputs back, calls `function`, and writes each result over a whole storage."""

    function: Callable[[Sequence[Array], Callable[[Extent], int]], list[Array]]
    """It also gets what gives the run's value of a symbolic extent."""
    inputs: tuple[Operand, ...]
    outputs: tuple[Storage, ...]
    node_names: tuple[str, ...]
    reason: str

    @property
    def storages(self) -> list[Storage]:
        return [*(operand.storage for operand in self.inputs), *self.outputs]


@dataclass(frozen=True)
class Rounds:
    """Runs `steps` up to `limit` times, and only while `flag` holds. Windows move meanwhile."""

    steps: list["Step"]
    limit: Extent | None
    flag: Storage | None
    cost: Cost
    """Of one round."""


@dataclass(frozen=True)
class LoopStep:
    """Loops that do not depend on each other."""

    loops: list[Rounds]
    is_serial: Extent
    """1 if each is better off on a core of its own than with all cores sharing each step."""

    @property
    def storages(self) -> list[Storage]:
        inner = [x for loop in self.loops for step in loop.steps for x in step.storages]
        return [x.home for x in (*inner, *(loop.flag for loop in self.loops if loop.flag))]


@dataclass(frozen=True)
class ReadStep:
    """A graph break: the later steps depend on the sizes in `storage`."""

    storage: Storage

    @property
    def storages(self) -> list[Storage]:
        return [self.storage]


Step: TypeAlias = Launch | HostStep | LoopStep | ReadStep


@dataclass(frozen=True)
class Schedule:
    steps: list[Step]
    inputs: list[Storage]
    outputs: list[Storage]
    costs: Mapping[int, tuple[int, Cost]] = field(default_factory=dict)
    """By a launch's `id`: the number of its unit, and that unit's cost."""
    setup: Sequence[Step] = ()
    """Steps that need no data, and so are run only when the inputs' extents change."""

    def all_steps(self) -> Iterator[Step]:
        """With those in the bodies of loops."""
        return _all_steps([*self.setup, *self.steps])


def _all_steps(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        for loop in step.loops if isinstance(step, LoopStep) else ():
            yield from _all_steps(loop.steps)


EmitUnit: TypeAlias = Callable[[Emitter, Unit, Sequence[Operand], Operand], None]


class OverflowChecks(NamedTuple):
    flags: Mapping[Node, Operand] = {}
    """Of the nodes that may overflow half."""
    in_one_arena: bool = False
    """Whether kernels may count on the flags and all scratch memory being in one buffer."""


_NO_CHECKS = OverflowChecks()


def schedule(
    graph: Graph,
    emitter: Emitter,
    on_host: Mapping[Node, str],
    emit: EmitUnit = emit_unit,
    checks: OverflowChecks = _NO_CHECKS,
    reads: int = 0,
) -> Schedule:
    """`on_host` has the nodes that the device cannot run, and why.

    A run reads the first `reads` of the graph's outputs, one after another.
    """
    return _Scheduler(graph, emitter, on_host, emit, checks).run(reads)


class _Scheduler:
    def __init__(
        self,
        graph: Graph,
        emitter: Emitter,
        on_host: Mapping[Node, str],
        emit: EmitUnit,
        checks: OverflowChecks,
    ) -> None:
        self._graph, self._checks = graph, checks
        self._emitter, self._emit_unit = emitter, emit
        self._on_host = on_host
        self._units = find_units(graph, emitter.profile, on_host)
        self._steps: list[Step] = []
        self._costs: dict[int, tuple[int, Cost]] = {}
        self._stages: dict[Node, int] = {}
        self._setup: list[Step] = []
        self._in_setup: set[Node] = set()
        self._claiming_stage = 0
        self._unit_numbers = itertools.count()
        self._outputs = [Operand.fresh(x.extents, x.dtype) for x in graph.outputs]
        self._places = {x: Operand.fresh(x.extents, x.dtype) for x in graph.inputs}
        # For each concatenation, the parts that have to be copied into it after all.
        self._copies: dict[Node, list[tuple[Tensor, Operand]]] = {}

    def run(self, reads: int) -> Schedule:
        graph = self._graph
        # A stage ends with its read, or with the results. An input is read where it lies.
        ends = [[pair] for pair in zip(graph.outputs[:reads], self._outputs, strict=False)]
        ends.append(list(zip(graph.outputs[reads:], self._outputs[reads:], strict=True)))
        stages = []
        for stage, pairs in enumerate(ends):
            nodes = ancestors((x for x, _ in pairs), self._is_available)
            self._stages |= dict.fromkeys(nodes, stage)
            stages.append(nodes)
        for node in stages[0]:
            if self._needs_only_extents(node):
                self._in_setup.add(node)
        for stage, (nodes, pairs) in enumerate(zip(stages, ends, strict=True)):
            if stage < reads and pairs[0][0] in graph.inputs:
                self._steps.append(ReadStep(self._places[pairs[0][0]].storage))
                continue
            self._claiming_stage = stage
            self._run_stage(nodes, pairs)
            if stage < reads:
                self._steps.append(ReadStep(self._outputs[stage].storage))
        inputs = [self._places[x].storage for x in graph.inputs]
        outputs = [operand.storage for operand in self._outputs[reads:]]
        return Schedule(self._steps, inputs, outputs, self._costs, self._setup)

    def _needs_only_extents(self, node: Node) -> bool:
        is_plain = node not in self._on_host and node not in self._checks.flags
        inputs = (x.is_constant or x.node in self._in_setup for x in node.inputs)
        return is_plain and not isinstance(node.primitive, Loop) and all(inputs)

    def _is_available(self, tensor: Tensor) -> bool:
        return tensor.is_constant or tensor in self._places or tensor.node in self._stages

    def _run_stage(self, nodes: Sequence[Node], ends: Sequence[tuple[Tensor, Operand]]) -> None:
        final_copies = self._claim_all(ends, None)
        # Backwards, so that a concatenation has its own place before it offers parts of it.
        for node in reversed(nodes):
            if isinstance(node.primitive, Concatenate) and node not in self._on_host:
                parts = _parts(self._place(node.outputs[0]), node.primitive.axis, node.inputs)
                self._copies[node] = self._claim_all(zip(node.inputs, parts, strict=True), node)
            if node not in self._units:
                for tensor, place in preferred_places(self._emitter, node):
                    self._claim(tensor, place)

        for group in in_waves(nodes, self._on_host):
            if isinstance((node := group[0]).primitive, Loop) and node not in self._on_host:
                self._emit_loops(group)
                continue
            for node in group:
                unit = self._units.get(node) or Unit((node,))
                if node is unit.nodes[-1]:
                    start = len(self._steps)
                    with named(*unit.names):
                        self._emit(unit)
                    if node in self._in_setup:
                        self._setup += self._steps[start:]
                        del self._steps[start:]
        for tensor, destination in final_copies:
            with named(*(tensor.node.names if tensor.node else ())):
                self._copy(tensor, destination)

    def _emit(self, unit: Unit) -> None:
        node, inputs = unit.nodes[-1], [self._place(x) for x in unit.inputs]
        if isinstance(sizes := node.primitive, Sizes):
            table = Storage(sizes.type.size, sizes.type.dtype, sizes=sizes.values)
            self._places[unit.output] = Operand(table, IndexMap.dense(sizes.type.shape))
        elif node in self._on_host:
            outputs = tuple(self._place(x).storage for x in node.outputs)
            inputs, reason = list(map(self._at_rest, node.inputs)), self._on_host[node]
            names = node.names or (node.label,)

            def evaluate(values: Sequence[Array], value_of: Callable[[Extent], int]) -> list[Array]:
                return as_declared(node.evaluate(values, value_of), node.outputs)

            self._steps.append(HostStep(evaluate, tuple(inputs), outputs, names, reason))
        elif isinstance(node.primitive, View):
            self._places[node.outputs[0]] = inputs[0].through(node.primitive.index_map)
        elif isinstance(node.primitive, Concatenate):
            for tensor, destination in self._copies[node]:
                self._copy(tensor, destination)
        else:
            if self._checks.flags:
                unit = self._checked(unit)
            self._compute(unit, inputs, self._place(unit.output))

    def _compute(self, unit: Unit, inputs: Sequence[Operand], output: Operand) -> None:
        self._emit_unit(self._emitter, unit, inputs, output)
        self._take_launches(cost_of(unit, inputs, output))

    def _take_launches(self, cost: Cost) -> None:
        launches = self._emitter.take()
        self._costs |= dict.fromkeys(map(id, launches), (next(self._unit_numbers), cost))
        self._steps += launches

    def _emit_loops(self, nodes: Sequence[Node]) -> None:
        loops = [node.primitive for node in nodes if isinstance(node.primitive, Loop)]
        layouts = []
        for node, loop in zip(nodes, loops, strict=True):
            with named(*node.names):
                layouts.append(layout := lay_out(loop, list(map(self._at_rest, node.inputs))))
                for source, destination in layout.copies:
                    self._copy_from(source, destination)
        with named(*(name for node in nodes for name in node.names)):
            if not self._try_one_launch(loops, layouts):
                rounds = list(map(self._rounds, loops, layouts))
                costs, steps = [x.cost for x in rounds], sum(len(x.steps) for x in rounds)
                is_serial = prefers_serial(costs, steps, self._emitter.profile)
                self._steps.append(LoopStep(rounds, is_serial))
        for node, layout in zip(nodes, layouts, strict=True):
            for tensor, place in zip(node.outputs, layout.results, strict=True):
                if isinstance(place, Operand):
                    self._places[tensor] = place
                elif self._graph.readers[tensor] and not place.destination.index_map.is_empty:
                    self._places[tensor] = place.destination
                    with named(*node.names):
                        emit_map(self._emitter, place)
                    self._take_launches(Cost(0, 2 * place.destination.storage.nbytes))

    def _try_one_launch(self, loops: Sequence[Loop], layouts: Sequence[Layout]) -> bool:
        limit = loops[0].limit
        if not self._emitter.profile.recurrent_weight_bytes or limit is None:
            return False
        for loop in loops:
            if loop.is_conditional or loop.limit is None or not surely_equal(loop.limit, limit):
                return False
            if any(x in self._on_host or isinstance(x.primitive, Loop) for x in loop.body.nodes):
                return False
        cells, costs = [], []
        flags: dict[Storage, Operand | None] = {}
        for loop, layout in zip(loops, layouts, strict=True):
            body = _PartCollector(loop.body, self._emitter, {}, emit_unit, self._checks)
            body.run_body(layout)
            cells.append(Cell([_copying(*pair) for pair in layout.starts], body.parts))
            flags |= body.flags
            costs += body.costs
        if not try_recurrence(self._emitter.at("fp32", OverflowFlags(flags)), cells, limit):
            return False
        self._take_launches(Cost(*(n * limit for n in total(costs))))
        return True

    def _rounds(self, loop: Loop, layout: Layout) -> Rounds:
        for source, destination in layout.starts:
            self._copy_from(source, destination)
        # What one segment hands to the next is not in an arena, and a loop's results may be.
        checks = self._checks._replace(in_one_arena=False)
        body = _Scheduler(loop.body, self._emitter, self._on_host, self._emit_unit, checks)
        body._unit_numbers = self._unit_numbers
        body.run_body(layout)
        self._costs |= body._costs
        flag = layout.inputs[0].storage if loop.is_conditional else None
        return Rounds(body._steps, loop.limit, flag, total(dict(body._costs.values()).values()))

    def run_body(self, layout: Layout) -> None:
        self._places = dict(zip(self._graph.inputs, layout.inputs, strict=True))
        nodes = ancestors(self._graph.outputs, self._is_available)
        self._stages = dict.fromkeys(nodes, 0)
        self._run_stage(nodes, layout.outputs)

    def _checked(self, unit: Unit) -> Unit:
        storage = self._place(unit.output).storage
        is_in_arena = all(storage is not output.storage for output in self._outputs)
        return replace(
            unit,
            flags=self._checks.flags,
            is_final=self._is_final(unit.output),
            is_beside_flags=self._checks.in_one_arena and is_in_arena,
        )

    def _is_final(self, tensor: Tensor) -> bool:
        return all(
            x is None
            or (isinstance(x.primitive, View | Concatenate) and self._is_final(x.outputs[0]))
            for x in self._graph.readers[tensor]
        )

    def _at_rest(self, tensor: Tensor) -> Operand:
        """Its place, or a copy's if that moves: only a body's own kernels follow a window."""
        if (place := self._place(tensor)).storage.window:
            place = Operand.fresh(tensor.extents, tensor.dtype)
            self._copy(tensor, place)
        return place

    def _copy(self, tensor: Tensor, destination: Operand) -> None:
        self._copy_from(self._place(tensor), destination)

    def _copy_from(self, source: Operand, destination: Operand) -> None:
        if self._emitter.profile.supports(source.dtype):
            emit_copy(self._emitter, source, destination)
            self._take_launches(Cost(0, 2 * source.index_map.size * source.dtype.itemsize))
        else:
            reason = f"the device has no {source.dtype}"
            step = HostStep(_unchanged, (source,), (destination.storage,), current_names(), reason)
            self._steps.append(step)

    def _place(self, tensor: Tensor) -> Operand:
        if tensor not in self._places:
            self._places[tensor] = (
                Operand.constant(tensor)
                if tensor.is_constant
                else Operand.fresh(tensor.extents, tensor.dtype)
            )
        return self._places[tensor]

    def _claim_all(
        self, pairs: Iterable[tuple[Tensor, Operand]], claimant: Node | None
    ) -> list[tuple[Tensor, Operand]]:
        """Have each tensor computed into its destination, and return the pairs that cannot be."""

        def is_timely(tensor: Tensor) -> bool:
            return tensor.node not in self._in_setup or claimant in self._in_setup

        return [pair for pair in pairs if not (is_timely(pair[0]) and self._claim(*pair))]

    def _claim(self, tensor: Tensor, destination: Operand, is_shared: bool = False) -> bool:
        node, index_map = tensor.node, destination.index_map
        if node is None or tensor.is_constant or tensor in self._places or index_map.base:
            return False
        # A later stage's memory has no size yet, and its guards may still fail.
        if self._stages[node] != self._claiming_stage or isinstance(node.primitive, Sizes):
            return False
        is_shared = is_shared or len(self._graph.readers[tensor]) > 1
        if isinstance(node.primitive, View):
            (source,) = node.inputs
            undo = node.primitive.index_map.inverse(source.extents)
            return undo is not None and self._claim(source, destination.through(undo), is_shared)
        if node in self._on_host:
            if not destination.is_whole or destination.storage.window:
                return False
        elif isinstance(node.primitive, Loop):
            return False
        if is_shared and tensor.ndim and not index_map.is_contiguous(-1):
            return False  # Its other readers would lose more than the copy costs.
        self._places[tensor] = destination
        return True


class _PartCollector(_Scheduler):
    """Places a body's tensors, but leaves its nodes for one kernel to compute."""

    def run_body(self, layout: Layout) -> None:
        self.parts: list[Part] = []
        self.flags: dict[Storage, Operand | None] = {}
        self.costs: list[Cost] = []
        self._units = {}
        super().run_body(layout)

    def _compute(self, unit: Unit, inputs: Sequence[Operand], output: Operand) -> None:
        parts = unit.parts(inputs, output)
        self.parts += parts.values()
        self.costs.append(cost_of(unit, inputs, output))
        if flags := unit.overflow_flags(parts):
            self.flags |= flags.by_destination

    def _copy_from(self, source: Operand, destination: Operand) -> None:
        self.parts.append(_copying(source, destination))


def _copying(source: Operand, destination: Operand) -> Part:
    return Part(None, [], Result(destination, Expression.identity(source.dtype), (source,)))


def _unchanged(values: Sequence[Array], _: object) -> list[Array]:
    return list(values)


def _parts(whole: Operand, axis: int, tensors: Sequence[Tensor]) -> list[Operand]:
    parts, start = [], 0
    for tensor in tensors:
        spans = [Span(extent) for extent in whole.shape]
        spans[axis] = Span(tensor.extents[axis], start)
        parts.append(whole.sliced(spans))
        start += tensor.extents[axis]
    return parts
