"""Making other engines' imports lead to Clarinet's interfaces.

A package that is installed is imported as usual, and then has a few classes replaced, so that its
converters and tools go on working. One that is not installed gets a stand-in.
"""

import importlib
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any

from clarinet.compat import routing

_LITERT_MODULES = (
    "ai_edge_litert.interpreter",
    "tflite_runtime.interpreter",
    "tensorflow.lite.python.interpreter",
)
_LITERT_NAMES = "Interpreter", "load_delegate"
_ONNXRUNTIME_NAMES = (
    *("InferenceSession", "IOBinding", "OrtValue", "OrtDevice", "NodeArg", "ModelMetadata"),
    *("SessionOptions", "ExecutionMode", "ExecutionOrder", "GraphOptimizationLevel"),
    *("copy_tensors", "get_available_providers", "set_seed"),
)
# For a real module: the interface, and the names that it takes from there.
_REPLACEMENTS: dict[str, tuple[str, Sequence[str]]] = {
    "onnxruntime": ("onnxruntime", _ONNXRUNTIME_NAMES),
    **dict.fromkeys(_LITERT_MODULES, ("litert", _LITERT_NAMES)),
}
# Programs reach these through the package's other modules too.
_ENTRY_POINTS = "InferenceSession", *_LITERT_NAMES
# For a module that is missing: the interface whose names it has, if any.
_STAND_INS = {
    "onnxruntime": "onnxruntime",
    "onnxruntime.capi": "onnxruntime.capi",
    "onnxruntime.capi._pybind_state": "onnxruntime.capi.onnxruntime_pybind11_state",
    "onnxruntime.capi.onnxruntime_pybind11_state": "onnxruntime.capi.onnxruntime_pybind11_state",
    "onnxruntime.capi.onnxruntime_inference_collection": "onnxruntime",
    "ai_edge_litert": None,
    "tflite_runtime": None,
    "tensorflow": None,
    "tensorflow.lite": "litert",
    "tensorflow.lite.experimental": "litert",
    "tensorflow.lite.python": None,
    **dict.fromkeys(_LITERT_MODULES, "litert"),
    "pyarmnn": "pyarmnn",
}
# Of the interfaces. Programs print them, or choose their calls by them.
VERSIONS = {
    "onnxruntime": "1.32.0",
    "ai_edge_litert": "2.4.1",
    "tflite_runtime": "2.14.0",
    "tensorflow": "2.19.0",
    "pyarmnn": "33.0.0",
}


def redirect(chosen: routing.Routing) -> None:
    routing.active = chosen
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    for name in _REPLACEMENTS:
        if (module := sys.modules.get(name)) and not hasattr(module, "_clarinet_replaced"):
            _replace_names(module, name)
    if "pyarmnn" in sys.modules and "pyarmnn" not in chosen.skip:
        del sys.modules["pyarmnn"]
        importlib.import_module("pyarmnn")


def real_onnxruntime() -> dict[str, Any] | None:
    return _real_names("onnxruntime")


def real_litert() -> dict[str, Any] | None:
    """The package that the program has imported goes first."""
    modules = sorted(_LITERT_MODULES, key=lambda name: name not in sys.modules)
    return next(filter(None, map(_real_names, modules)), None)


def _real_names(name: str) -> dict[str, Any] | None:
    """What the real module had before anything was replaced, or None if it is not installed."""
    if _is_missing(name.partition(".")[0]):
        return None
    try:
        module = importlib.import_module(name)
    except ImportError:
        return None
    replaced = getattr(module, "_clarinet_replaced", None)
    return {**vars(module), **replaced} if replaced else None


def _is_missing(package: str) -> bool:
    if (module := sys.modules.get(package)) is not None:
        return isinstance(getattr(module, "__loader__", None), _StandIn)
    return package in sys.modules or _real_spec(package, None) is None


def _real_spec(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    """A folder without `__init__.py`, such as one of a project's models, is not the package."""
    others = (x for x in sys.meta_path if x is not _FINDER and hasattr(x, "find_spec"))
    spec = next(filter(None, (x.find_spec(name, path) for x in others)), None)
    return spec if spec and spec.loader else None


def _interface(name: str) -> ModuleType:
    return importlib.import_module(f"clarinet.compat.{name}")


def _replace_names(module: ModuleType, name: str) -> None:
    interface, names = _REPLACEMENTS[name]
    ours = {x: getattr(_interface(interface), x) for x in names}
    real = {x: getattr(module, x, None) for x in names if getattr(module, x, None) is not ours[x]}
    vars(module).update(ours, _clarinet_replaced=real)
    package = name.partition(".")[0]
    for other in [x for key, x in list(sys.modules.items()) if key.startswith(f"{package}.")]:
        for x in real.keys() & _ENTRY_POINTS:
            if getattr(other, "__dict__", {}).get(x, other) is real[x]:
                setattr(other, x, ours[x])


class _Replacing:
    """A real module's loader, which replaces names once the module has run."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _replace_names(module, module.__name__)


class _StandIn:
    """The loader of a module that is missing."""

    def create_module(self, spec: ModuleSpec) -> None:
        pass

    def exec_module(self, module: ModuleType) -> None:
        name, names = module.__name__, vars(module)
        names["_clarinet_replaced"] = {}
        if name in VERSIONS:
            names["__version__"] = VERSIONS[name]
        if interface := _STAND_INS[name]:
            ours = _interface(interface)
            names |= {x: getattr(ours, x) for x in ours.__all__} | {"__file__": ours.__file__}
        if name.startswith("tensorflow"):  # Programs reach its modules as attributes.
            for child in (x for x in _STAND_INS if x.rpartition(".")[0] == name):
                importlib.import_module(child)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name in _STAND_INS and _stands_in(name.partition(".")[0]):
            return ModuleSpec(name, _StandIn(), origin="clarinet", is_package=True)  # type: ignore[arg-type]
        if name in _REPLACEMENTS and (spec := _real_spec(name, path)):
            spec.loader = _Replacing(spec.loader)  # type: ignore[assignment]
            return spec
        return None

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        """For `importlib.metadata.version`. Nobody should be led to expect all of TensorFlow."""
        name = (getattr(context, "name", None) or "").lower().replace("-", "_")
        if name in VERSIONS and name != "tensorflow" and _is_missing(name):
            yield _distribution(name)


_FINDER = _Finder()


def _stands_in(package: str) -> bool:
    if package == "pyarmnn":  # Its objects and ours do not mix, so it moves as a whole.
        return _is_missing(package) or not (routing.active and package in routing.active.skip)
    if package == "tensorflow" and package not in sys.modules and not _importer_wants_lite():
        return False
    return _is_missing(package)


def _importer_wants_lite() -> bool:
    """Many libraries try to import TensorFlow, and would then use the parts that we lack."""
    frame = sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith((__name__, "importlib")):
        frame = frame.f_back
    return frame.f_globals.get("__name__") in ("__main__", "__mp_main__") or _names_lite(
        frame.f_code
    )


def _names_lite(code: CodeType) -> bool:
    words = (x for x in (*code.co_names, *code.co_consts) if isinstance(x, str))
    return any("lite" in x.split(".") for x in words) or any(
        _names_lite(x) for x in code.co_consts if isinstance(x, CodeType)
    )


def _distribution(name: str) -> Any:
    from importlib import metadata  # Slow to import.
    from pathlib import Path

    files = {"METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {VERSIONS[name]}\n"}

    class StandIn(metadata.Distribution):
        def read_text(self, filename: str) -> str | None:
            return files.get(filename)

        def locate_file(self, path: Any) -> Any:
            return Path(__file__).parent / path

    return StandIn()
