"""Reading the GPUs' assembly, on listings that are cut down to a few lines."""

import runpy
from pathlib import Path

import pytest

figures = runpy.run_path(Path(__file__).parents[2] / "scripts/compilers/assembly.py")["figures"]

ADRENO = """Native code for a shader:
l1:
mad.f32 r0.x, r1.x, r2.x, r0.x
l2:
(rpt3)mad.f32 r0.x, r1.x, r2.x, r0.x
(nop2) add.u r3.x, r3.x, 1
br p0.x, #l2
jump #l1
end
; CL: outputs:
"""
VALHALL = """
} from block0
   FMA.f32 r0, r1, r2, r0
   FMA.f32 r0, r1, r2, r0
   LOAD.i32.force @r1, [r2:r3], offset:0
   BRANCHZ.reconverge r0.h0, offset:-3
MESA_SHADER_KERNEL shader: 4 instrs
"""


def test_the_inner_loop_is_counted_with_its_repeats_and_waits():
    assert figures("freedreno", ADRENO) == (True, False, 4, 8)


def test_a_relative_branch_and_private_memory():
    assert figures("valhall", VALHALL) == (True, True, 1, 3)


def test_neither_a_failure_nor_silence_passes_for_clean():
    assert not figures("intel", "error: no such type\nFAILED\n").builds
    with pytest.raises(ValueError, match="no code"):
        figures("freedreno", "")
