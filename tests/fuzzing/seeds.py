"""The sound models that the fuzzer starts from: one for each operator, and some with subgraphs."""

from functools import partial

import onnx
from support import (
    onnx_cases,
    tflite_cases,
    tflite_mediapipe_cases,
    tflite_models,
    tflite_recurrent_cases,
)
from support.armnn import later_layers, layers
from support.onnx_models import parse, small_cnn
from support.tflite_models import Maker, Op, T, const

from clarinet.compat import pyarmnn
from clarinet.compat.pyarmnn.serializing import serialized
from clarinet.frontends.armnn import records, schema

WITH_SUBGRAPHS = [
    """g (float[3, 4] x) => (float[] y) <float zero = {0}> {
        total = ReduceSum<keepdims = 0>(x)
        positive = Greater(total, zero)
        y = If(positive) <
            then_branch = a () => (float[] t) { t = Transpose(x) },
            else_branch = b () => (float[] u) { u = Concat<axis = 0>(x, x) }>
    }""",
    """g (float[3, 4] x) => (float[] y, float[] rows) <int64 most = {3}, bool go = {1}> {
        y, rows = Loop(most, go, x) <
            body = b (int64 i, bool c, float[3, 4] v) => (bool d, float[3, 4] w, float[] row) {
                d = Identity(c)
                w = Add(v, x)
                row = Gather(w, i)
            }>
    }""",
    """g (float[4] s, float[3, 4] x) => (float[] y, float[] rows) {
        y, rows = Scan<num_scan_inputs = 1, scan_input_directions = [1], scan_output_axes = [1],
            body = b (float[4] v, float[4] e) => (float[4] w, float[4] row) {
                w = Add(v, e)
                row = Neg(w)
            }>(s, x)
    }""",
    """g (float[3, 4] x) => (float[] y) { y = my.outer<slope = 0.5>(x) }
    <domain: "my", opset_import: ["": 17, "my": 1]>
    outer<slope>(a) => (b) { b = my.inner<slope: float = @slope>(a) }
    <domain: "my", opset_import: ["": 17]>
    inner<slope>(a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) }""",
]


def onnx_seeds():
    """Functions that each give a new model and its inputs."""
    return [
        *(lambda case=case: (case.model, case.feed) for case in onnx_cases.CASES),
        *(lambda text=text: (parse(text), {}) for text in WITH_SUBGRAPHS * 8),
        *[lambda: (small_cnn(), {})] * 8,
    ]


def tflite_seeds():
    recipes = [
        *tflite_cases.RECIPES,
        *tflite_recurrent_cases.RECIPES,
        *tflite_mediapipe_cases.RECIPES,
    ]
    return [
        *(lambda recipe=x: tflite_models.make_model(recipe.operators()) for x in recipes),
        *[_tflite_if, _tflite_case, _tflite_while] * 8,
        lambda: tflite_models.make_model([tflite_cases.hadamard_rotation(Maker("float32", 0))]),
    ]


def armnn_seeds():
    """Each function of cases as often as any other, however many forms it has."""
    forms = {}
    for case in layers.CASES + layers.UNCHECKED + later_layers.CASES + later_layers.NEWEST:
        forms.setdefault(case.function, []).append(case)
    return [
        partial(_armnn, cases[7 * i % len(cases)], i % 2)
        for cases in forms.values()
        for i in range(12)
    ]


def _armnn(case, has_weight_slots):
    maker = case.build(pyarmnn, has_weight_slots or case in later_layers.CASES)
    feed = {f"x{i}": x for i, x in enumerate(maker.inputs)}
    return records.decode(serialized(maker.network), schema.GRAPH), feed


def _given(value):
    return T("int32", const(value).value, role="input")


def _tflite_if():
    x, is_high = _given(1), T("bool", role="inner")
    options = {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2}
    return tflite_models.make_model(
        [
            Op("GREATER", [x, const(0)], [is_high]),
            Op("IF", [is_high, x], [x.like()], "If", options),
        ],
        [Op("NEG", [_given(1)], [x.like()])],
        [Op("MUL", [_given(1), const(2)], [x.like()], "Mul")],
    )


def _tflite_case():
    options = {"branchSubgraphIndices": [1, 2, 3]}
    return tflite_models.make_model(
        [Op("STABLEHLO_CASE", [const(1), _given(1)], [T("int32")], "StablehloCase", options)],
        *([Op(name, [_given(1)], [T("int32")])] for name in ("NEG", "ABS", "SIGN")),
    )


def _tflite_while():
    options = {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    return tflite_models.make_model(
        [Op("WHILE", [_given(0)], [T("int32")], "While", options)],
        [Op("LESS", [_given(0), const(3)], [T("bool")])],
        [Op("ADD", [_given(0), const(1)], [T("int32")], "Add")],
    )


def serialize(model):
    if isinstance(model, records.Record):
        return records.encode(model, schema.GRAPH, schema.IDENTIFIER)
    is_onnx = isinstance(model, onnx.ModelProto)
    return model.SerializeToString() if is_onnx else tflite_models.serialize(model)
