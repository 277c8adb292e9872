"""ONNX's own node cases on plain numeric tensors, run through `clarinet.backend`."""

import functools
import warnings

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests

import clarinet

NUMERIC = {
    getattr(TensorProto, name)
    for name in ("BOOL", "FLOAT16", "FLOAT", "DOUBLE")
    + tuple(f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))
}
LEFT_OUT_DOMAINS = {"ai.onnx.ml", "ai.onnx.preview.training"}
# The expected values of these are one draw from NumPy's generator.
RANDOM = ("Bernoulli", "Multinomial", "Random")


def _is_in_scope(case):
    graph = case.model.graph
    return (
        all(x.type.tensor_type.elem_type in NUMERIC for x in (*graph.input, *graph.output))
        and not any(
            x.domain in LEFT_OUT_DOMAINS or x.op_type.startswith(RANDOM) for x in graph.node
        )
        and "training" not in case.name
    )


@functools.cache
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Making the cases overflows on purpose.
        return {case.name: case for case in load_model_tests(kind="node") if _is_in_scope(case)}


def outcome(case, device):
    """ "passed", "unsupported: ..." or "wrong: ...", with fallback off and ONNX's tolerances."""
    try:
        prepared = clarinet.backend.prepare(case.model, device, fallback=False)
        for inputs, expected in case.data_sets:
            found = prepared.run([_as_array(x) for x in inputs])
            for a, b in zip(found, map(_as_array, expected), strict=True):
                np.testing.assert_allclose(a, b, case.rtol, case.atol, strict=True)
    except clarinet.UnsupportedError as error:
        return f"unsupported: {error}"
    except Exception as error:
        return f"wrong: {type(error).__name__}: {error}"
    return "passed"


def _as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)
