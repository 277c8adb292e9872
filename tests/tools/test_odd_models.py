"""Every command, on outputs that are no tensors, on spare arrays, and on narrow encodings."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from PIL import Image
from support.checkpoints import change_settings, write_tiny_resnet
from support.onnx_models import make_model, node, run_onnxruntime
from typer.testing import CliRunner

from clarinet import tools
from clarinet.cli import app
from clarinet.tools.comparison import errors_of

X = np.float32([[1, -2], [-3, 4]])
COMMANDS = ["run", "bench --runs 1", "inspect", "profile --runs 1", "compare", "cache export"]


def invoke(line, status=0):
    done = CliRunner().invoke(app, line.split(), catch_exceptions=False, env={"COLUMNS": "200"})
    assert done.exit_code == status, done.output
    return done


@pytest.fixture
def classifier(tmp_path, monkeypatch):
    """A model whose outputs are maps, a sequence and strings, and its input with a label."""
    monkeypatch.chdir(tmp_path)
    nodes = [
        node("Relu", ["x"], ["p"]),
        node("ZipMap", ["p"], ["maps"], domain="ai.onnx.ml", classlabels_strings=["dog", "cat"]),
        node("SequenceConstruct", ["p", "x"], ["both"]),
        node("ArgMax", ["p"], ["best"], axis=1, keepdims=0),
        node("Gather", ["names", "best"], ["name"]),
    ]
    model = make_model(nodes, {"x": X}, [], {"names": np.array(["dog", "cat"], object)})
    floats = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    types = {
        "maps": helper.make_sequence_type_proto(
            helper.make_map_type_proto(TensorProto.STRING, floats)
        ),
        "both": helper.make_sequence_type_proto(floats),
        "name": helper.make_tensor_type_proto(TensorProto.STRING, [2]),
    }
    model.graph.output.extend(helper.make_value_info(*entry) for entry in types.items())
    onnx.save(model, "model.onnx")
    Path("in").mkdir()
    for name in "ab":
        np.savez(f"in/{name}.npz", label=np.array([{"pickled": 1}]), x=X)
    return model


def check_saved(path, model):
    maps, both, name = run_onnxruntime(model, {"x": X})
    with np.load(path) as saved:
        assert [dict(zip(saved["maps/keys"], row, strict=True)) for row in saved["maps"]] == maps
        np.testing.assert_array_equal([saved["both/0"], saved["both/1"]], both)
        assert saved["name"].tolist() == name.tolist() == ["dog", "cat"]


@pytest.mark.parametrize("command", [*COMMANDS, "tune --level rapid --runs 1 -o tuned.json"])
def test_a_command_takes_any_outputs_and_notes_a_spare_array(classifier, command, monkeypatch):
    monkeypatch.setattr("clarinet.runtime.tuning.tuner.search", lambda *_: ({}, 1, 1))  # Slow.
    done = invoke(f"{command} model.onnx -i in/a.npz")
    assert done.stderr.count("note: the model has no input 'label'") == 1


def test_maps_sequences_and_strings_are_saved_as_arrays(classifier):
    report = json.loads(invoke("run model.onnx -i in/a.npz -o out.npz --json").stdout)
    assert [(x["name"], x["dtype"], x["max"]) for x in report["outputs"]] == [
        *(("maps", "float32", 4), ("maps/keys", "string", None)),
        *(("both/0", "float32", 4), ("both/1", "float32", 4), ("name", "string", None)),
    ]
    check_saved("out.npz", classifier)


def test_a_folder_notes_a_spare_array_once(classifier):
    assert invoke("run model.onnx -i in -o out").stderr.count("no input 'label'") == 1
    check_saved("out/b.npz.npz", classifier)


def test_the_tools_show_the_models_own_outputs(classifier):
    types = {x.name: x.type for x in tools.inspect(classifier).outputs}
    assert types == {
        "maps": "seq(map(string,tensor(float)))",
        "both": "seq(tensor(float))",
        "name": "tensor(string)",
    }
    compared = [x.tensor for x in tools.compare(classifier).outputs]
    assert compared == ["maps", "maps/keys", "both/0", "both/1", "name"]
    assert errors_of(np.array(["dog"]), np.array(["cat"])) == (np.inf, np.inf)


def test_an_npz_may_set_an_input_that_has_a_default(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = make_model([node("Add", ["x", "b"], ["y"])], {"x": X, "b": X}, constants={"b": X})
    onnx.save(model, "model.onnx")
    Path("in").mkdir()
    np.savez("in/right.npz", x=X, b=2 * X, label=1)
    np.savez("in/wrong.npz", image=X, label=1)
    done = tools.run_folder("model.onnx", "in", "out", device="reference")
    assert "no array for the input 'x'; its keys are ['image', 'label']" in done.failed["wrong.npz"]
    invoke("run model.onnx -i in/right.npz -o y.npy --device reference")
    with np.load("out/right.npz.npz") as saved:
        assert saved["y"].tolist() == np.load("y.npy").tolist() == (3 * X).tolist()


@pytest.mark.parametrize("encoding", ["cp932", "cp1252", "ascii"])
def test_every_command_prints_in_a_narrow_encoding(tmp_path, encoding):
    name = "猫é😀"
    relu = node("Relu", [f"{name}x"], [f"{name}y"], f"{name};merged")
    onnx.save(make_model([relu], {f"{name}x": X}, [f"{name}y"]), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", X)
    write_tiny_resnet(tmp_path)
    change_settings(tmp_path / "config.json", {"id2label": dict.fromkeys("012", name)})
    Image.new("RGB", (8, 8)).save(tmp_path / "photo.png")
    lines = [f"{command} model.onnx -i x.npy" for command in COMMANDS[:-1]]
    lines += ["classify photo.png --model . --device reference"]
    lines += [f"cache export model.onnx -o {name}.clcache"]
    # In one process, since starting one takes longer than the commands.
    script = f"""if True:
        import sys
        from clarinet.cli import main
        for line in {lines!a}:
            sys.argv[1:] = line.split()
            try:
                main()
            except SystemExit as end:
                assert not end.code, line
            print("=====")
    """
    environment = os.environ | {"PYTHONIOENCODING": encoding, "COLUMNS": "200"}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    *reports, _ = done.stdout.split(b"=====")
    escaped = name.encode(encoding, "backslashreplace")
    assert [escaped in report for report in reports] == [True] * len(lines)
