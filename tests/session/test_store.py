"""A later session finds an executable in the cache, unless anything that made it has changed."""

import errno
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.arrays import Random, assert_close
from support.harness import hardware
from support.onnx_models import make_model, node, parse

import clarinet
from clarinet import FallbackWarning, ModelError, OverflowWarning, Session, UnsupportedError, tools
from clarinet.frontends import loading
from clarinet.frontends.onnx.registry import OPERATORS
from clarinet.opencl.programs import Programs
from clarinet.runtime import software
from clarinet.runtime.overflow import OverflowRecord
from clarinet.runtime.tuning import TuningFile
from clarinet.session.store import files, models
from clarinet.session.tracing import Tracer

random = Random()
X, W = random(3, 64), random(64, 128)
A_RESULT = {"unit": "another", "level": "rapid", "decisions": {}, "microseconds": {}}


@pytest.fixture(autouse=True)
def store(with_store, tmp_path, monkeypatch):
    """An empty one, beside the kernels that other tests have built."""
    monkeypatch.setattr(files, "_FOLDER", folder := tmp_path / "store")
    monkeypatch.setattr("clarinet.runtime.tuning.results.cached_file", lambda: tmp_path / "t.json")
    return folder


@pytest.fixture
def traces(monkeypatch):
    made, trace = [], Tracer.trace
    monkeypatch.setattr(Tracer, "trace", lambda *given: made.append(1) or trace(*given))
    return made


@pytest.fixture
def path(tmp_path):
    return saved(tmp_path / "model.onnx", W)


def saved(path, weights, **options):
    nodes = [node("MatMul", ["x", "w"], ["h"], "product"), node("Relu", ["h"], ["y"], "relu")]
    model = make_model(nodes, {"x": ["n", 64]}, ["y"], {"w": weights})
    onnx.helper.set_model_props(model, {"author": "someone"})
    onnx.save(model, path, **options)
    return path


def negate_in_place(path):
    """The file keeps its size and its time. Only the end of the weights changes."""
    status, changed = path.stat(), np.concatenate([W[:-1], -W[-1:]])
    path.write_bytes(path.read_bytes().replace(W.tobytes(), changed.tobytes()))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    return changed


def test_a_later_session_neither_parses_nor_traces(path, traces, monkeypatch):
    first = Session(path)
    expected = first(X), first(X[:2])
    count = len(traces)
    monkeypatch.setattr(loading.ModelFiles, "parse", None)
    later = Session(path.read_bytes())
    np.testing.assert_array_equal(later(X[:2]), expected[1])
    np.testing.assert_array_equal(later(X), expected[0])
    assert (later.get_inputs(), later.get_outputs()) == (first.get_inputs(), first.get_outputs())
    assert later.placement == first.placement
    assert later._model.metadata == first._model.metadata
    assert tools.inspect(path, {"x": X}).to_json() and tools.profile(path, {"x": X}).to_json()
    assert len(traces) == count


def test_sizes_that_its_guards_refuse_are_traced_and_share_the_weights(path, traces, store):
    Session(path, specialize=True)(X)
    weights = list(store.glob("weights/*"))
    assert_close(Session(path, specialize=True)(X[:2]), np.maximum(X[:2] @ W, 0))
    later = Session(path, specialize=True)
    assert [len(later(X[:n])) for n in (2, 3)] == [2, 3]
    assert len(traces) == 2
    assert weights and list(store.glob("weights/*")) == weights


def test_a_warm_start_imports_nothing_that_compiles(path, store):
    program = (
        "import sys, numpy, clarinet\n"
        "from clarinet.session.store import files; files._FOLDER = sys.argv[2]\n"
        "clarinet.Session(sys.argv[1])(numpy.ones((3, 64), 'f4'))\n"
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, path, store]
    cold, warm = (set(subprocess.check_output(command, text=True).split()) for _ in range(2))
    ours = "ir.tensor", "nn", "passes", "frontends.onnx", "kernels.lowering", "runtime.tuning.tuner"
    heavy = {"onnx", "google.protobuf", "jinja2", *(f"clarinet.{x}" for x in ours)}
    assert heavy <= cold
    assert not warm & (heavy | {"tflite"})


