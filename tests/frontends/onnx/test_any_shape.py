"""One trace of an operator serves other shapes and counts, wherever its guards hold."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from support.any_shape import check_other_shapes, is_served
from support.arrays import Random
from support.harness import Case, check_cases
from support.onnx_cases import CASES
from support.onnx_cases.case import f32, op
from support.onnx_models import parse
from support.symbolic import Trace, resized_like

from clarinet.frontends.loading import load_model
from clarinet.ir.primitives import View
from clarinet.ir.types import ceil_div
from clarinet.symbolic import ShapeEnv

random = Random(7)
OPERATORS_IN_A_PROGRAM = 20
BY_OPERATOR = defaultdict(list)
for _case in CASES:
    if _case.feed:
        BY_OPERATOR[_case.name].append(_case)

# What some of their cases pin, where every axis of the inputs is free.
PINS = {
    "ConstantOfShape": "the rank",
    "DFT": "the length",
    "Det": "the order of the matrices",
    "Range": "bounds that are not whole numbers",
    "Resize": "sizes that keep the aspect ratio, and a crop's nearest pixels",
    "ScatterND": "the number of coordinates in a point",
    "Attention": "the size of a head",
    "com.microsoft.Attention": "that the past has two parts",
    "com.microsoft.GroupQueryAttention": "the size of a head",
    "com.microsoft.MultiHeadAttention": "the size of a head",
}
# Their cases' constants fit one shape alone, or the values of their inputs decide the shape.
ONE_SHAPE = {
    *("AffineGrid", "ConstantOfShape", "DequantizePacked", "NonMaxSuppression", "Range"),
    *("com.microsoft.BiasAdd", "com.microsoft.QAttention"),
    "com.microsoft.SkipSimplifiedLayerNormalization",
}


def function_of(proto):
    """The model as a function of its inputs, and which of their axes it leaves free."""
    model = load_model(proto.SerializeToString()).model
    names = [x.name for x in model.inputs]
    return (
        lambda *inputs: list(model.trace(dict(zip(names, inputs, strict=True))).values()),
        lambda input, axis: not isinstance(model.inputs[input].shape[axis], int),
    )


def check_case(case, **options):
    function, _ = function_of(case.model)
    return check_other_shapes(case.label, function, list(case.feed.values()), **options)


@pytest.mark.parametrize("name", BY_OPERATOR)
def test_operator_is_right_at_other_shapes(name):
    cases = BY_OPERATOR[name][:: -ceil_div(len(BY_OPERATOR[name]), 3)]
    results = [check_case(case, most=3 // len(cases)) for case in cases]
    assert name in ONE_SHAPE or any(x.shapes for x in results)
    assert name in PINS or not any(x.trace.env.pinned for x in results)


@pytest.mark.sweep
@pytest.mark.parametrize("name", BY_OPERATOR)
def test_operator_is_right_at_every_edge(name):
    results = [check_case(case, seed=1) for case in BY_OPERATOR[name]]
    assert (name in ONE_SHAPE) != any(x.shapes for x in results)
    assert (name in PINS) == any(x.trace.env.pinned for x in results)


@pytest.mark.sweep
@pytest.mark.parametrize("start", range(0, len(BY_OPERATOR), OPERATORS_IN_A_PROGRAM))
def test_one_executable_of_each_operator_serves_another_shape(start):
    cases, others = [], []
    for *_, case in list(BY_OPERATOR.values())[start : start + OPERATORS_IN_A_PROGRAM]:
        trace, shapes = check_case(case, most=1)
        # The harness runs one segment, and no loop, which an SVM's probabilities take.
        if shapes and not trace.reads and "prob_a" not in case.attributes:
            cases.append(Case(case.label, function_of(case.model)[0], list(case.feed.values())))
            pairs = zip(case.feed.values(), shapes[0], strict=True)
            others += [resized_like(x, shape, random.generator) for x, shape in pairs]
    check_cases(cases, symbolic=lambda input, axis: True, others=[others])


def test_nine_operators_in_ten_pin_nothing_and_serve_other_shapes():
    assert len({*PINS, *ONE_SHAPE}) < len(BY_OPERATOR) / 10


@pytest.mark.parametrize(
    ("case", "forgotten"),
    [
        (op("Slice", random(3, 8), [0], [5], [1]), "decide_at_least_zero"),
        (op("MaxPool", random(1, 2, 6), kernel_shape=[4]), "decide_at_least_zero"),
        (op("Squeeze", random(3, 1)), "decide_zero"),
        (op("DFT", random(2, 6, 1)), "pin"),
    ],
    ids=["slice", "window", "squeeze", "pin"],
)
def test_a_missing_guard_is_found(case, forgotten, monkeypatch):
    function, arrays = function_of(case.model)[0], list(case.feed.values())
    decide = getattr(ShapeEnv, forgotten)

    def without_a_guard(env, *arguments, **options):
        guards, answer = dict(env.guards), decide(env, *arguments, **options)
        env.guards = guards
        return answer

    def forgetful(*inputs):
        with monkeypatch.context() as patch:
            patch.setattr(ShapeEnv, forgotten, without_a_guard)
            return function(*inputs)

    assert check_other_shapes(case.label, function, arrays).shapes
    with pytest.raises(AssertionError, match=f"{case.name}.* at "):
        check_other_shapes(case.label, forgetful, arrays)


@pytest.mark.parametrize(
    "case",
    [
        op("ConstantOfShape", [3, 2]),
        op("Expand", random(1, 1), [3, 4]),
        op("OneHot", [0, 2, -1], 4, f32(0, 1)),
        op("Pad", random(5, 6), [1, 2, 0, -1]),
        op("Range", 2, 9, np.int64(2)),
        op("Resize", random(1, 1, 4, 5), None, None, [1, 1, 6, 3], mode="linear"),
        op("Slice", random(5, 6), [1, -4], [4, -1]),
        op("Tile", random(2, 3), [2, 1]),
        op("TopK", random(2, 9), [4], outputs=2),
    ],
    ids=lambda case: case.name,
)
def test_integers_that_decide_a_shape_may_come_from_the_data(case):
    constants = [i for i, x in enumerate(case.inputs) if x is None or isinstance(x, np.int64)]
    case = replace(case, fed=[i for i in range(len(case.inputs)) if i not in constants])
    function, arrays = function_of(case.model)[0], list(case.feed.values())
    trace = Trace(function, arrays, lambda *_: False)

    def changed(x):
        steps = random.generator.integers(-3, 4, x.shape) * (abs(x) > 1)
        return np.asarray(x + steps) if x.dtype.kind == "i" else x

    served = [is_served(case.label, trace, function, list(map(changed, arrays))) for _ in range(20)]
    assert sum(served) >= 5


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "coordinates",
    ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"],
)
def test_a_resize_has_the_same_taps_for_every_pair_of_sizes(mode, coordinates):
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    for rounding in roundings if mode == "nearest" else roundings[:1]:
        options = f'mode="{mode}", coordinate_transformation_mode="{coordinates}"'
        options += f', nearest_mode="{rounding}"'
        function, free = function_of(
            parse(f"""g (float[1, 1, old] x, float[1, 1, new] like) => (sized, scaled) {{
                sizes = Shape(like)
                sized = Resize<{options}>(x, , , sizes)
                scales = Constant<value_floats = [1.0, 1.0, 1.5]>()
                scaled = Resize<{options}>(x, , scales)
            }}""")
        )
        trace = Trace(function, [random(1, 1, 4)] * 2, free)
        for old, new in (1, 3), (5, 1), (6, 6), (6, 4), (3, 12), (14, 21), (10, 5):
            assert is_served(options, trace, function, [random(1, 1, old), random(1, 1, new)])


DETECTIONS = """g (float[n] scores, float[n, 4] all, float[1, 3, h, w] image)
    => (best, first, halves, joined, pooled, total, picks, steps, sums, distinct, scattered, pairs)
    <float zero = {0}, int64[1] front = {0}, int64[1] most = {3}, int64[2] in_twos = {-1, 2},
     int64 axis = {0}, int64 one = {1}> {
    is_kept = Greater(scores, zero)
    found = NonZero(is_kept)
    places = Squeeze(found, front)
    boxes = Gather(all, places)
    kept = Compress<axis = 0>(scores, is_kept)
    count = Shape(places)
    k = Min(count, most)
    best, _ = TopK(kept, k)
    first = Slice(boxes, front, most, front)
    halves = Reshape(boxes, in_twos)
    joined = Concat<axis = 0>(boxes, all)
    owners = ConstantOfShape<value = int64[1] {0}>(count)
    pooled = RoiAlign<output_height = 2, output_width = 2>(image, boxes, owners)
    total = ReduceSum(boxes, front)
    batch_of_boxes = Unsqueeze(boxes, front)
    row = Unsqueeze(kept, front)
    batch_of_scores = Unsqueeze(row, front)
    picks = NonMaxSuppression(batch_of_boxes, batch_of_scores, most)
    length = Squeeze(count)
    steps = Range(axis, length, one)
    sums = CumSum<reverse = 1, exclusive = 1>(kept, axis)
    distinct = Unique(kept)
    scattered = ScatterElements(scores, places, sums)
    columns = Transpose(boxes)
    pairs = MatMul(boxes, columns)
}"""


def frame(length, count):
    scores = np.where(np.arange(length) < count, 1, -1) * (abs(random(length)) + 0.1)
    return [scores.astype("f4"), random(length, 4), random(1, 3, 5, 5)]


@pytest.mark.parametrize("first", [0, 1, 4])
def test_no_count_needs_another_trace(first):
    function, free = function_of(parse(DETECTIONS, opset=21))
    trace = Trace(function, frame(4, first), free)
    assert len(trace.reads) == 3  # Of the scores above zero, the picks and the distinct scores.
    for length, count in (1, 0), (1, 1), (4, 3), (6, 4), (9, 0), (9, 9):
        assert is_served(f"{count} of {length}", trace, function, frame(length, count))


@pytest.mark.parametrize(("batch", "primitives"), [(1, 9), ("batch", 20)])
def test_suppression_takes_few_primitives_and_one_read(batch, primitives):
    function, free = function_of(
        parse(f"""g (float[{batch}, n, 4] boxes, float[{batch}, 1, n] scores) => (picks)
            <int64[1] most = {{5}}, float[1] overlap = {{0.3}}, float[1] least = {{0.5}}> {{
            picks = NonMaxSuppression(boxes, scores, most, overlap, least)
        }}""")
    )
    trace = Trace(function, [random(1, 4, 4), random(1, 1, 4)], free)
    assert len(trace.reads) == 1
    assert sum(not isinstance(x.primitive, View) for x in trace.graph.nodes) <= primitives
    items = 1 if batch == 1 else 3
    for count, shift in (1, 9), (2, -9), (5, 0), (40, 0):
        arrays = [random(items, count, 4), random(items, 1, count) + shift]
        assert is_served(f"{count} boxes", trace, function, arrays)


@pytest.mark.parametrize(
    "attention",
    [
        "Attention<is_causal = 1, q_num_heads = 2, kv_num_heads = 2>(x, x, x, , past, past)",
        "com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>"
        "(x, x, x, , , , past, past)",
        "com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 2>"
        "(x, x, x, past, past, last, total)",
    ],
    ids=["standard", "multi-head", "group-query"],
)
def test_a_decoder_with_a_growing_past_is_one_trace(attention):
    model = parse(
        f"""g (float[b, new, 8] x, float[b, 2, old, 4] past, int32[b] last, int32 total)
            => (y, keys, values) {{ y, keys, values = {attention} }}""",
        opset=24,
    )
    model.opset_import.add(domain="com.microsoft", version=1)
    function, free = function_of(model)

    def step(batch, new, old):
        last = np.full(batch, old + new - 1, "i4")
        return [random(batch, new, 8), random(batch, 2, old, 4), last, np.array(old + new, "i4")]

    trace = Trace(function, step(1, 1, 1), free)
    for sizes in (1, 1, 2), (1, 1, 4), (2, 1, 9), (1, 4, 4), (3, 2, 1):
        assert is_served(str(sizes), trace, function, step(*sizes))
