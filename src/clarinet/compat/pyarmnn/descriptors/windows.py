"""The descriptors of products, and of layers on images."""

from collections.abc import Sequence
from dataclasses import dataclass

from clarinet.compat.pyarmnn import enumerations as enums
from clarinet.compat.pyarmnn.descriptors.base import Descriptor
from clarinet.compat.pyarmnn.enumerations import DataLayout


@dataclass
class _Padded(Descriptor):
    m_PadLeft: int = 0
    m_PadRight: int = 0
    m_PadTop: int = 0
    m_PadBottom: int = 0


@dataclass
class _Convolution(_Padded):
    m_StrideX: int = 1
    m_StrideY: int = 1
    m_BiasEnabled: bool = False
    m_DataLayout: int = DataLayout.NCHW


@dataclass
class Convolution2dDescriptor(_Convolution):
    m_DilationX: int = 1
    m_DilationY: int = 1


class DepthwiseConvolution2dDescriptor(Convolution2dDescriptor):
    def GetNumInputs(self) -> int:
        return 2 + bool(self.m_BiasEnabled)


@dataclass
class Convolution3dDescriptor(Convolution2dDescriptor):
    m_PadFront: int = 0
    m_PadBack: int = 0
    m_StrideZ: int = 1
    m_DilationZ: int = 1
    m_DataLayout: int = DataLayout.NDHWC


@dataclass
class TransposeConvolution2dDescriptor(_Convolution):
    m_OutputShapeEnabled: bool = False
    m_OutputShape: Sequence[int] = ()


@dataclass
class FullyConnectedDescriptor(Descriptor):
    m_BiasEnabled: bool = False
    m_TransposeWeightMatrix: bool = False
    m_ConstantWeights: bool = True


@dataclass
class BatchMatMulDescriptor(Descriptor):
    m_TransposeX: bool = False
    m_TransposeY: bool = False
    m_AdjointX: bool = False
    m_AdjointY: bool = False
    m_DataLayoutX: int = DataLayout.NCHW
    m_DataLayoutY: int = DataLayout.NCHW


@dataclass
class Pooling2dDescriptor(_Padded):
    m_PoolType: int = enums.PoolingAlgorithm.Max
    m_PoolWidth: int = 0
    m_PoolHeight: int = 0
    m_StrideX: int = 0
    m_StrideY: int = 0
    m_OutputShapeRounding: int = enums.OutputShapeRounding.Floor
    m_PaddingMethod: int = enums.PaddingMethod.Exclude
    m_DataLayout: int = DataLayout.NCHW


@dataclass
class Pooling3dDescriptor(Pooling2dDescriptor):
    m_PadFront: int = 0
    m_PadBack: int = 0
    m_PoolDepth: int = 0
    m_StrideZ: int = 0
    m_DataLayout: int = DataLayout.NCDHW


@dataclass
class ResizeDescriptor(Descriptor):
    m_TargetWidth: int = 0
    m_TargetHeight: int = 0
    m_Method: int = enums.ResizeMethod.NearestNeighbor
    m_DataLayout: int = DataLayout.NCHW
    m_AlignCorners: bool = False
    m_HalfPixelCenters: bool = False


@dataclass
class BatchNormalizationDescriptor(Descriptor):
    m_Eps: float = 1e-4
    m_DataLayout: int = DataLayout.NCHW


@dataclass
class InstanceNormalizationDescriptor(Descriptor):
    m_Gamma: float = 1.0
    m_Beta: float = 0.0
    m_Eps: float = 1e-12
    m_DataLayout: int = DataLayout.NCHW


@dataclass
class L2NormalizationDescriptor(Descriptor):
    m_Eps: float = 1e-12
    m_DataLayout: int = DataLayout.NCHW


@dataclass
class NormalizationDescriptor(Descriptor):
    m_NormChannelType: int = enums.NormalizationAlgorithmChannel.Across
    m_NormMethodType: int = enums.NormalizationAlgorithmMethod.LocalBrightness
    m_NormSize: int = 0
    m_Alpha: float = 0.0
    m_Beta: float = 0.0
    m_K: float = 0.0
    m_DataLayout: int = DataLayout.NCHW


@dataclass
class DetectionPostProcessDescriptor(Descriptor):
    m_MaxDetections: int = 0
    m_MaxClassesPerDetection: int = 1
    m_DetectionsPerClass: int = 1
    m_NmsScoreThreshold: float = 0.0
    m_NmsIouThreshold: float = 0.0
    m_NumClasses: int = 0
    m_UseRegularNms: bool = False
    m_ScaleX: float = 0.0
    m_ScaleY: float = 0.0
    m_ScaleW: float = 0.0
    m_ScaleH: float = 0.0
