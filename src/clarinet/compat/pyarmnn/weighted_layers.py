"""The builder's layers that hold constants."""

from typing import TypeAlias

from clarinet.compat.pyarmnn import descriptors as d
from clarinet.compat.pyarmnn.graph import Graph, IConnectableLayer, Name
from clarinet.compat.pyarmnn.tensors import ConstTensor, TensorInfo

Layer: TypeAlias = IConnectableLayer
Weights: TypeAlias = ConstTensor | Name
"""Later releases connect weights and biases to input slots, and take the name in this place."""


class WeightedLayers(Graph):
    def AddConstantLayer(self, input: ConstTensor, name: Name = None) -> Layer:
        return self._add("Constant", name, inputs=0, tensor=input)

    def AddBatchNormalizationLayer(
        self,
        desc: d.BatchNormalizationDescriptor,
        mean: ConstTensor,
        variance: ConstTensor,
        beta: ConstTensor,
        gamma: ConstTensor,
        name: Name = None,
    ) -> Layer:
        return self._add(
            "BatchNormalization", name, desc, mean=mean, variance=variance, beta=beta, gamma=gamma
        )

    def AddConvolution2dLayer(
        self,
        convolution2dDescriptor: d.Convolution2dDescriptor,
        weights: Weights = None,
        biases: ConstTensor | None = None,
        name: Name = None,
    ) -> Layer:
        return self._add_product("Convolution2d", convolution2dDescriptor, weights, biases, name)

    def AddConvolution3dLayer(
        self, convolution3dDescriptor: d.Convolution3dDescriptor, name: Name = None
    ) -> Layer:
        return self._add_product("Convolution3d", convolution3dDescriptor, None, None, name)

    def AddDepthwiseConvolution2dLayer(
        self,
        convolution2dDescriptor: d.DepthwiseConvolution2dDescriptor,
        weights: Weights = None,
        biases: ConstTensor | None = None,
        name: Name = None,
    ) -> Layer:
        return self._add_product(
            "DepthwiseConvolution2d", convolution2dDescriptor, weights, biases, name
        )

    def AddFullyConnectedLayer(
        self,
        fullyConnectedDescriptor: d.FullyConnectedDescriptor,
        weights: Weights = None,
        biases: ConstTensor | None = None,
        name: Name = None,
    ) -> Layer:
        return self._add_product("FullyConnected", fullyConnectedDescriptor, weights, biases, name)

    def AddTransposeConvolution2dLayer(
        self,
        descriptor: d.TransposeConvolution2dDescriptor,
        weights: ConstTensor,
        biases: ConstTensor | None = None,
        name: Name = None,
    ) -> Layer:
        layer = self._add("TransposeConvolution2d", name, descriptor, weights=weights, bias=biases)
        if descriptor.m_OutputShapeEnabled:
            layer.GetOutputSlot(0).SetTensorInfo(TensorInfo(descriptor.m_OutputShape))
        return layer

    def AddDetectionPostProcessLayer(
        self, descriptor: d.DetectionPostProcessDescriptor, anchors: ConstTensor, name: Name = None
    ) -> Layer:
        return self._add("DetectionPostProcess", name, descriptor, 2, 4, anchors=anchors)

    def AddLstmLayer(
        self, descriptor: d.LstmDescriptor, params: d.LstmInputParams, name: Name = None
    ) -> Layer:
        return self._add("Lstm", name, descriptor, 3, 4, **params._options())

    def AddQLstmLayer(
        self, descriptor: d.QLstmDescriptor, params: d.LstmInputParams, name: Name = None
    ) -> Layer:
        return self._add("QLstm", name, descriptor, 3, 3, **params._options())

    def AddQuantizedLstmLayer(self, params: d.QuantizedLstmInputParams, name: Name = None) -> Layer:
        return self._add("QuantizedLstm", name, None, 3, 2, **params._options())

    def AddUnidirectionalSequenceLstmLayer(
        self, descriptor: d.LstmDescriptor, params: d.LstmInputParams, name: Name = None
    ) -> Layer:
        return self._add("UnidirectionalSequenceLstm", name, descriptor, 3, 3, **params._options())

    def _add_product(
        self,
        kind: str,
        descriptor: d.Convolution2dDescriptor | d.FullyConnectedDescriptor,
        weights: Weights,
        biases: ConstTensor | None,
        name: Name,
    ) -> Layer:
        if isinstance(weights, str | None):
            return self._add(kind, weights or name, descriptor, 2 + bool(descriptor.m_BiasEnabled))
        return self._add(kind, name, descriptor, weights=weights, bias=biases)
