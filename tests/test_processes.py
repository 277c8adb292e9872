"""What only a new process shows: the cache on disk, imports, and a clean exit."""

import os
import subprocess
import sys

from support.onnx_models import small_cnn

PROGRAM = """
import logging, sys
import clarinet
logging.basicConfig(level=logging.INFO, stream=sys.stdout, format="%(message)s")
session = clarinet.Session(lambda x: clarinet.nn.softmax(x) * 4)
alive = session(clarinet.to_device([1.0, 1.0]).numpy().astype("f4"))
pending = session(clarinet.to_device(alive))
print(alive.tolist())
"""


def run(program, cache):
    environment = {**os.environ, "CLARINET_CACHE_DIR": str(cache)}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_second_process_builds_nothing_unless_the_cache_is_damaged(tmp_path):
    cold = run(PROGRAM, tmp_path)
    assert "Building" in cold
    assert cold.endswith("[2.0, 2.0]\n")
    assert run(PROGRAM, tmp_path) == "[2.0, 2.0]\n"
    for binary in [*tmp_path.rglob("*.bin"), *tmp_path.glob("templates-*/*")]:
        binary.write_bytes(binary.read_bytes()[:-100])
    assert run(PROGRAM, tmp_path) == cold
    assert run(PROGRAM, tmp_path) == "[2.0, 2.0]\n"


def test_a_cache_that_cannot_be_written_costs_a_warning(tmp_path):
    (tmp_path / "file").touch()
    output = run(PROGRAM, tmp_path / "file")
    assert "Cannot cache kernels" in output
    assert output.endswith("[2.0, 2.0]\n")


def test_heavy_imports_are_lazy(tmp_path):
    heavy = "{'numpy', 'pyopencl', 'onnx', 'huggingface_hub', 'PIL'} & set(sys.modules)"
    assert run(f"import sys, clarinet.cli; print({heavy})", tmp_path) == "set()\n"
    loaded = run(f"import sys, clarinet; clarinet.Session; print(sorted({heavy}))", tmp_path)
    assert loaded == "['numpy', 'pyopencl']\n"


def test_a_usual_model_needs_only_the_messages_of_onnx(tmp_path):
    (tmp_path / "model.onnx").write_bytes(small_cnn().SerializeToString())
    program = f"""
import sys, clarinet
session = clarinet.Session({str(tmp_path / "model.onnx")!r}, device="reference")
print("onnx" in sys.modules)
import onnx
print(onnx.ModelProto is clarinet.frontends.onnx.messages.messages.ModelProto)
"""
    assert run(program, tmp_path) == "False\nTrue\n"


def test_futures_are_delivered_before_the_process_exits(tmp_path):
    pending = """
clarinet.runtime.device.hardware_of(session.device).open().shares_host_memory = False
for _ in range(50):
    future = session.run_async(None, {"x": alive})
future.add_done_callback(lambda done: print("delivered", done.result()[0].tolist()))
"""
    assert run(PROGRAM + pending, tmp_path).endswith("delivered [2.0, 2.0]\n")
