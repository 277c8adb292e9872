"""The real ONNX Runtime and LiteRT, as the other side of a comparison."""

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from clarinet.errors import InputError, ModelError
from clarinet.frontends.loading import ModelSource
from clarinet.ir.types import Array
from clarinet.tools.recording import Feed


class Engine(Protocol):
    name: str

    def __init__(self, model: ModelSource, signature: str | None, *, is_plain: bool) -> None:
        """A plain one computes each operator as it is defined. Otherwise it is at its fastest."""

    def run(self, feed: Feed) -> list[Any]:
        """`feed` and the results are in the order of a session's inputs and outputs."""

    def layers(self, feed: Feed, names: Sequence[str]) -> dict[str, Array]:
        """Those of the model's inner tensors that it can give."""


class OnnxRuntime:
    def __init__(self, model: ModelSource, signature: str | None, *, is_plain: bool) -> None:
        if _is_tflite(model):
            raise InputError("ONNX Runtime does not read TFLite files; compare against litert")
        self._names, version = _installed(["onnxruntime"], "InferenceSession", "onnxruntime")
        self.name, self._model = f"ONNX Runtime {version}", model
        self._options = self._names["SessionOptions"]()
        self._options.log_severity_level = 4
        if is_plain:
            levels = self._names["GraphOptimizationLevel"]
            self._options.graph_optimization_level = levels.ORT_DISABLE_ALL
        self._session = self._open(model)

    def run(self, feed: Feed) -> list[Any]:
        with _blaming(self.name):
            return list(self._session.run(None, feed))

    def layers(self, feed: Feed, names: Sequence[str]) -> dict[str, Array]:
        import onnx  # Slow to import.

        if not isinstance(self._model, bytes):  # With its weights, it may not fit one message.
            return {}
        model = onnx.load_from_string(self._model)
        made = {name for node in model.graph.node for name in node.output}
        wanted = [name for name in names if name in made]
        declared = {x.name for x in model.graph.output}
        model.graph.output.extend(onnx.ValueInfoProto(name=x) for x in wanted if x not in declared)
        session = self._open(model.SerializeToString())
        with _blaming(self.name):
            return dict(zip(wanted, session.run(wanted, feed), strict=False))

    def _open(self, model: ModelSource) -> Any:
        with _blaming(self.name):
            return self._names["InferenceSession"](model, self._options, ["CPUExecutionProvider"])


class LiteRT:
    def __init__(self, model: ModelSource, signature: str | None, *, is_plain: bool) -> None:
        if not _is_tflite(model):
            raise InputError(
                "LiteRT reads only TFLite files; for ONNX, compare against onnxruntime"
            )
        if signature is not None:
            raise InputError("a comparison with LiteRT runs the main subgraph, and no signature")
        modules = "ai_edge_litert", "tflite_runtime", "tensorflow.lite.python"
        names, version = _installed(
            [f"{x}.interpreter" for x in modules], "Interpreter", "ai-edge-litert"
        )
        self.name, self._class = f"LiteRT {version}", names["Interpreter"]
        self._settings = {
            "model_content": model,
            "num_threads": _cores(),
            "experimental_op_resolver_type": names["OpResolverType"][
                "BUILTIN_REF" if is_plain else "AUTO"
            ],
        }
        self._interpreter: Any = None

    def run(self, feed: Feed) -> list[Any]:
        with _blaming(self.name):
            if self._interpreter is None:
                self._interpreter = self._open(feed)
                self._outputs = [x["index"] for x in self._interpreter.get_output_details()]
            self._invoke(self._interpreter, feed)
            return list(map(self._interpreter.get_tensor, self._outputs))

    def layers(self, feed: Feed, names: Sequence[str]) -> dict[str, Array]:
        with _blaming(self.name):
            interpreter = self._open(feed, experimental_preserve_all_tensors=True)
            self._invoke(interpreter, feed)
            indices = {x["name"]: x["index"] for x in reversed(interpreter.get_tensor_details())}
            return {x: interpreter.get_tensor(indices[x]) for x in names if x in indices}

    def _open(self, feed: Feed, **settings: Any) -> Any:
        interpreter = self._class(**self._settings, **settings)
        self._inputs = [x["index"] for x in interpreter.get_input_details()]
        for index, value in zip(self._inputs, feed.values(), strict=True):
            interpreter.resize_tensor_input(index, np.shape(value))
        interpreter.allocate_tensors()
        return interpreter

    def _invoke(self, interpreter: Any, feed: Feed) -> None:
        for index, value in zip(self._inputs, feed.values(), strict=True):
            interpreter.set_tensor(index, value)
        interpreter.invoke()


ENGINES: dict[str, type[Engine]] = {"onnxruntime": OnnxRuntime, "litert": LiteRT}


def _is_tflite(model: ModelSource) -> bool:
    return isinstance(model, bytes) and model[4:8] == b"TFL3"


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _installed(modules: Sequence[str], needed: str, package: str) -> tuple[Mapping[str, Any], str]:
    """The real names of the first module that is there, and its version."""
    for name in modules:
        try:
            module = importlib.import_module(name)
        except ImportError:
            continue
        # `compat.install` leaves here what it has replaced, which for a stand-in is nothing.
        if needed in (real := getattr(module, "_clarinet_replaced", vars(module))):
            return {**vars(module), **real}, sys.modules[name.partition(".")[0]].__version__
    raise InputError(f"that engine is not installed; run: pip install {package}")


@contextlib.contextmanager
def _blaming(engine: str) -> Iterator[None]:
    """Its errors have no common class."""
    try:
        yield
    except Exception as error:
        raise ModelError(f"{engine} cannot run the model: {error}") from None
