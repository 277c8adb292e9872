"""From a traced graph to an executable whose kernels the device has built."""

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from clarinet.ir.loop import all_nodes
from clarinet.ir.types import DType
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.codegen.layout import ALIGNMENT
from clarinet.kernels.codegen.overflow import FLAGS, flag_at
from clarinet.kernels.codegen.persistent import persistent_kernel
from clarinet.kernels.codegen.preloading import loading_usual_templates
from clarinet.kernels.fusion.units import Unit
from clarinet.kernels.lowering import (
    emit_unit,
    wants_dot_product,
    wants_tensor_cores,
    why_unsupported,
)
from clarinet.kernels.targets.dot_products import DotProduct
from clarinet.kernels.targets.profile import Profile
from clarinet.kernels.targets.simplifications import SIMPLIFICATIONS
from clarinet.opencl import Hardware, KernelRefusedError
from clarinet.passes import (
    Pass,
    correct_quotients,
    narrow_sums,
    optimize,
    split_into_words,
    widen,
    widen_dot_inputs,
)
from clarinet.runtime.assembly import assemble, likely_buffers
from clarinet.runtime.executable import Executable, Weights
from clarinet.runtime.fallback import FallbackPolicy
from clarinet.runtime.guards import GuardedGraph
from clarinet.runtime.megakernel import SHORTEST_RUN
from clarinet.runtime.memory import largest_arena
from clarinet.runtime.overflow import OverflowRecord
from clarinet.runtime.planner import Planner
from clarinet.runtime.schedule import NO_ALIASES, OverflowChecks, Schedule, find_aliases, schedule
from clarinet.runtime.schedule.scheduler import EmitUnit
from clarinet.runtime.tuning.tuner import Tuner, Tuning

logger = logging.getLogger(__name__)


class Lowering:
    """An optimized trace. It needs no device, only a profile, to become an executable."""

    def __init__(
        self,
        traced: GuardedGraph,
        profile: Profile,
        policy: FallbackPolicy,
        overflows: OverflowRecord,
        further_passes: Sequence[Pass] = (),
    ) -> None:
        for_gpu = not profile.runs_items_in_turn
        legalizations = [*_legalizations(profile), *further_passes]
        graph = optimize(traced.graph, legalizations=legalizations, for_gpu=for_gpu)
        graph, at_risk = widen(graph, overflows.overflowed)
        self._traced, self.nodes = traced._replace(graph=graph), list(all_nodes(graph))
        self._on_host = {x: why for x in self.nodes if (why := why_unsupported(x, profile))}
        policy.admit(self._on_host)
        self._positions = {label: overflows.position(label) for label in at_risk.values()}
        self._flags = {node: flag_at(self._positions[label]) for node, label in at_risk.items()}

    def assembled(
        self, profile: Profile, tuner: Tuner | None = None
    ) -> tuple[Executable, Weights, Tuning]:
        graph, env, reads, may_alias = self._traced
        aliases = NO_ALIASES
        if may_alias:
            aliases = find_aliases(graph, reads, self._on_host, profile.max_allocation)
        # What one segment hands to the next is in no arena.
        in_one_arena = bool(self._flags) and not profile.has_persistent_kernel and not reads
        while True:
            tuning, checks = Tuning(), OverflowChecks(self._flags, in_one_arena)
            emit = functools.partial(tuner.emit, tuning) if tuner else emit_unit
            counted = self._counted(emit)
            steps = schedule(
                graph, Emitter(profile), self._on_host, counted, checks, reads, aliases
            )
            self._report(len(self.nodes))
            if not in_one_arena or _needs_only_one_arena(steps, profile):
                return *assemble(steps, graph, env, profile, self._positions, tuning.used), tuning
            in_one_arena = False

    def _counted(self, emit: EmitUnit) -> EmitUnit:
        positions = {node: i for i, node in enumerate(self.nodes)}

        def counted(emitter: Emitter, unit: Unit, *operands: Any) -> None:
            if (position := positions.get(unit.nodes[-1])) is not None:
                self._report(position)
            emit(emitter, unit, *operands)

        return counted

    def _report(self, done: int) -> None:
        details = {"activity": "Writing kernels", "progress": (done, len(self.nodes))}
        logger.debug("Scheduled %d of %d nodes", done, len(self.nodes), extra=details)


