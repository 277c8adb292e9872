"""What ONNX's own library raises for a model that it refuses."""

import onnx

# Its own, and those that C++'s standard exceptions become.
ONNX_ERRORS = (
    onnx.checker.ValidationError,
    onnx.defs.SchemaError,
    onnx.shape_inference.InferenceError,
    onnx.version_converter.ConvertError,
    IndexError,
    RuntimeError,
    ValueError,
)
