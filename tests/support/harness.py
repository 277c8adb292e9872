"""The one harness for kernels: run cases on the device and compare with the NumPy reference.

Every input and output lies between guard regions. An input's guards are NaN, so that a stray read
spoils the result; an output's must come back untouched, and so must none of the output itself.
"""

import re
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
import pytest

from clarinet.ir.graph import Graph
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import TensorType
from clarinet.kernels.codegen.layout import ALIGNMENT
from clarinet.kernels.targets.families import (
    ADRENO,
    CPU,
    DESKTOP_GPU,
    INTEL,
    MALI_VALHALL,
    MOBILE_GPU,
    cpu_family,
)
from clarinet.runtime.device import choose_device, hardware_of
from clarinet.runtime.executable import KernelStep
from clarinet.runtime.executors import FallbackPolicy, OpenCLExecutor
from clarinet.runtime.guards import GuardedGraph
from clarinet.runtime.plan import Region
from clarinet.symbolic import ShapeEnv, simplified
from support.arrays import assert_close
from support.oclgrind import IS_WATCHING
from support.symbolic import Trace

# Oclgrind sees more than guards do, but only of what leaves a buffer.
GUARD = 0 if IS_WATCHING else 16 * ALIGNMENT
NAN_BYTE, POISON_BYTE = 0xFF, 0xFB
# The least that a board may have. Float64 and half arithmetic are off unless a driver reports them.
SMALL = replace(
    MALI_VALHALL, compute_units=4, max_group_size=64, local_memory=0, max_allocation=64 << 10
)
# So few work-items fill these that small cases get whole tiles, as well as low and split ones.
_QUICKLY_FILLED = {"items_to_fill_a_unit": 4}
PROFILES = {
    "cpu": CPU,
    "avx512": cpu_family(16, "x86_64"),
    "sse": cpu_family(4, "x86_64"),
    "neon": cpu_family(4, "aarch64"),
    "mobile": replace(MOBILE_GPU, compute_units=4, max_group_size=64, **_QUICKLY_FILLED),
    "mali": replace(SMALL, **_QUICKLY_FILLED),
    "adreno": replace(ADRENO, flush_interval=0, **_QUICKLY_FILLED),
    "desktop": replace(DESKTOP_GPU, compute_units=8),
    "intel": replace(INTEL, compute_units=6),
}


@dataclass
class Case:
    label: str
    function: object
    inputs: list


class Built:
    """An executable, and its launches as `steps`, each with its kernel's `name` and `source`."""

    def __init__(self, executable):
        self.executable = executable
        self.steps = [
            SimpleNamespace(name=x.kernel, source=executable.sources[x.kernel], **x._asdict())
            for x in executable.all_steps()
            if isinstance(x, KernelStep)
        ]


def hardware():
    return hardware_of(choose_device("auto"))


def needs_groups_of(work_items):
    if hardware().profile.max_group_size < work_items:
        pytest.skip(f"the device has no groups of {work_items} work-items")


def on_this_device(forced, **changes):
    """That profile, with what the default device needs."""
    real = hardware().profile
    return replace(
        forced,
        **{
            "has_float64": real.has_float64 and forced.local_memory > 0,
            "inline_builtins": real.inline_builtins and forced.declare_group_size,
            "has_avx512": real.has_avx512,
            "needs_aligned_halves": real.needs_aligned_halves,
            "has_persistent_kernel": real.has_persistent_kernel and forced.max_items_per_task == 1,
            "reads_in_place": real.reads_in_place and forced.max_items_per_task == 1,
            "max_group_size": min(forced.max_group_size, real.max_group_size),
            **changes,
        },
    )


def executor(profile=None, tuning="none", tuning_file=None, **changes):
    """An executor for the default device, with one of `PROFILES` forced on it."""
    profile = on_this_device(PROFILES[profile] if profile else hardware().profile, **changes)
    policy = FallbackPolicy(allowed=False)
    return OpenCLExecutor(hardware(), policy, tuning, tuning_file, profile=profile)


