"""Whatever happens to the cache folder costs a rebuild and nothing more."""

import pytest
from support.programs import PROGRAM, output_of, run_program, start

RESULT = "[2.0, 2.0]\n"
FULL_DISK = """
import errno, pathlib
usual = pathlib.Path.open
def full(path, mode="r", *arguments, **options):
    if "w" in mode:
        with usual(path, mode) as file:
            file.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")
    return usual(path, mode, *arguments, **options)
pathlib.Path.open = full
"""
# The second file that is renamed into the kernels' folder is the first that names a binary.
KILLED = """
import os, pathlib, signal
usual, left = pathlib.Path.replace, [None]
def replace(path, target):
    if "kernels-v" in str(target) and not (left and left.pop() is None):
        os.truncate(path, 5)
        os.kill(os.getpid(), signal.SIGKILL)
    return usual(path, target)
pathlib.Path.replace = replace
"""


def run(cache, before="", **environment):
    return run_program(before + PROGRAM, CLARINET_CACHE_DIR=cache, **environment)


def test_a_second_process_builds_nothing_unless_the_cache_is_damaged(tmp_path):
    cold = run(tmp_path)
    assert "Building" in cold
    assert cold.endswith(RESULT)
    assert run(tmp_path) == RESULT
    for binary in [*tmp_path.rglob("*.bin"), *tmp_path.glob("templates-*/*")]:
        binary.write_bytes(binary.read_bytes()[:-100])
    again = run(tmp_path)
    assert "Building" in again
    assert again.endswith(RESULT)
    for reference, damage in zip(
        tmp_path.rglob("*.ref"), [b"\xff\0", b"", b"../x"] * 9, strict=False
    ):
        reference.write_bytes(damage)
    (tmp_path / "tuning.json").write_text("{")
    assert run(tmp_path).endswith(RESULT)
    (tmp_path / "tuning.json").unlink()
    assert run(tmp_path) == RESULT


def test_a_home_that_cannot_be_written_costs_a_warning(tmp_path):
    """Unlike permissions, a file in a folder's place stops root too. PoCL's cache is there."""
    (home := tmp_path / "file").touch()
    output = run("", HOME=home, XDG_CACHE_HOME=home)
    assert output.count("Cannot cache kernels") == 1
    assert output.endswith(RESULT)


def test_a_full_disk_costs_a_warning_and_leaves_nothing(tmp_path):
    output = run(tmp_path, FULL_DISK)
    assert "No space left on device" in output
    assert output.endswith(RESULT)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


@pytest.mark.integration
def test_processes_fill_one_cache_at_once(tmp_path):
    places = {"CLARINET_CACHE_DIR": tmp_path / "ours", "XDG_CACHE_HOME": tmp_path}
    processes = [start(PROGRAM, **places) for _ in range(3)]
    assert [output_of(x).endswith(RESULT) for x in processes] == [True] * 3
    assert run_program(PROGRAM, **places) == RESULT


@pytest.mark.integration
def test_a_process_that_is_killed_while_writing(tmp_path):
    with pytest.raises(AssertionError, match="-9"):
        run(tmp_path, KILLED)
    assert list(tmp_path.rglob("*.tmp"))
    assert run(tmp_path).endswith(RESULT)
    assert run(tmp_path) == RESULT


@pytest.mark.integration
def test_damage_to_pyopencls_own_cache(tmp_path):
    run(tmp_path / "ours", XDG_CACHE_HOME=tmp_path / "theirs")
    (path,) = (tmp_path / "theirs").rglob("*.sqlite")
    path.write_bytes(path.read_bytes()[:100])
    assert run(tmp_path / "ours", XDG_CACHE_HOME=tmp_path / "theirs").endswith(RESULT)
