"""The megakernel. Choosing its steps needs no GPU, and running it needs one of NVIDIA's."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support import kernel_cases
from support.arrays import Random
from support.harness import PROFILES, Built, Case, check_cases, hardware, trace

import clarinet
from clarinet import nn
from clarinet.frontends import control
from clarinet.ir.tensor import as_tensor
from clarinet.kernels.codegen.emitter import Launch
from clarinet.kernels.codegen.megakernel import NARROW, WIDE, routine_of
from clarinet.runtime import compiler, megakernel
from clarinet.runtime.executable import LoopStep
from clarinet.runtime.executors import FallbackPolicy
from clarinet.runtime.guards import GuardedGraph
from clarinet.runtime.overflow import OverflowRecord
from clarinet.symbolic import ShapeEnv

GPU = replace(PROFILES["desktop"], has_grid_barrier=True)


def chain(length, width=96):
    """Each step reads all that the last one has stored."""
    weights = Random()(length, width, width) / np.sqrt(np.float32(width))

    def layers(x):
        for matrix in weights:
            x = nn.tanh(x @ matrix).transpose(1, 0)
        return x

    return Case("chain", layers, [Random()(width, width)])


def softmaxes(length):
    def layers(x):
        for i in range(length):
            x = nn.softmax(x * 3, i % 2)
        return x

    return layers


def assembled(function, shape, profile=GPU):
    traced = GuardedGraph(trace(function, np.zeros(shape, np.float32)), ShapeEnv())
    lowering = compiler.Lowering(traced, profile, FallbackPolicy(allowed=False), OverflowRecord())
    return lowering.assembled(profile)[0]


def kernel(body, group_size=64):
    return Launch("k", f"kernel void k(global int *x) {{ {body} }}", 64, group_size, (), (), ())


def test_a_long_run_of_small_steps_needs_only_the_megakernel():
    executable = assembled(softmaxes(10), (64, 64))
    assert len(Built(executable).steps) >= 10
    assert list(executable.launched) == [executable.persistent.kernel]
    assert executable.persistent.workers == GPU.compute_units


@pytest.mark.parametrize(
    ("length", "shape", "profile"),
    [(2, (64, 64), GPU), (10, (2048, 2048), GPU), (10, (64, 64), PROFILES["desktop"])],
    ids=["short", "large", "no barrier"],
)
def test_other_steps_stay_launches(length, shape, profile):
    assert assembled(softmaxes(length), shape, profile).persistent is None


@pytest.mark.parametrize(("width", "is_merged"), [(64, True), (192, False)])
def test_a_run_that_mostly_multiplies_stays_launches(width, is_merged):
    executable = assembled(chain(10, width).function, (width, width))
    assert bool(executable.persistent) == is_merged


@pytest.mark.parametrize(("units", "group_size"), [(512, NARROW), (4, WIDE)])
def test_its_groups_are_wide_where_steps_would_take_several_rounds(units, group_size):
    executable = assembled(softmaxes(10), (128, 128), replace(GPU, compute_units=units))
    assert executable.persistent.group_size == group_size


def test_a_decoders_products_are_routines():
    weights = nn.quantize_weights(Random()(256, 256), bits=4)

    def layers(x):
        for _ in range(10):
            x = x + nn.linear(x / nn.sqrt(nn.mean(x * x, -1, keepdims=True) + 1e-5), weights)
        return x

    executable = assembled(layers, (1, 256))
    assert list(executable.launched) == [executable.persistent.kernel]
    assert "wait_for_inputs();" in Built(executable).steps[0].source


def test_a_loop_without_steps_is_not_left_for_its_table():
    def body(_, state):
        return control.Round(as_tensor(True), [state[0] * 2])

    def layers(x):
        (empty,), _ = control.loop(body, [x[:0]], as_tensor(100))
        return softmaxes(10)(x), empty

    executable = assembled(layers, (64, 64))
    assert executable.persistent
    assert not any(isinstance(x, LoopStep) for x in executable.all_steps())


def test_local_arrays_become_parts_of_the_callers_memory():
    routine = routine_of(kernel("local uint4 a[3][5]; local half b[7];"))
    assert "local uint4 (*a)[5] = (local void *)(virtual_group.memory + 0);" in routine.source
    assert "local half (*b) = (local void *)(virtual_group.memory + 256);" in routine.source
    assert routine.local_bytes == 384 and "kernel" not in routine.source


@pytest.mark.parametrize(
    "launch",
    [
        kernel("local int count;"),
        kernel("local int a[4], b[4];"),
        kernel("local float a[32768];"),
        kernel("x[0] = get_num_groups(0);"),
        kernel("", group_size=48),
        kernel('asm volatile("//sm_90a wgmma.fence.sync.aligned;");'),
    ],
)
def test_a_kernel_that_needs_a_real_work_group_is_no_routine(launch):
    assert routine_of(launch) is None


@pytest.fixture
def needs_grid_barrier():
    if not hardware().has_grid_barrier:
        pytest.skip("the device has no barrier across work-groups")


@pytest.mark.usefixtures("needs_grid_barrier")
class TestOnTheDevice:
    @pytest.mark.parametrize("family", kernel_cases.FAMILIES)
    def test_every_kernel_is_right_as_a_routine(self, family, monkeypatch):
        monkeypatch.setattr(megakernel, "SHORTEST_RUN", 1)
        monkeypatch.setattr(compiler, "SHORTEST_RUN", 1)
        assert check_cases(family()).executable.persistent

    @pytest.mark.parametrize("units", [1, 7, 3000])
    def test_it_is_right_however_many_groups_start(self, units, monkeypatch):
        for limit in "MOST_ITEMS", "MOST_BYTES", "_MOST_MEAN_OPERATIONS":
            monkeypatch.setattr(megakernel, limit, 1 << 30)
        assert check_cases([chain(12)], compute_units=units).executable.persistent

    def test_it_gives_the_bits_of_separate_launches(self, monkeypatch):
        case = chain(12)
        together = clarinet.Session(case.function)(*case.inputs)
        monkeypatch.setattr(hardware(), "has_grid_barrier", False)
        assert np.array_equal(together, clarinet.Session(case.function)(*case.inputs))

    def test_processes_that_share_the_gpu_keep_their_results(self):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        processes = [
            subprocess.Popen([sys.executable, __file__], env=environment) for _ in range(3)
        ]
        try:
            assert [x.wait(timeout=200) for x in processes] == [0, 0, 0]
        finally:
            for process in processes:
                process.kill()


if __name__ == "__main__":
    case = chain(40, 256)
    session = clarinet.Session(case.function)
    first = session(*case.inputs)
    sys.exit(any(not np.array_equal(session(*case.inputs), first) for _ in range(3000)))
