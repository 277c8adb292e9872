import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import tflite_models as tflite
from support.arrays import Random, assert_close
from support.harness import hardware
from support.onnx_models import run_onnxruntime, small_cnn

import clarinet.compat.pyarmnn as ann

SCRIPT = Path(__file__).parents[2] / "examples" / "pyarmnn_script.py"
ARMNN_BACKEND = next(Path("/usr/lib").glob("*/armnn*/Arm_CpuRef_backend.so"), None)
X = Random()(1, 3, 8, 8)


def backend():
    return "GpuAcc" if hardware().kind == "gpu" else "CpuAcc"


@pytest.fixture
def quantized_model(tmp_path):
    """A convolution with the shapes and the operator codes that old parsers need."""
    m = tflite.Maker("uint8", 0)
    x, weights, y = m(1, 6, 6, 3, reach=1), m.weights(4, 3, 3, 3), m.out()
    y.extras["shape"] = [1, 6, 6, 4]
    steps = dict.fromkeys(("strideH", "strideW", "dilationHFactor", "dilationWFactor"), 1)
    op = tflite.Op("CONV_2D", [x, weights, m.bias(4, x, weights)], [y], "Conv2D", steps)
    (tmp_path / "model.tflite").write_bytes(tflite.serialize(tflite.make_model([op])[0]))
    return tmp_path / "model.tflite"


@pytest.mark.skipif(not ARMNN_BACKEND, reason="Debian's pyarmnn is not installed")
def test_a_script_prints_what_it_does_with_arm_nn(quantized_model):
    original = SCRIPT.read_text().replace("import clarinet.compat.pyarmnn", "import pyarmnn")
    environment = {"PATH": os.environ["PATH"], "ARMNN_BACKENDS": str(ARMNN_BACKEND.parent)}
    theirs, ours = (
        subprocess.check_output([*command, quantized_model], env=env, text=True).splitlines()
        for command, env in (
            (["/usr/bin/python3", "-c", original], environment),
            ([sys.executable, SCRIPT], None),
        )
    )
    assert ours[:-1] == theirs[-len(ours) : -1]
    # Arm NN's reference rounds in floats, and Clarinet as LiteRT does.
    found, expected = np.array(json.loads(ours[-1])), np.array(json.loads(theirs[-1]))
    assert np.abs(found - expected).max() <= 1 < expected.std()


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Takes the CNN as far as a runtime, and gives that, its id, and a function that runs it."""
    monkeypatch.chdir(tmp_path)
    onnx.save(small_cnn(("n", 3, 8, 8)), "cnn.onnx")

    def loaded(backends, options=None, creation=None):
        parser, runtime = ann.IOnnxParser(), ann.IRuntime(creation or ann.CreationOptions())
        network = parser.CreateNetworkFromBinaryFile("cnn.onnx")
        optimized, _ = ann.Optimize(
            network, list(map(ann.BackendId, backends)), runtime.GetDeviceSpec(), options
        )
        number, _ = runtime.LoadNetwork(optimized)
        inputs = ann.make_input_tensors([parser.GetNetworkInputBindingInfo("x")], [X])
        outputs = ann.make_output_tensors([parser.GetNetworkOutputBindingInfo("y")])

        def run():
            runtime.EnqueueWorkload(number, inputs, outputs)
            return ann.workload_tensors_to_ndarray(outputs)[0]

        return runtime, number, run

    return loaded


def test_an_onnx_model_with_profiling(load):
    runtime, number, run = load(["EthosNAcc", backend(), "CpuRef"])
    (profiler := runtime.GetProfiler(number)).EnableProfiling(True)
    assert_close(run(), run_onnxruntime(small_cnn(), {"x": X})[0])
    whole, workloads = ann.get_profiling_data(profiler)
    assert whole["execution_time"] > 0
    assert any("conv" in name for name in workloads)
    assert {x["backend"] for x in workloads.values()} == {backend()}
    assert list(runtime.GetOutputTensorInfo(number, 0).GetShape()) == [1, 5]

    runtime.UnloadNetwork(number)
    with pytest.raises(RuntimeError, match="no network is loaded"):
        run()


def test_options_reach_the_session(load, monkeypatch):
    monkeypatch.setattr("clarinet.runtime.tuning.tuner.search", lambda *_: ({}, 1, 1))
    Path("armnn.tuning").write_text("kernel;1;2;4")
    group, creation = ann.BackendOptions(ann.BackendId(backend())), ann.CreationOptions()
    group.AddOption(ann.BackendOption("TuningLevel", 1))
    group.AddOption(ann.BackendOption("TuningFile", "armnn.tuning"))
    creation.m_BackendOptions = [group]
    options = ann.OptimizerOptions()
    options.m_ReduceFp32ToFp16 = True
    _, _, run = load([backend()], options, creation)
    error = np.abs(run() / run_onnxruntime(small_cnn(), {"x": X})[0] - 1).max()
    assert 1e-6 < error < 2e-2
    assert '"level": "rapid"' in Path("armnn.tuning.json").read_text()
    assert Path("armnn.tuning").read_text() == "kernel;1;2;4"


def test_the_debug_flag_prints_each_layer(load, capsys):
    load(["CpuRef"], ann.OptimizerOptions(False, True))[2]()
    lines = capsys.readouterr().out.splitlines()
    assert [json.loads(x)["layerName"] for x in lines][:3] == ["conv", "norm", "relu"]


def test_mistakes_raise_what_pyarmnn_does(load, quantized_model):
    with pytest.raises(RuntimeError, match="none of the back ends"):
        load(["EthosNAcc"])
    parser = ann.ITfLiteParser()
    with pytest.raises(RuntimeError, match="cannot read"):
        parser.CreateNetworkFromBinaryFile("missing.tflite")
    parser.CreateNetworkFromBinaryFile(str(quantized_model))
    with pytest.raises(RuntimeError, match="no binding 'z'"):
        parser.GetNetworkInputBindingInfo(0, "z")
    binding = parser.GetNetworkInputBindingInfo(0, "t0")
    with pytest.raises(TypeError, match="uint8, not float64"):
        ann.make_input_tensors([binding], [np.zeros(108)])
    with pytest.raises(ValueError, match="108 elements"):
        ann.make_input_tensors([binding], [np.zeros(3, "uint8")])


def test_quantizing_rounds_halves_away_from_zero():
    values = 0.25, 0.75, -0.25, -0.75, 1e3, -9  # The results are those of pyarmnn 22.
    assert [ann.quantize(x, 0.5, 3, "uint8") for x in values] == [4, 5, 2, 1, 255, 0]
    assert ann.dequantize(7, 0.5, 3, "uint8") == 2
    with pytest.raises(ValueError, match="one of"):
        ann.quantize(1, 1, 0, "float32")
