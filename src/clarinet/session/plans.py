"""The segments for each signature of inputs, of which the recent ones are kept."""

import contextlib
import threading
from collections.abc import Hashable, Iterable, Mapping, Sequence

from clarinet.errors import InputError
from clarinet.frontends.model import Model
from clarinet.gc_pause import paused_collection
from clarinet.ir.state import Variable
from clarinet.ir.types import TensorType
from clarinet.lru import LRUCache
from clarinet.opencl import KernelRefusedError
from clarinet.passes import Label
from clarinet.runtime.arrays import DeviceArray, Value
from clarinet.runtime.device import Device, hardware_of
from clarinet.runtime.executors import Executor
from clarinet.runtime.overflow import HalfOverflowError, report_overflow
from clarinet.session.compiler import Compiler
from clarinet.session.fast_path import FastPath
from clarinet.session.inputs import all_on_host
from clarinet.session.segments import LastSegment, Segment, Tree, Values
from clarinet.session.targets import by_position
from clarinet.session.tracing import Tracer

MOST_PLANS = 16


class PlanCache:
    def __init__(self, model: Model, executor: Executor, device: Device) -> None:
        self._model, self._compiler, self._device = model, Compiler(executor), device
        self._recent: LRUCache[Hashable, Tree] = LRUCache(MOST_PLANS)
        self._fast_paths: dict[Hashable, FastPath] = {}
        self._variables: frozenset[Variable] = frozenset()
        self._is_closed = False
        self._generation = 0
        self._lock = threading.Lock()
        self._tracing = threading.RLock()  # Apart, so that runs go on while a new shape compiles.
        self.latest: Sequence[Segment | LastSegment] = ()
        """The segments of the latest run, or those that were prepared."""

    def prepare(self, types: Mapping[str, TensorType]) -> None:
        """Compile as much as can be without the inputs' values."""
        self._check_process()
        with self._tracing:
            tree = self._tree(types)
            if tree.root is None:
                self._trace(tree, types, [], None)
            assert tree.root is not None
            self._keep(types, tree, [tree.root])

    def fast_path(self, key: Hashable) -> FastPath | None:
        """What `add_fast_path` has made for `key`. Using it counts as a run."""
        fast_path = self._fast_paths.get(key)
        if fast_path is None or ((monitor := fast_path.compiled.monitor) and monitor.culprits):
            return None
        if fast_path.path is not self.latest:
            with self._lock:
                if self._recent.get(fast_path.signature):
                    self.latest = fast_path.path
        return fast_path

    def add_fast_path(
        self, key: Hashable, inputs: Mapping[str, Value], order: Sequence[str], names: Sequence[str]
    ) -> None:
        """After a run on `inputs`, for calls that give them in `order` and ask for `names`."""
        signature = tuple(_types(inputs).items())
        with self._lock:
            last = tree.root if (tree := self._recent.get(signature)) else None
            if key is not None and isinstance(last, LastSegment) and not last.variables:
                outputs = [info.name for info in last.outputs]
                self._fast_paths[key] = FastPath(
                    last.work.compiled,
                    [order.index(name) for name in last.work.inputs],
                    [outputs.index(name) for name in names or outputs],
                    all_on_host(inputs),
                    signature,
                    [last],
                )

    def run(
        self, inputs: Mapping[str, Value], out: Mapping[str, Value] = {}, *, may_wait: bool = False
    ) -> dict[str, DeviceArray]:
        """Outputs are written straight into those of `out` that are on the device.

        If it `may_wait`, or the results go to the host, it makes sure that half has not overflowed.
        """
        self._check_process()
        may_wait |= not all(isinstance(x, DeviceArray) for x in out.values())
        overflowed: list[Label] = []
        while True:
            generation = self._generation
            try:
                results = self._run(inputs, out, may_wait)
            except HalfOverflowError as overflow:
                overflowed += overflow.labels
                with self._tracing, self._lock:
                    if generation == self._generation:
                        self._forget()
            except KernelRefusedError as refusal:
                with self._tracing, self._lock:
                    if generation == self._generation:  # Or else another thread has seen to it.
                        if not self._compiler.simplify(refusal):
                            raise
                        self._forget()
            else:
                if overflowed:
                    report_overflow(overflowed, "This run was repeated in that way.")
                return results

    def reset(self) -> None:
        for variable in self._variables | set(self._model.variables):
            with variable.lock:
                variable.stored = None

    def close(self) -> None:
        with self._tracing, self._lock:
            for variable in self._model.variables:
                variable.stored = None
            self._is_closed = True
            self._forget()
            self._compiler.close()

    def _check_process(self) -> None:
        """Before any lock is taken, which a thread of the parent may have held at a fork."""
        if hardware := hardware_of(self._device):
            hardware.open()

    def _forget(self) -> None:
        self._compiler.forget(has_seen_other_shapes=len(self._recent) > 1)
        self._recent.clear()
        self._fast_paths.clear()
        self.latest = ()
        self._generation += 1

    def _run(
        self, inputs: Mapping[str, Value], out: Mapping[str, Value], may_wait: bool
    ) -> dict[str, DeviceArray]:
        types = _types(inputs)
        while True:
            tree, variables = self._tree(types), self._variables
            with contextlib.ExitStack() as turn:
                values: Values = dict(inputs.items())
                for variable in sorted(variables, key=id):  # One order for all, so no deadlock.
                    turn.enter_context(variable.lock)
                    values[variable] = self._state(variable)
                path, last = tree.follow(values)
                if last is None:
                    with self._tracing:
                        if not path and self._tree(types).root is not None:
                            continue  # Another thread has traced it meanwhile.
                        last = self._trace(tree, types, path, values)
                assert last is not None
                self._keep(types, tree, [*path, last])
                if variables.issuperset(last.variables):  # Or else again, with their locks too.
                    return _finish(last, values, out, may_wait or all_on_host(inputs))

    def _tree(self, types: Mapping[str, TensorType]) -> Tree:
        with self._lock:
            if self._is_closed:
                raise InputError("the session is closed")
            return self._recent.get(tuple(types.items())) or Tree()

    def _keep(
        self, types: Mapping[str, TensorType], tree: Tree, path: Sequence[Segment | LastSegment]
    ) -> None:
        with self._lock:
            if self._is_closed:
                return
            if self._recent.put(tuple(types.items()), tree):
                self._fast_paths.clear()
            tree.touch(path)
            self.latest = path

    def _trace(
        self,
        tree: Tree,
        types: Mapping[str, TensorType],
        path: list[Segment],
        values: Values | None,
    ) -> LastSegment | None:
        def add(segment: Segment | LastSegment, variables: Iterable[Variable]) -> None:
            self._variables |= set(variables)
            with self._lock:
                tree.add(segment, path, values or {})
            self._keep(types, tree, [*path, segment])

        tracer = Tracer(self._compiler, path, values, add=add, state=self._state)
        with paused_collection():
            return tracer.trace(self._model, types)

    def _state(self, variable: Variable) -> Value:
        stored: DeviceArray | None = variable.stored
        if stored is None:
            return variable.initial
        # An inlined session shares its state with the outer one, which may be on another device.
        return stored if stored.device == self._device else stored.numpy()


def _types(inputs: Mapping[str, Value]) -> dict[str, TensorType]:
    return {name: TensorType(x.shape, x.dtype) for name, x in inputs.items()}


def _finish(
    last: LastSegment, values: Values, out: Mapping[str, Value], may_wait: bool
) -> dict[str, DeviceArray]:
    into = by_position(out, last.outputs) if out else {}
    results = last.work.compiled.run([values[key] for key in last.work.inputs], into)
    if monitor := last.work.compiled.monitor:
        # A new plan has just kept its caller waiting anyway, and state must not be spoiled.
        if may_wait or last.variables or monitor.culprits or not monitor.has_been_read:
            monitor.check()
        else:
            monitor.check_at_next_read()
    for variable, result in zip(last.variables, results[len(last.outputs) :], strict=True):
        variable.stored = result
    return {info.name: result for info, result in zip(last.outputs, results, strict=False)}
