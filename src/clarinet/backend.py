"""ONNX's standard back-end interface, as `onnx.backend.test` and other tools expect it.

ONNX names a device "CPU" or "CUDA". Here "CPU", its default, stands for the best OpenCL device, and
anything else is passed on as a `Session`'s `device`. So are further keyword arguments.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

from clarinet.errors import DeviceError, InputError, UnsupportedError
from clarinet.runtime.device import choose_device
from clarinet.session import Session
from clarinet.session.inputs import by_name
from clarinet.session.recipes import model_of

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]

_SESSION_OPTIONS = ("fallback", "precision", "tuning", "tuning_file")


class _Prepared(BackendRep):
    def __init__(self, session: Session) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a dict, a sequence in the model's order, or a lone array."""
        if not isinstance(inputs, Mapping):
            inputs = by_name(model_of(self.session), _listed(inputs))
        outputs = self.session.run(None, inputs)
        names = [info.name for info in self.session.get_outputs()]
        return namedtupledict("Outputs", names)(*outputs)


class _Backend(Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> _Prepared:
        # ONNX's test runner also passes its own options, such as tolerances.
        options = {name: kwargs[name] for name in _SESSION_OPTIONS if name in kwargs}
        return _Prepared(Session(model, device=_device(device), **options))

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, "reference", **kwargs)  # It builds no kernels.
        except UnsupportedError:
            return False
        return True

    @classmethod
    def run_model(
        cls, model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        names = [name for name in node.input if name]
        if not isinstance(inputs, Mapping):
            if len(values := _listed(inputs)) != len(names):
                raise InputError(f"the node takes {len(names)} inputs, but got {len(values)}")
            inputs = dict(zip(names, values, strict=True))
        feed = {name: np.asarray(value) for name, value in inputs.items()}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opsets = {node.domain: 1, "": kwargs.get("opset_version", onnx.defs.onnx_opset_version())}
        model = helper.make_model(
            helper.make_graph([node], "node", declared, results),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        )
        return cls.run_model(model, feed, device, **kwargs)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        try:
            choose_device(_device(device))
        except DeviceError:
            return False
        return True


def _listed(inputs: Any) -> Sequence[Any]:
    return inputs if isinstance(inputs, list | tuple) else [inputs]


def _device(name: str) -> str:
    return "auto" if name == "CPU" else name


is_compatible = _Backend.is_compatible
prepare = _Backend.prepare
run_model = _Backend.run_model
run_node = _Backend.run_node
supports_device = _Backend.supports_device
