"""pyarmnn's builder and deserializer. `tests/frontends/armnn` has the layers' results."""

import json
import subprocess

import numpy as np
import pytest
from support.armnn import later_layers, layers
from support.armnn.checking import from_23_08, needs_arm_nn
from support.armnn.making import Maker
from support.arrays import assert_close

import clarinet.compat.pyarmnn as ann
from clarinet.frontends.armnn import schema

# Prints the names that a module offers for building, with its constants and its defaults.
SURVEY = """
import inspect, json
found = {}
for name, x in vars(ann).items():
    if isinstance(x, int):
        found[name] = x
    elif name.endswith(("Descriptor", "Params", "Slot", "Layer")) or name == "INetwork":
        made = x() if name.endswith(("Descriptor", "Params")) else x
        for member in dir(made):
            value = getattr(made, member)
            if member.startswith("m_") and isinstance(value, (int, float)):
                found[f"{name}.{member}"] = float(f"{float(value):.6g}")
            elif member.startswith("Add"):
                found[f"{name}.{member}"] = list(inspect.signature(value).parameters)
            elif member[0].isupper() or member.startswith("m_"):
                found[f"{name}.{member}"] = None
print(json.dumps(found))
"""


@needs_arm_nn
def test_it_has_the_names_and_defaults_of_pyarmnn(capsys):
    script = f"import pyarmnn as ann{SURVEY}"
    theirs = json.loads(subprocess.check_output(["/usr/bin/python3", "-Ic", script]))
    exec(SURVEY, {"ann": ann})
    ours = json.loads(capsys.readouterr().out)
    assert len(theirs) > 250
    # Later releases changed these from 0, which no convolution can have.
    assert {name for name, x in theirs.items() if ours.get(name, "missing") != x} == {
        f"{kind}Convolution2dDescriptor.m_Stride{axis}"
        for kind in ("", "Depthwise", "Transpose")
        for axis in "XY"
    }


def test_every_option_of_a_layer_comes_from_its_descriptor():
    makers = [x.build(ann) for x in layers.CASES]
    makers += [x.build(ann, True) for x in later_layers.CASES + later_layers.NEWEST]
    for layer in (x for maker in makers for x in maker.network._layers if x._descriptor):
        options = schema.LAYERS[layer._kind].fields["options"]
        assert options.fields.keys() <= layer._descriptor._options().keys()


def run(network, inputs, outputs, arrays):
    runtime = ann.IRuntime(ann.CreationOptions())
    optimized, _ = ann.Optimize(network, [ann.BackendId("CpuRef")], runtime.GetDeviceSpec())
    number, _ = runtime.LoadNetwork(optimized)
    results = ann.make_output_tensors(outputs)
    runtime.EnqueueWorkload(number, ann.make_input_tensors(inputs, arrays), results)
    return ann.workload_tensors_to_ndarray(results)


def test_bindings_are_the_ids_that_the_script_chose():
    network, info = ann.INetwork(), ann.TensorInfo(ann.TensorShape((2,)), ann.DataType_Float32)
    output, difference = network.AddOutputLayer(-3), network.AddSubtractionLayer("minus")
    for slot, binding in enumerate([40, 7]):
        source = network.AddInputLayer(binding).GetOutputSlot(0)
        source.SetTensorInfo(info)
        source.Connect(difference.GetInputSlot(slot))
    difference.GetOutputSlot(0).Connect(output.GetInputSlot(0))
    arrays = [np.float32([1, 2]), np.float32([10, 30])]
    assert run(network, [(7, info), (40, info)], [(-3, info)], arrays)[0].tolist() == [9, 28]
    with pytest.raises(RuntimeError, match="no binding 0"):
        run(network, [(0, info), (40, info)], [(-3, info)], arrays)


def test_a_layer_keeps_what_it_was_given():
    m, weights = Maker(ann), np.float32([[1, 2], [3, 4]])
    descriptor, tensor = ann.FullyConnectedDescriptor(), ann.ConstTensor(m.info((2, 2)), weights)
    x = m.input((1, 2), values=[[1, 0]])
    m.layer("FullyConnected", [descriptor, tensor], [x], m.info((1, 2)))
    descriptor.m_TransposeWeightMatrix, weights[:] = True, 0
    assert m.run()[0].tolist() == [[1, 2]]


