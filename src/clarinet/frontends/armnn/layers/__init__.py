"""Importing this fills the registry."""

from clarinet.frontends.armnn.layers import (
    elementwise,
    movement,
    normalization,
    products,
    recurrent,
    windows,
)

__all__ = ["elementwise", "movement", "normalization", "products", "recurrent", "windows"]
