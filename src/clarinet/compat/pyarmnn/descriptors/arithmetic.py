"""The descriptors of activations, arithmetic and reductions."""

from collections.abc import Sequence
from dataclasses import dataclass

from clarinet.compat.pyarmnn import enumerations as enums
from clarinet.compat.pyarmnn.descriptors.base import Descriptor


@dataclass
class ActivationDescriptor(Descriptor):
    m_Function: int = enums.ActivationFunction.Sigmoid
    m_A: float = 0.0
    m_B: float = 0.0


@dataclass
class ComparisonDescriptor(Descriptor):
    m_Operation: int = enums.ComparisonOperation.Equal


@dataclass
class ElementwiseBinaryDescriptor(Descriptor):
    m_Operation: int = enums.BinaryOperation.Add


@dataclass
class ElementwiseUnaryDescriptor(Descriptor):
    m_Operation: int = enums.UnaryOperation.Abs


@dataclass
class LogicalBinaryDescriptor(Descriptor):
    m_Operation: int = enums.LogicalBinaryOperation.LogicalAnd


@dataclass
class SoftmaxDescriptor(Descriptor):
    m_Beta: float = 1.0
    m_Axis: int = -1


@dataclass
class ArgMinMaxDescriptor(Descriptor):
    m_Function: int = enums.ArgMinMaxFunction.Min
    m_Axis: int = -1


@dataclass
class MeanDescriptor(Descriptor):
    m_Axis: Sequence[int] = ()
    m_KeepDims: bool = False


@dataclass
class ReduceDescriptor(Descriptor):
    m_KeepDims: bool = False
    m_vAxis: Sequence[int] = ()
    m_ReduceOperation: int = enums.ReduceOperation.Sum


@dataclass
class FillDescriptor(Descriptor):
    m_Value: float = 0.0


@dataclass
class FakeQuantizationDescriptor(Descriptor):
    """pyarmnn has no layer that takes it."""

    m_Min: float = -6.0
    m_Max: float = 6.0


@dataclass
class StandInDescriptor(Descriptor):
    m_NumInputs: int = 0
    m_NumOutputs: int = 0
