"""The ONNX front end."""

from clarinet.frontends.onnx.interpreter import from_onnx

__all__ = ["from_onnx"]
