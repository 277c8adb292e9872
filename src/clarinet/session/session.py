"""The session: a model on a device."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeAlias, TypeVar

from clarinet.errors import InputError, ModelError
from clarinet.frontends.loading import ModelSource
from clarinet.frontends.model import Model, TensorInfo, static_type
from clarinet.gc_pause import paused_collection
from clarinet.ir.types import Precision
from clarinet.runtime.arrays import DeviceArray, Value, download_into
from clarinet.runtime.device import Device, DeviceLike, choose_device
from clarinet.runtime.executors import executor_for
from clarinet.runtime.overflow import OverflowMonitor
from clarinet.runtime.streams import Defer
from clarinet.runtime.tuning import Level
from clarinet.session import inputs, unpacking
from clarinet.session.calls import Call, call_key
from clarinet.session.dispatch import Dispatcher
from clarinet.session.interface import ALL_OUTPUTS
from clarinet.session.layers import LayerOutput, Selection, Selections
from clarinet.session.options import Options
from clarinet.session.placement import Placement, placement
from clarinet.session.preparation import prepare
from clarinet.session.signatures import signature_of
from clarinet.session.targets import check_targets

T = TypeVar("T")
Debug: TypeAlias = Callable[[LayerOutput], object]

_MAPPINGS = (dict, Mapping)  # An abstract class is slow to test for.
_MOST_CALLS = 256
_AT_NEXT_READ = OverflowMonitor.check_at_next_read


class Session:
    """A model, ready to run on a device. Any thread may call it.

    Args:
        model: A path, ``hf://owner/repository/file``, bytes, an `onnx.ModelProto`, or a Python
            function of tensors.
        device: "auto", "gpu", "cpu", "reference", an index into `devices()`, part of a device's
            name, a `Device`, a pyopencl queue, or a list of these in order of preference.
        fallback: Whether a node that the device cannot run goes to the host, with a warning.
            Otherwise it is an `UnsupportedError`.
        precision: "fp32" is true float32. "tf32" allows tensor cores on float32 data. "fp16"
            stores in half and sums in float32. Inputs and outputs keep the model's types.
        tuning: "none": kernels are configured by stored results, or else by rules on their
            shapes and the device. "rapid", "normal" and "exhaustive" time ever more candidates for
            those that have no result yet, and store the fastest.
        tuning_file: Where those results are read and stored, instead of in the cache.
        signature: Which of a TFLite model's signatures to run. The inputs and outputs are then
            named by its keys.
        specialize: Whether each set of input shapes gets kernels of its own. They run a little
            faster, but each new shape then costs a trace and a build.
        input_names: For a function, the inputs that it gets by position. It may then take *args.
    """

    @paused_collection()
    def __init__(
        self,
        model: ModelSource,
        *,
        device: DeviceLike = "auto",
        fallback: bool = True,
        precision: Precision = "fp32",
        tuning: Level = "none",
        tuning_file: str | os.PathLike[str] | None = None,
        signature: str | None = None,
        specialize: bool = False,
        input_names: Sequence[str] | None = None,
    ) -> None:
        self._options = options = Options(
            device, fallback, precision, tuning, tuning_file, signature, specialize, input_names
        )
        self._model, self._source, stored = options.load(model)
        self._device = choose_device(device)
        policy = options.policy(self._model)
        self._executor = executor_for(self._device, policy, tuning, options.tuning_path)
        dispatcher = partial(
            Dispatcher, executor=self._executor, device=self._device, specialize=specialize
        )
        self._dispatcher = dispatcher(self._model, store=options.store(stored, self._executor))
        self._selections = Selections(self._model, dispatcher)
        self._calls: dict[Hashable, Call] = {}
        self._input_names = tuple(info.name for info in self._model.inputs)
        # If the model allows one signature only, find its faults and build its kernels now.
        if all(map(static_type, self._model.inputs)):
            prepare(self._dispatcher, inputs.shapes_of(self._model, {}), past_conditions=False)

    @property
    def device(self) -> Device:
        return self._device

    @property
    def placement(self) -> list[Placement]:
        """Where each node of the model runs, as of the latest run or `prepare`."""
        return placement(self._model, self._dispatcher.latest)

    def get_inputs(self) -> list[TensorInfo]:
        return list(self._model.inputs)

    def get_outputs(self) -> list[TensorInfo]:
        """The outputs as the model declares them. A function's are those of its latest run."""
        latest = self._dispatcher.latest
        return list(self._model.outputs or (latest.outputs if latest else ()))

    def prepare(self, shapes: Mapping[str, Any] | Sequence[Any]) -> None:
        """Compile for inputs of these shapes now, so that the first run with them need not.

        `shapes` goes by name or by position. An extent may be a `range`. An input whose shape is
        fixed may be left out, and an array stands for its shape and its type.
        """
        prepare(self._dispatcher, inputs.shapes_of(self._model, shapes), past_conditions=True)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        *,
        out: Mapping[str, Value] | None = None,
        debug: Debug | None = None,
    ) -> list[Any]:
        """The named outputs or inner tensors, or else all outputs, for inputs given by name.

        Results live where the inputs live: if any input is a `DeviceArray`, so are the results,
        and the call does not wait for them. Given tensors, the model joins their trace.
        Sequences, maps and strings always come to the host, as ONNX Runtime gives them.

        Args:
            out: Arrays to write some of the results into, by name. They are returned too.
            debug: Is called with each tensor that a node makes, in the model's order.
        """
        if (found := self._call(output_names, input_feed, debug)) is None:
            if out is not None or debug is not None:
                raise InputError(
                    "out and debug are for arrays; pass them to the outer session's run"
                )
            return self._join_trace(output_names, input_feed)
        call, values = found
        if out is not None:
            check_targets(self._model, out, call.names, values, self._device)
        return self._transfer(call, values, out, debug)

    def __call__(self, *arguments: Any) -> Any:
        """`run` with the inputs by position. One output comes bare, several as a list."""
        if call := self._calls.get(call_key((), self._input_names, arguments)):
            outputs = self._transfer(call, arguments)
        else:
            outputs = self.run(None, inputs.by_name(self._model, arguments))
        return outputs[0] if len(outputs) == 1 else outputs

    def run_async(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]
    ) -> Future[list[Any]]:
        """Start `run`, and return a future of its results. The inputs may change right away.

        One run's transfers overlap another's computing, and futures are done in the order of the
        calls. Faults in the inputs or the model are raised at once; those of the device that come
        later, by the future.
        """
        if (found := self._call(output_names, input_feed)) is None:
            raise InputError("run_async is for arrays; inside a traced function, use run")
        call, values = found
        future = self._executor.submit(
            partial(_run, call, None, None), values, to_host=call.to_host
        )
        return unpacking.unpacked_later(self._model, call.names, future)

    def reset(self) -> None:
        """Clear the state that a recurrent model carries from one run to the next."""
        self._dispatcher.reset()
        self._selections.reset()

    def close(self) -> None:
        """Free the session's device memory. Results that are still held stay valid."""
        self._selections.close()
        self._dispatcher.close()
        self._executor.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Callable[..., "Session"], tuple[Any, ...]]:
        """As its model and its options. The copy chooses its own device, and has no state yet."""
        wanted = self._options.device
        choices = wanted if isinstance(wanted, list | tuple) else [wanted]
        is_plain = all(isinstance(x, str | int) for x in choices)  # A queue does not pickle.
        options = self._options if is_plain else replace(self._options, device=self._device)
        return _unpickled, (self._source(), options, _digests(self._model))

    def _call(
        self, wanted: Sequence[str] | None, feed: Mapping[str, Any], debug: Debug | None = None
    ) -> tuple[Call, list[Value]] | None:
        """What to run, and the values in the model's order. None if they are being traced.

        A call that is like an earlier one needs no checks. Its extents are left to the guards.
        """
        is_plain = debug is None and isinstance(feed, _MAPPINGS) and not isinstance(wanted, str)
        key = call_key(tuple(wanted or ()), tuple(feed), feed.values()) if is_plain else None
        if call := self._calls.get(key):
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
            selection, dispatcher = self._selections.get(tensors, every_layer=debug is not None)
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
            if len(self._calls) >= _MOST_CALLS:
                self._calls.clear()
            self._calls[key] = call
        return call, list(values.values())

    def _transfer(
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

    def _join_trace(self, wanted: Sequence[str] | None, feed: Mapping[str, Any]) -> list[Any]:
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


AnyModel: TypeAlias = "Session | ModelSource"


def recipe_of(model: AnyModel, **changes: Any) -> tuple[ModelSource, Options]:
    """What to make a new session from, given a model or a session, and keywords of `Session`."""
    if unknown := [name for name in changes if name not in vars(Options())]:
        raise InputError(f"there is no option {unknown[0]!r}, only {', '.join(vars(Options()))}")
    if isinstance(model, Session):
        source = model._source()
        if digests := _digests(model._model):
            _check_is_same(source, model._options.load(source).model, digests)
        return source, replace(model._options, **changes)
    return model, Options(**changes)


def model_of(session: Session) -> Model:
    return session._model


def source_of(session: Session) -> Callable[[], ModelSource]:
    return session._source


def latest_outputs(session: Session) -> list[TensorInfo]:
    """With the shapes of the latest run or `prepare`. None are known if the data decides them."""
    latest = session._dispatcher.latest
    return latest.outputs if latest else []


def open_session(source: ModelSource, options: Options) -> Session:
    return Session(source, **vars(options))


def _unpickled(source: ModelSource, options: Options, digests: list[str]) -> Session:
    session = open_session(source, options)
    _check_is_same(source, session._model, digests)
    return session


def _digests(model: Model) -> list[str]:
    return model.digests() if model.digests else []


def _check_is_same(source: ModelSource, model: Model, digests: list[str]) -> None:
    if _digests(model) != digests:
        raise ModelError(f"{source!s} or its weights have changed since the session was opened")


def _select(outputs: Mapping[str, T], names: Sequence[str]) -> list[T]:
    try:
        return [outputs[name] for name in names or outputs]
    except KeyError as unknown:
        listed = ", ".join(map(repr, outputs))
        raise InputError(f"the model has no output {unknown}; it has {listed}") from None
