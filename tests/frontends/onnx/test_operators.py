"""Each operator against its oracle: on the reference device, after the passes, and as kernels."""

import inspect
from dataclasses import replace

import pytest
from support.arrays import assert_close
from support.harness import Case, check_cases, trace
from support.onnx_cases import CASES

import clarinet
from clarinet.frontends.onnx.operators import containers, control, random
from clarinet.frontends.onnx.registry import OPERATORS
from clarinet.passes import optimize

# The inputs of these decide shapes, so they cannot be traced without their values.
FOLDED = ("ConstantOfShape", "NonMaxSuppression", "NonZero", "Range", "Unique")
# The harness runs no loops, which an SVM's probabilities take: see test_other_domains.py.
TRACEABLE = [x for x in CASES if x.feed and x.name not in FOLDED and "prob_a" not in x.attributes]
CASES_IN_A_PROGRAM = 20


def session_of(case):
    return clarinet.Session(case.model, device="reference", fallback=False)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.label)
def test_operator_matches_its_oracle(case):
    session, expected = session_of(case), case.expected()
    for found, wanted in zip(session.run(None, case.feed), expected, strict=True):
        assert_close(found, wanted)
    if case.feed and case.name not in FOLDED:
        inputs = list(case.feed.values())
        optimized = optimize(trace(session, *inputs))
        for found, wanted in zip(optimized.evaluate(inputs), expected, strict=True):
            assert_close(found, wanted)


@pytest.mark.sweep
@pytest.mark.parametrize("start", range(0, len(TRACEABLE), CASES_IN_A_PROGRAM))
def test_operators_on_the_device(start):
    batch = TRACEABLE[start : start + CASES_IN_A_PROGRAM]
    check_cases([Case(case.label, session_of(case), list(case.feed.values())) for case in batch])


@pytest.mark.sweep
@pytest.mark.parametrize(
    "case", [x for x in CASES if not x.feed or x.name in FOLDED], ids=lambda case: case.label
)
def test_operators_that_need_values_on_the_device(case):
    found = clarinet.Session(case.model, fallback=False).run(None, case.feed)
    for output, wanted in zip(found, case.expected(), strict=True):
        assert_close(output, wanted)


def test_every_operator_has_a_case():
    # These need a graph around them, or have no oracle's numbers: see test_control_flow.py.
    elsewhere = {
        name
        for name, versions in OPERATORS.items()
        for operator in versions.values()
        if inspect.getmodule(operator.function) in (containers, control, random)
    }
    assert {case.name for case in CASES} == set(OPERATORS) - elsewhere


@pytest.mark.parametrize(
    ("name", "attributes", "message"),
    [
        ("Conv", {"lanes": 2}, "lanes"),
        ("DequantizePacked", {"format": "gguf:iq1_s"}, "iq1_s"),
        ("RoiAlign", {"mode": "max"}, "sampling_ratio"),
        ("com.microsoft.Attention", {"do_rotary": 1}, "do_rotary"),
        ("com.microsoft.FusedConv", {"activation": "Mish"}, "Mish"),
        ("com.microsoft.GroupQueryAttention", {"k_quant_type": "PER_TENSOR"}, "k_quant_type"),
        ("com.microsoft.GroupQueryAttention", {"sliding_window_cache": 1}, "sliding_window_cache"),
        ("com.microsoft.MatMulNBits", {"bits": 3}, "3 bits"),
        ("com.microsoft.RotaryEmbedding", {"is_packed_batching": 1}, "is_packed_batching"),
    ],
)
def test_an_option_that_is_not_implemented_is_refused(name, attributes, message):
    usual = next(case for case in CASES if case.name == name)
    case = replace(usual, attributes=usual.attributes | attributes)
    with pytest.raises(clarinet.UnsupportedError, match=message):
        session_of(case).run(None, case.feed)
