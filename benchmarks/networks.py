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

    def constant(self, value):
        name = f"constant_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value, np.float32), name))
        return name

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
        graph = helper.make_graph(
            self.nodes,
            "network",
            [helper.make_tensor_value_info("image", TensorProto.FLOAT, input_shape)],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self.weights,
        )
        opsets = [helper.make_opsetid("", 17)]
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
