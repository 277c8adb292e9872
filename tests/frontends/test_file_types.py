"""A file that is no model, or no image, is called what it is."""

import gzip
import io
import lzma
import pickle
import tarfile
import zipfile

import numpy as np
import onnx
import pytest
import safetensors.numpy
from PIL import Image
from support.onnx_models import small_cnn

from clarinet import ModelError, Session

MODEL = small_cnn().SerializeToString()


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def zipped(*names):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, MODEL)
    return file.getvalue()


def tarred():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))
    return file.getvalue()


def onnx_as(form):
    return written(lambda file: onnx.save(small_cnn(), file, form))


NO_MODELS = {
    "textual syntax.*format='onnxtxt'": onnx_as("onnxtxt"),
    "text format.*format='textproto'": onnx_as("textproto"),
    "as JSON.*format='json'": onnx_as("json"),
    "OpenVINO": b'<?xml version="1.0"?>\n<net name="main_graph" version="11">',
    "web page": b'\xef\xbb\xbf<?xml version="1.0"?><!DOCTYPE html PUBLIC "x"><html>',
    "an XML file, not": b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>',
    "a JSON file, not": b'{\n  "model_type": "resnet"\n}',
    "a text file, not": b"Entry not found",
    "a zip archive; unpack": zipped("model.onnx"),
    "gzip archive; unpack": gzip.compress(MODEL),
    "xz archive; unpack": lzma.compress(MODEL),
    "tar archive; unpack": tarred(),
    r"\.task bundle; unzip": b"\0\0" + zipped("metadata.binarypb", "detector.tflite"),
    r"one of its \.tflite files": zipped("hand_detector.tflite"),
    r"\.ort format": b"\x14\0\0\0ORTM" + bytes(40),
    "safetensors": safetensors.numpy.save({"w": np.ones(3)}),
    "GGUF": b"GGUF\x03\0\0\0" + bytes(40),
    "HDF5.*Keras": b"\x89HDF\r\n\x1a\n" + bytes(40),
    "Keras model.*TFLiteConverter": zipped("metadata.json", "config.json", "model.weights.h5"),
    "PyTorch file.*torch.onnx.export": zipped("resnet/data.pkl", "resnet/data/0"),
    "PyTorch checkpoint": pickle.dumps(0x1950A86A20F9469CFC6C, 2),
    "pickle": pickle.dumps({"w": 1}),
    "TensorFlow graph": b"\n\x1f\n\x05input\x12\x0bPlaceholder*\x0b\n\x05dtype\x12\x020\x01",
    "SavedModel": b"\x08\x01\x12\xa5\x8d\x01\n\xc4\x10\x12\x9f\x10\n\x05Const",
    "single ONNX tensor": onnx.numpy_helper.from_array(np.ones((1, 300)), "x").SerializeToString(),
    "NumPy array, not an ONNX": written(lambda file: np.save(file, [1])),
    "NumPy arrays, not an ONNX": written(lambda file: np.savez(file, x=[1])),
    **{
        f"(?i){form} image.*not an ONNX": written(
            lambda file, form=form: Image.new("RGB", (4, 4)).save(file, form)
        )
        for form in ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP")
    },
}


@pytest.mark.parametrize("message", NO_MODELS)
def test_a_file_that_is_no_model(message):
    with pytest.raises(ModelError, match=message):
        Session(NO_MODELS[message], device="reference")


@pytest.mark.parametrize("producer", ["ORTModule", "ftypheic", "x" * 252 + "ustar\x0000"])
def test_a_model_is_not_mistaken_for_another_type(producer):
    model = small_cnn()
    model.producer_name = producer
    assert Session(model, device="reference").get_inputs()[0].name == "x"
