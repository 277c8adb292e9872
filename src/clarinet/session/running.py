"""From the arguments of a run to its results: checking them once, and moving the values."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeAlias, TypeVar

from clarinet.errors import InputError
from clarinet.frontends.model import Model
from clarinet.runtime.arrays import DeviceArray, Value, download_into
from clarinet.runtime.device import Device
from clarinet.runtime.executors import Executor
from clarinet.runtime.overflow import OverflowMonitor
from clarinet.runtime.streams import Defer
from clarinet.session import inputs, unpacking
from clarinet.session.calls import Call, call_key
from clarinet.session.dispatch import Dispatcher
from clarinet.session.interface import ALL_OUTPUTS
from clarinet.session.layers import LayerOutput, Selection, Selections
from clarinet.session.signatures import signature_of

T = TypeVar("T")
Debug: TypeAlias = Callable[[LayerOutput], object]

_MAPPINGS = (dict, Mapping)  # An abstract class is slow to test for.
_MOST_CALLS = 256
_AT_NEXT_READ = OverflowMonitor.check_at_next_read


class Caller:
    def __init__(
        self,
        model: Model,
        device: Device,
        executor: Executor,
        dispatcher: Dispatcher,
        selections: Selections,
    ) -> None:
        self._model, self._device, self._executor = model, device, executor
        self._dispatcher, self.selections = dispatcher, selections
        self.known: dict[Hashable, Call] = {}
        """The calls that have been checked, by their `call_key`."""

    def checked(
        self, wanted: Sequence[str] | None, feed: Mapping[str, Any], debug: Debug | None = None
    ) -> tuple[Call, list[Value]] | None:
        """What to run, and the values in the model's order. None if they are being traced.

        A call that is like an earlier one needs no checks. Its extents are left to the guards.
        """
        is_plain = debug is None and isinstance(feed, _MAPPINGS) and not isinstance(wanted, str)
        key = call_key(tuple(wanted or ()), tuple(feed), feed.values()) if is_plain else None
        if call := self.known.get(key):
            return call, [feed[x.name] for x in call.signature]

        names = self._output_names(wanted)
        if isinstance(feed, Mapping) and any(map(inputs.is_tensor, feed.values())):
            return None
        values = inputs.checked_values(self._model, feed, self._device)
        if debug is not None and not callable(debug):
            raise InputError(f"debug has to be a function of one LayerOutput, not {debug!r}")
        tensors = unpacking.tensor_names(self._model, names)
        selection, dispatcher = None, self._dispatcher
        if debug is not None or self._is_inner(names):
            selection, dispatcher = self.selections.get(tensors, every_layer=debug is not None)
        signature, to_host = signature_of(values), inputs.all_on_host(values)
        is_direct = not selection and len(set(tensors)) == len(tensors)
        takes_all, may_repeat = is_direct and not wanted, is_direct and to_host
        is_pruned = not selection and len(set(names)) < len(self._model.outputs)
        pruned_to = frozenset(tensors) if is_pruned else ALL_OUTPUTS
        call = Call(
            dispatcher,
            selection,
            signature,
            names,
            tensors,
            takes_all,
            to_host,
            may_repeat,
            pruned_to,
        )
        if key and not selection and all(x is feed[name] for name, x in values.items()):
            if len(self.known) >= _MOST_CALLS:
                self.known.clear()
            self.known[key] = call
        return call, list(values.values())

    def transfer(
        self,
        call: Call,
        values: Sequence[Any],
        out: Mapping[str, Value] | None = None,
        debug: Debug | None = None,
    ) -> list[Any]:
        """A run whose results come to where its inputs are, or into `out`."""
        if out:
            waits = call.to_host or not all(isinstance(x, DeviceArray) for x in out.values())
            tensors = _run(call, out, debug, values, None if waits else _AT_NEXT_READ)
        elif call.may_repeat and (
            found := call.dispatcher.repeat(call.signature, values, call.pruned_to)
        ):
            made, tensors = found
            if not call.takes_all:
                tensors = _select(dict(zip(made, tensors, strict=True)), call.tensors)
        elif call.to_host:
            tensors = self._executor.run_and_download(partial(_run, call, None, debug), values)
        else:
            tensors = _run(call, None, debug, values, _AT_NEXT_READ)
        if self._model.packings:
            return unpacking.unpacked(self._model, call.names, tensors)
        return tensors

    def submit(self, call: Call, values: Sequence[Value]) -> Future[list[Any]]:
        run = partial(_run, call, None, None)
        future = self._executor.submit(run, values, to_host=call.to_host)
        return unpacking.unpacked_later(self._model, call.names, future)

    def join_trace(self, wanted: Sequence[str] | None, feed: Mapping[str, Any]) -> list[Any]:
        names = self._output_names(wanted)
        unpacking.check_are_tensors(self._model, names, "join a trace; name the others")
        given = inputs.declarations(self._model, feed)
        tensors = {info.name: inputs.checked_tensor(info, feed[info.name]) for info in given}
        model = Selection(self._model, names).model if self._is_inner(names) else self._model
        return _select(model.trace(tensors), names)

    def _is_inner(self, names: Sequence[str]) -> bool:
        """Whether any is not an output. A function names no other tensors."""
        outputs = {info.name for info in self._model.outputs}
        return bool(outputs) and not outputs.issuperset(names)

    def _output_names(self, wanted: Sequence[str] | None) -> list[str]:
        """None at all stands for all outputs of a function."""
        if isinstance(wanted, str):
            raise InputError(f"pass the outputs' names as a list: [{wanted!r}]")
        return list(wanted or ()) or [info.name for info in self._model.outputs]


def _run(
    call: Call,
    out: Mapping[str, Value] | None,
    debug: Debug | None,
    values: Sequence[Value],
    defer: Defer | None,
) -> list[Any]:
    """The one way in which anything is run. Callers differ only in how values come and go."""
    made, tensors = call.dispatcher.run(call.signature, values, out, defer, call.pruned_to)
    if call.takes_all and not out:
        return tensors
    results, names = dict(zip(made, tensors, strict=True)), call.tensors
    if debug is not None and call.selection is not None:
        names = call.selection.names()
        for layer in call.selection.layer_outputs(results):
            debug(layer)
    tensors = _select(results, names)
    if out:
        pairs = zip(names or results, tensors, strict=True)
        return [_delivered(result, out.get(name), call) for name, result in pairs]
    return tensors


def _delivered(result: DeviceArray, target: Value | None, call: Call) -> Value:
    if target is None:
        return result.numpy() if call.to_host else result
    if not isinstance(target, DeviceArray):
        download_into(result, target)
    return target


def _select(outputs: Mapping[str, T], names: Sequence[str]) -> list[T]:
    try:
        return [outputs[name] for name in names or outputs]
    except KeyError as unknown:
        listed = ", ".join(map(repr, outputs))
        raise InputError(f"the model has no output {unknown}; it has {listed}") from None
