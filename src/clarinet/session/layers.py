"""Runs that also give tensors from inside the model."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from clarinet.errors import InputError
from clarinet.frontends.model import Model, Traced
from clarinet.ir.types import Array, Quantization
from clarinet.lru import LRUCache
from clarinet.runtime.arrays import DeviceArray
from clarinet.session.dispatch import Dispatcher

if TYPE_CHECKING:
    from clarinet.ir.tensor import Tensor

_MOST_SELECTIONS = 4


@dataclass(frozen=True)
class LayerOutput:
    """What a debug callback gets: the tensor `name`, which the model's `node` has made."""

    node: str
    operator: str
    name: str
    array: Array
    quantization: Quantization | None


class Selection:
    """A model whose outputs are `names`, and with `every_layer` all that is not constant too."""

    def __init__(self, model: Model, names: Sequence[str], *, every_layer: bool = False) -> None:
        self._whole, self._names, self._every_layer = model, names, every_layer
        self._origins: dict[str, tuple[str, str, Quantization | None]] = {}
        self._outputs: list[str] = []
        self.model = replace(model, trace_layers=self._trace, outputs=[])

    def layer_outputs(self, results: Mapping[str, DeviceArray]) -> Iterator[LayerOutput]:
        """Read back one at a time, producers first."""
        for name, result in results.items():
            if name in self._origins:
                node, operator, quantization = self._origins[name]
                yield LayerOutput(node, operator, name, result.numpy(), quantization)

    def names(self) -> Sequence[str]:
        """What was asked for; none stands for the model's outputs, as of the latest trace."""
        return self._names or self._outputs

    def _trace(self, inputs: Mapping[str, "Tensor"]) -> Traced:
        outputs, traced = self._whole.trace_layers(inputs)
        self._outputs, layers = list(outputs), list(traced)
        known = {**inputs, **{x.name: x.tensor for x in layers}, **outputs}
        if unknown := [name for name in self._names if name not in known]:
            raise InputError(
                f"the model has no output {unknown[0]!r}; it has {', '.join(map(repr, outputs))}, "
                "and none of its nodes makes a tensor of that name"
            )
        shown = [x for x in layers if self._every_layer and not x.tensor.is_constant]
        self._origins |= {x.name: (x.node, x.operator, x.tensor.quantization) for x in shown}
        return {name: known[name] for name in [*(x.name for x in shown), *self.names()]}, layers


class Selections:
    """The latest few, each with its executables. They share the session's weights and state."""

    def __init__(self, model: Model, dispatcher: Callable[[Model], Dispatcher]) -> None:
        self._model, self._dispatcher = model, dispatcher
        self._recent: LRUCache[object, tuple[Selection, Dispatcher]] = LRUCache(_MOST_SELECTIONS)
        self._is_closed = False
        self._lock = threading.Lock()

    def get(self, names: Sequence[str], *, every_layer: bool) -> tuple[Selection, Dispatcher]:
        with self._lock:
            if self._is_closed:
                raise InputError("the session is closed")
            if (found := self._recent.get(key := (tuple(names), every_layer))) is None:
                selection = Selection(self._model, names, every_layer=every_layer)
                found = selection, self._dispatcher(selection.model)
                self._recent.put(key, found)
            return found

    def reset(self) -> None:
        with self._lock:
            for _, dispatcher in self._recent.values():
                dispatcher.reset()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._recent.clear()
