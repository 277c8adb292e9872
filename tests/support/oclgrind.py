"""Running under Oclgrind, which reports stray accesses and races but lets the kernel go on."""

import os
import re

import numpy as np
import pytest

from clarinet.kernels.codegen.overflow import FLAGS
from clarinet.opencl import Context
from clarinet.runtime import arenas, compiler, memory, planner
from clarinet.runtime.plan import Region

IS_WATCHING = "OCLGRIND_DATA_RACES" in os.environ
# Its compiler announces extensions that its device lacks, which the probes are there to find.
FAILED_PROBE = re.compile(r"OCLGRIND FATAL ERROR.*\nUndefined external.*\nWhen creating.*'probe_.*")
# It counts its compiler's warnings though it is told not to.
WARNINGS = re.compile(r"\d+ warnings? generated\.")


def _a_buffer_each(uses, limit):
    slots = {position: memory.Slot(index, 0) for index, position in enumerate(uses)}
    return memory.MemoryPlan([use.nbytes for use in uses.values()], slots)


def _an_arena_of_its_own(shared, index, size, limit):
    return Region(shared._context.allocate(size))


def _flags_of_their_own(shared, first):
    return Region(shared._context.upload(np.zeros(FLAGS.size, FLAGS.dtype)))


def reports(capfd):
    return WARNINGS.sub("", FAILED_PROBE.sub("", capfd.readouterr().err)).strip()[:3000]


@pytest.fixture(autouse=True)
def no_reports(capfd, monkeypatch):
    """Fails a test on any report. Tensors share no buffer, which would hide stray accesses."""
    monkeypatch.setattr(planner, "plan_memory", _a_buffer_each)
    monkeypatch.setattr(arenas.SharedArenas, "get", _an_arena_of_its_own)
    monkeypatch.setattr(arenas.SharedArenas, "overflow_flags", _flags_of_their_own)
    monkeypatch.setattr(compiler, "_needs_only_one_arena", lambda *_: False)
    # After each launch, Oclgrind goes through every byte that is allocated.
    monkeypatch.setattr(Context, "_staging_if_needed", lambda _: None)
    yield
    assert reports(capfd) == ""
