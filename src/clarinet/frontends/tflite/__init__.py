"""The TFLite front end."""

from clarinet.frontends.tflite.interpreter import from_tflite

__all__ = ["from_tflite"]
