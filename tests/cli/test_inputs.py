"""What `run` takes and prints, and the shapes that the tools choose."""

import io
import json
import logging
import wave
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from rich.console import Console
from support.commands import run_here, run_process
from support.onnx_models import make_model, node, parse

from clarinet.cli import terminal
from clarinet.frontends.model import TensorInfo
from clarinet.tools.seeded import usual_shapes


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLARINET_DEVICE", "reference")


def echo(type, value, *options, status=0):
    onnx.save(parse(f"g ({type} x) => ({type} y) {{ y = Identity(x) }}"), "echo.onnx")
    return run_here("run", "echo.onnx", "-i", f"x={value}", *options, status=status)


def echoed(type, value):
    return json.loads(echo(type, value, "--json")[0])["outputs"][0]["values"]


@pytest.mark.parametrize(
    ("type", "text", "expected"),
    [
        ("int64", "16000", 16000),
        ("bool[1]", "True", [True]),
        ("float[n, 2]", "0", [[0, 0]]),
        ("float[1, n]", ".5,-2.25,1e3", [[0.5, -2.25, 1000]]),
        ("int32[2, 2]", "[[1, 2], [3, 4]]", [[1, 2], [3, 4]]),
    ],
)
def test_a_literal(type, text, expected):
    assert echoed(type, text) == expected


def test_a_wav_file_becomes_mono():
    with wave.open("a.WAV", "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.int16([[0, 16384], [-32768, -32768], [2, 6]]).tobytes())
    assert echoed("float[batch, samples]", "a.WAV") == [[0.25, -1, 4 / 32768]]
    assert echoed("int16[1, 3, 1]", "a.WAV") == [[[8192], [-32768], [4]]]
    assert "3 samples at 8000 Hz" in echo("float[n]", "a.WAV")[1]
    assert "3 samples, but input 'x' takes [1, 9]" in echo("float[1, 9]", "a.WAV", status=1)[1]


def test_a_wav_file_of_floats_is_scaled_for_integers():
    soundfile.write("a.wav", [0.25, -1, 1], 8000, "FLOAT")
    assert echoed("int16[n]", "a.wav") == [8192, -32768, 32767]


def test_onnxs_tensors():
    onnx.save_tensor(onnx.numpy_helper.from_array(np.float32([[1, 2]])), "input_0.pb")
    assert echoed("float[1, 2]", "input_0.pb") == [[1, 2]]


@pytest.mark.parametrize(
    ("type", "value", "message"),
    [
        ("int64", "0.5", "int64"),
        ("uint8", "300", "uint8"),
        ("float[2]", "1,2,3", "[2]"),
        ("float[n]", "bad.wav", "cannot read bad.wav as sound"),
        ("float[n]", "bad.pb", "not a single ONNX tensor"),
        ("float[n]", "empty.pb", "not a single ONNX tensor"),
    ],
)
def test_a_bad_value_is_named(type, value, message):
    for name in "bad.wav", "bad.pb", "empty.pb":
        Path(name).write_text("" if "empty" in name else "words")
    assert message in echo(type, value, status=1)[1]


def test_small_outputs_are_printed_and_of_scores_the_highest():
    assert "y = [1.5, 2. ]" in echo("float[2]", "1.5,2")[0]
    np.save("scores.npy", np.float32([np.arange(1000) % 700]))
    assert "699 at 699, 698 at 698" in echo("float[1, 1000]", "scores.npy")[0]


def test_a_bare_file_name_is_pointed_to_the_option():
    assert "--input 'my photo.jpg'" in run_here("run", "m.onnx", "my photo.jpg", status=2)[1]


DECODER = {
    "input_ids": ["batch_size", "sequence_length"],
    "attention_mask": ["batch_size", "total_sequence_length"],
    "position_ids": ["batch_size", "sequence_length"],
    "past_key_values.0.key": ["batch_size", 3, "past_sequence_length", 64],
}


@pytest.mark.parametrize(
    ("declared", "known", "expected"),
    [
        ({"x": ["n", 3, "h", "w"], "mask": ["n", "h", "w"]}, {}, [(1, 3, 224, 224), (1, 224, 224)]),
        ({"a": ["n", "t"], "b": ["t", "n + 2"]}, {"a": (2, 7)}, [(2, 7), (7, 4)]),
        ({"h": [2, "n", 8], "x": ["n", None]}, {}, [(2, 1, 8), (1, 128)]),
        ({"a": ["?", "?"], "b": ["?", "?"]}, {"a": (2, 7)}, [(2, 7), (1, 128)]),
        (
            {"x": [None, 3, 48, None], "y": [1, 12, None, 64]},
            {},
            [(1, 3, 48, 224), (1, 12, 127, 64)],
        ),
        ({"pixel_values": ["n", "t", 8], "ids": [1, "t"]}, {}, [(1, 128, 8), (1, 128)]),
        (DECODER, {}, [(1, 1), (1, 128), (1, 1), (1, 3, 127, 64)]),
        (DECODER, {"input_ids": (2, 5)}, [(2, 5), (2, 132), (2, 5), (2, 3, 127, 64)]),
    ],
)
def test_the_shapes_of_seeded_inputs(declared, known, expected):
    shapes = usual_shapes([TensorInfo(*x) for x in declared.items()], known)
    assert [shapes[name] for name in declared] == expected


def test_the_summary_of_a_large_model_fits_a_screen():
    nodes = [node("Relu", [f"x{i}"], [f"y{i}"]) for i in range(30)]
    inputs, outputs = {f"x{i}": [2] for i in range(30)}, [f"y{i}" for i in range(30)]
    onnx.save(make_model(nodes, inputs, outputs), "wide.onnx")
    summary, whole = (
        run_here("inspect", "wide.onnx", "--target", "mali-g52", *x)[0] for x in ([], ["--all"])
    )
    assert len(summary.splitlines()) <= 23
    assert "30 Relu" in summary
    assert "y29" in whole
    assert "y29" not in summary


@pytest.mark.sweep
def test_a_cold_build_says_what_it_has_built(tmp_path):
    text = "g (float[n] x) => (float[1, m] y) { p = NonZero(x) \n y = Cast<to = 1>(p) }"
    onnx.save(parse(text), "two_builds.onnx")
    cold = {"CLARINET_DEVICE": "auto", "CLARINET_CACHE_DIR": str(tmp_path / "cache")}
    first, *others = run_process("run", "two_builds.onnx", "-i", "1,0", **cold).stderr.splitlines()
    assert first.startswith("Building ")
    assert others
    assert all(line.startswith("Built ") for line in others)


def test_a_build_has_a_row_below_the_bar_of_the_frames(monkeypatch):
    screen = Console(file=io.StringIO(), force_terminal=True, force_interactive=True, width=80)
    monkeypatch.setattr(terminal, "errors", screen)
    with terminal.progress():
        for _ in terminal.counting("abc", "Frames", 2):  # The estimate is too low.
            for done in range(3):
                details = {"activity": "Building", "step": "Building [b]", "progress": (done, 2)}
                logging.getLogger("clarinet").info("a line", extra=details)
    assert all(x in screen.file.getvalue() for x in ("Frames", "1/2", "2/?", "Building [b]"))