@pytest.mark.parametrize("kind", ["small", "large", "external"])
def test_other_content_of_the_same_size_and_time(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "LARGEST_KEPT_FILE", 1000 if kind == "large" else 1 << 20)
    options = {"save_as_external_data": True, "location": "w.bin"} if kind == "external" else {}
    path = saved(tmp_path / "model.onnx", W, **options)
    Session(path)(X)
    opened = Session(path, specialize=True)  # From its header, and yet to be parsed.
    changed = negate_in_place(tmp_path / "w.bin" if options else path)
    assert_close(Session(path)(X), np.maximum(X @ changed, 0))
    if kind == "small":
        assert_close(opened(X), np.maximum(X @ W, 0))
    else:
        with pytest.raises(ModelError, match="has changed since it was opened"):
            opened(X)


def test_a_weights_file_that_has_gone(tmp_path):
    path = saved(tmp_path / "model.onnx", W, save_as_external_data=True, location="w.bin")
    Session(path)(X)
    opened = Session(path, specialize=True)
    if sys.platform != "win32":
        (tmp_path / "w.bin").unlink()
        assert_close(opened(X), np.maximum(X @ W, 0))
        with pytest.raises(ModelError, match="is missing"):
            Session(path)


@pytest.mark.parametrize("option", [{"precision": "tf32"}, {"specialize": True}])
def test_another_option(option, path, traces):
    Session(path)(X)
    Session(path, **option)(X)
    assert len(traces) == 2


@pytest.mark.parametrize("part", ["driver", "profile", "probe", "tuning", "software"])
def test_another_part_of_the_key(part, path, traces, tmp_path, monkeypatch):
    device = hardware()
    monkeypatch.setitem(vars(device), "has_tensor_cores", device.has_tensor_cores)
    Session(path)(X)
    if part == "driver":
        monkeypatch.setattr(Programs, "identity", "another")
    elif part == "profile":
        monkeypatch.setattr(device, "profile", replace(device.profile, cheap_buffers=63))
    elif part == "probe":
        monkeypatch.setitem(vars(device), "has_tensor_cores", None)
    elif part == "tuning":
        TuningFile(tmp_path / "t.json", device.name, device.driver).add({"key": A_RESULT})
    else:
        monkeypatch.setattr(models, "AT_IMPORT", "another")
    Session(path)(X)
    assert len(traces) == 2


def test_the_software_is_told_by_its_sources_and_libraries(tmp_path, monkeypatch):
    digests = [software.software_digest()]
    copy = shutil.copytree(Path(clarinet.__file__).parent, tmp_path / "clarinet")
    monkeypatch.setattr(software, "_PACKAGE", str(copy))
    assert software.software_digest() == digests[0]
    for file in (next(copy.rglob("*.cl")), copy / "passes" / "fusion.py"):
        file.write_bytes(file.read_bytes().swapcase())
        digests.append(software.software_digest())
    monkeypatch.setattr(np, "__version__", "0")
    assert len({*digests, software.software_digest()}) == 4
    assert onnx.__version__ in software._onnx_version()[0]


