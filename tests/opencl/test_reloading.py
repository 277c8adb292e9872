"""Bringing Hopper's instructions to life in a driver's PTX."""

import pytest
from support.harness import hardware

from clarinet.opencl import KernelRefusedError, probes
from clarinet.opencl.reloading import for_hopper, needs_reloading

PTX = b"""\
.target sm_90, texmode_independent
.entry plain()
.reqntid 256, 1, 1
{ ret; }
.entry special()
.reqntid 384, 1, 1
{ //sm_90a setmaxnreg.dec.sync.aligned.u32 56;
}
"""


def test_marked_comments_become_instructions():
    assert needs_reloading(PTX)
    assert not needs_reloading(reloaded := for_hopper(PTX))
    expected = PTX.replace(b"sm_90,", b"sm_90a,").replace(b"//sm_90a ", b"")
    assert reloaded == expected.replace(b"384, 1, 1", b"384, 1, 1\n.minnctapersm 1")


@pytest.mark.parametrize("target", [b"sm_86", b"sm_100", b"sm_900"])
def test_another_gpus_binary_is_refused(target):
    with pytest.raises(KernelRefusedError, match="not PTX for Hopper"):
        for_hopper(PTX.replace(b"sm_90,", target + b","))


def test_the_probe_holds_only_on_hopper(caplog):
    is_hopper = any(name in hardware().name for name in ("H100", "H200", "H800"))
    assert probes.has_warpgroups(hardware().open()) == is_hopper
    assert not [record for record in caplog.records if record.levelname == "WARNING"]
