"""The search and the checks of the tuner, on made-up choices whose times are made up too."""

import itertools
import json
import logging
from dataclasses import replace

import numpy as np
import pytest
from support import kernel_cases
from support.arrays import Random, assert_close
from support.harness import built, check_cases, executor, trace

from clarinet import Session, nn
from clarinet.ir.node import computing_in, named
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.lowering import emit_unit
from clarinet.opencl import Context
from clarinet.passes import optimize
from clarinet.runtime.schedule import schedule
from clarinet.runtime.tuning import samples, tasks, tuner
from clarinet.runtime.tuning.tasks import Task

random = Random()
A, B = random(5, 8), random(5, 8)
LAUNCH_COST = 10


def subtract(a, b):
    return a - b


@pytest.fixture
def path(tmp_path):
    return tmp_path / "tuning.json"


def stored(path):
    return [
        x for entry in json.loads(path.read_text())["devices"] for x in entry["results"].values()
    ]


@pytest.fixture
def offer(monkeypatch):
    """Takes `choose(emitter, launch)`, which gives the launches for a map and the time of each.

    A time travels as a launch's number of work-groups, of which all but the first have no work.
    """

    def install(choose, noise=(1,)):
        def emit(emitter, unit, inputs, output):
            plain = Emitter(emitter.profile)
            emit_unit(plain, unit, inputs, output)
            for launch, time in choose(emitter, *plain.launches):
                emitter.launches.append(replace(launch, work_items=time * launch.group_size))

        def time(_, launches):
            return [x.work_items / x.group_size * next(factors) * 1e-6 for x in launches]

        factors = itertools.cycle(noise)
        monkeypatch.setattr(tasks, "emit_unit", emit)
        monkeypatch.setattr(Context, "time", time)
        monkeypatch.setattr(tuner, "launch_seconds", lambda _: LAUNCH_COST * 1e-6)

    return install


def by_table(times):
    return lambda emitter, launch: [(launch, times[emitter.choose("tile", list(times))])]


def tuned(path, level="normal"):
    assert_close(Session(subtract, tuning=level, tuning_file=path)(A, B), A - B)
    (result,) = stored(path)
    return result["decisions"]


def edited(launch, name, old, new):
    assert old in launch.source
    source = launch.source.replace(launch.name, name).replace(old, new, 1)
    return replace(launch, name=name, source=source)


