"""The descriptors of LSTMs, and their weights."""

from dataclasses import dataclass

from clarinet.compat.pyarmnn.descriptors.base import Descriptor
from clarinet.compat.pyarmnn.tensors import ConstTensor


@dataclass
class _Variants(Descriptor):
    m_CifgEnabled: bool = True
    m_PeepholeEnabled: bool = False
    m_ProjectionEnabled: bool = False
    m_LayerNormEnabled: bool = False
    m_InputIntermediateScale: float = 0.0
    m_ForgetIntermediateScale: float = 0.0
    m_CellIntermediateScale: float = 0.0
    m_OutputIntermediateScale: float = 0.0
    m_HiddenStateZeroPoint: int = 0
    m_HiddenStateScale: float = 0.0


@dataclass
class LstmDescriptor(_Variants):
    m_ActivationFunc: int = 1
    m_ClippingThresCell: float = 0.0
    m_ClippingThresProj: float = 0.0
    m_TimeMajor: bool = False


class UnidirectionalSequenceLstmDescriptor(LstmDescriptor):
    pass


@dataclass
class QLstmDescriptor(_Variants):
    m_CellClip: float = 0.0
    m_ProjectionClip: float = 0.0


@dataclass
class QuantizedLstmInputParams(Descriptor):
    m_InputToInputWeights: ConstTensor | None = None
    m_InputToForgetWeights: ConstTensor | None = None
    m_InputToCellWeights: ConstTensor | None = None
    m_InputToOutputWeights: ConstTensor | None = None
    m_RecurrentToInputWeights: ConstTensor | None = None
    m_RecurrentToForgetWeights: ConstTensor | None = None
    m_RecurrentToCellWeights: ConstTensor | None = None
    m_RecurrentToOutputWeights: ConstTensor | None = None
    m_InputGateBias: ConstTensor | None = None
    m_ForgetGateBias: ConstTensor | None = None
    m_CellBias: ConstTensor | None = None
    m_OutputGateBias: ConstTensor | None = None


@dataclass
class LstmInputParams(QuantizedLstmInputParams):
    m_CellToInputWeights: ConstTensor | None = None
    m_CellToForgetWeights: ConstTensor | None = None
    m_CellToOutputWeights: ConstTensor | None = None
    m_ProjectionWeights: ConstTensor | None = None
    m_ProjectionBias: ConstTensor | None = None
    m_InputLayerNormWeights: ConstTensor | None = None
    m_ForgetLayerNormWeights: ConstTensor | None = None
    m_CellLayerNormWeights: ConstTensor | None = None
    m_OutputLayerNormWeights: ConstTensor | None = None
