"""The models of `operators.py`: a node of each family, at a size from real networks."""

import math
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

MAP, TOKENS = (1, 64, 112, 112), (512, 768)


class Row(NamedTuple):
    model: bytes
    inputs: dict
    bar: float
    """The least ratio that is promised."""
    rounding: int
    """By how much integers may differ, where ONNX leaves their rounding open."""
    is_random: bool


class Fed(NamedTuple):
    """An operand that each run is given. The others are constants of the model."""

    array: np.ndarray


def row(operator, *operands, outputs=1, bar=0, rounding=0, is_random=False, opset=21, **attributes):
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    named = {name: x for name, x in zip(names, operands, strict=True) if name}
    inputs = {name: x.array for name, x in named.items() if isinstance(x, Fed)}
    results = [f"y{i}" for i in range(outputs)]
    domain, _, kind = operator.rpartition(".")
    graph = helper.make_graph(
        [helper.make_node(kind, names, results, domain=domain, **attributes)],
        kind,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(np.asarray(x), n) for n, x in named.items() if n not in inputs],
    )
    imports = [helper.make_opsetid(*entry) for entry in ({domain: 1} | {"": opset}).items()]
    model = helper.make_model(graph, opset_imports=imports, ir_version=10)
    return Row(model.SerializeToString(), inputs, bar, rounding, is_random)


def generator(*shape):
    return np.random.default_rng(shape)


def weights(*shape):
    return generator(1, *shape).standard_normal(shape, np.float32) / math.sqrt(shape[-1])


def normal(*shape, seed=0):
    return Fed(generator(seed, *shape).standard_normal(shape, np.float32))


def uniform(low, high, *shape):
    return Fed(generator(2, *shape).uniform(low, high, shape).astype(np.float32))


def integers(end, *shape, dtype=np.int64):
    return Fed(generator(3, *shape).integers(0, end, shape).astype(dtype))


def mask(share, *shape):
    return Fed(generator(4, *shape).random(shape) < share)


def scatter_nd(count, shape, depth, **options):
    """At distinct places, since ONNX Runtime's threads would race for the others."""
    places = generator(5).permutation(math.prod(shape[:depth]))[:count]
    points = Fed(np.stack(np.unravel_index(places, shape[:depth]), -1))
    return row("ScatterND", normal(*shape), points, normal(count, *shape[depth:]), **options)


def max_unpool():
    corners = np.arange(math.prod(MAP)).reshape(MAP)[..., ::2, ::2]
    places = Fed(corners + generator(6).choice([0, 1, MAP[-1], MAP[-1] + 1], corners.shape))
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    return row("MaxUnpool", normal(*corners.shape), places, bar=0.5, **window)


def boxes(count, side):
    corners = uniform(0, 0.8 * side, count, 2).array
    return np.hstack([corners, corners + uniform(side / 30, side / 5, 2, count).array.T])


def suppression(threshold):
    """As a detector's, few of the scores are high."""
    scores = Fed(uniform(0, 1, 1, 80, 8400).array ** 100)
    limits = [100], np.float32([0.45]), np.float32([threshold])
    return row("NonMaxSuppression", Fed(boxes(8400, 640)[None]), scores, *limits, bar=0.5)


def recurrent(operator, gates):
    matrices = weights(1, gates * 256, 128), weights(1, gates * 256, 256)
    return row(operator, normal(100, 1, 128), *matrices, hidden_size=256)


def quantized(operator, shape, weight_shape, **attributes):
    x, w = integers(128, *shape, dtype=np.uint8), integers(64, *weight_shape).array - 32
    scale, zero = np.float32(0.01), np.uint8(64)
    operands = x, scale, zero, w.astype(np.int8), scale, np.int8(0), 10 * scale, zero
    return row(operator, *operands, rounding=1, **attributes)


