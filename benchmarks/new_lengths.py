"""The time of MiniLM's first run at a length that it has not seen, beside that of its second.

    python benchmarks/new_lengths.py [--device cpu]

Five lengths go first. Then every other from 5 to 120 tokens is timed, in a seeded order.
"""

import argparse
import statistics
import time

import numpy as np

import clarinet

MODEL = "hf://Xenova/all-MiniLM-L6-v2/onnx/model.onnx"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    session = clarinet.Session(MODEL, device=parser.parse_args().device, fallback=False)
    random = np.random.default_rng(0)

    def milliseconds(length):
        tokens = random.integers(1000, 30000, (1, length))
        start = time.perf_counter()
        session(tokens, np.ones_like(tokens), np.zeros_like(tokens))
        return (time.perf_counter() - start) * 1e3

    times = [(milliseconds(n), milliseconds(n)) for n in random.permutation(range(5, 121))][5:]
    print(f"{session.device.name}; {len(times)} lengths\n")
    print("| run | median, ms | longest, ms |\n|---|--:|--:|")
    for name, column in zip(("first", "second"), zip(*times, strict=True), strict=True):
        print(f"| {name} | {statistics.median(column):.1f} | {max(column):.1f} |")


if __name__ == "__main__":
    main()
