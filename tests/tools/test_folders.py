import gc
import os
import pickle
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image
from support.arrays import Random, assert_close
from support.commands import run_command, run_for_json, run_process
from support.onnx_models import run_onnxruntime, small_cnn

from clarinet import InputError, Session, nn, tools
from clarinet.models.pixels import PixelFormat
from clarinet.tools.files import decode_inputs

random = Random()


def fill(folder, count):
    Path(folder).mkdir()
    arrays = {f"{i:03}.npy": random(1, 3, 8, 8) for i in range(count)}
    for name, x in arrays.items():
        np.save(Path(folder, name), x)
    return arrays


def check_results(folder, arrays):
    oracle = onnxruntime.InferenceSession(small_cnn().SerializeToString())
    for name, x in arrays.items():
        with np.load(Path(folder, f"{name}.npz")) as found:
            assert_close(found["y"], oracle.run(None, {"x": x})[0])


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def test_bad_files_are_reported_and_the_rest_go_on(cnn):
    arrays = fill("in", 3)
    pixels = random(8, 8, 3, dtype="uint8")
    Path("in/été 1").mkdir()
    Image.fromarray(pixels).save("in/été 1/a.PNG")
    arrays["été 1/a.PNG"] = np.float32(pixels / 255).transpose(2, 0, 1)[None]
    Path("in/cut.png").write_bytes(Path("in/été 1/a.PNG").read_bytes()[:60])
    np.save("in/small.npy", np.zeros(3))
    for other in ("notes.txt", "._000.npy"):
        Path("in", other).write_text("no array")

    done = run_process("run", cnn, "--input", "in", status=1)
    assert "Ran 4 files into in-results; 2 failed; 1 are neither" in done.stdout
    assert "cut.png" in done.stderr
    assert "small.npy: input 'x' has to have the shape" in done.stderr
    check_results("in-results", arrays)

    for bad in ("cut.png", "small.npy"):
        Path("in", bad).unlink()
    np.save("in/001.npy", changed := random(1, 3, 8, 8))
    os.utime("in/001.npy", (0, 0))  # As if unpacked from an old archive.
    again = run_for_json("run", cnn, "--input", "in")
    assert (again["done"], again["already_done"], again["ignored"]) == (1, 3, ["notes.txt"])
    check_results("in-results", {"001.npy": changed})


def test_a_killed_run_resumes(cnn):
    arrays = fill("in", 600)
    with subprocess.Popen(
        [sys.executable, "-m", "clarinet", "run", cnn, "-i", "in", "-o", "in/out"]
    ) as process:
        wait_until(lambda: any(Path("in/out").glob("*.npz")))
        process.kill()
    done = tools.run_folder(cnn, "in", "in/out")
    assert done.done > 0 < done.already_done
    assert done.done + done.already_done == 600
    check_results("in/out", arrays)


def test_results_of_another_job_are_not_taken_for_done(cnn):
    fill("in", 1)
    tools.run_folder(Session(cnn), "in", "out")
    assert tools.run_folder(cnn, "in", "out").already_done == 1
    other = small_cnn().SerializeToString()
    for model, options, what in (
        (other, {}, "model"),
        (cnn, {"std": 1}, "std"),
        (cnn, {"precision": "fp16"}, "precision"),
    ):
        with pytest.raises(InputError, match=f"another {what}"):
            tools.run_folder(model, "in", "out", **options)
    Path("out/.clarinet-job.json").unlink()
    with pytest.raises(InputError, match="files of something else"):
        tools.run_folder(cnn, "in", "out")
    with pytest.raises(InputError, match="does not hold"):
        tools.run_folder(cnn, "in", "in")


def test_a_job_without_results_does_not_hold_its_folder(cnn):
    fill("in", 1)
    Path("in/link").symlink_to(Path("in").absolute())
    Path("in", "x" * 250 + ".npy").write_bytes(Path("in/000.npy").read_bytes())
    assert (
        len(tools.run_folder(small_cnn((1, 3, 4, 4)), "in", "out", device="reference").failed) == 2
    )
    done = tools.run_folder(lambda x: x + 1, "in", "out", device="reference")
    assert (done.done, done.ignored) == (1, ["link"])
    assert "too long" in next(iter(done.failed.values()))
    with pytest.raises(InputError, match="another model"):
        tools.run_folder(lambda x: x * 2, "in", "out", device="reference")


def test_a_session_pickles_as_its_model_and_options(cnn):
    session, x = Session(cnn, device="reference", precision="fp16"), random(1, 3, 8, 8)
    Path(cnn).unlink()
    copy = pickle.loads(pickle.dumps(session))
    assert (copy.device, copy._options) == (session.device, session._options)
    assert np.array_equal(copy(x), session(x))

    function = Session(nn.relu, device=Session(nn.relu).device)
    assert pickle.loads(pickle.dumps(function)).device == function.device


def test_a_model_with_a_file_of_weights_pickles_as_its_path(cnn, monkeypatch):
    onnx.save(small_cnn(), "split.onnx", save_as_external_data=True, size_threshold=0)
    pickled, x = pickle.dumps(Session("split.onnx", device="reference")), random(1, 3, 8, 8)
    monkeypatch.chdir("/")
    assert_close(pickle.loads(pickled)(x), run_onnxruntime(small_cnn(), {"x": x})[0])


def test_threads_read_arrays_while_garbage_is_collected(cnn):
    """A collector's callback, such as Dask's, lets another thread in during a header's parsing."""

    def let_others_in(phase, info):
        time.sleep(1e-5)

    def decode(depth):
        if depth:  # Python 3.11 confuses parsers whose stacks differ in depth.
            return decode(depth - 1)
        return decode_inputs(Path("000.npy"), content, info, [info], PixelFormat())["x"]

    (info,), (x,) = Session(cnn).get_inputs(), fill("in", 1).values()
    content, thresholds = Path("in/000.npy").read_bytes(), gc.get_threshold()
    gc.callbacks.append(let_others_in)
    gc.set_threshold(10)
    try:
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(decode, [0, 1, 2, 3, 4] * 1000))
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(let_others_in)
    assert all(np.array_equal(one, x) for one in found)


@pytest.mark.integration
@pytest.mark.filterwarnings("ignore")  # Dask's, about the worker that is killed.
def test_a_cluster_loses_no_result_with_a_worker(cnn):
    distributed = pytest.importorskip("distributed")
    arrays = fill("in", 300)
    Path("in/bad.npy").write_text("no array")
    Session(cnn)  # Its kernels are then in the workers' cache.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=2, **loopback) as cluster,
        distributed.Client(cluster) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        victim = min(client.run(os.getpid).values())
        command = ["run", cnn, "-i", "in", "-o", "out", "--scheduler", cluster.scheduler_address]
        running = pool.submit(run_for_json, *command, status=1)
        wait_until(lambda: len(list(Path("out").glob("*.npz"))) >= 20 or running.done())
        os.kill(victim, signal.SIGKILL)
        assert len(list(Path("out").glob("*.npz"))) < 250
        done = running.result()
    assert (done["done"], list(done["failed"])) == (300, ["bad.npy"])
    check_results("out", arrays)


def test_a_scheduler_needs_a_folder(cnn):
    assert "one folder" in run_command("run", cnn, "--scheduler", "127.0.0.1:1", status=1)
