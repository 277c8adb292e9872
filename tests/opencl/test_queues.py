import numpy as np
import pyopencl as cl
from support.harness import hardware

from clarinet.opencl import BoundLaunch

SLOW = (
    "kernel void slow(global uint *x) {"
    " uint y = x[get_global_id(0)]; for (int i = 0; i < 2000; i++) y = y * y + i;"
    " x[get_global_id(0)] = y; }"
)


def test_finishing_waits_for_work_that_has_been_flushed():
    context = hardware().open()
    _held = context.programs.require({"slow": SLOW})
    kernel, buffer = context.kernel("slow"), context.upload(np.arange(16384, dtype=np.uint32))
    kernel.bind(0, buffer)
    event = BoundLaunch(kernel, 16384, 16).enqueue(context.queue.native)
    context.queue.flush()
    context.queue.finish()
    assert event.command_execution_status == cl.command_execution_status.COMPLETE
