"""ONNX's protobuf messages."""

from onnx import onnx_ml_pb2 as messages

__all__ = ["messages"]
