"""No operator ignores a quantization: it gives LiteRT's value in floats, or refuses."""

from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from support import tflite_cases, tflite_recurrent_cases
from support.arrays import assert_close
from support.tflite_models import Maker, Op, T, const, litert, make_model, run_litert, serialize

from clarinet import ModelError, Session, UnsupportedError

# These are defined on the stored numbers, or have no counterpart in floats.
NO_ORACLE = {"BITCAST", "CAST", "DEQUANTIZE", "QUANTIZE"}
ONE_SCALE_IN_LITERT = {
    "BATCH_TO_SPACE_ND",
    "EXPAND_DIMS",
    "MIRROR_PAD",
    "PACK",
    "PADV2",
    "REDUCE_MAX",
    "REDUCE_MIN",
    "SPACE_TO_BATCH_ND",
    "UNPACK",
}


def run(op, device="reference"):
    model, feed = make_model([op])
    return Session(serialize(model), device=device, fallback=False).run(None, feed)


def steps(x, rank):
    if x.block:
        return np.repeat(x.scale, x.block, -1)
    return np.reshape(x.scale, [-1 if axis == x.axis else 1 for axis in range(rank)])


def real(x):
    if x is None or x.scale is None:
        return x
    if x.value is None or x.role == "output":
        return T("float32", x.value)
    value = (x.value.astype(float) - x.zero_point) * steps(x, x.value.ndim)
    return T("float32", value.astype(np.float32), role=x.role)


def in_floats(op):
    floats = replace(op, inputs=[*map(real, op.inputs)], outputs=[*map(real, op.outputs)])
    model, feed = make_model([replace(floats, intermediates=[])])
    return run_litert(litert(serialize(model)), feed)


def check(op, results, label=""):
    """To within two steps, or what quantizing a float input on the fly costs."""
    for out, found, wanted in zip(op.outputs, results, in_floats(op), strict=True):
        tolerance = 0.02 * np.abs(wanted).max() if out.dtype.startswith("float") else 0
        if out.scale is not None:
            ends = np.iinfo(out.dtype)
            wanted = np.clip(wanted / steps(out, wanted.ndim) + out.zero_point, ends.min, ends.max)
            tolerance = 2
        np.testing.assert_allclose(found * 1.0, wanted * 1.0, 0, tolerance, err_msg=label)


