"""First use, with a GPU's profile forced on the device that is here."""

import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from support import kernel_cases
from support.harness import PROFILES, check_cases, executor, hardware
from support.onnx_models import small_cnn
from typer.testing import CliRunner

import clarinet
from clarinet import cli, nn, tools
from clarinet.ir.graph import Graph
from clarinet.ir.tensor import Tensor
from clarinet.ir.types import FLOAT32, TensorType
from clarinet.kernels.targets.variants import VARIANTS
from clarinet.opencl import Hardware, KernelRefusedError
from clarinet.runtime import software
from clarinet.runtime.measuring import (
    Measurement,
    MeasurementFile,
    contest,
    current_measurement,
    first_use,
    measured_profile,
)
from clarinet.runtime.measuring.layers import Sample
from clarinet.tools.exported_cache import cache_file

SAMPLES = Path(__file__).parents[1] / "samples"
FEWER_SUMS = Measurement(["fewer sums"], {"fewer sums": "1.000 ms against 2.000"}, True)


def features():
    """Those of the driver that variants need."""
    real = Hardware(hardware()._device).profile
    return {name: getattr(real, name) for name in ("has_command_buffers", "max_image_extent")}


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware(), "profile", executor("mobile").profile)
    monkeypatch.setenv("CLARINET_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("CLARINET_MEASURE", "on")
    return hardware()


@pytest.fixture
def contests(monkeypatch):
    """In place of real ones, each of which takes seconds."""
    held = []

    def standings(*_):
        held.append(None)
        time.sleep(0.05)
        yield FEWER_SUMS

    monkeypatch.setattr(contest, "standings", standings)
    return held


@pytest.fixture
def one_product(monkeypatch):
    """In place of the typical layers, with a clock by which fewer sums are faster."""
    x, weights = np.random.default_rng(0).normal(size=(2, 64, 64)).astype(np.float32)
    source = Tensor(TensorType(x.shape, FLOAT32))
    sample = Sample(Graph((source,), (nn.matmul(source, weights),)), x, x @ weights)
    monkeypatch.setattr(contest, "typical_layers", lambda _: sample)
    monkeypatch.setattr(contest.Entrant, "seconds", lambda x: x.profile.accumulators / 1e3)
    monkeypatch.setattr(first_use, "MOST_SECONDS", 600)
    return sample


def test_only_a_variant_that_is_built_right_and_faster_is_chosen(
    gpu, one_product, may_simplify, monkeypatch
):
    variants = {
        "refused": lambda x: replace(x, accumulators=3),
        "wrong": lambda x: replace(x, accumulators=2),
        "idle": lambda x: replace(x, recurrent_weight_bytes=1),
        "slower": lambda x: replace(x, tile_group_size=x.tile_group_size // 4),
        "faster": VARIANTS["fewer sums"],
        "beside the point": lambda x: x,
    }
    monkeypatch.setattr(contest, "VARIANTS", variants)
    built = contest.Compiler._built

    def faulty(compiler, lowering, profile):
        if profile.accumulators == 3:
            raise KernelRefusedError("too many registers")
        executable, weights = built(compiler, lowering, profile)
        return executable, (lambda x: weights(x) * 1.01) if profile.accumulators == 2 else weights

    monkeypatch.setattr(contest.Compiler, "_built", faulty)
    *_, found = contest.standings(gpu, time.monotonic() + 600)
    assert found == (
        ["faster"],
        {
            "refused": "dropped: too many registers",
            "wrong": "dropped: its output differs from the reference",
            "idle": "no difference",
            "slower": "8.000 ms against 8.000",
            "faster": "4.000 ms against 8.000",
        },
        True,
    )


def test_a_duel_that_runs_out_of_time_keeps_the_default(gpu, one_product, monkeypatch):
    now = [0]

    def seconds(entrant):
        now[0] += 1
        return entrant.profile.accumulators

    monkeypatch.setattr(contest, "VARIANTS", {"fewer sums": VARIANTS["fewer sums"]})
    monkeypatch.setattr(contest, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(contest.Entrant, "seconds", seconds)
    assert (list(contest.standings(gpu, deadline=4)), now) == ([], [5])


def test_a_device_that_is_wrong_by_default_gets_a_warning(gpu, one_product, caplog):
    one_product.expected[0, 0] += 1
    assert measured_profile(gpu) == gpu.profile
    assert "differs from the reference" in caplog.text


def test_a_build_that_outlasts_the_time_is_not_waited_for(gpu, monkeypatch):
    may_end, ended = threading.Event(), threading.Event()

    def standings(*_):
        try:
            may_end.wait(60)
            yield FEWER_SUMS
            pytest.fail("it went on")
        finally:
            ended.set()

    monkeypatch.setattr(contest, "standings", standings)
    monkeypatch.setattr(first_use, "MOST_SECONDS", 0.1)
    assert measured_profile(gpu) == gpu.profile
    may_end.set()
    assert ended.wait(60)
    assert current_measurement(gpu) == ([], {}, False)


def test_threads_measure_once_and_sessions_take_the_choice(gpu, contests):
    with ThreadPoolExecutor(4) as pool:
        profiles = set(pool.map(measured_profile, [gpu] * 4))
    assert profiles == {replace(gpu.profile, accumulators=4)}
    assert "accumulators=4" in clarinet.Session(nn.relu)._executor.identity
    assert len(contests) == 1


IN_A_PROCESS = """
import os, sys, time
from support.harness import executor, hardware
from clarinet.runtime.measuring import Measurement, contest, measured_profile

def standings(*_):
    print("measuring", flush=True)
    time.sleep(1)
    if sys.argv[1] == "crash":
        os._exit(0)
    yield Measurement(["fewer sums"], {}, True)

contest.standings, hardware().profile = standings, executor("mobile").profile
print(measured_profile(hardware()).accumulators)
"""


@pytest.mark.parametrize(("fate", "second_gets"), [("end", "4"), ("crash", "8")])
def test_a_second_process_waits_for_the_first(gpu, fate, second_gets):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", IN_A_PROCESS, fate]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as first:
        assert first.stdout.readline() == "measuring\n"
        assert str(measured_profile(gpu).accumulators) == second_gets


def test_an_interrupted_first_use_is_made_again(gpu, contests, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(first_use, "wait", interrupt)
        measured_profile(gpu)
    assert measured_profile(gpu).accumulators == 4


@pytest.mark.parametrize("change", ["driver", "software", "damage", "unknown name", "clearing"])
def test_what_makes_it_measure_again(gpu, contests, change, monkeypatch):
    measured_profile(gpu)
    file = MeasurementFile(gpu).path
    match change:
        case "driver":
            monkeypatch.setattr(type(gpu.open().programs), "identity", "a newer one")
        case "software":
            monkeypatch.setattr(software, "AT_IMPORT", "a newer one")
        case "damage":
            file.write_bytes(file.read_bytes()[:40])
        case "unknown name":
            file.write_text(file.read_text().replace("fewer sums", "magic"))
        case "clearing":
            tools.clear_cache()
    assert measured_profile(gpu).accumulators == 4
    assert len(contests) == 2


def test_a_read_only_cache_gives_its_choice_or_the_default(gpu, contests, monkeypatch):
    def refuse(*_, **__):
        raise PermissionError(13, "Permission denied")

    def in_a_read_only_cache():
        with monkeypatch.context() as patch:  # Modes would not stop root.
            for target in "os.mkdir", "os.utime", "clarinet.cache.write_whole":
                patch.setattr(target, refuse)
            return measured_profile(gpu).accumulators

    assert (in_a_read_only_cache(), contests) == (8, [])
    measured_profile(gpu)
    assert in_a_read_only_cache() == 4


def test_the_switch(gpu, contests, monkeypatch):
    measured_profile(gpu)
    monkeypatch.setenv("CLARINET_MEASURE", "off")
    assert measured_profile(gpu) == gpu.profile
    monkeypatch.setenv("CLARINET_MEASURE", "0")
    with pytest.raises(clarinet.InputError, match="must be auto, on or off, not '0'"):
        clarinet.Session(nn.relu)
    monkeypatch.setenv("CLARINET_MEASURE", "on")
    monkeypatch.setattr(gpu, "profile", PROFILES["cpu"])
    assert (measured_profile(gpu), len(contests)) == (PROFILES["cpu"], 1)


def test_the_listing_shows_the_choice_and_measures_nothing(gpu, contests):
    assert "not measured yet" in CliRunner().invoke(cli.app, ["devices"]).stdout
    measured_profile(gpu)
    assert "measuring chose fewer sums." in CliRunner().invoke(cli.app, ["devices"]).stdout
    assert len(contests) == 1


def test_the_choice_travels_with_an_exported_cache(
    gpu, contests, with_store, tmp_path, monkeypatch, caplog
):
    onnx.save(small_cnn(), model := tmp_path / "cnn.onnx")
    tools.export_cache(model, tmp_path / "cnn.clcache")
    monkeypatch.setenv("CLARINET_CACHE_DIR", str(tmp_path / "board"))
    MeasurementFile(gpu).write(Measurement(["more sums"], {}, True))
    tools.import_cache(tmp_path / "cnn.clcache")
    monkeypatch.setattr("clarinet.session.tracing.Tracer", None)
    clarinet.Session(model).close()
    assert (current_measurement(gpu), len(contests)) == (FEWER_SUMS, 1)


def test_version_1_opens():
    (exported,) = cache_file.read(SAMPLES / "cache-v2-measured.clcache").measurements.values()
    stored = json.loads((SAMPLES / "measurement-v1.json").read_text())
    assert Measurement.from_json(stored) == Measurement.from_json(exported) == FEWER_SUMS


@pytest.mark.sweep
@pytest.mark.parametrize("family", ["mobile", "intel"])
def test_every_variant_is_right_on_the_typical_layers(gpu, family, may_simplify, monkeypatch):
    monkeypatch.setattr(gpu, "profile", executor(family, **features()).profile)
    monkeypatch.setattr(first_use, "MOST_SECONDS", 600)
    measured_profile(gpu)
    _, trials, is_complete = current_measurement(gpu)
    assert is_complete and sum(" ms against " in x for x in trials.values()) >= 1
    assert not [x for x in trials.values() if "dropped" in x]


@pytest.mark.sweep
@pytest.mark.parametrize("name", VARIANTS)
@pytest.mark.parametrize("family", ["mobile", "mali", "intel"])
def test_every_variant_is_right_on_awkward_products(family, name):
    """The typical layers are all in float32, but the choice holds for every type."""
    room = {"local_memory": 32 << 10, **features()}
    default = executor(family, **room).profile
    changes = dict(vars(VARIANTS[name](default)).items() - vars(default).items())
    if not changes:
        pytest.skip("it does not apply")
    halves = kernel_cases.conv((1, 9, 11, 24), 20, (3, 3), dtype="float16")
    cases = [
        *kernel_cases.convolutions(),
        *kernel_cases.matmuls(),
        *kernel_cases.integer_products(),
    ]
    check_cases([halves, *cases], family, **room | changes)
