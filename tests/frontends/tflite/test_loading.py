from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from support import tflite_cases
from support.arrays import assert_close
from support.harness import PROFILES, trace
from support.tflite_models import Maker, Op, T, const, litert, make_model, run_litert, serialize

from clarinet import InputError, ModelError, Quantization, Session, UnsupportedError
from clarinet.frontends.tflite import reader
from clarinet.kernels.codegen.emitter import Emitter
from clarinet.kernels.targets.dot_products import PORTABLE
from clarinet.passes import optimize
from clarinet.runtime.schedule import schedule

MULTI_AXIS = schema.QuantizationParametersT(
    detailsType=schema.QuantizationDetails.MultiAxisQuantization,
    details=schema.MultiAxisQuantizationT(quantizedDimensions=[0, 1]),
)


def check(*operators, change=lambda model: None, **options):
    model, feed = make_model(operators)
    expected = run_litert(litert(serialize(model)), feed)
    change(model)
    session = Session(serialize(model), fallback=False, **options)
    for found, wanted in zip(session.run(None, feed), expected, strict=True):
        assert_close(found, wanted)
    return session


def conv(dtype, **options):
    steps = {"strideH": 1, "strideW": 1}
    build = tflite_cases.product(
        "CONV_2D", "Conv2D", (1, 5, 5, 32), (32, 3, 3, 32), 0, **steps, **options
    )
    return build(Maker(dtype, 0))


def test_a_quantized_input_is_described_and_refuses_floats():
    op = conv("int8")
    session = check(op)
    (info,) = session.get_inputs()
    assert (info.name, info.shape, info.type) == ("t0", [1, 5, 5, 32], "tensor(int8)")
    assert info.quantization == Quantization(op.inputs[0].scale, op.inputs[0].zero_point)
    with pytest.raises(InputError, match=r"is quantized int8.*np\.round"):
        session(np.zeros(info.shape, np.float32))


def test_a_bias_whose_quantized_axis_is_beyond_its_rank():
    def change(model):
        model.subgraphs[0].tensors[2].quantization.quantizedDimension = 3

    check(conv("int8"), change=change)


def test_a_zero_point_that_its_type_cannot_hold():
    def change(model):
        model.subgraphs[0].tensors[0].quantization.zeroPoint = [2**40]

    with pytest.raises(ModelError, match=r"zero point.* does not fit in int8"):
        check(conv("int8"), change=change)


def test_activations_stay_8_bit_between_launches():
    m = Maker("int8", 0)
    first, second = conv("int8"), conv("int8", fusedActivationFunction=tflite_cases.RELU)
    second.inputs[0] = first.inputs[0]
    first.outputs[0].role = second.outputs[0].role = "inner"
    session = check(first, second, Op("ADD", first.outputs + second.outputs, [m.out()], "Add"))
    graph = trace(session, first.inputs[0].value)
    profile = replace(PROFILES["mobile"], dot_product=PORTABLE)
    steps = schedule(optimize(graph), Emitter(profile), {}).steps
    assert [step.name.partition("_")[0] for step in steps] == ["gemm", "gemm"]
    assert {s.dtype.name for step in steps for s in step.storages if s.content is None} == {"int8"}
    assert not any("float" in step.source for step in steps)


def test_half_and_sparse_constants_fold():
    dense = np.float16([[1, 2, 0, 0], [0, 0, 0, 0], [0, 0, 3, 4], [5, 0, 6, 0]])
    level = schema.DimensionMetadataT
    columns = level(format=1, arraySegmentsType=1, arrayIndicesType=3)
    columns.arraySegments = schema.Int32VectorT([0, 1, 1, 2, 4])
    columns.arrayIndices = schema.Uint8VectorT([0, 1, 0, 1])
    sparsity = schema.SparsityParametersT([0, 1, 2], [1], [level(0, 4), columns, level(0, 2)])
    stored = replace(
        const([1, 2, 3, 4, 5, 0, 6, 0], "float16"), extras={"shape": [4, 4], "sparsity": sparsity}
    )
    half, real, x = (
        T("float16", role="inner"),
        T("float32", role="inner"),
        Maker("float32", 0)(4, 4),
    )
    operators = (
        Op("DENSIFY", [stored], [half]),
        Op("DEQUANTIZE", [half], [real]),
        Op("ADD", [x, real], [x.like()], "Add"),
    )
    session = check(*operators)
    assert_close(session(x.value), x.value + dense)
    assert len(trace(session, x.value).nodes) == 1


