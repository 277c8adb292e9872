"""Trained models on the device. An output passes on its relative L2 or its absolute error."""

import json

import numpy as np
import pytest
from support.real_models import models

import clarinet


@pytest.mark.sweep  # Too slow to build for the quick suite. `make models` runs them.
@pytest.mark.parametrize("path", models("*/model.*"))
def test_model_gives_its_expected_outputs(path):
    folder = path.parent
    expected = dict(np.load(folder / "expected.npz"))
    with clarinet.Session(path, fallback=False) as session:
        outputs = session.run(list(expected), dict(np.load(folder / "inputs.npz")))
    tolerances = json.loads((folder / "about.json").read_text())["tolerance"]
    for (name, wanted), found in zip(expected.items(), outputs, strict=True):
        assert (found.shape, found.dtype) == (wanted.shape, wanted.dtype)
        error = found.astype(np.float64) - wanted
        relative, absolute = np.linalg.norm(error) / np.linalg.norm(wanted), np.abs(error).max()
        limits = tolerances[name]
        assert relative <= limits["relative_l2"] or absolute <= limits["absolute"], name
