"""Each family of ONNX operators against ONNX Runtime: one node, arrays in to arrays out, in turns.

    python benchmarks/operators.py [--device cpu] [--rows TopK Scatter ...]

It fails if outputs disagree, or if a row misses its bar. At the end it lists the rows that have
less than a quarter of ONNX Runtime's speed.
"""

import argparse
import os
import statistics
import sys

import numpy as np
import onnxruntime
import turns
from operator_rows import ROWS

import clarinet

TOLERANCE = 2e-4
FAR_BEHIND = 0.25


def agree(found, expected, row):
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        return False
    if row.is_random:
        return np.isclose(found.std(), expected.std(), 0.02)
    if expected.dtype.kind == "f":
        return turns.relative_l2([found], [expected]) <= TOLERANCE
    return np.abs(found.astype(np.int64) - expected).max() <= row.rounding


def checked_runs(name, row, session, inputs, threads):
    """Clarinet's run and the peer's."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    peer = onnxruntime.InferenceSession(row.model, options, providers=["CPUExecutionProvider"])
    runs = [lambda: session.run(None, inputs), lambda: peer.run(None, inputs)]
    if not all(agree(*pair, row) for pair in zip(*(run() for run in runs), strict=True)):
        sys.exit(f"{name}: the outputs disagree")
    return runs


def compare(name, row, arguments):
    with clarinet.Session(row.model, device=arguments.device, fallback=False) as session:
        runs = checked_runs(name, row, session, row.inputs, arguments.threads)
        ours, theirs = turns.median_times(runs, arguments.turns, 0.15, pause=False)
    cells = [name, *(f"{x:.2f}" for x in (ours * 1e3, theirs * 1e3, theirs / ours))]
    print("|", " | ".join(cells), "|", row.bar or "", "|", flush=True)
    return theirs / ours


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", nargs="+", default=[""], help="parts of the names of rows")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    names = [name for name in ROWS if any(part.lower() in name.lower() for part in arguments.rows)]
    if not names:
        parser.error("no row has such a name; there are:\n" + "\n".join(ROWS))
    turns.limit_pocl(arguments.threads)

    device = clarinet.to_device([0], arguments.device).device
    print(f"{device.name}; ONNX Runtime {onnxruntime.__version__}; {arguments.threads} threads\n")
    print("| operator | Clarinet, ms | ONNX Runtime, ms | ratio | bar |")
    print("|---|--:|--:|--:|--:|")
    ratios, missed = {}, []
    for name in names:
        ratios[name] = compare(name, row := ROWS[name](), arguments)
        missed += [name] * (ratios[name] < row.bar)
    behind = [f"{name} ({ratio:.2f})" for name, ratio in ratios.items() if ratio < FAR_BEHIND]
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios.values()):.2f}")
    print(f"Below {FAR_BEHIND}: {'; '.join(behind) or 'none'}")
    if missed:
        sys.exit(f"Below the bar: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
