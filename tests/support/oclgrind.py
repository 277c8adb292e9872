"""Running under Oclgrind, which reports stray accesses and races but lets the kernel go on."""

import os

import pytest

from clarinet.runtime import memory, planner

IS_WATCHING = "OCLGRIND_DATA_RACES" in os.environ


def _a_buffer_each(steps, external, limit):
    storages = list(memory.lifetimes(steps, external))
    slots = {storage: memory.Slot(index, 0) for index, storage in enumerate(storages)}
    return memory.MemoryPlan([storage.nbytes for storage in storages], slots)


@pytest.fixture(autouse=True)
def no_reports(capfd, monkeypatch):
    """Fails a test on any report. Tensors share no buffer, which would hide stray accesses."""
    monkeypatch.setattr(planner, "plan_memory", _a_buffer_each)
    monkeypatch.setattr(
        planner.Planner, "_shared_arena", lambda self, _, size, __: self._context.allocate(size)
    )
    yield
    assert capfd.readouterr().err[:3000] == ""
