"""Arm NN's graph builder. Parameters have pyarmnn's names."""

from typing import TypeAlias

from clarinet.compat.pyarmnn import descriptors as d
from clarinet.compat.pyarmnn.graph import IConnectableLayer, Name
from clarinet.compat.pyarmnn.weighted_layers import WeightedLayers

Layer: TypeAlias = IConnectableLayer


class INetwork(WeightedLayers):
    """A network that is put together layer by layer, and then given to `Optimize`."""

    def AddInputLayer(self, id: int, name: Name = None) -> Layer:
        return self._add_end("Input", id, name)

    def AddOutputLayer(self, id: int, name: Name = None) -> Layer:
        return self._add_end("Output", id, name)

    def AddActivationLayer(
        self, activationDescriptor: d.ActivationDescriptor, name: Name = None
    ) -> Layer:
        return self._add("Activation", name, activationDescriptor)

    def AddAdditionLayer(self, name: Name = None) -> Layer:
        return self._add("Addition", name, inputs=2)

    def AddArgMinMaxLayer(self, desc: d.ArgMinMaxDescriptor, name: Name = None) -> Layer:
        return self._add("ArgMinMax", name, desc)

    def AddBatchMatMulLayer(self, desc: d.BatchMatMulDescriptor, name: Name = None) -> Layer:
        return self._add("BatchMatMul", name, desc, inputs=2)

    def AddBatchToSpaceNdLayer(
        self, batchToSpaceNdDescriptor: d.BatchToSpaceNdDescriptor, name: Name = None
    ) -> Layer:
        return self._add("BatchToSpaceNd", name, batchToSpaceNdDescriptor)

    def AddCastLayer(self, name: Name = None) -> Layer:
        return self._add("Cast", name)

    def AddChannelShuffleLayer(
        self, channelShuffleDescriptor: d.ChannelShuffleDescriptor, name: Name = None
    ) -> Layer:
        return self._add("ChannelShuffle", name, channelShuffleDescriptor)

    def AddComparisonLayer(
        self, comparisonDescriptor: d.ComparisonDescriptor, name: Name = None
    ) -> Layer:
        return self._add("Comparison", name, comparisonDescriptor, inputs=2)

    def AddConcatLayer(self, concatDescriptor: d.ConcatDescriptor, name: Name = None) -> Layer:
        return self._add("Concat", name, concatDescriptor, inputs=concatDescriptor.GetNumViews())

    def AddDepthToSpaceLayer(
        self, depthToSpaceDescriptor: d.DepthToSpaceDescriptor, name: Name = None
    ) -> Layer:
        return self._add("DepthToSpace", name, depthToSpaceDescriptor)

    def AddDequantizeLayer(self, name: Name = None) -> Layer:
        return self._add("Dequantize", name)

    def AddDivisionLayer(self, name: Name = None) -> Layer:
        return self._add("Division", name, inputs=2)

    def AddElementwiseBinaryLayer(
        self, elementwiseBinaryDescriptor: d.ElementwiseBinaryDescriptor, name: Name = None
    ) -> Layer:
        return self._add("ElementwiseBinary", name, elementwiseBinaryDescriptor, inputs=2)

    def AddElementwiseUnaryLayer(
        self, elementwiseUnaryDescriptor: d.ElementwiseUnaryDescriptor, name: Name = None
    ) -> Layer:
        return self._add("ElementwiseUnary", name, elementwiseUnaryDescriptor)

    def AddFillLayer(self, fillDescriptor: d.FillDescriptor, name: Name = None) -> Layer:
        return self._add("Fill", name, fillDescriptor)

    def AddFloorLayer(self, name: Name = None) -> Layer:
        return self._add("Floor", name)

    def AddGatherLayer(self, descriptor: d.GatherDescriptor, name: Name = None) -> Layer:
        return self._add("Gather", name, descriptor, inputs=2)

    def AddGatherNdLayer(self, name: Name = None) -> Layer:
        return self._add("GatherNd", name, inputs=2)

    def AddInstanceNormalizationLayer(
        self, desc: d.InstanceNormalizationDescriptor, name: Name = None
    ) -> Layer:
        return self._add("InstanceNormalization", name, desc)

    def AddL2NormalizationLayer(
        self, desc: d.L2NormalizationDescriptor, name: Name = None
    ) -> Layer:
        return self._add("L2Normalization", name, desc)

    def AddLogicalBinaryLayer(
        self, logicalBinaryDescriptor: d.LogicalBinaryDescriptor, name: Name = None
    ) -> Layer:
        return self._add("LogicalBinary", name, logicalBinaryDescriptor, inputs=2)

    def AddLogSoftmaxLayer(
        self, logSoftmaxDescriptor: d.SoftmaxDescriptor, name: Name = None
    ) -> Layer:
        return self._add("LogSoftmax", name, logSoftmaxDescriptor)

    def AddMaximumLayer(self, name: Name = None) -> Layer:
        return self._add("Maximum", name, inputs=2)

    def AddMeanLayer(self, meanDescriptor: d.MeanDescriptor, name: Name = None) -> Layer:
        return self._add("Mean", name, meanDescriptor)

    def AddMergeLayer(self, name: Name = None) -> Layer:
        return self._add("Merge", name, inputs=2)

    def AddMinimumLayer(self, name: Name = None) -> Layer:
        return self._add("Minimum", name, inputs=2)

    def AddMultiplicationLayer(self, name: Name = None) -> Layer:
        return self._add("Multiplication", name, inputs=2)

    def AddNormalizationLayer(
        self, normalizationDescriptor: d.NormalizationDescriptor, name: Name = None
    ) -> Layer:
        return self._add("Normalization", name, normalizationDescriptor)

    def AddPadLayer(self, padDescriptor: d.PadDescriptor, name: Name = None) -> Layer:
        return self._add("Pad", name, padDescriptor)

    def AddPermuteLayer(self, permuteDescriptor: d.PermuteDescriptor, name: Name = None) -> Layer:
        return self._add("Permute", name, permuteDescriptor)

    def AddPooling2dLayer(
        self, pooling2dDescriptor: d.Pooling2dDescriptor, name: Name = None
    ) -> Layer:
        return self._add("Pooling2d", name, pooling2dDescriptor)

    def AddPooling3dLayer(
        self, pooling3dDescriptor: d.Pooling3dDescriptor, name: Name = None
    ) -> Layer:
        return self._add("Pooling3d", name, pooling3dDescriptor)

    def AddPreluLayer(self, name: Name = None) -> Layer:
        return self._add("Prelu", name, inputs=2)

    def AddQuantizeLayer(self, name: Name = None) -> Layer:
        return self._add("Quantize", name)

    def AddRankLayer(self, name: Name = None) -> Layer:
        return self._add("Rank", name)

    def AddReduceLayer(self, reduceDescriptor: d.ReduceDescriptor, name: Name = None) -> Layer:
        return self._add("Reduce", name, reduceDescriptor)

    def AddReshapeLayer(self, reshapeDescriptor: d.ReshapeDescriptor, name: Name = None) -> Layer:
        return self._add("Reshape", name, reshapeDescriptor)

    def AddResizeLayer(self, resizeDescriptor: d.ResizeDescriptor, name: Name = None) -> Layer:
        return self._add("Resize", name, resizeDescriptor)

    def AddReverseV2Layer(self, name: Name = None) -> Layer:
        return self._add("ReverseV2", name, inputs=2)

    def AddScatterNdLayer(self, descriptor: d.ScatterNdDescriptor, name: Name = None) -> Layer:
        return self._add("ScatterNd", name, descriptor, inputs=3)

    def AddShapeLayer(self, name: Name = None) -> Layer:
        return self._add("Shape", name)

    def AddSliceLayer(self, sliceDescriptor: d.SliceDescriptor, name: Name = None) -> Layer:
        return self._add("Slice", name, sliceDescriptor)

    def AddSoftmaxLayer(self, softmaxDescriptor: d.SoftmaxDescriptor, name: Name = None) -> Layer:
        return self._add("Softmax", name, softmaxDescriptor)

    def AddSpaceToBatchNdLayer(
        self, spaceToBatchNdDescriptor: d.SpaceToBatchNdDescriptor, name: Name = None
    ) -> Layer:
        return self._add("SpaceToBatchNd", name, spaceToBatchNdDescriptor)

    def AddSpaceToDepthLayer(
        self, spaceToDepthDescriptor: d.SpaceToDepthDescriptor, name: Name = None
    ) -> Layer:
        return self._add("SpaceToDepth", name, spaceToDepthDescriptor)

    def AddSplitterLayer(
        self, splitterDescriptor: d.SplitterDescriptor, name: Name = None
    ) -> Layer:
        return self._add(
            "Splitter", name, splitterDescriptor, outputs=splitterDescriptor.GetNumViews()
        )

    def AddStackLayer(self, descriptor: d.StackDescriptor, name: Name = None) -> Layer:
        return self._add("Stack", name, descriptor, inputs=descriptor.m_NumInputs)

    def AddStandInLayer(self, descriptor: d.StandInDescriptor, name: Name = None) -> Layer:
        return self._add(
            "StandIn",
            name,
            descriptor,
            inputs=descriptor.m_NumInputs,
            outputs=descriptor.m_NumOutputs,
        )

    def AddStridedSliceLayer(
        self, stridedSliceDescriptor: d.StridedSliceDescriptor, name: Name = None
    ) -> Layer:
        return self._add("StridedSlice", name, stridedSliceDescriptor)

    def AddSubtractionLayer(self, name: Name = None) -> Layer:
        return self._add("Subtraction", name, inputs=2)

    def AddSwitchLayer(self, name: Name = None) -> Layer:
        return self._add("Switch", name, inputs=2, outputs=2)

    def AddTileLayer(self, tileDescriptor: d.TileDescriptor, name: Name = None) -> Layer:
        return self._add("Tile", name, tileDescriptor)

    def AddTransposeLayer(
        self, transposeDescriptor: d.TransposeDescriptor, name: Name = None
    ) -> Layer:
        return self._add("Transpose", name, transposeDescriptor)
