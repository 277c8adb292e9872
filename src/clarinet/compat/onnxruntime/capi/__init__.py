"""Where ONNX Runtime keeps its exceptions."""

from clarinet.compat.onnxruntime.capi import onnxruntime_pybind11_state

__all__ = ["_pybind_state", "onnxruntime_pybind11_state"]

_pybind_state = onnxruntime_pybind11_state
