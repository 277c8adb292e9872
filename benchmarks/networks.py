"""The benchmarks' networks as ONNX, with seeded weights so that nothing has to be downloaded."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


class Network:
    def __init__(self):
        self.nodes, self.weights = [], []
        self.random = np.random.default_rng(0)

    def node(self, operator, *inputs, **attributes):
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, value, dtype=np.float32):
        name = f"constant_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def integers(self, value):
        return self.constant(value, np.int64)

    def weight(self, *shape):
        return self.constant(self.random.normal(0, np.prod(shape[1:]) ** -0.5, shape))

    def conv_norm(self, x, channels, filters, size, stride=1, groups=1):
        weight = self.weight(filters, channels // groups, size, size)
        x = self.node("Conv", x, weight, strides=[stride] * 2, pads=[size // 2] * 4, group=groups)
        scale, variance = self.random.uniform(0.8, 1.2, (2, filters))
        bias, mean = self.random.normal(0, 0.1, (2, filters))
        return self.node(
            "BatchNormalization", x, *map(self.constant, (scale, bias, mean, variance))
        )

    def relu6(self, x):
        return self.node("Clip", x, self.constant(0), self.constant(6))

    def classifier(self, x, channels, input_shape):
        """The whole model, with a head for 1,000 classes on the features `x`."""
        x = self.node("Flatten", self.node("GlobalAveragePool", x))
        output = self.node("Gemm", x, self.weight(1000, channels), self.weight(1000), transB=1)
        return self.model("image", input_shape, output)

    def model(self, input_name, input_shape, output, opset=17):
        graph = helper.make_graph(
            self.nodes,
            "network",
            [helper.make_tensor_value_info(input_name, TensorProto.FLOAT, input_shape)],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self.weights,
        )
        opsets = [helper.make_opsetid("", opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


def resnet50(batch=1, size=(224, 224)):
    """ResNet-50 v1.5, in the layout that torchvision exports."""
    net = Network()
    x = net.node("Relu", net.conv_norm("image", 3, 64, 7, stride=2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for stage, blocks in enumerate((3, 4, 6, 3)):
        width = 64 << stage
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            y = net.node("Relu", net.conv_norm(x, channels, width, 1))
            y = net.node("Relu", net.conv_norm(y, width, width, 3, stride))
            y = net.conv_norm(y, width, 4 * width, 1)
            shortcut = x if block else net.conv_norm(x, channels, 4 * width, 1, stride)
            x, channels = net.node("Relu", net.node("Add", y, shortcut)), 4 * width
    return net.classifier(x, channels, [batch, 3, *size])


def mobilenet_v2():
    """MobileNetV2 1.0 for 224x224 images, likewise."""
    net = Network()
    x, channels = net.relu6(net.conv_norm("image", 3, 32, 3, stride=2)), 32
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for stage, (filters, blocks, first_stride) in enumerate(stages):
        for block in range(blocks):
            wide = 6 * channels if stage else channels
            y = net.relu6(net.conv_norm(x, channels, wide, 1)) if stage else x
            y = net.relu6(net.conv_norm(y, wide, wide, 3, 1 if block else first_stride, wide))
            y = net.conv_norm(y, wide, filters, 1)
            x, channels = net.node("Add", x, y) if block else y, filters
    return net.classifier(net.relu6(net.conv_norm(x, channels, 1280, 1)), 1280, [1, 3, 224, 224])


def two_way_gru(features, units):
    """For a `sequence` of any number of steps, in the form that PyTorch exports."""
    net = Network()
    shapes = (2, 3 * units, features), (2, 3 * units, units), (2, 6 * units)
    weights = [net.constant(net.random.uniform(-1, 1, x) * units**-0.5) for x in shapes]
    form = {"hidden_size": units, "direction": "bidirectional", "linear_before_reset": 1}
    output = net.node("GRU", "sequence", *weights, **form)
    return net.model("sequence", ["steps", 1, features], output)


def detector(side, stride=8):
    """A convolution gives each cell a box and a score. The output is the boxes that survive."""
    net, cells = Network(), side // stride
    # With whole pixels these sums are exact, so that every engine puts the scores in one order.
    weights = net.constant(net.random.integers(-64, 65, (5, 3, stride, stride)) / 2**15)
    x = net.node("Conv", "image", weights, strides=[stride] * 2)
    x = net.node("Reshape", x, net.integers([1, 5, -1]))
    scores = net.node("Gather", x, net.integers([4]), axis=1)
    offsets = net.node("Gather", x, net.integers(range(4)), axis=1)
    corners = np.indices((cells, cells)).reshape(2, -1).T * stride
    anchors = net.constant(np.hstack([corners, corners + 2 * stride]))
    boxes = net.node("Add", net.node("Transpose", offsets, perm=[0, 2, 1]), anchors)
    most, overlap, least_score = net.integers([cells**2]), net.constant([0.45]), net.constant([1])
    kept = net.node("NonMaxSuppression", boxes, scores, most, overlap, least_score)
    output = net.node("Gather", boxes, net.node("Gather", kept, net.integers(2), axis=1), axis=1)
    return net.model("image", [1, 3, side, side], output)


def attention_layers():
    """A prompt's causal attention, then a token's over a long cache, with heads that share keys."""
    net = Network()
    x = net.node("Mul", "x", "x")
    prompt = net.node("Slice", x, *map(net.integers, ([0], [256], [2])))
    queries = net.node("Tile", prompt, net.integers([1, 4, 1, 1]))
    attended = net.node("Attention", queries, prompt, net.node("Neg", prompt), is_causal=1)
    token = net.node("ReduceMean", attended, net.integers([2]))
    output = net.node("Neg", net.node("Attention", token, x, net.node("Neg", x)))
    return net.model("x", [1, 2, 4096, 64], output, opset=23)


def typical_layers(quantized=False):
    """A first layer, then a depthwise, a pointwise and a full convolution, in float or 8 bits."""
    net, x = Network(), "image"
    scale, zero = net.constant(0.05), net.constant(0, np.int8)
    x = net.node("QuantizeLinear", x, scale, zero) if quantized else x
    for channels, filters, size, stride, groups in (
        (3, 64, 3, 2, 1),
        (64, 64, 3, 2, 64),
        (64, 128, 1, 1, 1),
        (128, 128, 3, 1, 1),
    ):
        if quantized:
            shape = filters, channels // groups, size, size
            weight = net.constant(net.random.integers(-127, 128, shape), np.int8)
            form = {"strides": [stride] * 2, "pads": [size // 2] * 4, "group": groups}
            x = net.node("QLinearConv", x, scale, zero, weight, *[scale, zero] * 2, **form)
        else:
            x = net.relu6(net.conv_norm(x, channels, filters, size, stride, groups))
    x = net.node("DequantizeLinear", x, scale, zero) if quantized else x
    return net.model("image", [1, 3, 224, 224], x)


def yolox_like(side=416):
    """Separable convolutions with a head as YOLOX's: a row for each cell of three grids."""
    net, tables = Network(), []

    def silu(x):
        return net.node("Mul", net.node("Mul", x, net.node("Sigmoid", x)), net.constant(1.7))

    x = net.node("Div", net.node("Sub", "image", net.constant(114)), net.constant(64))
    x, channels = silu(net.conv_norm(x, 3, 16, 3, stride=2)), 16
    for stage in range(4):
        for block in range(2):
            x = net.conv_norm(x, channels, channels, 3, 1 if block else 2, channels)
            x, channels = silu(net.conv_norm(x, channels, 32 << stage, 1)), 32 << stage
        if stage:
            table = net.conv_norm(x, channels, 85, 1)
            tables.append(net.node("Reshape", table, net.integers([1, 85, -1])))
    rows = net.node("Transpose", net.node("Concat", *tables, axis=2), perm=[0, 2, 1])
    columns = range(4), range(4, 85)
    boxes, logits = (net.node("Gather", rows, net.integers(x), axis=2) for x in columns)
    boxes = net.node("Add", net.node("Tanh", boxes), net.constant([0, 0, 2, 2]))
    scores = net.node("Sigmoid", net.node("Sub", logits, net.constant([2] + [0] * 80)))
    return net.model("image", [1, 3, side, side], net.node("Concat", boxes, scores, axis=2))
