import runpy
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.detectors import yolo_by_opencv
from support.real_models import models

from clarinet.models.images import read_image

EXAMPLES = Path(__file__).parents[2] / "examples"
CAT = EXAMPLES / "cat.jpg"


def run(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(EXAMPLES / name, run_name="__main__")


def green_pixels(path):
    return (np.asarray(read_image(path)) == (0, 255, 0)).all(-1).sum()


@pytest.mark.sweep
def test_tracking_follows_a_turn(tmp_path, monkeypatch):
    result = run("track_corners.py", monkeypatch, CAT, tmp_path / "flow.png")
    center = complex(*read_image(CAT).size) / 2
    starts, ends = (result[name] @ [1, 1j] - center for name in ("starts", "ends"))
    assert len(ends) > 100
    assert np.median(np.abs(starts * np.exp(np.radians(3) * 1j) - ends)) < 0.3
    assert green_pixels(tmp_path / "flow.png") > 1000


@pytest.mark.sweep
@pytest.mark.parametrize("model", models("yolox*/model.onnx"))
def test_detection_finds_the_cat(model, tmp_path, monkeypatch):
    result = run("detect_objects.py", monkeypatch, model, CAT, tmp_path / "boxes.png")
    assert result["labels"].tolist() == ["cat"]
    (expected,) = yolo_by_opencv(onnx.load(model), "yolox", np.asarray(read_image(CAT)))
    np.testing.assert_allclose(result["boxes"][0], expected[:4], atol=1)
    assert (np.asarray(read_image(tmp_path / "boxes.png")) != read_image(CAT)).any(2).sum() > 1000
