"""Models that ONNX Runtime's optimiser and quantiser have rewritten."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime import quantization
from support.arrays import Random, assert_close
from support.onnx_models import make_model, node, run_onnxruntime

import clarinet


class Network:
    """Collects the nodes and the seeded weights of a model with the input "x"."""

    def __init__(self, shape):
        self.random, self.nodes, self.constants = Random(), [], {}
        self.feed = {"x": self.random(*shape)}

    def __call__(self, operator, *inputs, **attributes):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        result = f"t{len(self.nodes)}"
        self.nodes.append(node(operator, names, [result], result, **attributes))
        return result

    def constant(self, value):
        self.constants[name := f"c{len(self.constants)}"] = value
        return name

    def weights(self, *shape):
        return self.random(*shape) / 4

    def save(self, path):
        model = make_model(self.nodes, self.feed, self.nodes[-1].output, self.constants)
        onnx.save(onnx.shape_inference.infer_shapes(model), path)
        return self.feed


def cnn(path):
    net = Network((1, 3, 12, 12))

    def conv(x, channels, **options):
        return net(
            "Conv", x, net.weights(8, channels, 3, 3), net.weights(8), pads=[1] * 4, **options
        )

    x = net("Relu", conv("x", 3))
    y = conv(net("LeakyRelu", conv(x, 8), alpha=0.1), 2, group=4)
    y = net("Mul", y, net("Sigmoid", y))
    x = net("Concat", net("Add", x, y), x, axis=1)
    x = net("AveragePool", net("MaxPool", x, kernel_shape=[2, 2]), kernel_shape=[3, 3])
    x = net("Flatten", net("GlobalAveragePool", x))
    x = net("Relu", net("Gemm", x, net.weights(16, 12), net.weights(12)))
    net("Softmax", net("Gemm", x, net.weights(12, 5), net.weights(5)))
    return net.save(path)


def transformer(path):
    net = Network((2, 5, 16))

    def linear(x, inputs, outputs):
        return net("Add", net("MatMul", x, net.weights(inputs, outputs)), net.weights(outputs))

    def heads(x, order):
        split = net("Reshape", linear(x, 16, 16), np.array([0, 0, 2, 8]))
        return net("Transpose", split, perm=order)

    def norm(x):
        return net("LayerNormalization", x, 1 + net.weights(16), net.weights(16))

    x = norm("x")
    scores = net("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]))
    weights = net("Softmax", net("Div", scores, np.float32(8**0.5)))
    mixed = net("Transpose", net("MatMul", weights, heads(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
    x = norm(net("Add", x, linear(net("Reshape", mixed, np.array([0, 0, 16])), 16, 16)))
    y = linear(x, 16, 32)
    gate = net("Add", net("Erf", net("Div", y, np.float32(2**0.5))), np.float32(1))
    y = net("Mul", net("Mul", y, gate), np.float32(0.5))
    norm(net("Add", x, linear(y, 32, 16)))
    return net.save(path)


def optimise(source, target, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)


def quantise_dynamically(source, target, feed):
    quantization.quantize_dynamic(source, target, reduce_range=True)


def quantise_statically(source, target, feed):
    class Calibration(quantization.CalibrationDataReader):
        feeds = iter([feed])

        def get_next(self):
            return next(self.feeds, None)

    # Without the reduced range, ONNX Runtime's own sums saturate on some processors.
    quantization.quantize_static(
        source,
        target,
        Calibration(),
        quantization.QuantFormat.QOperator,
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )


@pytest.mark.parametrize("device", ["reference", pytest.param("auto", marks=pytest.mark.sweep)])
@pytest.mark.parametrize(
    ("network", "tools", "operators"),
    [
        (cnn, [optimise], {"FusedConv", "FusedGemm", "QuickGelu"}),
        (cnn, [quantise_dynamically, optimise], {"ConvInteger", "DynamicQuantizeMatMul"}),
        (cnn, [quantise_statically], {"QLinearAdd", "QLinearConcat", "QLinearSoftmax", "QGemm"}),
        (transformer, [optimise], {"FusedMatMul", "SkipLayerNormalization"}),
        (transformer, [quantise_dynamically, optimise], {"MatMulIntegerToFloat"}),
        (transformer, [quantise_statically], {"QLinearMatMul", "QLinearMul", "QLinearSoftmax"}),
    ],
)
def test_a_rewritten_model_gives_what_onnxruntime_does(network, tools, operators, device, tmp_path):
    path = tmp_path / "original.onnx"
    feed = network(path)
    for tool in tools:
        source, path = path, tmp_path / f"{tool.__name__}.onnx"
        tool(source, path, feed)
    assert operators <= {node.op_type for node in onnx.load(path).graph.node}
    (found,) = clarinet.Session(path, device=device, fallback=False).run(None, feed)
    assert_close(found, run_onnxruntime(path, feed)[0])
