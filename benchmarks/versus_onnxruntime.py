"""Clarinet against ONNX Runtime's CPU provider: arrays in to arrays out, taken in turns.

    python benchmarks/versus_onnxruntime.py [--device cpu] [MODEL_FOLDER ...]

ResNet-50 always runs. A model folder holds `model.onnx` and `inputs.npz`.
"""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path

import networks
import numpy as np
import onnxruntime

import clarinet

TOLERANCE = 2e-4
# ONNX Runtime's threads spin for a while after a run, and would slow down the next turn.
PAUSE_BETWEEN_TURNS = 0.3


def median_times(runs, turns, seconds_per_turn=0.5):
    samples = [[] for _ in runs]
    for _ in range(turns):
        for run, times in zip(runs, samples, strict=True):
            time.sleep(PAUSE_BETWEEN_TURNS)
            run()
            end = time.perf_counter() + seconds_per_turn
            while (start := time.perf_counter()) < end:
                run()
                times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in samples]


def compare(name, model, inputs, arguments):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    options.log_severity_level = 3
    peer = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    with clarinet.Session(model, device=arguments.device, fallback=False) as session:
        runs = [lambda: session.run(None, inputs), lambda: peer.run(None, inputs)]
        found, expected = (np.concatenate([x.ravel() for x in run()]) for run in runs)
        error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
        if not error <= TOLERANCE:
            sys.exit(f"{name}: the outputs disagree, with a relative L2 error of {error:.1e}")
        ours, theirs = median_times(runs, arguments.turns)
    print(f"| {name} | {ours * 1e3:.2f} | {theirs * 1e3:.2f} | {theirs / ours:.2f} | {error:.0e} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--turns", type=int, default=8)
    arguments = parser.parse_args()
    # PoCL reads the first from version 4 on, and the second before.
    for variable in ("POCL_CPU_MAX_CU_COUNT", "POCL_MAX_PTHREAD_COUNT"):
        os.environ[variable] = str(arguments.threads)

    device = clarinet.to_device([0], arguments.device).device
    print(f"{device.name}; ONNX Runtime {onnxruntime.__version__}; {arguments.threads} threads\n")
    print("| model | Clarinet, ms | ONNX Runtime, ms | speed ratio | relative L2 |")
    print("|---|--:|--:|--:|--:|")
    image = np.random.default_rng(1).standard_normal((1, 3, 224, 224), np.float32)
    compare("ResNet-50", networks.resnet50(), {"image": image}, arguments)
    for folder in arguments.folders:
        inputs = dict(np.load(folder / "inputs.npz"))
        compare(folder.name, str(folder / "model.onnx"), inputs, arguments)


if __name__ == "__main__":
    main()
