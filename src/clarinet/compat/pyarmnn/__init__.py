"""pyarmnn's interface: ``import clarinet.compat.pyarmnn as ann``."""

from clarinet.compat.pyarmnn import descriptors, enumerations
from clarinet.compat.pyarmnn.descriptors import *  # noqa: F403
from clarinet.compat.pyarmnn.graph import IConnectableLayer, IInputSlot, IOutputSlot
from clarinet.compat.pyarmnn.network import INetwork
from clarinet.compat.pyarmnn.options import (
    BackendId,
    BackendOption,
    BackendOptions,
    CreationOptions,
    IDeviceSpec,
    INetworkProperties,
    OptimizerOptions,
    ShapeInferenceMethod_InferAndValidate,
    ShapeInferenceMethod_ValidateOnly,
)
from clarinet.compat.pyarmnn.parsers import (
    IDeserializer,
    IOnnxParser,
    ITfLiteParser,
    TfLiteParserOptions,
)
from clarinet.compat.pyarmnn.profiling import IProfiler, ProfilerData, get_profiling_data
from clarinet.compat.pyarmnn.runtime import IOptimizedNetwork, IRuntime, Optimize
from clarinet.compat.pyarmnn.tensors import (
    ConstTensor,
    DataType_Boolean,
    DataType_Float16,
    DataType_Float32,
    DataType_QAsymmS8,
    DataType_QAsymmU8,
    DataType_QSymmS8,
    DataType_QSymmS16,
    DataType_Signed32,
    DataType_Signed64,
    Tensor,
    TensorInfo,
    TensorShape,
)
from clarinet.compat.pyarmnn.workloads import (
    dequantize,
    make_input_tensors,
    make_output_tensors,
    quantize,
    workload_tensors_to_ndarray,
)

__all__ = [
    "ARMNN_VERSION",
    "BackendId",
    "BackendOption",
    "BackendOptions",
    "ConstTensor",
    "CreationOptions",
    "DataType_Boolean",
    "DataType_Float16",
    "DataType_Float32",
    "DataType_QAsymmS8",
    "DataType_QAsymmU8",
    "DataType_QSymmS8",
    "DataType_QSymmS16",
    "DataType_Signed32",
    "DataType_Signed64",
    "GetMajorVersion",
    "GetMinorVersion",
    "GetVersion",
    "IConnectableLayer",
    "IDeserializer",
    "IDeviceSpec",
    "IInputSlot",
    "INetwork",
    "INetworkProperties",
    "IOnnxParser",
    "IOptimizedNetwork",
    "IOutputSlot",
    "IProfiler",
    "IRuntime",
    "ITfLiteParser",
    "Optimize",
    "OptimizerOptions",
    "ProfilerData",
    "ShapeInferenceMethod_InferAndValidate",
    "ShapeInferenceMethod_ValidateOnly",
    "Tensor",
    "TensorInfo",
    "TensorShape",
    "TfLiteParserOptions",
    "dequantize",
    "get_profiling_data",
    "make_input_tensors",
    "make_output_tensors",
    "quantize",
    "workload_tensors_to_ndarray",
]
__all__ += descriptors.__all__
__all__ += enumerations.CONSTANTS
globals().update(enumerations.CONSTANTS)

# Scripts print it, or choose their calls by it. The calls here are those of late releases.
ARMNN_VERSION = __version__ = "33.0.0"


def GetVersion() -> str:
    return ARMNN_VERSION


def GetMajorVersion() -> str:
    return ARMNN_VERSION.split(".")[0]


def GetMinorVersion() -> str:
    return ARMNN_VERSION.split(".")[1]
