import json

import numpy as np
import pytest
from support.commands import run_command, run_for_json, run_process
from support.onnx_models import HOSTILE

from clarinet import Session, tools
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
