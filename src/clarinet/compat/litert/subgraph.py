"""One of a model's subgraphs as LiteRT holds it: tensors by index, which keep their values."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from clarinet.compat.litert.details import GraphFile, Signature
from clarinet.compat.runner import Runner
from clarinet.ir.types import Array, Shape
from clarinet.lru import LRUCache
from clarinet.session.inputs import fits

_MOST_SHAPES = 256


class Subgraph:
    def __init__(
        self,
        file: GraphFile,
        runner: Runner,
        signature: Signature | None = None,
        *,
        preserves_all: bool = False,
    ) -> None:
        """With a `signature`, the runner's inputs and outputs are named by its keys."""
        self.file, self._preserves_all = file, preserves_all
        self._runner = self._as_declared = self._as_resized = runner
        inputs, outputs = (
            [x.name for x in ends] for ends in (runner.model.inputs, runner.model.outputs)
        )
        self._inputs = (
            signature.inputs if signature else dict(zip(inputs, file.inputs, strict=True))
        )
        self._outputs = [signature.outputs[x] for x in outputs] if signature else file.outputs
        self._output_names = outputs
        self.input_shapes = {index: file.shape(index) for index in self._inputs.values()}
        self.is_allocated = False
        self._shapes: dict[int, Shape] = {}
        """Of the other tensors, where allocating has told."""
        self._known: LRUCache[tuple[Shape, ...], dict[str, Shape]] = LRUCache(_MOST_SHAPES)
        self._feed: dict[str, Array] = {}
        self._given: dict[int, Array] = {}
        self._results: dict[int, Array] = {}
        self._has_run = False

    def details(self, index: int) -> dict[str, Any]:
        shape = self.input_shapes.get(index, self._shapes.get(index))
        if index in self._results and index not in self.input_shapes:  # The data may decide it.
            shape = self._results[index].shape
        return self.file.details(index, self.file.shape(index) if shape is None else shape)

    def all_details(self) -> list[dict[str, Any]]:
        if self.is_allocated and not self._shapes.keys() >= self.file.computed.keys():
            traced = self._runner.inner_shapes(self._named_shapes())
            inner = {i: traced.get(x, self.file.shape(i)) for i, x in self.file.computed.items()}
            self._shapes = inner | self._shapes
        return [self.details(index) for index in range(self.file.tensor_count)]

    def resize(self, index: int, shape: Shape, *, strict: bool) -> None:
        if (index := self._checked(index)) not in self.input_shapes:
            return  # Old scripts resize the outputs too. Allocating works those out anyway.
        if any(n < 0 for n in shape):
            raise ValueError(f"tensor {index} cannot have the shape {list(shape)}")
        allowed = self.file.shape_signature(index) or self.input_shapes[index]
        if strict and len(shape) != len(allowed):
            raise RuntimeError(f"tensor {index} has {len(allowed)} dimensions, not {len(shape)}")
        for axis, (n, old) in enumerate(zip(shape, allowed, strict=True) if strict else ()):
            if old not in (n, -1):
                raise RuntimeError(
                    f"Attempting to resize dimension {axis} of tensor {index} with value {old} to "
                    f"{n}. A strict resize may change only the dimensions that are -1."
                )
        if shape != self.input_shapes[index]:
            self.input_shapes[index], self.is_allocated = shape, False

    def allocate(self) -> None:
        if self.is_allocated:
            return
        shapes = self._named_shapes()
        runner = self._runner_for(shapes)
        if (found := self._known.get(key := tuple(shapes.values()))) is None:
            self._known.put(key, found := runner.prepare(shapes))
        self._hand_over(runner)
        pairs = zip(self._outputs, self._output_names, strict=True)
        self._shapes = {index: found[name] for index, name in pairs if name in found}
        for index, shape in self.input_shapes.items():
            if index not in self._given or self._given[index].shape != shape:
                self._given[index] = np.zeros(shape, self.file.dtype(index))
        self._feed = {name: self._given[index] for name, index in self._inputs.items()}
        self._results, self._has_run, self.is_allocated = {}, False, True
        self.reset_variables()

    def invoke(self) -> None:
        if not self.is_allocated:
            raise RuntimeError("Invoke called on model that is not ready. Run allocate_tensors().")
        if self._preserves_all:
            outputs = dict(zip(self._outputs, self._output_names, strict=True))
            self._run_for(self.file.computed | outputs)
        else:
            self._results = dict(
                zip(self._outputs, self._runner.run(None, self._feed), strict=True)
            )
        self._has_run = True

    def reset_variables(self) -> None:
        """As in LiteRT, resource variables keep their values."""
        for position in range(len(self.file.variables) if self._runner.model.variables else 0):
            self._runner.set_state(position, None)

    def view(self, index: int) -> Array:
        if self.is_allocated:
            for arrays in self._given, self._results:
                if (array := arrays.get(index)) is not None:
                    return array
        if (constant := self.file.constant(index := self._checked(index))) is not None:
            return constant
        if not self.is_allocated:
            raise ValueError("Tensor data is null. Run allocate_tensors() first")
        if index in self.file.variables:
            return self._runner.state(self.file.variables.index(index))
        if not self._has_run:
            return np.zeros(self.details(index)["shape"], self.file.dtype(index))
        if index not in self.file.computed or self._runner.model.variables:
            raise ValueError(
                f"Tensor data is null. Tensor {index} is packed, or is kept only with "
                "experimental_preserve_all_tensors"
            )
        self._run_for({index: self.file.computed[index]})  # The run has not kept it, so repeat it.
        return self._results[index]

    def set(self, index: int, value: Any) -> None:
        if not self.is_allocated:
            raise ValueError(
                "Cannot set tensor: Tensor is unallocated. Try calling allocate_tensors() first"
            )
        if (target := self._given.get(index)) is not None:
            target[...] = self._fitting(index, value, target)
        elif self._checked(index) in self.file.variables:
            state = self._fitting(index, value, self.view(index))
            self._runner.set_state(self.file.variables.index(index), state)
        else:
            raise ValueError(f"Cannot set tensor: {index} is neither an input nor a variable")

    def replay_on(self, interpreter: Any) -> None:
        """Gives the real engine's interpreter the shapes and the inputs that this one has."""
        for index, shape in self.input_shapes.items():
            interpreter.resize_tensor_input(index, shape)
        if self.is_allocated:
            interpreter.allocate_tensors()
            for index, value in self._given.items():
                interpreter.set_tensor(index, value)

    def _run_for(self, names: Mapping[int, str]) -> None:
        results = self._runner.run(list(names.values()), self._feed)
        self._results |= dict(zip(names, results, strict=True))

    def _hand_over(self, runner: Runner) -> None:
        """Resource variables outlast a resize."""
        if runner is not self._runner:
            for position in range(min(len(x.model.variables) for x in (runner, self._runner))):
                runner.set_state(position, self._runner.state(position))
            self._runner = runner

    def _named_shapes(self) -> dict[str, Shape]:
        return {name: self.input_shapes[index] for name, index in self._inputs.items()}

    def _runner_for(self, shapes: Mapping[str, Shape]) -> Runner:
        """An extent that the file calls fixed is free from the first time that it is resized."""
        for runner in self._as_declared, self._as_resized:
            if all(fits(x, shapes[x.name]) for x in runner.model.inputs):
                return runner
        freed = {x.name: _freed(x.shape, shapes[x.name]) for x in self._as_resized.model.inputs}
        self._as_resized = self._as_declared.resized(freed)
        return self._as_resized

    def _checked(self, index: int) -> int:
        index, count = operator.index(index), self.file.tensor_count
        if not 0 <= index < count:
            raise ValueError(f"Invalid tensor index {index} exceeds max tensor index {count}")
        return index

    def _fitting(self, index: int, value: Any, target: Array) -> Array:
        array = np.asarray(value)
        if array.dtype != target.dtype:
            raise ValueError(
                f"Cannot set tensor: Got value of type {array.dtype.name.upper()} but expected "
                f"type {target.dtype.name.upper()} for input {index}, name: {self.file.name(index)}"
            )
        if array.shape != target.shape:
            raise ValueError(
                f"Cannot set tensor: Dimension mismatch. Got {list(array.shape)} but expected "
                f"{list(target.shape)} for input {index}."
            )
        return array


def _freed(declared: list[Any] | None, shape: Shape) -> list[int | None]:
    if declared is None or len(declared) != len(shape):
        return [None] * len(shape)
    return [n if n == old else None for n, old in zip(shape, declared, strict=True)]