def test_depthwise_weights_may_have_the_layout_of_21_08():
    results = []
    for has_weight_slots in False, True:
        m = Maker(ann, layout="NHWC", has_weight_slots=has_weight_slots)
        x, weights = m.input((1, 4, 4, 3)), m.tensor((1, 3, 3, 6))
        kind = "DepthwiseConvolution2d"
        m.product(kind, m.descriptor(kind), x, weights, None, m.info((1, 2, 2, 6)))
        results += m.run()
    assert_close(*results)


def test_slots_know_their_connections():
    network = ann.INetwork()
    first, second = (
        network.AddSwitchLayer(),
        network.AddConvolution2dLayer(ann.Convolution2dDescriptor(), "late"),
    )
    source, reader = first.GetOutputSlot(1), second.GetInputSlot(1)
    assert (first.GetName(), second.GetName(), second.GetNumInputSlots()) == ("", "late", 2)
    assert (source.CalculateIndexOnOwner(), source.GetOwningLayerGuid()) == (1, first.GetGuid())
    assert (source.Connect(second.GetInputSlot(0)), source.Connect(reader)) == (0, 1)
    assert (reader.GetConnection(), source[1], len(source)) == (source, reader, 2)
    with pytest.raises(RuntimeError, match="has a connection already"):
        first.GetOutputSlot(0).Connect(reader)
    source.Disconnect(reader)
    assert (reader.GetConnection(), source.GetNumConnections()) == (None, 1)
    with pytest.raises(RuntimeError, match="no input slot 2"):
        second.GetInputSlot(2)


def test_the_helpers_of_descriptors():
    descriptor = ann.StridedSliceDescriptor([-2, 1], [9, 0], [1, -1])
    descriptor.m_EndMask = 2
    assert [descriptor.GetStartForAxis((5, 4), axis) for axis in (0, 1)] == [3, 1]
    assert [descriptor.GetStopForAxis((5, 4), axis, 0) for axis in (0, 1)] == [5, -1]
    assert ann.PermutationVector((1, 2, 0)).IsInverse(ann.PermutationVector((2, 0, 1)))
    with pytest.raises(RuntimeError, match="each axis once"):
        ann.PermutationVector((1, 1))
    with pytest.raises(RuntimeError, match="cannot be joined"):
        ann.CreateDescriptorForConcatenation([(2, 3), (1, 4)], 0)


@pytest.mark.parametrize(
    ("members", "shape", "message"),
    [
        ({"PadLeft": -1}, (1, 1, 1, 1), "pad_left cannot be -1"),
        ({"PoolType": 7}, (1, 1, 1, 1), "m_PoolType is 7, which is no PoolingAlgorithm"),
        ({}, (1, 1, 2, 2), r"shape \(1, 1, 1, 1\), but is declared \(1, 1, 2, 2\)"),
    ],
)
def test_optimize_names_a_mistake(members, shape, message):
    m = Maker(ann)
    descriptor = m.descriptor("Pooling2d", **members)
    m.layer("Pooling2d", [descriptor], [m.input((1, 1, 2, 2))], m.info(shape))
    with pytest.raises(RuntimeError, match=message):
        m.run()


def test_a_network_has_to_be_whole():
    m = Maker(ann)
    m.input([1])
    with pytest.raises(RuntimeError, match="input with the id 0 already"):
        m.network.AddInputLayer(0)
    with pytest.raises(RuntimeError, match="no output"):
        m.run()
    m.network.AddOutputLayer(0, "end")
    with pytest.raises(RuntimeError, match="slot 0 of the Output layer 'end' is not connected"):
        m.run()


def test_the_deserializer(tmp_path):
    (case,) = (x for x in later_layers.CASES if x.name == "binary-Sub-int8")
    sample, parser = from_23_08()[case.name], ann.IDeserializer()
    sample["file"].tofile(path := tmp_path / "model.armnn")
    network = parser.CreateNetworkFromBinary(str(path))
    inputs = [parser.GetNetworkInputBindingInfo(0, name) for name in ("x0", "x1")]
    outputs = [parser.GetNetworkOutputBindingInfo(0, "y0")]
    assert [(number, x.GetQuantizationOffset()) for number, x in inputs] == [(0, -8), (1, -8)]
    assert_close(run(network, inputs, outputs, case.build(ann).inputs)[0], sample["y0"])

    with pytest.raises(RuntimeError, match="cannot read"):
        parser.CreateNetworkFromBinary("missing.armnn")
    with pytest.raises(RuntimeError, match="is not an Arm NN model"):
        parser.CreateNetworkFromBinary(__file__)
