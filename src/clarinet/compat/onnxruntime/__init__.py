"""ONNX Runtime's inference interface: ``import clarinet.compat.onnxruntime as onnxruntime``."""

from clarinet.compat.onnxruntime import capi
from clarinet.compat.onnxruntime.binding import IOBinding
from clarinet.compat.onnxruntime.environment import (
    VERSION,
    OrtAllocatorType,
    OrtArenaCfg,
    OrtMemoryInfo,
    OrtMemType,
    get_build_info,
    get_device,
    get_ep_devices,
    get_version_string,
    has_collective_ops,
    no_effect,
    print_debug_info,
    set_default_logger_severity,
    set_seed,
)
from clarinet.compat.onnxruntime.metadata import ModelMetadata, NodeArg
from clarinet.compat.onnxruntime.options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    OrtExecutionProviderDevicePolicy,
    RunOptions,
    SessionOptions,
)
from clarinet.compat.onnxruntime.providers import get_available_providers
from clarinet.compat.onnxruntime.session import InferenceSession
from clarinet.compat.onnxruntime.values import OrtDevice, OrtValue, copy_tensors

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtAllocatorType",
    "OrtArenaCfg",
    "OrtDevice",
    "OrtExecutionProviderDevicePolicy",
    "OrtMemType",
    "OrtMemoryInfo",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "copy_tensors",
    "create_and_register_allocator",
    "create_and_register_allocator_v2",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_version_string",
    "has_collective_ops",
    "preload_dlls",
    "print_debug_info",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_global_thread_pool_sizes",
    "set_seed",
]

__version__ = VERSION

get_all_providers = get_available_providers
create_and_register_allocator = create_and_register_allocator_v2 = no_effect
disable_telemetry_events = enable_telemetry_events = preload_dlls = no_effect
set_default_logger_verbosity = set_global_thread_pool_sizes = no_effect
