"""Every call in the tables of docs/layers.md: against an oracle, and then on the device."""

import re

import pytest
from support.arrays import assert_close
from support.harness import Case, check_cases, trace
from support.layer_cases import elementwise, movement, product, recurrent, window  # noqa: F401  (Importing them registers their cases.)
from support.layer_cases.table import CALLS, CASES, PAGE, ROWS, variants

ARM_NN = """
Abs Activation Addition ArgMinMax BatchMatMul BatchNormalizationFloat BatchToSpaceNd Cast
ChannelShuffle Comparison Concat Constant ConvertFp16ToFp32 ConvertFp32ToFp16 Convolution2d
Convolution3d DepthToSpace DepthwiseConvolution Dequantize Division ElementwiseBinary Exp Fill
FloorDiv FloorFloat FullyConnected Gather GatherNd Greater InstanceNormalization
L2NormalizationFloat Log LogSoftmax LogicalAnd LogicalNot LogicalOr LstmFloat Maximum Mean Minimum
Multiplication Neg NormalizationFloat Pad Permute Pooling2d Pooling3d Prelu QLstm Quantize
QuantizedLstm Rank Reduce Reshape Resize ReverseV2 Rsqrt ScatterNd Sin Slice Softmax SpaceToBatchNd
SpaceToDepth Splitter Sqrt Stack StridedSlice Subtraction Tile Transpose TransposeConvolution2d
UnidirectionalSequenceLstmFloat
"""
ACL = """
CLActivationLayer CLBatchNormalizationLayer CLChannelShuffleLayer CLConvertFullyConnectedWeights
CLConvolutionLayer CLConvolutionLayerReshapeWeights CLCopy CLDeconvolutionLayer
CLDeconvolutionLayerUpsample CLDepthConcatenateLayer CLDepthwiseConvolutionLayer
CLDepthwiseConvolutionLayer3x3 CLDepthwiseSeparableConvolutionLayer CLDequantizationLayer
CLDirectConvolutionLayer CLFlattenLayer CLFloor CLFullyConnectedLayer
CLFullyConnectedLayerReshapeWeights CLGEMM CLGEMMConvolutionLayer CLGEMMInterleave4x4
CLGEMMLowpMatrixMultiplyCore CLGEMMLowpQuantizeDownInt32ToUint8Scale
CLGEMMLowpQuantizeDownInt32ToUint8ScaleByFixedPoint CLGEMMTranspose1xW CLL2NormalizeLayer
CLLSTMLayer CLLocallyConnectedLayer CLNormalizationLayer CLPermute CLPoolingLayer
CLQuantizationLayer CLRNNLayer CLROIPoolingLayer CLReductionOperation CLReshapeLayer CLSoftmaxLayer
CLTranspose CLWidthConcatenateLayer CLWinogradConvolutionLayer CLWinogradInputTransform
"""
GROUPS = 6
# The int8 cell takes some thirty kernels, which the TFLite front end's quick tests build already.
QUICK_ROWS = [row for row in CALLS if row != "QLstm"]


def short(row):
    return row[:50]


def on_the_device(chosen):
    check_cases([Case(x.label, x.function, x.inputs) for x in chosen])


def test_the_tables_name_all_of_arm_nn_and_acl():
    named = {name for cell, _ in ROWS for name in re.findall(r"`(\w+)`", cell)}
    assert named == {*ARM_NN.split(), *ACL.split()}


def test_rows_and_cases_pair_up():
    tables = PAGE.partition("\n## Arm NN\n")[2]
    lines = re.findall(r"^\| (?!workload|function)", tables, re.MULTILINE)
    assert len(lines) == len(CALLS)
    assert set(CALLS) == set(CASES)


@pytest.mark.parametrize("example", re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), ids=short)
def test_the_example_runs(example):
    exec(example, {})


@pytest.mark.parametrize("row", CALLS, ids=short)
def test_a_row_matches_its_oracle(row):
    for variant in variants(row):
        graph = trace(variant.function, *variant.inputs)
        results = zip(graph.outputs, graph.evaluate(variant.inputs), variant.expected, strict=True)
        for tensor, found, expected in results:
            assert tensor.quantization == expected.quantization, variant.label
            assert_close(found, expected.stored, variant.label)


@pytest.mark.parametrize("group", range(GROUPS))
def test_one_variant_of_each_row_on_the_device(group):
    on_the_device(next(variants(row)) for row in QUICK_ROWS[group::GROUPS])


@pytest.mark.sweep
@pytest.mark.parametrize("row", CALLS, ids=short)
def test_all_variants_of_a_row_on_the_device(row):
    on_the_device(variants(row))
