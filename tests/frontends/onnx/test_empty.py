"""Each operator with an axis of no elements, against ONNX Runtime."""

from dataclasses import replace

import numpy as np
import pytest
from support.guesses import forbid_guesses
from support.onnx_cases import indexing, layers, mathematics, microsoft, sampling
from support.onnx_models import run_onnxruntime

import clarinet

# ONNX Runtime crashes on some empty inputs of these.
NO_ORACLE = "Einsum", "GroupQueryAttention", "MultiHeadAttention", "QLinearSigmoid"
NO_ORACLE += ("RotaryEmbedding",)
# With an empty axis these mean nothing, or other inputs no longer fit, which it does not notice.
REFUSED = "DFT", "MaxRoiPool", "RoiAlign", "Attention", "FusedConv", "SkipLayerNormalization"
REFUSED += ("SkipSimplifiedLayerNormalization",)
CASES = [x for family in (indexing, layers, mathematics, microsoft, sampling) for x in family.CASES]


def emptied(case):
    """The case without each axis of its first input in turn, in all fed inputs that share it."""
    first = next(iter(case.feed.values()), np.zeros(()))
    for axis, extent in enumerate(first.shape):
        inputs = [
            np.take(x, np.arange(0), axis)
            if i in case.fed and np.shape(x)[axis : axis + 1] == (extent,)
            else x
            for i, x in enumerate(case.inputs)
        ]
        yield replace(case, inputs=tuple(inputs))


def oracles_shapes(case):
    try:
        return [x.shape for x in run_onnxruntime(case.model, case.feed)]
    except Exception:  # Its errors have no base of their own.
        return None


def check(case):
    name = case.name.rpartition(".")[2]
    for empty in emptied(case):
        expected = None if name in NO_ORACLE else oracles_shapes(empty)
        try:
            session = clarinet.Session(empty.model, device="reference", fallback=False)
            found = [x.shape for x in session.run(None, empty.feed)]
        except clarinet.Error:
            assert expected is None or name in REFUSED, empty.feed
        else:
            assert expected in (None, found), empty.feed


@pytest.fixture(autouse=True)
def _no_guesses(case, monkeypatch):
    if case.name != "Reshape":  # There the model asks for one, and gets ONNX Runtime's.
        forbid_guesses(monkeypatch)


@pytest.mark.parametrize("case", {x.name: x for x in CASES}.values(), ids=lambda x: x.label)
def test_one_case_of_each_operator(case):
    check(case)


@pytest.mark.sweep
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.label)
def test_all_cases(case):
    check(case)