def test_four_bit_weights():
    values = np.arange(-8, 8, dtype=np.int8).clip(-7).reshape(4, 4)
    packed = (values.ravel()[::2] & 15 | values.ravel()[1::2] << 4).astype(np.int8)
    weights = T(
        "int8",
        packed,
        0.05,
        role="constant",
        extras={"shape": [4, 4], "type": schema.TensorType.INT4},
    )
    m = Maker("int8", 0)
    check(
        Op("FULLY_CONNECTED", [m(3, 4), weights, None], [m.out()], "FullyConnected"),
        device="reference",
    )


def test_weights_stored_after_the_flatbuffer():
    model, feed = make_model([conv("float32")])
    (expected,) = run_litert(litert(serialize(model)), feed)
    weights = model.buffers[1].data.tobytes()
    model.buffers[1] = schema.BufferT(offset=65536, size=len(weights))
    content = serialize(model).ljust(65536, b"\0") + weights
    assert_close(Session(content, device="reference")(*feed.values()), expected)
    with pytest.raises(ModelError, match="cut short"):
        Session(content[:-1])


@pytest.mark.parametrize("field", ["builtinCode", "deprecatedBuiltinCode"])
def test_an_operator_whose_code_is_in_only_one_field(field):
    m = Maker("float32", 0)
    check(
        Op("MUL", [m(4), m(4)], [m.out()], "Mul"),
        change=lambda model: setattr(model.operatorCodes[0], field, 0),
        device="reference",
    )


def test_custom_options_stored_after_the_flatbuffer():
    op = tflite_cases.detections(Maker("float32", 0))
    model, feed = make_model([op])
    expected = run_litert(litert(serialize(model)), feed)
    (operator,) = model.subgraphs[0].operators
    operator.customOptions = None
    operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize = 65536, len(op.custom)
    session = Session(serialize(model).ljust(65536, b"\0") + op.custom, device="reference")
    for found, wanted in zip(session.run(None, feed), expected, strict=True):
        assert_close(found, wanted)


@pytest.mark.parametrize(
    ("extras", "options", "cause"),
    [
        ({"type": schema.TensorType.FLOAT8_E5M2}, {}, "type FLOAT8_E5M2"),
        ({"externalBuffer": 1}, {}, "external buffer"),
        ({"quantization": MULTI_AXIS}, {}, "multi-axis quantization"),
        ({}, {"quantSpec": [1, 2, 3]}, "quant_spec"),
    ],
)
def test_newer_fields_that_change_the_meaning_are_refused_by_name(extras, options, cause):
    m = Maker("float32", 0)
    weights = replace(m.weights(4, 8, dtype="int8"), extras=extras)
    op = Op("FULLY_CONNECTED", [m(2, 8), weights, None], [m.out()], "FullyConnected", options)
    with pytest.raises(UnsupportedError, match=cause):
        Session(serialize(make_model([op])[0]), device="reference")


@pytest.mark.parametrize(
    ("extras", "shape"), [({}, None), ({"hasRank": True}, []), ({"shape": [1]}, [1])]
)
def test_an_output_has_no_shape_unless_one_is_declared(extras, shape):
    op = Op("ABS", [Maker("float32", 0)(*shape or ())], [T("float32", extras=extras)])
    assert check(op, device="reference").get_outputs()[0].shape == shape


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda op: op.inputs.extend(op.inputs), "at most 3 inputs, but has 6"),
        (lambda op: op.inputs.__setitem__(1, None), "input 'weights' is missing"),
        (lambda op: op.inputs.reverse(), "input 'x' needs 4 axes"),
        (lambda op: op.outputs.append(T("float32")), "needs 1 outputs, but has 2"),
        (lambda op: setattr(op, "table", ""), "option 'fused_activation_function' is missing"),
        (lambda op: op.options.update(padding=7), "no padding with the number 7"),
    ],
)
def test_an_operator_is_checked_against_its_declaration(change, cause):
    change(op := conv("float32"))
    with pytest.raises(ModelError, match=cause):
        Session(serialize(make_model([op])[0]), device="reference")


def test_a_bug_in_the_reader_is_not_taken_for_damage(monkeypatch):
    monkeypatch.setattr(reader, "_fields", lambda kind: None)
    with pytest.raises(TypeError):
        Session(serialize(make_model([conv("float32")])[0]))


