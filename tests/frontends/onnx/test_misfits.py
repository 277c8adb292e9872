"""A node that does not fit its operator is refused, and a bug of ours is not taken for that."""

import onnx
import pytest
from fuzzing import run as fuzzer
from support.arrays import Random
from support.onnx_cases import CASES
from support.onnx_cases.case import f32, op
from support.onnx_cases.misfits import misfits, run_or_refuse
from support.onnx_models import parse

import clarinet
from clarinet import nn
from clarinet.frontends.onnx.parameters import requirement_of
from clarinet.frontends.onnx.registry import OPERATORS, Operator, find_operator

IMAGE = Random()(1, 4, 4, 4)
TYPOS = {
    AttributeError: lambda x: nn.rleu(x),
    TypeError: lambda x: nn.softmax(x, axes=1),
    IndexError: lambda x: x.reshape(x.shape[9]),
    KeyError: lambda x: {"relu": nn.relu}["Relu"](x),
    ValueError: lambda x: nn.pad(x, list(zip(x.shape, x.shape[1:], strict=True))),
    ZeroDivisionError: lambda x: nn.split(x, len(x) // 0),
}
IN_A_LOOP = """g (float[1, 4, 4, 4] x0) => (float[] y) <int64 most = {3}, bool go = {1}> {
    y = Loop(most, go, x0) <body = b (int64 i, bool c, float[] v) => (bool d, float[] w) {
        d = Identity(c)
        w = Relu(v)
    }>
}"""


def run(model, feed):
    return clarinet.Session(model, device="reference").run(None, feed)


@pytest.mark.parametrize("model", [op("Relu", IMAGE).model, parse(IN_A_LOOP)], ids=["node", "loop"])
@pytest.mark.parametrize("kind", TYPOS)
def test_a_typo_in_an_operator_is_no_refusal(kind, model, monkeypatch, capsys):
    content, feed = model.SerializeToString(), {"x0": IMAGE}
    monkeypatch.setattr(fuzzer, "mutant", lambda *_: (content, feed))
    assert fuzzer.count_outcomes("onnx", [0], "reference") == {"ran": 1}

    monkeypatch.setitem(OPERATORS, "Relu", {1: Operator(TYPOS[kind])})
    with pytest.raises(kind, match="bug in Clarinet") as raised:
        run(content, feed)
    assert not isinstance(raised.value, clarinet.Error)
    assert fuzzer.count_outcomes("onnx", [0], "reference") == {"failed": 1}
    assert kind.__name__ in capsys.readouterr().out


def test_no_attribute_of_the_standard_is_left_to_the_host():
    """A misspelt parameter would send its nodes there, with no more than a warning."""
    missing = {
        (schema.name, name)
        for schema in onnx.defs.get_all_schemas_with_history()
        if schema.since_version >= 7 and not schema.domain
        if (operator := find_operator(schema.name, schema.since_version))
        for name in schema.attributes
        if name not in operator.signature.parameters
    }
    assert missing == set()


def test_every_annotation_can_be_checked():
    for name, versions in OPERATORS.items():
        for parameter in (p for x in versions.values() for p in x.signature.parameters.values()):
            requirement = requirement_of(parameter.annotation)
            is_plain = parameter.default not in (parameter.empty, ())
            assert not is_plain or requirement.is_met(parameter.default), (name, parameter)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("Softmax", IMAGE, axis=0.5), "attribute 'axis' must be an integer, not 0.5"),
        (op("MaxPool", IMAGE, kernel_shape=2), "'kernel_shape' must be a list"),
        (op("DepthToSpace", IMAGE, blocksize=2, mode="RDC"), "must be one of 'DCR', 'CRD'"),
        (op("Reshape", IMAGE, f32(64)), "input 'shape' must be a tensor of integers"),
        (op("Reshape", IMAGE, [0] * 5), "copies an extent"),
        (op("TopK", IMAGE, [1, 2], outputs=2), "'k' must be .* of one element"),
        (op("RNN", IMAGE, IMAGE, IMAGE), "'x' must be a tensor of rank 3"),
        (op("Slice", IMAGE, [0], [1, 2]), "ends are for 2 axes, not for 1"),
        (op("Slice", IMAGE, [0], [1], [0], [0]), "step of a slice cannot be zero"),
        (op("Add", None, IMAGE, fed=(1,)), "input 'a' is missing"),
        (op("com.microsoft.Attention", IMAGE, IMAGE), "num_heads"),
    ],
    ids=lambda x: getattr(x, "name", ""),
)
def test_a_refusal_names_the_cause(case, message):
    with pytest.raises(clarinet.ModelError, match=message):
        run(case.model, case.feed)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("s = SequenceConstruct(x) y = Relu(s)", "must be a tensor"),
        ("y = SequenceLength(x)", "must be a TensorList"),
        (
            "y = If(x) <then_branch = a () => (float[] t) { t = Neg(x) },"
            "           else_branch = b () => (float[] u) { u = Abs(x) }>",
            "a condition must be a tensor of one element",
        ),
        ('y = Loop("", "", x) <body = b (int64 i) => (int64 j) { j = Neg(i) }>', "needs 3 inputs"),
    ],
)
def test_sequences_conditions_and_bodies_are_checked(nodes, message):
    with pytest.raises(clarinet.ModelError, match=message):
        run(parse(f"g (float[2] x) => (float[] y) {{ {nodes} }}"), {"x": f32(1, 2)})


@pytest.mark.sweep
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.label)
def test_each_misfit_runs_or_is_refused(case):
    for change, misfit in misfits(case):
        try:
            run_or_refuse(misfit)
        except Exception as error:
            pytest.fail(f"{error!r} when {change}")
