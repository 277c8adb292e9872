import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.checkpoints import MEAN, SIZE, STD, write_tiny_resnet
from support.onnx_models import run_onnxruntime

from clarinet import InputError, ModelError, hub
from clarinet.models import ImageClassifier
from clarinet.models.images import read_image

CAT = Path(__file__).parents[2] / "examples" / "cat.jpg"


def test_the_hand_built_resnet_matches_onnxruntime(tmp_path):
    model = write_tiny_resnet(tmp_path)
    pixels = np.random.default_rng(0).integers(0, 256, (SIZE, SIZE, 3), np.uint8)
    normalized = ((pixels / 255 - MEAN) / STD).astype(np.float32).transpose(2, 0, 1)[None]
    ((expected,),) = run_onnxruntime(model, {"x": normalized})
    found = dict(ImageClassifier(tmp_path).classify(pixels))
    assert list(found.values()) == sorted(found.values(), reverse=True)
    np.testing.assert_allclose([found["ant"], found["[bold]bee"], found["cat"]], expected, 1e-5)


@pytest.mark.parametrize("resample", ["BICUBIC", "BILINEAR", "LANCZOS"])
def test_a_photo_is_resized_and_cropped_as_pillow_does(resample, tmp_path):
    model, method = write_tiny_resnet(tmp_path), Image.Resampling[resample]
    settings = tmp_path / "preprocessor_config.json"
    changes = {"crop_pct": 0.8, "resample": method}
    settings.write_text(json.dumps(json.loads(settings.read_text()) | changes))
    photo = read_image(CAT).crop((0, 0, 400, 300))
    pixels = np.asarray(photo.resize((53, 40), method).crop((10, 4, 42, 36)))
    normalized = ((pixels / 255 - MEAN) / STD).astype(np.float32).transpose(2, 0, 1)[None]
    ((expected,),) = run_onnxruntime(model, {"x": normalized})
    found = dict(ImageClassifier(tmp_path).classify(photo))
    np.testing.assert_allclose([found["ant"], found["[bold]bee"], found["cat"]], expected, 5e-3)


def test_a_long_strip_is_classified_by_its_middle(tmp_path):
    write_tiny_resnet(tmp_path)
    classifier, strip = ImageClassifier(tmp_path, device="reference"), np.zeros((1, 10**6, 3), "u1")
    strip[:, 499_990:500_010] = 200
    assert classifier.classify(strip) == classifier.classify(np.full((1, 1, 3), 200, "u1"))


def test_the_trained_resnet_50_sees_a_cat():
    try:
        classifier = ImageClassifier()
    except hub.OfflineError as error:
        pytest.skip(str(error))
    best = classifier.classify(CAT, top=3)
    assert all("cat" in label for label, _ in best)
    assert sum(probability for _, probability in best) > 0.9


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", None, "has no model.safetensors"),
        ("model.safetensors", "cut", "cannot read"),
        ("config.json", "{", "cannot read"),
        ("config.json", '{"model_type": "resnet", "depths": [3]}', "lacks.*stages.0.layers.2"),
    ],
)
def test_a_faulty_checkpoint_says_why(tmp_path, name, content, message):
    write_tiny_resnet(tmp_path)
    (tmp_path / name).unlink()
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(ModelError, match=message):
        ImageClassifier(tmp_path, device="reference")


@pytest.mark.parametrize(
    ("image", "suffix", "expected"),
    [
        (Image.new("L", (3, 2), 90), "png", (90, 90, 90)),
        (Image.new("I;16", (3, 2), 90 * 257), "png", (90, 90, 90)),
        (Image.new("RGBA", (3, 2), (0, 0, 0, 0)), "png", (255, 255, 255)),
        (Image.new("RGB", (3, 2), "red").convert("P"), "GIF", (255, 0, 0)),
        (Image.new("CMYK", (3, 2), (255, 0, 0, 0)), "tiff", (0, 255, 255)),
    ],
)
def test_images_are_read_as_a_viewer_shows_them(tmp_path, image, suffix, expected):
    image.save(path := tmp_path / f"é photo.{suffix}")
    assert read_image(path).getpixel((0, 0)) == expected


@pytest.mark.parametrize(
    ("suffix", "options", "expected"),
    [("png", {"transparency": 90 * 257}, 255), ("tiff", {"tiffinfo": {262: 0}}, 255 - 90)],
    ids=["transparent", "white is zero"],
)
def test_the_sense_of_16_bit_gray(tmp_path, suffix, options, expected):
    Image.new("I;16", (3, 2), 90 * 257).save(path := tmp_path / f"x.{suffix}", **options)
    assert read_image(path).getpixel((0, 0)) == (expected,) * 3


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, -1), (8, 1)])
def test_a_photo_is_turned_upright(tmp_path, suffix, orientation, turns):
    exif, gray = Image.Exif(), np.uint8([[0, 50, 100], [150, 200, 250]]).repeat(8, 0).repeat(8, 1)
    exif[0x0112] = orientation
    Image.fromarray(gray).save(path := tmp_path / f"turned.{suffix}", exif=exif)
    found = np.asarray(read_image(path), int)[..., 0]
    np.testing.assert_allclose(found, np.rot90(gray, turns), atol=1 if suffix == "jpg" else 0)


def test_a_damaged_image_is_an_input_error():
    with pytest.raises(InputError, match=r"cannot read x\.ppm"):
        read_image("x.ppm", b"P6\n4 x\n255\n")
