"""A model's executables: finding one for a run in memory or in the store, or compiling it."""

import functools
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from clarinet.errors import InputError
from clarinet.frontends.model import Model, TensorInfo
from clarinet.gc_pause import paused_collection
from clarinet.heap import trim_heap
from clarinet.ir.state import Turn, Variable
from clarinet.ir.types import Array
from clarinet.opencl import KernelRefusedError, check_process
from clarinet.runtime.arrays import DeviceArray, Value
from clarinet.runtime.device import Device, hardware_of
from clarinet.runtime.executors import Executor, Runnable
from clarinet.runtime.guards import GuardedGraph, bind_known
from clarinet.runtime.loaded import ExecutableFacts
from clarinet.runtime.overflow import HalfOverflowError, Label, report_overflow
from clarinet.runtime.streams import Defer
from clarinet.runtime.tuning import TunedSizesError
from clarinet.session import inputs
from clarinet.session.interface import ALL_OUTPUTS, Interface, Outputs
from clarinet.session.signatures import Signature
from clarinet.session.store import ExecutableStore
from clarinet.session.targets import by_position
from clarinet.symbolic import ShapeEnv, using_env

MOST_EXECUTABLES = 32
"""Of those that were not prepared, the least recently used give way to new ones."""


Results: TypeAlias = tuple[Collection[str], list[DeviceArray]]
"""The outputs' names, and their values."""


@dataclass(eq=False)
class Compiled:
    runnable: Runnable
    interface: Interface
    signature: Signature
    outputs: Outputs = ALL_OUTPUTS
    is_prepared: bool = False
    last_used: int = 0

    def gives(self, wanted: Outputs) -> bool:
        return not self.outputs or self.outputs == wanted


class Latest(NamedTuple):
    """What the latest run took, or `prepare` made."""

    compiled: Compiled
    sizes: list[int]

    @property
    def outputs(self) -> list[TensorInfo]:
        """None are known if reads are still to come."""
        return traced_outputs(self.compiled.runnable, self.compiled.interface, self.sizes)


def traced_outputs(
    runnable: Runnable | ExecutableFacts, interface: Interface, sizes: list[int]
) -> list[TensorInfo]:
    bindings = bind_known(runnable.stages, sizes) or []
    types = runnable.output_types(bindings[-1]) if len(bindings) == len(runnable.stages) else ()
    pairs = zip(interface.outputs.items(), types, strict=False)
    return [TensorInfo(name, list(shape), dtype, scale) for (name, scale), (shape, dtype) in pairs]


