"""Classifiers from ONNX and TFLite files, against Pillow with ONNX Runtime."""

import io
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from onnx import helper
from PIL import Image
from scipy.special import expit, softmax
from support import tflite_models
from support.onnx_models import make_model, node, run_onnxruntime
from support.tflite_models import Op, T, const

import clarinet
from clarinet.models import ImageClassifier

PHOTO = (np.random.default_rng(0).random((30, 20, 3)) * [255, 128, 40]).astype(np.uint8)
SMALL = np.asarray(Image.fromarray(PHOTO).resize((6, 4), Image.Resampling.BILINEAR), np.float32)


def probabilities(model, **options):
    classifier = ImageClassifier(model, device="reference", **options)
    return dict(classifier.classify(PHOTO, top=9))


def mean_color(*last, shape=("n", 3, 4, 6), **properties):
    nodes = [node("GlobalAveragePool", ["x"], ["0"])]
    nodes += [node(name, [str(i)], [str(i + 1)]) for i, name in enumerate(last)]
    model = make_model(nodes, {"x": shape}, [str(len(last))])
    helper.set_model_props(model, properties)
    return model


@pytest.mark.parametrize(
    ("last", "finish"),
    [
        ([], softmax),
        (["Flatten", "Softmax"], np.array),
        (["Flatten", "LogSoftmax"], np.exp),
        (["Sigmoid", "Flatten"], np.array),
    ],
)
def test_only_logits_are_made_probabilities(last, finish):
    model, x = mean_color(*last), ((SMALL - np.float32([9, 8, 7])) / 99)[..., ::-1]
    expected = finish(run_onnxruntime(model, {"x": x.transpose(2, 0, 1)[None]})[0].ravel())
    found = probabilities(model, labels=["b", "g", "r"], mean=[9, 8, 7], std=99, bgr=True)
    assert found == pytest.approx(dict(zip("bgr", expected, strict=True)), abs=1e-5)


def test_one_class_of_a_gray_image_in_a_fixed_batch():
    found = probabilities(mean_color(shape=(2, 1, "h", "w")), size=(4, 6))
    gray = SMALL @ [0.299, 0.587, 0.114]
    assert found == pytest.approx({"0": expit(gray.mean() / 255)}, abs=1e-3)


def test_onnxs_convention_for_images():
    properties = {"Image.BitmapPixelFormat": "Bgr8", "Image.NominalPixelRange": "Normalized_1_1"}
    model = mean_color(names='["b", "g", "r"]', **properties)
    expected = softmax(SMALL.mean((0, 1)) / 127.5)
    assert probabilities(model) == pytest.approx(dict(zip("rgb", expected, strict=True)), abs=1e-5)


def tflite_with_metadata(cut=None):
    """A mean colour, with a normalization and labels by TFLite's metadata_schema.fbs."""
    builder = flatbuffers.Builder()

    def table(offsets, **small):
        builder.StartObject(9)
        for slot, offset in offsets.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for slot, value in small.values():
            builder.PrependUint8Slot(slot, value, 0)
        return builder.EndObject()

    def only(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    mean, std = (builder.CreateNumpyVector(np.float32(x)) for x in ([90, 10, 0], [50]))
    image = table({4: only(table({1: table({0: mean, 1: std})}, options_type=(0, 1)))})
    scores = table({6: only(table({0: builder.CreateString("names.txt")}, type=(2, 2)))})
    builder.Finish(table({3: only(table({2: only(image), 3: only(scores)}))}), b"M001")

    x = T("float32", SMALL[None], role="input")
    model, _ = tflite_models.make_model([Op("MEAN", [x, const([1, 2])], [T("float32")], "Reducer")])
    model.metadata = [schema.MetadataT("TFLITE_METADATA", len(model.buffers))]
    model.buffers.append(schema.BufferT(np.frombuffer(builder.Output()[:cut], np.uint8)))
    with zipfile.ZipFile(file := io.BytesIO(tflite_models.serialize(model)), "a") as archive:
        archive.writestr("names.txt", "background\r\nr\r\ng\r\nb\r\n")
    return file.getvalue()


def test_tflites_metadata():
    expected = softmax((SMALL.mean((0, 1)) - [90, 10, 0]) / 50)
    found = probabilities(tflite_with_metadata())
    assert found == pytest.approx(dict(zip("rgb", expected, strict=True)), abs=1e-5)


def test_damaged_metadata_is_left_out_with_a_warning(caplog):
    assert set(probabilities(tflite_with_metadata(cut=30))) == {"0", "1", "2"}
    assert "metadata is damaged" in caplog.text


def test_an_input_of_16_bits_gets_scaled_pixels():
    x = T("int16", np.zeros((1, 4, 6, 3), np.int16), 1 / 32767, 0, role="input")
    mean = Op("MEAN", [real := T("float32"), const([1, 2])], [T("float32")], "Reducer")
    model, _ = tflite_models.make_model([Op("DEQUANTIZE", [x], [real]), mean])
    expected = dict(zip("012", softmax(SMALL.mean((0, 1)) / 255), strict=True))
    assert probabilities(tflite_models.serialize(model)) == pytest.approx(expected, abs=1e-4)


def test_a_model_that_is_no_classifier():
    with pytest.raises(clarinet.ModelError, match="not a score for each class"):
        probabilities(make_model([node("Relu", ["x"], ["y"])], {"x": (1, 3, 4, 6)}))
