"""Each head against OpenCV with ONNX Runtime, on the reference device."""

import io
import json
import zipfile

import cv2
import numpy as np
import onnx
import pytest
from flatbuffers import flexbuffers
from support import tflite_models
from support.detectors import (
    YOLO_HEADS,
    assert_same_boxes,
    cells_of,
    seeded_yolox,
    with_head,
    yolo_by_opencv,
)
from support.onnx_models import make_model, node, small_cnn
from support.tflite_models import Op, T, const

import clarinet
from clarinet.models import ObjectDetector, draw_boxes
from clarinet.models.labels import read_labels

PHOTO = cv2.resize(np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8), (150, 170))
YOLOX = seeded_yolox()


def detector(model, **options):
    return ObjectDetector(model, device="reference", **options)


def giving(shape=(1, 3, 64, 96), **outputs):
    """A model whose outputs are these, whatever the image."""
    nodes = [node("Identity", [f"{name} value"], [name]) for name in outputs]
    constants = {f"{name} value": np.float32(x) for name, x in outputs.items()}
    return make_model(nodes, {"x": shape}, list(outputs), constants)


@pytest.mark.parametrize("head", YOLO_HEADS)
@pytest.mark.parametrize("photo", [PHOTO, PHOTO[:50]], ids=["tall", "wide"])
def test_a_head_is_recognized_and_decoded(head, photo):
    found = detector(model := with_head(YOLOX, head))
    assert found.head == head
    assert_same_boxes(found.detect(photo), yolo_by_opencv(model, head, photo), 0.05, 0.002)


def test_a_cameras_frame_gives_the_boxes_of_its_colours():
    frame = cv2.cvtColor(PHOTO[:168], cv2.COLOR_RGB2YUV_I420)
    rgb, found = cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), detector(YOLOX)
    assert found.detect(frame, "nv12") == found.detect(rgb) == found.detect(rgb[..., ::-1], "bgr")
    assert found.detect(clarinet.to_device(frame, "reference"), "nv12") == found.detect(rgb)


