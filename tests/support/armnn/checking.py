"""Arm NN's results, and comparing ours with them."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest

import clarinet
from support.armnn import samples
from support.arrays import assert_close

HERE = Path(__file__).parent
BACKEND = next(Path("/usr/lib").glob("*/armnn*/Arm_CpuRef_backend.so"), None)
needs_arm_nn = pytest.mark.skipif(
    not (BACKEND and Path("/usr/include/armnnSerializer").exists() and shutil.which("g++")),
    reason="it needs Debian's pyarmnn, libarmnn-dev and g++",
)


def _by_case(path):
    found = {}
    with np.load(path) as arrays:
        for key, array in arrays.items():
            case, name = key.split("/")
            found.setdefault(case, {})[name] = array
    return found


@functools.cache
def from_20_08():
    """For each case of `layers`: its "file", and its outputs or its "error"."""
    with tempfile.TemporaryDirectory() as scratch:
        library, results = Path(scratch, "serializer.so"), Path(scratch, "results.npz")
        source = HERE / "serializer.cpp"
        subprocess.check_call(
            ["g++", "-shared", "-fPIC", source, "-larmnnSerializer", "-o", library]
        )
        subprocess.check_call(
            ["/usr/bin/python3", "-Bm", "support.armnn.real", BACKEND.parent, library, results],
            env={"PATH": os.environ["PATH"], "PYTHONPATH": str(HERE.parents[1])},
        )
        return _by_case(results)


@functools.cache
def from_23_08():
    return _by_case(samples.PATH)


def run_file(content, inputs, device="reference"):
    with clarinet.Session(bytes(content), device=device, fallback=False) as session:
        names = sorted(x.name for x in session.get_outputs())
        return session.run(names, {f"x{i}": x for i, x in enumerate(inputs)})


def assert_agrees(maker, found, theirs, case):
    expected = {int(name[1:]): x for name, x in theirs.items() if name.startswith("y")}
    assert expected, theirs.get("error")
    for index, wanted in expected.items():
        y, wanted = (x.view("uint8") if x.dtype == bool else x for x in (found[index], wanted))
        if not maker.outputs[index].IsQuantized():
            assert_close(y, wanted)
            continue
        assert (y.shape, y.dtype) == (wanted.shape, wanted.dtype)
        steps = np.abs(y.astype(int) - wanted)
        if case.name.startswith("int8_lstm"):  # Arm NN's reference rounds after each term of a sum.
            assert steps.max() <= (4 if y.dtype == "int16" else 1)
        else:  # The last bit of a float decides a tie.
            assert steps.max() <= 1
            assert steps.sum() <= steps.size // 10
