"""TFLite's operators, a module for each family. Importing one registers its operators."""

from clarinet.frontends.tflite.operators import (
    activations,
    arithmetic,
    detection,
    images,
    indexing,
    mediapipe,
    products,
    random,
    recurrent,
    reductions,
    shapes,
    signals,
    stablehlo,
)

__all__ = [
    "activations",
    "arithmetic",
    "detection",
    "images",
    "indexing",
    "mediapipe",
    "products",
    "random",
    "recurrent",
    "reductions",
    "shapes",
    "signals",
    "stablehlo",
]
