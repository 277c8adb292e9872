"""The same calls on LiteRT's own `Interpreter` and on ours."""

from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import interpreter as real
from ai_edge_litert import schema_py_generated as schema
from support.arrays import Random
from support.real_models import models
from support.tflite_models import Maker, Op, T, const, make_model, serialize

from clarinet.compat import litert as ours

REFERENCE = {"experimental_op_resolver_type": real.OpResolverType.BUILTIN_REF}


def assert_same(found, expected, where=""):
    """Down to the classes, since programs compare those too."""
    assert type(found) is type(expected), where
    if isinstance(expected, dict):
        assert list(found) == list(expected), where
        for key in expected:
            assert_same(found[key], expected[key], f"{where}/{expected.get('name', '')}/{key}")
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected), where
        for index, pair in enumerate(zip(found, expected, strict=True)):
            assert_same(*pair, f"{where}/{index}")
    elif isinstance(expected, np.ndarray):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype), where
        tolerance = 1e-4 * np.abs(expected).max(initial=0) if expected.dtype.kind == "f" else 0
        np.testing.assert_allclose(found, expected, 0, tolerance, err_msg=where)
    else:
        assert found == expected, where


def on_both(program, content, **settings):
    """`program` yields what it sees."""
    found, expected = (
        list(program(side.Interpreter(model_content=content, **REFERENCE, **settings)))
        for side in (ours, real)
    )
    assert_same(found, expected)


def outcome(function, *arguments, **keywords):
    try:
        return function(*arguments, **keywords)
    except (ValueError, RuntimeError) as error:
        return type(error)


def indices(details):
    return [x["index"] for x in details]


def two_layers(dtype="float32"):
    """Tensors: 0 is the input, 1 a constant, 2 their sum, and 3 the output."""
    m = Maker(dtype, 0)
    inner = replace(m(2, 3), role="inner")
    output = replace(inner, role="output")
    operators = [Op("ADD", [m(2, 3), m(3).stored()], [inner], "Add"), Op("ABS", [inner], [output])]
    return make_model(operators)[0]


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_the_usual_calls(dtype, on_reference):
    def program(interpreter):
        yield interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.allocate_tensors()
        yield interpreter.get_tensor_details(), interpreter.get_signature_list()
        interpreter.set_tensor(np.int64(0), x := Random()(2, 3, dtype=dtype))
        x += 1  # It has been copied.
        interpreter.invoke()
        yield (first := interpreter.get_tensor(3)), interpreter.get_tensor(1)
        write, read = interpreter.tensor(0), interpreter.tensor(3)
        write()[1] = 7
        interpreter.invoke()
        yield read().copy(), first, interpreter.get_tensor(0)

    on_both(program, serialize(two_layers(dtype)))


def test_mistakes_raise_the_same_classes(on_reference):
    def program(interpreter):
        x = Random()(2, 3)
        yield outcome(interpreter.set_tensor, 0, x), outcome(interpreter.invoke)
        yield outcome(interpreter.get_tensor, 3)
        interpreter.allocate_tensors()
        for wrong in x.astype("f8"), x[0], x.T, x.tolist():
            yield outcome(interpreter.set_tensor, 0, wrong)
        yield outcome(interpreter.get_tensor, 99), outcome(interpreter.set_tensor, -1, x)
        yield outcome(interpreter.get_signature_runner), outcome(interpreter.get_tensor_details, 1)
        yield outcome(interpreter.resize_tensor_input, 0, [4, 3], strict=True)
        interpreter.resize_tensor_input(0, [2, 5])
        yield outcome(interpreter.invoke), outcome(interpreter.allocate_tensors)

    on_both(program, serialize(two_layers()))
    for arguments in {}, {"model_path": "missing.tflite"}, {"model_content": b"not a model"}:
        assert outcome(ours.Interpreter, **arguments) is outcome(real.Interpreter, **arguments)


@pytest.mark.parametrize("signature", [None, [-1, 3]])
def test_resizing(signature, on_reference):
    def program(interpreter):
        for shape in (5, 3), (7, 3), (2, 3), (4, 1), (2, 2, 3):
            interpreter.resize_tensor_input(0, shape)
            yield interpreter.get_input_details()
            interpreter.allocate_tensors()
            yield interpreter.get_output_details(), interpreter.get_tensor_details()
            interpreter.set_tensor(0, Random()(*shape))
            interpreter.invoke()
            yield interpreter.get_tensor(3)

    model = two_layers()
    model.subgraphs[0].tensors[0].shapeSignature = signature
    on_both(program, serialize(model))