def test_a_shape_signature_allows_other_shapes():
    op = conv("int8")
    op.inputs[0].extras = {"shapeSignature": [-1, -1, 5, 32]}
    content = serialize(make_model([op])[0])
    session, oracle = Session(content, fallback=False), litert(content)
    assert session.get_inputs()[0].shape == [None, None, 5, 32]
    for shape in [(1, 5, 5, 32), (3, 7, 5, 32)]:
        x = Maker("int8", 1)(*shape).value
        oracle.resize_tensor_input(0, shape)
        oracle.allocate_tensors()
        assert_close(session(x), run_litert(oracle, {"t0": x})[0])


def test_signatures():
    m = Maker("float32", 0)
    model, feed = make_model(*([Op(name, [m(3)], [m.out()])] for name in ("NEG", "ABS")))
    ends = [schema.TensorMapT("value", 0)], [schema.TensorMapT("size", 1)]
    model.signatureDefs = [schema.SignatureDefT(*ends, "measure", 1)]
    content, x = serialize(model), feed["t0"]
    assert_close(Session(content, device="reference").run(["t1"], feed)[0], -x)
    session = Session(content, signature="measure", device="reference")
    assert_close(
        session.run(["size"], {"value": x})[0],
        litert(content).get_signature_runner()(value=x)["size"],
    )
    with pytest.raises(InputError, match="no signature 'other'; it has 'measure'"):
        Session(content, signature="other")


def accumulator():
    """A model that adds its input to a resource variable, which starts at 10."""

    def handle():
        resource = T("resource", role="inner")
        return resource, Op(
            "VAR_HANDLE", [], [resource], "VarHandle", {"container": "", "sharedName": "total"}
        )

    (main, open_main), (setup, open_setup) = handle(), handle()
    x, old, new = Maker("float32", 0)(1), T("float32", np.zeros(1), role="inner"), T("float32")
    operators = [
        Op("CALL_ONCE", [], [], "CallOnce", {"initSubgraphIndex": 1}),
        open_main,
        Op("READ_VARIABLE", [main], [old]),
        Op("ADD", [old, x], [new], "Add"),
        Op("ASSIGN_VARIABLE", [main, new], []),
    ]
    return serialize(
        make_model(
            operators, [open_setup, Op("ASSIGN_VARIABLE", [setup, const([10], "float32")], [])]
        )[0]
    )


def test_resource_variables():
    session, oracle, one = Session(accumulator()), litert(accumulator()), np.ones(1, np.float32)
    for _ in range(3):
        assert_close(session(one), run_litert(oracle, {session.get_inputs()[0].name: one})[0])
    session.reset()
    assert session(one) == 11


def test_threads_take_turns_on_the_state():
    session = Session(accumulator())
    with ThreadPoolExecutor(8) as pool:
        totals = pool.map(lambda _: session([1.0]).item(), range(400))
    assert sorted(totals) == list(range(11, 411))


def test_an_inlined_session_keeps_its_state():
    inner = Session(accumulator(), device="reference")
    outer = Session(lambda x: inner(inner(x) * 0 + x))
    assert [outer([1.0]).item(), inner([1.0]).item(), outer([1.0]).item()] == [12, 13, 15]
    outer.reset()
    assert inner([1.0]) == 11


def test_a_composite_operator_is_inlined():
    m = Maker("float32", 0)
    model, feed = make_model(
        *([Op(name, [m(3)], [m.out()])] for name in ("STABLEHLO_COMPOSITE", "NEG"))
    )
    (operator,) = model.subgraphs[0].operators
    operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    operator.builtinOptions2 = schema.StableHLOCompositeOptionsT("negate", 1)
    assert_close(Session(serialize(model), device="reference")(feed["t0"]), -feed["t0"])
    operator.builtinOptions2.decompositionSubgraphIndex = 0
    with pytest.raises(ModelError, match="calls itself"):
        Session(serialize(model))


def test_one_error_lists_every_missing_operator():
    m = Maker("float32", 0)
    model, _ = make_model([Op(name, [m(3)], [m.out()]) for name in ("HASHTABLE", "ABS", "Unheard")])
    with pytest.raises(UnsupportedError, match="does not implement HASHTABLE, Unheard"):
        Session(serialize(model))


def test_a_cycle_is_a_model_error():
    x = Maker("float32", 0)(3)
    model, _ = make_model([Op("ABS", [x], [x.like()])])
    (operator,) = model.subgraphs[0].operators
    operator.inputs = operator.outputs
    with pytest.raises(ModelError, match="cycle"):
        Session(serialize(model))


def test_a_cut_file_is_a_model_error():
    content = serialize(make_model([conv("int8")])[0])
    for length in range(8, len(content) - 64, 101):
        with pytest.raises(ModelError):
            Session(content[:length], device="reference")
