"""A session as other engines' programs expect one: it goes on working in a forked child."""

import functools
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from clarinet.frontends.loading import ModelSource
from clarinet.frontends.model import Model
from clarinet.ir.state import recording_variables
from clarinet.ir.types import FLOAT32, Array, Shape, TensorType
from clarinet.opencl import forks
from clarinet.runtime.arrays import to_device
from clarinet.session.recipes import latest_outputs, model_of, open_session, recipe_of, source_of
from clarinet.session.session import Session

if TYPE_CHECKING:
    from clarinet.tools import Profile

F = TypeVar("F", bound=Callable[..., Any])
Shapes = Mapping[str, list[Any] | None]

_twins: dict[str, "Runner"] = {}
"""In a worker, the runners that it keeps for the forked process."""
_dropped: list[str] = []
"""In the forked process, the keys of those that it no longer needs."""


def _on_twin(key: str, recipe: Any, dropped: list[str], method: str, *rest: Any) -> Any:
    for old in dropped:
        _twins.pop(old, None)
    if key not in _twins:
        _twins[key] = Runner(*recipe)
    return getattr(_twins[key], method)(*rest)


def _in_worker_after_fork(method: F) -> F:
    @functools.wraps(method)
    def call(self: "Runner", *arguments: Any) -> Any:
        if not forks.has_lost_driver:
            return method(self, *arguments)
        from clarinet.compat import worker  # Slow to import.

        recipe = None if self._twin_of == os.getpid() else self._recipe()
        dropped = [_dropped.pop() for _ in range(len(_dropped))]
        result = worker.call(_on_twin, self._key, recipe, dropped, method.__name__, *arguments)
        if recipe:
            self._twin_of = os.getpid()
            weakref.finalize(self, _dropped.append, self._key)
        return result

    return cast(F, call)


class Runner:
    def __init__(
        self,
        source: ModelSource,
        options: Mapping[str, Any],
        resized: Shapes | None = None,
    ) -> None:
        """`resized` has shapes that replace those which the model declares for its inputs."""
        self._options, self._resized = dict(options), resized
        self._key, self._twin_of = os.urandom(16).hex(), 0
        self._source, self._chosen = recipe_of(source, **options)
        self.source: Callable[[], ModelSource]
        """Gives the model again, even if its file has gone."""
        if forks.has_lost_driver or resized:
            self.model, self.source, _ = self._chosen.load(source)
            if resized:
                self._source = self.model = _with_shapes(self.model, resized)
        else:
            self.model, self.source = model_of(self.session), source_of(self.session)

    @functools.cached_property
    def session(self) -> Session:
        return open_session(self._source, self._chosen)

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, self._recipe()

    def _recipe(self) -> tuple[Any, ...]:
        return self.source(), self._options, self._resized

    def resized(self, shapes: Shapes) -> "Runner":
        return Runner(self.source(), self._options, shapes)

    def inner_shapes(self, shapes: Mapping[str, Shape]) -> dict[str, Shape]:
        """Of the tensors that the model's nodes make, unless the data decides any."""
        from clarinet.ir.reads import NotConstantError  # Slow to import.
        from clarinet.ir.tensor import Tensor

        types = {x.name: TensorType(shapes[x.name], x.dtype or FLOAT32) for x in self.model.inputs}
        try:
            with recording_variables():
                _, layers = self.model.trace_layers({k: Tensor(x) for k, x in types.items()})
                return {x.name: x.tensor.shape for x in layers}
        except NotConstantError:
            return {}

    @_in_worker_after_fork
    def device_name(self) -> str:
        return self.session.device.name

    @_in_worker_after_fork
    def run(self, names: Sequence[str] | None, feed: Mapping[str, Any]) -> list[Any]:
        return self.session.run(names, feed)

    @_in_worker_after_fork
    def prepare(self, shapes: Mapping[str, Shape]) -> dict[str, Shape]:
        """Gives the outputs' shapes, unless the data decides them."""
        self.session.prepare(shapes)
        return {x.name: cast(Shape, tuple(x.shape or ())) for x in latest_outputs(self.session)}

    @_in_worker_after_fork
    def state(self, position: int) -> Array:
        variable = list(self.model.variables)[position]
        return np.array(variable.initial if variable.stored is None else variable.stored)

    @_in_worker_after_fork
    def set_state(self, position: int, value: Array | None) -> None:
        """None clears it."""
        stored = None if value is None else to_device(value, self.session.device)
        list(self.model.variables)[position].stored = stored

    @_in_worker_after_fork
    def profile(self, feed: Mapping[str, Any]) -> "Profile | None":
        from clarinet import tools  # Slow to import.

        has_kernels = self.session.device.kind != "reference"
        return tools.profile(self.session, feed, runs=1) if has_kernels else None


def _with_shapes(model: Model, shapes: Shapes) -> Model:
    inputs = [replace(x, shape=shapes.get(x.name, x.shape)) for x in model.inputs]
    return replace(model, inputs=inputs)
