"""Detectors with each usual head, and what OpenCV, ONNX Runtime and LiteRT make of them."""

import cv2
import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx import compose, helper

from support.onnx_models import make_model, node, run_onnxruntime

STRIDES = 8, 16, 32
YOLO_HEADS = "yolox", "yolov5", "yolov8", "yolov10"


def cells_of(size):
    grids = [(n, size[0] // n, size[1] // n) for n in STRIDES]
    return np.float32([(x, y, n) for n, *grid in grids for y, x in np.ndindex(*grid)])


def seeded_yolox(size=(64, 96), classes=3):
    """A cell's row follows from its mean colour, so a wrong order or scale of colours shows."""
    random, nodes = np.random.default_rng(1), []
    for n in STRIDES:
        nodes += [
            node("AveragePool", ["x"], [f"p{n}"], kernel_shape=[n, n], strides=[n, n]),
            node("Reshape", [f"p{n}", "flat"], [f"r{n}"]),
        ]
    nodes += [
        node("Concat", [f"r{n}" for n in STRIDES], ["colors"], axis=2),
        node("Transpose", ["colors"], ["cells"], perm=[0, 2, 1]),
        node("MatMul", ["cells", "w"], ["m"]),
        node("Add", ["m", "b"], ["logits"]),
        node("Sigmoid", ["logits"], ["y"]),
    ]
    bias = random.normal(0, 1.5, (len(cells_of(size)), 5 + classes)) - 3 * np.eye(5 + classes)[4]
    weights = random.normal(0, 1 / 400, (3, 5 + classes))
    constants = {"flat": [1, 3, -1], "w": np.float32(weights), "b": np.float32(bias)}
    return make_model(nodes, {"x": (1, 3, *size)}, constants=constants)


def with_head(yolox, head, **properties):
    """A YOLOX in the form of another family's export, which takes RGB from 0 to 1."""
    model = onnx.ModelProto.FromString(yolox.SerializeToString())
    if head != "yolox":
        model = compose.add_prefix(model, "inner/")
        graph, size = model.graph, size_of(model)
        cells, inner = cells_of(size), graph.output.pop().name
        constants = {"bgr": [2, 1, 0], "white": np.float32(255), "half": np.float32(0.5)}
        constants |= {"cell": cells[:, :2], "stride": cells[:, 2:], "zero": np.float32(0)}
        constants |= {f"at{i}": [i] for i in (0, 2, 4, 5, 20, 999)}

        def columns(name, start, end):
            return node("Slice", [inner, f"at{start}", f"at{end}", "at2"], [name])

        before = [
            node("Gather", ["images", "bgr"], ["swapped"], axis=1),
            node("Mul", ["swapped", "white"], [graph.input[0].name]),
        ]
        after = [
            *map(columns, ("xy", "wh", "object", "classes"), (0, 2, 4, 5), (2, 4, 5, 999)),
            node("Add", ["xy", "cell"], ["moved"]),
            node("Mul", ["moved", "stride"], ["center"]),
            node("Exp", ["wh"], ["grown"]),
            node("Mul", ["grown", "stride"], ["sides"]),
            node("Mul", ["object", "classes"], ["scores"]),
            *_ENDINGS[head],
        ]
        nodes = [*before, *graph.node, *after]
        made = make_model(nodes, {"images": (1, 3, *size)}, ["output0"], constants, opset=11)
        made.graph.initializer.extend(graph.initializer)
        model = made
    helper.set_model_props(model, properties)
    return model


_ENDINGS = {
    "yolov5": [
        node("Concat", ["center", "sides", "object", "classes"], ["anchor"], axis=2),
        node("Mul", ["anchor", "zero"], ["idle"]),
        node("Concat", ["idle", "anchor", "idle"], ["output0"], axis=1),
    ],
    "yolov8": [
        node("Concat", ["center", "sides", "scores"], ["rows"], axis=2),
        node("Transpose", ["rows"], ["output0"], perm=[0, 2, 1]),
    ],
    "yolov10": [
        node("Mul", ["sides", "half"], ["reach"]),
        node("Sub", ["center", "reach"], ["start"]),
        node("Add", ["center", "reach"], ["end"]),
        node("ReduceMax", ["scores"], ["best"], axes=[2]),
        node("ArgMax", ["scores"], ["kind"], axis=2),
        node("Cast", ["kind"], ["number"], to=1),
        node("Concat", ["start", "end", "best", "number"], ["rows"], axis=2),
        node("TopK", ["best", "at20"], ["top", "places"], axis=1),
        node("Squeeze", ["places"], ["list"], axes=[0, 2]),
        node("Gather", ["rows", "list"], ["output0"], axis=1),
    ],
}


def size_of(model):
    return [x.dim_value for x in model.graph.input[0].type.tensor_type.shape.dim[2:]]


def yolo_by_opencv(model, head, rgb, min_score=0.35):
    """Rows of a box, a score and a class."""
    size, whole = np.array(size_of(model)), np.array(rgb.shape[1::-1])
    new = np.rint(whole * min(size[::-1] / whole)).astype(int)
    gaps = size[::-1] - new
    start = gaps * 0 if head == "yolox" else gaps // 2
    sides = start[1], gaps[1] - start[1], start[0], gaps[0] - start[0]
    framed = cv2.copyMakeBorder(cv2.resize(rgb, new), *sides, cv2.BORDER_CONSTANT, value=[114] * 3)
    blob = cv2.dnn.blobFromImage(framed, 1 if head == "yolox" else 1 / 255, swapRB=head == "yolox")
    rows = run_onnxruntime(model, {model.graph.input[0].name: blob})[0][0]
    if head == "yolov10":
        found = rows[rows[:, 4] > min_score]
    else:
        rows = np.insert(rows.T, 4, 1, axis=1) if head == "yolov8" else rows
        center, extent, by_class = rows[:, :2], rows[:, 2:4], rows[:, 4:5] * rows[:, 5:]
        if head == "yolox":
            cells = cells_of(size)
            center, extent = (center + cells[:, :2]) * cells[:, 2:], np.exp(extent) * cells[:, 2:]
        corner, scores, classes = center - extent / 2, by_class.max(1), by_class.argmax(1)
        best = cv2.dnn.NMSBoxesBatched(
            np.hstack([corner, extent]), scores, classes, min_score, 0.45
        )
        found = np.column_stack([corner, corner + extent, scores, classes])[list(best)]
    corners = ((found[:, :4].reshape(-1, 2, 2) - start) * whole / new).clip(0, whole)
    return np.column_stack([corners.reshape(-1, 4), found[:, 4:]])


def ssd_by_litert(path, rgb, min_score):
    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    (image,) = interpreter.get_input_details()
    interpreter.set_tensor(image["index"], cv2.resize(rgb, image["shape"][2:0:-1])[None])
    interpreter.invoke()
    outputs = (interpreter.get_tensor(x["index"])[0] for x in interpreter.get_output_details())
    boxes, classes, scores, _ = outputs
    corners = boxes[:, [1, 0, 3, 2]].clip(0, 1) * np.tile(rgb.shape[1::-1], 2)
    return np.column_stack([corners, scores, classes])[scores > min_score]


def assert_same_boxes(detections, rows, pixels, score):
    """Scores that are nearly equal may come in either order."""
    found = np.reshape([(*x.box, x.score, x.class_id) for x in detections], (-1, 1, 6))
    assert len(found) == len(rows) > 0
    is_close = (np.abs(found - rows) <= [pixels] * 4 + [score, 0]).all(2)
    assert is_close.any(0).all(), (found, rows)
    assert is_close.any(1).all(), (found, rows)