def other_quantizations(x):
    """Scales along each axis in turn, and for each block of a row."""
    step, shape = np.max(x.scale), x.value.shape
    for axis, extent in enumerate(shape):
        if extent > 1:
            yield replace(x, scale=step * np.geomspace(1, 0.25, extent), axis=axis, block=0)
    if x.role == "constant" and shape:
        grid = np.geomspace(step, step / 4, x.value.size // shape[-1]).astype(np.float16)
        scale = grid.astype(float).reshape(*shape[:-1], 1)
        yield replace(x, scale=scale, zero_point=0, block=shape[-1])


def variants(op):
    shaped = [replace(out, value=y) for out, y in zip(op.outputs, run(op), strict=True)]
    for field, tensors in (("inputs", op.inputs), ("outputs", shaped)):
        for position, x in enumerate(tensors):
            if x is None or x.scale is None or x.dtype in ("int32", "int64"):
                continue
            for other in other_quantizations(x):
                changed = replace(
                    op, **{field: [*tensors[:position], other, *tensors[position + 1 :]]}
                )
                if x.role == "constant":  # A bias would have to follow the scales of its weights.
                    changed.inputs = [*map(without_bias, changed.inputs)]
                yield f"{field}[{position}], axis {other.axis}, block {other.block}", changed


def without_bias(x):
    is_bias = x is not None and x.scale is not None and x.dtype in ("int32", "int64")
    return replace(x, value=0 * x.value) if is_bias else x


def quantized_operators():
    """One recipe of each kind: in int8 if there is one, and also with float activations."""
    recipes = [*tflite_cases.RECIPES, *tflite_recurrent_cases.RECIPES]
    chosen = {}
    for recipe in sorted(recipes, key=lambda x: x.dtype != "int8"):
        op, *others = recipe.operators()
        is_quantized = any(x and x.scale is not None for x in op.inputs)
        if is_quantized and not others and op.name not in NO_ORACLE and recipe.dtype != "float16":
            chosen.setdefault((op.name, recipe.dtype == "float32"), recipe)
    return [pytest.param(x, id=f"{x.label}-{x.dtype}") for x in chosen.values()]


@pytest.mark.parametrize("recipe", quantized_operators())
def test_scales_for_each_position_or_block_are_heeded_or_refused(recipe):
    (op,) = recipe.operators()
    has_state = any(x and x.role == "variable" and x.scale for x in op.inputs)
    for label, changed in variants(op):
        if has_state or op.name in ("BITWISE_XOR", "RIGHT_SHIFT"):
            with pytest.raises((ModelError, UnsupportedError)):
                run(changed)
        else:
            check(changed, run(changed), label)


@pytest.mark.parametrize(
    "recipe",
    [x for x in tflite_cases.RECIPES if x.label in ONE_SCALE_IN_LITERT and x.dtype == "int8"],
    ids=lambda x: x.label,
)
def test_an_output_on_another_scale_where_litert_demands_the_inputs(recipe):
    (op,) = recipe.operators()
    op.outputs = [replace(x, scale=1.7 * x.scale, zero_point=x.zero_point + 9) for x in op.outputs]
    check(op, run(op))


def test_scales_along_the_depth_of_a_left_operand_on_the_device():
    m = Maker("int8", 0)
    op = Op("BATCH_MATMUL", [m.weights(8, 16, axis=1), m(16, 4)], [m.out()], "BatchMatMul")
    check(op, run(op, "auto"))


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_weights_with_a_zero_point_for_each_channel(dtype):
    m = Maker(dtype, 0)
    weights = replace(m.weights(4, 16, axis=0, dtype="int8"), zero_point=np.array([9, -50, 0, 70]))
    op = Op("FULLY_CONNECTED", [m(3, 16), weights, None], [m.out(9)], "FullyConnected")
    centered = weights.value - weights.zero_point[:, None]
    symmetric = replace(weights, value=centered, zero_point=0)
    check(replace(op, inputs=[op.inputs[0], symmetric, None]), run(op))


@pytest.mark.parametrize(
    ("name", "table"), [("SOFTMAX", "Softmax"), ("L2_NORMALIZATION", "L2Norm")]
)
def test_an_output_that_is_not_on_the_usual_scale(name, table):
    m = Maker("int8", 0)
    op = Op(name, [m(3, 5)], [m.out(2)], table, {"beta": 1.0} if name == "SOFTMAX" else {})
    check(op, run(op))


@pytest.mark.parametrize("stored", ["int2", "int4", "int8"])
def test_blockwise_weights(stored):
    m = Maker("float32", 0)
    inputs = [m(3, 96), m.narrow(stored, 16, 96, block=32), m(16).stored()]
    op = Op("FULLY_CONNECTED", inputs, [m.out()], "FullyConnected")
    (found,) = run(op, "auto" if stored == "int4" else "reference")
    assert_close(found, *in_floats(op))
    if stored == "int4":  # LiteRT's usual kernels run these, on inputs rounded to 8 bits.
        model, feed = make_model([op])
        (wanted,) = run_litert(litert(serialize(model), OpResolverType.BUILTIN), feed)
        assert np.linalg.norm(found - wanted) < 0.01 * np.linalg.norm(wanted)


def test_blocks_with_zero_points_and_a_shape():
    m = Maker("float32", 0)
    weights = m.narrow("uint4", 4, 6, block=6)
    scales, zeros = np.float32([[0.5, 2], [3, 0.25]]), np.int8([[8, 1], [0, 15]])
    spare = [
        Op("RANK", [const(x, x.dtype.name)], [T("int32", role="inner")]) for x in (scales, zeros)
    ]
    model, _ = make_model([Op("DEQUANTIZE", [weights], [m.out()]), *spare])
    details = model.subgraphs[0].tensors[0].quantization.details
    details.scales, details.zeroPoints = (x.inputs[0] for x in model.subgraphs[0].operators[1:])
    details.blockShape = [2, 3]
    ones = np.ones((2, 3), np.float32)
    (found,) = Session(serialize(model), device="reference").run(None, {})
    assert_close(found, (weights.value - np.kron(zeros, ones)) * np.kron(scales, ones))
    details.blockShape = [2, 4]
    with pytest.raises(ModelError, match="do not tile"):
        Session(serialize(model))
