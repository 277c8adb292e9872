import contextlib
import json
import zipfile
from pathlib import Path

import pytest
from support.commands import run_command, run_for_json, run_process
from support.harness import hardware

from clarinet import InputError, tools
from clarinet.runtime.tuning import TuningFile, cached_file
from clarinet.tools.exported_cache import cache_file

SAMPLE = Path(__file__).parents[1] / "samples" / "cache-v1.clcache"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, for tests that build nothing."""
    hardware()  # Its probe is built first.
    monkeypatch.setenv("CLARINET_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def rewritten(path, change):
    with zipfile.ZipFile(SAMPLE) as old, zipfile.ZipFile(path, "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        change(manifest)
        new.writestr("manifest.json", json.dumps(manifest))
        new.writestr("programs/0.bin", old.read("programs/0.bin"))
    return path


def test_an_imported_model_starts_warm_until_the_cache_is_cleared(cnn, tmp_path, with_store):
    exported = run_for_json("cache", "export", cnn)
    board = {"CLARINET_CACHE_DIR": str(tmp_path / "board")}
    assert run_for_json("cache", "import", "cnn.clcache", **board) == exported
    log = run_process("bench", cnn, "--runs=1", PYTHONPROFILEIMPORTTIME="1", **board).stderr
    assert "Building" not in log
    assert "clarinet.session.store" in log and "clarinet.frontends.onnx" not in log
    summary = run_for_json("cache", **board)
    assert summary["programs"] >= 2 and summary["executables"] == exported["executables"] == 1

    (tmp_path / "board" / "notes.txt").touch()
    assert "0 programs" in run_command("cache", "clear", **board)
    assert [x.name for x in (tmp_path / "board").iterdir()] == ["notes.txt"]


def test_only_the_models_tuning_results_are_exported(cnn, monkeypatch):
    monkeypatch.setattr("clarinet.runtime.tuning.tuner.search", lambda *_: ({}, 1, 1))
    tools.export_cache(cnn, "first.clcache", tuning="rapid", tuning_file="tuning.json")
    first = cache_file.read(Path("first.clcache"))
    file = TuningFile(Path("tuning.json"), first.device, first.driver)
    assert first.tuning == file.read()[0] != {}
    file.add({"another model's": next(iter(first.tuning.values()))})
    tools.export_cache(cnn, "second.clcache", tuning_file="tuning.json")
    assert cache_file.read(Path("second.clcache")).tuning == first.tuning


def test_version_2_opens(cache):
    sample = cache_file.read(SAMPLE.with_stem("cache-v2"))
    assert sample.programs == {b"a binary": ["map_0123456789abcdef"]}
    assert sorted(sample.stored.values()) == [b"a header", b"a weight", b"an executable"]
    done = tools.import_cache(SAMPLE.with_stem("cache-v2"))
    assert (done.fits, done.executables, done.tuning_results) == (False, 0, 1)


def test_version_1_from_another_driver_gives_a_message(cache, caplog):
    assert cache_file.read(SAMPLE).programs == {b"a binary": ["map_0123456789abcdef"]}
    done = tools.import_cache(SAMPLE)
    assert (done.fits, done.kernels, done.tuning_results) == (False, 0, 1)
    assert "is for Some GPU with Some Driver 1.0, but this is" in caplog.text
    assert not list(cache.rglob("map_0123456789abcdef.ref"))

    assert tools.clear_cache().tuning_results == {"Some GPU with Some Driver 1.0": 1}
    tools.clear_cache(tuning=True)
    assert not cached_file().exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x.update(version=3), "upgrade Clarinet"),
        (lambda x: x.update(version=2), 'needs an array as "stored"'),
        (lambda x: x.update(version=2, stored=["../x.bin"]), "not the name of a stored file"),
        (lambda x: x.update(format="other"), "was not written by"),
        (lambda x: x.pop("driver"), 'needs a string as "driver"'),
        (lambda x: x["tuning"].update(key=3), "result key needs"),
        (lambda x: x["programs"][0].update(file="gone"), "cut short or damaged"),
        (lambda x: x["programs"][0].update(kernels=["../../x"]), "not the name of a kernel"),
    ],
)
def test_a_faulty_manifest_changes_nothing(change, message, cache, tmp_path):
    with pytest.raises(InputError, match=message):
        tools.import_cache(rewritten(tmp_path / "faulty", change))
    assert not cache.exists()


def test_no_damaged_byte_reaches_the_driver(tmp_path):
    content, whole = SAMPLE.read_bytes(), cache_file.read(SAMPLE)
    flipped = [content[:i] + bytes([x ^ 0x41]) + content[i + 1 :] for i, x in enumerate(content)]
    for damaged in [*flipped, content[:-30], b""]:
        (tmp_path / "damaged").write_bytes(damaged)
        with contextlib.suppress(InputError):
            assert cache_file.read(tmp_path / "damaged") == whole
