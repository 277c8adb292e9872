"""Clarinet against the CPU engines: arrays in to arrays out, on as many threads, taken in turns.

    python benchmarks/versus_onnxruntime.py [MODEL_FOLDER ...] [--minilm FILE] [--only NAME ...]

The peer is ONNX Runtime, or for a TFLite model LiteRT with XNNPACK. OpenVINO runs too if it is
installed. ResNet-50, MobileNetV2 and MiniLM, on 128 tokens, need no folder. A model folder holds
`inputs.npz`, and `model.onnx` or `model.tflite`.
"""

import argparse
import functools
import importlib.util
import os
import sys
from pathlib import Path

import networks
import numpy as np
import onnxruntime
import turns
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import clarinet
from clarinet import hub

TOLERANCE = 2e-4
BARS = {
    "ResNet-50": 1.25,
    "MobileNetV2": 1.2,
    "MiniLM": 1.2,
    "yolox_nano_float32": 1.4,
    "mobilenet_v2_int8": 1.0,
    "kws_dscnn_int8": 0.8,
    "mnist_lstm_float32": 0.8,
    "resnet8_cifar_float32": 0.8,
}
"""The least that the peer's time over Clarinet's should be."""
HAS_OPENVINO = importlib.util.find_spec("openvino") is not None


def onnxruntime_run(model, inputs, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    peer = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: peer.run(None, inputs)


def litert_run(model, inputs, threads, kernels=OpResolverType.AUTO):
    peer = Interpreter(model, num_threads=threads, experimental_op_resolver_type=kernels)
    peer.allocate_tensors()
    given = [(x["index"], inputs[x["name"]]) for x in peer.get_input_details()]
    outputs = [x["index"] for x in peer.get_output_details()]

    def run():
        for index, value in given:
            peer.set_tensor(index, value)
        peer.invoke()
        return [peer.get_tensor(index) for index in outputs]

    return run


def openvino_run(model, inputs, threads):
    """None if it cannot run the model."""
    sys.modules["openvino_telemetry"] = None  # Or importing it would report to its makers.
    import openvino

    options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    try:
        core = openvino.Core()
        request = core.compile_model(core.read_model(model), "CPU", options).create_infer_request()
        request.infer(inputs)
    except RuntimeError:
        return None
    return lambda: request.infer(inputs)


def compare(name, model, inputs, arguments):
    setting = model, inputs, arguments.threads
    is_tflite = isinstance(model, str) and model.endswith(".tflite")
    peer = litert_run(*setting) if is_tflite else onnxruntime_run(*setting)
    # XNNPACK rounds integers in its own way.
    oracle = litert_run(*setting, OpResolverType.BUILTIN_REF) if is_tflite else peer
    with clarinet.Session(model, device=arguments.device, fallback=False) as session:
        error = turns.relative_l2(session.run(None, inputs), oracle())
        if not error <= TOLERANCE:
            sys.exit(f"{name}: the outputs disagree, with a relative L2 error of {error:.1e}")
        runs = [lambda: session.run(None, inputs), peer, HAS_OPENVINO and openvino_run(*setting)]
        ours, theirs, *others = turns.median_times([run for run in runs if run], arguments.turns)
    cells = [name, f"{ours * 1e3:.3f}", "LiteRT" if is_tflite else "ONNX Runtime"]
    bar = BARS.get(name, 0)
    verdict = f"{bar}{', missed' * (theirs / ours < bar)}" if bar else ""
    cells += [f"{theirs * 1e3:.3f}", f"{theirs / ours:.2f}", verdict]
    cells += [cell for x in others for cell in (f"{x * 1e3:.3f}", f"{x / ours:.2f}")]
    cells += ["", ""] * (HAS_OPENVINO - len(others))
    print("|", " | ".join(cells), f"| {error:.0e} |" if error else "| 0 |", flush=True)


def models(arguments):
    """By name, what gives each model and its inputs."""
    random = np.random.default_rng(1)
    image = {"image": random.standard_normal((1, 3, 224, 224), np.float32)}
    ids = random.integers(1000, 30000, (1, 128))
    text = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}

    def minilm():
        file = arguments.minilm or hub.download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        return str(file), text

    def in_folder(folder):
        (model,) = folder.glob("model.*")
        return str(model), dict(np.load(folder / "inputs.npz"))

    return {
        "ResNet-50": lambda: (networks.resnet50(), image),
        "MobileNetV2": lambda: (networks.mobilenet_v2(), image),
        "MiniLM": minilm,
        **{x.name: functools.partial(in_folder, x) for x in arguments.folders},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--turns", type=int, default=6)
    parser.add_argument("--minilm", type=Path, help="a local copy, instead of the download")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these rows, or `bars`")
    arguments = parser.parse_args()
    turns.limit_pocl(arguments.threads)

    device = clarinet.to_device([0], arguments.device).device
    print(f"{device.name}; ONNX Runtime {onnxruntime.__version__}; {arguments.threads} threads\n")
    further = " OpenVINO, ms | ratio |" * HAS_OPENVINO
    print(f"| model | Clarinet, ms | peer | ms | ratio | bar |{further} relative L2 |")
    print("|---|--:|---|" + "--:|" * (4 + 2 * HAS_OPENVINO))
    known = models(arguments)
    for name in BARS if arguments.only == ["bars"] else arguments.only or known:
        if name not in known:
            sys.exit(f"{name}: give its folder too")
        compare(name, *known[name](), arguments)


if __name__ == "__main__":
    main()
