"""The size limit of the cache on disk."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.commands import run_command, run_for_json
from support.programs import output_of, start

from clarinet import InputError, cache
from clarinet.opencl import BinaryCache

FILL = """
import os
from clarinet.opencl import BinaryCache
for i in range(100):
    binary, cache = os.urandom(3000), BinaryCache("driver")
    cache.store([f"k{os.getpid()}_{i}"], binary)
    assert cache.load(f"k{os.getpid()}_{i}") in (binary, None)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CLARINET_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CLARINET_CACHE_LIMIT", "10K")
    return tmp_path / "cache"


def store(folder, *kernels):
    """Three fit. All that was there before becomes a day older."""
    for kernel in kernels:
        for path in folder.rglob("*"):
            os.utime(path, (path.stat().st_mtime - 86400,) * 2)
        BinaryCache("driver").store([kernel], kernel.encode() * 3000)


def stored(folder):
    references = list(folder.rglob("*.ref"))
    assert len(list(folder.rglob("*.bin"))) == len(references)
    return "".join(sorted(x.stem for x in references))


def refuse(*_, **__):
    raise PermissionError


def test_the_least_recently_used_go_first_with_their_references(folder):
    store(folder, *"abc")
    assert BinaryCache("driver").load("a") == b"a" * 3000
    store(folder, "d")
    assert stored(folder) == "acd"
    store(folder, "e")
    assert stored(folder) == "ade"


def test_tuning_results_and_the_files_of_others_stay(folder):
    names = "tuning.json", f"other/{'0' * 32}.bin", "kernels-v1/a.bin", "templates-v2/letter.txt"
    for name in names:
        cache.write_whole(folder / name, bytes(20_000))
    store(folder, *"abcd")
    assert all((folder / name).exists() for name in names)
    assert [bool(BinaryCache("driver").load(x)) for x in "abcd"] == [False, True, True, True]


def test_a_half_written_file_goes_only_when_it_is_abandoned(folder):
    cache.write_whole(half := folder / "templates-v1" / f".{'0' * 32}.tmp", bytes(20_000))
    BinaryCache("driver").store(["a"], b"a")
    assert half.exists()
    store(folder, "b")
    assert not half.exists()


def test_reading_removes_nothing_and_needs_no_right_to_write(folder, monkeypatch):
    store(folder, *"abc")
    monkeypatch.setenv("CLARINET_CACHE_LIMIT", "1")
    monkeypatch.setattr(os, "utime", refuse)
    assert all(BinaryCache("driver").load(x) for x in "abc")


def test_a_file_beyond_the_limit_drives_out_no_other(folder, caplog):
    store(folder, "a")
    BinaryCache("driver").try_to_store(["b"], bytes(20_000))
    assert stored(folder) == "a"
    assert "larger than CLARINET_CACHE_LIMIT" in caplog.text


def test_processes_trim_one_cache_at_once():
    with ThreadPoolExecutor() as pool:
        list(pool.map(output_of, [start(FILL) for _ in range(2)]))
    assert sum(x.nbytes for x in cache.rebuildable_files()) <= 10240 * (1 + 2 / 16)


@pytest.mark.parametrize(
    ("text", "nbytes"),
    [
        ("", 4 << 30),
        ("0", 0),
        ("123", 123),
        ("500M", 500 << 20),
        ("1.5 GiB", 3 << 29),
        ("2kb", 2048),
    ],
)
def test_sizes(text, nbytes, monkeypatch):
    monkeypatch.setenv("CLARINET_CACHE_LIMIT", text)
    assert cache.size_limit() == nbytes


@pytest.mark.parametrize(
    "text", ["lots", "-1G", "G", "2X", "nan", pytest.param("9" * 400, id="endless")]
)
def test_what_is_no_size(text, monkeypatch):
    monkeypatch.setenv("CLARINET_CACHE_LIMIT", text)
    with pytest.raises(InputError, match="CLARINET_CACHE_LIMIT must be a size such as 500M"):
        BinaryCache("driver")


def test_the_command_shows_the_limit(monkeypatch):
    monkeypatch.setenv("CLARINET_CACHE_LIMIT", "500M")
    assert run_for_json("cache")["limit"] == 500 << 20
    assert "limit    500.00 MiB" in run_command("cache")
