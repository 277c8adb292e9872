"""Trained models, from the folder that CLARINET_TEST_MODELS names.

Each subfolder holds model.onnx, inputs.npz, expected.npz, and an about.json with each output's
tolerance. An output passes on its relative L2 error or on its largest absolute error.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import clarinet

# Models that need operators which Clarinet lacks. They have to be refused, and run once they can.
LACKING = {"silero_vad_float32": "If", "retinaface_qdq_int8": "DequantizeLinear"}


def folders():
    root = os.environ.get("CLARINET_TEST_MODELS")
    if not root:
        return [
            pytest.param(None, marks=pytest.mark.skip(reason="CLARINET_TEST_MODELS is not set"))
        ]
    found = sorted(Path(root).glob("*/model.onnx"))
    assert found, f"CLARINET_TEST_MODELS names {root}, which holds no */model.onnx"
    return [pytest.param(path.parent, id=path.parent.name) for path in found]


@pytest.mark.parametrize("folder", folders())
def test_model_gives_its_expected_outputs(folder):
    def run(names):
        with clarinet.Session(folder / "model.onnx", fallback=False) as session:
            return session.run(names, dict(np.load(folder / "inputs.npz")))

    if folder.name in LACKING:
        with pytest.raises(clarinet.UnsupportedError, match=LACKING[folder.name]):
            run(None)
        return
    expected = dict(np.load(folder / "expected.npz"))
    tolerances = json.loads((folder / "about.json").read_text())["tolerance"]
    for (name, wanted), found in zip(expected.items(), run(list(expected)), strict=True):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        error = found.astype(np.float64) - wanted
        relative, absolute = np.linalg.norm(error) / np.linalg.norm(wanted), np.abs(error).max()
        limits = tolerances[name]
        assert relative <= limits["relative_l2"] or absolute <= limits["absolute"], name
