import functools
import json
import re
import sys
from dataclasses import replace

import numpy as np
import pytest
from support.commands import run_command, run_for_json, run_process
from support.onnx_models import HOSTILE, small_cnn
from support.tflite_models import Maker, Op, make_model, serialize
from typer.testing import CliRunner

from clarinet import InputError, Session, tools
from clarinet.cli import app
from clarinet.runtime import compiler
from clarinet.tools import comparison


def test_the_command(cnn):
    assert "All 6 tensors and the outputs agree" in run_command("compare", cnn)
    in_half = ["compare", cnn, "--precision", "fp16"]
    assert run_for_json(*in_half)["agrees"]
    assert "is the first to depart" in run_process(*in_half, "--tolerance=1e-5", status=3).stdout


def test_the_first_wrong_node_is_named(cnn, monkeypatch):
    def spoiled(graph, **options):
        def rule(node, new):
            is_relu = HOSTILE in node.names and len(node.inputs) == 1
            return new(node.inputs[0]) * 2 if is_relu else None

        return optimize(graph.rewrite(rule), **options)

    optimize = compiler.optimize
    monkeypatch.setattr(compiler, "optimize", spoiled)
    found = tools.compare(Session(cnn))
    assert (found.agrees, found.first_departure.node) == (False, HOSTILE)
    assert [x.relative_l2 > 0.5 for x in found.layers] == [False] * 2 + [True] * 4
    assert json.loads(found.to_json())["first_departure"]["tensor"] == "c"


@pytest.mark.parametrize(
    ("found", "expected", "errors"),
    [
        ([3, 4.5], [3, 4], (0.1, 0.5)),
        ([3e200, 4.5e200], [3e200, 4e200], (0.1, 0.5e200)),
        ([np.nan, np.inf, 0], [np.nan, np.inf, 0], (0, 0)),
        ([np.nan], [1], (np.inf, np.inf)),
        ([-np.inf], [np.inf], (np.inf, np.inf)),
        ([1], [0], (np.inf, 1)),
        ([1, 1], [1], (np.inf, np.inf)),
        ([], [], (0, 0)),
    ],
)
def test_errors(found, expected, errors):
    assert comparison.errors_of(np.array(found), np.array(expected)) == pytest.approx(errors)


@pytest.fixture
def briefly_timed(monkeypatch):
    monkeypatch.setattr(comparison, "_SECONDS_TO_SETTLE", 0)
    monkeypatch.setattr(comparison, "_RUNS_PER_TURN", 2)


def quantized_tflite():
    m = Maker("int8", 0)
    inner = replace(m.out(), role="inner", value=np.zeros((2, 9), "i1"))
    operators = [Op("ADD", [m(2, 9), m(2, 9)], [inner], "Add"), Op("TANH", [inner], [m.out()])]
    operators[1].outputs[0].scale, operators[1].outputs[0].zero_point = 1 / 128, 0
    return serialize(make_model(operators)[0])


def test_against_onnxruntime(cnn, briefly_timed):
    printed = CliRunner().invoke(app, ["compare", str(cnn), "--against", "onnxruntime"]).output
    assert "The outputs agree within 0.0002" in printed
    assert re.search(r"ONNX Runtime 1.*\n.* ms here and .* ms there, so Clarinet is", printed)


def test_against_litert(briefly_timed):
    found = tools.compare(quantized_tflite(), against="litert", tolerance=0, device="reference")
    assert found.agrees
    assert len(found.usual_outputs) == 1
    assert [x > 0 for x in json.loads(found.to_json())["milliseconds"]] == [True, True]


@pytest.mark.parametrize("engine", ["onnxruntime", "litert"])
def test_the_node_that_departs_from_an_engine_is_named(engine, briefly_timed, monkeypatch):
    def spoiled(graph, **options):
        def rule(node, new):
            is_chosen = name in node.names and len(node.inputs) == 1
            return new(node.inputs[0]) * 2 if is_chosen else None

        return optimize(graph.rewrite(rule), **options)

    model, name, optimize = small_cnn(), "relu", compiler.optimize
    if engine == "litert":
        m = Maker("float32", 0)
        inner = replace(m(4), role="inner")
        operators = [Op("NEG", [m(4)], [inner]), Op("ABS", [inner], [m.out()])]
        model, name = serialize(make_model(operators)[0]), "t2"
    monkeypatch.setattr(compiler, "optimize", spoiled)
    found = tools.compare(model, against=engine)
    assert (found.agrees, found.first_departure.node) == (False, name)
    assert found.layers[0].relative_l2 < 1e-6


def test_an_engine_that_cannot_take_part_is_named(monkeypatch):
    compare = functools.partial(tools.compare, device="reference")
    with pytest.raises(InputError, match="compare against litert"):
        compare(quantized_tflite(), against="onnxruntime")
    with pytest.raises(InputError, match="compare against onnxruntime"):
        compare(small_cnn(), against="litert")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match="pip install onnxruntime"):
        compare(small_cnn(), against="onnxruntime")
