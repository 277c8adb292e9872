"""The keys of a checkpoint's JSON files, and the types of its weights."""

import json
import struct

import numpy as np
import pytest
import safetensors.numpy
from onnx import numpy_helper
from PIL import Image
from support.checkpoints import MEAN, SIZE, STD, change_settings, write_tiny_resnet
from support.onnx_models import run_onnxruntime

from clarinet import Error, ModelError
from clarinet.models import ImageClassifier
from clarinet.models.checkpoint import Weights

# Smooth, and different everywhere.
PHOTO = Image.fromarray(np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)).resize(
    (72, 48), Image.Resampling.BICUBIC
)
SQUARE = PHOTO.crop((12, 0, 60, 48)).resize((SIZE, SIZE))
LABELS = "ant", "[bold]bee", "cat"


@pytest.fixture
def model(tmp_path):
    """The checkpoint in `tmp_path` as ONNX, for images of any size."""
    made = write_tiny_resnet(tmp_path)
    for dim in made.graph.input[0].type.tensor_type.shape.dim[2:]:
        dim.dim_param = ""
    return made


def scores(model, image=SQUARE, scale=1 / 255, mean=MEAN, std=STD):
    x = np.float32((np.asarray(image) * scale - mean) / std).transpose(2, 0, 1)[None]
    return run_onnxruntime(model, {"x": x})[0][0]


def check(folder, expected, labels=LABELS):
    found = dict(ImageClassifier(folder, device="reference").classify(SQUARE))
    np.testing.assert_allclose([found[x] for x in labels], expected, 1e-4, 1e-9)


def set_weights(model, weights):
    for tensor in model.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(np.float32(weights[tensor.name]), tensor.name))


@pytest.mark.parametrize(
    ("changes", "meaning"),
    [
        ({"do_normalize": False, "image_mean": None}, {"mean": 0, "std": 1}),
        ({"do_rescale": False, "image_std": [60, 70, 80]}, {"scale": 1.0, "std": [60, 70, 80]}),
        ({"rescale_factor": 0.01}, {"scale": 0.01}),
        ({"image_mean": 0.5, "image_std": ["0.25"]}, {"mean": 0.5, "std": 0.25}),
        ({"rescale_factor": None, "resample": None, "do_pad": None, "crop_size": None}, {}),
        ({"size": 32.0, "resample": 3.0, "crop_pct": "1"}, {}),
        ({"size": {"shortest_edge": "32", "longest_edge": None}}, {}),
    ],
    ids=str,
)
def test_pixels_are_scaled_as_the_keys_say(model, tmp_path, changes, meaning):
    change_settings(tmp_path / "preprocessor_config.json", changes)
    check(tmp_path, scores(model, **meaning))


@pytest.mark.parametrize(
    ("changes", "framed"),
    [
        ({"size": [32, 32]}, PHOTO.resize((32, 32))),
        ({"size": {"height": 24, "width": 40}}, PHOTO.resize((40, 24))),
        ({"size": [24, 40], "resample": 0}, PHOTO.resize((40, 24), Image.Resampling.NEAREST)),
        ({"do_resize": False}, PHOTO),
        ({"crop_pct": 0.875}, PHOTO.resize((54, 36)).crop((11, 2, 43, 34))),
        ({"crop_pct": 1.15}, PHOTO.resize((40, 27)).crop((4, -3, 36, 29))),
        ({"crop_size": 20, "do_center_crop": True}, SQUARE.crop((6, 6, 26, 26))),
        ({"crop_size": 20, "do_center_crop": False}, SQUARE),
        ({"crop_size": 32}, SQUARE),
        (
            {"crop_size": {"height": 20, "width": 30}, "crop_pct": ...},
            PHOTO.resize((48, 32)).crop((9, 6, 39, 26)),
        ),
        (
            {"do_resize": False, "do_center_crop": True, "crop_size": 51},
            PHOTO.crop((10, -2, 61, 49)),
        ),
        (
            {"image_processor_type": "ViTImageProcessorFast"},
            PHOTO.resize((32, 32), Image.Resampling.BILINEAR),
        ),
        (
            {"feature_extractor_type": "CLIPFeatureExtractor", "do_center_crop": False},
            PHOTO.resize((48, 32)),
        ),
    ],
    ids=lambda x: str(x) if isinstance(x, dict) else "",
)
def test_a_photo_is_framed_as_the_keys_say(model, tmp_path, changes, framed):
    change_settings(tmp_path / "preprocessor_config.json", changes)
    found = dict(ImageClassifier(tmp_path, device="reference").classify(PHOTO))
    np.testing.assert_allclose([found[x] for x in LABELS], scores(model, framed), 5e-3)