def trace(function, *arrays):
    inputs = tuple(Tensor(TensorType(x.shape, x.dtype)) for x in arrays)
    outputs = function(*inputs)
    return Graph(inputs, tuple(outputs) if isinstance(outputs, list | tuple) else (outputs,))


def compiled(runner, graph, env=None):
    return runner.compile(GuardedGraph(graph, env or ShapeEnv()))


def built(runner, graph):
    return Built(compiled(runner, graph).executable)


def plan_of(runner, graph):
    loaded = compiled(runner, graph)
    (stage,), (segment,) = loaded.stages, loaded._segments
    return segment.plan_for(stage.bind([]))


def check_cases(cases, profile=None, *, symbolic=False, others=(), **changes):
    """All cases run as one graph, so that their kernels are built as one program.

    With `symbolic`, which may be a function of an input's number and an axis, extents are free.
    Each of `others` is then a further list of all inputs, which the same executable has to serve.
    """
    runner, inputs = executor(profile, **changes), [x for case in cases for x in case.inputs]
    labels = []

    def together(*tensors):
        remaining, outputs = iter(tensors), []
        for case in cases:
            results = case.function(*(next(remaining) for _ in case.inputs))
            outputs += results if isinstance(results, list | tuple) else [results]
            labels.extend([case.label] * (len(outputs) - len(labels)))
        return outputs

    if symbolic:
        free = symbolic if callable(symbolic) else lambda i, axis: inputs[i].shape[axis] > 1
        traced = Trace(together, inputs, free, "none" if others else runner.specialization)
        loaded = compiled(runner, traced.graph.mapped_extents(simplified), traced.env)
        references = (trace(together, *arrays) for arrays in (inputs, *others))
    else:
        references = [trace(together, *inputs)]
        loaded = compiled(runner, references[0])
    _check_demands(loaded.executable, runner.profile)
    for graph, arrays in zip(references, (inputs, *others), strict=True):
        _check_run(loaded, arrays, graph.evaluate(arrays), labels)
    return Built(loaded.executable)


def _check_run(loaded, inputs, expected, labels):
    context, (stage,), (segment,) = hardware().open(), loaded.stages, loaded._segments
    binding = stage.bind([n for x in inputs for n in x.shape])
    assert binding, f"a guard refuses the shapes {[x.shape for x in inputs]}"
    sources = [_guarded(context, np.frombuffer(x.tobytes(), np.uint8), NAN_BYTE) for x in inputs]
    poison = [np.full(x.nbytes, POISON_BYTE, np.uint8) for x in expected]
    results = [_guarded(context, x, POISON_BYTE) for x in poison]
    places = loaded._bind(list(binding.sizes)).places | dict(enumerate([*sources, *results]))
    segment.plan_for(binding).enqueue(binding, places)

    for label, region, wanted in zip(labels, results, expected, strict=True):
        stored = context.read(region.buffer, wanted.nbytes + 2 * GUARD, np.dtype(np.uint8))
        before, found, after = np.split(stored, [GUARD, GUARD + wanted.nbytes])
        assert (np.append(before, after) == POISON_BYTE).all(), f"{label}: wrote outside its output"
        assert wanted.dtype != bool or (found <= 1).all(), f"{label}: a boolean is not 0 or 1"
        assert_close(found.view(wanted.dtype).reshape(wanted.shape), wanted, label)


def _check_demands(executable, profile):
    """The driver would take what the profile lacks."""
    lacking = ["local"] * (not profile.local_memory) + ["double"] * (not profile.has_float64)
    lacking += ["long", "ulong", "convert_long"] * (not profile.has_int64)
    for step in Built(executable).steps:
        assert step.group_size <= profile.max_group_size
        words = re.findall("[a-z_]+", re.sub("//.*", "", step.source))
        assert not set(lacking).intersection(words), step.source


def _guarded(context, content, fill):
    return Region(context.upload(np.pad(content, GUARD, constant_values=fill)), GUARD)


def count(built, kernel):
    return sum(step.name.startswith(kernel) for step in built.steps)
