"""The settings of sessions and runs. Most steer ONNX Runtime's threads, arenas and logs."""

import enum
from collections.abc import Mapping, Sequence
from typing import Any

from clarinet.compat.onnxruntime.values import OrtValue
from clarinet.errors import UnsupportedError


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
    MEMORY_EFFICIENT = 2


class OrtExecutionProviderDevicePolicy(enum.IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


class SessionOptions:
    """Takes any setting, and keeps it for the real engine in case the model stays there."""

    intra_op_num_threads = inter_op_num_threads = log_verbosity_level = 0
    log_severity_level = -1
    enable_cpu_mem_arena = enable_mem_pattern = enable_mem_reuse = use_per_session_threads = True
    enable_profiling = use_deterministic_compute = False
    logid = optimized_model_filepath = ""
    profile_file_prefix = "onnxruntime_profile_"
    execution_order = ExecutionOrder.DEFAULT
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL

    def __init__(self) -> None:
        self._calls: list[tuple[str, tuple[Any, ...]]] = []

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._calls.append(("add_session_config_entry", (key, value)))

    def get_session_config_entry(self, key: str) -> str:
        if key not in (entries := dict(arguments_of(self, "add_session_config_entry"))):
            raise RuntimeError(f"SessionOptions does not have configuration with key: {key}")
        return str(entries[key])

    def add_free_dimension_override_by_name(self, name: str, value: int) -> None:
        self._calls.append(("add_free_dimension_override_by_name", (name, value)))

    def add_free_dimension_override_by_denotation(self, denotation: str, value: int) -> None:
        self._calls.append(("add_free_dimension_override_by_denotation", (denotation, value)))

    def add_initializer(self, name: str, value: OrtValue) -> None:
        self._calls.append(("add_initializer", (name, value)))

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        self._calls.append(("add_external_initializers", (list(names), list(values))))

    def add_external_initializers_from_files_in_memory(self, *arguments: Any) -> None:
        self._calls.append(("add_external_initializers_from_files_in_memory", arguments))

    def register_custom_ops_library(self, path: str) -> None:
        """Clarinet does not load it, so a model that has such operators is refused."""
        self._calls.append(("register_custom_ops_library", (path,)))

    def add_provider(self, name: str, options: Mapping[str, str]) -> None:
        self._calls.append(("add_provider", (name, options)))

    def add_provider_for_devices(self, devices: Sequence[Any], options: Mapping[str, str]) -> None:
        self._calls.append(("add_provider_for_devices", (devices, options)))

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy) -> None:
        self._calls.append(("set_provider_selection_policy", (policy,)))

    def has_providers(self) -> bool:
        return any(method.startswith("add_provider") for method, _ in self._calls)


class RunOptions:
    """Only `terminate` has an effect, on runs that have not started."""

    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""
    only_execute_path_to_fetches = terminate = False

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        if key not in self._entries:
            raise RuntimeError(f"RunOptions does not have configuration with key: {key}")
        return self._entries[key]


def arguments_of(options: Any, method: str) -> list[Any]:
    """Of each call of that method. The real engine's options do not tell."""
    return [arguments for name, arguments in getattr(options, "_calls", ()) if name == method]


def check_has_own_weights(options: Any) -> None:
    """Running the model without what these calls supply would give other results."""
    for method, _ in getattr(options, "_calls", ()):
        if "initializer" in method:
            raise UnsupportedError(f"SessionOptions.{method} is not offered")


def real_options(options: Any, real: Mapping[str, Any]) -> tuple[Any, list[Any]]:
    """The same in the real engine's class, and values that have to live as long as its session."""
    if not isinstance(options, SessionOptions):
        return options, []
    kept = []

    def converted(value: Any) -> Any:
        if isinstance(value, enum.IntEnum):
            return real[type(value).__name__](int(value))
        if isinstance(value, OrtValue):
            kept.append(value := real["OrtValue"].ortvalue_from_numpy(value.numpy()))
        return list(map(converted, value)) if isinstance(value, list) else value

    result = real["SessionOptions"]()
    for name, value in vars(options).items():
        if not name.startswith("_") and hasattr(result, name):
            setattr(result, name, converted(value))
    for method, arguments in options._calls:
        getattr(result, method)(*map(converted, arguments))
    return result, kept