def test_several_labels_may_apply(model, tmp_path):
    change_settings(tmp_path / "config.json", {"problem_type": "multi_label_classification"})
    model.graph.node[-1].op_type = "Sigmoid"
    check(tmp_path, scores(model))


def test_a_single_class_gets_a_sigmoid(model, tmp_path):
    weights = safetensors.numpy.load_file(path := tmp_path / "model.safetensors")
    head = {name: x[:1] for name, x in weights.items() if name.startswith("classifier")}
    safetensors.numpy.save_file(weights | head, path)
    model.graph.node[-1].op_type = "Sigmoid"
    check(tmp_path, scores(model)[:1], LABELS[:1])


@pytest.mark.parametrize("absent", [..., None])
def test_classes_without_names(model, tmp_path, absent):
    change_settings(tmp_path / "config.json", {"id2label": absent, "depths": [2.0, "1"]})
    check(tmp_path, scores(model), ["LABEL_0", "LABEL_1", "LABEL_2"])


@pytest.mark.parametrize(
    ("key", "strides"),
    [
        ("downsample_in_first_stage", {"0.layers.0.layer.1": 2, "0.layers.0.shortcut": 2}),
        ("downsample_in_bottleneck", {"1.layers.0.layer.0": 2, "1.layers.0.layer.1": 1}),
    ],
)
def test_where_the_network_downsamples(model, tmp_path, key, strides):
    change_settings(tmp_path / "config.json", {key: True})
    for place, stride in strides.items():
        weight = f"resnet.encoder.stages.{place}.convolution.weight"
        (conv,) = (x for x in model.graph.node if weight in x.input)
        next(x for x in conv.attribute if x.name == "strides").ints[:] = [stride] * 2
    check(tmp_path, scores(model))


@pytest.mark.parametrize(
    ("file", "key", "values"),
    [
        ("preprocessor_config", "size", [None, ..., 0, 1.5, 1e9, "big", True, [1, 2, 3], {}]),
        ("preprocessor_config", "size", [{"shortest_edge": 32, "longest_edge": 40}]),
        ("preprocessor_config", "crop_size", [20, "x"]),
        ("preprocessor_config", "crop_pct", [0, 1e-9, 99, "most", [1]]),
        ("preprocessor_config", "resample", [9, "bicubic", 2.5]),
        ("preprocessor_config", "rescale_factor", ["1/255", 0, float("inf")]),
        ("preprocessor_config", "image_mean", [None, [1, 2], [1, None, 2], "imagenet"]),
        ("preprocessor_config", "image_std", [..., [1, 0, 1]]),
        ("preprocessor_config", "do_normalize", ["false", None, []]),
        ("preprocessor_config", "do_pad", [True]),
        ("preprocessor_config", "do_flip_channel_order", [True]),
        ("preprocessor_config", "image_processor_type", ["EfficientNetImageProcessor", 1]),
        ("config", "model_type", ["vit", ...]),
        ("config", "hidden_act", ["gelu", {}]),
        ("config", "layer_type", ["preactivation"]),
        ("config", "num_channels", [1]),
        ("config", "problem_type", ["regression"]),
        ("config", "depths", [2, [], [2, None], "2,1"]),
        ("config", "downsample_in_bottleneck", ["no"]),
        ("config", "id2label", [{"0": "ant"}, ["ant"], 3]),
        ("config", "quantization_config", [{"bits": 8}]),
    ],
)
def test_a_key_that_cannot_be_honoured_is_named(model, tmp_path, file, key, values):
    for value in values:
        change_settings(tmp_path / f"{file}.json", {key: value})
        with pytest.raises(Error, match=rf"{file}\.json .*'{key}'"):
            ImageClassifier(tmp_path, device="reference")


@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_weights_in_other_floats(model, tmp_path, dtype):
    weights = safetensors.numpy.load_file(path := tmp_path / "model.safetensors")
    weights = {name: x.astype(dtype) for name, x in weights.items()}
    safetensors.numpy.save_file(weights | {"num_batches_tracked": np.array(7)}, path)
    set_weights(model, weights)
    check(tmp_path, scores(model))


def test_weights_in_bfloat16(model, tmp_path):
    weights = safetensors.numpy.load_file(path := tmp_path / "model.safetensors")
    header, data = {}, b""
    for name, x in weights.items():
        start, data = len(data), data + x.view("<u2")[..., 1::2].tobytes()
        header[name] = {"dtype": "BF16", "shape": x.shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)
    set_weights(model, {k: (x.view("u4") & 0xFFFF0000).view("f4") for k, x in weights.items()})
    check(tmp_path, scores(model))
    weight = Weights(path)[name]
    assert not weight.base.flags.writeable  # Or tracing would keep a copy.


def test_weights_that_were_not_fetched(model, tmp_path):
    (tmp_path / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ModelError, match="git lfs pull"):
        ImageClassifier(tmp_path, device="reference")