def forest(trees=100, depth=6, features=30):
    nodes = np.tile(np.arange(2 ** (depth + 1) - 1), trees)
    owners = np.repeat(np.arange(trees), len(nodes) // trees)
    is_leaf = nodes >= 2**depth - 1
    return row(
        "ai.onnx.ml.TreeEnsembleRegressor",
        normal(1000, features),
        n_targets=1,
        nodes_treeids=owners,
        nodes_nodeids=nodes,
        nodes_featureids=integers(features, len(nodes)).array,
        nodes_values=normal(len(nodes)).array.tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_truenodeids=np.where(is_leaf, 0, 2 * nodes + 1),
        nodes_falsenodeids=np.where(is_leaf, 0, 2 * nodes + 2),
        target_treeids=owners[is_leaf],
        target_nodeids=nodes[is_leaf],
        target_ids=0 * nodes[is_leaf],
        target_weights=weights(is_leaf.sum()).tolist(),
    )


POOL = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
PER_CHANNEL = [uniform(0.5, 1, 64).array] * 4
ROWS = {
    # Selection and scattering.
    "TopK, 300 of 300,000": lambda: row("TopK", normal(1, 300_000), [300], outputs=2, bar=0.5),
    "TopK, a full sort of 300,000": lambda: row(
        "TopK", normal(1, 300_000), [300_000], outputs=2, bar=0.5
    ),
    "TopK, 5 of 80 in 8,400 rows": lambda: row("TopK", normal(8400, 80), [5], outputs=2),
    "ScatterND, 100,000 elements": lambda: scatter_nd(100_000, (1000, 1000), 2, bar=0.5),
    "ScatterND, 12,000 rows of 64": lambda: scatter_nd(12_000, (50_000, 64), 1),
    "ScatterElements, 256,000": lambda: row(
        "ScatterElements",
        *(normal(1000, 1000), integers(1000, 1000, 256), normal(1000, 256)),
        axis=1,
        bar=0.5,
    ),
    "ScatterElements, adding 640,000": lambda: row(
        "ScatterElements",
        *(normal(2000, 64), integers(2000, 10_000, 64), normal(10_000, 64)),
        reduction="add",
        bar=0.5,
    ),
    "MaxUnpool": max_unpool,
    "NonMaxSuppression, 80 x 8,400, above 0.25": lambda: suppression(0.25),
    "NonMaxSuppression, 80 x 8,400, all": lambda: suppression(-1),
    "NonZero": lambda: row("NonZero", mask(0.1, 1000, 1000)),
    "Compress": lambda: row("Compress", normal(100_000, 6), mask(0.1, 100_000), axis=0),
    "Unique": lambda: row("Unique", integers(30_000, 100_000), outputs=4),
    "CumSum": lambda: row("CumSum", normal(*TOKENS), 1),
    # Elementwise.
    "Add": lambda: row("Add", normal(*MAP), normal(*MAP, seed=1)),
    "Where": lambda: row("Where", mask(0.5, *MAP), normal(*MAP), np.float32(0)),
    "Cast to half": lambda: row("Cast", normal(*MAP), to=TensorProto.FLOAT16),
    "Sigmoid": lambda: row("Sigmoid", normal(*MAP)),
    "Gelu": lambda: row("Gelu", normal(*MAP)),
    "Log": lambda: row("Log", uniform(0.1, 9, *MAP)),
    "Sin": lambda: row("Sin", normal(*MAP)),
    "Pow": lambda: row("Pow", uniform(0.1, 9, *MAP), np.float32(2.2)),
    "Mod of int64": lambda: row("Mod", integers(10**6, *TOKENS), 80),
    "RandomNormalLike": lambda: row("RandomNormalLike", normal(*TOKENS), is_random=True),
    # Reductions and normalizations.
    "ReduceSum of all": lambda: row("ReduceSum", uniform(0, 1, *MAP)),
    "ReduceMax over channels": lambda: row("ReduceMax", normal(*MAP), [1]),
    "ReduceL2 of rows": lambda: row("ReduceL2", normal(*TOKENS), [1]),
    "ArgMax of rows": lambda: row("ArgMax", normal(32, 32_000), axis=1),
    "ArgMax over channels": lambda: row("ArgMax", normal(1, 21, 256, 256), axis=1),
    "Softmax of rows": lambda: row("Softmax", normal(12, 256, 256)),
    "LogSoftmax over channels": lambda: row("LogSoftmax", normal(1, 21, 256, 256), axis=1),
    "LayerNormalization": lambda: row("LayerNormalization", normal(*TOKENS), weights(768)),
    "InstanceNormalization": lambda: row("InstanceNormalization", normal(*MAP), *PER_CHANNEL[:2]),
    "BatchNormalization": lambda: row("BatchNormalization", normal(*MAP), *PER_CHANNEL),
    "LRN": lambda: row("LRN", normal(1, 96, 55, 55), size=5),
    # Movement.
    "Transpose": lambda: row("Transpose", normal(*MAP), perm=[0, 2, 3, 1]),
    "Concat": lambda: row("Concat", normal(*MAP), normal(*MAP, seed=1), axis=1),
    "Slice with steps": lambda: row(
        "Slice", normal(1, 3, 640, 640), [0, 1], [640, 640], [2, 3], [2, 2]
    ),
    "Tile": lambda: row("Tile", normal(128, 768), [4, 2]),
    "DepthToSpace": lambda: row("DepthToSpace", normal(*MAP), blocksize=2),
    "Pad with zeros": lambda: row("Pad", normal(*MAP), [0, 0, 1, 1] * 2),
    "Pad by reflection": lambda: row("Pad", normal(*MAP), [0, 0, 3, 3] * 2, mode="reflect"),
    "Gather of rows": lambda: row("Gather", weights(30_000, 384), integers(30_000, 2048)),
    "GatherElements": lambda: row(
        "GatherElements", normal(*TOKENS), integers(768, *TOKENS), axis=1
    ),
    "GatherND": lambda: row("GatherND", normal(1000, 1000), integers(1000, 100_000, 2)),
    "OneHot": lambda: row("OneHot", integers(80, 8400), 80, np.float32([0, 1])),
    "Trilu": lambda: row("Trilu", normal(1024, 1024)),
    "ReverseSequence": lambda: row("ReverseSequence", normal(200, 16, 256), integers(200, 16)),
    "Col2Im": lambda: row("Col2Im", normal(1, 288, 3136), [56, 56], [3, 3], pads=[1] * 4),
    # Windows and sampling.
    "MaxPool": lambda: row("MaxPool", normal(*MAP), **POOL),
    "MaxPool with indices": lambda: row("MaxPool", normal(*MAP), outputs=2, **POOL),
    "AveragePool": lambda: row("AveragePool", normal(*MAP), **POOL),
    "GlobalAveragePool": lambda: row("GlobalAveragePool", normal(*MAP)),
    "Resize, nearest": lambda: row("Resize", normal(1, 128, 40, 40), None, None, [1, 128, 80, 80]),
    "Resize, linear": lambda: row(
        "Resize", normal(1, 21, 64, 64), None, None, [1, 21, 256, 256], mode="linear"
    ),
    "GridSample": lambda: row("GridSample", normal(1, 32, 80, 80), uniform(-1, 1, 1, 80, 80, 2)),
    "RoiAlign": lambda: row(
        "RoiAlign",
        *(normal(1, 256, 50, 50), Fed(boxes(100, 50)), integers(1, 100)),
        output_height=7,
        output_width=7,
        sampling_ratio=2,
    ),
    # Products.
    "Conv": lambda: row("Conv", normal(1, 64, 56, 56), weights(64, 64, 3, 3), pads=[1] * 4),
    "Conv, depthwise": lambda: row(
        "Conv", normal(*MAP), weights(64, 1, 3, 3), group=64, pads=[1] * 4
    ),
    "ConvTranspose": lambda: row(
        "ConvTranspose", normal(1, 128, 28, 28), weights(128, 64, 4, 4), strides=[2, 2]
    ),
    "MatMul": lambda: row("MatMul", normal(128, 768), weights(768, 768)),
    "Einsum": lambda: row(
        "Einsum", normal(256, 12, 64), normal(256, 12, 64, seed=1), equation="qhd,khd->hqk"
    ),
    "Attention": lambda: row(
        "Attention", *(normal(1, 12, 256, 64, seed=i) for i in range(3)), opset=23
    ),
    "RotaryEmbedding": lambda: row(
        "RotaryEmbedding",
        *(normal(1, 12, 512, 64), weights(512, 32), weights(512, 32), integers(512, 1, 512)),
        opset=23,
    ),
    "LSTM": lambda: recurrent("LSTM", 4),
    "GRU": lambda: recurrent("GRU", 3),
    # Quantization.
    "QuantizeLinear": lambda: row("QuantizeLinear", normal(*MAP), np.float32(0.03), rounding=1),
    "DynamicQuantizeLinear": lambda: row(
        "DynamicQuantizeLinear", normal(*TOKENS), outputs=3, rounding=1
    ),
    "QLinearConv": lambda: quantized("QLinearConv", (1, 64, 56, 56), (64, 64, 3, 3), pads=[1] * 4),
    "QLinearMatMul": lambda: quantized("QLinearMatMul", (128, 768), (768, 768)),
    # Signals and classical models.
    "STFT": lambda: row("STFT", normal(1, 160_000, 1), 160, np.hanning(512).astype(np.float32)),
    "DFT": lambda: row("DFT", normal(16, 4096, 2)),
    "TreeEnsembleRegressor": forest,
}
