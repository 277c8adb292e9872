"""The session: a model on a device."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar, get_args

from clarinet.errors import InputError
from clarinet.frontends.loading import ModelSource, load_model
from clarinet.frontends.model import TensorInfo, static_type
from clarinet.garbage import garbage_left_until_after
from clarinet.ir.node import Precision, computing_in
from clarinet.ir.tensor import Tensor
from clarinet.runtime.arrays import DeviceArray, Value
from clarinet.runtime.device import Device, DeviceLike, choose_device
from clarinet.runtime.executors import FallbackPolicy, executor_for
from clarinet.runtime.tuning import Level
from clarinet.session import inputs
from clarinet.session.placement import Placement, placement
from clarinet.session.plans import PlanCache
from clarinet.session.shortcuts import Shortcut, call_key
from clarinet.session.stages import LastStage

T = TypeVar("T")

_MAPPINGS = (dict, Mapping)  # An abstract class is slow to test for.


class Session:
    """A model, ready to run on a device. Any thread may call it.

    Args:
        model: A path, ``hf://owner/repository/file``, bytes, an `onnx.ModelProto`, or a Python
            function of tensors.
        device: "auto", "gpu", "cpu", "reference", an index into `devices()`, part of a device's
            name, a `Device`, or a list of these in order of preference.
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

    @garbage_left_until_after()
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
        _check_option("precision", precision, get_args(Precision))
        _check_option("tuning", tuning, get_args(Level))
        if not isinstance(tuning_file, str | os.PathLike | None):
            raise InputError(f"tuning_file has to be a path, not {type(tuning_file).__name__}")
        # Absolute, because a later shape may be tuned after the working folder has changed.
        path = None if tuning_file is None else Path(tuning_file).absolute()
        loaded = load_model(model, signature)

        # Around the model itself, so that the precision holds inside another session's trace too.
        def trace(inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
            with computing_in(precision):
                return loaded.trace(inputs)

        self._model = replace(loaded, trace=trace)
        self._input_names = tuple(info.name for info in loaded.inputs)
        self._device = choose_device(device)
        lacking = [(node.name, node.lacking) for node in self._model.nodes if node.lacking]
        self._executor = executor_for(self._device, FallbackPolicy(fallback, lacking), tuning, path)
        self._plans = PlanCache(self._model, self._executor, self._device)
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
        latest = [stage.outputs for stage in self._plans.latest if isinstance(stage, LastStage)]
        return list(self._model.outputs or next(iter(latest), []))

    def prepare(self, shapes: Mapping[str, Any] | Sequence[Any]) -> None:
        """Compile for inputs of these shapes now, so that the first run with them need not.

        `shapes` goes by name or by position. An input whose shape is fixed may be left out, and
        an array stands for its shape and its type.
        """
        self._plans.prepare(inputs.types_of(self._model, shapes))

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Any]:
        """The named outputs, or all of them, for inputs given by name.

        Results live where the inputs live: if any input is a `DeviceArray`, so are the results,
        and the call does not wait for them. Given tensors, the model joins their trace.
        """
        if shortcut := self._shortcut(output_names, input_feed):
            return self._follow(shortcut, list(input_feed.values()))
        return self._check_and_run(output_names, input_feed)

    def __call__(self, *arguments: Any) -> Any:
        """`run` with the inputs by position. One output comes bare, several as a list."""
        if shortcut := self._plans.shortcut(call_key((), self._input_names, arguments)):
            outputs = self._follow(shortcut, arguments)
        else:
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
        if shortcut := self._shortcut(output_names, input_feed):
            given = list(input_feed.values())
            return self._executor.submit(shortcut.run, given, to_host=shortcut.to_host)
        names = self._output_names(output_names)
        values = self._checked_values(input_feed)

        def run(uploaded: Sequence[Value]) -> list[DeviceArray]:
            return _select(self._plans.run(dict(zip(values, uploaded, strict=True))), names)

        future = self._executor.submit(
            run, list(values.values()), to_host=inputs.all_on_host(values)
        )
        self._add_shortcut(output_names, input_feed, values)
        return future

    def reset(self) -> None:
        """Clear the state that a recurrent model carries from one run to the next."""
        self._plans.reset()

    def close(self) -> None:
        """Free the session's device memory. Results that are still held stay valid."""
        self._plans.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _shortcut(self, names: Sequence[str] | None, feed: Mapping[str, Any]) -> Shortcut | None:
        if isinstance(names, str) or not isinstance(feed, _MAPPINGS):
            return None
        return self._plans.shortcut(call_key(tuple(names or ()), tuple(feed), feed.values()))

    def _follow(self, shortcut: Shortcut, values: Sequence[Any]) -> list[Any]:
        if shortcut.to_host:
            return self._executor.run_and_download(shortcut.run, values)
        return shortcut.run(values)

    def _check_and_run(self, wanted: Sequence[str] | None, feed: Mapping[str, Any]) -> list[Any]:
        names = self._output_names(wanted)
        if isinstance(feed, Mapping) and any(isinstance(x, Tensor) for x in feed.values()):
            given = inputs.declarations(self._model, feed)
            tensors = {info.name: inputs.checked_tensor(info, feed[info.name]) for info in given}
            return _select(self._model.trace(tensors), names)

        values = self._checked_values(feed)
        results = _select(self._plans.run(values), names)
        self._add_shortcut(wanted, feed, values)
        return self._executor.download(results) if inputs.all_on_host(values) else results

    def _output_names(self, wanted: Sequence[str] | None) -> list[str]:
        """None at all stands for all outputs of a function."""
        if isinstance(wanted, str):
            raise InputError(f"pass the outputs' names as a list: [{wanted!r}]")
        return list(wanted or ()) or [info.name for info in self._model.outputs]

    def _checked_values(self, feed: Mapping[str, Any]) -> dict[str, Value]:
        given = inputs.declarations(self._model, feed)
        return {x.name: inputs.checked_value(x, feed[x.name], self._device) for x in given}

    def _add_shortcut(
        self, wanted: Sequence[str] | None, feed: Mapping[str, Any], values: Mapping[str, Value]
    ) -> None:
        if all(value is feed[name] for name, value in values.items()):  # None was converted.
            key = call_key(tuple(wanted or ()), tuple(feed), feed.values())
            self._plans.add_shortcut(key, values, list(feed), self._output_names(wanted))


def _check_option(option: str, value: object, offered: Sequence[str]) -> None:
    if value not in offered:
        listed = ", ".join(map(repr, offered))
        raise InputError(f"{option}={value!r} is not available; use one of {listed}")


def _select(outputs: Mapping[str, T], names: Sequence[str]) -> list[T]:
    if unknown := [name for name in names if name not in outputs]:
        listed = ", ".join(map(repr, outputs))
        raise InputError(f"the model has no output {unknown[0]!r}; it has {listed}")
    return [outputs[name] for name in names or outputs]