def test_the_fastest_is_stored_and_used_later_without_tuning(offer, path, monkeypatch):
    offer(by_table({"a": 100, "b": 70, "c": 50, "d": 300}))
    assert tuned(path) == {"tile": "c"}
    assert stored(path)[0]["microseconds"] == {"default": 110, "tuned": 60}
    monkeypatch.setattr(tuner, "search", None)
    for level in ("none", "rapid", "normal"):
        steps = built(executor(None, level, path), trace(subtract, A, B))
        assert [x.work_items // x.group_size for x in steps.steps] == [50]


def test_each_level_looks_further_and_follows_new_questions(offer, path):
    def choose(emitter, launch):
        algorithm = emitter.choose("algorithm", "abcde")
        if algorithm != "e":
            return [(launch, {"a": 100, "b": 90, "c": 110, "d": 120}[algorithm])]
        # Two answers that only pay together, behind one that does not come early.
        answers = "".join(emitter.choose(question, "01") for question in ("tile", "x", "y"))
        return [(launch, {"000": 80, "100": 70, "111": 30}.get(answers, 130))]

    offer(choose)
    assert tuned(path, "rapid") == {"algorithm": "b"}
    assert tuned(path, "normal") == {"algorithm": "e", "tile": "1"}
    assert tuned(path, "exhaustive") == {"algorithm": "e", "tile": "1", "x": "1", "y": "1"}


@pytest.mark.parametrize(
    ("time", "noise", "wins"), [(99, [1], False), (90, [1], True), (90, [1, 2, 1.4, 0.6, 1], False)]
)
def test_the_default_stays_unless_it_loses_beyond_noise(offer, path, time, noise, wins):
    offer(by_table({"a": 100, "b": time}), noise)
    assert bool(tuned(path)) == wins


@pytest.mark.parametrize(("each", "wins"), [(46, False), (40, True)])
def test_a_further_launch_counts_against_a_candidate(offer, path, each, wins):
    offer(lambda e, launch: [(launch, each)] * 2 if e.choose("split", [0, 1]) else [(launch, 100)])
    assert bool(tuned(path)) == wins


def test_faulty_candidates_are_discarded(offer, path, caplog):
    def choose(emitter, launch):
        a, b, out = launch.memory
        guard = "if (id >= items)"
        candidates = {
            "default": (launch, 100),
            "sound": (launch, 60),
            # Right after a sound one, whose output is still in the memory.
            "lazy": (edited(launch, "lazy", guard, "if (id >= items - 1)"), 10),
            "wrong": (replace(launch, memory=(b, a, out)), 11),
            "broken": (edited(launch, "broken", guard, "no such statement;"), 12),
            "wide": (replace(launch, group_size=1 << 20), 13),
        }
        return [candidates[emitter.choose("kind", list(candidates))]]

    offer(choose)
    with caplog.at_level(logging.DEBUG, "clarinet"):
        assert tuned(path) == {"kind": "sound"}
    discarded = [message for message in caplog.messages if message.startswith("Discarding")]
    causes = ["output differs", "output differs", "BUILD_PROGRAM_FAILURE", "refuses groups"]
    assert all(cause in message for cause, message in zip(causes, discarded, strict=True))


def test_a_round_is_one_program(offer, path, caplog):
    def choose(emitter, launch):
        name = emitter.choose("name", ["first", "second", "third", "fourth"])
        return [(launch if name == "first" else edited(launch, name, "{", "{ "), 100)]

    offer(choose)
    with caplog.at_level(logging.DEBUG, "clarinet"):
        tuned(path)
    assert any(message.startswith("Building 3 kernels") for message in caplog.messages)


def test_equal_units_are_tuned_once_with_progress(offer, path, caplog):
    offer(by_table({"a": 100, "b": 50}))
    session = Session(lambda a, b: [a - b, b - a, a[:2] - b[:2]], tuning="rapid", tuning_file=path)
    with caplog.at_level(logging.INFO, "clarinet"):
        session(A, B)
    progress = [record.progress for record in caplog.records if record.name == tuner.__name__]
    assert progress == [(0, 2), (1, 2), (2, 2)]


def test_no_key_is_computed_while_nothing_is_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("CLARINET_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(tuner, "Task", None)
    assert_close(Session(subtract)(A, B), A - B)
    assert not (tmp_path / "tuning.json").exists()


def task_of(function, *arrays, precision="fp32"):
    """That of the last unit."""
    found, profile = [], executor("cpu").profile
    with computing_in(precision):
        graph = optimize(trace(function, *arrays))

    def record(_, *unit):
        found.append(Task(*unit, profile))

    schedule(graph, Emitter(profile), {}, record)
    return found[-1]


def test_a_key_heeds_what_decides_the_kernels_and_nothing_else():
    def layer(name="layer", limit=6, activation=nn.minimum):
        def function(x):
            with named(name):
                return activation(nn.matmul(x, random(8, 8)), limit)

        return function

    key, square = task_of(layer(), A).key, random(8, 8)
    assert task_of(layer("other", limit=3), A).key == key
    others = [
        task_of(layer(), A[:4]),
        task_of(layer(), A.astype("f2")),
        task_of(layer(), A, precision="tf32"),
        task_of(layer(activation=nn.maximum), A),
        task_of(lambda x: layer()(x[:, :8]), random(5, 16)),
        task_of(lambda x, w: nn.minimum(nn.matmul(x, w), 6), A, square),
    ]
    assert len({key, *(task.key for task in others)}) == len(others) + 1


def test_a_key_heeds_only_the_alignment_of_an_offset():
    keys = [task_of(lambda x, i=i: -x[i : i + 8], random(64)).key for i in (0, 32, 4, 20, 1)]
    assert [keys.index(key) for key in keys] == [0, 0, 2, 2, 4]


@pytest.mark.parametrize(
    ("dtype", "precision", "passes", "fails"),
    [("f4", "fp32", 5e-5, 5e-4), ("f4", "tf32", 5e-3, 5e-2), ("f2", "fp32", 5e-3, 5e-2)],
)
def test_floats_agree_within_the_stated_tolerance(dtype, precision, passes, fails):
    task = task_of(subtract, A.astype(dtype), B.astype(dtype), precision=precision)
    expected = np.array([np.nan, np.inf, *[0] * 37, 1], dtype)
    assert samples.agree(task, expected + passes, expected)
    assert not samples.agree(task, expected + fails, expected)
    assert not samples.agree(task, np.full_like(expected, np.nan), expected)


def test_integers_have_to_be_equal():
    task, expected = task_of(subtract, A.astype("i4"), B.astype("i4")), np.full(40, 10**9, "i4")
    assert samples.agree(task, expected.copy(), expected)
    assert not samples.agree(task, expected + 1, expected)


def check_tuned(cases, profile, path, caplog):
    """Every real candidate is sound, so none may be discarded, and the winners have to be right."""
    with caplog.at_level(logging.DEBUG, "clarinet"):
        check_cases(cases, profile, tuning="rapid", tuning_file=path)
    assert stored(path)
    assert not [message for message in caplog.messages if message.startswith("Discarding")]


def test_real_kernels_are_tuned(path, caplog):
    check_tuned([kernel_cases.matmul((9, 40), (40, 12), constant=True)], "desktop", path, caplog)


@pytest.mark.sweep
@pytest.mark.parametrize("profile", ["cpu", "desktop"])
@pytest.mark.parametrize("family", kernel_cases.FAMILIES)
def test_every_family_of_kernels_is_tuned(family, profile, path, caplog):
    cases = family()
    check_tuned(cases[:: max(len(cases) // 4, 1)], profile, path, caplog)
