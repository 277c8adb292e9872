import io
import json
import logging
import socket
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from rich.console import Console
from support.arrays import Random, assert_close
from support.checkpoints import write_tiny_resnet
from support.commands import run_command
from support.onnx_models import make_model, node, parse, run_onnxruntime, small_cnn

import clarinet
from clarinet.cli import terminal

X = Random()(1, 3, 8, 8)
PIXELS = Random()(8, 8, 3, dtype="uint8")


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs `clarinet` in a folder that has some models and inputs."""
    monkeypatch.chdir(tmp_path)
    onnx.save(small_cnn(("n", 3, 8, 8)), "cnn.onnx")
    nodes = [node("Sub", ["a", "b"], ["file"]), node("Add", ["a", "b"], ["[red]x/y"])]
    onnx.save(make_model(nodes, {"a": [2], "b": [2]}, ["file", "[red]x/y"]), "two.onnx")
    onnx.save(make_model([node("Identity", ["x"], ["y"])], {"x": (1, 3, "h", "w")}), "same.onnx")
    np.save("x.npy", X)
    Image.fromarray(PIXELS).save("my photo.PNG")

    return run_command


def test_devices(command):
    assert clarinet.devices()[0].name in command("devices")


def test_run_on_an_array(command):
    assert "[1, 5]" in command("run", "cnn.onnx", "--input", "x.npy", "--output", "y.npy")
    assert_close(np.load("y.npy"), run_onnxruntime("cnn.onnx", {"x": X})[0])


def test_run_with_several_inputs_and_outputs(command):
    np.savez("both.npz", b=[1.0, 2.0], a=[5.0, 7.0])
    np.save("a.npy", [5.0, 7.0])
    np.save("b.npy", [1.0, 2.0])
    for inputs in (["-i", "both.npz"], ["-i", "b=b.npy", "-i", "a.npy"]):
        assert "[red]x/y" in command("run", "two.onnx", *inputs, "-o", "out.npz")
        with np.load("out.npz") as saved:
            assert {k: v.tolist() for k, v in saved.items()} == {"file": [4, 5], "[red]x/y": [6, 9]}


def test_run_on_an_image(command):
    options = ["-i", "my photo.PNG", "--mean", "1,2,3", "--std", "2", "--bgr"]
    command("run", "same.onnx", *options, "-o", "y.npy")
    expected = ((PIXELS - np.float32([1, 2, 3])) / 2)[..., ::-1].transpose(2, 0, 1)[None]
    assert_close(np.load("y.npy"), expected)
    command("run", "same.onnx", *options, "-o", "y.png")
    with Image.open("y.png") as image:
        np.testing.assert_array_equal(image, PIXELS)


def test_int8_images_are_pixels_less_128(command):
    onnx.save(parse("g (int8[1, 8, 8, 3] x) => (int8[1, 8, 8, 3] y) { y = Identity(x) }"), "i.onnx")
    for output in ("y.npy", "y.png"):
        command("run", "i.onnx", "-i", "my photo.PNG", "-o", output)
    np.testing.assert_array_equal(np.load("y.npy")[0], PIXELS.astype(int) - 128)
    with Image.open("y.png") as image:
        np.testing.assert_array_equal(image, PIXELS)


def test_bench_needs_only_a_model(command):
    report = command("bench", "cnn.onnx", "--runs", "2")
    assert "x float32[1, 3, 8, 8]" in report
    assert "over 2 runs" in report
    assert "[4, 3, 8, 8]" in command("bench", "cnn.onnx", "--shape", "x=4,3,8,8")


@pytest.mark.integration
def test_tune_writes_a_file_that_run_and_bench_take(command):
    options = ["--level", "rapid", "--precision", "tf32", "--shape", "1,3,4,4", "--runs", "2"]
    report = command("tune", "same.onnx", *options, "-o", "none.json")
    assert [line.split()[0] for line in report.splitlines()][2:] == ["before", "after", "stored"]
    assert "[1, 3, 4, 4]" in report
    command("bench", "same.onnx", *options[2:], "--tuning-file", "none.json")

    command("tune", "two.onnx", "--level", "rapid", "-o", "two.json")
    (entry,) = json.loads(Path("two.json").read_text())["devices"]
    assert [result["level"] for result in entry["results"].values()] == ["rapid", "rapid"]
    np.savez("both.npz", a=[5.0, 7.0], b=[1.0, 2.0])
    command("run", "two.onnx", "-i", "both.npz", "--tuning-file", "two.json", "-o", "out.npz")
    with np.load("out.npz") as saved:
        assert saved["file"].tolist() == [4, 5]


def test_tuning_draws_a_bar_on_a_terminal(monkeypatch):
    screen = Console(file=io.StringIO(), force_terminal=True, force_interactive=True, width=80)
    monkeypatch.setattr(terminal, "errors", screen)
    with terminal.progress():
        for done in range(4):
            logging.getLogger("clarinet").info("a line", extra={"progress": (done, 3)})
    assert "3/3" in screen.file.getvalue()
    assert "a line" not in screen.file.getvalue()


def test_classify_with_a_folder(command, tmp_path):
    write_tiny_resnet(tmp_path)
    report = command("classify", "my photo.PNG", "--model", ".")
    assert "%  [bold]bee" in report
    assert " ms on " in report


def test_classify_without_a_network_names_the_folder_option(command, tmp_path):
    with socket.socket() as silent:  # Bound but not listening, so connections are refused.
        silent.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        hub = {"HF_ENDPOINT": endpoint, "HF_HUB_CACHE": str(tmp_path), "no_proxy": "127.0.0.1"}
        message = command("classify", "my photo.PNG", status=1, **hub)
    assert "no network connection" in message
    assert "--model FOLDER" in message


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run missing.onnx", "cannot read missing.onnx"),
        ("run x.npy", "not an ONNX or TFLite model"),
        ("run cnn.onnx", "no value was given for the input 'x'"),
        ("run cnn.onnx -i missing.npy", "cannot read missing.npy"),
        ("run cnn.onnx -i z=x.npy", "no input 'z'"),
        ("run cnn.onnx -i cnn.onnx", "not an image"),
        ("run cnn.onnx -i x.npy -o y.txt", "cannot tell how to write"),
        ("run cnn.onnx -i x.npy -o nowhere/y.npy", "does not exist"),
        ("run cnn.onnx -i x.npy --device abacus", "no device matches 'abacus'"),
        ("bench cnn.onnx --shape big", "a shape is written as"),
        ("bench cnn.onnx --tuning-file missing.json", "there is no tuning file"),
        ("run cnn.onnx -i x.npy --tuning-file x.npy", "x.npy is not valid JSON"),
        ("tune cnn.onnx --device reference", "no kernels to tune"),
        ("classify missing.jpg", "cannot read missing.jpg"),
    ],
)
def test_a_mistake_prints_one_message(command, arguments, message):
    (line,) = command(*arguments.split(), status=1).splitlines()
    assert line.startswith("error: ")
    assert message in line
