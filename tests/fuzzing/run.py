"""Fuzz a front end: whatever the damage, a model either runs or raises a `clarinet.Error`, soon.

Each case follows from its number alone. A mutant is loaded, lowered to kernels for a CPU and for a
GPU, and run by the reference. With --on-device it runs there instead, which is for Oclgrind.
"""

import argparse
import faulthandler
import math
import resource
import signal
import struct
import sys
import traceback
import warnings
from collections import Counter
from random import Random

import numpy as np
from fuzzing import mutations, seeds

import clarinet
from clarinet import ModelError
from clarinet.ir import limits
from clarinet.ir.loop import all_nodes
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.lowering import why_unsupported
from clarinet.kernels.targets.families import CPU, DESKTOP_GPU
from clarinet.opencl import driver_errors
from clarinet.passes import optimize
from clarinet.runtime.executors.opencl import OpenCLExecutor
from clarinet.runtime.executors.reference import ReferenceExecutor
from clarinet.runtime.schedule import schedule

MOST_BYTES, MOST_SECONDS = 2 << 30, 30
LARGEST_RUN = 100_000
OUTCOMES = "ran", "refused", "too large to run", "failed"
SEEDS = {"onnx": seeds.onnx_seeds(), "tflite": seeds.tflite_seeds(), "armnn": seeds.armnn_seeds()}


class TooSlow(BaseException):
    pass


class TooLargeToRun(BaseException):
    """The mutant is within the limits, and would rightly take long."""


def mutant(front_end, number):
    random = Random(f"{front_end} {number}")
    while True:
        model, feed = random.choice(SEEDS[front_end])()
        if random.random() < 0.2:
            return mutations.damaged_bytes(seeds.serialize(model), random), feed
        for _ in range(random.choice([1, 1, 2, 3])):
            mutations.damage_a_field(model, random)
        try:
            return seeds.serialize(model), feed
        except (TypeError, ValueError, OverflowError, AttributeError, struct.error, ModelError):
            continue  # A file cannot say that.


def outcome(content, feed, device):
    try:
        session = clarinet.Session(content, device=device)
        session.run(None, {x.name: _input(x, feed) for x in session.get_inputs()})
    except TooLargeToRun:
        return "too large to run"
    except clarinet.Error as error:
        if "driver failed" in str(error):  # Our own kernel did not build.
            raise
        return "refused"
    return "ran"


def count_outcomes(front_end, numbers, device):
    counts = Counter()
    for number in numbers:
        content, feed = mutant(front_end, number)
        if device != "reference":
            print(f"case {number}", file=sys.stderr, flush=True)  # Among Oclgrind's reports.
        try:
            counts[outcome(content, feed, device)] += 1
        except (Exception, TooSlow):
            counts["failed"] += 1
            print(f"Case {number} failed:\n{traceback.format_exc(-4)}", flush=True)
    return counts


def _input(info, feed):
    sound = np.asarray(feed.get(info.name, np.arange(-2, 9)))
    if info.shape is None:
        return sound
    shape = [n if isinstance(n, int) else 2 for n in info.shape]
    if math.prod(n or 1 for n in shape) > LARGEST_RUN or len(shape) > 32:
        raise TooLargeToRun
    return np.resize(sound, shape).astype(info.dtype)


def _lower(graph):
    graph = optimize(graph)
    for profile in (CPU, DESKTOP_GPU):
        on_host = {x: why for x in all_nodes(graph) if (why := why_unsupported(x, profile))}
        schedule(graph, Emitter(profile), on_host)


def _watch(executor):
    compile = executor.compile

    def watched(self, traced):
        graph = traced.graph
        if executor is ReferenceExecutor:
            with driver_errors("lower the model"):
                _lower(graph)
        if any(_effort(node) > LARGEST_RUN for node in all_nodes(graph)):
            raise TooLargeToRun
        return compile(self, traced)

    executor.compile = watched


def _effort(node):
    window = getattr(node.primitive, "window", None)
    padded = (
        [*window.size, *window.stride, *window.dilation, *np.ravel(window.padding)]
        if window
        else []
    )
    return max(
        *(x.size for x in (*node.inputs, *node.outputs)),
        *(int(n) ** 2 * 10 for n in padded),
    )


def _in_time(numbers):
    for number in numbers:
        signal.alarm(MOST_SECONDS)
        yield number
    signal.alarm(0)


def _give_up(*_):
    raise TooSlow


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("front_end", choices=SEEDS)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--on-device", action="store_true")
    options = parser.parse_args()

    faulthandler.enable()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, _give_up)
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    limits.MOST_ROUNDS = 1000  # A loop that never ends takes all of them.
    _watch(OpenCLExecutor if options.on_device else ReferenceExecutor)
    numbers = _in_time(range(options.first, options.first + options.cases))
    counts = count_outcomes(
        options.front_end, numbers, "auto" if options.on_device else "reference"
    )
    print(", ".join(f"{counts[what]} {what}" for what in OUTCOMES))
    sys.exit(counts["failed"] > 0)


if __name__ == "__main__":
    main()