class Dispatcher:
    def __init__(
        self,
        model: Model,
        executor: Executor,
        device: Device,
        *,
        specialize: bool = False,
        store: ExecutableStore | None = None,
    ) -> None:
        self.model, self._executor, self._device = model, executor, device
        self.store = store
        self._specialization = executor.specialization
        if specialize and self._specialization != "exact":
            self._specialization = "inputs"
        hardware = hardware_of(device)
        self._profile = hardware.profile if hardware else None
        # Each tuple is replaced as a whole, so that a run needs no lock to go through it.
        self._compiled: dict[Signature, tuple[Compiled, ...]] = {}
        self._variables: tuple[Variable, ...] = ()
        self._is_closed = False
        self._generation = self._runs = 0
        self._compiling = threading.RLock()  # Runs go on meanwhile.
        self._latest: tuple[Compiled, list[int]] | None = None

    @property
    def latest(self) -> Latest | None:
        return Latest(*found) if (found := self._latest) else None

    def run(
        self,
        signature: Signature,
        values: Sequence[Value],
        out: Mapping[str, Value] | None,
        defer: Defer | None,
        wanted: Outputs = ALL_OUTPUTS,
    ) -> Results:
        """Outputs are written straight into those of `out` that are on the device.

        Without `defer`, it makes sure that half has not overflowed. The results may have more
        outputs than are `wanted`.
        """
        if self._profile:
            check_process()  # Before any lock, which a thread may have held at a fork.
        overflowed: list[Label] = []
        while True:
            generation = self._generation
            try:
                if not self._variables:
                    results = self._run(signature, values, out, defer, wanted, ())
                else:
                    with Turn(self._variables) as locked:
                        results = self._run(signature, values, out, defer, wanted, locked)
            except HalfOverflowError as overflow:
                overflowed += overflow.labels
                with self._compiling:
                    if generation == self._generation:
                        self._forget()
            except KernelRefusedError as refusal:
                self._simplify(refusal, generation)
            else:
                if results is None:
                    continue
                if overflowed:
                    report_overflow(overflowed, "This run was repeated in that way.")
                return results

    def repeat(
        self, signature: Signature, values: Sequence[Array], wanted: Outputs
    ) -> tuple[Collection[str], list[Array]] | None:
        """A run between host arrays that is like the latest, or None if it has to go by `run`."""
        generation = self._generation
        if (latest := self._latest) is None:
            return None
        compiled, latest_sizes = latest
        sizes: list[int] = []
        for x in values:
            sizes += x.shape
        is_alike = sizes == latest_sizes[: len(sizes)]  # The rest are what it has read.
        if not is_alike or compiled.signature != signature or not compiled.gives(wanted):
            return None
        if self._profile:
            check_process()
        names, variables, _ = compiled.interface
        try:
            if not variables:
                results = compiled.runnable.repeat(values, sizes)
            else:
                with Turn(self._variables):
                    state = [x.initial if x.stored is None else x.stored for x in variables]
                    if results := compiled.runnable.repeat([*values, *state], sizes):
                        for variable in reversed(variables):
                            variable.stored = results.pop()
        except KernelRefusedError as refusal:
            self._simplify(refusal, generation)
            return None
        return None if results is None else (names, results)

    def prepare(
        self, signature: Signature, sizes: list[int], values: Sequence[Value] | None, env: ShapeEnv
    ) -> Compiled:
        """The executable for these extents, with memory for them. Any trace is made in `env`."""
        if self._profile:
            check_process()
        with self._compiling:
            compiled = self._admitting(signature, sizes)
            if compiled is None:
                compiled, sizes = self._compile(signature, sizes, values, env)
            compiled.runnable.reserve(sizes)
            self._latest = compiled, sizes
            return compiled

    def new_environment(self) -> ShapeEnv:
        return ShapeEnv(self._specialization)

    def reset(self) -> None:
        for variable in {*self._variables, *self.model.variables}:
            with variable.lock:
                variable.stored = None

    def close(self) -> None:
        with self._compiling:
            for variable in self.model.variables:
                variable.stored = None
            self._is_closed = True
            self._forget()

    def _simplify(self, refusal: KernelRefusedError, generation: int) -> None:
        with self._compiling:
            if generation == self._generation:  # Or else another thread has seen to it.
                if not self._executor.simplify(refusal):
                    raise refusal
                self._forget()

    def _forget(self) -> None:
        self._compiled, self._latest = {}, None
        self._generation += 1

    def _run(
        self,
        signature: Signature,
        values: Sequence[Value],
        out: Mapping[str, Value] | None,
        defer: Defer | None,
        wanted: Outputs,
        locked: Sequence[Variable],
    ) -> Results | None:
        """None if it has to start again, with the locks of further variables."""
        sizes: list[int] = []
        for x in values:
            sizes += x.shape
        candidates: Sequence[Compiled] = self._compiled.get(signature, ())
        if len(candidates) > 1:  # Shapes and branches are likely to be as they were last.
            candidates = sorted(candidates, key=lambda x: -x.last_used)
        while True:
            for compiled in candidates:
                if compiled.outputs and not compiled.gives(wanted):
                    continue
                names, variables, _ = compiled.interface
                given = values
                if variables:
                    if not set(locked).issuperset(variables):
                        return None
                    given = [*values, *map(self._state, variables)]
                targets = functools.partial(by_position, out, list(names)) if out else None
                if (outcome := compiled.runnable.run(given, sizes, targets)) is None:
                    continue
                results, monitor = outcome
                # A new plan has just kept its caller waiting anyway, and state must not be spoiled.
                if monitor and defer and monitor.is_trusted and not variables:
                    defer(monitor)
                elif monitor:
                    monitor.check()
                for variable in reversed(variables):
                    variable.stored = results.pop()
                compiled.last_used = self._runs = self._runs + 1
                self._latest = None if self._is_closed else (compiled, sizes)
                return names, results
            with self._compiling:
                # Another thread may have compiled it.
                found, env = self._admitting(signature, sizes, wanted), self.new_environment()
                candidates = (found or self._compile(signature, sizes, values, env, wanted)[0],)

    def _admitting(
        self, signature: Signature, sizes: list[int], wanted: Outputs = ALL_OUTPUTS
    ) -> Compiled | None:
        known = (x for x in self._compiled.get(signature, ()) if x.gives(wanted))
        return next((x for x in known if bind_known(x.runnable.stages, sizes) is not None), None)

    def _compile(
        self,
        signature: Signature,
        sizes: list[int],
        values: Sequence[Value] | None,
        env: ShapeEnv,
        wanted: Outputs = ALL_OUTPUTS,
    ) -> tuple[Compiled, list[int]]:
        """Also gives the sizes that it was traced with."""
        if self._is_closed:
            raise InputError("the session is closed")
        inputs.check_sizes(self.model, signature, sizes)
        # A program that asks for one output after another should not compile for each.
        if any(x.outputs != wanted for x in self._compiled.get(signature, ())):
            wanted = ALL_OUTPUTS
        with paused_collection(), using_env(env):
            for outputs in dict.fromkeys((wanted, ALL_OUTPUTS)):
                if self.store and (found := self.store.find(signature, sizes, outputs)):
                    self._keep(signature, compiled := Compiled(*found, signature, outputs))
                    return compiled, sizes
            from clarinet.session.tracing import Tracer  # Slow to import.

            tracer = Tracer(env, sizes, values, self._state, self._executor.policy, self._profile)
            traced, interface = tracer.trace(self.model, signature, wanted)
            try:
                runnable = self._runnable(signature, traced, interface, wanted)
            except TunedSizesError:
                return self._compile(signature, sizes, values, ShapeEnv("inputs"), wanted)
            del tracer, traced  # So that their memory can be given back.
        self._keep(signature, compiled := Compiled(runnable, interface, signature, wanted))
        return compiled, env.sizes

    def _runnable(
        self, signature: Signature, traced: GuardedGraph, interface: Interface, wanted: Outputs
    ) -> Runnable:
        if self.store:
            return self.store.compile(signature, traced, interface, wanted)
        return self._executor.compile(traced)

    def _keep(self, signature: Signature, compiled: Compiled) -> None:
        self._variables = tuple(sorted({*self._variables, *compiled.interface.variables}, key=id))
        compiled.last_used = self._runs
        every = self._compiled | {signature: (compiled, *self._compiled.get(signature, ()))}
        evictable = [x for group in every.values() for x in group if not x.is_prepared]
        dropped = set(sorted(evictable, key=lambda x: -x.last_used)[MOST_EXECUTABLES:])
        groups = {key: tuple(x for x in group if x not in dropped) for key, group in every.items()}
        self._compiled = {key: group for key, group in groups.items() if group}
        runnable = compiled.runnable
        if isinstance(runnable, ExecutableFacts):
            trim_heap(sum(runnable.executable.weight_sizes.values()))

    def _state(self, variable: Variable) -> Value:
        stored: Value | None = variable.stored
        if not isinstance(stored, DeviceArray):
            return variable.initial if stored is None else stored
        # An inlined session shares its state with the outer one, which may be on another device.
        return stored if stored.device == self._device else stored.numpy()
