"""Images with wide levels, with very many pixels, and in formats that cannot be read."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
import tifffile
from PIL import Image
from support.checkpoints import write_tiny_resnet
from support.onnx_models import make_model, node

from clarinet import InputError, tools
from clarinet.models import ImageClassifier
from clarinet.models.images import as_rgb, read_image

GRAY = np.uint8([[0, 50, 100], [150, 200, 255]])
HEIC = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(64)


def gray_of(image):
    assert image.mode == "RGB"
    return np.asarray(image)[..., 0].tolist()


@pytest.mark.parametrize(
    ("dtype", "white", "suffix"),
    [
        ("float32", 1, "tiff"),
        ("float32", 1, "pfm"),
        ("float32", 255, "tiff"),
        ("float32", 65535, "tiff"),
        ("int32", 255, "tiff"),
        ("int32", 65535, "tiff"),
        ("uint32", 255, "tiff"),
        ("int16", 255, "tiff"),
        (">u2", 65535, "tiff"),
        ("uint16", 65535, "pgm"),
    ],
)
def test_wide_gray_is_read_as_its_picture(tmp_path, dtype, white, suffix):
    levels, path = (GRAY * (white / 255)).astype(dtype), tmp_path / f"x.{suffix}"
    if suffix == "tiff":
        tifffile.imwrite(path, levels)
    else:
        Image.fromarray(levels).save(path)
    assert gray_of(read_image(path)) == GRAY.tolist()


def test_floats_keep_their_sense_and_may_overshoot(tmp_path):
    tifffile.imwrite(path := tmp_path / "x.tiff", np.float32(GRAY / 255), photometric="miniswhite")
    assert gray_of(read_image(path)) == (255 - GRAY).tolist()
    assert gray_of(as_rgb(Image.fromarray(np.float32([[-0.02, 0.2, 1.03]])))) == [[0, 51, 255]]


@pytest.mark.parametrize(
    "levels",
    [
        np.float32([[-1, 1]]),
        np.float32([[0, 4.5]]),
        np.float32([[0, np.nan]]),
        np.float32([[0, np.inf]]),
        np.int16([[-1000, 3000]]),
        np.int32([[0, 1023]]),
        np.uint32([[0, 2**32 - 1]]),
    ],
    ids=str,
)
def test_levels_without_a_usual_range_get_a_message(tmp_path, levels):
    tifffile.imwrite(path := tmp_path / "x.tiff", levels)
    with pytest.raises(InputError, match=r"x\.tiff has levels from .* scale them"):
        read_image(path)


def test_16_bits_keep_their_meaning_with_a_warning_if_that_is_black(tmp_path, caplog):
    Image.fromarray(np.uint16([[0, 1023]])).save(path := tmp_path / "x.png")
    assert gray_of(read_image(path)) == [[0, 4]]
    assert "x.png is nearly black: its levels reach 1023" in caplog.text


def test_a_photo_of_200_megapixels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    limit, small = Image.MAX_IMAGE_PIXELS, Image.fromarray(GRAY)
    small.resize((16320, 12240), Image.Resampling.NEAREST).save("in/photo.jpg")

    onnx.save(make_model([node("Identity", ["x"], ["y"])], {"x": (1, 1, 20, 30)}), "same.onnx")
    assert tools.run_folder("same.onnx", "in", "out", std=1, device="reference").done == 1
    with np.load("out/photo.jpg.npz") as saved:
        np.testing.assert_allclose(saved["y"][0, 0, 5::10, 5::10], GRAY, atol=1)

    write_tiny_resnet(tmp_path)
    classifier = ImageClassifier(tmp_path, device="reference")
    expected = dict(classifier.classify(small.resize((408, 306), Image.Resampling.NEAREST)))
    assert dict(classifier.classify("in/photo.jpg")) == pytest.approx(expected, 1e-2)
    assert limit == Image.MAX_IMAGE_PIXELS


def test_an_absurd_size_is_refused_before_it_is_decoded():
    Image.new("L", (1, 1)).save(file := io.BytesIO(), "PNG")
    header = b"IHDR" + struct.pack(">II", 60000, 60000) + file.getvalue()[24:29]
    png = file.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header))
    with pytest.raises(InputError, match="60000 x 60000 pixels, and at most 500 million"):
        read_image("x.png", png + file.getvalue()[33:])
    with pytest.raises(InputError, match="more pixels than Pillow reads"):
        read_image("x.pgm", b"P5 60000 60000 255\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEIC, "a HEIC image; .*convert it to JPEG or PNG"),
        (b"\0\0\0\x0cJXL \r\n\x87\n" + bytes(64), "JPEG XL image; .*convert"),
        (b"PF\n1 1\n-1.0\n" + bytes(12), "PFM image; .*convert"),
        (b'<?xml version="1.0"?>\n<svg xmlns="x"/>', "SVG drawing; .*convert"),
        (b"\0\0\0\x18ftypmp42" + bytes(64), "a video; save its frames"),
        (b"<!DOCTYPE html><html>", "a web page; download the raw file"),
        (b"GGUF\x03\0\0\0", "GGUF .*not an image"),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_a_file_that_cannot_be_read_is_called_what_it_is(content, message):
    with pytest.raises(InputError, match=f"^photo.jpg is .*{message}"):
        read_image("photo.jpg", content)


def test_a_folders_heic_photos_are_reported(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "IMG_1.HEIC").write_bytes(HEIC)
    model = make_model([node("Identity", ["x"], ["y"])], {"x": (1, 3, 2, 2)})
    done = tools.run_folder(model, tmp_path / "in", tmp_path / "out", device="reference")
    assert "is a HEIC image" in done.failed["IMG_1.HEIC"]
