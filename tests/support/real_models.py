"""Trained models, from the folder that CLARINET_TEST_MODELS names.

Each subfolder holds model.onnx or model.tflite, inputs.npz, expected.npz, and an about.json with
each output's tolerance. A quantized model's folder has "int" in its name.
"""

import os
from pathlib import Path

import pytest


def models(pattern):
    root = os.environ.get("CLARINET_TEST_MODELS")
    if not root:
        return [
            pytest.param(None, marks=pytest.mark.skip(reason="CLARINET_TEST_MODELS is not set"))
        ]
    assert any(Path(root).glob("*/model.*")), (
        f"CLARINET_TEST_MODELS names {root}, which has no models"
    )
    return [pytest.param(path, id=path.parent.name) for path in sorted(Path(root).glob(pattern))]
