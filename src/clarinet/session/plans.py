"""Tracing a model for each signature of inputs, and keeping the recent results."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from clarinet.errors import InputError
from clarinet.frontends.model import Model, TensorInfo, static_type
from clarinet.ir.graph import Graph
from clarinet.ir.node import ancestors
from clarinet.ir.state import Variable, recording_variables
from clarinet.ir.tensor import NotConstantError, Tensor, as_tensor
from clarinet.ir.types import Array, TensorType
from clarinet.runtime.arrays import DeviceArray
from clarinet.runtime.device import Device
from clarinet.runtime.executors import Compiled, Executor
from clarinet.session.inputs import Value

MOST_PLANS = 16
# An input may decide a shape only if it is about as small as one: each value costs a plan.
_LARGEST_INPUT_IN_SIGNATURE = 16


@dataclass(frozen=True)
class Specialization:
    """The model for one signature."""

    compiled: Compiled
    """Takes the inputs and then the variables; gives the outputs and then the variables."""
    outputs: list[TensorInfo]
    variables: list[Variable]

    def run(self, inputs: Sequence[Value], device: Device) -> list[DeviceArray]:
        if not self.variables:
            return self.compiled(inputs)
        with contextlib.ExitStack() as turn:
            for variable in sorted(self.variables, key=id):  # One order for all, so no deadlock.
                turn.enter_context(variable.lock)
            results = self.compiled([*inputs, *(_state(x, device) for x in self.variables)])
            for variable, result in zip(self.variables, results[len(self.outputs) :], strict=True):
                variable.stored = result
        return results[: len(self.outputs)]


def _state(variable: Variable, device: Device) -> Value:
    stored: DeviceArray | None = variable.stored
    if stored is None:
        return variable.initial
    # An inlined session shares its state with the outer one, which may be on another device.
    return stored if stored.device == device else stored.numpy()


class PlanCache:
    def __init__(self, model: Model, executor: Executor) -> None:
        self._model = model
        self._executor = executor
        self._recent: OrderedDict[Hashable, Specialization] = OrderedDict()
        self._known_by_value: set[str] = set()
        self._variables: set[Variable] = set()
        self._is_closed = False
        self._lock = threading.RLock()

    @property
    def latest(self) -> Specialization | None:
        with self._lock:
            return next(reversed(self._recent.values()), None)

    def prepare_if_static(self) -> None:
        """If the model allows one signature only, find its faults and build its kernels now."""
        types = {info.name: static_type(info) for info in self._model.inputs}
        static = {name: type for name, type in types.items() if type is not None}
        if len(static) == len(types):
            self._add(static, {})

    def get(self, inputs: Mapping[str, Value]) -> Specialization:
        types = {name: TensorType(x.shape, x.dtype) for name, x in inputs.items()}
        with self._lock:
            if self._is_closed:
                raise InputError("the session is closed")
            while True:
                known = {x: np.array(inputs[x]) for x in inputs if x in self._known_by_value}
                signature = _signature(types, known)
                if signature in self._recent:
                    self._recent.move_to_end(signature)
                    return self._recent[signature]
                self._add(types, known)

    def reset(self) -> None:
        with self._lock:
            for variable in self._variables | set(self._model.variables):
                with variable.lock:
                    variable.stored = None

    def close(self) -> None:
        with self._lock:
            for variable in self._model.variables:
                variable.stored = None
            self._is_closed = True
            self._recent.clear()
            self._executor.close()

    def _add(self, types: Mapping[str, TensorType], known: Mapping[str, Array]) -> None:
        """Add the plan, or else learn which further inputs belong in the signature."""
        symbols = {name: Tensor(type) for name, type in types.items()}
        try:
            with recording_variables() as accesses:
                outputs = self._model.trace(
                    symbols | {name: as_tensor(x) for name, x in known.items()}
                )
        except NotConstantError as error:
            sources = _sources(error.tensor)
            deciding = {name for name, x in symbols.items() if x in sources}
            is_state = any(access.before in sources for access in accesses.values())
            if (
                is_state
                or not deciding
                or any(symbols[x].size > _LARGEST_INPUT_IN_SIGNATURE for x in deciding)
            ):
                raise
            self._known_by_value |= deciding
            return
        graph = Graph(
            (*symbols.values(), *(access.before for access in accesses.values())),
            (*outputs.values(), *(access.after for access in accesses.values())),
        )
        # Most models only ever see one shape, and get kernels made for it. A second one is a sign
        # that more will follow.
        run = self._executor.compile(graph, variable_extents=bool(self._recent))
        infos = [
            TensorInfo(name, list(x.shape), x.dtype, x.quantization) for name, x in outputs.items()
        ]
        self._recent[_signature(types, known)] = Specialization(run, infos, list(accesses))
        self._variables.update(accesses)
        if len(self._recent) > MOST_PLANS:
            self._recent.popitem(last=False)


def _signature(types: Mapping[str, TensorType], known: Mapping[str, Array]) -> Hashable:
    return *types.items(), *((name, x.tobytes()) for name, x in known.items())


def _sources(tensor: Tensor) -> set[Tensor]:
    """`tensor` and all that it is computed from."""
    nodes = ancestors([tensor], lambda x: x.is_constant)
    return {tensor, *(x for node in nodes for x in node.inputs)}