class Compiler:
    def __init__(
        self,
        hardware: Hardware,
        profile: Profile,
        policy: FallbackPolicy,
        tuner: Tuner | None,
        overflows: OverflowRecord,
        planner: Planner,
        simplifications: Mapping[str, Callable[[Profile], Profile]] = SIMPLIFICATIONS,
    ) -> None:
        self._hardware, self._profile, self._policy = hardware, profile, policy
        self._tuner, self._overflows, self._planner = tuner, overflows, planner
        self._simplifications = iter(simplifications.items())
        self._simplified: Callable[[Profile], Profile] | None = None
        self._latest = profile

    @property
    def has_simplified(self) -> bool:
        return self._simplified is not None

    def compile(self, traced: GuardedGraph) -> tuple[Executable, Weights]:
        programs = self._hardware.open().programs
        if programs.is_starting_cold and self._profile.has_persistent_kernel:
            name, source, _ = persistent_kernel(likely_buffers(traced.graph))
            programs.build_ahead(name, source)
        widening = functools.partial(widen_dot_inputs, self._dot_element)
        further = [widening] if self._profile.runs_items_in_turn else []
        lowering = Lowering(traced, self._profile, self._policy, self._overflows, further)
        nodes = lowering.nodes
        probed = self._profile
        if probed.dot_product is None and any(map(wants_dot_product, nodes)):
            probed = replace(probed, dot_product=self._dot_product)
        if probed.sub_groups is None and probed.gains_from_sub_groups:
            probed = replace(probed, sub_groups=self._hardware.sub_groups)
        if probed.schedule == "local" and any(map(wants_tensor_cores, nodes)):
            probed = replace(probed, has_tensor_cores=self._hardware.has_tensor_cores)
        if probed.has_tensor_cores:
            probed = replace(probed, has_warpgroups=self._hardware.has_warpgroups)
        if probed.schedule == "local" and len(nodes) >= SHORTEST_RUN:
            probed = replace(probed, has_grid_barrier=self._hardware.has_grid_barrier)
        while True:
            profile = self._latest = self._simplified(probed) if self._simplified else probed
            try:
                return self._built(lowering, profile)
            except KernelRefusedError as refusal:
                self._hardware.check()
                if not self.simplify(refusal):
                    raise

    def simplify(self, refusal: KernelRefusedError) -> bool:
        """Compile simpler kernels from now on, unless there are none."""
        changing = (x for x in self._simplifications if x[1](self._latest) != self._latest)
        if (step := next(changing, None)) is None:
            return False
        how, self._simplified = step
        logger.warning("Trying slower kernels, %s, because %s", how, refusal)
        return True

    def _dot_element(self, *dtypes: DType) -> DType | None:
        dot = (self._profile.dot_product or self._dot_product).for_types(*dtypes)
        return dot.element if dot else None

    @functools.cached_property
    def _dot_product(self) -> DotProduct:
        if "dot_product" in self._hardware.findings or not self._profile.has_persistent_kernel:
            return self._hardware.dot_product
        with loading_usual_templates():  # Its probe may have to be built.
            return self._hardware.dot_product

    def _built(self, lowering: Lowering, profile: Profile) -> tuple[Executable, Weights]:
        while True:
            # A tuned choice may be the very thing that the driver refused.
            tuner = None if self._simplified else self._tuner
            executable, weights, tuning = lowering.assembled(profile, tuner)
            if refused := self._planner.oversized_groups(executable):
                profile = replace(profile, max_group_size=min(refused) // 2)
            elif tuner and tuning.wanted:
                tuner.tune(list(tuning.wanted.values()))
            else:
                return executable, weights


def _legalizations(profile: Profile) -> list[Pass]:
    needs: dict[Pass, bool] = {
        correct_quotients: not profile.has_exact_division,
        narrow_sums: profile.emulates_int64 or not profile.has_int64,
        split_into_words: not profile.has_int64,
    }
    return [rewrite for rewrite, is_needed in needs.items() if is_needed]


def _needs_only_one_arena(steps: Schedule, profile: Profile) -> bool:
    """Whether that is certain, however well its memory is reused."""
    storages = {x for step in steps.steps for x in step.storages if x.is_computed}
    scratch = storages - {*steps.inputs, *steps.outputs, FLAGS}
    return sum(x.nbytes + ALIGNMENT for x in scratch) <= largest_arena(profile.max_allocation)
