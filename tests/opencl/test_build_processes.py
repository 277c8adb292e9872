"""Building PoCL's programs in other processes."""

import sys
import time
from pathlib import Path

import pytest
from support.commands import run_process
from support.harness import hardware
from support.programs import PATIENCE, PROGRAM, run_program, start

from clarinet import DeviceError
from clarinet.opencl import KernelRefusedError, build_client, build_plan, programs
from clarinet.opencl.builtin_declarations import with_fewer_declarations

RESULT = "[2.0, 2.0]\n"


@pytest.fixture(autouse=True)
def _needs_pocl():
    if not build_plan.may_use_other_processes(hardware()._device):
        pytest.skip("the device's kernels are built in the program's own process")


@pytest.fixture
def built_here(monkeypatch):
    """The sources that this process has compiled."""
    sources, build = [], programs.build_quietly

    def noted(context, device, code, options):
        sources.extend([code] * isinstance(code, str))
        return build(context, device, code, options)

    monkeypatch.setattr(programs, "build_quietly", noted)
    return sources


@pytest.fixture
def own_client(monkeypatch):
    """One that the test may break."""
    client = build_client.BuildClient(hardware()._device)
    monkeypatch.setattr(build_client, "client_for", lambda _: client)
    yield client
    client.dismiss()


def new_programs():
    return hardware().open().for_trials().programs


def kernels(count, length=0, statement="*x = 1;"):
    padding = f"// {'x' * length}\n"
    return {
        f"k{i}": f"{padding}kernel void k{i}(global int *x) {{ {statement} }}" for i in range(count)
    }


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_long_sources_are_shared_out_and_short_ones_are_not(built_here, monkeypatch):
    monkeypatch.setenv("CLARINET_BUILD_PROCESSES", "3")
    monkeypatch.setattr(build_plan, "_spare_memory", lambda: 1 << 40)
    assert len(new_programs().require(kernels(4, 20_000))) == 3
    assert len(new_programs().require(kernels(4))) == 1
    assert not built_here


def test_a_container_with_little_memory_left_gets_one_process(monkeypatch, tmp_path):
    monkeypatch.setenv("CLARINET_BUILD_PROCESSES", "3")
    monkeypatch.setattr(build_plan, "_CGROUP", tmp_path)
    (tmp_path / "memory.max").write_text(f"{512 << 20}\n")
    (tmp_path / "memory.current").write_text(f"{400 << 20}\n")
    assert len(build_plan.shares(kernels(4, 20_000), hardware()._device)) == 1


@pytest.mark.parametrize(("name", "value"), [("frozen", True), ("executable", "/usr/bin/uwsgi")])
def test_a_program_that_is_not_python_is_never_started_again(name, value, monkeypatch):
    monkeypatch.setattr(sys, name, value, raising=False)
    assert not build_plan.may_use_other_processes(hardware()._device)


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("CLARINET_BUILD_PROCESSES", "many")
    with pytest.raises(DeviceError, match=r"CLARINET_BUILD_PROCESSES.*'many'"):
        new_programs().require(kernels(1))


def test_the_list_of_devices_fails_if_its_choice_builds_nothing(tmp_path):
    """`make driver` goes by that, and a session puts off the check of its last candidate."""
    broken = {"POCL_EXTRA_BUILD_FLAGS": "-Dkernel=misspelt", "CLARINET_CACHE_DIR": str(tmp_path)}
    done = run_process("devices", "--device", hardware().name, status=1, **broken)
    assert "cannot run a trivial kernel" in done.stderr


def test_a_refusal_has_the_compilers_reason():
    with pytest.raises(KernelRefusedError, match="misspelt"):
        new_programs().require(kernels(1, statement="*x = misspelt;"))


def test_a_server_that_has_ended_is_replaced(own_client, built_here):
    new_programs().require(kernels(1))
    own_client._server.kill()
    assert new_programs().require(kernels(2))
    assert not built_here


def test_what_was_begun_ahead_is_not_built_again(own_client, built_here, monkeypatch):
    monkeypatch.setattr(programs, "may_build_ahead", lambda _: True)
    own_client.start()
    pid, sources, ahead = own_client._server._process.pid, kernels(3), new_programs()
    ahead.build_ahead("k1", sources["k1"])
    assert len(ahead.require({"k0": sources["k0"]})) == 1
    (fork,) = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    assert len(ahead.require(sources)) == 3
    assert not Path(f"/proc/{fork}").exists() and not built_here


def test_without_a_server_the_program_builds_for_itself(own_client, built_here, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/missing/python")
    assert new_programs().require(kernels(1))
    assert len(built_here) == 1


def test_only_the_declarations_in_use_are_kept():
    if not hardware()._is_embedded:
        pytest.skip("only the embedded driver's header is known")
    source, _ = with_fewer_declarations("float f(float x) { return cbrt(x); }", "")
    assert "cbrt(float16" in source
    assert "tgamma" not in source
    # The preprocessor makes this name, so it takes the whole header.
    pasted = "\n#define JOINED(a, b) a##b\n*x = JOINED(cb, rt)((float)*x);"
    assert new_programs().require(kernels(1, statement=pasted))


def test_an_interrupt_ends_a_build_at_once_and_an_exit_leaves_no_process():
    program = """
import os, signal
from clarinet.runtime.device import choose_device, hardware_of
programs = hardware_of(choose_device("auto")).open().for_trials().programs
programs.require({"j": "kernel void j() {}"})  # So the next gets to its request before the alarm.
server = programs._client._server._process.pid
os.kill(server, signal.SIGSTOP)  # As good as a long build.
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.2)
source = {"k": "kernel void k(global int *x) { *x = 1; }"}
try:
    programs.require(source)
except KeyboardInterrupt:
    programs.require(source)
    print(server, programs._client._server._process.pid)
"""
    servers = run_program(program).split()
    assert len(set(servers)) == 2
    assert not any(map(is_running, servers))


@pytest.mark.sweep
def test_a_server_ends_with_a_killed_program_and_when_it_is_idle():
    program = f"""
import time
from clarinet.runtime.device import choose_device, hardware_of
programs = hardware_of(choose_device("auto")).open().for_trials().programs
programs.require({kernels(1)})
print(programs._client._server._process.pid, flush=True)
time.sleep({PATIENCE})
"""
    with start(program) as killed, start(program) as idle:
        servers = [int(x.stdout.readline()) for x in (killed, idle)]
        killed.kill()
        deadline = time.monotonic() + 30
        while any(map(is_running, servers)) and time.monotonic() < deadline:
            time.sleep(0.1)
        is_alive = idle.poll() is None
        idle.kill()
    assert is_alive
    assert not any(map(is_running, servers))


@pytest.mark.sweep
def test_a_program_that_builds_for_itself_gets_the_same_result(tmp_path):
    output = run_program(PROGRAM, CLARINET_BUILD_PROCESSES=0, CLARINET_CACHE_DIR=tmp_path)
    assert output.endswith(RESULT)