@pytest.mark.parametrize("fault", ["flipped", "cut", "missing", "foreign"])
def test_a_faulty_file_costs_one_trace(fault, path, traces, store):
    expected, stored = Session(path)(X), sorted(store.glob("*/*"))
    assert len(stored) >= 3
    for file, other in zip(stored, stored[1:] + stored[:1], strict=True):
        content, before = bytearray(file.read_bytes()), len(traces)
        content[len(content) // 2] ^= 1
        faulty = {"flipped": content, "cut": content[:40], "foreign": other.read_bytes()}
        file.write_bytes(faulty[fault]) if fault in faulty else file.unlink()
        for _ in range(2):
            np.testing.assert_array_equal(Session(path)(X), expected)
        assert len(traces) == before + (file.parent.name != "models")


def test_a_cache_that_cannot_be_written(path, traces, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    expected = Session(path)(X)
    monkeypatch.setattr(files, "write_rebuildable", refuse)
    np.testing.assert_array_equal(Session(path)(X), expected)
    assert len(traces) == 1
    assert_close(Session(path, specialize=True)(X), expected)


def test_weights_that_would_fill_the_cache_are_not_stored(path, store, monkeypatch):
    monkeypatch.setattr("clarinet.session.store.files.size_limit", lambda: W.nbytes)
    Session(path)(X)
    assert not store.exists()


def test_what_falls_back_is_warned_of_or_refused_each_time(store, monkeypatch):
    monkeypatch.delitem(OPERATORS, "Det")
    model = parse("g (float[n,2,2] x) => (float[n] y) { y = Det(x) }")
    for _ in range(2):
        with pytest.warns(FallbackWarning):
            Session(model)(random(3, 2, 2))
    with pytest.raises(UnsupportedError):
        Session(model, fallback=False)(random(3, 2, 2))
    assert not store.exists()


def test_an_overflow_of_half_is_found_and_told_each_time(tmp_path):
    nodes = [node("MatMul", ["x", "w"], ["h"]), node("MatMul", ["h", "v"], ["y"])]
    weights = {"w": np.full((64, 64), 100, "f4"), "v": np.full((64, 64), 1e-3, "f4")}
    model = make_model(nodes, {"x": [4, 64]}, ["y"], weights)
    for _ in range(2):
        with pytest.warns(OverflowWarning):
            y = Session(model, precision="fp16")(np.full((4, 64), 100, "f4"))
        assert np.isfinite(y).all()


@pytest.mark.parametrize("seed", ["<seed = 3.0>", ""])
def test_state_goes_on_from_a_stored_executable_to_a_traced_one(seed, traces):
    model = parse(f"g (float[n] x) => (float[n] y) {{ y = RandomUniformLike{seed}(x) }}")
    inputs = [np.zeros(n, "f4") for n in (8, 8, 9)]
    first = Session(model, specialize=True)
    expected = [first(x) for x in inputs[:2]]
    later = Session(model, specialize=True)
    found = [later(x) for x in inputs[:2]]
    assert len(traces) == 1
    found, expected = [*found, later(inputs[2])], [*expected, first(inputs[2])]
    assert len(traces) == 2
    assert [np.array_equal(*x) for x in zip(found, expected, strict=True)] == [bool(seed)] * 3
    later.reset()
    np.testing.assert_array_equal(later(inputs[0]), found[0])


def test_flags_are_adopted_unless_they_clash():
    record = OverflowRecord()
    assert record.adopt([(("a",), 0), (("c",), 2)])
    assert not record.adopt([(("a",), 1)]) and not record.adopt([(("b",), 2)])
    assert [record.position((x,)) for x in "abc"] == [0, 3, 2]


def test_an_export_has_the_key_of_its_own_tuning_results(
    path, traces, store, tmp_path, monkeypatch
):
    device = hardware()
    TuningFile(tmp_path / "t.json", device.name, device.driver).add({"another model's": A_RESULT})
    assert tools.export_cache(path, tmp_path / "model.clcache", [{"x": X}]).executables == 1
    shutil.rmtree(store)
    (tmp_path / "t.json").unlink()
    with monkeypatch.context() as small:
        small.setattr(files, "size_limit", lambda: W.nbytes)
        assert tools.import_cache(tmp_path / "model.clcache").executables == 0
    assert tools.import_cache(tmp_path / "model.clcache").executables == 1
    assert_close(Session(path)(X), np.maximum(X @ W, 0))
    assert len(traces) == 1
