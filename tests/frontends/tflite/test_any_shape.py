"""One trace of an operator gives, for other shapes, just what a trace of those shapes does."""

import pytest
from support import tflite_cases, tflite_mediapipe_cases
from support.any_shape import check_other_shapes
from support.tflite_cases import IMAGE, STEPS, Recipe
from support.tflite_models import Op, T, const, make_model, serialize

from clarinet.frontends.loading import load_model


def inner(dtype="int32"):
    return T(dtype, role="inner")


def from_the_shape(build):
    """`build` gets an image and its extents, computed in the way that the converter writes."""

    def operators(m):
        x, shape, extents = m(*IMAGE), inner(), [inner() for _ in IMAGE]
        found = [Op("SHAPE", [x], [shape], "Shape", {"outType": 2})]
        for i, n in enumerate(extents):
            span = [const([i]), const([i + 1]), const([1])]
            found.append(
                Op("STRIDED_SLICE", [shape, *span], [n], "StridedSlice", {"shrinkAxisMask": 1})
            )

        def computed(name, *inputs, **options):
            inputs = [n if isinstance(n, T) else const(n) for n in inputs]
            found.append(Op(name, inputs, [result := inner()], name.title(), options))
            return result

        def packed(*items):
            return computed("PACK", *items, valuesCount=len(items))

        last = build(m, x, computed, packed, *extents)
        return [*found, last]

    return operators


def reshape(m, x, computed, packed, n, h, w, c):
    return Op("RESHAPE", [x, packed(n, computed("MUL", h, w), -1)], [m.out()])


def fill(m, x, computed, packed, n, h, w, c):
    return Op("FILL", [packed(h, computed("ADD", n, 2)), m()], [m.out()])


def count_down(m, x, computed, packed, n, h, w, c):
    return Op("RANGE", [computed("ADD", h, w), n, const(-2)], [T("int32")])


def tile(m, x, computed, packed, n, h, w, c):
    return Op("TILE", [m(1, 3), packed(n, w)], [m.out()])


def crop(m, x, computed, packed, n, h, w, c):
    return Op("SLICE", [x, packed(0, 1, 0, 0), packed(n, computed("SUB", h, 1), w, -1)], [m.out()])


def pad(m, x, computed, packed, n, h, w, c):
    return Op("PAD", [m(3, 2), packed(packed(0, n), packed(w, 1))], [m.out()])


def enlarge(m, x, computed, packed, n, h, w, c):
    inputs = [packed(n, computed("MUL", h, 2), w, 5), m.weights(5, 4, 3, 6), x]
    return Op("TRANSPOSE_CONV", inputs, [m.out()], "TransposeConv", STEPS)


def upsample(m, x, computed, packed, n, h, w, c):
    size = packed(computed("MUL", h, 2), computed("MUL", w, 3))
    return Op("RESIZE_NEAREST_NEIGHBOR", [x, size], [m.out()], "ResizeNearestNeighbor")


COMPUTED_SHAPES = [
    Recipe(f"computed {x.__name__}", "float32", from_the_shape(x))
    for x in (reshape, fill, count_down, tile, crop, pad, enlarge, upsample)
]
# Types other than these take the same ways.
RECIPES = [
    x
    for x in (*tflite_cases.RECIPES, *tflite_mediapipe_cases.RECIPES, *COMPUTED_SHAPES)
    if x.dtype in ("float32", "int8")
    or not any(y.label == x.label and y.dtype == "float32" for y in tflite_cases.RECIPES)
]
# An extent that says how many outputs, coordinates or words there are, or sizes a matrix of sines.
PINNED = {"UNPACK", "SCATTER_ND", "SPARSE_TO_DENSE", "STABLEHLO_RNG_BIT_GENERATOR", "RFFT2D"}
# Their other inputs leave no extent free.
FIXED = {"BROADCAST_TO", "STABLEHLO_RNG_BIT_GENERATOR"}


def as_function(recipe):
    content, feed = make_model(recipe.operators())
    model = load_model(serialize(content)).model

    def function(*tensors):
        return list(model.trace(dict(zip(feed, tensors, strict=True))).values())

    return function, list(feed.values())


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda x: f"{x.label}-{x.dtype}")
def test_one_trace_serves_other_shapes(recipe):
    function, arrays = as_function(recipe)
    trace, served = check_other_shapes(recipe.label, function, arrays, most=3)
    assert bool(trace.env.pinned) == (recipe.label in PINNED)
    assert served or recipe.label in FIXED or not any(x.ndim for x in arrays)