def test_a_huge_photo_keeps_its_coordinates(monkeypatch):
    expected = yolo_by_opencv(YOLOX, "yolox", PHOTO)
    monkeypatch.setattr("clarinet.models.images.HUGE_PIXELS", PHOTO.size // 10)
    assert_same_boxes(detector(YOLOX).detect(PHOTO), expected, 0.5, 0.01)


SSD = {
    "a": [[[0.1, 0.2, 0.5, 1.1], [0, 0, 1, 1], [0, 0, 1, 1]]],
    "b": [[2, 0, 1]],
    "c": [[0.75, 0.25, 0.9]],
    "d": [2],
}


@pytest.mark.parametrize(
    "names",
    [
        dict(zip("abcd", "abcd", strict=True)),
        dict(zip("cadb", "abcd", strict=True)),
        {"a": "boxes", "c": "scores", "b": "classes", "d": "count"},
    ],
    ids=["TensorFlow 1", "TensorFlow 2", "by name"],
)
def test_the_outputs_of_an_ssd_in_each_order(names):
    model = giving(**{name: SSD[key] for key, name in names.items()})
    (found,) = detector(model, labels=["ant", "bee", "cat"]).detect(PHOTO)
    assert (found.label, found.score) == ("cat", 0.75)
    assert found.box == pytest.approx((30, 17, 150, 85))


def one_box_ssd():
    """It finds the second of its two classes. Its scores also have a column for the background."""
    settings = {"max_detections": 1, "max_classes_per_detection": 1, "num_classes": 2}
    settings |= {"nms_score_threshold": 0.1, "nms_iou_threshold": 0.5}
    settings |= {f"{x}_scale": 1.0 for x in "yxhw"}
    operands = [[[0, 0, 0, 0]]], [[[0, 0, 0.9]]], [[0.5, 0.5, 1, 1]]
    ending = Op(
        "TFLite_Detection_PostProcess",
        [T("float32", np.float32(x), role="constant") for x in operands],
        [T("float32") for _ in range(4)],
        custom=flexbuffers.Dumps(settings),
    )
    image = T("float32", np.zeros((1, 32, 32, 3), np.float32), role="input")
    model, _ = tflite_models.make_model([Op("RELU", [image], [image.like()]), ending])
    model.subgraphs[0].outputs = model.subgraphs[0].outputs[-4:]
    return tflite_models.serialize(model)


@pytest.mark.parametrize("text", ["ant\nbee", "???\nant\nbee", "\nant\nbee", "1 ant\n\n2 bee"])
def test_an_ssds_labels_with_and_without_the_background(text, tmp_path):
    (path := tmp_path / "labelmap.txt").write_text(text)
    assert [x.label for x in detector(one_box_ssd(), labels=path).detect(PHOTO)] == ["bee"]


def test_an_integer_tflite_export_with_fractions_and_its_own_names():
    table = np.zeros((1, 6, 21), np.int8)
    table[0, :, 3] = 50, 50, 20, 50, 0, 90
    image = T("int8", np.zeros((1, 32, 32, 3), np.int8), 1 / 255, -128, role="input")
    rows = T("int8", table, 0.01, role="constant")
    copy = Op("RESHAPE", [rows, const(table.shape)], [output := rows.like()])
    unused = Op("RELU", [image], [image.like()])
    model, _ = tflite_models.make_model([unused, copy])
    model.subgraphs[0].outputs = model.subgraphs[0].outputs[-1:]
    file = io.BytesIO(tflite_models.serialize(model))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("metadata.json", json.dumps({"names": {0: "ant", 1: "bee"}}))
    (found,) = detector(file.getvalue()).detect(PHOTO[:100, :100])
    assert (found.label, found.score) == ("bee", pytest.approx(90 * output.scale))
    assert found.box == pytest.approx((40, 25, 60, 75))


def test_labels_and_a_free_size_come_from_the_metadata():
    model = with_head(YOLOX, "yolov8", names="{0: 'ant', 1: \"b'ee\", 2: '猫'}", imgsz="[64, 96]")
    for axis in model.graph.input[0].type.tensor_type.shape.dim[2:]:
        axis.dim_param = "free"
    found = detector(model).detect(PHOTO)
    assert {(x.class_id, x.label) for x in found} == {(0, "ant"), (1, "b'ee"), (2, "猫")}
    assert detector(model, labels=["x", "y", "z"]).labels == ["x", "y", "z"]


def test_keypoints_and_masks_are_not_taken_for_classes():
    model = with_head(YOLOX, "yolov8", names="{0: 'person'}", task="pose")
    assert {x.label for x in detector(model).detect(PHOTO)} == {"person"}


def test_a_row_for_each_cell_in_pixels_does_not_tell_the_head():
    model = with_head(YOLOX, "yolov8")
    model.graph.node[-1].CopyFrom(node("Identity", ["rows"], ["output0"]))
    with pytest.raises(clarinet.InputError, match=r"\[1, 126, 7\].*--head"):
        detector(model)
    expected = yolo_by_opencv(with_head(YOLOX, "yolov8"), "yolov8", PHOTO)
    for options in {"head": "yolov8"}, {"labels": ["x", "y", "z"]}:
        assert_same_boxes(detector(model, **options).detect(PHOTO), expected, 0.05, 0.002)


def test_a_yolox_that_decodes_its_boxes_itself():
    model = onnx.ModelProto.FromString(YOLOX.SerializeToString())
    cells = cells_of((64, 96))
    constants = {"places": cells[:, :2], "strides": cells[:, 2:], "parts": np.int64([2, 2, 4])}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, k) for k, x in constants.items())
    model.graph.node[-1].output[0] = "rows"
    decoding = [
        node("Split", ["rows", "parts"], ["xy", "wh", "rest"], axis=2),
        node("Add", ["xy", "places"], ["moved"]),
        node("Mul", ["moved", "strides"], ["center"]),
        node("Exp", ["wh"], ["grown"]),
        node("Mul", ["grown", "strides"], ["sides"]),
        node("Concat", ["center", "sides", "rest"], ["y"], axis=2),
    ]
    model.graph.node.extend(decoding)
    with pytest.raises(clarinet.InputError, match="--head"):  # A YOLOv6 looks the same.
        detector(model, labels=["x", "y", "z"])
    found = detector(model, head="yolox").detect(PHOTO)
    assert_same_boxes(found, yolo_by_opencv(YOLOX, "yolox", PHOTO), 0.05, 0.002)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (giving(y=np.zeros((1, 500, 9))), {}, "does not tell its head"),
        (giving(y=np.zeros((1, 9, 126)), masks=np.zeros((1, 2, 4, 4))), {}, "does not tell"),
        (giving(y=np.zeros((1, 500, 9))), {"head": "yolox"}, "does not fit the head yolox"),
        (giving((1, 10), y=np.zeros((1, 9, 6))), {}, "has to take one image"),
        (small_cnn(), {}, r"gives \[1, 5\], which are not"),
        (with_head(YOLOX, "yolov8", task="obb"), {}, "rotated boxes"),
        (YOLOX, {"head": "ssd"}, "does not fit the head ssd"),
        (YOLOX, {"head": "detr"}, "has to be one of"),
        (YOLOX, {"labels": ["one"]}, "1 labels, but the model has 3 classes"),
        (one_box_ssd(), {"labels": ["one"]}, "1 labels, but the model has 2 classes"),
        (with_head(YOLOX, "yolov10", names="['a', 'b', 'c']"), {"labels": ["x"]}, "has 3 classes"),
        (YOLOX, {"labels": "coco.yaml"}, "in the format .yaml"),
        (YOLOX, {"mean": np.nan}, "mean takes"),
        (YOLOX, {"size": 32}, "fixed at 64,96"),
        (YOLOX, {"min_score": 35}, "from 0 to 1"),
        (YOLOX, {"capacity": 0}, "capacity"),
        (YOLOX, {"std": 0}, "std takes"),
    ],
    ids=lambda x: "" if isinstance(x, onnx.ModelProto | bytes | dict) else x,
)
def test_a_mistake_is_named(model, options, message):
    with pytest.raises(clarinet.Error, match=message):
        detector(model, **options)


