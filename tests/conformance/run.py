"""Runs ONNX's node cases on the device, with fallback off.

It fails if a case is wrong, or if the cases that pass are not those in passing.txt.
"""

import argparse
import multiprocessing
import os
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from support.node_cases import cases, outcome

PASSING = Path(__file__).with_name("passing.txt")
# Neighbouring cases share kernels, so a worker takes a run of them.
CASES_IN_A_TASK = 16


def run(task):
    name, device = task
    return name, outcome(cases()[name], device)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--update", action="store_true", help="write passing.txt anew")
    arguments = parser.parse_args()
    os.environ.setdefault("CLARINET_CACHE_DIR", str(Path(__file__).parents[2] / "build/test-cache"))

    tasks = [(name, arguments.device) for name in cases()]
    # Unlike a Pool, the executor notices a worker that crashes.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as workers:
        outcomes = dict(workers.map(run, tasks, chunksize=CASES_IN_A_TASK))
    passed = {name for name, text in outcomes.items() if text == "passed"}
    for name in sorted(outcomes.keys() - passed):
        print(f"{name}: {' '.join(outcomes[name].split())[:300]}")
    counts = Counter(text.partition(":")[0] for text in outcomes.values())
    print(
        f"{len(passed)} of {len(outcomes)} pass ({len(passed) / len(outcomes):.1%}): {dict(counts)}"
    )

    if arguments.update:
        PASSING.write_text("".join(f"{name}\n" for name in sorted(passed)))
    listed = set(PASSING.read_text().splitlines())
    for change, names in (("no longer pass", listed - passed), ("newly pass", passed - listed)):
        if names:
            print(f"These {change}, so passing.txt is not true: {', '.join(sorted(names))}")
    sys.exit(bool(counts["wrong"] or listed != passed))


if __name__ == "__main__":
    main()
