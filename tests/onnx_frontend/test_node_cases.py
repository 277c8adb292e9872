"""ONNX's own single-node cases, for the operators that Clarinet has, on the reference device."""

import warnings

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests
from support.onnx_models import run_onnxruntime

import clarinet
from clarinet.frontends.onnx.registry import OPERATORS

# ONNX's case counts a window's overhang past the padding. ONNX Runtime does not, and nor do we.
DISPUTED = {"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"}


def test_no_case_is_wrong_and_each_operator_passes_some():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Making the cases overflows on purpose.
        cases = load_model_tests(kind="node")
    passed, wrong = set(), []
    for case in cases:
        operators = {node.op_type for node in case.model.graph.node}
        inputs, expected = case.data_sets[0]
        if len(case.model.graph.node) > 1 or not operators <= set(OPERATORS):
            continue
        try:
            session = clarinet.Session(case.model, device="reference", fallback=False)
            names = [info.name for info in session.get_inputs()]
            found = session.run(None, dict(zip(names, map(as_array, inputs), strict=True)))
            if case.name in DISPUTED:
                expected = run_onnxruntime(case.model, dict(zip(names, inputs, strict=True)))
            for a, b in zip(found, map(as_array, expected), strict=True):
                np.testing.assert_allclose(a, b, case.rtol, case.atol, strict=True)
        except clarinet.UnsupportedError:
            continue
        except (AssertionError, clarinet.Error) as error:
            wrong.append(f"{case.name}: {error}")
        else:
            passed |= operators
    assert not wrong, "\n".join(wrong)
    assert passed == set(OPERATORS)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)