@pytest.mark.parametrize("preserves", [True, False])
def test_inner_tensors(preserves, on_reference):
    def inner(interpreter):
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, Random()(2, 3))
        interpreter.invoke()
        return interpreter.get_tensor(2), interpreter.get_tensor(3)

    settings = {"model_content": serialize(two_layers()), **REFERENCE}
    found = inner(ours.Interpreter(**settings, experimental_preserve_all_tensors=preserves))
    assert_same(found, inner(real.Interpreter(**settings, experimental_preserve_all_tensors=True)))


def test_signatures(on_reference):
    def program(interpreter):
        yield interpreter.get_signature_list(), outcome(interpreter.get_signature_runner, "other")
        yield interpreter._get_full_signature_list(), interpreter._get_tensor_details(1, 1)
        for key in "negate", "measure":
            runner = interpreter.get_signature_runner(key)
            yield runner.get_input_details(), outcome(runner, other=Random()(3))
            for length in 3, 5:
                yield runner(value=Random()(length)), runner.get_output_details()

    m = Maker("float32", 0)
    model, _ = make_model(*([Op(name, [m(3)], [m.out()])] for name in ("NEG", "ABS")))
    ends = [schema.TensorMapT("value", 0)], [schema.TensorMapT("result", 1)]
    model.signatureDefs = [
        schema.SignatureDefT(*ends, x, i) for i, x in enumerate(["negate", "measure"])
    ]
    on_both(program, serialize(model))


def test_state(on_reference):
    def program(interpreter):
        interpreter.allocate_tensors()
        for step in range(5):
            interpreter.set_tensor(0, Random(step)(1, 3))
            interpreter.invoke()
            yield interpreter.get_tensor(5), interpreter.get_tensor(4)
            if step == 1:
                interpreter.allocate_tensors()  # Nothing has changed, so this keeps the state.
            if step == 2:
                interpreter.reset_all_variables()
            if step == 3:
                interpreter.set_tensor(4, np.ones((1, 2), "f4"))

    m = Maker("float32", 0)
    state = T("float32", np.zeros((1, 2), "f4"), role="variable")
    inputs = [m(1, 3), m(2, 3).stored(), m(2, 2).stored(), const([0, 1], "float32"), state]
    on_both(program, serialize(make_model([Op("RNN", inputs, [m.out()], "RNN")])[0]))


def test_delegates():
    def session_with(*delegate):
        delegates = [
            ours.load_delegate(*delegate),
            ours.load_delegate("clarinet", {"device": "reference"}),
        ]
        interpreter = ours.Interpreter(None, serialize(two_layers()), delegates)
        return interpreter._clarinet.main._runner.session

    options = {"backends": "GpuAcc,CpuAcc", "reduce-fp32-to-fp16": "true"}
    session = session_with("/usr/lib/libarmnnDelegate.so", options)
    assert (session.device.kind, session._options.precision) == ("reference", "fp16")
    with pytest.raises(ValueError, match="Failed to load delegate"):
        ours.load_delegate("libedgetpu.so.1")


def test_no_public_method_is_missing():
    for name in "Interpreter", "SignatureRunner":
        missing = {x for x in dir(getattr(real, name)) if x[0] != "_"} - set(
            dir(getattr(ours, name))
        )
        assert missing <= {"experimental_compress_quantization_zero_points"}


@pytest.mark.sweep
@pytest.mark.parametrize("path", models("*/model.tflite"))
def test_a_trained_model(path):
    def program(interpreter):
        details = interpreter.get_tensor_details()
        yield details, interpreter.get_input_details(), interpreter.get_output_details()
        interpreter.allocate_tensors()
        # LiteRT's kernels add tensors of their own, and DENSIFY renames its output.
        after = [x | {"name": ""} for x in interpreter.get_tensor_details()[: len(details)]]
        yield after, interpreter.get_output_details(), interpreter.get_signature_list()
        for _ in range(2):  # The second run of a recurrent model starts from the first's state.
            for x in interpreter.get_input_details():
                interpreter.set_tensor(x["index"], feed[x["name"]])
            interpreter.invoke()
            outputs = interpreter.get_output_details()
            yield outputs, [*map(interpreter.get_tensor, indices(outputs))]

    feed = np.load(path.with_name("inputs.npz"))
    on_both(program, path.read_bytes())
