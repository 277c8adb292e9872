"""What only a new process shows: imports, and a clean exit."""

from support.programs import PROGRAM, run_program


def run(program, cache):
    return run_program(program, CLARINET_CACHE_DIR=cache)


def test_heavy_imports_are_lazy(tmp_path):
    heavy = "{'numpy', 'pyopencl', 'onnx', 'huggingface_hub', 'PIL'} & set(sys.modules)"
    assert run(f"import sys, clarinet.cli; print({heavy})", tmp_path) == "set()\n"
    loaded = run(f"import sys, clarinet; clarinet.Session; print(sorted({heavy}))", tmp_path)
    assert loaded == "['numpy', 'pyopencl']\n"


def test_futures_are_delivered_before_the_process_exits(tmp_path):
    pending = """
clarinet.runtime.device.hardware_of(session.device).open().shares_host_memory = False
for _ in range(50):
    future = session.run_async(None, {"x": alive})
future.add_done_callback(lambda done: print("delivered", done.result()[0].tolist()))
"""
    assert run(PROGRAM + pending, tmp_path).endswith("delivered [2.0, 2.0]\n")
