"""ONNX's operators, a module for each family. Importing one registers its operators."""

from clarinet.frontends.onnx.operators import (
    constants,
    elementwise,
    movement,
    normalization,
    products,
    quantized,
    recurrent,
    reductions,
    resizing,
    windows,
)

__all__ = [
    "constants",
    "elementwise",
    "movement",
    "normalization",
    "products",
    "quantized",
    "recurrent",
    "reductions",
    "resizing",
    "windows",
]
