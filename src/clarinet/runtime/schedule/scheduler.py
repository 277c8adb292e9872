"""Emitting the steps of a graph, stage by stage and unit by unit."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from clarinet.ir.graph import Graph
from clarinet.ir.index_map import IndexMap
from clarinet.ir.loop import Loop
from clarinet.ir.node import Node, as_declared, current_names, named
from clarinet.ir.primitives import Concatenate, Sizes, Update, View
from clarinet.ir.tensor import Tensor, unview
from clarinet.ir.types import Array
from clarinet.kernels.codegen.emitter import Emitter, Launch
from clarinet.kernels.codegen.operands import Operand, Storage
from clarinet.kernels.fusion.patterns import find_units
from clarinet.kernels.fusion.units import Unit
from clarinet.kernels.lowering import preferred_places
from clarinet.kernels.ops.movement.copies import emit_copies
from clarinet.kernels.ops.movement.update import InPlaceUpdate, emit_updates_in_place
from clarinet.runtime.costs import Cost, cost_of
from clarinet.runtime.schedule.aliases import Alias, Aliases
from clarinet.runtime.schedule.loop_layout import in_waves
from clarinet.runtime.schedule.places import Places
from clarinet.runtime.schedule.steps import HostStep, ReadStep, Schedule, Step
from clarinet.symbolic import Extent

EmitUnit: TypeAlias = Callable[[Emitter, Unit, Sequence[Operand], Operand], None]


class OverflowChecks(NamedTuple):
    flags: Mapping[Node, Operand] = {}
    """Of the nodes that may overflow half."""
    in_one_arena: bool = False
    """Whether kernels may count on the flags and all scratch memory being in one buffer."""


class Scheduler(ABC):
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
        self._setup: list[Step] = []
        self._unit_numbers = itertools.count()
        self._outputs = [Operand.fresh(x.extents, x.dtype) for x in graph.outputs]
        self._places = Places(graph, on_host)
        # For each concatenation, the parts that have to be copied into it after all.
        self._copies: dict[Node, list[tuple[Tensor, Operand]]] = {}
        self._deferred: dict[Node, InPlaceUpdate] = {}
        self._caches: dict[Node | None, Alias] = {}

    def run(self, reads: int, aliases: Aliases) -> Schedule:
        graph = self._graph
        inputs = [self._places[x].storage for x in graph.inputs]
        for alias in aliases.caches:
            past, present = graph.inputs[alias.input], graph.outputs[reads + alias.output]
            self._places[past] = alias.first_rows(past.extents)
            self._outputs[reads + alias.output], self._caches[present.node] = alias.place, alias
        # A stage ends with its read, or with the results. An input is read where it lies.
        ends = [[pair] for pair in zip(graph.outputs[:reads], self._outputs, strict=False)]
        ends.append(list(zip(graph.outputs[reads:], self._outputs[reads:], strict=True)))
        stages = [self._places.add_stage(i, (x for x, _ in pairs)) for i, pairs in enumerate(ends)]
        for alias in aliases.caches:
            self._places[graph.outputs[reads + alias.output]] = alias.place
        aliased = {alias.output for group in aliases for alias in group}
        ends[-1] = [pair for position, pair in enumerate(ends[-1]) if position not in aliased]
        for node in stages[0]:
            if self._needs_only_extents(node):
                self._places.in_setup.add(node)
        for stage, (nodes, pairs) in enumerate(zip(stages, ends, strict=True)):
            if stage < reads and pairs[0][0] in graph.inputs:
                self._steps.append(ReadStep(self._places[pairs[0][0]].storage))
                continue
            self._places.stage = stage
            self._run_stage(nodes, pairs)
            if stage < reads:
                self._steps.append(ReadStep(self._outputs[stage].storage))
        outputs = [operand.storage for operand in self._outputs[reads:]]
        return Schedule(self._steps, inputs, outputs, self._costs, self._setup, aliases)

    def _needs_only_extents(self, node: Node) -> bool:
        is_plain = node not in self._on_host and node not in self._checks.flags
        inputs = (x.is_constant or x.node in self._places.in_setup for x in node.inputs)
        return is_plain and not isinstance(node.primitive, Loop) and all(inputs)

    def _run_stage(self, nodes: Sequence[Node], ends: Sequence[tuple[Tensor, Operand]]) -> None:
        final_copies = self._places.claim_all(ends, None)
        # Backwards, so that a concatenation has its own place before it offers parts of it.
        for node in reversed(nodes):
            if isinstance(node.primitive, Concatenate) and node not in self._on_host:
                # A cache's past is there already.
                self._copies[node] = self._places.claim_parts(node, given=node in self._caches)
            unit = self._units.get(node)
            for tensor, place in preferred_places(self._emitter, node):
                if unit is None or tensor in unit.inputs:
                    self._places.claim(tensor, place)

        for group in in_waves(nodes, self._on_host):
            if isinstance((node := group[0]).primitive, Loop) and node not in self._on_host:
                self._emit_deferred()
                self._emit_loops(group)
                continue
            for node in group:
                unit = self._units.get(node) or Unit((node,))
                if node is unit.nodes[-1]:
                    sources = () if isinstance(node.primitive, View) else unit.inputs
                    if self._deferred and any(unview(x)[0].node in self._deferred for x in sources):
                        self._emit_deferred()
                    start = len(self._steps)
                    with named(*unit.names):
                        self._emit(unit)
                    if node in self._places.in_setup:
                        self._setup += self._steps[start:]
                        del self._steps[start:]
        self._emit_deferred()
        for tensor, destination in final_copies:
            with named(*(tensor.node.names if tensor.node else ())):
                self._copy(tensor, destination)

    def _emit(self, unit: Unit) -> None:
        node, inputs = unit.nodes[-1], [self._places[x] for x in unit.inputs]
        if isinstance(sizes := node.primitive, Sizes):
            table = Storage(sizes.type.size, sizes.type.dtype, sizes=sizes.values)
            self._places[unit.output] = Operand(table, IndexMap.dense(sizes.type.shape))
        elif node in self._on_host:
            outputs = tuple(self._places[x].storage for x in node.outputs)
            inputs, reason = list(map(self._at_rest, node.inputs)), self._on_host[node]
            names = node.names or (node.label,)

            def evaluate(values: Sequence[Array], value_of: Callable[[Extent], int]) -> list[Array]:
                return as_declared(node.evaluate(values, value_of), node.outputs)

            self._steps.append(HostStep(evaluate, tuple(inputs), outputs, names, reason))
        elif isinstance(node.primitive, View):
            self._places[node.outputs[0]] = inputs[0].through(node.primitive.index_map)
        elif isinstance(node.primitive, Concatenate):
            self._copy_all([(self._places[x], place) for x, place in self._copies[node]])
        elif isinstance(update := node.primitive, Update) and (alias := self._caches.get(node)):
            assert alias.header and alias.saved
            _, rows, starts = inputs
            self._defer(
                node, InPlaceUpdate(update, alias.place, rows, starts, alias.header, alias.saved)
            )
        else:
            if self._checks.flags:
                unit = self._checked(unit)
            self._compute(unit, inputs, self._places[unit.output])

    def _defer(self, node: Node, update: InPlaceUpdate) -> None:
        """An update waits for a second one, with which it can share a launch."""
        if not all(update.can_join(x) for x in self._deferred.values()):
            self._emit_deferred()
        self._deferred[node] = update
        if len(self._deferred) == 2:
            self._emit_deferred()

    def _emit_deferred(self) -> None:
        updates, self._deferred = self._deferred, {}
        if updates:
            with named(*dict.fromkeys(name for node in updates for name in node.names)):
                emit_updates_in_place(self._emitter, list(updates.values()))
            self._take_launches(
                Cost(
                    0,
                    2
                    * sum(
                        x.saved.index_map.size * x.saved.dtype.itemsize for x in updates.values()
                    ),
                )
            )

    def _compute(self, unit: Unit, inputs: Sequence[Operand], output: Operand) -> None:
        self._emit_unit(self._emitter, unit, inputs, output)
        if any(x.layer for x in self._emitter.launches):
            self._take_by_layer(unit, dict(zip(unit.inputs, inputs, strict=True)))
        else:
            self._take_launches(cost_of(unit, inputs, output))

    def _take_by_layer(self, unit: Unit, places: Mapping[Tensor, Operand]) -> None:
        """Nodes that have launches of their own keep their own names and costs."""
        launches, all_names = self._emitter.take(), current_names()
        layers = sorted({x.layer for x in launches})
        for start, end in itertools.pairwise([*layers, len(unit.nodes)]):
            part = Unit(unit.nodes[start:end])
            *inputs, output = (
                places.get(x) or Operand.fresh(x.extents, x.dtype)
                for x in (*part.inputs, part.output)
            )
            names = tuple(dict.fromkeys(part.names))
            own = [
                replace(x, node_names=names) if x.node_names == all_names else x
                for x in launches
                if x.layer == start
            ]
            self._add_launches(own, cost_of(part, inputs, output))

    def _take_launches(self, cost: Cost) -> None:
        self._add_launches(self._emitter.take(), cost)

    def _add_launches(self, launches: list[Launch], cost: Cost) -> None:
        self._costs |= dict.fromkeys(map(id, launches), (next(self._unit_numbers), cost))
        self._steps += launches

    @abstractmethod
    def _emit_loops(self, nodes: Sequence[Node]) -> None:
        """They do not depend on each other."""

    def _checked(self, unit: Unit) -> Unit:
        stored = {self._places[x].storage for x in (unit.output, *unit.kept)}
        is_in_arena = all(output.storage not in stored for output in self._outputs)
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
        if (place := self._places[tensor]).storage.window:
            place = Operand.fresh(tensor.extents, tensor.dtype)
            self._copy(tensor, place)
        return place

    def _copy(self, tensor: Tensor, destination: Operand) -> None:
        self._copy_from(self._places[tensor], destination)

    def _copy_from(self, source: Operand, destination: Operand) -> None:
        self._copy_all([(source, destination)])

    def _copy_all(self, pairs: Sequence[tuple[Operand, Operand]]) -> None:
        """From each source to its destination. They have one type, and any order will do."""
        if pairs and self._emitter.profile.supports(pairs[0][0].dtype):
            emit_copies(self._emitter, pairs)
            nbytes = sum(source.index_map.size * source.dtype.itemsize for source, _ in pairs)
            self._take_launches(Cost(0, 2 * nbytes))
            return
        for source, destination in pairs:
            reason = f"the device has no {source.dtype}"
            step = HostStep(_unchanged, (source,), (destination.storage,), current_names(), reason)
            self._steps.append(step)


def _unchanged(values: Sequence[Array], _: object) -> list[Array]:
    return list(values)
