"""Scheduling loops: a small cell as one kernel, and any other body as steps that are repeated."""

from collections.abc import Sequence

from clarinet.ir.expression import Expression
from clarinet.ir.loop import Loop
from clarinet.ir.node import Node, named
from clarinet.kernels.codegen.operands import Operand, Result, Storage
from clarinet.kernels.codegen.overflow import OverflowFlags
from clarinet.kernels.fusion.units import Unit
from clarinet.kernels.lowering import emit_unit
from clarinet.kernels.ops.elementwise.map import emit_map
from clarinet.kernels.ops.part import Part
from clarinet.kernels.ops.small.recurrence import Cell, try_recurrence
from clarinet.runtime.costs import Cost, cost_of, total
from clarinet.runtime.schedule.loop_layout import Layout, lay_out, prefers_serial
from clarinet.runtime.schedule.scheduler import Scheduler
from clarinet.runtime.schedule.steps import LoopStep, Rounds
from clarinet.symbolic import surely_equal


class LoopScheduler(Scheduler):
    """Each body has a scheduler of its own, whose inputs and outputs are windows."""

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
                if steps:  # A loop over empty tensors has none.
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
        body = LoopScheduler(loop.body, self._emitter, self._on_host, self._emit_unit, checks)
        body._unit_numbers = self._unit_numbers
        body.run_body(layout)
        self._costs |= body._costs
        flag = layout.inputs[0].storage if loop.is_conditional else None
        return Rounds(body._steps, loop.limit, flag, total(dict(body._costs.values()).values()))

    def run_body(self, layout: Layout) -> None:
        for tensor, place in zip(self._graph.inputs, layout.inputs, strict=True):
            self._places[tensor] = place
        self._run_stage(self._places.add_stage(0, self._graph.outputs), layout.outputs)


class _PartCollector(LoopScheduler):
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

    def _copy_all(self, pairs: Sequence[tuple[Operand, Operand]]) -> None:
        self.parts += [_copying(*pair) for pair in pairs]


def _copying(source: Operand, destination: Operand) -> Part:
    return Part(None, [], Result(destination, Expression.identity(source.dtype), (source,)))
