"""A tiny ResNet checkpoint in Hugging Face's layout, and the same network as ONNX."""

import json

import numpy as np
import safetensors.numpy

from support.onnx_models import make_model, node

MEAN, STD, SIZE = [0.4, 0.5, 0.6], [0.2, 0.25, 0.3], 32


def write_tiny_resnet(folder):
    """Returns the ONNX model, from normalized images "x" to probabilities "y"."""
    random, weights, nodes = np.random.default_rng(0), {}, []

    def add(operator, *inputs, **attributes):
        nodes.append(node(operator, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def conv_norm(x, name, channels, filters, size, stride=1):
        shape = (filters, channels, size, size)
        weights[f"{name}.convolution.weight"] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        parts = [
            f"{name}.normalization.{p}" for p in ("weight", "bias", "running_mean", "running_var")
        ]
        weights.update(zip(parts, random.uniform(0.5, 1, (4, filters)), strict=True))
        x = add("Conv", x, f"{name}.convolution.weight", strides=[stride] * 2, pads=[size // 2] * 4)
        return add("BatchNormalization", x, *parts)

    x = add("Relu", conv_norm("x", "resnet.embedder.embedder", 3, 8, 7, 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, block, channels, stride in [(0, 0, 8, 1), (0, 1, 16, 1), (1, 0, 16, 2)]:
        name = f"resnet.encoder.stages.{stage}.layers.{block}"
        y = add("Relu", conv_norm(x, f"{name}.layer.0", channels, 4, 1))
        y = add("Relu", conv_norm(y, f"{name}.layer.1", 4, 4, 3, stride))
        y = conv_norm(y, f"{name}.layer.2", 4, 16, 1)
        shortcut = x if block else conv_norm(x, f"{name}.shortcut", channels, 16, 1, stride)
        x = add("Relu", add("Add", y, shortcut))
    head = {
        "classifier.1.weight": random.normal(0, 0.3, (3, 16)),
        "classifier.1.bias": random.random(3),
    }
    logits = add("Gemm", add("Flatten", add("GlobalAveragePool", x)), *head, transB=1)
    nodes.append(node("Softmax", [logits], ["y"]))

    weights = {name: value.astype(np.float32) for name, value in (weights | head).items()}
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    labels = {"0": "ant", "1": "[bold]bee", "2": "cat"}
    config = {"model_type": "resnet", "depths": [2, 1], "id2label": labels}
    (folder / "config.json").write_text(json.dumps(config))
    preprocessing = {"size": SIZE, "crop_pct": 1.0, "image_mean": MEAN, "image_std": STD}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessing))
    return make_model(nodes, {"x": (1, 3, SIZE, SIZE)}, constants=weights)


def change_settings(path, changes):
    """A key whose new value is ``...`` is removed."""
    settings = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: x for key, x in settings.items() if x is not ...}))
