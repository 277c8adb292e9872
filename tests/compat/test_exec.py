"""`clarinet exec` and `install`, with the real engines and in an environment that lacks them."""

import os
import signal
import subprocess
import sys
import sysconfig
import textwrap
import venv
from dataclasses import replace
from pathlib import Path

import onnx
import pytest
from support.onnx_models import parse
from support.tflite_models import Maker, Op, const, make_model, serialize

import clarinet
from clarinet.compat.routing import Routing

OPEN_ONNX = """
import numpy as np, onnxruntime as ort
def negated(path="neg.onnx"):
    return ort.InferenceSession(path).run(None, {"x": np.float32([2])})[0].item()
"""
OPEN_TFLITE = """
import numpy as np
def invoked(interpreter, value=np.float32([2])):
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, value)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
"""


@pytest.fixture(scope="module")
def bare_python(tmp_path_factory):
    """One that has all of this one's packages but the engines."""
    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    for x in Path(sysconfig.get_path("purelib")).iterdir():
        if not x.name.startswith(("onnxruntime", "ai_edge_litert", "tensorflow", "tflite_runtime")):
            (packages / x.name).symlink_to(x)
    return folder / "bin" / "python"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, on_reference):
    monkeypatch.setenv("PYTHONPATH", str(Path(clarinet.__file__).parents[1]), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    for name in "neg", "other":
        onnx.save(parse("g (float[1] x) => (float[1] y) { y = Neg(x) }"), f"{name}.onnx")
    m = Maker("float32", 0)
    Path("neg.tflite").write_bytes(serialize(make_model([Op("NEG", [m(1)], [m.out()])])[0]))


def run(*arguments, python=sys.executable, status=0):
    done = subprocess.run([python, *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done


def execute(*parts, options=(), **keywords):
    """What the script prints, its lines about models, and all of its standard error."""
    Path("script.py").write_text("".join(map(textwrap.dedent, parts)))
    done = run("-m", "clarinet", "exec", *options, "script.py", **keywords)
    lines = [x.removeprefix("clarinet: ") for x in done.stderr.splitlines() if "clarinet: " in x]
    return done.stdout.split(), lines, done.stderr


def test_models_move_and_the_real_packages_stay_whole():
    printed, lines, _ = execute(
        OPEN_ONNX,
        OPEN_TFLITE,
        """
        from ai_edge_litert.interpreter import Interpreter
        from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
        from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
        from onnxruntime.datasets import get_example
        assert InferenceSession is ort.InferenceSession
        print(negated(), negated(), negated("other.onnx"), invoked(Interpreter("neg.tflite"))[0])
        try:
            ort.InferenceSession("neg.onnx").run(None, {"x": np.float32([1, 2])})
        except InvalidArgument as error:
            print(type(error).__module__)
        """,
        options=["--skip", "oth*", "--strict"],
    )
    assert printed == [*["-2.0"] * 4, "clarinet.compat.onnxruntime.errors"]
    assert lines == [
        "neg.onnx runs on reference",
        "other.onnx runs on ONNX Runtime, as asked",
        "neg.tflite runs on reference",
    ]


def test_engines_that_are_missing_get_stand_ins(bare_python):
    Path("probing.py").write_text(
        "try:\n import tensorflow\nexcept ImportError:\n print('no-tensorflow')"
    )
    Path("detector.py").write_text("import tensorflow as tf\ndef f(): return tf.lite.Interpreter")
    printed, lines, _ = execute(
        """
        from importlib import metadata, util
        print(bool(util.find_spec("onnxruntime")), metadata.version("onnxruntime"))
        import probing, detector, pyarmnn
        """,
        OPEN_ONNX,
        OPEN_TFLITE,
        """
        import tflite_runtime.interpreter as a, ai_edge_litert.interpreter as b
        from tensorflow.lite.python.interpreter import Interpreter, load_delegate
        from onnxruntime.capi import _pybind_state
        from onnxruntime.capi.onnxruntime_pybind11_state import Fail
        assert Fail is _pybind_state.Fail is ort.capi.onnxruntime_pybind11_state.Fail
        assert a.Interpreter is b.Interpreter is Interpreter is detector.f()
        assert detector.tf.lite.experimental.load_delegate is load_delegate
        print(negated(), invoked(Interpreter("neg.tflite"))[0], pyarmnn.IRuntime.__module__[:8])
        """,
        options=["--only", "*.tflite"],
        python=bare_python,
    )
    assert printed == ["True", "1.32.0", "no-tensorflow", "-2.0", "-2.0", "clarinet"]
    assert lines[0] == "neg.onnx runs on reference, since ONNX Runtime is not installed"


@pytest.mark.sweep
def test_what_clarinet_cannot_run_stays_on_its_engine():
    onnx.save(parse("g (string[1] x) => (string[1] y) { y = Identity(x) }"), "text.onnx")
    m = Maker("float32", 0)
    # This one is refused only when it is traced, which is after the program has resized it.
    x, count = m(2, 4), replace(const(0), role="output")
    inputs = [x, const([0.9, 0.8], "float32"), const(2), *(const(0.5, "float32") for _ in range(3))]
    outputs = [replace(const([0, 0]), role="output"), m.out(), count]
    x.extras["shapeSignature"] = [-1, 4]
    model, _ = make_model([Op("NON_MAX_SUPPRESSION_V5", inputs, outputs)])
    Path("soft.tflite").write_bytes(serialize(model))
    script = """
        import onnxruntime as ort
        from ai_edge_litert.interpreter import Interpreter, load_delegate
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = ort.InferenceSession("text.onnx", options, ort.get_available_providers())
        print(session.run(None, {"x": np.array(["cat"])})[0][0], *session.get_providers())
        boxes = np.float32([[0, 0, 1, 1], [2, 2, 3, 3]])
        print(*invoked(Interpreter("soft.tflite", None, [load_delegate("clarinet")]), boxes))
        print(Interpreter("neg.tflite")._get_ops_details()[0]["op_name"])
        """
    printed, lines, errors = execute(OPEN_TFLITE, script)
    assert printed == ["cat", "CPUExecutionProvider", "0", "1", "NEG"]
    assert lines[0] == "text.onnx runs on ONNX Runtime, since Clarinet cannot run it"
    assert "soft.tflite runs on LiteRT, since Clarinet cannot run it" in lines
    assert errors.count("FallbackWarning") == 3


@pytest.mark.sweep
@pytest.mark.parametrize("is_strict", [True, False])
def test_with_nowhere_to_stay_it_is_an_error(is_strict, bare_python):
    onnx.save(parse("g (string[1] x) => (string[1] y) { y = Identity(x) }"), "text.onnx")
    how = {"options": ["--strict"]} if is_strict else {"python": bare_python}
    assert "NotImplemented: " in execute(OPEN_ONNX, "negated('text.onnx')", status=1, **how)[2]


@pytest.mark.sweep
def test_a_model_may_leave_at_a_run():
    model = parse("g (float[n, n] x) => (float y) { y = Det(x) }")
    onnx.save(model, "det.onnx")
    printed, lines, _ = execute(
        OPEN_ONNX,
        """
        from clarinet import UnsupportedError, Session
        def refuse(*_): raise UnsupportedError("not today")
        session = ort.InferenceSession("det.onnx")
        Session.run, binding = refuse, session.io_binding()
        x = ort.OrtValue.ortvalue_from_numpy(np.eye(2, dtype="f4") * 3)
        binding.bind_ortvalue_input("x", x)
        binding.bind_output("y")
        for _ in range(2):
            session.run_with_iobinding(binding)
            print(binding.get_outputs()[0].numpy())
        """,
    )
    assert printed == ["9.0", "9.0"]
    assert lines[1:] == ["det.onnx runs on ONNX Runtime, since Clarinet cannot run it"]


@pytest.mark.parametrize(
    "how",
    ["spawn", *(pytest.param(x, marks=pytest.mark.sweep) for x in ("forkserver", "subprocess"))],
)
def test_children_move_too(how):
    Path("script.py").write_text(
        textwrap.dedent(f"""
        import multiprocessing, subprocess, sys
        def child():
            import onnxruntime
            print(onnxruntime.InferenceSession("neg.onnx").session._options.precision, flush=True)
        if __name__ == "__main__":
            import clarinet.compat
            clarinet.compat.install(precision="fp16", quiet=True)
            if {how == "subprocess"}:
                subprocess.run([sys.executable, "-c", "import script; script.child()"])
            else:
                multiprocessing.get_context("{how}").Process(target=child).start()
        """)
    )
    done = run("script.py")
    assert (done.stdout, done.stderr) == ("fp16\n", "")


@pytest.mark.sweep
def test_a_forked_child_goes_on_with_its_parents_models(bare_python, monkeypatch):
    monkeypatch.delenv("CLARINET_DEVICE")
    printed, lines, _ = execute(
        OPEN_ONNX,
        OPEN_TFLITE,
        """
        import multiprocessing, os
        from tflite_runtime.interpreter import Interpreter
        session = ort.InferenceSession("neg.onnx")
        os.remove("neg.onnx")
        def old(x): return session.run(None, {"x": np.float32(x)})[0].item()
        def new(): return invoked(Interpreter("neg.tflite")).item(), ort.get_device()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map(old, [[1], [3]]), pool.apply(new) == new())
            try:
                pool.apply(old, [[1, 2]])
            except ort.capi.onnxruntime_pybind11_state.InvalidArgument:
                print(old([4]))
        """,
        python=bare_python,
    )
    assert printed == ["-1.0", "-3.0", "True", "-4.0"]
    assert not any("reference" in x for x in lines)


@pytest.mark.sweep
def test_a_pyarmnn_script_takes_the_options(monkeypatch):
    monkeypatch.delenv("CLARINET_DEVICE")
    _, lines, _ = execute(
        """
        import pyarmnn as ann
        network = ann.ITfLiteParser().CreateNetworkFromBinaryFile("neg.tflite")
        runtime = ann.IRuntime(ann.CreationOptions())
        backends = [ann.BackendId("CpuRef")]
        runtime.LoadNetwork(ann.Optimize(network, backends, runtime.GetDeviceSpec())[0])
        """,
        options=["--device", "0"],
    )
    assert [x.partition(" runs on ")[2] for x in lines] == [clarinet.devices()[0].name]


def test_an_option_overrules_the_program_even_with_its_default_value():
    script = """
        import onnxruntime as ort
        asked = [("ClarinetExecutionProvider", {"precision": "fp16", "specialize": True})]
        options = ort.InferenceSession("neg.onnx", providers=asked).session._options
        print(options.precision, options.specialize)
        """
    assert execute(script, options=["--precision", "fp32"])[0] == ["fp32", "True"]


@pytest.mark.sweep
def test_installing_after_the_import():
    script = OPEN_ONNX + "import clarinet; clarinet.compat.install(); clarinet.compat.install()\n"
    script += "negated(); print(clarinet.tools.compare('neg.onnx', against='onnxruntime').sides[1])"
    done = run("-c", script)
    assert done.stderr == "clarinet: neg.onnx runs on reference\n"
    assert done.stdout.startswith("ONNX Runtime")


@pytest.mark.parametrize("program", [["show.py"], ["-m", "show"], ["./show"]])
def test_arguments_and_status_pass_through(program):
    text = "import sys; print(sys.argv[1:], 'clarinet.compat' in sys.modules); sys.exit(7)"
    Path("show.py").write_text(text)
    Path("show").write_text(f"#!{sys.executable} -E\n{text}")
    Path("show").chmod(0o755)
    arguments = ["--help", "-m", "--device", "a b", "--", "", "é"]
    done = run("-m", "clarinet", "exec", "--quiet", *program, *arguments, status=7)
    assert (done.stdout, done.stderr) == (f"{arguments} True\n", "")


def test_signals_reach_the_program_and_its_own_sitecustomize_runs(monkeypatch):
    Path("sitecustomize.py").write_text("import builtins; builtins.GREETING = 'ready'")
    monkeypatch.setenv("PYTHONPATH", f"{os.environ['PYTHONPATH']}{os.pathsep}{Path.cwd()}")
    Path("wait.py").write_text("import time; print(GREETING, flush=True); time.sleep(60)")
    command = [sys.executable, "-m", "clarinet", "exec", "wait.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        process.terminate()
        assert process.wait() == -signal.SIGTERM


def test_a_python_without_clarinet_says_so(tmp_path, monkeypatch):
    venv.create(tmp_path / "empty", symlinks=True)
    monkeypatch.delenv("PYTHONPATH")
    for name, value in Routing.of((), (), False, False, {}).environment().items():
        monkeypatch.setenv(name, value)
    Path("onnxruntime.py").touch()
    assert "lacks Clarinet" in run("-c", "import onnxruntime", python="empty/bin/python").stderr
    assert run("-c", "import json", python="empty/bin/python").stderr == ""


def test_mistakes_are_found_at_once():
    assert (
        "no script or command 'absent'" in run("-m", "clarinet", "exec", "absent", status=1).stderr
    )
    for options in {"precision": "fp8"}, {"devcie": "gpu"}, {"signature": "a"}:
        with pytest.raises(clarinet.InputError):
            clarinet.compat.install(**options)
