"""The session: a model on a device."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, TypeVar

from clarinet.errors import InputError
from clarinet.frontends.loading import ModelSource, load_model
from clarinet.frontends.model import TensorInfo, static_type
from clarinet.ir.tensor import Tensor
from clarinet.runtime.arrays import DeviceArray
from clarinet.runtime.device import Device, DeviceLike, choose_device
from clarinet.runtime.executors import FallbackPolicy, executor_for
from clarinet.session import inputs
from clarinet.session.placement import Placement, placement
from clarinet.session.plans import PlanCache
from clarinet.session.stages import LastStage

T = TypeVar("T")


class Session:
    """A model, ready to run on a device. Any thread may call it.

    Args:
        model: A path, ``hf://owner/repository/file``, bytes, an `onnx.ModelProto`, or a Python
            function of tensors.
        device: "auto", "gpu", "cpu", "reference", an index into `devices()`, part of a device's
            name, a `Device`, or a list of these in order of preference.
        fallback: Whether a node that the device cannot run goes to the host, with a warning.
            Otherwise it is an `UnsupportedError`.
        precision: "fp32": every value keeps the type that the model gives it.
        tuning: "none": kernels are configured by rules on their shapes and the device.
        signature: Which of a TFLite model's signatures to run. The inputs and outputs are then
            named by its keys.
    """

    def __init__(
        self,
        model: ModelSource,
        *,
        device: DeviceLike = "auto",
        fallback: bool = True,
        precision: Literal["fp32"] = "fp32",
        tuning: Literal["none"] = "none",
        signature: str | None = None,
    ) -> None:
        for option, value, offered in (
            ("precision", precision, "fp32"),
            ("tuning", tuning, "none"),
        ):
            if value != offered:
                raise InputError(f"{option}={value!r} is not available; use {offered!r}")
        self._model = load_model(model, signature)
        self._device = choose_device(device)
        lacking = [(node.name, node.lacking) for node in self._model.nodes if node.lacking]
        executor = executor_for(self._device, FallbackPolicy(fallback, lacking))
        self._plans = PlanCache(self._model, executor, self._device)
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
        if isinstance(output_names, str):
            raise InputError(f"pass the outputs' names as a list: [{output_names!r}]")
        names = list(output_names or ()) or [info.name for info in self._model.outputs]
        given = [(x, input_feed[x.name]) for x in inputs.declarations(self._model, input_feed)]
        if any(isinstance(value, Tensor) for _, value in given):
            tensors = {info.name: inputs.checked_tensor(info, value) for info, value in given}
            return _select(self._model.trace(tensors), names)

        values = {
            info.name: inputs.checked_value(info, value, self._device) for info, value in given
        }
        selected = _select(self._plans.run(values), names)
        if any(isinstance(value, DeviceArray) for value in values.values()):
            return selected
        return [result.numpy() for result in selected]

    def __call__(self, *arguments: Any) -> Any:
        """`run` with the inputs by position. One output comes bare, several as a list."""
        outputs = self.run(None, inputs.by_name(self._model, arguments))
        return outputs[0] if len(outputs) == 1 else outputs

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


def _select(outputs: Mapping[str, T], names: Sequence[str]) -> list[T]:
    if unknown := [name for name in names if name not in outputs]:
        listed = ", ".join(map(repr, outputs))
        raise InputError(f"the model has no output {unknown[0]!r}; it has {listed}")
    return [outputs[name] for name in names or outputs]
