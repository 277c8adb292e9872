"""The Arm NN front end, for `.armnn` files and for what pyarmnn's builder makes."""

from clarinet.frontends.armnn.interpreter import from_armnn

__all__ = ["from_armnn"]
