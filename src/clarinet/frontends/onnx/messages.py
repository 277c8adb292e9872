"""ONNX's protobuf messages, without the rest of its package, which is very slow to import.

Whatever needs more than the messages imports `onnx` when it is first called.
"""

import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import TYPE_CHECKING

_GENERATED = "onnx.onnx_ml_pb2"


def _generated_module() -> ModuleType:
    """Protobuf keeps one class for each message, so a later `import onnx` gets the same ones."""
    package = None if "onnx" in sys.modules else importlib.util.find_spec("onnx")
    spec = package and importlib.machinery.PathFinder.find_spec(
        _GENERATED, package.submodule_search_locations
    )
    if not spec or not spec.loader:
        return importlib.import_module("onnx")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


if TYPE_CHECKING:
    from onnx import onnx_ml_pb2 as messages
else:
    messages = _generated_module()

__all__ = ["messages"]