@pytest.mark.parametrize(
    ("frame", "format", "message"),
    [
        (PHOTO / 255, "rgb", "uint8"),
        (PHOTO[..., 0], "rgb", "has the shape"),
        (PHOTO, "nv12", "has the shape"),
        (PHOTO, "hsv", "format must be"),
    ],
)
def test_a_wrong_frame_is_named(frame, format, message):
    with pytest.raises(clarinet.InputError, match=message):
        detector(YOLOX).detect(frame, format)


@pytest.mark.parametrize(
    "content",
    [
        b"ant\n20 km/h\ncaf\xc3\xa9",
        b"\xef\xbb\xbfant \r\n20 km/h\r\ncaf\xc3\xa9\r\n\r\n",
        b"0  ant\n1: 20 km/h\n2\tcaf\xc3\xa9\n",
        rb'["ant", "20 km/h", "caf\u00e9"]',
        b"{2: 'caf\xc3\xa9', 0: 'ant',\n 1: '20 km/h'}\n",
    ],
)
def test_labels_as_people_save_them(content, tmp_path):
    (path := tmp_path / "labels").write_bytes(content)
    assert read_labels(path) == ["ant", "20 km/h", "café"]


@pytest.mark.parametrize(("content", "message"), [(b"\n", "no labels"), (b"\xff\xfea\0", "UTF-8")])
def test_a_bad_file_of_labels(content, message, tmp_path):
    (path := tmp_path / "labels").write_bytes(content)
    with pytest.raises(clarinet.InputError, match=message):
        read_labels(path)


def test_a_box_is_drawn_on_a_copy():
    black = np.zeros((90, 120, 3), np.uint8)
    drawn = np.asarray(draw_boxes(black, [[30, 40, 100, 80]], ["猫\n"], [0.5])).any(2)
    assert not black.any()
    assert drawn[79, 30:100].all()
    assert not drawn[80:].any()
    assert not drawn[60:79, 31:99].any()
