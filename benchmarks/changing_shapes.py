"""Streams of new shapes, builds included, against ONNX Runtime. Both have their default settings.

    python benchmarks/changing_shapes.py [--device cpu] [--rows minilm gru ...] [--warm]

Each row has a process of its own and empty caches. Three shapes warm it up, and every call after
them is timed. A second table compares a new shape with a repeated one, after `Session.prepare`.
The recognizer is that of the package `rapidocr` or `rapidocr_onnxruntime`, or else `--ocr FILE`.
"""

import argparse
import itertools
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import turns
from workloads import WORKLOADS

import clarinet

TOLERANCE = 2e-4
WARM_UP_SHAPES, CALLS_PER_TURN, CHECKS_WITHOUT_NOISE = 3, 10, 3
CACHE_VARIABLES = "CLARINET_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"


def timed(session, feed):
    start = time.perf_counter()
    outputs = session.run(None, feed)
    return time.perf_counter() - start, outputs


def open_peer(workload):
    onnxruntime.set_default_logger_severity(3)
    return onnxruntime.InferenceSession(workload.model, providers=["CPUExecutionProvider"])


def checked_error(workload, found, expected):
    if (ours := [x.shape for x in found]) != (theirs := [x.shape for x in expected]):
        sys.exit(f"{workload.label}: the outputs have shapes {ours}, and not {theirs}")
    is_same = all(map(np.array_equal, found, expected))  # They may be empty.
    if not (error := 0 if is_same else turns.relative_l2(found, expected)) <= TOLERANCE:
        sys.exit(f"{workload.label}: the outputs disagree, with a relative L2 error of {error:.1e}")
    return error


def against_the_peer(workload, arguments):
    engines = clarinet.Session(workload.model, device=arguments.device), open_peer(workload)
    stream = workload.stream(WARM_UP_SHAPES + arguments.calls)
    for feed, engine in itertools.product(itertools.islice(stream, WARM_UP_SHAPES), engines):
        engine.run(None, feed)

    def turn(engine, feeds):
        time.sleep(turns.PAUSE_BETWEEN_TURNS)
        return [timed(engine, feed) for feed in feeds]

    times, errors = [], []
    while feeds := list(itertools.islice(stream, CALLS_PER_TURN)):
        for ours, theirs in zip(*(turn(x, feeds) for x in engines), strict=True):
            times.append((ours[0], theirs[0]))
            if not workload.without_noise:
                errors.append(checked_error(workload, ours[1], theirs[1]))
    if workload.without_noise:  # Afterwards, so that no timed call finds its shape prepared.
        for feed in list(workload.stream(WARM_UP_SHAPES + CHECKS_WITHOUT_NOISE))[WARM_UP_SHAPES:]:
            outputs = (x.run(None, feed | workload.without_noise) for x in engines)
            errors.append(checked_error(workload, *outputs))
    ours, theirs = np.transpose(times) * 1e3
    cells = f"{len(times)} | {ours.mean():.2f} | {theirs.mean():.2f}"
    return f"{cells} | {theirs.sum() / ours.sum():.3f} | {ours.max():.1f} | {max(errors):.0e}"


def after_prepare(workload, arguments):
    session = clarinet.Session(workload.model, device=arguments.device)
    start = time.perf_counter()
    session.prepare(workload.ranges)
    preparing = time.perf_counter() - start
    times = [
        [timed(session, feed)[0] * 1e3 for _ in range(2)]
        for feed in workload.stream(arguments.calls)
    ]
    peer = open_peer(workload)  # Only now, since its threads spin.
    for feed in workload.stream(WARM_UP_SHAPES):
        checked_error(workload, session.run(None, feed), peer.run(None, feed))
    new, repeated = zip(*times, strict=True)
    first, second = statistics.median(new), statistics.median(repeated)
    cells = f"{preparing:.1f} | {first:.2f} | {second:.2f}"
    return f"{cells} | {first / second:.2f} | {first - second:.2f} | {max(new):.1f}"


def workload_of(name, arguments):
    return WORKLOADS[name](getattr(arguments, name, None))


def print_row(measure, name, arguments, scratch):
    """In a new process, whose driver has not read these variables yet."""
    if not arguments.warm:
        os.environ.update({x: tempfile.mkdtemp(dir=scratch) for x in CACHE_VARIABLES})
    workload = workload_of(name, arguments)
    print(f"| {workload.label} | {measure(workload, arguments)} |", flush=True)


def print_table(measure, names, arguments, *headers):
    if names:
        print(f"\n| work | {' | '.join(headers)} |\n|---|{'--:|' * len(headers)}", flush=True)
    spawn = multiprocessing.get_context("spawn")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1, spawn) as process:
            process.submit(print_row, measure, name, arguments, scratch).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rows", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    tables = ["stream", "prepared"]
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--calls", type=int, default=60, help="new shapes in each stream")
    parser.add_argument("--warm", action="store_true", help="use your caches, not empty ones")
    for name in ("minilm", "ocr", "piper"):
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help="a local ONNX file")
    if (arguments := parser.parse_args()).calls < 1:
        parser.error("--calls must be at least 1")

    device = clarinet.to_device([0], arguments.device).device
    print(f"{device.name}; ONNX Runtime {onnxruntime.__version__}")
    workloads = {name: x for name in arguments.rows if (x := workload_of(name, arguments))}
    if "ocr" in arguments.rows and "ocr" not in workloads:
        print("The recognizer is skipped: install rapidocr, or pass --ocr FILE.")
    if "stream" in arguments.tables:
        headers = "calls", "Clarinet, mean ms", "ONNX Runtime, mean ms", "ratio"
        headers += "longest call, ms", "relative L2"
        print_table(against_the_peer, list(workloads), arguments, *headers)
    if "prepared" in arguments.tables:
        headers = "`prepare`, s", "new shape, median ms", "repeated, median ms", "quotient"
        headers += "difference, ms", "longest call, ms"
        names = [name for name, x in workloads.items() if x.ranges]
        print_table(after_prepare, names, arguments, *headers)


if __name__ == "__main__":
    main()
