"""TFLite's operators, a module for each family. Importing one registers its operators."""

from clarinet.frontends.tflite.operators import (
    activations,
    arithmetic,
    detection,
    images,
    indexing,
    products,
    recurrent,
    reductions,
    shapes,
    signals,
)

__all__ = [
    "activations",
    "arithmetic",
    "detection",
    "images",
    "indexing",
    "products",
    "recurrent",
    "reductions",
    "shapes",
    "signals",
]
