"""Libraries of routines, which the persistent kernel calls by their addresses."""

import gc
import uuid

import numpy as np
import pytest
from support.harness import hardware

from clarinet import Session
from clarinet.opencl import shared_objects


@pytest.fixture(autouse=True)
def _needs_a_persistent_kernel():
    if not hardware().profile.has_persistent_kernel:
        pytest.skip("the device has no persistent kernel")


@pytest.mark.sweep
def test_routines_outlast_the_drivers_hold_on_them_but_not_their_program():
    x, session = np.ones(5, np.float32), Session(lambda x: x * 3.25 - 1)
    expected = session(x)
    context = hardware().open().for_trials()
    name = f"library_{uuid.uuid4().hex}"
    source = f"kernel void {name}(global ulong *x) {{ *x = (ulong)&mark; }}"
    held = context.programs.require({name: source}, "constant int mark = 1;")
    address = context.address_of(name)
    path = shared_objects.path_of(address)

    # PoCL keeps the 128 kernels that it has launched last.
    others = {f"k{i}": f"kernel void k{i}(int unused) {{}}" for i in range(140)}
    _others = context.programs.require(others)
    for other in others:
        (kernel := context.kernel(other)).bind(0, 0)
        kernel.launcher(1, 1)()
    context.queue.finish()
    assert shared_objects.path_of(address) == path
    np.testing.assert_array_equal(session(x), expected)

    del held, context, kernel
    gc.collect()
    for _ in range(2):  # The first marks the queue, and the second sees that it has got there.
        (context := hardware().open())._linker._unpin_unused()
        context.queue.finish()
    assert shared_objects.path_of(address) != path
