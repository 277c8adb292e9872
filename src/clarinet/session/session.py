"""The session: a model on a device."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from clarinet.errors import InputError, ModelError
from clarinet.frontends.loading import ModelSource
from clarinet.frontends.model import Model, TensorInfo, static_type
from clarinet.gc_pause import paused_collection
from clarinet.ir.node import Precision
from clarinet.ir.tensor import Tensor
from clarinet.runtime.arrays import DeviceArray, Value, download_into
from clarinet.runtime.device import Device, DeviceLike, choose_device
from clarinet.runtime.executors import executor_for
from clarinet.runtime.streams import Recovery
from clarinet.runtime.tuning import Level
from clarinet.session import inputs, unpacking
from clarinet.session.fast_path import FastPath, call_key
from clarinet.session.layers import LayerOutput, LayerPlans, Selection
from clarinet.session.options import Options
from clarinet.session.placement import Placement, placement
from clarinet.session.plans import PlanCache
from clarinet.session.segments import LastSegment
from clarinet.session.targets import check_targets

T = TypeVar("T")

_MAPPINGS = (dict, Mapping)  # An abstract class is slow to test for.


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
    ) -> None:
        self._options = options = Options(
            device, fallback, precision, tuning, tuning_file, signature
        )
        self._model, self._source = options.load(model)
        self._input_names = tuple(info.name for info in self._model.inputs)
        self._device = choose_device(device)
        policy = options.policy(self._model)
        self._executor = executor_for(self._device, policy, tuning, options.tuning_path)
        self._plans = PlanCache(self._model, self._executor, self._device)
        self._layer_plans = LayerPlans(self._model, self._executor, self._device)
        # If the model allows one signature only, find its faults and build its kernels now.
        if all(map(static_type, self._model.inputs)):
            self.prepare({})

    @property
    def device(self) -> Device:
        return self._device

    @property
    def placement(self) -> list[Placement]:
        """Where each node of the model runs, as of the latest run or `prepare`."""
        return placement(self._model, self._plans.latest)

    def get_inputs(self) -> list[TensorInfo]:
        return list(self._model.inputs)

    def get_outputs(self) -> list[TensorInfo]:
        """The outputs as the model declares them. A function's are those of its latest run."""
        latest = [
            segment.outputs for segment in self._plans.latest if isinstance(segment, LastSegment)
        ]
        return list(self._model.outputs or next(iter(latest), []))

    def prepare(self, shapes: Mapping[str, Any] | Sequence[Any]) -> None:
        """Compile for inputs of these shapes now, so that the first run with them need not.

        `shapes` goes by name or by position. An input whose shape is fixed may be left out, and
        an array stands for its shape and its type.
        """
        self._plans.prepare(inputs.types_of(self._model, shapes))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        *,
        out: Mapping[str, Value] | None = None,
        debug: Callable[[LayerOutput], object] | None = None,
    ) -> list[Any]:
        """The named outputs or inner tensors, or else all outputs, for inputs given by name.

        Results live where the inputs live: if any input is a `DeviceArray`, so are the results,
        and the call does not wait for them. Given tensors, the model joins their trace.
        Sequences, maps and strings always come to the host, as ONNX Runtime gives them.

        Args:
            out: Arrays to write some of the results into, by name. They are returned too.
            debug: Is called with each tensor that a node makes, in the model's order.
        """
        if out is not None or debug is not None:
            return self._run_with(output_names, input_feed, {} if out is None else out, debug)
        fast_path = self._fast_path(output_names, input_feed)
        if fast_path and (outputs := self._follow(fast_path, list(input_feed.values()))):
            return outputs
        return self._check_and_run(output_names, input_feed)

    def __call__(self, *arguments: Any) -> Any:
        """`run` with the inputs by position. One output comes bare, several as a list."""
        fast_path = self._plans.fast_path(call_key((), self._input_names, arguments))
        if not (outputs := fast_path and self._follow(fast_path, arguments)):
            outputs = self._check_and_run(None, inputs.by_name(self._model, arguments))
        return outputs[0] if len(outputs) == 1 else outputs

    def run_async(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]
    ) -> Future[list[Any]]:
        """Start `run`, and return a future of its results. The inputs may change right away.

        One run's transfers overlap another's computing, and futures are done in the order of the
        calls. Faults in the inputs or the model are raised at once; those of the device that come
        later, by the future.
        """
        if fast_path := self._fast_path(output_names, input_feed):
            return self._executor.submit(
                fast_path.run,
                list(input_feed.values()),
                to_host=fast_path.to_host,
                recovery=self._recovery(fast_path, output_names, input_feed),
            )
        names = self._output_names(output_names)
        values = inputs.checked_values(self._model, input_feed, self._device)
        plans, to_host = self._plans_for(names), inputs.all_on_host(values)

        def run(uploaded: Sequence[Value]) -> list[DeviceArray]:
            results = plans.run(dict(zip(values, uploaded, strict=True)), may_wait=to_host)
            return _select(results, unpacking.tensor_names(self._model, names))

        future = self._executor.submit(run, list(values.values()), to_host=to_host)
        self._add_fast_path(output_names, input_feed, values)
        return unpacking.unpacked_later(self._model, names, future)

    def reset(self) -> None:
        """Clear the state that a recurrent model carries from one run to the next."""
        self._plans.reset()
        self._layer_plans.reset()

    def close(self) -> None:
        """Free the session's device memory. Results that are still held stay valid."""
        self._layer_plans.close()
        self._plans.close()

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
        return _unpickled, (self._source(), options, _checksums(self._model))

    def _fast_path(self, names: Sequence[str] | None, feed: Mapping[str, Any]) -> FastPath | None:
        if isinstance(names, str) or not isinstance(feed, _MAPPINGS):
            return None
        return self._plans.fast_path(call_key(tuple(names or ()), tuple(feed), feed.values()))

    def _follow(self, fast_path: FastPath, values: Sequence[Any]) -> list[Any] | None:
        """None if the run has overflowed half."""
        if not fast_path.to_host:
            return fast_path.run(values)
        outputs = self._executor.run_and_download(fast_path.run, values)
        monitor = fast_path.compiled.monitor
        return None if monitor and monitor.shows_overflow() else outputs

    def _recovery(
        self, fast_path: FastPath, wanted: Sequence[str] | None, feed: Mapping[str, Any]
    ) -> Recovery | None:
        if not (fast_path.to_host and (monitor := fast_path.compiled.monitor)):
            return None
        names, keys = self._output_names(wanted), list(feed)

        def repeat(uploaded: Sequence[Value]) -> list[Any]:
            return self._check_and_run(
                names, dict(zip(keys, map(np.asarray, uploaded), strict=True))
            )

        return Recovery(monitor, repeat)

    def _check_and_run(self, wanted: Sequence[str] | None, feed: Mapping[str, Any]) -> list[Any]:
        names = self._output_names(wanted)
        if isinstance(feed, Mapping) and any(isinstance(x, Tensor) for x in feed.values()):
            unpacking.check_are_tensors(self._model, names, "join a trace; name the others")
            given = inputs.declarations(self._model, feed)
            tensors = {info.name: inputs.checked_tensor(info, feed[info.name]) for info in given}
            model = Selection(self._model, names).model if self._is_inner(names) else self._model
            return _select(model.trace(tensors), names)

        values = inputs.checked_values(self._model, feed, self._device)
        parts = unpacking.tensor_names(self._model, names)
        results: list[Any] = _select(self._plans_for(names).run(values), parts)
        self._add_fast_path(wanted, feed, values)
        if inputs.all_on_host(values):
            results = self._executor.download(results)
        return unpacking.unpacked(self._model, names, results)

    def _run_with(
        self,
        wanted: Sequence[str] | None,
        feed: Mapping[str, Any],
        out: Mapping[str, Value],
        debug: Callable[[LayerOutput], object] | None,
    ) -> list[Any]:
        names = self._output_names(wanted)
        if isinstance(feed, Mapping) and any(isinstance(x, Tensor) for x in feed.values()):
            raise InputError("out and debug are for arrays; pass them to the outer session's run")
        values = inputs.checked_values(self._model, feed, self._device)
        if debug is not None and not callable(debug):
            raise InputError(f"debug has to be a function of one LayerOutput, not {debug!r}")
        check_targets(out, values.values(), self._device)
        if names and (unasked := [name for name in out if name not in names]):
            raise InputError(f"out has {unasked[0]!r}, which is not among this run's outputs")
        unpacking.check_are_tensors(self._model, list(out), "be written into an array")
        parts: Sequence[str] = unpacking.tensor_names(self._model, names)
        if debug is None:
            results = self._plans_for(names).run(values, out)
        else:
            selection, plans = self._layer_plans.get(parts, every_layer=True)
            results, parts = plans.run(values, out), selection.names()
            for layer in selection.layer_outputs(results):
                debug(layer)

        def delivered(name: str, result: DeviceArray) -> Value:
            target = out.get(name)
            if target is None:
                return result.numpy() if inputs.all_on_host(values) else result
            if not isinstance(target, DeviceArray):
                download_into(result, target)
            return target

        tensors = list(map(delivered, parts or results, _select(results, parts)))
        return unpacking.unpacked(self._model, names, tensors)

    def _is_inner(self, names: Sequence[str]) -> bool:
        """Whether any is not an output. A function names no other tensors."""
        outputs = {info.name for info in self._model.outputs}
        return bool(outputs) and not outputs.issuperset(names)

    def _plans_for(self, names: Sequence[str]) -> PlanCache:
        if self._is_inner(names):
            parts = unpacking.tensor_names(self._model, names)
            return self._layer_plans.get(parts, every_layer=False)[1]
        return self._plans

    def _output_names(self, wanted: Sequence[str] | None) -> list[str]:
        """None at all stands for all outputs of a function."""
        if isinstance(wanted, str):
            raise InputError(f"pass the outputs' names as a list: [{wanted!r}]")
        return list(wanted or ()) or [info.name for info in self._model.outputs]

    def _add_fast_path(
        self, wanted: Sequence[str] | None, feed: Mapping[str, Any], values: Mapping[str, Value]
    ) -> None:
        is_converted = any(value is not feed[name] for name, value in values.items())
        names = self._output_names(wanted)
        is_packed = any(name in self._model.packings for name in names)
        if not is_converted and not is_packed and not self._is_inner(names):
            key = call_key(tuple(wanted or ()), tuple(feed), feed.values())
            self._plans.add_fast_path(key, values, list(feed), names)


