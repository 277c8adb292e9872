"""Clarinet against PyTorch on one NVIDIA GPU: data on the device, one synchronization a run.

    python benchmarks/versus_pytorch.py [--int8 MODEL_FOLDER] [--drawn SEED] [ROW ...]

A row is such as resnet50:fp16:32 or timm/dla34:fp16:1. Each has a process, so that all compile at
the same time; they are timed one after another, once all is quiet. With --drawn, the rows are six
networks of timm's, of different kinds. Nothing has been tuned on those of seed 0. The folder of an
int8 MobileNetV2 holds model.tflite, inputs.npz and expected.npz.
"""

import argparse
import copy
import multiprocessing
import statistics
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import opencl_peers
import torch
import torch._inductor.config
import torch_networks

import clarinet

# What the fp16 rows aim at: a ratio to torch.compile, or else to PyTorch.
COMPILED_BARS = dict.fromkeys(["resnet50", "mobilenet_v2", "efficientnet_b0"], 1.15)
BARS = dict.fromkeys(["bert", "vit_b_16", "densenet121"], 1.0)
DRAWN_BAR, DRAWN_MEAN_BAR = 0.9, 1.6
ROWS = [
    *(f"{name}:fp32:{batch}" for name in ("resnet50", "mobilenet_v2") for batch in (1, 32)),
    *(f"{name}:fp16:{batch}" for name in COMPILED_BARS | BARS for batch in (1, 32)),
]
STAGES = 4
TOLERANCES = {"fp32": 2e-4, "tf32": 2e-2, "fp16": 2e-2}


def median_milliseconds(runs, turns=5, seconds_per_turn=0.1):
    samples = [[] for _ in runs]
    for _ in range(turns):
        for run, times in zip(runs, samples, strict=True):
            run()
            end = time.perf_counter() + seconds_per_turn
            while (start := time.perf_counter()) < end:
                run()
                times.append(time.perf_counter() - start)
    return [1e3 * statistics.median(times) for times in samples]


def checked(label, found, expected, precision):
    error = np.linalg.norm(np.asarray(found, np.float32) - expected) / np.linalg.norm(expected)
    if not error <= TOLERANCES[precision]:
        raise AssertionError(f"{label} is off by a relative L2 error of {error:.1e}")
    return error


def on_device(session, arrays):
    """The first output, and a function that makes one whole run."""
    inputs, wait = (
        [clarinet.to_device(x, session.device) for x in arrays],
        session.device.synchronize,
    )
    return session(*inputs).numpy(), lambda: (session(*inputs), wait())


def as_graph(model, inputs):
    """The same for a model that is replayed as a CUDA graph."""
    # A tensor that the model made on the CPU could not be copied while it is captured.
    with torch.device("cuda"), torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            model(*inputs)
    torch.cuda.synchronize()
    with torch.device("cuda"), torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        output = model(*inputs)
    graph.replay()
    return output.cpu().numpy(), lambda alive=(model, inputs): (
        graph.replay(),
        torch.cuda.synchronize(),
    )


def for_gpu(model, inputs, precision):
    model, inputs = copy.deepcopy(model).cuda(), [x.cuda() for x in inputs]
    if precision != "fp16":
        return model, inputs
    options = {"dtype": torch.float16, "memory_format": torch.channels_last}
    return model.to(**options), [x.to(**options) if x.ndim == 4 else x for x in inputs]


def in_full_precision(model, inputs):
    """Without cuDNN, so that no contestant is checked against itself."""
    model, inputs = for_gpu(model, inputs, "fp32")
    with torch.backends.cudnn.flags(enabled=False):
        return model(*inputs).cpu().numpy()


def in_step(row, arguments, gpu, all_ready):
    """No row starts a stage before all have ended the last one. One that fails stops no other."""
    torch.set_grad_enabled(False)
    stages, result = measure(row, arguments, gpu), None
    for _ in range(STAGES):
        try:
            result = next(stages, None)
        except Exception:
            print(f"{row} has failed: {traceback.format_exc(-3)[-1000:]}", file=sys.stderr)
        all_ready.wait()  # After the last too, as a process that ends would disturb a timing.
    return result


