"""Inspecting a model for a GPU that is not here."""

from pathlib import Path

import numpy as np
import pytest
from support.commands import run_for_json
from support.harness import hardware

from clarinet import InputError, nn, tools
from clarinet.kernels.targets.named import TARGETS
from clarinet.opencl import Hardware


@pytest.mark.parametrize("target", TARGETS)
def test_each_target_is_scheduled_with_no_device(target, cnn, monkeypatch):
    monkeypatch.setattr(Hardware, "open", lambda _: pytest.fail("a device was opened"))
    found = tools.inspect(cnn, target=target)
    assert found.device == target
    assert found.outputs[0].shape == [1, 5]
    assert "host" not in {x.where for x in found.placement}
    assert found.memory.weights and found.to_dot().startswith("digraph")


def test_the_target_decides_the_kernels():
    def kinds(target):
        feed = dict.fromkeys("ab", np.ones((256, 256), "f4"))
        found = tools.inspect(lambda a, b: nn.matmul(a, b), feed, target=target)
        return {x.kernel for x in found.steps}

    assert "gemm_registers" in kinds("mali-g610") - kinds("amd-rdna2")
    assert "gemm_local" in kinds("amd-rdna2")


def test_the_command_writes_kernels_that_build_by_themselves(cnn):
    found = run_for_json("inspect", cnn, "--target", "apple-m1", "--kernels", "kernels")
    files = sorted(Path("kernels").glob("*.cl"))
    assert len(files) == len(found["steps"])
    source = files[0].read_text()
    name = source.rpartition("kernel ")[2].partition("void ")[2].partition("(")[0]
    assert hardware().open().programs._built(source, [name])


def test_mistakes(cnn):
    with pytest.raises(InputError, match=r"no target 'mali'.*mali-g610.*amd-rdna3"):
        tools.inspect(cnn, target="mali")
    for option in {"device": "cpu"}, {"tuning": "rapid"}:
        with pytest.raises(InputError, match=f"takes no {next(iter(option))}"):
            tools.inspect(cnn, target="intel-xe", **option)