AnyModel: TypeAlias = "Session | ModelSource"


def recipe_of(model: AnyModel, **changes: Any) -> tuple[ModelSource, Options]:
    """What to make a new session from, given a model or a session, and keywords of `Session`."""
    if unknown := [name for name in changes if name not in vars(Options())]:
        raise InputError(f"there is no option {unknown[0]!r}, only {', '.join(vars(Options()))}")
    if isinstance(model, Session):
        source = model._source()
        if checksums := _checksums(model._model):
            _check_is_same(source, model._options.load(source).model, checksums)
        return source, replace(model._options, **changes)
    return model, Options(**changes)


def model_of(session: Session) -> Model:
    return session._model


def open_session(source: ModelSource, options: Options) -> Session:
    return Session(source, **vars(options))


def _unpickled(source: ModelSource, options: Options, checksums: list[int]) -> Session:
    session = open_session(source, options)
    _check_is_same(source, session._model, checksums)
    return session


def _checksums(model: Model) -> list[int]:
    return model.checksums() if model.checksums else []


def _check_is_same(source: ModelSource, model: Model, checksums: list[int]) -> None:
    if _checksums(model) != checksums:
        raise ModelError(f"{source!s} or its weights have changed since the session was opened")


def _select(outputs: Mapping[str, T], names: Sequence[str]) -> list[T]:
    if unknown := [name for name in names if name not in outputs]:
        listed = ", ".join(map(repr, outputs))
        raise InputError(f"the model has no output {unknown[0]!r}; it has {listed}")
    return [outputs[name] for name in names or outputs]
