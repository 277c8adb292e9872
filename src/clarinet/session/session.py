"""The session: a model on a device."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, Self

from clarinet.errors import InputError, ModelError
from clarinet.frontends.loading import ModelSource
from clarinet.frontends.model import Model, TensorInfo, static_type
from clarinet.gc_pause import paused_collection
from clarinet.ir.types import Precision
from clarinet.runtime.arrays import Value
from clarinet.runtime.device import Device, DeviceLike, choose_device
from clarinet.runtime.executors import executor_for
from clarinet.runtime.tuning import Level
from clarinet.session import inputs
from clarinet.session.calls import call_key
from clarinet.session.dispatch import Dispatcher
from clarinet.session.layers import Selections
from clarinet.session.options import Options
from clarinet.session.placement import Placement, placement
from clarinet.session.preparation import prepare
from clarinet.session.running import Caller, Debug
from clarinet.session.targets import check_targets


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
        self._device = choose_device(device)  # First, since its compiler may have to get ready.
        self._model, self._source, stored = options.load(model)
        policy = options.policy(self._model)
        self._executor = executor_for(self._device, policy, tuning, options.tuning_path)
        dispatcher = partial(
            Dispatcher, executor=self._executor, device=self._device, specialize=specialize
        )
        self._dispatcher = dispatcher(self._model, store=options.store(stored, self._executor))
        selections = Selections(self._model, dispatcher)
        self._caller = Caller(
            self._model, self._device, self._executor, self._dispatcher, selections
        )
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
        if (found := self._caller.checked(output_names, input_feed, debug)) is None:
            if out is not None or debug is not None:
                raise InputError(
                    "out and debug are for arrays; pass them to the outer session's run"
                )
            return self._caller.join_trace(output_names, input_feed)
        call, values = found
        if out is not None:
            check_targets(self._model, out, call.names, values, self._device)
        return self._caller.transfer(call, values, out, debug)

    def __call__(self, *arguments: Any) -> Any:
        """`run` with the inputs by position. One output comes bare, several as a list."""
        if call := self._caller.known.get(call_key((), self._input_names, arguments)):
            outputs = self._caller.transfer(call, arguments)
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
        if (found := self._caller.checked(output_names, input_feed)) is None:
            raise InputError("run_async is for arrays; inside a traced function, use run")
        return self._caller.submit(*found)

    def reset(self) -> None:
        """Clear the state that a recurrent model carries from one run to the next."""
        self._dispatcher.reset()
        self._caller.selections.reset()

    def close(self) -> None:
        """Free the session's device memory. Results that are still held stay valid."""
        self._caller.selections.close()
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
        return _unpickled, (self._source(), options, digests_of(self._model))


def _unpickled(source: ModelSource, options: Options, digests: list[str]) -> Session:
    session = Session(source, **vars(options))
    check_is_same(source, session._model, digests)
    return session


def digests_of(model: Model) -> list[str]:
    return model.digests() if model.digests else []


def check_is_same(source: ModelSource, model: Model, digests: list[str]) -> None:
    if digests_of(model) != digests:
        raise ModelError(f"{source!s} or its weights have changed since the session was opened")
