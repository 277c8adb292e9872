"""Trained models on the device. An output passes on its relative L2 or its absolute error."""

import json

import numpy as np
import pytest
from support.real_models import models

import clarinet


def marks(path):
    """Large quantized models take up to a minute each to build, so `make models` runs them."""
    is_slow = "int" in path.parent.name and path.stat().st_size > 500_000
    return [pytest.mark.sweep] if is_slow else []


@pytest.mark.parametrize("path", models("*/model.*", marks))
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
