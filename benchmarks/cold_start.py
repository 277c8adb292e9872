"""The time from a new process with empty caches to a model's first result, beside a release's.

    python benchmarks/cold_start.py --against RELEASE/src MODEL_FOLDER...

Each folder has a `model.*` and its `inputs.npz`. `git worktree add RELEASE COMMIT` gets a
release. Processor time and memory include the processes that build kernels. It needs Linux.
"""

import argparse
import compileall
import contextlib
import os
import re
import runpy
import select
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

PROGRAM = """
import sys, time, numpy, clarinet
clarinet.Session(sys.argv[1], device="cpu").run(None, dict(numpy.load(sys.argv[2])))
print(time.monotonic(), flush=True)
sys.stdin.read()
"""
BAR = 0.5
# Each look at the memory takes a few milliseconds from the cores that build.
SECONDS_BETWEEN_LOOKS = 0.25


class Start(NamedTuple):
    seconds: float
    processor_seconds: float
    own_mib: float
    """The peak of the program's own resident memory."""
    total_mib: float
    """The most that it and its descendants were seen to have, with shared pages counted once."""


def family(process):
    yield process
    with contextlib.suppress(OSError):
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from family(child)


def mib(process, file, field):
    with contextlib.suppress(OSError, TypeError):  # It may have ended.
        text = Path(f"/proc/{process}/{file}").read_text()
        return int(re.search(rf"^{field}:\s*(\d+)", text, re.MULTILINE)[1]) / 1024
    return 0


def total_mib(process):
    return sum(mib(x, "smaps_rollup", "Pss") for x in family(process))


def processor_seconds(process):
    """Its own, and those of the children that it has waited for."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def cold_start(sources, folder):
    (model,) = folder.glob("model.*")
    command = [sys.executable, "-c", PROGRAM, model, folder / "inputs.npz"]
    with tempfile.TemporaryDirectory() as scratch:
        caches = "CLARINET_CACHE_DIR", "POCL_CACHE_DIR", "XDG_CACHE_HOME"
        environment = os.environ | {x: f"{scratch}/{x}" for x in caches} | {"PYTHONPATH": sources}
        total, start, pipe = 0, time.monotonic(), subprocess.PIPE
        with subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe) as process:
            while not select.select([process.stdout], [], [], SECONDS_BETWEEN_LOOKS)[0]:
                total = max(total, total_mib(process.pid))
            if not (done := process.stdout.readline()):
                sys.exit(f"{model} has failed")
            return Start(
                float(done) - start,
                sum(map(processor_seconds, family(process.pid))),
                mib(process.pid, "status", "VmHWM"),
                max(total, total_mib(process.pid)),
            )


def installed(sources, folder):
    """A copy as pip leaves it: with what the wheel's build adds, and with its bytecode."""
    shutil.copytree(sources / "clarinet", folder / "clarinet")
    if (script := folder / "clarinet/kernels/codegen/templates.py").exists():
        runpy.run_path(script, run_name="__main__")
    compileall.compile_dir(folder, quiet=1, force=True)
    return str(folder)


def row(label, ours, theirs):
    pairs = [f"{a:.{n}f} / {b:.{n}f}" for a, b, n in zip(ours, theirs, (2, 2, 0, 0), strict=True)]
    cells = label, pairs[0], f"{ours.seconds / theirs.seconds:.2f}", *pairs[1:]
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--against", type=Path, required=True, help="a release's src folder")
    parser.add_argument("--turns", type=int, default=1, help="starts to take the median of")
    arguments = parser.parse_args()
    print("Each cell has this version's figure, and then the release's.\n")
    print("| model | seconds | quotient | processor seconds | own MiB | all processes' MiB |")
    print("|---|--:|--:|--:|--:|--:|")
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        sources = Path(__file__).resolve().parents[1] / "src", arguments.against
        versions = [installed(x, Path(scratch, str(i))) for i, x in enumerate(sources)]
        for folder in filter(Path.is_dir, arguments.folders):
            turns = [[cold_start(x, folder) for x in versions] for _ in range(arguments.turns)]
            results.append(np.median(turns, axis=0))
            row(folder.name, *(Start(*x) for x in results[-1]))
    means = np.apply_along_axis(statistics.geometric_mean, 0, results)
    row(f"geometric mean, with a bar of {BAR}", *(Start(*x) for x in means))


if __name__ == "__main__":
    main()
