"""Start-up, memory and scaling on the CPU, each in a new process, beside ONNX Runtime.

    python benchmarks/fresh_process.py [MODEL_FOLDER]

The warm start is that of the folder's `model.onnx` on its `inputs.npz`, or else of MobileNetV2.
"""

import argparse
import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import networks
import numpy as np
import turns

import clarinet
from clarinet.runtime import planner
from clarinet.runtime.memory import largest_live_set

OPENINGS = {
    "Clarinet": "import clarinet\nsession = clarinet.Session(model, device='cpu')",
    "ONNX Runtime": "import onnxruntime\nsession = onnxruntime.InferenceSession(model)",
}
# The kernel's own count: getrusage would report this process's peak, which a child inherits.
PROGRAM = """
import json, sys, time, numpy
model, inputs = sys.argv[1], dict(numpy.load(sys.argv[2]))
{opening}
session.run(None, inputs)
done = time.monotonic()
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(json.dumps([done, int(peak.split()[1]) / 1024]))
"""
# Imports are told apart: Python runs the set-up of an extension module with the GIL in hand.
PAUSES = """
import sys, threading, time, numpy, clarinet
model, inputs = sys.argv[1], dict(numpy.load(sys.argv[2]))
def tick(done, pauses):
    while not done.is_set():
        start = time.perf_counter()
        time.sleep(0.001)
        pauses.append(time.perf_counter() - start)
for work in (
    lambda: (clarinet.Session, __import__("onnx")),
    lambda: clarinet.Session(model, device="cpu").run(None, inputs),
):
    done, pauses = threading.Event(), []
    (thread := threading.Thread(target=tick, args=(done, pauses), daemon=True)).start()
    work()
    done.set()
    thread.join()
    print(max(pauses))
"""
LONGEST_PAUSE_WANTED = 0.25


def first_result(engine, folder, **environment):
    """The seconds from starting a process to its first result, and its peak resident MiB."""
    program = PROGRAM.format(opening=OPENINGS[engine])
    command = [sys.executable, "-c", program, folder / "model.onnx", folder / "inputs.npz"]
    start = time.monotonic()
    done, peak = json.loads(subprocess.check_output(command, env=os.environ | environment))
    return done - start, peak


def longest_pauses(folder, scratch):
    """The most seconds that another thread stands still in the imports, and in a cold start."""
    command = [sys.executable, "-c", PAUSES, folder / "model.onnx", folder / "inputs.npz"]
    caches = dict.fromkeys(("CLARINET_CACHE_DIR", "POCL_CACHE_DIR"), tempfile.mkdtemp(dir=scratch))
    return map(float, subprocess.check_output(command, env=os.environ | caches).split())


def in_turns(folder, count):
    """For each engine, the medians of `first_result` with warm caches."""
    rounds = [[first_result(engine, folder) for engine in OPENINGS] for _ in range(count + 1)]
    return np.median(rounds[1:], axis=0)


def saved(folder, model, shape):
    folder.mkdir()
    (folder / "model.onnx").write_bytes(model)
    np.savez(
        folder / "inputs.npz", image=np.random.default_rng(1).standard_normal(shape, np.float32)
    )
    return folder


def opened(folder):
    """A function that runs the model, its activations' MiB, and the least that they could take."""
    plans, plan_memory = [], planner.plan_memory

    def recorded(uses, limit):
        memory = plan_memory(uses, limit)
        live = largest_live_set(uses)
        plans.append((sum(memory.arena_sizes) / 2**20, live / 2**20))
        return memory

    planner.plan_memory = recorded
    session = clarinet.Session(folder / "model.onnx", device="cpu")
    planner.plan_memory = plan_memory
    inputs = dict(np.load(folder / "inputs.npz"))
    return lambda: session.run(None, inputs), *plans[0]


def row(label, ours, peer, theirs, unit):
    print(f"| {label} | {ours:.3g} {unit} | {peer} | {theirs:.3g} {unit} | {ours / theirs:.2f} |")


def measure(scratch, small, count):
    image = 1, 3, 224, 224
    small = small or saved(scratch / "MobileNetV2", networks.mobilenet_v2(), image)
    print("| measure | Clarinet | against | its figure | quotient |\n|---|--:|---|--:|--:|")
    (ours, _), (theirs, _) = in_turns(small, count)
    row(f"first result of {small.name}, warm cache", ours, "ONNX Runtime", theirs, "s")
    importing, pause = longest_pauses(small, scratch)
    row("longest pause of another thread, cold cache", pause, "the aim", LONGEST_PAUSE_WANTED, "s")
    row("the same, in the imports before it", importing, "the aim", LONGEST_PAUSE_WANTED, "s")

    resnet = saved(scratch / "resnet", networks.resnet50(), image)
    caches = (
        {name: str(scratch / f"cache{i}") for name in ("CLARINET_CACHE_DIR", "POCL_CACHE_DIR")}
        for i in range(3)
    )
    cold, cold_peak = map(
        statistics.median,
        zip(*(first_result("Clarinet", resnet, **x) for x in caches), strict=True),
    )
    (warm, peak), (theirs, their_peak) = in_turns(resnet, 3)
    row("first result of ResNet-50, cold cache", cold, "ONNX Runtime", theirs, "s")
    row("the same, warm cache", warm, "ONNX Runtime", theirs, "s")
    row("its peak resident memory, cold cache", cold_peak, "ONNX Runtime", their_peak, "MiB")
    row("the same, warm cache", peak, "ONNX Runtime", their_peak, "MiB")
    run, activations, live = opened(resnet)
    row("its activations", activations, "the largest live set", live, "MiB")

    for label, shape in (
        ("batch 10", (10, *image[1:])),
        ("560x896, 10 times the pixels", (1, 3, 560, 896)),
    ):
        larger = saved(scratch / label, networks.resnet50(shape[0], shape[2:]), shape)
        larger_run, larger_activations, _ = opened(larger)
        ours, base = turns.median_times([larger_run, run], count, seconds_per_turn=1)
        row(f"{label}: time", ours * 1e3, "one 224x224 image", base * 1e3, "ms")
        row("activations", larger_activations, "one 224x224 image", activations, "MiB")
        row(
            "peak resident memory",
            first_result("Clarinet", larger)[1],
            "one 224x224 image",
            peak,
            "MiB",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--turns", type=int, default=9)
    arguments = parser.parse_args()
    # As pip does for an installed package, though not for an editable one.
    compileall.compile_dir(Path(clarinet.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), arguments.folder, arguments.turns)


if __name__ == "__main__":
    main()
