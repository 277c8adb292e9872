"""Trained detectors and classifiers, from a photo to an answer."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support.commands import run_for_json
from support.detectors import assert_same_boxes, ssd_by_litert, with_head, yolo_by_opencv
from support.real_models import models

from clarinet.models import Detection, ObjectDetector
from clarinet.models.images import as_array

pytestmark = pytest.mark.sweep

CAT = Path(__file__).parents[2] / "examples" / "cat.jpg"


def detected(model, folder, *options):
    report = run_for_json("detect", model, CAT, "-o", folder / "boxes.png", *options)
    assert (as_array(folder / "boxes.png") != as_array(CAT)).any(2).sum() > 1000
    return report["head"], [Detection(**x) for x in report["results"][0]["detections"]]


@pytest.mark.parametrize("model", models("yolox*/model.onnx"))
def test_yolox_finds_the_cat(model, tmp_path):
    head, found = detected(model, tmp_path)
    assert (head, [x.label for x in found]) == ("yolox", ["cat"])
    assert_same_boxes(found, yolo_by_opencv(onnx.load(model), head, as_array(CAT)), 1, 0.01)


@pytest.mark.parametrize("model", models("ssd*/model.tflite"))
def test_ssd_finds_the_cat(model, tmp_path):
    head, found = detected(model, tmp_path, "--min-score", 0.5)
    assert (head, [x.label for x in found]) == ("ssd", ["cat"])
    # A step of its 8-bit outputs is some pixels, and resized pixels may differ by 1.
    assert_same_boxes(found, ssd_by_litert(model, as_array(CAT), 0.5), 5, 0.03)


@pytest.mark.parametrize("model", models("yolox*/model.onnx"))
@pytest.mark.parametrize("head", ["yolov5", "yolov8", "yolov10"])
def test_the_other_heads_find_the_cat(model, head):
    detector = ObjectDetector(export := with_head(onnx.load(model), head))
    found = detector.detect(CAT)
    assert (detector.head, found[0].class_id) == (head, 15)
    assert_same_boxes(found, yolo_by_opencv(export, head, as_array(CAT)), 1, 0.01)


@pytest.mark.parametrize("model", models("mobilenet_v*/model.tflite"))
def test_a_classifier_names_the_cat_by_its_metadata(model):
    (result,) = run_for_json("classify", CAT, "--model", model)["results"]
    labels, shares = zip(*(x.values() for x in result["predictions"]), strict=True)
    assert "cat" in labels[0]
    assert 0.7 < np.sum(shares) <= 1.01
