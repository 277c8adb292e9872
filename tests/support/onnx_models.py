"""Small ONNX models, and ONNX Runtime as their oracle."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

node = helper.make_node


# A name that would be markup or code in a page, a graph file, a kernel or a terminal.
HOSTILE = '</title><script>alert(1)</script>"]; x [label="&lt;\\N */\n#error \x1b[31m [red] \\'


def make_model(nodes, inputs, outputs=("y",), constants=None, opset=17):
    """`inputs` maps a name to an example array, or to the declared shape of a float32 input."""

    def declare(name, x):
        dtype, shape = (x.dtype, x.shape) if isinstance(x, np.ndarray) else (np.dtype("f4"), x)
        return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)

    graph = helper.make_graph(
        nodes,
        "test",
        [declare(name, x) for name, x in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()],
    )
    opsets = {node.domain: 1 for node in nodes} | {"": opset}
    imports = [helper.make_opsetid(*entry) for entry in opsets.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=10)


def parse(text, opset=17):
    """A model from ONNX's textual syntax. Its own functions go in the domain "my"."""
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "ai.onnx.ml": 3, "my": 1]>\n{text}'
    )


def run_onnxruntime(model, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options).run(None, feed)


def small_cnn(shape=(1, 3, 8, 8)):
    """Convolution, batch norm, ReLU, pooling and a classifier, from input "x" to output "y"."""
    random = np.random.default_rng(0)
    shapes = {"w": (8, 3, 3, 3), "scale": 8, "bias": 8, "mean": 8, "variance": 8, "fc": (5, 8)}
    nodes = [
        node("Conv", ["x", "w"], ["a"], "conv", pads=[1] * 4),
        node("BatchNormalization", ["a", "scale", "bias", "mean", "variance"], ["b"], "norm"),
        node("Relu", ["b"], ["c"], "relu"),
        node("GlobalAveragePool", ["c"], ["d"], "pool"),
        node("Flatten", ["d"], ["e"], "flatten"),
        node("Gemm", ["e", "fc"], ["y"], "classifier", transB=1),
    ]
    constants = {name: random.random(shape, np.float32) + 0.1 for name, shape in shapes.items()}
    return make_model(nodes, {"x": shape}, constants=constants)
