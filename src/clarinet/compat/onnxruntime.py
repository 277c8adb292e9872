"""ONNX Runtime's inference interface: ``import clarinet.compat.onnxruntime as onnxruntime``."""

import enum
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from clarinet.errors import InputError
from clarinet.frontends.loading import ModelSource
from clarinet.frontends.model import TensorInfo
from clarinet.runtime.device import choose_device
from clarinet.session.session import model_of, open_session, recipe_of

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
]

__version__ = "1.32.0"  # Of the interface. Scripts print it, or choose their calls by it.

NodeArg = TensorInfo

_OURS, _CPU = "ClarinetExecutionProvider", "CPUExecutionProvider"
_SEVERITIES = logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR, logging.CRITICAL

Providers = Sequence[str | tuple[str, Mapping[str, Any]]] | None
ProviderOptions = Sequence[Mapping[str, Any]] | None


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1


class SessionOptions:
    """Takes any setting. None has an effect: they steer ONNX Runtime's threads, arenas and logs."""

    intra_op_num_threads = inter_op_num_threads = log_verbosity_level = 0
    log_severity_level = -1
    enable_cpu_mem_arena = enable_mem_pattern = enable_mem_reuse = True
    enable_profiling = use_deterministic_compute = False
    logid = optimized_model_filepath = ""
    execution_order = ExecutionOrder.DEFAULT
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, value: int) -> None:
        """It has no effect, since a session serves any size."""


class RunOptions:
    """Takes any setting, to no effect."""

    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""

    def add_run_config_entry(self, key: str, value: str) -> None:
        pass


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    graph_description: str = ""
    domain: str = ""
    description: str = ""
    version: int = 0
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


class InferenceSession:
    """Runs on the best OpenCL device, whichever providers are named.

    The options of "ClarinetExecutionProvider" are the keywords of `clarinet.Session`.
    """

    def __init__(
        self,
        path_or_bytes: ModelSource,
        sess_options: SessionOptions | None = None,
        providers: Providers = None,
        provider_options: ProviderOptions = None,
        **_: Any,
    ) -> None:
        self._session_options = sess_options or SessionOptions()
        self._options = _our_options(providers, provider_options)
        self.session = open_session(*recipe_of(path_or_bytes, **self._options))

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        return self.session.run(output_names, input_feed)

    def get_inputs(self) -> list[TensorInfo]:
        return self.session.get_inputs()

    def get_outputs(self) -> list[TensorInfo]:
        return self.session.get_outputs()

    def get_overridable_initializers(self) -> list[TensorInfo]:
        return list(model_of(self.session).optional_inputs)

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**model_of(self.session).metadata)

    def get_session_options(self) -> SessionOptions:
        return self._session_options

    def get_providers(self) -> list[str]:
        return get_available_providers()

    def get_provider_options(self) -> dict[str, dict[str, Any]]:
        return {_OURS: dict(self._options), _CPU: {}}

    def set_providers(
        self, providers: Providers = None, provider_options: ProviderOptions = None
    ) -> None:
        if (options := _our_options(providers, provider_options)) != self._options:
            source, _ = recipe_of(self.session)
            self.session, self._options = open_session(*recipe_of(source, **options)), options

    def disable_fallback(self) -> None:
        """That is to other providers after a failure, which never happens here."""

    enable_fallback = disable_fallback


def get_available_providers() -> list[str]:
    """The CPU's is listed because much code insists on it."""
    return [_OURS, _CPU]


get_all_providers = get_available_providers


def get_device() -> str:
    return "GPU" if choose_device("auto").kind == "gpu" else "CPU"


def set_default_logger_severity(severity: int) -> None:
    logging.getLogger("clarinet").setLevel(_SEVERITIES[severity])


def set_default_logger_verbosity(verbosity: int) -> None:
    """There is one level of detail."""


def _our_options(providers: Providers, listed: ProviderOptions) -> dict[str, Any]:
    providers = [providers] if isinstance(providers, str) else providers or ()
    if listed and len(listed) != len(providers):
        raise InputError("provider_options needs one dict for each of providers")
    for index, provider in enumerate(providers):
        name, options = (
            (provider, listed[index] if listed else {}) if isinstance(provider, str) else provider
        )
        if name == _OURS:
            return dict(options)
    return {}
