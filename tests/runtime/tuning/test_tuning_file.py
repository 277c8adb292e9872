"""Tuning files, which users keep and ship."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import tuned_units
from support.harness import built, executor, hardware, trace

from clarinet import InputError, Session, nn
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.nn.integer.rescaling import Multiplier, rounding_shift
from clarinet.passes import optimize
from clarinet.runtime.schedule import schedule
from clarinet.runtime.tuning import TuningFile, TuningResults, tuner
from clarinet.runtime.tuning.search import Outcome
from clarinet.runtime.tuning.tasks import Task
from clarinet.runtime.tuning.tuner import Tuner, Tuning

SAMPLES = Path(__file__).parents[2] / "samples"
SAMPLE = (SAMPLES / "tuning-v1.json").read_text()
X = np.ones((5, 8), np.float32)
DAMAGED = {
    "is not valid JSON": SAMPLE[:-40],
    "was not written by Clarinet": '{"name": "my settings"}',
    "has version 2 of the format": SAMPLE.replace('"version": 1', '"version": 2'),
    'needs an array as "devices"': SAMPLE.replace('"devices"', '"gadgets"'),
    'needs a string as "map group size"': SAMPLE.replace('"64"', "64"),
}


def subtract(a, b):
    return a - b


def result(level="normal", **decisions):
    return {"unit": "", "level": level, "decisions": decisions, "microseconds": {}}


@pytest.fixture
def path(tmp_path, monkeypatch):
    """The cache's file. Searches are skipped."""
    monkeypatch.setenv("CLARINET_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(tuner, "search", lambda *_: Outcome({"map group size": "128"}, 2, 1))
    monkeypatch.setattr(tuner, "launch_seconds", lambda _: 0)
    return tmp_path / "tuning.json"


def for_this_device(text):
    return text.replace("Some CPU", hardware().name).replace("Some Driver 1.0", hardware().driver)


def group_size(path=None, level="none"):
    runner = executor("cpu", level, path)
    (launch,) = built(runner, trace(subtract, X, X)).steps
    return launch.group_size


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_version_1_still_decides(path, encoding):
    path.write_text(for_this_device(SAMPLE), encoding, newline="\r\n")
    assert group_size(path) == group_size() == 64


@pytest.mark.parametrize("change", [('"64"', '"banana"'), ("map group size", "flavour")])
def test_an_unknown_candidate_or_question_is_ignored(path, change):
    path.write_text(for_this_device(SAMPLE).replace(*change))
    assert group_size(path) == 256


def test_results_for_another_driver_are_not_used_and_that_is_said(path, caplog):
    path.write_text(SAMPLE.replace("Some CPU", hardware().name))
    assert group_size(path) == 256
    assert "has no results for" in caplog.text
    assert "Some Driver 1.0" in caplog.text


def test_tuning_keeps_other_devices_unknown_fields_links_and_permissions(path):
    original = json.loads(SAMPLE) | {"comment": "for the kiosk"}
    target = path.with_name("shared.json")
    target.write_text(json.dumps(original))
    target.chmod(0o640)
    path.symlink_to(target)
    assert group_size(path, "rapid") == 128
    written = json.loads(target.read_text())
    assert written["devices"].pop()["device"] == hardware().name
    assert written == original
    assert target.stat().st_mode & 0o777 == 0o640


def test_writers_merge_and_the_more_thorough_result_stays(path):
    def write(number):
        TuningFile(path, f"device {number % 2}", "driver").add({f"key {number}": result()})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(40)))
    file = TuningFile(path, "device 0", "driver")
    file.add({"key 0": result("rapid", tile="worse"), "key 2": result("normal", tile="newer")})
    results, others = file.read()
    assert (len(results), others) == (20, ["device 1 with driver"])
    assert [results[key]["decisions"] for key in ("key 0", "key 2")] == [{}, {"tile": "newer"}]


def test_a_write_that_fails_leaves_the_file_whole(path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    path.write_text(SAMPLE)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(InputError, match="cannot be written: No space left"):
        TuningFile(path, "device", "driver").add({"key": result()})
    assert path.read_text() == SAMPLE
    assert not list(path.parent.glob("*.tmp"))


@pytest.mark.parametrize("message", DAMAGED)
def test_a_bad_file_is_an_error_if_named_and_a_warning_if_the_caches(path, message, caplog):
    path.write_text(DAMAGED[message])
    for level in ("none", "rapid"):
        with pytest.raises(InputError, match=message):
            Session(subtract, tuning=level, tuning_file=path)
    assert group_size(level="rapid") == 128
    assert caplog.text.count(message) == 1
    assert path.read_text() == DAMAGED[message]


def test_a_named_file_that_cannot_be_used_is_refused_before_any_work(path):
    path.touch()
    for level, file, message in [
        ("none", path.with_name("missing.json"), "there is no tuning file"),
        ("none", path.parent, "cannot be read: Is a directory"),
        ("rapid", path / "inside.json", "cannot be written"),
        ("none", 3, "has to be a path, not int"),
    ]:
        with pytest.raises(InputError, match=message):
            Session(subtract, tuning=level, tuning_file=file)


def test_every_choice_of_an_older_release_still_applies(tmp_path, monkeypatch):
    """Release 4587d79 wrote the sample, with the second candidate for each question."""
    document = json.loads((SAMPLES / "tuning-v1-every-choice.json").read_text())
    (entry,) = document["devices"]
    entry |= {"device": hardware().name, "driver": hardware().driver}
    (path := tmp_path / "tuning.json").write_text(json.dumps(document))
    tuner, heeded, variant = (
        Tuner(hardware(), TuningResults(hardware(), "none", path)),
        {},
        Task.variant,
    )

    def noted(task, decisions):
        found = variant(task, decisions)
        heeded.setdefault(task.key, len(found.decisions))
        return found

    monkeypatch.setattr(Task, "variant", noted)
    for profile, graph in tuned_units.graphs():
        schedule(optimize(graph), Emitter(profile), {}, partial(tuner.emit, Tuning()))
    stored = {key: len(result["decisions"]) for key, result in entry["results"].items()}
    # Attention was three nodes then. The file still opens, but that result has no task any more.
    del stored["ae3fa5b4ddf4077d15c3cc86"]
    assert {key: count for key, count in heeded.items() if count} == stored


@pytest.mark.parametrize("rounding", ["rounding_twice", "rounding_once"])
@pytest.mark.parametrize("factor", [0.01, [0.01, 0.3]])
def test_requantizing_has_the_key_that_it_had_in_int64(rounding, factor):
    multiplier = Multiplier.of(factor)

    def in_int64(x):
        product = x.astype("int64") * multiplier.fraction
        if rounding == "rounding_once":
            return rounding_shift(product, 31 - multiplier.exponent).astype("int32")
        return rounding_shift(((product + 2**30) >> 31).astype("int32"), -multiplier.exponent)

    def key(rescale):
        tasks, x = [], np.ones((3, 8), np.int8)
        graph = trace(lambda x: rescale(nn.matmul_integer(x, np.ones((8, 2), np.int8)) + 5), x)
        profile = hardware().profile
        schedule(
            optimize(graph), Emitter(profile), {}, lambda _, *x: tasks.append(Task(*x, profile))
        )
        return [task.key for task in tasks]

    assert key(getattr(multiplier, rounding)) == key(in_int64)
