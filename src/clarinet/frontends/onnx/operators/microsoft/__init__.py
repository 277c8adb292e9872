"""The operators of the domain com.microsoft, which ONNX Runtime's optimiser and quantiser emit."""

from clarinet.frontends.onnx.operators.microsoft import (
    attention,
    blockwise,
    forerunners,
    fused,
    normalization,
    quantized,
)

__all__ = ["attention", "blockwise", "forerunners", "fused", "normalization", "quantized"]
