import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pyopencl as cl
import pytest
from support.commands import run_command, run_for_json, run_process
from support.harness import hardware
from support.onnx_models import HOSTILE, make_model, node, small_cnn
from support.tflite_models import Maker, Op, serialize
from support.tflite_models import make_model as make_tflite

from clarinet import FallbackWarning, InputError, Session, nn, tools
from clarinet.tools.files import write_file
from clarinet.tools.reports import printable


def test_the_command(cnn):
    text = run_command("inspect", cnn, "--dot", "graph.dot", "--kernels", "kernels")
    assert "[1, 3, 8, 8]" in text
    assert "conv, norm, </title>" in text
    assert "\x1b" not in text
    assert Path("graph.dot").read_text().startswith("digraph")

    found = run_for_json("inspect", cnn)
    assert len(list(Path("kernels").glob("*.cl"))) == len(found["steps"])
    assert found["outputs"] == [
        {"name": "y", "shape": [1, 5], "dtype": "float32", "quantization": None}
    ]
    assert found["operators"]["Conv"] == 1
    assert ["conv", "norm", HOSTILE] in [step["nodes"] for step in found["steps"]]
    assert found["memory"]["weights"] >= 4 * (8 * 27 + 5 * 8)


def test_the_memory_plan_reuses_only_what_is_dead():
    def chain(x):
        for axis in (0, 1, 0, 1, 0):
            x = nn.softmax(x, axis)
        return x

    memory = tools.inspect(chain, {"x": np.ones((64, 64), "f4")}).memory
    assert memory.largest_live_set <= memory.activations < memory.without_reuse
    for i, a in enumerate(memory.buffers):
        for b in memory.buffers[:i]:
            at_once = a.first_step <= b.last_step and b.first_step <= a.last_step
            assert not (
                at_once and a.offset < b.offset + b.nbytes and b.offset < a.offset + a.nbytes
            )


@pytest.mark.filterwarnings("ignore::pyopencl.CompilerWarning")  # Any build log gives one.
def test_written_kernels_build_whatever_the_nodes_are_called(cnn):
    paths = tools.inspect(Session(cnn)).write_kernels("kernels")
    path = next(x for x in paths if json.dumps(HOSTILE) in x.read_text())
    program = cl.Program(hardware().open()._context, path.read_text())
    assert len(program.build("-cl-std=CL1.2 -w", cache_dir=False).all_kernels()) == 1


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_shows_names_as_they_are(cnn):
    source = tools.inspect(cnn).to_dot()
    graph = json.loads(subprocess.check_output(["dot", "-Tjson"], input=source, text=True))
    drawn = [x.get("text") for item in graph["objects"] for x in item.get("_ldraw_", ())]
    assert {"Convolution + Map", "conv", printable(HOSTILE)} <= set(drawn)
    assert "x" not in [item["name"] for item in graph["objects"]]


def test_quantization_is_shown():
    m = Maker("int8", 0)
    x = m(1, 8)
    model, _ = make_tflite([Op("RESHAPE", [x], [x.like()], "Reshape", {"newShape": [8]})])
    (found,) = json.loads(tools.inspect(serialize(model)).to_json())["inputs"]
    assert found["quantization"]["zero_point"] == [x.zero_point]


def test_stages_and_nodes_on_the_host():
    nodes = [
        node("Dropout", ["x", "ratio", "training"], ["a"], "noise"),
        node("NonZero", ["a"], ["y"], "where"),
    ]
    constants = {"ratio": np.float32(0.5), "training": np.array(True)}
    nodes[0].attribute.extend(node("Dropout", [], [], seed=1).attribute)
    with pytest.warns(FallbackWarning):
        found = tools.inspect(make_model(nodes, {"x": [16]}, constants=constants))
    assert [(x.node, x.where) for x in found.placement] == [("noise", "host"), ("where", "device")]
    assert "training" in found.placement[0].reason
    assert found.steps[0].kernel == "host"
    assert {step.stage for step in found.steps} == {0, 1}


def test_the_reference_has_no_kernels(cnn):
    with pytest.raises(InputError, match="no kernels"):
        tools.inspect(cnn, device="reference")


def test_a_misspelt_option_is_named(cnn):
    with pytest.raises(InputError, match="no option 'precison', only device"):
        tools.inspect(cnn, precison="fp16")


def test_a_guessed_shape_is_told(cnn):
    onnx.save(small_cnn(("n", 3, 8, 8)), cnn)
    assert "'x' has the shape [1, 3, 8, 8]" in run_process("inspect", cnn).stderr


def test_an_output_goes_through_a_link_and_into_a_pipe(tmp_path):
    real, link, pipe = (tmp_path / name for name in ("real", "link", "pipe"))
    link.symlink_to(real)
    write_file(link, "text")
    assert (link.is_symlink(), real.read_text()) == (True, "text")

    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_file(pipe, "text")
        assert (pipe.is_fifo(), reader.read()) == (True, "text")
