"""ONNX's own node cases on plain numeric tensors, run through `clarinet.backend`."""

import functools
import warnings

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.backend.test.loader import load_model_tests
from onnx.reference import ReferenceEvaluator

import clarinet

TYPES = "BOOL FLOAT16 FLOAT DOUBLE INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"
NUMERIC = {getattr(TensorProto, name) for name in TYPES.split()}
LEFT_OUT_DOMAINS = {"ai.onnx.ml", "ai.onnx.preview.training"}
# The expected values of these are one draw from NumPy's generator.
RANDOM = ("Bernoulli", "Multinomial", "Random")


# The exact answer fails these: where it is 0, they expect the noise of NumPy's float32 FFT.
DISPUTED = {"test_dft_inverse", "test_dft_inverse_opset19"}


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
    """One of "passed", "disputed", "unsupported: ..." and "wrong: ...", with fallback off."""
    try:
        prepared = clarinet.backend.prepare(case.model, device, fallback=False)
        ((inputs, expected),) = ([[*map(_as_array, x)] for x in pair] for pair in case.data_sets)
        found = prepared.run(inputs)
        if case.name in DISPUTED:
            exact = _in_float64(case.model, inputs)
            assert not np.allclose(exact[0], expected[0], case.rtol, case.atol), "no dispute"
            expected = exact
        for a, b in zip(found, expected, strict=True):
            np.testing.assert_allclose(a, b, case.rtol, case.atol, strict=case.name not in DISPUTED)
    except clarinet.UnsupportedError as error:
        return f"unsupported: {error}"
    except Exception as error:
        return f"wrong: {type(error).__name__}: {error}"
    return "disputed" if case.name in DISPUTED else "passed"


def _in_float64(model, inputs):
    """The results of ONNX's reference implementation, with next to no rounding."""
    wide = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in inputs]
    feed = {value.name: x for value, x in zip(model.graph.input, wide, strict=True)}
    return ReferenceEvaluator(model).run(None, feed)


def _as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)
