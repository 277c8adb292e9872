"""No driver, no linker, a fork and Ctrl-C: each in a real process, which must not hang or abort."""

import shutil
import signal
import sys

import numpy as np
import pytest
from support.harness import hardware
from support.onnx_models import make_model, node
from support.programs import PATIENCE, run_program, start

ATTEMPT = """
import clarinet, numpy as np
def attempt(action):
    try:
        action()
        print("worked", flush=True)
    except clarinet.DeviceError as error:
        print(error, flush=True)
x = np.ones(3, "f4")
"""
FORKED = """
import os, sys, warnings
warnings.simplefilter("ignore", DeprecationWarning)
def in_a_child(*actions):
    if not (child := os.fork()):
        for action in actions:
            attempt(action)
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0

new = lambda device="auto": clarinet.Session(lambda x: x + 1, device=device)
in_a_child(lambda: new()(x), lambda: new("reference")(x))
session, resident = new(), clarinet.to_device(x)
shared = clarinet.SharedArray(3, "f4")
mapped, future = session(np.ones(1 << 20, "f4")), session.run_async(None, {"x": x})
pending = [session(x), session(resident), session(resident)]
in_a_child(
    lambda: new("reference")(x),
    lambda: session(x),
    lambda: session(resident),
    lambda: session(np.ones(4)),
    lambda: session.run_async(None, {"x": x}),
    lambda: session.prepare([(5,)]),
    lambda: clarinet.vision.dilate(np.ones((3, 3), "u1")),
    lambda: shared.mapped().__enter__(),
    pending[1].numpy,
    session.device.synchronize,
    clarinet.devices,
    new,
)
in_a_child(lambda: (session.close(), globals().pop("pending"), globals().pop("shared")))
attempt(lambda: session(x))
"""


def test_no_driver(tmp_path):
    # The loader in pyopencl's wheel also looks beside itself, where the embedded PoCL lies.
    hidden = "import os, pyopencl; os.environ.pop('PYOPENCL_HOME', 0)"
    program = f"{hidden}{ATTEMPT}attempt(lambda: clarinet.Session(lambda x: x))"
    output = run_program(program, OCL_ICD_VENDORS=tmp_path / "none.icd", OCL_ICD_FILENAMES="")
    assert output.startswith("no OpenCL device was found.")
    assert "Install your GPU's OpenCL driver" in output


def test_no_linker(tmp_path):
    if not hardware()._is_embedded:
        pytest.skip("only the embedded driver needs one")
    assert shutil.which("ld")
    program = ATTEMPT + "attempt(lambda: clarinet.Session(lambda x: x + 1)(x))"
    output = run_program(program, PATH=tmp_path, CLARINET_DEVICE=hardware().name)
    assert "install the package binutils" in output


@pytest.mark.skipif(sys.platform == "win32", reason="there is no fork")
def test_use_after_a_fork():
    lines = run_program(ATTEMPT + FORKED).splitlines()
    assert lines[:3] + lines[-2:] == ["worked"] * 5
    assert ['get_context("spawn")' in line for line in lines[3:-2]] == [True] * 11


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGUSR1")
def test_the_programs_signal_handlers_outlast_the_drivers_start():
    program = """
import signal, clarinet
def handle(*numbers):
    for number in numbers:
        signal.signal(number, lambda n, _: print(signal.Signals(n).name))
handle(signal.SIGUSR1, signal.SIGHUP)
clarinet.devices()
handle(signal.SIGTERM)
for number in signal.SIGUSR1, signal.SIGHUP, signal.SIGTERM:
    signal.raise_signal(number)
"""
    assert run_program(program).split() == ["SIGUSR1", "SIGHUP", "SIGTERM"]


@pytest.mark.parametrize("older", [None, b"an older result"])
def test_ctrl_c_leaves_no_half_written_output(tmp_path, older):
    model, x, output = (tmp_path / name for name in ("model.onnx", "x.npy", "y.npy"))
    model.write_bytes(make_model([node("Neg", ["x"], ["y"])], {"x": [3]}).SerializeToString())
    np.save(x, np.ones(3, np.float32))
    if older:
        output.write_bytes(older)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    slow_disk = """
import pathlib, signal, sys, time, clarinet.cli
signal.signal(signal.SIGINT, signal.default_int_handler)
usual = pathlib.Path.open
def slow(path, mode="r", *arguments, **options):
    if "w" in mode:
        with usual(path, mode) as file:
            file.write(b"half")
        print("writing", file=sys.stderr, flush=True)
        time.sleep(600)
    return usual(path, mode, *arguments, **options)
pathlib.Path.open = slow
clarinet.cli.main()
"""
    with start(
        slow_disk, "run", model, "-i", x, "--output", output, "--device", "reference"
    ) as run:
        assert run.stderr.readline() == "writing\n"
        run.send_signal(signal.SIGINT)
        assert "Traceback" not in run.communicate(timeout=PATIENCE)[1]
    assert run.returncode == 130
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
