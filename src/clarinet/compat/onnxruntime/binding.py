"""I/O binding: a run's inputs and outputs, named ahead of it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from clarinet.compat.onnxruntime.errors import invalid
from clarinet.compat.onnxruntime.values import OrtValue, content_of, on_host, receive, value_at
from clarinet.runtime.arrays import DeviceArray

if TYPE_CHECKING:
    from clarinet.compat.onnxruntime.session import InferenceSession


class IOBinding:
    """Outputs without memory of their own stay on the device, even one that is called "cpu"."""

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        self._targets: dict[str, OrtValue | str] = {}
        """A value to write into, or the name of the device for a new one."""
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self._inputs[name] = value_at(buffer_ptr, device_type, element_type, shape)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            self._targets[name] = device_type
        elif element_type is None or shape is None:
            raise invalid("memory for an output needs its element_type and shape", ValueError)
        else:
            self.bind_ortvalue_output(name, value_at(buffer_ptr, device_type, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._targets[name] = self._results[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return [self._results.get(name, OrtValue(None)) for name in self._targets]

    def copy_outputs_to_cpu(self) -> list[Any]:
        contents = map(content_of, self.get_outputs())
        return [on_host(x) if isinstance(x, DeviceArray | None) else x.copy() for x in contents]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """Inputs are read when the run starts, so there is nothing to wait for."""

    def synchronize_outputs(self) -> None:
        for content in map(content_of, self.get_outputs()):
            if isinstance(content, DeviceArray):
                content.device.synchronize()
                return


def run_bound(binding: IOBinding, run_options: Any) -> None:
    if not (targets := binding._targets):
        raise invalid("at least one output has to be bound", RuntimeError)
    stays = any(isinstance(content_of(x), str | DeviceArray) for x in targets.values())
    results = binding._session._run_values(list(targets), binding._inputs, run_options, stays)
    for (name, target), result in zip(targets.items(), results, strict=True):
        if isinstance(target, str):
            binding._results[name] = OrtValue(result, target)
        else:
            receive(target, name, result)