def measure(row, arguments, gpu):
    """Its last stage yields the ratio to PyTorch, the row's line, and any further lines."""
    name, precision, batch = row.split(":")
    torch.set_num_threads(2)
    model, inputs = torch_networks.network(name), torch_networks.inputs(name, int(batch))
    arrays = [x.numpy() for x in inputs]
    exported = torch_networks.export(model, torch_networks.inputs(name, 2))
    session = clarinet.Session(exported, device="gpu", fallback=False, precision=precision)
    session.prepare(arrays)
    expected = in_full_precision(model, inputs)
    torch.backends.cudnn.benchmark = torch._inductor.config.freezing = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    yield
    with gpu:  # cuDNN picks its kernels by timing them.
        peer, peer_inputs = for_gpu(model, inputs, precision)
        contestants = [on_device(session, arrays), as_graph(peer, peer_inputs)]
    yield
    is_compiled = arguments.compile and precision == "fp16" and name in COMPILED_BARS
    if is_compiled:
        contestants.append(as_graph(torch.compile(peer), peer_inputs))
    outputs, runs = zip(*contestants, strict=True)
    error, *_ = [
        checked(f"{row}, column {i}", x, expected, precision) for i, x in enumerate(outputs)
    ]
    yield

    with gpu:
        ours, *theirs = median_milliseconds(runs)
        peers = [f"{time:.3f} | {time / ours:.2f}" for time in theirs] + ["|"] * (not is_compiled)
        bar = COMPILED_BARS[name] if is_compiled else BARS.get(name, "")
        cells = name, precision, batch, f"{ours:.3f}", *peers, bar, f"{error:.0e}"
        lines = [f"| {' | '.join(map(str, cells))} |"]
        if row == "mobilenet_v2:fp32:1" and arguments.int8:
            lines.append(against_int8(arguments.int8, runs[0]))
        if row == "resnet50:fp32:1" and arguments.opencl_peers:
            lines += against_opencl_engines(session, model, inputs, expected)
    yield theirs[0] / ours, *lines


def against_int8(folder, float_run):
    session = clarinet.Session(folder / "model.tflite", device="gpu", fallback=False)
    found, run = on_device(session, np.load(folder / "inputs.npz").values())
    np.testing.assert_array_equal(found, *np.load(folder / "expected.npz").values())
    integer, real = median_milliseconds([run, float_run])
    return f"int8 MobileNetV2: {integer:.3f} ms; fp32 {real:.3f} ms; ratio {real / integer:.2f}"


def against_opencl_engines(session, model, inputs, expected):
    exported, image = torch_networks.export(model, inputs, any_batch=False), inputs[0].numpy()

    def stream(frames=20):
        for future in [session.run_async(None, {"input0": image}) for _ in range(frames)]:
            future.result()

    ours, streamed = median_milliseconds([lambda: session(image), stream])
    lines = [f"ResNet-50 fp32, host arrays: {ours:.3f} ms; with run_async {streamed / 20:.3f} ms"]
    for engine in opencl_peers.ENGINES:
        device, output, milliseconds = opencl_peers.measure(engine, exported, image)
        checked(engine, output, expected, "fp32")
        lines.append(
            f"{engine} on {device}: {milliseconds:.1f} ms; ratio {milliseconds / ours:.1f}"
        )
    return lines


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", default=ROWS)
    parser.add_argument("--int8", type=Path)
    parser.add_argument("--no-compile", dest="compile", action="store_false")
    parser.add_argument("--no-opencl-peers", dest="opencl_peers", action="store_false")
    parser.add_argument("--drawn", type=int, metavar="SEED")
    arguments = parser.parse_args()
    if arguments.drawn is not None:
        names = torch_networks.drawn(arguments.drawn)
        arguments.rows = [f"{name}:fp16:{batch}" for name in names for batch in (1, 32)]

    count, context = len(arguments.rows), multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(count, context) as pool:
        gpu, all_ready = manager.Lock(), manager.Barrier(count)
        futures = [pool.submit(in_step, row, arguments, gpu, all_ready) for row in arguments.rows]
        results = [result for x in futures if (result := x.result())]
    print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}\n")
    columns = ["model", "precision", "batch", "Clarinet, ms", "PyTorch, ms", "ratio"]
    columns += ["torch.compile, ms", "ratio", "bar", "relative L2"]
    print(f"| {' | '.join(columns)} |\n|---|---|{'--:|' * (len(columns) - 2)}")
    print(*(x[1] for x in results), "", sep="\n")
    print(*(line for x in results for line in x[2:]), sep="\n")
    if arguments.drawn is not None:
        ratios = [x[0] for x in results]
        print(f"The lowest ratio is {min(ratios):.2f} (bar {DRAWN_BAR}), and the", end=" ")
        print(f"geometric mean {statistics.geometric_mean(ratios):.2f} (bar {DRAWN_MEAN_BAR}).")
    sys.exit(len(results) < count)


if __name__ == "__main__":
    main()
